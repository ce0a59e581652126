"""`train` and `audit`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options as o
from loanscore_app.cli.output import progress, say, say_json
from loanscore_app.cli.training_output import show_audit, show_trained

if TYPE_CHECKING:
    from loanscore.registry.declarations import Declaration
    from loanscore_training.settings import Settings

_COMMA_LISTS = ("inputs", "only", "columns")


@o.shared_options
def train(
    table: o.Table,
    data: o.Data,
    fitting: o.Fitting,
    reading: o.Reading,
    test: o.Test = None,
    fresh: o.Fresh = False,
    no_joblib: Annotated[
        bool, Option("--no-joblib", help="Do not save scikit-learn pipelines.")
    ] = False,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Audit a table of past loans, train every model, and save a version."""
    settings = settings_from(config, data, fitting, reading, joblib=False if no_joblib else None)

    from loanscore.registry.promotion import adopt_first
    from loanscore.registry.registry import Registry
    from loanscore_training.cluster import on_cluster
    from loanscore_training.pipeline import train_on_file

    registry, step = Registry(models), progress()
    registry.create()  # A folder that cannot be written is refused before any waiting.
    with on_cluster(scheduler):
        trained = train_on_file(
            table, settings, test=test, earlier=inheritable(models, fresh), progress=step
        )
    step("Writing the report and saving the version")
    version, (folder, starter) = trained.version, trained.save(registry)
    live = adopt_first(registry, version)
    if json:
        saved = {
            "path": str(folder.resolve()),
            "live": live,
            "starter_strategy": str(starter.resolve()),
        }
        say_json({**asdict(version.summary), **version.metrics(), **saved})
        return
    show_trained(version, folder)
    say(f"A strategy with grades, to start from: {starter}")
    where = "" if models == o.DEFAULT_MODELS else f" --models {shlex.quote(str(models))}"
    if live:
        say(f"It is live. Next: loanscore serve{where}")
    elif rejection := version.summary.rejection:
        say(f"It is not live. {rejection}")
        say(f"To serve it anyway: loanscore promote {version.name}{where}")
    else:
        say(f"Another version is live. Next: loanscore promote {version.name}{where}")


@o.shared_options
def audit(
    table: o.Table,
    data: o.Data,
    reading: o.Reading,
    test: o.Test = None,
    fresh: o.Fresh = False,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Say what train would withhold, and why."""
    settings = settings_from(config, data, reading)

    from loanscore.tables.reading import read_table
    from loanscore_training.audit.audit import audit as examine
    from loanscore_training.data.book import open_book
    from loanscore_training.evaluation.held_out import screened_test_rows
    from loanscore_training.inheritance import inherit

    options = settings.read_options
    sheet = read_table(table, options)
    settings, inherited = inherit(settings, inheritable(models, fresh), sheet)
    book = open_book(sheet, settings, read_table(test, options) if test else None)
    audited = examine(book)
    summary = audited.summary(screened_test_rows(book, audited).dropped, inherited)
    if json:
        say_json(asdict(summary))
    else:
        show_audit(summary)
        say(f"\nInputs: {', '.join(summary.inputs)}")


def inheritable(models: Path, fresh: bool) -> list["Declaration"]:
    from loanscore.registry.promotion import live_declarations
    from loanscore.registry.registry import Registry

    return [] if fresh else live_declarations(Registry(models))


def settings_from(config: Path | None, *groups: object, **more: object) -> "Settings":
    """Options override the config file."""
    from loanscore.config import read_config, validated
    from loanscore_training.settings import CUTOFF_RULES, Settings

    given: dict[str, Any] = {n: v for group in groups for n, v in vars(group).items()} | more
    chosen = {name: value for name, value in given.items() if value not in (None, (), [])}
    chosen |= {name: o.split_names(chosen[name]) for name in _COMMA_LISTS if name in chosen}
    stored = read_config(config) if config else {}
    if chosen.keys() & CUTOFF_RULES:
        stored = {name: value for name, value in stored.items() if name not in CUTOFF_RULES}
    if "target" not in stored | chosen:
        raise InvalidSetting("Name the column that holds the outcome with --target COLUMN.")
    return validated(
        Settings, stored | chosen, f"The options or {config}" if config else "The options"
    )
