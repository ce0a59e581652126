"""The one thread that writes a worker's decisions, in one short transaction after another."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from loanscore.deciding.decisions import Decisions
from loanscore_app.errors import LogUnavailable, StillInFlight
from loanscore_app.log import idempotency, tables
from loanscore_app.log.database import Database
from loanscore_app.log.encodings import Answers
from loanscore_app.log.entries import ROWS_PER_ENTRY
from loanscore_app.log.idempotency import Conflict, Earlier, IdempotencyKey
from loanscore_app.log.ids import new_stem, now
from loanscore_app.log.pending import DecisionRequest, NewEntry, Pending
from loanscore_app.log.shares import Share
from loanscore_app.log.tallies import Tally, Totals
from loanscore_app.process_log import logger

_Result = TypeVar("_Result")
_FRESH_SECONDS = 0.25
"""A commit that is this recent shows that the log works, with no need to probe it."""
_PROBE_SECONDS = 2
_INSERT_ENTRY = tables.entries.insert()


class Singles(NamedTuple):
    """All that one commit of single applications writes."""

    entries: list[NewEntry]
    tallies: list[Tally]
    keys: list[tuple[IdempotencyKey, str]]
    """Idempotency keys, each with the id of its decision."""


class _Begun(NamedTuple):
    """A batch that has its row among the requests, and is hidden until that is marked done."""

    key: IdempotencyKey
    stem: str


class Writer:
    def __init__(self, database: Database, *, rows_per_entry: int = ROWS_PER_ENTRY) -> None:
        self.rows_per_entry = rows_per_entry
        self._is_failing = False
        self._database = database
        self._totals = Totals(database)
        of_entry = [sa.bindparam(name, type_=sa.Text) for name in ("to", "of")]
        listed = sa.select(database.listed(()).c.value, *of_entry)
        self._insert_applicants = tables.applicants.insert().from_select(
            ["applicant", "entry", "product"], listed
        )
        self._thread = ThreadPoolExecutor(1, "log")
        self._committed_at = 0.0
        self._probe: Future[None] | None = None

    def require_working(self) -> None:
        """Raise unless a commit has just landed, or one lands now without delay."""
        if not self._is_failing and time.monotonic() - self._committed_at < _FRESH_SECONDS:
            return
        probe = self._probe
        if not probe or probe.done():
            probe = self._probe = self._submit(self._write_probe)
        try:
            probe.result(_PROBE_SECONDS)
        except TimeoutError:
            raise LogUnavailable(
                f"The decision log has taken no write in {_PROBE_SECONDS} seconds. It may be "
                "stalled, or waiting for a lock or a standby."
            ) from None

    def _write_probe(self, connection: sa.Connection) -> None:
        row = {"pairing": "probe", "writer": "", "comparison": str(time.time())}
        connection.execute(self._database.upsert(tables.shadows), row)

    def note_failure(self, error: LogUnavailable) -> None:
        """Put the fault in the process log, once for each spell of failures."""
        if not self._is_failing:
            self._is_failing = True
            logger.error(str(error))

    def close(self) -> None:
        """Write all that was submitted, and stop."""
        self._thread.shutdown()

    def write_singles(self, singles: Singles) -> Future[dict[str, Conflict]]:
        """Log single applications in one commit.

        They share entries, so none can be left out alone. If any key is held already, nothing is
        logged, and the result gives the conflict of each such key, by its decision's id.
        """

        def write(connection: sa.Connection) -> dict[str, Conflict]:
            conflicts = idempotency.take_for_singles(self._database, connection, singles.keys)
            if not conflicts:
                self._insert(connection, singles.entries)
                self._totals.add(connection, singles.tallies)
            return conflicts

        return self._submit(write)

    def write_batch(
        self,
        request: DecisionRequest,
        blocks: Sequence[Decisions | list[Share]],
        *,
        request_id: str = "",
        at: int | None = None,
    ) -> list[Answers] | Earlier:
        """Log one request's blocks in short commits, which count only once the last has landed.

        Returns each block's answers, or else an earlier request that finished under the same key.
        A block that a test has divided is given as its shares.
        `at` is for simulated traffic, which is dated in the past.
        """
        begun = self._begin(request.key, at)
        if isinstance(begun, Earlier):
            return begun

        def add(new: NewEntry, connection: sa.Connection) -> None:
            idempotency.renew(connection, begun.key, begun.stem)
            self._insert(connection, [new])

        def finish(connection: sa.Connection) -> None:
            idempotency.renew(connection, begun.key, begun.stem, finished_in=entry_count)
            self._totals.add(connection, [one for block in stamped for one in block.tallies])

        stamped: list[Pending] = []
        entry_count = 0
        adding: Future[None] | None = None
        for decided in blocks:
            shares = decided if isinstance(decided, list) else [Share(request.decider, decided)]
            block = Pending(
                request,
                shares,
                stem=begun.stem,
                request_ids=[request_id] * sum(len(share.decisions) for share in shares),
                rows_per_entry=self.rows_per_entry,
                first_chunk=entry_count,
            )
            stamped.append(block)
            entry_count += len(block.entry_ids)
            # The next entry is packed during this one's commit, but waits its turn behind others.
            for new in block.entries():
                if adding:
                    adding.result()
                adding = self._submit(partial(add, new))
        if adding:
            adding.result()
        self._submit(finish).result()
        return [block.answers for block in stamped]

    def _begin(self, key: IdempotencyKey | None, at: int | None) -> _Begun | Earlier:
        """Wait a little for an earlier attempt to finish, or for its lease to run out."""

        def take(connection: sa.Connection) -> _Begun | Earlier:
            # The batch gets its time in the commit that announces it. Otherwise somebody who is
            # paging through the log could pass that time before there was any sign of the batch.
            stem = new_stem(at or now())
            begun = _Begun(key or IdempotencyKey(stem, ""), stem)
            return idempotency.take_for_batch(self._database, connection, begun.key, stem) or begun

        deadline = time.monotonic() + 1.5 * idempotency.LEASE / 1000
        while time.monotonic() < deadline:
            with suppress(StillInFlight):
                return self._submit(take).result()
            time.sleep(0.1)
        return self._submit(take).result()

    def _insert(self, connection: sa.Connection, entries: list[NewEntry]) -> None:
        rows = [new.entry.stored(settled=new.settled) for new in entries]
        connection.execute(_INSERT_ENTRY, rows)
        names_by_entry = [
            {"texts": json.dumps(new.applicants), "to": new.entry.id, "of": new.entry.product}
            for new in entries
            if new.applicants
        ]
        if names_by_entry:
            connection.execute(self._insert_applicants, names_by_entry)

    def _submit(self, work: Callable[[sa.Connection], _Result]) -> Future[_Result]:
        """Do `work` on the writer's thread, in a transaction of its own."""
        return self._thread.submit(self._transact, work)

    def _transact(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        try:
            with self._database.writing() as connection:
                result = work(connection)
        except Exception as error:
            self._totals.abandoned()
            if isinstance(error, LogUnavailable):
                self.note_failure(error)
            raise
        self._totals.committed()
        self._committed_at = time.monotonic()
        if self._is_failing:
            self._is_failing = False
            logger.info("The decision log can be written again.")
        return result
