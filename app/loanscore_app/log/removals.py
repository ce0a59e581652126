"""The records of what was erased, purged or revoked.

They are copied into every backup and back by every restore, so that neither brings back what was
removed on purpose. A record names a decision, an entry or a key's hash, and never an applicant.
"""

from collections.abc import Iterable
from enum import StrEnum

import sqlalchemy as sa

from loanscore_app.log.database import Database
from loanscore_app.log.ids import ENTRY_ID_LENGTH, now, time_bound
from loanscore_app.log.lookup import ids_between
from loanscore_app.log.tables import removals


class Removal(StrEnum):
    ERASURE = "erasure"
    """Its subject is a decision's id, or the id that a batch's bad row would have had."""
    PURGE = "purge"
    """Its subject is an entry's id. If the entry stays for an open loan's sake, it is a row's."""
    REVOCATION = "revocation"
    """Its subject is the hash of an API key."""


def note_removals(
    database: Database, connection: sa.Connection, kind: Removal, subjects: Iterable[str]
) -> None:
    rows = [
        {"kind": kind.value, "subject": subject, "at": now(), "undone": False}
        for subject in sorted(subjects)
    ]
    if rows:
        connection.execute(database.upsert(removals), rows)


def in_force(*kinds: Removal) -> sa.ColumnElement[bool]:
    """Selects the records of these kinds that have not been undone."""
    return removals.c.kind.in_([kind.value for kind in kinds]) & (removals.c.undone == sa.false())


def removed_between(connection: sa.Connection, kind: Removal, first: str, last: str) -> set[str]:
    """The subjects whose ids begin with `first`, with `last`, or with anything between."""
    within = ids_between(removals.c.subject, first, last)
    return set(connection.scalars(sa.select(removals.c.subject).where(in_force(kind), within)))


def ever_purged_between(connection: sa.Connection, first: str, last: str) -> set[str]:
    """Like `removed_between`, but with the purges that have been undone too."""
    within = ids_between(removals.c.subject, first, last)
    is_a_purge = removals.c.kind == Removal.PURGE.value
    return set(connection.scalars(sa.select(removals.c.subject).where(is_a_purge, within)))


def undo_purges(connection: sa.Connection, entry_ids: list[str]) -> None:
    """The record stays and gets a later time, so that it overrules its copies in backups."""
    subject = removals.c.subject
    is_of_these = sa.func.substr(subject, 1, ENTRY_ID_LENGTH).in_(entry_ids)
    purged = in_force(Removal.PURGE) & ids_between(subject, entry_ids[0], entry_ids[-1])
    connection.execute(removals.update().where(purged, is_of_these).values(undone=True, at=now()))


def has_purges_from(database: Database, since: int) -> bool:
    """Whether any decision from this time on has been purged."""
    recent = sa.select(removals.c.subject).where(
        in_force(Removal.PURGE), removals.c.subject >= time_bound(since)
    )
    with database.reading() as connection:
        return connection.scalar(recent.limit(1)) is not None


def note_revocations(database: Database, digests: Iterable[str]) -> None:
    with database.writing() as connection:
        note_removals(database, connection, Removal.REVOCATION, digests)


def revocations(database: Database) -> dict[str, int]:
    """When each key was revoked, by its hash."""
    revoked = sa.select(removals.c.subject, removals.c.at).where(in_force(Removal.REVOCATION))
    with database.reading() as connection:
        return {row.subject: row.at for row in connection.execute(revoked)}
