"""List live decisions, oldest first and a page at a time."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from loanscore_app.errors import LogUnavailable
from loanscore_app.log.database import Database, own
from loanscore_app.log.entries import ROWS_PER_ENTRY, Entry
from loanscore_app.log.ids import ENTRY_ID_LENGTH, Place, locate, time_bound
from loanscore_app.log.logged import Logged
from loanscore_app.log.lookup import each_entry, is_abandoned
from loanscore_app.log.portions import RECORDS_AT_ONCE, in_portions
from loanscore_app.log.records import ShownRecord, records_in
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.standings import standings_of
from loanscore_app.log.tables import entries, requests, reviews
from loanscore_app.log.withdrawals import withdrawals_of

_ENTRIES_PER_READ = 100
_BYTES_DECODED_AT_ONCE = 1 << 20
_LONGEST_PAGE_SECONDS = 3
"""A page that takes longer to fill is sent as it is, with a link to the next."""
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Wanted:
    decision: str | None
    reviewed: bool | None
    since: int
    until: int
    most: int
    stops_before_a_batch: bool = True
    """A caller who must miss no decision waits for a batch that is still being written."""

    @property
    def open_referrals(self) -> bool:
        return self.decision == "refer" and self.reviewed is False


class Page(NamedTuple):
    decisions: list[ShownRecord]
    last: str | None
    """The id from which to go on, if there may be more."""


def page_of(database: Database, wanted: Wanted, after: str | None) -> Page:
    """The decisions that follow the id `after`.

    A batch is dated from its beginning, and shows only at its end. So a page stops before a batch
    that is still being written, or the next page would begin past it.
    """
    # No entry has this id, which sorts before every entry from the time `since`.
    place = Place(time_bound(wanted.since).ljust(ENTRY_ID_LENGTH, "0"), 0)
    if after:
        place = max(place, locate(after) or place)
    found: list[ShownRecord] = []
    deadline = time.monotonic() + _LONGEST_PAGE_SECONDS
    while True:
        entry_ids, batch_ahead = _next_entries(database, wanted, place)
        if entry_ids:
            is_full = _fill(found, database, entry_ids, wanted, place)
            if is_full:
                return Page(found, found[-1]["decision_id"])
            place = Place(entry_ids[-1], ROWS_PER_ENTRY)
        elif not batch_ahead:
            return Page(found, None)
        elif found:
            return Page(found, place.decision_id)
        else:
            time.sleep(_PAUSE_SECONDS)
        if time.monotonic() > deadline:
            return Page(found, place.decision_id)


def _next_entries(database: Database, wanted: Wanted, place: Place) -> tuple[list[str], bool]:
    """The ids of the next entries to read, and whether an unfinished batch lies ahead."""
    end = time_bound(wanted.until)
    first_unfinished = sa.select(sa.func.min(requests.c.stem)).where(
        requests.c.done == sa.false(),
        ~is_abandoned(),
        requests.c.stem > place.entry_id,
        requests.c.stem < end,
        sa.true() if wanted.stops_before_a_batch else sa.false(),
    )
    # As part of the one statement, this sees the batch in the same state as the entries are seen.
    barrier = sa.func.coalesce(first_unfinished.scalar_subquery(), end)
    query = sa.select(entries.c.id).where(entries.c.id >= place.entry_id, entries.c.id < barrier)
    if place.row >= ROWS_PER_ENTRY:
        query = query.where(entries.c.id != place.entry_id)
    if wanted.open_referrals:
        query = query.where(entries.c.settled.is_(None))
    if wanted.reviewed:
        reviewed_entries = sa.select(sa.func.substr(reviews.c.decision_id, 1, ENTRY_ID_LENGTH))
        query = query.where(entries.c.id.in_(reviewed_entries))
    with database.reading() as connection:
        batch_ahead = connection.scalar(first_unfinished) is not None
        query = query.where(own(connection, entries))
        entry_ids = connection.scalars(query.order_by(entries.c.id).limit(_ENTRIES_PER_READ))
        return list(entry_ids), batch_ahead


def _fill(
    found: list[ShownRecord], database: Database, entry_ids: list[str], wanted: Wanted, after: Place
) -> bool:
    """Add these entries' wanted decisions to a page, and say whether the page is then full."""
    record_count = sum(map(records_in, found))
    is_full = False
    settled = []
    for entry, rows in _with_wanted_rows(database, entry_ids, wanted):
        if wanted.open_referrals and not rows:
            settled.append(entry.id)
        rows = [row for row in rows if Place(entry.id, row) > after]
        records = entry.records_at(rows[: wanted.most - len(found)])
        more = [Logged(entry, record).shown() for record in records]
        found += more
        record_count += sum(map(records_in, more))
        is_full = len(found) == wanted.most or record_count >= RECORDS_AT_ONCE
        if is_full:
            break
    _settle(database, settled)
    return is_full


def _with_wanted_rows(
    database: Database, entry_ids: list[str], wanted: Wanted
) -> Iterator[tuple[Entry, list[int]]]:
    """Each entry, with its wanted rows. Small entries share the queries about their decisions."""
    portions = in_portions(
        each_entry(database, entry_ids),
        lambda entry: len(entry.payload),
        most_items=_ENTRIES_PER_READ,
        most_size=_BYTES_DECODED_AT_ONCE,
    )
    for portion in portions:
        # A damaged entry must not stop the work on all the others.
        candidates = [(entry, _rows_with(entry, wanted)) for entry in portion if entry.is_readable]
        if wanted.reviewed is None:
            yield from candidates
            continue
        closed = _closed_among(database, candidates, only_by_a_ruling=not wanted.open_referrals)
        for entry, rows in candidates:
            is_closed = {row: Place(entry.id, row).decision_id in closed for row in rows}
            yield entry, [row for row in rows if is_closed[row] == wanted.reviewed]


def _rows_with(entry: Entry, wanted: Wanted) -> list[int]:
    """The rows that hold a live decision of the wanted kind."""
    return [
        row
        for row, decision in enumerate(entry.live_decisions())
        if decision and wanted.decision in (None, decision)
    ]


def _closed_among(
    database: Database, candidates: list[tuple[Entry, list[int]]], *, only_by_a_ruling: bool
) -> set[str]:
    """The ids of the decisions that have been ruled on, withdrawn, decided again or lent."""
    name_by_id: dict[str, str] = {}
    for entry, rows in candidates:
        names = entry.names() if rows else []
        name_by_id |= {Place(entry.id, row).decision_id: str(names[row]) for row in rows}
    if not name_by_id:
        return set()
    with database.reading() as connection:
        closed = set(reviews_of(database, connection, list(name_by_id)))
        if only_by_a_ruling:
            return closed
        closed.update(withdrawals_of(database, connection, list(name_by_id)))
        standings = standings_of(database, connection, name_by_id).items()
    return closed | {name for name, one in standings if one.followed_by or one.is_booked}


def _settle(database: Database, entry_ids: list[str]) -> None:
    """Take entries out of the queue's index. If that fails, the next listing does it."""
    if entry_ids:
        settling = entries.update().where(entries.c.id.in_(entry_ids)).values(settled=True)
        with suppress(LogUnavailable), database.writing() as connection:
            connection.execute(settling)
