"""The commands under `reproduce`."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.output import figure, progress, say, say_json, table

commands = command_group("Run one of the two papers as it describes itself.")


class _Measure(NamedTuple):
    key: str
    title: str
    form: str


_LOAN_PAPER_MEASURES = (
    _Measure("accuracy", "Accuracy", ".1%"),
    _Measure("precision", "Precision", ".1%"),
    _Measure("recall", "Recall", ".1%"),
    _Measure("f1", "F1", ".1%"),
    _Measure("auc", "AUC", ".3f"),
)


@commands.command()
def loan_paper(
    path: Annotated[Path, Argument(metavar="TABLE", help="The paper's table, from Kaggle.")],
    tuned: Annotated[
        bool, Option("--tuned/--untuned", help="Whether to run the paper's searches too.")
    ] = True,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Run the loan paper as published, and again without its leaks. It saves nothing."""
    from loanscore.tables.reading import read_table
    from loanscore.tables.sheet import ReadOptions
    from loanscore_training.papers.loan_paper import reproduce_loan_paper

    sheet = read_table(path, ReadOptions())
    results = reproduce_loan_paper(sheet, tuned=tuned, progress=progress())
    if json:
        say_json(results)
        return
    for measure in _LOAN_PAPER_MEASURES:
        _show_measure(measure, results)
    say("\nOnly the audited figures say how these models would do on new applicants.")


@commands.command()
def radius_paper(
    folder: Annotated[Path, Argument(help="The folder that holds the paper's tables.")],
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Reproduce tables 3 and 4 of the radius paper, from a folder of its data sets."""
    from loanscore_training.papers.radius_paper import reproduce_radius_paper

    results = reproduce_radius_paper(folder, progress())
    if json:
        say_json(results)
        return
    for table_name, lines in results.items():
        if lines:
            _show_accuracies(table_name, lines)


def _show_measure(measure: _Measure, results: list[dict[str, Any]]) -> None:
    rows = []
    for result in results:
        row = [result["model"], result["search"]]
        for side in ("paper", "ours", "audited"):
            value = result[side][measure.key] if result[side] else None
            row.append(figure(value, measure.form))
        rows.append(row)
    table(measure.title, ("Model", "Search", "Paper", "Ours", "Audited"), rows, texts=2)


def _show_accuracies(table_name: str, lines: list[dict[str, Any]]) -> None:
    """Show a line for each data set, with the paper's figures and ours for each method."""
    columns = [(side, method) for side in ("paper", "ours") for method in lines[0][side]]
    headings = [f"{side.title()}:\n{method}" for side, method in columns]
    rows = []
    for line in lines:
        accuracies = [f"{line[side][method]:.1f}" for side, method in columns]
        rows.append([line["table"], *accuracies])
    title = f"{table_name.replace('_', ' ').title()}: accuracy in percent"
    table(title, ["Data", *headings], rows)
