"""Single applications, decided and logged together with whichever others are waiting.

A lone one is decided at once. Those that come during its commit gather for the next, so under load
they share one walk through the model, one entry and one sync to the disk.
"""

import asyncio
from concurrent.futures import Future
from typing import Any, NamedTuple

from loanscore.deciding.decisions import Decisions, Record
from loanscore.schema.applications import Application
from loanscore_app.log.entries import new_stem, now
from loanscore_app.log.idempotency import Conflict
from loanscore_app.log.pending import DecisionRequest, Pending
from loanscore_app.log.writer import Writer

Reply = asyncio.Future[Record | str]
"""The answer once it is durable, or the stem of an earlier request under the same key."""


class _Group(NamedTuple):
    request: DecisionRequest
    work: list[Application] | Decisions
    """Applications that are still to be decided, or their decisions."""
    replies: list[Reply]


class GroupCommit:
    """Its methods run on the event loop."""

    def __init__(self, writer: Writer, loop: asyncio.AbstractEventLoop) -> None:
        self._writer, self._loop = writer, loop
        self._waiting: dict[object, _Group] = {}
        self._busy = False

    def decide_and_log(self, request: DecisionRequest, application: Application) -> Reply:
        reply: Reply = self._loop.create_future()
        # A key names a whole entry, so a request that has one shares its entry with no other.
        group = self._join(reply if request.key else request, _Group(request, [], []))
        assert isinstance(group.work, list)
        group.work.append(application)
        group.replies.append(reply)
        return reply

    def log(self, request: DecisionRequest, decision: Decisions) -> Reply:
        reply: Reply = self._loop.create_future()
        self._join(reply, _Group(request, decision, [reply]))
        return reply

    def _join(self, name: object, new: _Group) -> _Group:
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._commit)
        return self._waiting.setdefault(name, new)

    def _commit(self) -> None:
        groups, self._waiting, self._busy = self._waiting.values(), {}, False
        ready, packed, at = [], [], now()
        for request, work, replies in groups:
            try:
                if isinstance(work, list):
                    work = request.decider.decide(request.decider.schema.gather(work))
                pending = Pending(request, work, new_stem(at))
                packed.append(list(pending.entries()))
                ready.append((pending, replies))
            except Exception as error:
                _settle(replies, [error] * len(replies))
        if ready:
            written = self._writer.write_together([pending for pending, _ in ready], packed)
            written.add_done_callback(
                lambda done: self._loop.call_soon_threadsafe(self._reply, ready, done)
            )
            self._busy = True

    def _reply(
        self, ready: list[tuple[Pending, list[Reply]]], written: Future[list[Conflict]]
    ) -> None:
        error = written.exception()
        conflicts = [error] * len(ready) if error else written.result()
        for (pending, replies), conflict in zip(ready, conflicts, strict=True):
            _settle(replies, [conflict] * len(replies) if conflict else pending.answers)
        self._commit()


def _settle(replies: list[Reply], results: list[Any]) -> None:
    for reply, result in zip(replies, results, strict=True):
        if reply.done():  # Its request was cancelled.
            continue
        if isinstance(result, Exception):
            reply.set_exception(result)
        else:
            reply.set_result(result)
