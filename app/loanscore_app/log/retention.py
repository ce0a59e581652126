"""Take decisions out of the log: by age, or one applicant's."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from loanscore.errors import NotFound
from loanscore.schema.identifiers import id_key
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry, locate, now, stem_of, time_bound
from loanscore_app.log.lookup import between, entries_naming, of_stem, read_entries, starts_with
from loanscore_app.log.tables import applicants, entries, outcomes, requests, reviews

_ABANDONED_AFTER = 600_000
_PAGE = 20


@dataclass
class Removed:
    count: int = 0
    decision_ids: list[str] = field(default_factory=list)
    """Only an erasure lists them."""
    damaged: list[DamagedEntry] = field(default_factory=list)


def delete_entries(
    database: Database,
    connection: sa.Connection,
    where: sa.ColumnElement[bool],
    removed: Removed | None = None,
) -> None:
    """Delete entries with all that points at them."""
    removed = removed or Removed()
    connection.execute(sa.select(entries.c.id).where(where).with_for_update())
    for entry in read_entries(connection, where):
        index = applicants.delete().where(applicants.c.entry == entry.id)
        try:
            names = database.listed([name for name in entry.applicants() if name is not None])
            # The index is ordered by applicant, so without their names all of it must be read.
            index = index.where(applicants.c.applicant.in_(sa.select(names.c.value)))
            removed.count += len(entry.decision_ids())
        except DamagedEntry as error:
            removed.damaged.append(error)
        connection.execute(index)
        for table in (outcomes, reviews):
            connection.execute(table.delete().where(starts_with(table.c.decision_id, entry.id)))
    connection.execute(entries.delete().where(where))


def sweep(database: Database) -> None:
    """Remove what is left of batches whose worker died before it answered."""
    dead = (requests.c.done == sa.false()) & (requests.c.touched < now() - _ABANDONED_AFTER)
    with database.writing() as connection:
        for stem in connection.scalars(
            requests.delete().where(dead).returning(requests.c.stem)
        ).all():
            delete_entries(database, connection, of_stem(stem))


def count_between(database: Database, since: int, until: int) -> int:
    return sum(1 for _ in between(database, since, until, []))


def purge(database: Database, before: int) -> Removed:
    """Delete decisions from before a time, in short commits."""
    sweep(database)
    bound, removed = time_bound(before), Removed()
    with database.writing() as connection:
        connection.execute(
            requests.delete().where(requests.c.done == sa.true(), requests.c.stem < bound)
        )
    while True:
        with database.writing() as connection:
            old = sa.select(entries.c.id).where(entries.c.id < bound).order_by(entries.c.id)
            if not (ids := connection.scalars(old.limit(_PAGE)).all()):
                return removed
            delete_entries(database, connection, entries.c.id.in_(ids), removed)


def erase(database: Database, identifier: str) -> Removed:
    """Remove an applicant's decisions, or one by its own id, down to the bytes."""
    identifier = id_key(identifier) or ""
    removed, named, place = Removed(), False, locate(identifier)
    with database.writing() as connection:
        ids = entries_naming(database, connection, [identifier]) + ([place[0]] if place else [])
        connection.execute(sa.select(entries.c.id).where(entries.c.id.in_(ids)).with_for_update())
        for entry in read_entries(connection, entries.c.id.in_(ids)):
            try:
                names = entry.applicants()
            except DamagedEntry as error:
                removed.damaged.append(error)
                continue
            rows = [
                r for r, name in enumerate(names) if name == identifier or (entry.id, r) == place
            ]
            removed.decision_ids += _blank(connection, entry, rows)
            named = named or identifier in names
    database.scrub()
    removed.count = len(removed.decision_ids)
    # A batch's bad row has an id to erase, but no decision.
    if not (removed.count or removed.damaged or named):
        raise NotFound(
            f"The log holds no decision under the id {identifier!r}. Letter case counts."
        )
    return removed


def _blank(connection: sa.Connection, entry: Entry, rows: list[int]) -> list[str]:
    """Returns the ids of the decisions that these rows held."""
    blanked, before = entry.without(rows), entry.applicants()
    connection.execute(
        entries.update()
        .where(entries.c.id == entry.id)
        .values(payload=blanked.payload, form=blanked.form)
    )
    gone = [f"{entry.id}-{row}" for row in rows]
    for table in (outcomes, reviews):
        connection.execute(table.delete().where(table.c.decision_id.in_(gone)))
    unnamed = applicants.c.applicant.in_({*before} - {*blanked.applicants(), None})
    connection.execute(applicants.delete().where(unnamed, applicants.c.entry == entry.id))
    connection.execute(
        requests.delete().where(requests.c.done == sa.true(), requests.c.stem.in_(gone))
    )
    stem, left = stem_of(entry.id), len(blanked.decision_ids())
    # A key's fingerprint is a hash of its request, and goes with the last of its decisions.
    if not left and not any(e.decision_ids() for e in read_entries(connection, of_stem(stem))):
        finished = (requests.c.done == sa.true()) & (requests.c.stem == stem)
        connection.execute(requests.delete().where(finished))
    return sorted(set(entry.decision_ids()).intersection(gone))
