"""The command `recalibrate`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Interface
from loanscore_app.cli import log_access, options
from loanscore_app.cli.option_groups import Reading, Tape, with_option_groups
from loanscore_app.cli.output import say, say_json
from loanscore_app.cli.past_tables import (
    read_past_table,
    refuse_files_for_the_log,
    refuse_times_for_a_table,
    with_outcomes_on,
)
from loanscore_app.log.ids import DAY, now, time_span

if TYPE_CHECKING:
    from loanscore.deciding.decider import Decider
    from loanscore.tables.sheet import Sheet
    from loanscore_training.evaluation.recent_loans import RecentLoans


def _column_as_in_training(about: str) -> Any:
    return Option(metavar="COL", help=f"The column that says {about}. [default: as in training]")


@with_option_groups
def recalibrate(
    tape: Tape,
    reading: Reading,
    loans: options.TableOrLog = None,
    lists: options.Lists = None,
    target: Annotated[str | None, _column_as_in_training("how each loan ended")] = None,
    weight: Annotated[
        str | None, _column_as_in_training("how many loans each row stands for")
    ] = None,
    months: Annotated[
        str | None, _column_as_in_training("for how many months each loan was seen")
    ] = None,
    base_rate: Annotated[float | None, Option(help="The true default rate of a sample.")] = None,
    complete: Annotated[
        bool,
        Option(
            "--complete",
            help="The table has every loan, each followed to its outcome, though the training "
            "table did not.",
        ),
    ] = False,
    version: options.OtherVersion = None,
    since: options.Since = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Make a new version whose probabilities fit recent outcomes. The ranking is kept."""
    from loanscore.deciding.decider import Decider
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.registry import Registry
    from loanscore_training.recalibration import recalibrated, save_recalibrated
    from loanscore_training.report.recalibrated import described

    old = load_from_registry(models, name=version).version
    decider = Decider(old)
    if loans:
        refuse_times_for_a_table(since)
        meaning = {"target": target, "weight": weight, "months": months, "base_rate": base_rate}
        sheet = read_past_table(loans, lists, reading, [decider.schema])
        sheet = with_outcomes_on(tape, sheet, [old], reading, models, as_lent=True)
        recent = _loans_in_table(decider, sheet, meaning, is_complete=complete)
    else:
        refuse_files_for_the_log(lists, tape.history)
        if weight or months or base_rate is not None:
            raise InvalidSetting(
                "--weight, --months and --base-rate need a TABLE. The log has every loan, and "
                "knows its age."
            )
        recent = _loans_in_log(decider, models, since)

    new = recalibrated(old, recent)
    folder = save_recalibrated(new, old, recent, Registry(models))
    recalibration = new.summary.recalibration
    assert recalibration
    if json:
        say_json({**new.metrics(), **asdict(recalibration), "path": str(folder.resolve())})
    else:
        say(described(recalibration))
        say(
            f"Saved version {new.name}. The cutoff is unchanged, so approvals will change. "
            f"Next: loanscore compare {old.name} {new.name} TABLE"
            + options.naming_the_registry(models)
        )


def _loans_in_table(
    decider: "Decider",
    sheet: "Sheet",
    meaning: dict[str, Any],
    *,
    is_complete: bool,
) -> "RecentLoans":
    """Read a table's loans. `meaning` has the options that say what its columns are."""
    from loanscore_training.data.logged import LoggedLoans
    from loanscore_training.evaluation.known_outcomes import read_outcomes, require_whole_book
    from loanscore_training.evaluation.recent_loans import RecentLoans

    version, schema = decider.version, decider.schema
    if isinstance(sheet, LoggedLoans):
        sheet.require_outcomes()
    parsed = schema.parse(sheet, interface=Interface.COMMAND)
    outcomes = read_outcomes([version], sheet, **meaning)
    if not is_complete:
        require_whole_book(version, sheet, outcomes, **meaning)

    # A row with no outcome would not count, so it does no harm if it cannot be read.
    unreadable_rows = [row for row in sorted(parsed.errors) if outcomes.outcome_weight[row]]
    if unreadable_rows:
        first = unreadable_rows[0]
        raise UnusableData(
            f"{len(unreadable_rows):,} loans cannot be read. The first is at {sheet.place(first)}: "
            f"{parsed.errors[first]}"
        )
    is_readable = ~parsed.failed
    return RecentLoans.of(schema, parsed.X[is_readable], outcomes.take(is_readable), sheet.source)


def _loans_in_log(decider: "Decider", models: Path, since: datetime | None) -> "RecentLoans":
    from loanscore_app.log.lookup import between
    from loanscore_app.log.past import past_in_log
    from loanscore_app.monitoring.loan_sums import WINDOW_DAYS
    from loanscore_app.settings import service_settings
    from loanscore_training.evaluation.recent_loans import RecentLoans

    version = decider.version
    horizon_days = service_settings().horizon(version.summary.horizon_days)
    start, end = time_span(since, None)
    if not since:
        start = now() - int((horizon_days + WINDOW_DAYS) * DAY)

    with log_access.opened(models) as database:
        found = log_access.at_terms_lent(database, models, between(database, start, end))
        loans = (one.as_if_asked_for() for one in found)
        past = past_in_log(database, loans, decider, decider, horizon_days=horizon_days)
        log_access.note_own(database, "recalibrate", what=version.name, count=len(past.known.y))
    source = f"the log (loans {horizon_days:g} days old or more)"
    return RecentLoans.of(decider.schema, past.for_live, past.known, source)
