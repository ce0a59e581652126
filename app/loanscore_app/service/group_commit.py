"""Single applications, decided and logged together with whichever others are waiting.

A lone one waits for no other. Those that have come by the start of a commit join it, so under load
they share one walk through the model, one entry and one sync to the disk.
"""

import asyncio
import time
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loanscore.deciding.decisions import Decisions, Record
from loanscore.deciding.strategy import DECLINE
from loanscore.schema.applications import Application
from loanscore_app.log.entries import new_stem, now
from loanscore_app.log.idempotency import Conflict, IdempotencyKey
from loanscore_app.log.pending import DecisionRequest, Pending
from loanscore_app.log.writer import Writer
from loanscore_app.process_log import logger
from loanscore_app.service.work_queue import WorkQueue

Answered = asyncio.Future[Record | str]
"""The answer once it is durable, or the stem of an earlier request under the same key."""
_QUIET_TURNS, _LONGEST_GATHERING = 3, 0.004
"""Turns of the event loop that bring no application, and seconds."""


class Reply(NamedTuple):
    answer: Answered
    request_id: str
    key: IdempotencyKey | None


class _Waiting(NamedTuple):
    request: DecisionRequest
    explain: bool
    applications: list[Application]
    replies: list[Reply]


class _Decided(NamedTuple):
    request: DecisionRequest
    decisions: Decisions
    replies: list[Reply]


class GroupCommit:
    """Its methods run on the event loop."""

    def __init__(
        self, writer: Writer, explanations: WorkQueue, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._writer, self._explanations, self._loop = writer, explanations, loop
        self._waiting: dict[object, _Waiting] = {}
        self._decided: list[_Decided] = []
        self._busy, self._arrivals = False, 0

    def decide_and_log(
        self, request: DecisionRequest, application: Application, request_id: str, *, explain: bool
    ) -> Answered:
        reply = Reply(self._loop.create_future(), request_id, request.key)
        kind = request.decider, request.caller, request.trial, request.reasons, explain
        if not (group := self._waiting.get(kind)):
            group = self._waiting[kind] = _Waiting(request._replace(key=None), explain, [], [])
        group.applications.append(application)
        group.replies.append(reply)
        self._arrivals += 1
        self._wake()
        return reply.answer

    def log(self, request: DecisionRequest, decision: Decisions, request_id: str) -> Answered:
        reply = Reply(self._loop.create_future(), request_id, request.key)
        self._decided.append(_Decided(request, decision, [reply]))
        self._wake()
        return reply.answer

    def _wake(self) -> None:
        if not self._busy:
            self._busy = True
            self._gather()

    def _gather(self) -> None:
        """Commit once the loop has read the requests that are waiting on its sockets.

        A commit takes as long as ten requests do, so it pays to share one among all that have come.
        Nothing sleeps: an idle loop turns in microseconds.
        """
        until = time.monotonic() + _LONGEST_GATHERING

        def look(seen: int, quiet_turns: int) -> None:
            if quiet_turns < _QUIET_TURNS and time.monotonic() < until:
                quiet_turns = quiet_turns + 1 if seen == self._arrivals else 0
                self._loop.call_soon(look, self._arrivals, quiet_turns)
            else:
                self._commit()

        self._loop.call_soon(look, self._arrivals, 1)

    def _decide(
        self, request: DecisionRequest, explain: bool, sent: list[Application], replies: list[Reply]
    ) -> None:
        """Where reasons are slow, declines go aside for them, and hold up no other answer."""
        decider = request.decider
        applications = decider.schema.gather(sent)
        if explain:
            return self._decided.append(_Decided(request, decider.explain(applications), replies))
        scores = decider.score(applications.X)
        declined = (scores.decision == DECLINE).tolist() if request.reasons else []
        quick = any(declined) and decider.explains_at_once
        if quick or not any(declined) or not self._explanations.has_time_for(sum(declined)):
            decisions = decider.answer(applications, scores, reasons=False)
            if quick:
                decisions = decider.with_declines_reasons(decisions)
            return self._decided.append(_Decided(request, decisions, replies))
        for aside in set(declined):
            rows = [row for row, one in enumerate(declined) if one == aside]
            part = decider.answer(
                applications.pick(rows), scores.take(np.array(rows)), reasons=False
            )
            plain = _Decided(request, part, [replies[row] for row in rows])
            if aside:
                explained = self._explanations.start(partial(decider.with_reasons, part), len(rows))
                explained.add_done_callback(partial(self._explained, plain))
            else:
                self._decided.append(plain)
        return None

    def _explained(self, plain: _Decided, done: asyncio.Future[Decisions]) -> None:
        """A decision is never refused for want of its reasons."""
        if error := done.exception():
            logger.error("Reasons failed: %s", type(error).__name__)
        self._decided.append(plain if error else plain._replace(decisions=done.result()))
        self._wake()

    def _commit(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for group in waiting.values():
            try:
                self._decide(*group)
            except Exception as error:
                _settle(group.replies, [error] * len(group.replies))
        decided, self._decided = self._decided, []
        self._write(decided)

    def _write(self, decided: list[_Decided]) -> None:
        ready, packed, at, self._busy = [], [], now(), False
        for request, decisions, replies in decided:
            try:
                _, request_ids, keys = zip(*replies, strict=True)
                pending = Pending(request, decisions, new_stem(at), 0, request_ids, keys)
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
        self, ready: list[tuple[Pending, list[Reply]]], written: Future[list[Conflict] | None]
    ) -> None:
        error = written.exception()
        conflicts = [error] * len(ready) if error else written.result()
        if conflicts is None:
            # A retry is among them, so each gets an entry of its own. Newcomers wait, or under
            # steady load they would share an entry and undo this commit too.
            return self._write(
                [
                    _Decided(pending.request, pending.decisions.row(row), [reply])
                    for pending, replies in ready
                    for row, reply in enumerate(replies)
                ]
            )
        for (pending, replies), conflict in zip(ready, conflicts, strict=True):
            _settle(replies, [conflict] * len(replies) if conflict else pending.answers)
        return self._gather()


def _settle(replies: list[Reply], results: list[Any]) -> None:
    for (reply, *_), result in zip(replies, results, strict=True):
        if reply.done():  # Its request was cancelled.
            continue
        if isinstance(result, Exception):
            reply.set_exception(result)
        else:
            reply.set_result(result)
