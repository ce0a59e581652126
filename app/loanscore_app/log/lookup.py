"""Find entries and decisions in the log. An unfinished batch was never answered, and is hidden."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import sqlalchemy as sa

from loanscore.errors import NotFound, quoted
from loanscore.schema.identifiers import id_key
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.database import Database, own
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import locate, now, stem_of, time_bound
from loanscore_app.log.logged import Logged
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import ShownRecord
from loanscore_app.log.tables import applicants, entries, requests

_ENTRY_COLUMNS = [entries.c[field.name] for field in fields(Entry)]
_ENTRIES_PER_READ = 100
_BYTES_PER_READ = 1 << 26
_IDS_PER_READ = 1000
LEASE = 2000
"""Milliseconds. A batch that has written nothing for this long has stalled, and a retry may take
its place."""
_ABANDONED_AFTER = 30_000
"""Milliseconds. A batch that has written nothing for this long will never be finished."""


def ids_between(column: sa.Column[str], first: str, last: str) -> sa.ColumnElement[bool]:
    """Selects the ids that begin with `first`, with `last`, or with anything between.

    Ids are hexadecimal, so `g` sorts after anything that can follow. An index can serve the range.
    """
    return (column >= first) & (column < f"{last}g")


def starts_with(column: sa.Column[str], start: str) -> sa.ColumnElement[bool]:
    return ids_between(column, start, start)


def of_stem(stem: str) -> sa.ColumnElement[bool]:
    """Selects the entries of one request."""
    return starts_with(entries.c.id, stem)


def is_abandoned() -> sa.ColumnElement[bool]:
    """Selects the requests of batches whose worker has died or stalled."""
    return (requests.c.done == sa.false()) & (requests.c.touched < now() - _ABANDONED_AFTER)


def unfinished(connection: sa.Connection) -> set[str]:
    """The stems of the batches that are still being written, or that never will be finished."""
    return set(connection.scalars(sa.select(requests.c.stem).where(requests.c.done == sa.false())))


def read_entries(
    connection: sa.Connection, where: sa.ColumnElement[bool], *, lock: bool = False
) -> list[Entry]:
    """Every entry is read here, so that a product's connection never gets another product's.

    With `lock`, nobody can review or change them until the transaction ends.
    """
    query = sa.select(*_ENTRY_COLUMNS).where(where, own(connection, entries)).order_by(entries.c.id)
    if lock:
        query = query.with_for_update()
    return [Entry(*row) for row in connection.execute(query)]


def find(database: Database, decision_id: str) -> Logged:
    with database.reading() as connection:
        return find_in(connection, decision_id)


def find_in(connection: sa.Connection, decision_id: str, *, hold: bool = False) -> Logged:
    """With `hold`, the decision cannot be erased or purged before the transaction ends."""
    if place := locate(decision_id):
        own_entry = entries.c.id == place.entry_id
        if hold:
            # This also waits for any erasure or purge that is under way.
            connection.execute(sa.select(entries.c.id).where(own_entry).with_for_update(read=True))
        found = read_entries(connection, own_entry)
        if found and stem_of(decision_id) not in unfinished(connection):
            for record in found[0].records(place.row):
                if "decision_id" in record:
                    return Logged(found[0], record)
    raise NotFound(
        f"There is no decision {quoted(decision_id)}. Check the id. The decision may also "
        "have been purged or erased."
    )


def entries_naming(
    database: Database, connection: sa.Connection, names: Sequence[str]
) -> list[str]:
    """The ids of the entries that have a row under any of these applicants' keys, oldest first."""
    wanted = database.is_among(applicants.c.applicant, names) & own(connection, applicants)
    return sorted(set(connection.scalars(sa.select(applicants.c.entry).where(wanted))))


def each_entry(database: Database, entry_ids: Sequence[str]) -> Iterator[Entry]:
    """The finished entries among these. No read holds the log for long."""
    for some_ids in _in_reads(database, entry_ids):
        wanted = entries.c.id.in_(some_ids)
        with database.reading() as connection:
            hidden = unfinished(connection)
            page = read_entries(connection, wanted)
        # Each entry is let go as it is handed out, since it keeps what is decoded from it.
        page.reverse()
        while page:
            entry = page.pop()
            if stem_of(entry.id) not in hidden:
                yield entry


def _in_reads(database: Database, entry_ids: Sequence[str]) -> Iterator[list[str]]:
    """The ids, as many at a time as can be read at once. Lists can make an entry megabytes long."""
    for start in range(0, len(entry_ids), _ENTRIES_PER_READ):
        some_ids = entry_ids[start : start + _ENTRIES_PER_READ]
        sizes = dict.fromkeys(some_ids, 0)
        if len(some_ids) > 1:
            query = sa.select(entries.c.id, sa.func.length(entries.c.payload))
            with database.reading() as connection:
                found = connection.execute(query.where(entries.c.id.in_(some_ids)))
                sizes |= {name: size or 0 for name, size in found}
        yield from in_portions(
            some_ids, sizes.__getitem__, most_items=_ENTRIES_PER_READ, most_size=_BYTES_PER_READ
        )


def of_applicant(database: Database, applicant: str, most: int = 100) -> list[ShownRecord]:
    """The latest decisions under one application's id, newest first."""
    key = id_key(applicant) or ""
    with database.reading() as connection:
        latest_entries = entries_naming(database, connection, [key])[-most:]
    found = []
    for entry in each_entry(database, latest_entries):
        own_rows = [row for row, name in enumerate(entry.applicants()) if name == key]
        records = [record for row in own_rows for record in entry.records(row)]
        found += [Logged(entry, record).shown() for record in records if "decision_id" in record]
    return found[::-1][:most]


def between(
    database: Database, since: int, until: int, damaged: list[DamagedEntry] | None = None
) -> Iterator[Logged]:
    """Every decision in a span of time, oldest first.

    If `damaged` is a list, an entry that cannot be read is added to it and passed over.
    """
    for entry in entries_between(database, since, until):
        try:
            records = entry.records()
        except DamagedEntry as error:
            if damaged is None:
                raise
            damaged.append(error)
        else:
            yield from (Logged(entry, record) for record in records if "decision_id" in record)


def entries_between(database: Database, since: int, until: int) -> Iterator[Entry]:
    in_order = (
        sa.select(entries.c.id).where(entries.c.id < time_bound(until)).order_by(entries.c.id)
    )
    last_id = time_bound(since)
    while True:
        with database.reading() as connection:
            page = in_order.where(own(connection, entries), entries.c.id > last_id).limit(
                _IDS_PER_READ
            )
            entry_ids = list(connection.scalars(page))
        if not entry_ids:
            return
        yield from each_entry(database, entry_ids)
        last_id = entry_ids[-1]
