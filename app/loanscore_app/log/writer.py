"""The one thread that writes a worker's decisions, in one short transaction after another."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from loanscore.deciding.decisions import Decisions
from loanscore_app.errors import Conflicting, LogUnavailable, StillInFlight
from loanscore_app.log import idempotency, tables
from loanscore_app.log.attempt_index import write_attempts
from loanscore_app.log.attempts import Hold
from loanscore_app.log.batch_in_progress import BatchInProgress
from loanscore_app.log.database import Database
from loanscore_app.log.encodings import Answers
from loanscore_app.log.entries import ROWS_PER_ENTRY
from loanscore_app.log.idempotency import Conflict, Earlier, IdempotencyKey
from loanscore_app.log.ids import new_stem, now
from loanscore_app.log.lookup import LEASE
from loanscore_app.log.pending import DecisionRequest, NewEntry, Pending
from loanscore_app.log.prepared import Prepared
from loanscore_app.log.shares import Share
from loanscore_app.log.succession import NewAttempts, Succession, follow
from loanscore_app.log.tallies import Tally, Totals
from loanscore_app.process_log import logger
from loanscore_app.settings import USUAL_APPLICATION_DAYS

_Result = TypeVar("_Result")
_FRESH_SECONDS = 0.25
"""A commit that is this recent shows that the log works, with no need to probe it."""
_PROBE_SECONDS = 2
Obstacle = Conflict | Hold | Conflicting
"""Why a decision cannot be logged as it is: its key, its past, or a rescoring that is too late."""
Written = dict[str, Obstacle] | Exception
"""What came of a commit: each obstacle by its decision's id, or else why the commit failed."""


class Singles(NamedTuple):
    """All that one commit of single applications writes."""

    entries: list[NewEntry]
    tallies: list[Tally]
    keys: list[tuple[IdempotencyKey, str]]
    """Idempotency keys, each with the id of its decision."""


class _Job(NamedTuple):
    work: Callable[[sa.Connection], Any]
    report: Callable[[Any], object]
    """It is given what the work gave, or the error that it raised."""
    logs_singles: bool = False


class _Begun(NamedTuple):
    """A batch that has its row among the requests, and is hidden until that is marked done."""

    key: IdempotencyKey
    stem: str


@Prepared
def _inserting(database: Database) -> Any:
    return tables.entries.insert()


class Writer:
    def __init__(
        self,
        database: Database,
        *,
        application_days: float = USUAL_APPLICATION_DAYS,
        rows_per_entry: int = ROWS_PER_ENTRY,
    ) -> None:
        """An id that has had no decision for `application_days` begins a new application."""
        self.rows_per_entry = rows_per_entry
        self._follow = partial(follow, database, window_days=application_days)
        self._is_failing = False
        self._is_closed = False
        self._database = database
        self._totals = Totals(database)
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._committed_at = 0.0
        self._probe: Future[None] | None = None
        self._thread = threading.Thread(target=self._work, name="log", daemon=True)
        self._thread.start()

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
        self._is_closed = True
        self._jobs.put(None)
        self._thread.join()

    def write_singles(self, singles: Singles, report: Callable[[Written], object]) -> None:
        """Log single applications in one commit. The writer's thread then calls `report`.

        They share entries, so none can be left out alone. If anything stands in the way of one,
        nothing is logged.
        """

        def write(connection: sa.Connection) -> dict[str, Obstacle]:
            succession = self._follow(connection, [new.attempts for new in singles.entries])
            if succession.holds or succession.refusals:
                return {**succession.holds, **succession.refusals}
            conflicts = idempotency.take_for_singles(self._database, connection, singles.keys)
            if not conflicts:
                self._insert(connection, singles.entries, succession)
                self._totals.add(connection, singles.tallies, succession.superseded)
            return dict(conflicts)

        self._put(_Job(write, report, logs_singles=True))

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

        def add(new: NewEntry, connection: sa.Connection) -> Succession:
            succession = self._follow(connection, [new.attempts])
            idempotency.renew(connection, begun.key, begun.stem)
            if not succession.holds:
                self._insert(connection, [new], succession)
            return succession

        def finish(connection: sa.Connection) -> None:
            idempotency.renew(connection, begun.key, begun.stem, finished_in=batch.entry_count)
            tallies = [one for block in batch.blocks for one in block.tallies]
            self._totals.add(connection, tallies, batch.superseded)

        batch = BatchInProgress(lambda new: self._submit(partial(add, new)), self._foresee_holds)
        for decided in blocks:
            shares = decided if isinstance(decided, list) else [Share(request.decider, decided)]
            block = Pending(
                request,
                shares,
                stem=begun.stem,
                request_ids=[request_id] * sum(len(share.decisions) for share in shares),
                rows_per_entry=self.rows_per_entry,
                first_chunk=batch.entry_count,
            )
            batch.add(block)
        batch.await_last_entry()
        self._submit(finish).result()
        return [block.answers for block in batch.blocks]

    def _foresee_holds(self, attempts: Sequence[NewAttempts]) -> dict[str, Hold]:
        """It only reads, and so keeps no other commit waiting."""
        with self._database.reading() as connection:
            return self._follow(connection, attempts, only_looking=True).holds

    def _begin(self, key: IdempotencyKey | None, at: int | None) -> _Begun | Earlier:
        """Wait a little for an earlier attempt to finish, or for its lease to run out."""

        def take(connection: sa.Connection) -> _Begun | Earlier:
            # The batch gets its time in the commit that announces it. Otherwise somebody who is
            # paging through the log could pass that time before there was any sign of the batch.
            stem = new_stem(at or now())
            begun = _Begun(key or IdempotencyKey(stem, ""), stem)
            return idempotency.take_for_batch(self._database, connection, begun.key, stem) or begun

        deadline = time.monotonic() + 1.5 * LEASE / 1000
        while time.monotonic() < deadline:
            with suppress(StillInFlight):
                return self._submit(take).result()
            time.sleep(0.1)
        return self._submit(take).result()

    def _insert(
        self, connection: sa.Connection, entries: list[NewEntry], succession: Succession
    ) -> None:
        rows = [new.entry.stored(settled=new.settled) for new in entries]
        _inserting.run_for_each(self._database, connection, rows)
        write_attempts(self._database, connection, succession.attempts)

    def _submit(self, work: Callable[[sa.Connection], _Result]) -> Future[_Result]:
        """Do `work` on the writer's thread, in a transaction of its own."""
        future: Future[_Result] = Future()

        def report(result: _Result | Exception) -> None:
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

        self._put(_Job(work, report))
        return future

    def _put(self, job: _Job) -> None:
        if self._is_closed:
            job.report(LogUnavailable("The service is stopping. Try again."))
        else:
            self._jobs.put(job)

    def _work(self) -> None:
        """This is a pool of one thread, without the futures that would slow each single request."""
        while job := self._jobs.get():
            try:
                result = self._transact(job)
            except Exception as error:
                result = error
            # An event loop that has closed cannot be told, and nobody waits on it any more.
            with suppress(RuntimeError):
                job.report(result)
            # A batch's entry must not stay in memory until the next job comes.
            del job, result

    def _transact(self, job: _Job) -> Any:
        try:
            with self._database.writing(singles=job.logs_singles) as connection:
                result = job.work(connection)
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
