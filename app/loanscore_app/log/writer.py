"""The one thread that writes a worker's decisions, in one short transaction after another."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

import sqlalchemy as sa

from loanscore_app.errors import LogUnavailable, StillInFlight
from loanscore_app.log import idempotency, tables
from loanscore_app.log.database import Database
from loanscore_app.log.idempotency import Conflict, IdempotencyKey
from loanscore_app.log.pending import NewEntry, Pending
from loanscore_app.log.tallies import Totals
from loanscore_app.process_log import logger

_Result = TypeVar("_Result")
_FRESH_SECONDS, _PROBE_SECONDS = 0.25, 2
_INSERT_ENTRY = tables.entries.insert()


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._totals = Totals(database)
        listed = sa.select(database.listed(()).c.value, sa.bindparam("to", type_=sa.Text))
        self._insert_applicants = tables.applicants.insert().from_select(
            ["applicant", "entry"], listed
        )
        self._thread = ThreadPoolExecutor(1, "log")
        self.failing = False
        self._committed_at, self._probe = 0.0, cast("Future[object] | None", None)

    def require_working(self) -> None:
        """Raise unless a commit has just landed, or one lands now without delay."""
        if not self.failing and time.monotonic() - self._committed_at < _FRESH_SECONDS:
            return
        if not (probe := self._probe) or probe.done():
            row = {"pairing": "probe", "writer": "", "comparison": str(time.time())}
            write = self._database.upsert(tables.shadows)
            probe = self._probe = self._thread.submit(
                self._transact, lambda c: c.execute(write, row)
            )
        try:
            probe.result(_PROBE_SECONDS)
        except TimeoutError:
            raise LogUnavailable(
                f"The decision log has taken no write in {_PROBE_SECONDS} seconds. It may be "
                "stalled, or waiting for a lock or a standby."
            ) from None

    def close(self) -> None:
        """Write all that was submitted, and stop."""
        self._thread.shutdown()

    def run(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        """Do `work` in a transaction of its own, and wait for it."""
        return self._thread.submit(self._transact, work).result()

    def write_together(
        self, requests: Sequence[Pending], packed: Sequence[list[NewEntry]]
    ) -> Future[list[Conflict] | None]:
        """Log small requests, each with its entries, in one commit.

        One whose key another request holds is left out. That cannot be done to a part of an entry,
        so if any key is held while some share one, nothing is logged and the result is None.
        """

        def insert(connection: sa.Connection) -> list[Conflict] | None:
            keyed = [pair for pending in requests for pair in pending.keyed]
            held = idempotency.take_all(self._database, connection, keyed)
            if any(held) and any(p.keyed and len(p.answers) > 1 for p in requests):
                idempotency.give_back(connection, keyed)
                return None
            by_stem = {stem: conflict for (_, stem), conflict in zip(keyed, held, strict=True)}
            conflicts = [by_stem.get(pending.stem) for pending in requests]
            if free := [at for at, conflict in enumerate(conflicts) if not conflict]:
                self._insert(connection, [new for at in free for new in packed[at]])
                self._count(connection, [requests[at] for at in free])
            return conflicts

        return self._thread.submit(self._transact, insert)

    def write_batch(self, blocks: Sequence[Pending]) -> str | None:
        """Log one request's blocks in short commits, which count only once the last has landed.

        Returns the stem of an earlier request under the same key instead, if one has finished.
        """
        stem = blocks[0].stem
        key = blocks[0].request.key or IdempotencyKey(stem, "")
        if earlier := self._begin(key, stem):
            return earlier

        def add(new: NewEntry, connection: sa.Connection) -> None:
            idempotency.renew(connection, key, stem, done=False)
            self._insert(connection, [new])

        def finish(connection: sa.Connection) -> None:
            idempotency.renew(connection, key, stem, done=True)
            self._count(connection, blocks)

        # The next entry is packed during this one's commit, but waits its turn behind others.
        adding = self._thread.submit(lambda: None)  # Nothing comes before the first.
        for block in blocks:
            for new in block.entries():
                adding.result()
                adding = self._thread.submit(self._transact, partial(add, new))
        adding.result()
        self.run(finish)
        return None

    def _insert(self, connection: sa.Connection, entries: list[NewEntry]) -> None:
        connection.execute(_INSERT_ENTRY, [new.entry.row(settled=new.settled) for new in entries])
        if named := [{"texts": json.dumps(names), "to": e.id} for e, names, _ in entries if names]:
            connection.execute(self._insert_applicants, named)

    def _count(self, connection: sa.Connection, logged: Sequence[Pending]) -> None:
        self._totals.add(connection, [pending.tally for pending in logged if pending.tally])

    def _begin(self, key: IdempotencyKey, stem: str) -> str | None:
        """Wait a little for an earlier attempt to finish, or for its lease to run out."""

        def take(connection: sa.Connection) -> str | None:
            return idempotency.take(self._database, connection, key, stem, done=False)

        deadline = time.monotonic() + 1.5 * idempotency.LEASE / 1000
        while time.monotonic() < deadline:
            with suppress(StillInFlight):
                return self.run(take)
            time.sleep(0.1)
        return self.run(take)

    def _transact(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        try:
            with self._database.writing() as connection:
                result = work(connection)
        except Exception as error:
            self._totals.abandoned()
            if isinstance(error, LogUnavailable) and not self.failing:
                self.failing = True
                logger.error(str(error))
            raise
        self._totals.committed()
        self._committed_at = time.monotonic()
        if self.failing:
            self.failing = False
            logger.info("The decision log can be written again.")
        return result
