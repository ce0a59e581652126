"""Read past applications: a table with its lists and its tape, or the log's own loans."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from loanscore.errors import InvalidSetting
from loanscore_app.cli import log_access, options
from loanscore_app.cli.option_groups import Reading, Tape
from loanscore_app.cli.output import note, note_left_out
from loanscore_app.log.ids import time_span

if TYPE_CHECKING:
    from loanscore.schema.schema import Schema
    from loanscore.tables.sheet import Sheet
    from loanscore.version.version import Version


def read_past_table(
    table: Path, lists: list[str] | None, reading: Reading, schemas: Sequence["Schema"]
) -> "Sheet":
    """`schemas` will parse the table. Its header is found by the names in the last of them."""
    from loanscore.offline.given_lists import needed_columns
    from loanscore.tables.reading import read_lists
    from loanscore_training.data.sources import read_loans

    files = options.needed_list_files(lists, schemas)
    read_options = reading.options(expected=needed_columns(schemas[-1], files))
    sheet = read_loans(table, read_options)
    note_left_out(sheet)
    records = read_lists(files, read_options)
    for file in records.values():
        note_left_out(file.sheet)
    return replace(sheet, lists=records)


def with_outcomes_on(
    tape: Tape,
    sheet: "Sheet",
    versions: Sequence["Version"],
    reading: Reading,
    models: Path,
    *,
    as_lent: bool,
) -> "Sheet":
    """Give a table the outcomes on its tape, if there is one, as these versions define them.

    With `as_lent`, its loans also get the amount and the term that were lent.
    """
    if tape.history is None:
        return sheet
    from loanscore.names import match_names
    from loanscore.registry.registry import Registry
    from loanscore.tape.settings import read_tape_settings
    from loanscore_training.data.taped import follow, with_tape
    from loanscore_training.evaluation.known_outcomes import settings_for_tape

    in_file = read_tape_settings(Registry(models).config_file).model_dump(exclude_unset=True)
    settings = settings_for_tape(versions, tape=in_file, **vars(tape), **vars(reading))
    if settings.date and not match_names([settings.date], sheet.table.column_names):
        settings = settings.model_copy(update={"date": None})
    followed = follow(with_tape(sheet, Path(tape.history).expanduser()), settings, as_lent=as_lent)
    for line in followed.summary.account:
        note(line)
    for rows in followed.dropped:
        note(f"{rows.count:,} rows have no outcome. {rows.why}")
    return followed.sheet


def read_logged_loans(
    models: Path,
    since: datetime | None,
    until: datetime | None,
    reading: Reading,
    *,
    horizon: float | None,
) -> "Sheet":
    """The rows of the log's export that are about loans. `horizon` is in months."""
    from loanscore.horizon import in_days
    from loanscore_app.log.lookup import between
    from loanscore_app.log.past import loans_in_log

    days = in_days(horizon) if horizon else log_access.horizon_days(models)
    with log_access.opened(models) as database:
        found = log_access.at_terms_lent(
            database, models, between(database, *time_span(since, until))
        )
        sheet = loans_in_log(database, found, horizon_days=days)
        log_access.note_own(
            database, "train", what=log_access.spoken(since, until), count=len(sheet)
        )
    return replace(sheet, notation=reading.options().notation)


def refuse_files_for_the_log(lists: list[str] | None, history: str | None = None) -> None:
    if lists:
        raise InvalidSetting("--list needs a TABLE. Logged decisions have their own lists.")
    if history:
        raise InvalidSetting(
            "--history needs a TABLE. To give the log a tape, run: loanscore loans load TAPE"
        )


def refuse_times_for_a_table(since: datetime | None, until: datetime | None = None) -> None:
    if since or until:
        raise InvalidSetting(
            f"{'--since' if since else '--until'} chooses among logged decisions, and not among a "
            "table's rows. Leave it out, or use the log in place of the TABLE."
        )
