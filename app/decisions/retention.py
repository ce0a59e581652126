"""Take decisions out of the log: by age, or one applicant's."""

import sqlalchemy as sa

from app.decisions.database import Database
from app.decisions.entries import Entry, locate, now, stem_of, time_bound
from app.decisions.searching import entries_naming, of_stem, read_entries, starts_with
from app.decisions.tables import applicants, entries, outcomes, requests

_ABANDONED_AFTER = 600_000
_PAGE = 20


def delete_entries(
    database: Database, connection: sa.Connection, where: sa.ColumnElement[bool]
) -> int:
    """Delete entries with all that points at them, and count their decisions."""
    count = 0
    for entry in read_entries(connection, where):
        names = database.listed([name for name in entry.applicants() if name is not None])
        named = applicants.c.applicant.in_(sa.select(names.c.value))
        connection.execute(applicants.delete().where(named, applicants.c.entry == entry.id))
        connection.execute(outcomes.delete().where(starts_with(outcomes.c.decision_id, entry.id)))
        count += entry.count()
    connection.execute(entries.delete().where(where))
    return count


def sweep(database: Database) -> None:
    """Remove what is left of batches whose worker died before it answered."""
    dead = (requests.c.done == sa.false()) & (requests.c.touched < now() - _ABANDONED_AFTER)
    with database.writing() as connection:
        for stem in connection.scalars(
            requests.delete().where(dead).returning(requests.c.stem)
        ).all():
            delete_entries(database, connection, of_stem(stem))


def purge(database: Database, before: int) -> int:
    """Delete decisions from before a time, in short commits, and count them."""
    sweep(database)
    bound, count = time_bound(before), 0
    with database.writing() as connection:
        connection.execute(
            requests.delete().where(requests.c.done == sa.true(), requests.c.stem < bound)
        )
    while True:
        with database.writing() as connection:
            old = sa.select(entries.c.id).where(entries.c.id < bound).order_by(entries.c.id)
            if not (ids := connection.scalars(old.limit(_PAGE)).all()):
                return count
            count += delete_entries(database, connection, entries.c.id.in_(ids))


def erase(database: Database, identifier: str) -> int:
    """Remove an applicant's decisions, or one by its own id, down to the bytes. Count them."""
    count, place = 0, locate(identifier)
    with database.writing() as connection:
        ids = entries_naming(database, connection, [identifier]) + ([place[0]] if place else [])
        connection.execute(sa.select(entries.c.id).where(entries.c.id.in_(ids)).with_for_update())
        for entry in read_entries(connection, entries.c.id.in_(ids)):
            names = enumerate(entry.applicants())
            rows = [row for row, name in names if name == identifier or (entry.id, row) == place]
            count += _blank(connection, entry, rows)
    database.scrub()
    return count


def _blank(connection: sa.Connection, entry: Entry, rows: list[int]) -> int:
    blanked, before = entry.without(rows), entry.applicants()
    connection.execute(
        entries.update().where(entries.c.id == entry.id).values(payload=blanked.payload)
    )
    gone = [f"{entry.id}-{row}" for row in rows]
    connection.execute(outcomes.delete().where(outcomes.c.decision_id.in_(gone)))
    unnamed = applicants.c.applicant.in_({*before} - {*blanked.applicants(), None})
    connection.execute(applicants.delete().where(unnamed, applicants.c.entry == entry.id))
    if len(before) == 1:  # Its key's fingerprint is a hash of the application.
        finished = (requests.c.done == sa.true()) & (requests.c.stem == stem_of(entry.id))
        connection.execute(requests.delete().where(finished))
    return entry.count() - blanked.count()
