"""The commands `train` and `audit`."""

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
    given_in,
    settings_from,
    with_option_groups,
)
from loanscore_app.cli.output import progress, say, say_json
from loanscore_app.cli.past_tables import (
    read_logged_loans,
    refuse_files_for_the_log,
    refuse_times_for_a_table,
)
from loanscore_app.cli.training_output import (
    show_alarms,
    show_audit,
    show_trained,
    show_undescribed,
)

if TYPE_CHECKING:
    from loanscore.registry.declarations import Declaration
    from loanscore.version.version import Version


@with_option_groups
def train(
    data: Data,
    fitting: Fitting,
    reading: Reading,
    table: Annotated[
        Path | None,
        Argument(
            metavar="TABLE",
            help="CSV or TSV (also gzipped), Parquet, Excel, JSON Lines, SAS or Stata.",
        ),
    ] = None,
    from_log: Annotated[
        bool, Option("--log", help="Train on the log's own loans, in place of a table.")
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    test: options.Test = None,
    applications: options.Applications = None,
    lists: options.Lists = None,
    economy: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Dates and series, such as unemployment. Their effects are learnt, for forecasts.",
        ),
    ] = None,
    fresh: options.Fresh = False,
    freeze_bins: Annotated[
        bool, Option("--freeze-bins", help="Keep the bins of the live version's scorecard.")
    ] = False,
    no_joblib: Annotated[
        bool, Option("--no-joblib", help="Do not save scikit-learn pipelines.")
    ] = False,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Audit a table of past loans, train every model, and save a version."""
    # A bad setting is refused before the slow imports. None leaves a setting to the config file.
    from loanscore_training.settings import Settings

    _require_one_source(table, from_log=from_log, lists=lists)
    if table:
        refuse_times_for_a_table(since, until)
    given = given_in(data, fitting, reading) | {"joblib": False if no_joblib else None}
    if from_log:
        settings, months = Settings.for_the_log(given, config)
    else:
        settings = Settings.of(given, config)

    from loanscore.registry.declarations import frozen_bins
    from loanscore.registry.promotion import adopt_first
    from loanscore.registry.registry import Registry
    from loanscore_training.cluster import on_cluster
    from loanscore_training.data.sources import read_sources
    from loanscore_training.pipeline import train as train_version

    note_step = progress()
    registry = Registry(models)
    # A folder that cannot be written is refused before any waiting. A new product's own folder is
    # made only when its version is saved, so a run that fails leaves no empty product behind.
    first_to_write = registry if registry.root.exists() else registry.home
    first_to_write.create()
    declarations: list[Declaration] = []
    if freeze_bins:
        declarations += frozen_bins(registry)
    declarations += inheritable(models, fresh=fresh)

    with on_cluster(scheduler):
        note_step(f"Reading {table.name if table else 'the log'}")
        loans = table or read_logged_loans(models, since, until, reading, horizon=months)
        files = options.list_files(lists)
        sources = read_sources(settings, loans, test, applications, files, economy=economy)
        trained = train_version(sources, settings, earlier=declarations, progress=note_step)

    note_step("Writing the report and saving the version")
    version = trained.version
    saved = trained.save(registry)
    is_live = adopt_first(registry, version)

    if json:
        say_json(
            {
                **version.summary.as_json(),
                **version.metrics(),
                "path": str(saved.folder.resolve()),
                "live": is_live,
                "alarms": saved.alarms,
                "starter_strategy": str(saved.starter_strategy.resolve()),
            }
        )
    else:
        show_trained(version, saved.folder)
        say(f"A strategy with grades, to start from: {saved.starter_strategy}")
        remedy = f"Describe them in {registry.dictionary_file}, and train again."
        show_undescribed(version.summary, remedy)
        _say_next_step(version, models, is_live=is_live)
        show_alarms(saved.alarms)


def _require_one_source(table: Path | None, *, from_log: bool, lists: list[str] | None) -> None:
    if table and from_log:
        raise InvalidSetting("Give a TABLE or --log, and not both.")
    if not (table or from_log):
        raise InvalidSetting("Give a TABLE of past loans, or --log to train on the log's own.")
    if from_log:
        refuse_files_for_the_log(lists)


@with_option_groups
def audit(
    table: options.Table,
    data: Data,
    reading: Reading,
    test: options.Test = None,
    applications: options.Applications = None,
    lists: options.Lists = None,
    fresh: options.Fresh = False,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Say which columns train would keep from the model, and why."""
    # A bad setting is refused before the slow imports.
    settings = settings_from(config, data, reading)

    from loanscore.registry.registry import Registry
    from loanscore_training.audit.audit import audit as audit_book
    from loanscore_training.data.book import open_book
    from loanscore_training.data.sources import read_sources
    from loanscore_training.fitting.held_out import screened_test_rows
    from loanscore_training.inheritance import inherit
    from loanscore_training.live_inputs import check_live_inputs

    sources = read_sources(settings, table, test, applications, options.list_files(lists))
    settings, inherited = inherit(settings, inheritable(models, fresh=fresh), sources.loans)
    book = open_book(sources.loans, settings, sources.test, sources.applicants)
    audited = audit_book(book)
    dropped_test_rows = screened_test_rows(book, audited).dropped
    summary = audited.summary(dropped_test_rows, inherited)
    alarms = check_live_inputs(Registry(models), book)
    if json:
        say_json(asdict(summary) | {"alarms": alarms})
    else:
        show_audit(summary)
        say(f"\nInputs: {', '.join(summary.inputs)}")
        show_undescribed(summary, "Describe them with --dictionary FILE.")
        show_alarms(alarms)


def inheritable(models: Path, *, fresh: bool) -> list["Declaration"]:
    """Give what a new version takes over unless it is fresh.

    That is the registry's dictionary, and then all else that the lender told the live version.
    """
    from loanscore.registry.declarations import live_declarations
    from loanscore.registry.registry import Registry
    from loanscore_training.inheritance import tape_declarations
    from loanscore_training.starter_dictionary import filled_in

    registry = Registry(models)
    of_the_tape = tape_declarations(registry, fresh=fresh)
    return (
        of_the_tape if fresh else [*filled_in(registry), *live_declarations(registry), *of_the_tape]
    )


def _say_next_step(version: "Version", models: Path, *, is_live: bool) -> None:
    from loanscore.registry import approvals
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    promote_command = f"loanscore promote {version.name}{options.naming_the_registry(models)}"
    if approvals.are_required(registry, registry.promotions()):
        promote_command += " --key KEY"

    if is_live:
        # One service serves every product, so it is started on the default product's registry.
        home = Registry(models).home.root
        say(f"This version is live. Next: loanscore serve{options.naming_the_registry(home)}")
    elif version.summary.rejection:
        say(f"It is not live. {version.summary.rejection}")
        say(f"To serve it anyway: {promote_command}")
    else:
        say(f"This version is not live yet. Next: {promote_command}")
