"""The one thread that writes a worker's decisions, in one short transaction after another."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa

from loanscore_app.errors import LogUnavailable, StillInFlight
from loanscore_app.log import idempotency, tables
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry, stem_of
from loanscore_app.log.idempotency import Claim
from loanscore_app.log.tallies import Tally, Totals
from loanscore_app.service.json_decisions import Group

logger = logging.getLogger("loanscore")
_Result = TypeVar("_Result")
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

    def close(self) -> None:
        """Write all that was submitted, and stop."""
        self._thread.shutdown()

    def run(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        """Do `work` in a transaction of its own, and wait for it."""
        return self._thread.submit(self._transact, work).result()

    def write_groups(self, groups: Sequence[Group]) -> Future[list[idempotency.Rival]]:
        """Log groups of one moment in one commit, but for those whose key another request holds."""

        def insert(connection: sa.Connection) -> list[idempotency.Rival]:
            keys = [(group.claim, stem_of(group.entry.id)) for group in groups]
            rivals = idempotency.take_all(self._database, connection, keys)
            if new := [group for group, rival in zip(groups, rivals, strict=True) if not rival]:
                self._insert(connection, [(group.entry, group.applicants) for group in new])
                self._totals.add(connection, [group.counted for group in new if group.counted])
            return rivals

        return self._thread.submit(self._transact, insert)

    def write_batch(
        self,
        stem: str,
        chunks: Iterable[tuple[Entry, list[str]]],
        counted: list[Tally],
        claim: Claim | None,
    ) -> str | None:
        """Log entries, each with its applicants, in short commits that count only after the last.

        Returns the stem of an earlier request under the same key instead, if one has finished.
        """
        mark = claim or Claim(stem, "")
        if earlier := self._begin(mark, stem):
            return earlier

        def add(connection: sa.Connection, entry: Entry, applicants: list[str]) -> None:
            idempotency.renew(connection, mark, stem, done=False)
            self._insert(connection, [(entry, applicants)])

        def finish(connection: sa.Connection) -> None:
            idempotency.renew(connection, mark, stem, done=True)
            self._totals.add(connection, counted)

        for chunk in chunks:
            self.run(lambda connection: add(connection, *chunk))  # noqa: B023 - `run` waits
        self.run(finish)
        return None

    def _insert(self, connection: sa.Connection, chunks: list[tuple[Entry, list[str]]]) -> None:
        connection.execute(_INSERT_ENTRY, [vars(entry) for entry, _ in chunks])
        if named := [{"texts": json.dumps(names), "to": e.id} for e, names in chunks if names]:
            connection.execute(self._insert_applicants, named)

    def _begin(self, mark: Claim, stem: str) -> str | None:
        """Wait a little for an earlier attempt to finish, or to prove dead."""

        def take(connection: sa.Connection) -> str | None:
            return idempotency.take(self._database, connection, mark, stem, done=False)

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
        if self.failing:
            self.failing = False
            logger.info("The decision log can be written again.")
        return result
