"""The one thread that writes a worker's decisions. Waiting requests share a commit."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa

from app.decisions import claims, tables
from app.decisions.claims import Claim
from app.decisions.database import Database
from app.decisions.entries import DAY, Entry, stem_of
from app.decisions.tallies import Tally, Totals, tally
from app.errors import KeyReused, LogUnavailable, StillInFlight
from loanscore.arrays import Floats
from loanscore.decider import Decider
from loanscore.policy import DECISIONS

logger = logging.getLogger("loanscore")
_Result = TypeVar("_Result")
_INSERT_ENTRY, _INSERT_APPLICANT = tables.entries.insert(), tables.applicants.insert()
_CROWD, _LINGER_SECONDS = 4, 0.002
"""After a group this large, the next gets this long to fill. A lone caller never waits."""


class Single(NamedTuple):
    entry: Entry
    at: int
    answer: dict[str, Any]
    decider: Decider
    X: Floats
    claim: Claim | None
    reply: "asyncio.Future[str | None]"
    """Set once the decision is durable; or to the stem of an earlier request under its key."""


@dataclass(frozen=True)
class _Job:
    work: Callable[[sa.Connection], Any]
    result: Future[Any]


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._totals = Totals(database)
        self._queue: queue.SimpleQueue[list[Single] | _Job | None] = queue.SimpleQueue()
        self._gathered: list[Single] = []
        self.failing = False
        self._thread = threading.Thread(target=self._work, name="log", daemon=True)
        self._thread.start()

    def submit(self, single: Single) -> None:
        """On the event loop. All that one turn of it decides is handed over together."""
        if not self._gathered:
            single.reply.get_loop().call_soon(self._hand_over)
        self._gathered.append(single)

    def _hand_over(self) -> None:
        self._queue.put(self._gathered)
        self._gathered = []

    def close(self) -> None:
        """Write all that was submitted, and stop."""
        self._queue.put(None)
        self._thread.join()

    def run(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        """Do `work` in a transaction of its own, between groups of single decisions."""
        result: Future[_Result] = Future()
        self._queue.put(_Job(work, result))
        return result.result()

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
            claims.renew(connection, mark, stem, done=False)
            connection.execute(_INSERT_ENTRY, vars(entry))
            if applicants:
                listed = sa.select(self._database.listed(applicants).c.value, sa.literal(entry.id))
                connection.execute(_INSERT_APPLICANT.from_select(["applicant", "entry"], listed))

        def finish(connection: sa.Connection) -> None:
            claims.renew(connection, mark, stem, done=True)
            self._totals.add(connection, counted)

        for chunk in chunks:
            self.run(lambda connection: add(connection, *chunk))  # noqa: B023 - `run` waits
        self.run(finish)
        return None

    def _begin(self, mark: Claim, stem: str) -> str | None:
        """Wait a little for an earlier attempt to finish, or to prove dead."""

        def take(connection: sa.Connection) -> str | None:
            return claims.take(self._database, connection, mark, stem, done=False)

        deadline = time.monotonic() + 1.5 * claims.LEASE / 1000
        while time.monotonic() < deadline:
            with suppress(StillInFlight):
                return self.run(take)
            time.sleep(0.1)
        return self.run(take)

    def _work(self) -> None:
        singles: list[Single] = []
        while True:
            waiting = [self._queue.get()]
            if len(singles) >= _CROWD:
                time.sleep(_LINGER_SECONDS)
            while not self._queue.empty():
                waiting.append(self._queue.get())
            if singles := [single for item in waiting if isinstance(item, list) for single in item]:
                self._write_singles(singles)
            for job in waiting:
                if isinstance(job, _Job):
                    try:
                        job.result.set_result(self._transact(job.work))
                    except Exception as error:
                        job.result.set_exception(error)
            if waiting[-1] is None:
                return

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

    def _write_singles(self, singles: list[Single]) -> None:
        results: list[str | Exception | None]
        try:
            results = self._transact(lambda connection: self._insert(connection, singles))
        except Exception as error:
            results = [error] * len(singles)
        with suppress(RuntimeError):  # The loop has closed, and nobody is waiting.
            singles[0].reply.get_loop().call_soon_threadsafe(_release, singles, results)

    def _insert(
        self, connection: sa.Connection, singles: list[Single]
    ) -> list[str | Exception | None]:
        results: list[str | Exception | None] = [None] * len(singles)
        # Keys are taken in one order, so that two workers' groups cannot wait for each other.
        keyed = [
            (single.claim.key, at, single.claim)
            for at, single in enumerate(singles)
            if single.claim
        ]
        for _, at, claim in sorted(keyed):
            try:
                stem = stem_of(singles[at].entry.id)
                results[at] = claims.take(self._database, connection, claim, stem, done=True)
            except (KeyReused, StillInFlight) as error:
                results[at] = error
        if new := [single for single, result in zip(singles, results, strict=True) if not result]:
            connection.execute(_INSERT_ENTRY, [vars(single.entry) for single in new])
            named = [(s.answer["id"], s.entry.id) for s in new if s.answer["id"] is not None]
            if named:
                connection.execute(
                    _INSERT_APPLICANT, [{"applicant": str(a), "entry": e} for a, e in named]
                )
            self._totals.add(connection, _tallies(new))
        return results


def _tallies(singles: list[Single]) -> list[Tally]:
    groups: dict[tuple[Decider, int], list[Single]] = {}
    for single in singles:
        if "trial" not in single.answer:
            groups.setdefault((single.decider, single.at // DAY), []).append(single)
    return [
        tally(
            decider,
            day,
            np.concatenate([single.X for single in group]),
            np.array([single.answer["probability"] for single in group]),
            np.array([DECISIONS.index(single.answer["decision"]) for single in group]),
        )
        for (decider, day), group in groups.items()
    ]


def _release(singles: list[Single], results: list[str | Exception | None]) -> None:
    for single, result in zip(singles, results, strict=True):
        if single.reply.done():
            continue
        if isinstance(result, Exception):
            single.reply.set_exception(result)
        else:
            single.reply.set_result(result)
