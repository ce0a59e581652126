"""`train` and `audit`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options as o
from loanscore_app.cli.output import progress, say, say_json, table

if TYPE_CHECKING:
    from loanscore_training.pipeline import Trained
    from loanscore_training.settings import Settings

_COMMA_LISTS = ("inputs", "only", "columns")


def train(
    context: Context,
    table: o.Table,
    target: o.Target = None,
    bad: o.Bad = None,
    good: o.Good = None,
    id: o.Id = None,
    date: o.Date = None,
    test: o.Test = None,
    inputs: o.Inputs = None,
    exclude: o.Exclude = None,
    keep: o.Keep = None,
    protected: o.Protected = None,
    use_protected: o.UseProtected = None,
    resampler: o.Resampler = None,
    features: o.Features = None,
    search: o.Search = None,
    sample: Annotated[
        int | None, Option(help="Rows to search a large table on. [default: 30000]")
    ] = None,
    only: o.Only = None,
    champion: Annotated[
        str | None, Option(metavar="MODEL", help="Name the champion yourself.")
    ] = None,
    cutoff: Annotated[float | None, Option(help="Decline from this probability up.")] = None,
    approval_rate: Annotated[
        float | None, Option(help="Set the cutoff to approve this share.")
    ] = None,
    max_bad_rate: Annotated[
        float | None, Option(help="Approve all that this bad rate allows.")
    ] = None,
    seed: o.Seed = None,
    no_joblib: Annotated[
        bool, Option("--no-joblib", help="Do not save scikit-learn pipelines.")
    ] = False,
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
    """Audit a table of past loans, train every model, and save a version."""
    settings = settings_from(context.params | {"joblib": False if no_joblib else None}, config)

    from loanscore.registry.registry import Registry
    from loanscore_training import pipeline
    from loanscore_training.cluster import on_cluster

    with on_cluster(scheduler):
        trained = pipeline.train(table, settings, Registry(models), test=test, progress=progress())
    if json:
        version = trained.version
        say_json(
            {
                **version.record,
                **version.metrics(),
                "path": str(trained.path.resolve()),
                "live": trained.live,
            }
        )
        return
    show_trained(trained)
    where = "" if models == o.DEFAULT_MODELS else f" --models {shlex.quote(str(models))}"
    if trained.live:
        say(f"It is live. Next: loanscore serve{where}")
    else:
        say(f"Another version is live. Next: loanscore promote {trained.version.name}{where}")


def audit(
    context: Context,
    table: o.Table,
    target: o.Target = None,
    bad: o.Bad = None,
    good: o.Good = None,
    id: o.Id = None,
    date: o.Date = None,
    test: o.Test = None,
    inputs: o.Inputs = None,
    exclude: o.Exclude = None,
    keep: o.Keep = None,
    protected: o.Protected = None,
    use_protected: o.UseProtected = None,
    seed: o.Seed = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    columns: o.Columns = None,
    ragged: o.Ragged = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Say what train would withhold, and why."""
    settings = settings_from(context.params, config)

    from loanscore.tables.reading import read_table
    from loanscore_training.audit.audit import audit as examine
    from loanscore_training.data.book import open_book
    from loanscore_training.evaluation.figures import screened_test_rows

    options = settings.read_options
    book = open_book(
        read_table(table, options), settings, read_table(test, options) if test else None
    )
    audited = examine(book)
    summary = audited.summary(screened_test_rows(book, audited).dropped)
    if json:
        say_json(summary)
    else:
        show_audit(summary)
        say(f"\nInputs: {', '.join(summary['inputs'])}")


def settings_from(given: Mapping[str, Any], config: Path | None) -> "Settings":
    """Options override the config file."""
    from loanscore.config import read_config, validated
    from loanscore_training.settings import CUTOFF_RULES, Settings

    chosen = {
        n: v for n, v in given.items() if n in Settings.model_fields and v not in (None, (), [])
    }
    chosen |= {name: split_names(chosen[name]) for name in _COMMA_LISTS if name in chosen}
    stored = read_config(config) if config else {}
    if chosen.keys() & CUTOFF_RULES:
        stored = {name: value for name, value in stored.items() if name not in CUTOFF_RULES}
    if "target" not in stored | chosen:
        raise InvalidSetting("Name the column that holds the outcome with --target COLUMN.")
    return validated(
        Settings, stored | chosen, f"The options or {config}" if config else "The options"
    )


def split_names(text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def show_audit(summary: Mapping[str, Any]) -> None:
    for key, title in (
        ("withheld", "Withheld"),
        ("overridden", "Used despite a finding"),
        ("warnings", "Warnings"),
    ):
        alike: dict[tuple[str, str], list[str]] = {}
        for finding in summary[key]:
            alike.setdefault((finding.get("kind", "warning"), finding["why"]), []).append(
                finding["column"]
            )
        if alike:
            rows = [("\n".join(names), kind, why) for (kind, why), names in sorted(alike.items())]
            table(title, ("Column", "Kind", "Why"), rows, texts=3)
    for dropped in summary["dropped_rows"]:
        say(f"\n{dropped['count']:,} rows are left out. {dropped['why']}")


def show_trained(trained: "Trained") -> None:
    record, champion = trained.version.record, trained.version.champion
    show_audit(record)
    shown = ("auc", "ks", "brier", "accuracy", "precision", "recall", "f1")
    table(
        f"On {record['test_rows']:,} test rows, of which "
        f"{record['test_default_rate']:.1%} defaulted "
        f"and {record['referred_share']:.1%} would be referred (* is the champion)",
        ("Model", "AUC", "KS", "Brier", "Accuracy", "Precision", "Recall", "F1"),
        [
            (name + " *" * (name == champion), *(f"{m[key]:.3f}" for key in shown))
            for name, m in record["models"].items()
        ],
    )
    cutoff = record["models"][champion]["cutoff"]
    advice = "; it is a stand-in, so choose yours with --cutoff" * (record["cutoff_rule"] == "ks")
    table(
        f"Cutoffs, out of fold (* is in force{advice})",
        ("Cutoff", "Approved", "Bad rate"),
        [
            (
                f"{c['cutoff']:.3f}" + " *" * (c["cutoff"] == cutoff),
                f"{c['approval_rate']:.1%}",
                f"{c['bad_rate']:.1%}",
            )
            for c in record["cutoff_choices"]
        ],
    )
    say(f"\nSaved version {trained.version.name}. Its report: {trained.path / 'report.html'}")
