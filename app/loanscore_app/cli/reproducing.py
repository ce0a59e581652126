"""`reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from loanscore_app.cli import options as o
from loanscore_app.cli.output import figure, progress, say, say_json, table

commands = Typer(
    help="Run a paper as it describes itself.", no_args_is_help=True, rich_markup_mode=None
)


@commands.command()
def loan_paper(
    path: Annotated[Path, Argument(metavar="TABLE", help="The paper's table, from Kaggle.")],
    tuned: Annotated[
        bool, Option("--tuned/--untuned", help="Whether to run its searches too.")
    ] = True,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """The loan paper, leak and all, beside the same models after the audit. It saves nothing."""
    from loanscore.tables.reading import read_table
    from loanscore.tables.sheet import ReadOptions
    from loanscore_training.papers.loan_paper import reproduce_loan_paper

    results = reproduce_loan_paper(
        read_table(path, ReadOptions()), tuned=tuned, progress=progress()
    )
    if json:
        return say_json(results)
    for key, form in (
        ("accuracy", ".1%"),
        ("precision", ".1%"),
        ("recall", ".1%"),
        ("f1", ".1%"),
        ("auc", ".3f"),
    ):
        rows = [
            (
                r["model"],
                r["search"],
                *(figure(r[side] and r[side][key], form) for side in ("paper", "ours", "audited")),
            )
            for r in results
        ]
        table(
            key.upper() if len(key) < 4 else key.title(),
            ("Model", "Search", "Paper", "Ours", "Audited"),
            rows,
            texts=2,
        )
    return say("\nOnly the audited figures say how these models would do on new applicants.")


@commands.command()
def radius_paper(folder: Path, models: o.Models = o.DEFAULT_MODELS, json: o.Json = False) -> None:
    """Tables 3 and 4 of the radius paper, from a folder of its data sets."""
    from loanscore_training.papers.radius_paper import reproduce_radius_paper

    results = reproduce_radius_paper(folder, progress())
    if json:
        return say_json(results)
    for key, lines in results.items():
        if lines:
            sides = [(side, method) for side in ("paper", "ours") for method in lines[0][side]]
            rows = [
                (line["table"], *(f"{line[side][method]:.1f}" for side, method in sides))
                for line in lines
            ]
            headings = ("Data", *(f"{side.title()}:\n{method}" for side, method in sides))
            table(f"{key.replace('_', ' ').title()}: accuracy in percent", headings, rows)
    return None
