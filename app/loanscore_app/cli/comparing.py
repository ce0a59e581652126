"""The command `compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.option_groups import (
    Data,
    Fitting,
    Reading,
    Tape,
    settings_from,
    with_option_groups,
)
from loanscore_app.cli.output import figure, progress, say, say_json, table
from loanscore_app.cli.past_tables import read_past_table, with_outcomes_on
from loanscore_app.cli.training import inheritable

if TYPE_CHECKING:
    from loanscore_training.data.book import Book
    from loanscore_training.evaluation.nested import NestedComparison
    from loanscore_training.evaluation.version_comparison import VersionComparison
    from loanscore_training.settings import Settings


@with_option_groups
def compare(
    what: Annotated[
        list[str],
        Argument(
            metavar="[OLD NEW] TABLE",
            help="A table of loans. To compare two versions on it, name them first, such as "
            "`live latest`.",
        ),
    ],
    data: Data,
    fitting: Fitting,
    reading: Reading,
    lists: options.Lists = None,
    folds: Annotated[
        int,
        Option(
            min=2, max=20, help="How many parts the table is cut into. Each is the test rows once."
        ),
    ] = 5,
    repeats: Annotated[int, Option(min=1, help="How many times the table is cut anew.")] = 2,
    fresh: options.Fresh = False,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Compare the models by nested cross-validation, or two versions on one table."""
    match what:
        case [loans]:
            settings = settings_from(config, data, fitting, reading)
            book = _open_book(Path(loans), lists, settings, models=models, fresh=fresh)
            nested = _compare_models(book, folds=folds, repeats=repeats, scheduler=scheduler)
            if json:
                say_json(asdict(nested))
            else:
                _show_models(nested)
                _show_pairs(nested)
        case [old, new, loans]:
            result = _compare_versions(
                old, new, Path(loans), lists=lists, data=data, reading=reading, models=models
            )
            if json:
                say_json(result)
            else:
                _show_versions(result)
                _show_changes(result)
        case _:
            raise InvalidSetting("Give a table, or two versions and a table: compare OLD NEW TABLE")


def _open_book(
    loans: Path, lists: list[str] | None, settings: "Settings", *, models: Path, fresh: bool
) -> "Book":
    from loanscore_training.data.book import open_book
    from loanscore_training.data.sources import read_sources
    from loanscore_training.inheritance import inherit

    sheet = read_sources(settings, loans, lists=options.list_files(lists)).loans
    settings, _ = inherit(settings, inheritable(models, fresh=fresh), sheet)
    return open_book(sheet, settings)


def _compare_models(
    book: "Book", *, folds: int, repeats: int, scheduler: str | None
) -> "NestedComparison":
    from loanscore_training.cluster import on_cluster
    from loanscore_training.evaluation.nested import nested_comparison

    with on_cluster(scheduler):
        return nested_comparison(book, folds=folds, repeats=repeats, progress=progress())


def _compare_versions(
    old_name: str,
    new_name: str,
    loans: Path,
    *,
    lists: list[str] | None,
    data: Data,
    reading: Reading,
    models: Path,
) -> "VersionComparison":
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.promotion import as_promoted
    from loanscore.registry.registry import Registry
    from loanscore_training.evaluation.version_comparison import compare_versions

    registry = Registry(models)
    old = as_promoted(registry, load_from_registry(models, name=old_name))
    new = as_promoted(registry, load_from_registry(models, name=new_name))
    sheet = read_past_table(loans, lists, reading, [old.schema, new.schema])
    tape = Tape(history=data.history, id=data.id)
    versions = [new.version, old.version]
    sheet = with_outcomes_on(tape, sheet, versions, reading, models, as_lent=True)
    return compare_versions(
        old, new, sheet, target=data.target, bad=data.bad or (), good=data.good or ()
    )


def _show_models(result: "NestedComparison") -> None:
    rows = []
    for name, model in result.models.items():
        spreads = (model.auc, model.brier, model.accuracy, model.f1)
        costs = (model.train_seconds, model.peak_megabytes, model.microseconds_a_row)
        row = [name]
        row += [f"{spread.mean:.3f} ± {spread.sd:.3f}" for spread in spreads]
        row += [f"{cost:.1f}" for cost in costs]
        rows.append(row)
    title = f"Mean and standard deviation over {result.repeats} x {result.folds} outer folds"
    headings = ("Model", "AUC", "Brier", "Accuracy", "F1", "Train s", "Peak MB", "µs a row")
    table(title, headings, rows)


def _show_pairs(result: "NestedComparison") -> None:
    rows = [
        (
            pair.first,
            pair.second,
            f"{pair.auc_gap:+.3f}",
            f"{pair.delong_p:.2g}",
            f"{pair.mcnemar_p:.2g}",
        )
        for pair in result.pairs
    ]
    headings = ("Model", "Against", "AUC gap", "DeLong p", "McNemar p")
    table("Tests, on the first repeat", headings, rows, texts=2)


def _show_versions(result: "VersionComparison") -> None:
    rows = [
        (
            version["version"],
            version["model"],
            figure(version["cutoff"], ".3f"),
            figure(version["auc"], ".3f"),
            figure(version["approval_rate"], ".1%"),
            figure(version["bad_rate"], ".1%"),
        )
        for version in result["versions"]
    ]
    title = f"On {result['rows']:,} rows ({result['unreadable_rows']:,} more could not be scored)"
    table(title, ("Version", "Model", "Cutoff", "AUC", "Approved", "Bad rate"), rows, texts=2)
    if result["why_no_auc"]:
        say(f"There is no AUC. {result['why_no_auc']}")
    if result["delong_p"] is not None:
        say(
            f"DeLong p = {result['delong_p']:.2g}. A small p means that the difference is not "
            "chance. A version looks too good on rows that it was trained on."
        )


def _show_changes(result: "VersionComparison") -> None:
    """Show the decisions and the inputs in which the new version differs from the old."""
    rows = [(flip["from"], flip["to"], f"{flip['count']:,}") for flip in result["flips"]]
    title = f"{len(result['flipped_lines']):,} decisions flip (--json lists their lines)"
    table(title, ("From", "To", "Rows"), rows, texts=2)
    say()
    for change, names in result["inputs"].items():
        say(f"Inputs {change}: {'; '.join(names) or 'none'}")
