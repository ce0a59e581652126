"""Take decisions out of the log: by age, or one applicant's."""

import sqlalchemy as sa

from loanscore.errors import NotFound
from loanscore.schema.identifiers import id_key
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry, locate, now, stem_of, time_bound
from loanscore_app.log.lookup import entries_naming, of_stem, read_entries, starts_with
from loanscore_app.log.tables import applicants, entries, outcomes, requests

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
        count += len(entry.decision_ids())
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
    identifier = id_key(identifier) or ""
    count, named, place = 0, False, locate(identifier)
    with database.writing() as connection:
        ids = entries_naming(database, connection, [identifier]) + ([place[0]] if place else [])
        connection.execute(sa.select(entries.c.id).where(entries.c.id.in_(ids)).with_for_update())
        for entry in read_entries(connection, entries.c.id.in_(ids)):
            names = entry.applicants()
            rows = [
                r for r, name in enumerate(names) if name == identifier or (entry.id, r) == place
            ]
            count, named = count + _blank(connection, entry, rows), named or identifier in names
    database.scrub()
    if not (count or named):  # A batch's bad row has an id to erase, but no decision.
        raise NotFound(
            f"The log holds no decision under the id {identifier!r}. Letter case counts."
        )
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
    stem, left = stem_of(entry.id), len(blanked.decision_ids())
    # A key's fingerprint is a hash of its request, and goes with the last of its decisions.
    if not left and not any(e.decision_ids() for e in read_entries(connection, of_stem(stem))):
        finished = (requests.c.done == sa.true()) & (requests.c.stem == stem)
        connection.execute(requests.delete().where(finished))
    return len(entry.decision_ids()) - left
