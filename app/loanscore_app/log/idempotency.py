"""Idempotency keys. Every batch has a row here, and is invisible until that is marked done."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.errors import KeyReused, StillInFlight
from loanscore_app.log.database import Database
from loanscore_app.log.ids import now
from loanscore_app.log.lookup import LEASE, is_abandoned, of_stem
from loanscore_app.log.prepared import Prepared, as_parameter
from loanscore_app.log.retention import delete_entries
from loanscore_app.log.tables import given_keys, requests

_HASH_LENGTH = 64
_MOST_FORMER_NAMES = 4


class IdempotencyKey(NamedTuple):
    digest: str
    """A hash of the caller's name and the key, so that two callers never share one."""
    fingerprint: str
    """A hash of the request, which a retry must repeat."""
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
        others = tuple(_digest_of(name, key) for name in former) if former else ()
        return cls(_digest_of(caller, key), fingerprint.hexdigest(), others)


def _digest_of(caller: str, key: str) -> str:
    return hashlib.sha256(f"{caller}\n{key}".encode()).hexdigest()


class Earlier(NamedTuple):
    """The finished request that first used a key."""

    stem: str
    """A batch's stem, or the id of a single application's decision."""
    entry_count: int | None
    """How many entries a batch was logged in, where that is known."""


class AskAgain:
    """A later commit will settle it: this one wants the key twice, or its holder has just gone."""


Conflict = Earlier | KeyReused | StillInFlight | AskAgain
"""Why a key could not be taken."""


def replaced_names(database: Database, given: Sequence[str]) -> list[str]:
    """Record the callers' names that the settings give now, and return those they gave before.

    An idempotency key is private to its caller's name. An API key from the settings is named after
    its own hash, so replacing that API key renames the caller. The former names let a retry under
    the new API key still find its first answer.
    """
    with database.writing() as connection:
        if given:
            rows = [{"name": name, "seen_at": now()} for name in sorted(given)]
            connection.execute(database.upsert(given_keys), rows)
        gone = sa.select(given_keys.c.name).where(given_keys.c.name.not_in(given))
        latest = gone.order_by(given_keys.c.seen_at.desc()).limit(_MOST_FORMER_NAMES)
        return list(connection.scalars(latest))


def answered(database: Database, connection: sa.Connection, key: IdempotencyKey) -> Earlier | None:
    """The finished request that first used this key, if there is one."""
    conflict = _conflict(key, _rows_of(database, connection, [key.digest, *key.former]))
    if isinstance(conflict, KeyReused):
        raise conflict
    return conflict if isinstance(conflict, Earlier) else None


def take_for_batch(
    database: Database, connection: sa.Connection, key: IdempotencyKey, stem: str
) -> Earlier | None:
    """Take a key for a batch that is about to be written, unless an earlier one has finished.

    The caller has asked `answered` already, so the key's former digests need no look here.
    """
    if _insert_new(database, connection, [(key, stem)], done=False):
        return None
    own_row = requests.c.key == key.digest
    held = connection.execute(sa.select(requests).where(own_row).with_for_update()).first()
    if earlier := answered(database, connection, key):
        return earlier
    if not held or held.touched > now() - LEASE:
        raise _still_running()
    delete_entries(database, connection, of_stem(held.stem))
    connection.execute(requests.update().where(own_row).values(stem=stem, touched=now()))
    return None


def renew(
    connection: sa.Connection, key: IdempotencyKey, stem: str, *, finished_in: int | None = None
) -> None:
    """Note that a batch is alive, or that it is finished in so many entries.

    This fails if a retry has taken the key over, so that only one of the two is ever logged. It
    also fails if the batch has stalled for so long that readers have stopped waiting for it.
    """
    own_row = (requests.c.key == key.digest) & (requests.c.stem == stem) & ~is_abandoned()
    state = {"touched": now(), "done": finished_in is not None, "entry_count": finished_in}
    if not connection.execute(requests.update().where(own_row).values(state)).rowcount:
        raise StillInFlight(
            "This attempt was given up: it stalled while it was being logged, or a retry took its "
            "place. Send it again."
        )


def take_for_singles(
    database: Database, connection: sa.Connection, wanted: Sequence[tuple[IdempotencyKey, str]]
) -> dict[str, Conflict]:
    """Take keys, each for the decision whose id is given with it: all of them, or none.

    Returns why each key that is not free could not be taken, by the id of its decision. However
    many keys there are, this costs at most three statements.
    """
    if not wanted:
        return {}
    # Keys are taken in one order, so that two workers cannot wait for each other.
    taken = _insert_new(database, connection, sorted(wanted), done=True)
    digests = [key.digest for key, decision_id in wanted if decision_id not in taken]
    digests += [digest for key, _ in wanted for digest in key.former]
    if not digests:
        return {}
    found = _rows_of(database, connection, digests)
    held = {digest: row for digest, row in found.items() if row.stem not in taken}
    conflicts: dict[str, Conflict] = {}
    for key, decision_id in wanted:
        if conflict := _conflict(key, held):
            conflicts[decision_id] = conflict
        elif decision_id not in taken:
            conflicts[decision_id] = AskAgain()
    if conflicts and taken:
        given_back = [key.digest for key, decision_id in wanted if decision_id in taken]
        connection.execute(requests.delete().where(database.is_among(requests.c.key, given_back)))
    return conflicts


def _rows_of(database: Database, connection: sa.Connection, digests: list[str]) -> dict[str, Any]:
    found = connection.execute(
        sa.select(requests).where(database.is_among(requests.c.key, digests))
    )
    return {row.key: row for row in found}


def _conflict(key: IdempotencyKey, held: dict[str, Any]) -> Conflict | None:
    """`held` has the stored rows of this key, and of its former digests, if there are any."""
    if own := held.get(key.digest):
        if own.fingerprint != key.fingerprint:
            return KeyReused("This Idempotency-Key was used for another request. Send a new key.")
        return Earlier(own.stem, own.entry_count) if own.done else _still_running()
    # Under a former name, only the very same request counts, since it may be another caller's.
    for former in filter(None, map(held.get, key.former)):
        if former.done and former.fingerprint == key.fingerprint:
            return Earlier(former.stem, former.entry_count)
    return None


def _still_running() -> StillInFlight:
    return StillInFlight("The first request under this Idempotency-Key is still running.")


def _insert_new(
    database: Database,
    connection: sa.Connection,
    wanted: Sequence[tuple[IdempotencyKey, str]],
    *,
    done: bool,
) -> set[str]:
    """Insert keys in the order given, and return the stems of those that were free."""
    texts = [
        f"{key.digest:{_HASH_LENGTH}}{key.fingerprint:{_HASH_LENGTH}}{stem}" for key, stem in wanted
    ]
    values = {"texts": as_parameter(texts), "is_done": done, "now": now()}
    return {stem for (stem,) in _insertion.run(database, connection, values)}


@Prepared
def _insertion(database: Database) -> Any:
    """Each row comes as one text, since a parameter for each cell costs far more.

    A batch with no key has its stem for a digest and no fingerprint, so both are padded.
    """
    text = database.listed(()).c.value
    digest = sa.func.rtrim(sa.func.substr(text, 1, _HASH_LENGTH))
    fingerprint = sa.func.rtrim(sa.func.substr(text, 1 + _HASH_LENGTH, _HASH_LENGTH))
    stem = sa.func.substr(text, 1 + 2 * _HASH_LENGTH)
    done = sa.bindparam("is_done", type_=sa.Boolean)
    touched = sa.bindparam("now", type_=sa.BigInteger)
    # Without a WHERE, SQLite would take ON CONFLICT for part of a join.
    rows = sa.select(digest, fingerprint, stem, done, touched).where(sa.true())
    columns = ["key", "fingerprint", "stem", "done", "touched"]
    insert = database.insert(requests).from_select(columns, rows)
    return insert.on_conflict_do_nothing().returning(requests.c.stem)
