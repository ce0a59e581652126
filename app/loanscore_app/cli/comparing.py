"""`compare`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options as o
from loanscore_app.cli.output import figure, note_left_out, progress, say, say_json, table
from loanscore_app.cli.training import inheritable, settings_from

if TYPE_CHECKING:
    from loanscore_training.evaluation.nested import NestedComparison
    from loanscore_training.evaluation.version_comparison import VersionComparison


@o.shared_options
def compare(
    what: Annotated[
        list[str], Argument(metavar="[OLD NEW] TABLE", help="A table, after two versions or none.")
    ],
    data: o.Data,
    fitting: o.Fitting,
    reading: o.Reading,
    folds: Annotated[int, Option(min=2, max=20, help="Outer folds.")] = 5,
    repeats: Annotated[int, Option(min=1, help="Times that they are drawn.")] = 2,
    fresh: o.Fresh = False,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Compare the models by nested cross-validation, or two versions on one table."""
    from loanscore_training.data.sources import read_loans, read_sources

    if len(what) == 1:
        from loanscore_training.cluster import on_cluster
        from loanscore_training.data.book import open_book
        from loanscore_training.evaluation.nested import nested_comparison
        from loanscore_training.inheritance import inherit

        settings = settings_from(config, data, fitting, reading)
        sheet = read_sources(settings, Path(what[0])).loans
        book = open_book(sheet, inherit(settings, inheritable(models, fresh), sheet)[0])
        with on_cluster(scheduler):
            nested = nested_comparison(book, folds=folds, repeats=repeats, progress=progress())
        say_json(asdict(nested)) if json else _show_nested(nested)
    elif len(what) == 3:
        from loanscore.registry.loading import load_from_registry
        from loanscore.registry.promotion import as_promoted
        from loanscore.registry.registry import Registry
        from loanscore_training.evaluation.version_comparison import compare_versions

        old, new = (
            as_promoted(Registry(models), load_from_registry(models, name=name))
            for name in what[:2]
        )
        options = replace(reading.options(), expected=tuple(new.schema.names))
        sheet = read_loans(Path(what[2]), options)
        note_left_out(sheet)
        result = compare_versions(
            old, new, sheet, target=data.target, bad=data.bad or (), good=data.good or ()
        )
        (say_json if json else _show_versions)(result)
    else:
        raise InvalidSetting("Give a table, or two versions and a table: compare OLD NEW TABLE")


def _show_nested(result: "NestedComparison") -> None:
    rows = [
        (
            name,
            *(
                f"{spread.mean:.3f} \u00b1 {spread.sd:.3f}"
                for spread in (m.auc, m.brier, m.accuracy, m.f1)
            ),
            *(f"{cost:.1f}" for cost in (m.train_seconds, m.peak_megabytes, m.microseconds_a_row)),
        )
        for name, m in result.models.items()
    ]
    title = f"Mean and standard deviation over {result.repeats} x {result.folds} outer folds"
    table(
        title,
        ("Model", "AUC", "Brier", "Accuracy", "F1", "Train s", "Peak MB", "\u00b5s a row"),
        rows,
    )
    pairs = [
        (
            p.first,
            p.second,
            f"{p.auc_gap:+.3f}",
            f"{p.delong_p:.2g}",
            f"{p.mcnemar_p:.2g}",
        )
        for p in result.pairs
    ]
    table(
        "Tests, on the first repeat",
        ("Model", "Against", "AUC gap", "DeLong p", "McNemar p"),
        pairs,
        texts=2,
    )


def _show_versions(result: "VersionComparison") -> None:
    rows = [
        (
            v["version"],
            v["model"],
            figure(v["cutoff"], ".3f"),
            figure(v["auc"], ".3f"),
            figure(v["approval_rate"], ".1%"),
            figure(v["bad_rate"], ".1%"),
        )
        for v in result["versions"]
    ]
    title = f"On {result['rows']:,} rows ({result['unreadable_rows']:,} more could not be scored)"
    table(title, ("Version", "Model", "Cutoff", "AUC", "Approved", "Bad rate"), rows, texts=2)
    if result["why_no_auc"]:
        say(f"There is no AUC. {result['why_no_auc']}")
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
