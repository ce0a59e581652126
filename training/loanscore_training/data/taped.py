"""Loans whose outcomes are on a tape.

The tape gives the table two columns, which are then read as those of --target and --months are.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData, quoted
from loanscore.messages import Option
from loanscore.names import find_column, match_names
from loanscore.schema.identifiers import id_keys
from loanscore.tables.sheet import Sheet
from loanscore.tape.histories import Histories, sum_up
from loanscore.tape.rows import month_of
from loanscore.version.audit_summary import DroppedRows, TapeSummary
from loanscore.words.loading import vocabulary_of
from loanscore_training.data.lent_terms import with_lent_terms
from loanscore_training.data.lives import Lives, seen_after
from loanscore_training.data.loan_dates import dates_of_loans
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.tape_file import MatchedRows, TapeFile
from loanscore_training.data.target import DEFAULT_ON_A_TAPE, REPAID_ON_A_TAPE
from loanscore_training.settings import TAPE_MONTHS, TAPE_OUTCOME, Settings

_FEWEST_DEFAULTS_TO_DOUBT = 10


@dataclass(frozen=True, kw_only=True)
class TapedLoans(Sheet):
    """A table of loans, with the tape that is still to be read for their outcomes."""

    tape: Path | Sheet


@dataclass(frozen=True, kw_only=True)
class FollowedLoans:
    """A table whose loans have been looked up on a tape."""

    sheet: Sheet
    """All of its rows, with the two columns that the tape gives."""
    id_column: str
    can_be_judged: Bools
    """Whether each row has a loan that the tape shows from early enough."""
    dropped: list[DroppedRows]
    """The other rows, by reason."""
    also_on_the_tape: frozenset[str]
    """The table's columns that are named as the tape's own changing columns are."""
    summary: TapeSummary
    lives: Lives
    """Of the rows that can be judged."""

    @property
    def judged_loans(self) -> Sheet:
        return self.sheet.take(np.flatnonzero(self.can_be_judged))


def with_tape(sheet: Sheet, tape: Path | Sheet) -> TapedLoans:
    if isinstance(sheet, LoggedLoans):
        raise InvalidSetting(
            f"{sheet.source} is the log's export, which has its own outcomes. Leave out ",
            Option("history"),
            ".",
        )
    return TapedLoans(**vars(sheet), tape=tape)


def follow(loans: TapedLoans, settings: Settings, *, as_lent: bool = True) -> FollowedLoans:
    """Find each row's loan on the tape. With `as_lent`, it gets that loan's amount and term."""
    horizon = settings.horizon
    if not horizon:
        raise InvalidSetting(
            "Say within how many months a default counts, as in ", Option("horizon"), " 12."
        )
    tape = TapeFile(loans.tape, settings)
    id_column = _id_column(loans, tape, settings)
    ids = id_keys(loans.column(id_column).text)
    rows = tape.rows_of(ids)
    _require_one_row_for_each_loan(loans, id_column, ids, rows, tape.source)

    vocabulary = vocabulary_of(settings)
    date_column, applied_on = dates_of_loans(loans, settings, vocabulary)
    histories = sum_up(rows.loan, rows.figures, applied_on=applied_on)
    _require_months_that_count_up(histories, tape.source)
    can_be_judged, dropped = _judgeable(histories, applied_on, horizon, tape.source)

    notes = [_how_ages_count(histories, date_column), *rows.notes, *_doubts(histories, horizon)]
    sheet = _plain(loans)
    if as_lent:
        sheet, on_terms = with_lent_terms(sheet, histories, tape.headings, settings, vocabulary)
        notes += on_terms
    outcome = histories.outcome(horizon)[can_be_judged]
    assert settings.tape
    summary = TapeSummary(
        file=tape.source,
        rows=rows.in_all,
        default_when=settings.tape.default_when,
        horizon=horizon,
        defaults=int((outcome == 1).sum()),
        good=int((outcome == 0).sum()),
        young=int(np.isnan(outcome).sum()),
        notes=notes,
    )
    namesakes = match_names(tape.changing_columns, loans.table.column_names)
    return FollowedLoans(
        sheet=_with_outcomes(sheet, histories, can_be_judged),
        id_column=id_column,
        can_be_judged=can_be_judged,
        dropped=dropped,
        also_on_the_tape=frozenset(namesakes.values()),
        summary=summary,
        lives=_lives(histories).take(can_be_judged),
    )


def _lives(histories: Histories) -> Lives:
    return Lives(
        seen_after=seen_after(histories.first_age),
        seen_for=histories.seen_for,
        defaulted=histories.defaulted,
        repaid=histories.repaid,
        term=histories.term,
        booked=histories.start_month,
        weight=np.ones(len(histories)),
    )


def _plain(loans: TapedLoans) -> Sheet:
    return Sheet(**{name: value for name, value in vars(loans).items() if name != "tape"})


def _id_column(sheet: Sheet, tape: TapeFile, settings: Settings) -> str:
    """The table's column of ids: the one that was named, or else one named as the tape's is."""
    names = sheet.table.column_names
    if settings.id:
        return find_column(settings.id, names, Option("id"))
    found = match_names([tape.id_heading, "id"], names)
    if not found:
        raise InvalidSetting(
            f"{tape.source} knows its loans by {tape.id_heading}, and {sheet.source} has no such "
            "column. Name the column that holds the same ids with ",
            Option("id"),
            " COLUMN.",
        )
    return next(iter(found.values()))


def _require_one_row_for_each_loan(
    sheet: Sheet, id_column: str, ids: pa.Array, rows: MatchedRows, tape: str
) -> None:
    """Refuse a table that has none of the tape's loans, or several rows for one of them."""
    if not len(rows.loan):
        own_ids = ids.drop_null()[:1].to_pylist() or [None]
        raise UnusableData(
            f"No loan of {tape} is in {sheet.source}. The tape has ids such as "
            f"{quoted(rows.unmatched_id)}, and {id_column} has ids such as {quoted(own_ids[0])}. "
            "Write them alike, or name another column with ",
            Option("id"),
            ".",
        )
    first_row = pc.index_in(ids, value_set=ids).fill_null(-1).to_numpy()
    is_a_repeat = (first_row >= 0) & (first_row != np.arange(len(ids)))
    repeats = np.flatnonzero(is_a_repeat & np.isin(first_row, rows.loan))
    if len(repeats):
        row = int(repeats[0])
        raise UnusableData(
            f"{sheet.place(row)}: the id {quoted(ids[row].as_py())} is on line "
            f"{sheet.lines[first_row[row]]} too, so {tape} cannot say which of them became its "
            f"loan. Rows that repeat an id in this way: {len(repeats):,}. Keep one row for each "
            "loan, or give each loan an id of its own in both files."
        )


def _require_months_that_count_up(histories: Histories, tape: str) -> None:
    """Refuse months that were taken for ages, if most defaults then come before the rest."""
    counts = histories.months.figures.month_count
    comes_first = histories.default_age == histories.first_age
    backwards = (comes_first & (histories.last_age > histories.first_age)).sum()
    is_most = backwards >= max(_FEWEST_DEFAULTS_TO_DOUBT, histories.defaulted.sum() / 2)
    if is_most and (counts > 0).any():
        raise UnusableData(
            f"In {tape}, {backwards:,} loans are in default in the first of their months. If a "
            "higher number is an earlier month, set months_ago = true under [tape]. If not, check "
            "default_when."
        )


def _judgeable(
    histories: Histories, applied_on: Floats, horizon: float, tape: str
) -> tuple[Bools, list[DroppedRows]]:
    """Which rows have a loan that can be judged, and why the others have none."""
    is_late = histories.first_age > horizon
    reasons = {
        f"They have no loan on {tape}.": ~histories.has_rows,
        f"{tape} gives each of their ids several months of booking, as if it had two loans.": (
            histories.has_several_bookings
        ),
        f"Their loans on {tape} were booked before they applied.": (
            month_of(histories.booked_on) < month_of(applied_on)
        ),
        f"{tape} shows their loans only after month {horizon:g}. Loans that had ended by then are "
        "not on it, so these are no fair sample.": is_late,
    }
    if is_late.any() and is_late.sum() == histories.has_rows.sum():
        raise UnusableData(
            f"{tape} shows no loan in its first {horizon:g} months. If its months are numbered by "
            'the calendar, say which is month 0 under [tape], as in month_zero = "2019-12".'
        )
    can_be_judged = np.ones(len(histories), bool)
    dropped = []
    for why, is_left_out in reasons.items():
        dropped.append(DroppedRows(int((is_left_out & can_be_judged).sum()), why))
        can_be_judged &= ~is_left_out
    if not can_be_judged.any():
        whys = " ".join(rows.why for rows in dropped if rows.count)
        raise UnusableData(f"None of the table's rows can be judged. {whys}")
    return can_be_judged, [rows for rows in dropped if rows.count]


def _how_ages_count(histories: Histories, date_column: str | None) -> str:
    from_first_row = histories.has_rows & histories.starts_at_first_row
    months = histories.months
    has_dates = np.bincount(months.loan[~np.isnan(months.figures.day)], minlength=len(histories))
    from_a_date = (has_dates > 0) & ~from_first_row
    is_booked = ~np.isnan(histories.booked_on)
    starts = {
        "its booking": from_a_date & is_booked,
        f"its {date_column}": from_a_date & ~is_booked,
        "its first row, so the tape must have the loan from its start": from_first_row,
        "the tape's month 0": histories.has_rows & ~from_a_date & ~from_first_row,
    }
    used = {start: int(loans.sum()) for start, loans in starts.items() if loans.any()}
    if len(used) == 1:
        return f"A loan's age counts from {next(iter(used))}."
    listed = "; or from ".join(f"{start} ({loans:,} loans)" for start, loans in used.items())
    return f"A loan's age counts from {listed}."


def _doubts(histories: Histories, horizon: float) -> list[str]:
    """What the lender should know of loans that are judged all the same."""
    doubts = []
    if early_rows := int(histories.rows_before_start.sum()):
        doubts.append(f"{early_rows:,} rows are older than their loans, and are ignored.")
    is_written_off = histories.has_rows & ~histories.is_open & ~histories.repaid
    if unexplained := int((is_written_off & ~histories.defaulted).sum()):
        doubts.append(f"{unexplained:,} loans were written off, and by this formula never default.")
    is_young = np.isnan(histories.outcome(horizon)) & histories.is_open
    last_month = histories.start_month + histories.last_age
    if not np.isnan(last_month).all():
        has_vanished = is_young & (last_month < np.nanmax(last_month) - 1)
        if vanished := int(has_vanished.sum()):
            doubts.append(
                f"{vanished:,} of the young loans leave the tape before it ends, with no status "
                "that says why."
            )
    return doubts


def _with_outcomes(sheet: Sheet, histories: Histories, can_be_judged: Bools) -> Sheet:
    """An open loan's outcome is a gap. A row that cannot be judged has a gap in both columns."""
    words = np.where(histories.defaulted, DEFAULT_ON_A_TAPE, REPAID_ON_A_TAPE)
    has_ended = (histories.defaulted | histories.repaid) & can_be_judged
    table = sheet.table.append_column(TAPE_OUTCOME, pa.array(words, pa.string(), mask=~has_ended))
    table = table.append_column(TAPE_MONTHS, pa.array(histories.seen_for, mask=~can_be_judged))
    return replace(sheet, table=table)
