"""Idempotency keys. Every batch has a row here, and is invisible until that is marked done."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from loanscore_app.errors import KeyReused, StillInFlight
from loanscore_app.log.database import Database
from loanscore_app.log.entries import now
from loanscore_app.log.lookup import of_stem
from loanscore_app.log.retention import delete_entries
from loanscore_app.log.tables import requests

LEASE = 2000
"""Milliseconds. A batch that has written nothing for this long has died: a retry replaces it."""
Conflict = str | KeyReused | StillInFlight | None
"""Why a key could not be taken: the stem of a finished request that has it, or a refusal."""


@dataclass(frozen=True)
class IdempotencyKey:
    digest: str
    """Of the caller's name and the key, so that two callers never share one."""
    fingerprint: str
    """Of the request, which a retry must repeat."""

    @classmethod
    def of(cls, caller: str, key: str, *request: bytes) -> "IdempotencyKey":
        fingerprint = hashlib.sha256()
        for part in request:
            fingerprint.update(len(part).to_bytes(8))
            fingerprint.update(part)
        return cls(hashlib.sha256(f"{caller}\n{key}".encode()).hexdigest(), fingerprint.hexdigest())


def answered(connection: sa.Connection, key: IdempotencyKey) -> str | None:
    """The stem of the finished request that first used this key, if there is one."""
    held = connection.execute(sa.select(requests).where(requests.c.key == key.digest)).first()
    if held and held.fingerprint != key.fingerprint:
        raise KeyReused("This Idempotency-Key was used for another request. Send a new key.")
    return str(held.stem) if held and held.done else None


def take(
    database: Database, connection: sa.Connection, key: IdempotencyKey, stem: str, *, done: bool
) -> str | None:
    """Take a key for `stem`. If an earlier request has finished under it, return its stem."""
    row = _row(key, stem, done=done)
    if connection.execute(_insert_new(database), row).first():
        return None
    mine = requests.c.key == key.digest
    held = connection.execute(sa.select(requests).where(mine).with_for_update()).first()
    if earlier := answered(connection, key):
        return earlier
    if not held or held.touched > now() - LEASE:
        raise StillInFlight("The first request under this Idempotency-Key is still running.")
    delete_entries(database, connection, of_stem(held.stem))
    connection.execute(requests.update().where(mine).values(row))
    return None


def take_all(
    database: Database,
    connection: sa.Connection,
    wanted: Sequence[tuple[IdempotencyKey | None, str]],
) -> list[Conflict]:
    """`take` for finished requests, each a key and a stem. New keys go in by one statement."""
    conflicts: list[Conflict] = [None] * len(wanted)
    # Keys are taken in one order, so that two workers cannot wait for each other.
    keyed = sorted((key.digest, at, key, stem) for at, (key, stem) in enumerate(wanted) if key)
    if keyed:
        rows = [_row(key, stem, done=True) for _, _, key, stem in keyed]
        taken = set(connection.scalars(_insert_new(database), rows))
        for _, at, key, stem in keyed:
            if stem not in taken:
                try:
                    conflicts[at] = take(database, connection, key, stem, done=True)
                except (KeyReused, StillInFlight) as refusal:
                    conflicts[at] = refusal
    return conflicts


def _row(key: IdempotencyKey, stem: str, *, done: bool) -> dict[str, object]:
    return {
        "key": key.digest,
        "fingerprint": key.fingerprint,
        "stem": stem,
        "done": done,
        "touched": now(),
    }


@lru_cache(maxsize=1)
def _insert_new(database: Database) -> Any:
    return database.insert(requests).on_conflict_do_nothing().returning(requests.c.stem)


def renew(connection: sa.Connection, key: IdempotencyKey, stem: str, *, done: bool) -> None:
    """Fails if a retry has taken the key over, so that only one of the two is ever logged."""
    mine = (requests.c.key == key.digest) & (requests.c.stem == stem)
    if not connection.execute(
        requests.update().where(mine).values(touched=now(), done=done)
    ).rowcount:
        raise StillInFlight("A retry under this Idempotency-Key has taken over. Send it again.")
