"""`train` and `audit`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from loanscore_app.cli import options as o
from loanscore_app.cli.output import progress, say, say_json
from loanscore_app.cli.training_output import show_audit, show_trained

if TYPE_CHECKING:
    from loanscore.registry.declarations import Declaration
    from loanscore_training.settings import Settings


@o.shared_options
def train(
    table: o.Table,
    data: o.Data,
    fitting: o.Fitting,
    reading: o.Reading,
    test: o.Test = None,
    applications: o.Applications = None,
    fresh: o.Fresh = False,
    freeze_bins: Annotated[
        bool, Option("--freeze-bins", help="Keep the bins of the live version's scorecard.")
    ] = False,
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

    from loanscore.registry.declarations import frozen_bins
    from loanscore.registry.promotion import adopt_first
    from loanscore.registry.registry import Registry
    from loanscore_training.cluster import on_cluster
    from loanscore_training.data.sources import read_sources
    from loanscore_training.pipeline import train as fit

    registry, step = Registry(models), progress()
    registry.create()  # A folder that cannot be written is refused before any waiting.
    earlier = [*(frozen_bins(registry) if freeze_bins else ()), *inheritable(models, fresh)]
    with on_cluster(scheduler):
        step(f"Reading {table.name}")
        sources = read_sources(settings, table, test, applications)
        trained = fit(sources, settings, earlier=earlier, progress=step)
    step("Writing the report and saving the version")
    version, (folder, starter) = trained.version, trained.save(registry)
    live = adopt_first(registry, version)
    if json:
        saved = {
            "path": str(folder.resolve()),
            "live": live,
            "starter_strategy": str(starter.resolve()),
        }
        say_json({**version.summary.as_json(), **version.metrics(), **saved})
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
    applications: o.Applications = None,
    fresh: o.Fresh = False,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Say what train would withhold, and why."""
    settings = settings_from(config, data, reading)

    from loanscore_training.audit.audit import audit as examine
    from loanscore_training.data.book import open_book
    from loanscore_training.data.sources import read_sources
    from loanscore_training.fitting.held_out import screened_test_rows
    from loanscore_training.inheritance import inherit

    sources = read_sources(settings, table, test, applications)
    settings, inherited = inherit(settings, inheritable(models, fresh), sources.loans)
    book = open_book(sources.loans, settings, sources.test, sources.applicants)
    audited = examine(book)
    summary = audited.summary(screened_test_rows(book, audited).dropped, inherited)
    if json:
        say_json(asdict(summary))
    else:
        show_audit(summary)
        say(f"\nInputs: {', '.join(summary.inputs)}")


def inheritable(models: Path, fresh: bool) -> list["Declaration"]:
    from loanscore.registry.declarations import live_declarations
    from loanscore.registry.registry import Registry

    return [] if fresh else live_declarations(Registry(models))


def settings_from(config: Path | None, *groups: object, **more: object) -> "Settings":
    from loanscore_training.settings import Settings

    return Settings.of({n: v for group in groups for n, v in vars(group).items()} | more, config)
