"""List live decisions, oldest first and a page at a time."""

import time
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
from loanscore_app.log.portions import RECORDS_AT_ONCE
from loanscore_app.log.records import ShownRecord, records_in
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.standings import standings_of
from loanscore_app.log.tables import entries, requests, reviews
from loanscore_app.log.withdrawals import withdrawals_of

_ENTRIES_PER_READ = 100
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
    for entry in each_entry(database, entry_ids):
        # A damaged entry must not stop the work on all the others.
        if not entry.is_readable:
            continue
        rows = _wanted_rows(database, entry, wanted)
        if wanted.open_referrals and not rows:
            settled.append(entry.id)
        rows = [row for row in rows if Place(entry.id, row) > after]
        records = entry.records() if rows else []
        more = [Logged(entry, records[row]).shown() for row in rows[: wanted.most - len(found)]]
        found += more
        record_count += sum(map(records_in, more))
        is_full = len(found) == wanted.most or record_count >= RECORDS_AT_ONCE
        if is_full:
            break
    _settle(database, settled)
    return is_full


def _wanted_rows(database: Database, entry: Entry, wanted: Wanted) -> list[int]:
    rows = [
        row
        for row, decision in enumerate(entry.live_decisions())
        if decision and wanted.decision in (None, decision)
    ]
    if wanted.reviewed is None or not rows:
        return rows
    row_by_id = {Place(entry.id, row).decision_id: row for row in rows}
    with database.reading() as connection:
        ruled = set(reviews_of(database, connection, list(row_by_id)))
        if wanted.open_referrals:
            ruled |= _closed_otherwise(database, connection, entry, row_by_id)
    return [row for name, row in row_by_id.items() if (name in ruled) == wanted.reviewed]


def _closed_otherwise(
    database: Database, connection: sa.Connection, entry: Entry, row_by_id: dict[str, int]
) -> set[str]:
    """Those of an entry's referrals that have been withdrawn, decided again or lent."""
    names = entry.names()
    name_by_id = {decision_id: str(names[row]) for decision_id, row in row_by_id.items()}
    standings = standings_of(database, connection, name_by_id).items()
    overtaken = {name for name, standing in standings if standing.followed_by or standing.is_booked}
    return overtaken.union(withdrawals_of(database, connection, list(row_by_id)))


def _settle(database: Database, entry_ids: list[str]) -> None:
    """Take entries out of the queue's index. If that fails, the next listing does it."""
    if entry_ids:
        settling = entries.update().where(entries.c.id.in_(entry_ids)).values(settled=True)
        with suppress(LogUnavailable), database.writing() as connection:
            connection.execute(settling)
