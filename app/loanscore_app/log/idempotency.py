"""Idempotency keys. Every batch has a row here, and is invisible until that is marked done."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.errors import KeyReused, StillInFlight
from loanscore_app.log.database import Database
from loanscore_app.log.entries import now
from loanscore_app.log.lookup import of_stem
from loanscore_app.log.retention import delete_entries
from loanscore_app.log.tables import given_keys, requests

LEASE = 2000
"""Milliseconds. A batch that has written nothing for this long has died: a retry replaces it."""
Conflict = str | KeyReused | StillInFlight | None
"""Why a key could not be taken: the stem of a finished request that has it, or a refusal."""
_HASH = 64
"""Characters in a digest or a fingerprint."""


class IdempotencyKey(NamedTuple):
    digest: str
    """Of the caller's name and the key, so that two callers never share one."""
    fingerprint: str
    """Of the request, which a retry must repeat."""
    former: tuple[str, ...] = ()
    """What `digest` would have been under the names that this caller may have had before."""

    @classmethod
    def of(
        cls, caller: str, key: str, *request: bytes, former: Sequence[str] = ()
    ) -> "IdempotencyKey":
        fingerprint = hashlib.sha256()
        for part in request:
            fingerprint.update(len(part).to_bytes(8))
            fingerprint.update(part)
        own, *others = [
            hashlib.sha256(f"{name}\n{key}".encode()).hexdigest() for name in (caller, *former)
        ]
        return cls(own, fingerprint.hexdigest(), tuple(others))


def replaced_names(database: Database, given: Sequence[str]) -> list[str]:
    """Note the keys that the settings give now, and return those that they gave lately.

    Such a key is named by its hash, so the one that replaces it must be told of its requests.
    """
    with database.writing() as connection:
        if given:
            rows = [{"name": name, "seen_at": now()} for name in sorted(given)]
            connection.execute(database.upsert(given_keys), rows)
        gone = sa.select(given_keys.c.name).where(given_keys.c.name.not_in(given))
        return list(connection.scalars(gone.order_by(given_keys.c.seen_at.desc()).limit(4)))


def _answered_formerly(connection: sa.Connection, keys: Sequence[IdempotencyKey]) -> dict[str, str]:
    """By digest, the stem of the very same request under a former name."""
    wanted = {(digest, key.fingerprint): key.digest for key in keys for digest in key.former}
    if not wanted:
        return {}
    held = sa.select(requests).where(
        requests.c.key.in_([digest for digest, _ in wanted]), requests.c.done
    )
    rows = connection.execute(held).all()
    return {wanted[r.key, r.fingerprint]: r.stem for r in rows if (r.key, r.fingerprint) in wanted}


def answered(connection: sa.Connection, key: IdempotencyKey) -> str | None:
    """The stem of the finished request that first used this key, if there is one."""
    held = connection.execute(sa.select(requests).where(requests.c.key == key.digest)).first()
    if held and held.fingerprint != key.fingerprint:
        raise KeyReused("This Idempotency-Key was used for another request. Send a new key.")
    return (
        str(held.stem)
        if held and held.done
        else _answered_formerly(connection, [key]).get(key.digest)
    )


def take(
    database: Database, connection: sa.Connection, key: IdempotencyKey, stem: str, *, done: bool
) -> str | None:
    """Take a key for `stem`. If an earlier request has finished under it, return its stem."""
    if _insert_new(database, connection, [(key, stem)], done=done):
        return None
    mine = requests.c.key == key.digest
    held = connection.execute(sa.select(requests).where(mine).with_for_update()).first()
    if earlier := answered(connection, key):
        return earlier
    if not held or held.touched > now() - LEASE:
        raise StillInFlight("The first request under this Idempotency-Key is still running.")
    delete_entries(database, connection, of_stem(held.stem))
    connection.execute(requests.update().where(mine).values(stem=stem, done=done, touched=now()))
    return None


def take_all(
    database: Database,
    connection: sa.Connection,
    wanted: Sequence[tuple[IdempotencyKey, str]],
) -> list[Conflict]:
    """`take` for finished requests, each a key and a stem. New keys go in by one statement."""
    conflicts: list[Conflict] = [None] * len(wanted)
    # Keys are taken in one order, so that two workers cannot wait for each other.
    keyed = sorted((key.digest, at, key, stem) for at, (key, stem) in enumerate(wanted))
    formerly = _answered_formerly(connection, [key for _, _, key, _ in keyed])
    for digest, at, _, _ in keyed:
        conflicts[at] = formerly.get(digest)
    if keyed := [item for item in keyed if item[0] not in formerly]:
        taken = _insert_new(database, connection, [item[2:] for item in keyed], done=True)
        for _, at, key, stem in keyed:
            if stem not in taken:
                try:
                    conflicts[at] = take(database, connection, key, stem, done=True)
                except (KeyReused, StillInFlight) as refusal:
                    conflicts[at] = refusal
    return conflicts


def give_back(connection: sa.Connection, wanted: Sequence[tuple[IdempotencyKey, str]]) -> None:
    """Undo `take_all`, within its transaction."""
    taken = requests.c.key.in_([key.digest for key, _ in wanted])
    connection.execute(requests.delete().where(taken, requests.c.stem.in_([s for _, s in wanted])))


def _insert_new(
    database: Database,
    connection: sa.Connection,
    wanted: Sequence[tuple[IdempotencyKey, str]],
    *,
    done: bool,
) -> set[str]:
    """In the order given. Returns the stems of those whose keys were free."""
    texts = [f"{key.digest:{_HASH}}{key.fingerprint:{_HASH}}{stem}" for key, stem in wanted]
    values = {"texts": json.dumps(texts), "is_done": done, "now": now()}
    return set(connection.scalars(_insertion(database), values).all())


@lru_cache(maxsize=1)
def _insertion(database: Database) -> Any:
    """Each row comes as one text, since a parameter for each cell costs far more.

    A batch with no key has its stem for a digest and no fingerprint, so both are padded.
    """
    text = database.listed(()).c.value
    hashes = (sa.func.rtrim(sa.func.substr(text, at, _HASH)) for at in (1, 1 + _HASH))
    state = sa.bindparam("is_done", type_=sa.Boolean), sa.bindparam("now", type_=sa.BigInteger)
    # Without a WHERE, SQLite would take ON CONFLICT for part of a join.
    rows = sa.select(*hashes, sa.func.substr(text, 1 + 2 * _HASH), *state).where(sa.true())
    insert = database.insert(requests).from_select(
        ["key", "fingerprint", "stem", "done", "touched"], rows
    )
    return insert.on_conflict_do_nothing().returning(requests.c.stem)


def renew(connection: sa.Connection, key: IdempotencyKey, stem: str, *, done: bool) -> None:
    """Fails if a retry has taken the key over, so that only one of the two is ever logged."""
    mine = (requests.c.key == key.digest) & (requests.c.stem == stem)
    if not connection.execute(
        requests.update().where(mine).values(touched=now(), done=done)
    ).rowcount:
        raise StillInFlight("A retry under this Idempotency-Key has taken over. Send it again.")
