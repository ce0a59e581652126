"""Single applications, decided and logged together with whichever others are waiting.

A lone one waits for no other. Those that have come by the start of a commit join it, so under load
they share one walk through the model, one entry and one sync to the disk.

No request can fail another. If work that several share goes wrong, each is tried again alone.
"""

import asyncio
import time
from collections.abc import Iterable
from functools import cached_property, partial
from typing import NamedTuple, cast

from loanscore.deciding.answers import Record
from loanscore.deciding.decisions import Decisions
from loanscore.schema.applications import Application
from loanscore.strategy.strategy import DECLINE
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.attempts import Hold
from loanscore_app.log.database import Database
from loanscore_app.log.first_answers import first_single_answers
from loanscore_app.log.idempotency import AskAgain, Earlier, IdempotencyKey
from loanscore_app.log.ids import new_stem, now
from loanscore_app.log.pending import DecisionRequest, Pending
from loanscore_app.log.shares import Share
from loanscore_app.log.writer import Obstacle, Singles, Writer, Written
from loanscore_app.process_log import logger
from loanscore_app.service.work_queue import WorkQueue

_QUIET_TURNS = 3
"""A commit starts once this many turns of the event loop have brought no application."""
_LONGEST_GATHERING_SECONDS = 0.004


class Answered(NamedTuple):
    answer: Record
    is_repeat: bool
    """Whether it is the answer to an earlier request under the same key."""


class _Caller(NamedTuple):
    """One request that waits for its answer."""

    reply: asyncio.Future[Answered]
    request_id: str
    key: IdempotencyKey | None


class _Waiting(NamedTuple):
    """Applications that ask the same of the same model, and so can be decided together."""

    request: DecisionRequest
    explain: bool
    applications: list[Application]
    callers: list[_Caller]


class _Decided(NamedTuple):
    """Decisions, with the caller of each."""

    request: DecisionRequest
    decisions: Decisions
    callers: list[_Caller]

    def pick(self, rows: list[int]) -> "_Decided":
        callers = [self.callers[row] for row in rows]
        return _Decided(self.request, self.decisions.pick(rows), callers)

    def each_alone(self) -> list["_Decided"]:
        return [self.pick([row]) for row in range(len(self.callers))]


class _Stamped(NamedTuple):
    """Decisions that have their ids, and are in the commit that is under way."""

    decided: _Decided
    answers: list[Record]


class GroupCommit:
    """Its methods run on the event loop."""

    def __init__(self, database: Database, writer: Writer, explanations: WorkQueue) -> None:
        self._database = database
        self._writer = writer
        self._explanations = explanations
        self._waiting: dict[object, _Waiting] = {}
        self._decided: list[_Decided] = []
        self._turns: list[list[_Decided]] = []
        """Commits that must be made before newcomers get theirs, the next one last."""
        self._busy = False
        self._arrivals = 0
        self._had_company = False
        """Whether the last commit was shared."""
        self._readers: set[asyncio.Task[None]] = set()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def decide_and_log(
        self, request: DecisionRequest, application: Application, request_id: str, *, explain: bool
    ) -> asyncio.Future[Answered]:
        """The future has the answer once that is durable."""
        caller = _Caller(self._loop.create_future(), request_id, request.key)
        kind = (
            request.decider,
            request.arm,
            request.caller,
            request.trial,
            request.reasons,
            request.addressee_fields,
            explain,
        )
        group = self._waiting.get(kind)
        if not group:
            group = self._waiting[kind] = _Waiting(request._replace(key=None), explain, [], [])
        group.applications.append(application)
        group.callers.append(caller)
        self._arrivals += 1
        self._wake()
        return caller.reply

    def log(
        self, request: DecisionRequest, decision: Decisions, request_id: str
    ) -> asyncio.Future[Answered]:
        """Log one application that has been decided already."""
        caller = _Caller(self._loop.create_future(), request_id, request.key)
        self._decided.append(_Decided(request, decision, [caller]))
        self._wake()
        return caller.reply

    def _wake(self) -> None:
        if not self._busy:
            self._busy = True
            self._gather()

    def _gather(self) -> None:
        """Commit once the loop has read the requests that are waiting on its sockets.

        A commit takes as long as ten requests do, so it pays to share one among all that have come.
        Nothing sleeps: an idle loop turns in microseconds. A lone caller is spared even those.
        """
        if not self._had_company:
            self._loop.call_soon(self._commit_newcomers)
            return
        deadline = time.monotonic() + _LONGEST_GATHERING_SECONDS

        def look(arrivals_seen: int, quiet_turns: int) -> None:
            if quiet_turns < _QUIET_TURNS and time.monotonic() < deadline:
                quiet_turns = quiet_turns + 1 if arrivals_seen == self._arrivals else 0
                self._loop.call_soon(look, self._arrivals, quiet_turns)
            else:
                self._commit_newcomers()

        self._loop.call_soon(look, self._arrivals, 1)

    def _commit_newcomers(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for group in waiting.values():
            self._decide_or_fail(group)
        decided, self._decided = self._decided, []
        if decided:
            self._write(decided)
        else:
            self._busy = False

    def _decide_or_fail(self, group: _Waiting) -> None:
        try:
            self._decide(group)
        except Exception as error:
            if len(group.callers) == 1:
                _fail(group.callers, error)
                return
            for application, caller in zip(group.applications, group.callers, strict=True):
                self._decide_or_fail(group._replace(applications=[application], callers=[caller]))

    def _decide(self, group: _Waiting) -> None:
        request, decider = group.request, group.request.decider
        applications = decider.schema.gather(group.applications)
        if group.explain:
            self._decided.append(_Decided(request, decider.explain(applications), group.callers))
            return
        decisions = decider.decide(applications)
        is_declined = (decisions.judgement.decision == DECLINE).tolist() if request.reasons else []
        decline_count = sum(is_declined)
        if decline_count and decider.explains_at_once:
            decisions = decider.add_reasons_to_declines(decisions)
        elif decline_count and self._explanations.has_time_for(decline_count):
            self._explain_aside(_Decided(request, decisions, group.callers), is_declined)
            return
        self._decided.append(_Decided(request, decisions, group.callers))

    def _explain_aside(self, decided: _Decided, is_declined: list[bool]) -> None:
        """Where reasons are slow, declines go to a thread for them, and hold up no other answer."""
        declines = decided.pick([row for row, declined in enumerate(is_declined) if declined])
        other_rows = [row for row, declined in enumerate(is_declined) if not declined]
        if other_rows:
            self._decided.append(decided.pick(other_rows))
        work = partial(decided.request.decider.add_reasons_to_declines, declines.decisions)
        explained = self._explanations.start(work, len(declines.callers))
        explained.add_done_callback(partial(self._log_explained, declines))

    def _log_explained(self, declines: _Decided, explained: asyncio.Future[Decisions]) -> None:
        """A decision is never refused for want of its reasons."""
        if error := explained.exception():
            logger.error("Reasons failed: %s", type(error).__name__)
        else:
            declines = declines._replace(decisions=explained.result())
        self._decided.append(declines)
        self._wake()

    def _write(self, decided: list[_Decided]) -> None:
        """Start a commit. Whatever becomes of it, `_take_next_turn` follows."""
        stamped: list[_Stamped] = []
        singles = Singles(entries=[], tallies=[], keys=[])
        decided_at = now()
        for group in decided:
            self._stamp(group, decided_at, stamped, singles)
        if not stamped:
            self._loop.call_soon(self._take_next_turn)
            return
        self._had_company = len(stamped) > 1 or len(stamped[0].answers) > 1
        self._writer.write_singles(
            singles, lambda written: self._loop.call_soon_threadsafe(self._reply, stamped, written)
        )

    def _stamp(self, group: _Decided, at: int, stamped: list[_Stamped], singles: Singles) -> None:
        """Give decisions their ids and pack them. They are added to `stamped` and `singles`."""
        try:
            pending = Pending(
                group.request,
                [Share(group.request.decider, group.decisions, group.request.arm)],
                stem=new_stem(at),
                request_ids=[caller.request_id for caller in group.callers],
                rows_per_entry=self._writer.rows_per_entry,
            )
            entries = pending.entries()
        except Exception as error:
            if len(group.callers) == 1:
                _fail(group.callers, error)
                return
            for alone in group.each_alone():
                self._stamp(alone, at, stamped, singles)
            return
        answers = cast("list[Record]", pending.answers)
        stamped.append(_Stamped(group, answers))
        singles.entries.extend(entries)
        singles.tallies.extend(pending.tallies)
        for caller, answer in zip(group.callers, answers, strict=True):
            if caller.key:
                singles.keys.append((caller.key, answer["decision_id"]))

    def _reply(self, stamped: list[_Stamped], written: Written) -> None:
        if isinstance(written, Exception):
            self._after_failure([one.decided for one in stamped], written)
        elif written:
            self._after_obstacles(stamped, written)
        else:
            for group, answers in stamped:
                for caller, answer in zip(group.callers, answers, strict=True):
                    _answer(caller, Answered(answer, is_repeat=False))
        self._take_next_turn()

    def _take_next_turn(self) -> None:
        if self._turns:
            self._write(self._turns.pop())
        else:
            self._gather()

    def _after_failure(self, groups: list[_Decided], error: Exception) -> None:
        """An unavailable log fails them all. Any other fault is some one request's own."""
        callers = [caller for group in groups for caller in group.callers]
        if isinstance(error, LogUnavailable) or len(callers) == 1:
            _fail(callers, error)
        else:
            self._turns += [[alone] for group in groups for alone in group.each_alone()]

    def _after_obstacles(self, stamped: list[_Stamped], obstacles: dict[str, Obstacle]) -> None:
        """Nothing was logged. Retries get their first answers, and the rest are written again.

        Newcomers wait for that, or under steady load a retry among them would undo it too.
        """
        retries: list[tuple[_Caller, Earlier]] = []
        free: list[_Decided] = []
        postponed: list[_Decided] = []
        # A hold that rests on one of these must wait until that has its final id.
        unlogged_ids = {answer["decision_id"] for one in stamped for answer in one.answers}
        for group, answers in stamped:
            free_rows, postponed_rows = [], []
            holds = {}
            for row, caller in enumerate(group.callers):
                obstacle = obstacles.get(answers[row]["decision_id"])
                if obstacle is None:
                    free_rows.append(row)
                elif isinstance(obstacle, Hold) and obstacle.decision_id not in unlogged_ids:
                    free_rows.append(row)
                    holds[row] = obstacle.as_answered()
                elif isinstance(obstacle, AskAgain | Hold):
                    postponed_rows.append(row)
                elif isinstance(obstacle, Earlier):
                    retries.append((caller, obstacle))
                else:
                    _fail([caller], obstacle)
            if free_rows:
                held = group._replace(decisions=group.decisions.under_holds(holds))
                free.append(held.pick(free_rows))
            if postponed_rows:
                postponed.append(group.pick(postponed_rows))
        # The free ones are written first, so that those who repeat their keys then find them.
        self._turns += [turn for turn in (postponed, free) if turn]
        if retries:
            # The loop keeps only a weak reference to a task.
            reader = self._loop.create_task(self._answer_retries(retries))
            self._readers.add(reader)
            reader.add_done_callback(self._readers.discard)

    async def _answer_retries(self, retries: list[tuple[_Caller, Earlier]]) -> None:
        earlier_requests = [earlier for _, earlier in retries]
        try:
            found = await asyncio.to_thread(first_single_answers, self._database, earlier_requests)
        except Exception as error:
            _fail([caller for caller, _ in retries], error)
            return
        for caller, earlier in retries:
            result = found[earlier]
            if isinstance(result, Exception):
                _fail([caller], result)
            else:
                _answer(caller, Answered(result, is_repeat=True))


def _answer(caller: _Caller, answered: Answered) -> None:
    # A reply is done already if its request was cancelled.
    if not caller.reply.done():
        caller.reply.set_result(answered)


def _fail(callers: Iterable[_Caller], error: Exception) -> None:
    for caller in callers:
        if not caller.reply.done():
            caller.reply.set_exception(error)
