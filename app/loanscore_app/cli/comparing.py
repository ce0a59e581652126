"""`compare` and `reproduce`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options as o
from loanscore_app.cli.output import figure, progress, say, say_json, table
from loanscore_app.cli.scoring import read_options
from loanscore_app.cli.training import settings_from

reproduce = Typer(
    help="Run a paper as it describes itself.", no_args_is_help=True, rich_markup_mode=None
)


def compare(
    context: Context,
    what: Annotated[
        list[str], Argument(metavar="[OLD NEW] TABLE", help="A table, after two versions or none.")
    ],
    target: o.Target = None,
    bad: o.Bad = None,
    good: o.Good = None,
    id: o.Id = None,
    inputs: o.Inputs = None,
    exclude: o.Exclude = None,
    keep: o.Keep = None,
    protected: o.Protected = None,
    resampler: o.Resampler = None,
    features: o.Features = None,
    search: o.Search = None,
    only: o.Only = None,
    folds: Annotated[int, Option(min=2, max=20, help="Outer folds.")] = 5,
    repeats: Annotated[int, Option(min=1, help="Times that they are drawn.")] = 2,
    seed: o.Seed = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    columns: o.Columns = None,
    ragged: o.Ragged = None,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Compare the models by nested cross-validation, or two versions on one table."""
    from loanscore.tables.reading import read_table

    if len(what) == 1:
        from loanscore_training.cluster import on_cluster
        from loanscore_training.data.book import open_book
        from loanscore_training.evaluation.nested import nested_comparison

        settings = settings_from(context.params, config)
        book = open_book(read_table(Path(what[0]), settings.read_options), settings)
        with on_cluster(scheduler):
            result = nested_comparison(book, folds=folds, repeats=repeats, progress=progress())
        (say_json if json else _show_nested)(result)
    elif len(what) == 3:
        from loanscore.registry.loading import open_version
        from loanscore.registry.promotion import as_promoted
        from loanscore.registry.registry import Registry
        from loanscore_training.evaluation.version_comparison import compare_versions

        old, new = (
            as_promoted(Registry(models), open_version(models, name=name)) for name in what[:2]
        )
        options = replace(read_options(context.params), expected=tuple(new.schema.names))
        result = compare_versions(old, new, read_table(Path(what[2]), options), target=target)
        (say_json if json else _show_versions)(result)
    else:
        raise InvalidSetting("Give a table, or two versions and a table: compare OLD NEW TABLE")


def _show_nested(result: dict[str, Any]) -> None:
    rows = [
        (
            name,
            *(
                f"{m[key]['mean']:.3f} \u00b1 {m[key]['sd']:.3f}"
                for key in ("auc", "brier", "accuracy", "f1")
            ),
            *(f"{m[key]:.1f}" for key in ("train_seconds", "peak_megabytes", "microseconds_a_row")),
        )
        for name, m in result["models"].items()
    ]
    title = f"Mean and standard deviation over {result['repeats']} x {result['folds']} outer folds"
    table(
        title,
        ("Model", "AUC", "Brier", "Accuracy", "F1", "Train s", "Peak MB", "\u00b5s a row"),
        rows,
    )
    pairs = [
        (
            p["first"],
            p["second"],
            f"{p['auc_gap']:+.3f}",
            f"{p['delong_p']:.2g}",
            f"{p['mcnemar_p']:.2g}",
        )
        for p in result["pairs"]
    ]
    table(
        "Tests, on the first repeat",
        ("Model", "Against", "AUC gap", "DeLong p", "McNemar p"),
        pairs,
        texts=2,
    )


def _show_versions(result: dict[str, Any]) -> None:
    forms = {"cutoff": ".3f", "auc": ".3f", "approval_rate": ".1%", "bad_rate": ".1%"}
    rows = [
        (v["version"], v["model"], *(figure(v[key], form) for key, form in forms.items()))
        for v in result["versions"]
    ]
    title = f"On {result['rows']:,} rows ({result['unreadable_rows']:,} more could not be scored)"
    table(title, ("Version", "Model", "Cutoff", "AUC", "Approved", "Bad rate"), rows, texts=2)
    if result["delong_p"] is not None:
        say(f"DeLong p = {result['delong_p']:.2g}. Rows that a version was trained on flatter it.")
    flips = [(flip["from"], flip["to"], f"{flip['count']:,}") for flip in result["flips"]]
    table(
        f"{len(result['flipped_lines']):,} decisions flip (--json lists their lines)",
        ("From", "To", "Rows"),
        flips,
        texts=2,
    )
    say()
    for kind, names in result["inputs"].items():
        say(f"Inputs {kind}: {'; '.join(names) or 'none'}")


@reproduce.command()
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


@reproduce.command()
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
