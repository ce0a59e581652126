"""Load a lender's tape into the log. A row that cannot be read or matched spoils no other."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from typing_extensions import TypedDict

from loanscore.arrays import Array
from loanscore.messages import Interface
from loanscore.tables.sheet import Sheet
from loanscore.tape.reader import TapeReader
from loanscore.tape.rows import Status, TapeRows, month_of, month_of_day, periods_of
from loanscore.tape.settings import TapeSettings
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.loans.candidates import (
    UNKNOWN_DECISION,
    Candidate,
    by_applicant,
    by_decision_id,
)
from loanscore_app.log.loans.decided import DecisionReader
from loanscore_app.log.loans.definitions import stale_definitions
from loanscore_app.log.loans.matching import Claim, Match, match_rows, of_other_loans
from loanscore_app.log.loans.months import ROW, definition_of, restated, rows_of
from loanscore_app.log.loans.sorting import RowSorter, starts_of_keys
from loanscore_app.log.loans.store import (
    LOANS_PER_COMMIT,
    one_of_many_commits,
    records_to_change,
    save_loans,
)
from loanscore_app.log.loans.summary import LARGEST_SUM
from loanscore_app.log.logged import DeciderOf
from loanscore_app.log.portions import in_portions

MOST_LISTED = 1000
"""A reply lists this many rejected rows, and counts the rest."""
OLDEST_AGE = 600
"""In months. A row of an older loan has a slip in a date, and would pass for years of repaying."""
_MOST_YEARS_AHEAD = 20
"""A trial's tape may be dated in the future. One that is dated 2072 has two digits swapped."""
_ANOTHER_LOAN = (
    "It is ambiguous: its decision has another row with another amount or booked_on, as a second "
    "loan would. Each loan needs a decision of its own."
)
_ROWS_PER_COMMIT = 8000
_MOST_CODES_NAMED = 10


class RejectedRow(TypedDict):
    row: int
    """Its place among the rows, counted from 0."""
    line: int
    """Its line in the file, or its place in a JSON array, counted from 1."""
    error: str


class Loaded(TypedDict):
    recorded: int
    rejected: list[RejectedRow]
    """The first thousand of the rows that were not recorded."""
    rejected_count: int
    notes: list[str]


def load_tape(
    database: Database,
    blocks: Iterable[Sheet | Sequence[object]],
    settings: TapeSettings,
    *,
    decider_of: DeciderOf | None = None,
    interface: Interface = Interface.PYTHON,
    trial: bool = False,
) -> Loaded:
    """Each block is a part of a table, or a list of JSON objects. A trial only reads them.

    The whole tape is read before any of it is stored, so a file that breaks off changes nothing.
    Loans are then stored in short commits. If that is stopped, loading again completes it.
    """
    reader = TapeReader(settings, interface=interface)
    with closing(_Load(database, DecisionReader(decider_of), definition_of(settings))) as load:
        for block in blocks:
            load.take(reader.read(block))
        if not trial:
            load.store()

    notes = [_note_on_codes(load.unexplained_codes)] if load.unexplained_codes else []
    if not trial:
        with database.reading() as connection:
            notes += stale_definitions(connection, settings)
    return {
        "recorded": 0 if trial else load.row_count - load.rejections.count,
        "rejected": load.rejections.first(),
        "rejected_count": load.rejections.count,
        "notes": notes,
    }


class _Rejections:
    """Counts them all, and keeps those that come first in the file."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[tuple[int, int, str]] = []

    def add(self, row: int, line: int, error: str) -> None:
        self.count += 1
        # With its rows negated, the heap has the latest of them on top.
        heapq.heappush(self._kept, (-row, line, error))
        if len(self._kept) > MOST_LISTED:
            heapq.heappop(self._kept)

    def first(self) -> list[RejectedRow]:
        in_order = sorted(self._kept, reverse=True)
        return [RejectedRow(row=-row, line=line, error=error) for row, line, error in in_order]


class _Page:
    """Sorted rows, among which are all the rows of each of their keys."""

    def __init__(self, table: pa.Table) -> None:
        starts = starts_of_keys(table)
        keys = table["key"].take(starts).to_pylist()
        spans = (range(start, end) for start, end in pairwise([*starts, len(table)]))
        self.places_of: dict[str, range] = dict(zip(keys, spans, strict=True))
        self.rows = table["row"].to_numpy()
        self.lines = table["line"].to_numpy()

        contents = table["content"].to_pylist()
        said = np.frombuffer(b"".join(contents), ROW)
        self.days = np.nan_to_num(said["day"]).tolist()
        columns = (
            periods_of(said["day"], said["month_count"]).tolist(),
            _whole_numbers(month_of(said["day"])),
            _whole_numbers(said["booked_on"]),
            [None if math.isnan(amount) else amount for amount in said["amount"].tolist()],
            np.isin(said["status"], [Status.REPAID, Status.WRITTEN_OFF]).tolist(),
            contents,
        )
        self.claims = list(map(Claim._make, zip(*columns, strict=True)))


@dataclass
class _Matched:
    """A loan, and the places of its rows on a page."""

    candidate: Candidate
    places: list[int] = field(default_factory=list)


class _Load:
    def __init__(self, database: Database, decisions: DecisionReader, definition: int) -> None:
        self._database = database
        self._decisions = decisions
        self._definition = definition
        self._with_decision_ids = RowSorter()
        self._with_only_ids = RowSorter()
        self.row_count = 0
        self.rejections = _Rejections()
        self.unexplained_codes = Counter[str]()

    def close(self) -> None:
        self._with_decision_ids.close()
        self._with_only_ids.close()

    def take(self, block: TapeRows) -> None:
        """Set a block's sound rows aside, and reject the others."""
        said = rows_of(block.figures, self._definition)
        errors = _too_large(said) | block.errors
        for place, error in errors.items():
            self.rejections.add(self.row_count + place, int(block.lines[place]), error)
        is_sound = np.ones(len(block), bool)
        is_sound[list(errors)] = False

        contents = pa.Array.from_buffers(
            pa.binary(ROW.itemsize), len(said), [None, pa.py_buffer(said.tobytes())]
        )
        positions = self.row_count + np.arange(len(block))
        table = pa.table({"row": positions, "line": block.lines, "content": contents})
        has_decision_id = block.decision_ids.is_valid().to_numpy(zero_copy_only=False)
        for sorter, keys, is_own in (
            (self._with_decision_ids, block.decision_ids, has_decision_id),
            (self._with_only_ids, block.ids, ~has_decision_id),
        ):
            sorter.add(table.append_column("key", keys.cast(pa.string())).filter(is_sound & is_own))
        self.row_count += len(block)
        self.unexplained_codes += block.codes_taken_as_open

    def store(self) -> None:
        """The rows that name their decisions go first, since they help to match the others."""
        for page in map(_Page, self._with_decision_ids.pages()):
            found = by_decision_id(self._database, self._decisions, page.places_of)
            matches = [found[key] for key, places in page.places_of.items() for _ in places]
            self._store_page(page, matches)
        for page in map(_Page, self._with_only_ids.pages()):
            self._store_page(page, list(self._matches_by_id(page)))

    def _matches_by_id(self, page: _Page) -> Iterator[Match]:
        found = by_applicant(self._database, self._decisions, page.places_of)
        for key, places in page.places_of.items():
            candidates = found[key]
            if isinstance(candidates, str):
                yield from [candidates] * len(places)
            else:
                yield from match_rows(page.claims[places.start : places.stop], candidates)

    def _store_page(self, page: _Page, matches: list[Match]) -> None:
        matched: dict[str, _Matched] = {}
        for place, match in enumerate(matches):
            if isinstance(match, str):
                self._reject(page, [place], match)
                continue
            decision_id = match.decided.decision_id
            if decision_id not in matched:
                matched[decision_id] = _Matched(match)
            matched[decision_id].places.append(place)

        loans = [self._within_its_life(page, matched[name]) for name in sorted(matched)]
        for portion in in_portions(
            (loan for loan in loans if loan.places),
            lambda loan: len(loan.places),
            most_items=LOANS_PER_COMMIT,
            most_size=_ROWS_PER_COMMIT,
        ):
            self._commit(page, portion)

    def _within_its_life(self, page: _Page, loan: _Matched) -> _Matched:
        """Reject the rows that are another loan's, or older than their own, or impossibly later."""
        claims = [page.claims[place] for place in loan.places]
        on_tape = loan.candidate.on_tape
        booked = [claim.booked_on for claim in claims if claim.booked_on is not None]
        if not booked and on_tape and on_tape.booked_on is not None:
            booked = [on_tape.booked_on]
        start = month_of_day(min(booked, default=loan.candidate.decided.day))
        began = "the loan was booked" if booked else "its application, and there is no booked_on"

        in_doubt = of_other_loans(claims, on_tape)
        last_month = month_of_day(now() // DAY) + 12 * _MOST_YEARS_AHEAD

        kept = []
        for place, claim in zip(loan.places, claims, strict=True):
            age = 0 if claim.month is None else claim.month - start
            if in_doubt and claim in in_doubt:
                self._reject(page, [place], _ANOTHER_LOAN)
            elif (claim.month or 0) > last_month:
                self._reject(page, [place], f"as_of: is over {_MOST_YEARS_AHEAD} years from now")
            elif age < 0:
                self._reject(page, [place], f"as_of: is before {began}")
            elif age > OLDEST_AGE:
                self._reject(page, [place], f"as_of: is over {OLDEST_AGE} months after {began}")
            else:
                kept.append(place)
        return _Matched(loan.candidate, kept)

    def _commit(self, page: _Page, loans: list[_Matched]) -> None:
        database = self._database
        with one_of_many_commits(database) as connection:
            decisions = [loan.candidate.decided for loan in loans]
            records = records_to_change(database, connection, decisions)
            at = now()
            changed = []
            for loan in loans:
                record = records.get(loan.candidate.decided.decision_id)
                if not record:
                    self._reject(page, loan.places, UNKNOWN_DECISION)
                    continue
                # Of two rows for one month, that of the later day counts, or the later in the file.
                claims = (
                    page.claims[place] for place in sorted(loan.places, key=page.days.__getitem__)
                )
                months = restated(record.months, {one.period: one.content for one in claims}, at)
                if months != record.months:
                    changed.append(replace(record, months=months))
            save_loans(database, connection, changed)

    def _reject(self, page: _Page, places: list[int], error: str) -> None:
        for place in places:
            self.rejections.add(int(page.rows[place]), int(page.lines[place]), error)


def _whole_numbers(values: Array) -> list[int | None]:
    return [None if math.isnan(value) else int(value) for value in values.tolist()]


def _too_large(said: Array) -> dict[int, str]:
    return {
        place: f"{name}: is over {LARGEST_SUM:,.0f}"
        for name in ("amount", "balance", "loss")
        for place in np.flatnonzero(np.abs(said[name]) > LARGEST_SUM).tolist()
    }


def _note_on_codes(codes: Counter[str]) -> str:
    named = ", ".join(f"{code!r} ({rows:,})" for code, rows in codes.most_common(_MOST_CODES_NAMED))
    return (
        f"These statuses are taken to mean an open loan: {named}. If any means that a loan has "
        "ended, list it under [tape], as repaid or written_off."
    )
