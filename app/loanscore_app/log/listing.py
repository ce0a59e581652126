"""List live decisions, oldest first and a page at a time."""

import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from loanscore.deciding.decisions import Record
from loanscore_app.errors import DamagedEntry, LogUnavailable
from loanscore_app.log.database import Database
from loanscore_app.log.entries import CHUNK_ROWS, Entry, locate, time_bound
from loanscore_app.log.lookup import Logged, each_entry
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.tables import entries, reviews

_ENTRIES = 100
_SECONDS = 3
"""A page that takes longer to fill is sent as it is, with a link to the next."""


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


def page_of(
    database: Database, wanted: Wanted, after: str | None
) -> tuple[list[Record], str | None]:
    """The decisions that follow the id `after`, and the id to go on from if there may be more."""
    place = max(locate(after or "") or ("", 0), (time_bound(wanted.since), 0))
    found, deadline = list[Record](), time.monotonic() + _SECONDS
    while ids := _entry_ids(database, wanted, place):
        settled = []
        for entry in each_entry(database, ids):
            rows = _rows(database, entry, wanted)
            if rows is not None and not rows and wanted.open_referrals:
                settled.append(entry.id)
            rows = [row for row in rows or () if (entry.id, row) > place][
                : wanted.most - len(found)
            ]
            records = entry.records() if rows else []
            found += [Logged(entry, records[row]).shown() for row in rows]
            if len(found) == wanted.most:
                break
        _settle(database, settled)
        place = ids[-1], CHUNK_ROWS
        if len(found) == wanted.most:
            return found, found[-1]["decision_id"]
        if time.monotonic() > deadline:
            return found, "{}-{}".format(*place)
    return found, None


def _entry_ids(database: Database, wanted: Wanted, place: tuple[str, int]) -> list[str]:
    first = entries.c.id > place[0] if place[1] >= CHUNK_ROWS else entries.c.id >= place[0]
    query = sa.select(entries.c.id).where(first, entries.c.id < time_bound(wanted.until))
    if wanted.open_referrals:
        query = query.where(entries.c.settled.is_(None))
    if wanted.reviewed:
        query = query.where(
            entries.c.id.in_(sa.select(sa.func.substr(reviews.c.decision_id, 1, 30)))
        )
    with database.reading() as connection:
        return list(connection.scalars(query.order_by(entries.c.id).limit(_ENTRIES)))


def _rows(database: Database, entry: Entry, wanted: Wanted) -> list[int] | None:
    """None for a damaged entry, which must not stop the work on all the others."""
    try:
        decided = entry.live_decisions()
    except DamagedEntry:
        return None
    rows = [row for row, made in enumerate(decided) if made and wanted.decision in (None, made)]
    if wanted.reviewed is None or not rows:
        return rows
    with database.reading() as connection:
        ruled = reviews_of(database, connection, [f"{entry.id}-{row}" for row in rows])
    return [row for row in rows if (f"{entry.id}-{row}" in ruled) == wanted.reviewed]


def _settle(database: Database, ids: list[str]) -> None:
    """Take entries out of the queue's index. If that fails, the next listing does it."""
    if ids:
        with suppress(LogUnavailable), database.writing() as connection:
            connection.execute(entries.update().where(entries.c.id.in_(ids)).values(settled=True))
