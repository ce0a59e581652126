"""Copy one log into another, of either kind, while both are in use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from loanscore_app.errors import DamagedEntry
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry, stem_of
from loanscore_app.log.lookup import each_entry, read_entries, unfinished
from loanscore_app.log.tables import (
    accesses,
    applicants,
    entries,
    given_keys,
    outcomes,
    requests,
    reviews,
    shadows,
    tallies,
)

_ENTRIES, _ROWS = 100, 5000


def copy_log(source: Database, target: Database) -> tuple[int, list[DamagedEntry]]:
    """Add what the source holds at this moment and the target lacks. Nothing there is undone.

    Returns the number of decisions that were added, and the source's entries that are damaged.
    """
    count, damaged, after = 0, list[DamagedEntry](), ""
    with source.snapshot() as reading:
        hidden = unfinished(reading)
        page = sa.select(entries.c.id).order_by(entries.c.id).limit(_ENTRIES)
        while ids := reading.scalars(page.where(entries.c.id > after)).all():
            within = (entries.c.id > after) & (entries.c.id <= ids[-1])
            found = [e for e in read_entries(reading, within) if stem_of(e.id) not in hidden]
            count, after = count + _copy_entries(reading, target, found, damaged), ids[-1]
        for table in (tallies, shadows, accesses, given_keys):
            for rows in _pages(reading, sa.select(table)):
                with target.writing() as writing:
                    _add(target, writing, table, rows)
    return count, damaged


def count_decisions(database: Database) -> int:
    with database.reading() as connection:
        hidden, ids = unfinished(connection), connection.scalars(sa.select(entries.c.id)).all()
    finished = [name for name in ids if stem_of(name) not in hidden]
    return sum(len(_decisions(entry) or ()) for entry in each_entry(database, finished))


def held_or_purged(database: Database, entry: str) -> bool:
    """Whether this is the log that once held an entry."""
    purges = sa.select(accesses.c.id).where(accesses.c.action == "purge", accesses.c.id > entry)
    with database.reading() as connection:
        held = connection.scalar(sa.select(entries.c.id).where(entries.c.id == entry))
        return bool(held or connection.scalar(purges.limit(1)))


def _copy_entries(
    reading: sa.Connection, target: Database, found: list[Entry], damaged: list[DamagedEntry]
) -> int:
    """Entries go in one commit with all that points at them.

    One that the target has, undamaged, is left as it is: it may have been erased there.
    """
    if not found:
        return 0
    first, last = found[0].id, found[-1].id
    with target.writing() as writing:
        held = {
            e.id: _decisions(e) for e in read_entries(writing, _within(entries.c.id, first, last))
        }
        new = [entry for entry in found if held.get(entry.id) is None]
        index, added = [], set[str]()
        for entry in new:
            try:
                added.update(entry.decision_ids())
                index += [{"applicant": n, "entry": entry.id} for n in set(entry.applicants()) if n]
            except DamagedEntry as error:
                damaged.append(error)
        if new:
            rows = [entry.row(settled=False) for entry in new]
            writing.execute(target.upsert(entries), rows)
        _add(target, writing, applicants, index)
        standing = added.union(*filter(None, held.values()))
        for table in (outcomes, reviews):
            known = sa.select(table).where(_within(table.c.decision_id, first, f"{last}g"))
            for page in _pages(reading, known):
                _add(
                    target, writing, table, [row for row in page if row["decision_id"] in standing]
                )
        stems = {stem_of(entry.id) for entry in new} | added
        keys = sa.select(requests).where(
            requests.c.done == sa.true(), _within(requests.c.stem, stem_of(first), f"{last}g")
        )
        used = [row for row in reading.execute(keys).mappings() if row["stem"] in stems]
        _add(target, writing, requests, used)
    return len(added)


def _within(column: sa.Column[str], first: str, last: str) -> sa.ColumnElement[bool]:
    """PostgreSQL's BETWEEN cannot take these columns' collation."""
    return (column >= first) & (column <= last)


def _decisions(entry: Entry) -> list[str] | None:
    with suppress(DamagedEntry):
        return entry.decision_ids()
    return None


def _pages(reading: sa.Connection, query: Any) -> Iterator[Sequence[sa.RowMapping]]:
    yield from (
        reading.execute(query, execution_options={"yield_per": _ROWS}).mappings().partitions()
    )


def _add(target: Database, writing: sa.Connection, table: sa.Table, rows: Sequence[Any]) -> None:
    if rows:
        writing.execute(target.insert(table).on_conflict_do_nothing(), list(map(dict, rows)))
