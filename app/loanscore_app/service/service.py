"""The running service: it decides one application or a batch, and logs before it answers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from loanscore.arrays import cores
from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore.errors import (
    DamagedVersion,
    LimitExceeded,
    LoanscoreError,
    NoLiveVersion,
)
from loanscore.files import remove_abandoned_drafts
from loanscore.messages import Interface
from loanscore.names import name_key
from loanscore.offline.column_shifts import ColumnShift, ColumnShifts
from loanscore.registry.registry import Registry
from loanscore.schema.applications import Application
from loanscore_app.errors import LogUnavailable, MalformedRequest
from loanscore_app.log import idempotency
from loanscore_app.log.database import Database
from loanscore_app.log.encodings import Answers
from loanscore_app.log.entries import ROWS_PER_ENTRY
from loanscore_app.log.first_answers import first_answers, first_single_answers
from loanscore_app.log.idempotency import Earlier
from loanscore_app.log.ids import now
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.log.retention import sweep
from loanscore_app.log.tallies import tally
from loanscore_app.log.writer import Writer
from loanscore_app.monitoring.overview import Overview, overview
from loanscore_app.monitoring.shadow import ShadowScorer
from loanscore_app.monitoring.traffic import Traffic
from loanscore_app.served_models import ServedModels
from loanscore_app.service.checks import check_settings
from loanscore_app.service.group_commit import Answered, GroupCommit
from loanscore_app.service.keys import GIVEN_PREFIX, Keys, digest
from loanscore_app.service.list_sizes import Block, check_lists
from loanscore_app.service.work_queue import WorkQueue
from loanscore_app.settings import ServiceSettings, comma_separated

_BATCH_THREADS = 2
_THREADS_FOR_LONG_APPLICATIONS = 2
_MOST_QUICK_REASONS = 100_000
_MOST_SLOW_REASONS = 10_000
"""The rows of a batch with reasons, for models that explain quickly and for those that do not."""


def in_blocks(applications: Sequence[object]) -> list[Block]:
    """Cut a batch up, so that no one call holds the interpreter for long.

    An empty batch gives one empty block.
    """
    starts = range(0, len(applications) or 1, ROWS_PER_ENTRY)
    return [applications[at : at + ROWS_PER_ENTRY] for at in starts]


@lru_cache(maxsize=16)
def _not_among(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    """The names that are none of the others, however they are spelt."""
    taken = set(map(name_key, others))
    return tuple(name for name in names if name_key(name) not in taken)


class BatchAnswers(NamedTuple):
    parts: list[Answers]
    shifts: list[ColumnShift]


class Service:
    """Making one touches neither the registry nor the log. `start` does that."""

    def __init__(self, settings: ServiceSettings, *, rows_per_entry: int = ROWS_PER_ENTRY) -> None:
        check_settings(settings)
        self.settings = settings
        self.log_fields = comma_separated(settings.log_fields)
        self.registry = Registry(settings.models)
        self.keys = Keys(self.registry, settings.state_folder, **settings.given_keys)
        self.served = ServedModels(self.registry, settings.config)
        self.database = Database(
            settings.url, patience=settings.database_timeout, migrate=settings.migrate
        )
        self.requests = WorkQueue("requests", settings.max_waiting_requests)
        self.explanations = WorkQueue("explanations", settings.max_waiting_explanations, cores())
        self.batches = WorkQueue("batches", settings.max_waiting_batches, _BATCH_THREADS)
        self.long_applications = WorkQueue(
            "long applications", settings.max_waiting_requests, _THREADS_FOR_LONG_APPLICATIONS
        )
        self._writer = Writer(self.database, rows_per_entry=rows_per_entry)
        self._group_commit = GroupCommit(self.database, self._writer, self.explanations)
        self._replaced_keys: list[str] | None = None
        """The names of keys that the settings gave lately. It is None until the log has said."""

    @cached_property
    def traffic(self) -> Traffic:
        """It takes a slot among this host's workers, so it is made only in a running one."""
        # Services that share a state folder, but not a log, must not share their counts.
        log = digest(self.database.name.encode())[:8] if self.settings.database_url else "0"
        return Traffic(self.settings.state_folder / f"traffic-{log}")

    @cached_property
    def shadow(self) -> ShadowScorer:
        """It starts a thread, so it too is made only in a running worker."""
        return ShadowScorer(self.database)

    def start(self) -> None:
        """Load and warm the live model, and tidy up after any worker that was killed.

        No fault stops it. The service then runs, and `check_ready` says what is wrong.
        """
        _ = self.traffic, self.shadow
        self.served.start()
        remove_abandoned_drafts(self.registry.root)
        try:
            sweep(self.database)
            self._note_keys()
        except LogUnavailable as error:
            self._writer.note_failure(error)
        with suppress(DamagedVersion):
            self.keys.current()
        with suppress(NoLiveVersion):
            self._warm(self.served.live)

    def _warm(self, live: Decider) -> None:
        """Load every kernel that a trial or the log will need, besides the live model's own."""
        example = live.schema.parse_one(live.schema.example())
        tally(live, 0, live.decide(example))
        for model in live.version.models.values():
            model.explainer(example.X)(example.X)

    def stop(self) -> None:
        self.served.stop()
        for queue in (self.batches, self.explanations, self.long_applications):
            queue.pool.shutdown()
        self.shadow.close()
        self._writer.close()
        self.traffic.close()
        self.database.close()

    def check_ready(self) -> None:
        """Raise unless a decision could be given now."""
        # Asking for the live model raises if there is none.
        _ = self.served.live
        if self.keys.lost:
            raise DamagedVersion(
                "keys.json is gone, so nobody can call. Restore it, or run: loanscore keys create "
                "NAME"
            )
        self._writer.require_working()
        if self._replaced_keys is None:
            self._note_keys()

    def overview(self) -> Overview:
        return overview(self.database, self.served, self.settings, now())

    @property
    def is_demo(self) -> bool:
        """The setting alone opens nothing: what is live must be simulated too."""
        if self.settings.demo:
            with suppress(NoLiveVersion):
                return self.served.live.version.summary.simulated
        return False

    def former_names(self, caller: str) -> Sequence[str]:
        """A key from the settings may have replaced another, whose retries it now makes."""
        if caller.startswith(GIVEN_PREFIX) and self._replaced_keys:
            return self._replaced_keys
        return ()

    def _note_keys(self) -> None:
        scoring = [key.name for key in self.keys.given.values() if key.allows("score")]
        self._replaced_keys = idempotency.replaced_names(self.database, scoring) if scoring else []

    async def choose(self, version: str | None, model: str | None) -> tuple[Decider, bool]:
        """A model, which may have to be loaded first, and whether it is the live one."""
        live = self.served.live
        if (version or live.version.name, model or live.name) == (live.version.name, live.name):
            return live, True
        return await asyncio.to_thread(self.served.decider, version, model), False

    async def decide(
        self, request: DecisionRequest, application: object, trace: Trace, *, explain: bool
    ) -> Record:
        """One answer, returned only once it is durable."""
        request = self._with_addressee_fields(request)
        parse = partial(request.decider.schema.parse_row, application, self._other_fields(request))
        try:
            parsed = await self.long_applications.run(parse) if trace.is_long else parse()
        except LoanscoreError:
            # A retry is owed its first answer, even if a promotion has changed the inputs since.
            if request.key and (first := await asyncio.to_thread(self._first_answer, request)):
                return first
            raise
        if trace.is_long or (explain and not request.decider.explains_at_once):
            answered = await self._decide_aside(request, parsed, trace, explain=explain)
        else:
            answered = await self._group_commit.decide_and_log(
                request, parsed, trace.request_id, explain=explain
            )
        shadow = self.served.shadow
        if shadow and not (request.trial or answered.is_repeat):
            self.shadow.offer(request.decider, shadow, [application], [answered.answer], trace.size)
        return answered.answer

    async def _decide_aside(
        self, request: DecisionRequest, parsed: Application, trace: Trace, *, explain: bool
    ) -> Answered:
        """Decide on a thread, since the event loop would keep all other callers waiting."""
        decider = request.decider

        def work() -> Decisions:
            applications = decider.schema.gather([parsed])
            if explain:
                return decider.explain(applications)
            decision = decider.decide(applications)
            return decider.add_reasons_to_declines(decision) if request.reasons else decision

        queue = self.long_applications if trace.is_long else self.explanations
        return await self._group_commit.log(request, await queue.run(work), trace.request_id)

    def decide_batch(
        self,
        request: DecisionRequest,
        blocks: Sequence[Block],
        trace: Trace,
        *,
        interface: Interface = Interface.HTTP,
        refuse_all_bad: bool = False,
    ) -> BatchAnswers:
        """Decide a batch of one block or more, and block this thread until it is durable.

        The errors of rows are worded for `interface`. They are logged so, for any retry.
        Under `refuse_all_bad`, a batch with no sound row is not logged, so its key stays free.
        """
        if earlier := self._earlier(request):
            return BatchAnswers(first_answers(self.database, earlier), shifts=[])
        request = self._with_addressee_fields(request)
        decided = self._decide_blocks(request, blocks, interface)
        shifts = ColumnShifts(request.decider.version)
        for decisions in decided:
            shifts.add(decisions)
        if refuse_all_bad:
            parsed = [decisions.applications for decisions in decided]
            if parsed[0].errors and all(block.failed.all() for block in parsed):
                raise MalformedRequest(parsed[0].errors[0])
        written = self._writer.write_batch(request, decided, request_id=trace.request_id)
        if isinstance(written, Earlier):
            return BatchAnswers(first_answers(self.database, written), shifts.found())
        self._offer_batch_to_shadow(request, blocks, written, trace.size)
        return BatchAnswers(written, shifts.found())

    def _decide_blocks(
        self, request: DecisionRequest, blocks: Sequence[Block], interface: Interface
    ) -> list[Decisions]:
        """It refuses a batch whose reasons would take too long, or whose answers too much room."""
        decider = request.decider
        usual_limit = _MOST_QUICK_REASONS if decider.model.scorer.quick else _MOST_SLOW_REASONS
        most_rows = self.settings.max_batch_reasons or usual_limit
        if request.reasons and sum(map(len, blocks)) > most_rows:
            raise LimitExceeded(
                f"Reasons are given for up to {most_rows:,} rows. Send them in parts."
            )
        check_lists(blocks, decider.schema, self.settings.batch_limits)
        most_bytes_of_codes = self.settings.max_batch_bytes // 2
        bytes_of_codes = 0
        decided = []
        other_fields = self._other_fields(request)
        parsed_blocks = decider.schema.parse_blocks(blocks, other_fields, interface=interface)
        for _, applications in parsed_blocks:
            decisions = decider.decide(applications, reasons=request.reasons)
            decided.append(decisions)
            bytes_of_codes += decider.judge.rulebook.length_of_codes(decisions.judgement.checks)
            if bytes_of_codes > most_bytes_of_codes:
                raise LimitExceeded(
                    "So many rules fire on this batch that their codes alone would take over "
                    f"{most_bytes_of_codes:,} bytes. Send it in parts."
                )
        return decided

    def _with_addressee_fields(self, request: DecisionRequest) -> DecisionRequest:
        """A trial has no notice, so its applicant's name and address are not kept."""
        wanted = self.served.addressee_fields
        if request.trial or not wanted:
            return request
        logged_anyway = (*request.decider.schema.sent_names, *self.log_fields)
        return request._replace(addressee_fields=_not_among(wanted, logged_anyway))

    def _other_fields(self, request: DecisionRequest) -> Sequence[str]:
        """The fields that the log keeps besides those that decide."""
        return (*self.log_fields, *request.addressee_fields)

    def _offer_batch_to_shadow(
        self, request: DecisionRequest, blocks: Sequence[Block], parts: list[Answers], size: int
    ) -> None:
        """The shadow may read lists that the live model does not, and that nobody has sized up."""
        shadow = self.served.shadow
        if request.trial or not shadow:
            return
        try:
            check_lists(blocks, shadow.schema, self.settings.batch_limits)
        except LimitExceeded:
            self.shadow.skip(request.decider, shadow, sum(map(len, blocks)))
            return
        for block, answers in zip(blocks, parts, strict=True):
            self.shadow.offer(request.decider, shadow, block, answers, size // len(blocks))

    def _earlier(self, request: DecisionRequest) -> Earlier | None:
        """The finished request that first used this one's key, if there is one."""
        if not request.key:
            return None
        with self.database.reading() as connection:
            return idempotency.answered(self.database, connection, request.key)

    def _first_answer(self, request: DecisionRequest) -> Record | None:
        """What a single application was answered under this key, if it was."""
        earlier = self._earlier(request)
        if not earlier:
            return None
        answer = first_single_answers(self.database, [earlier])[earlier]
        if isinstance(answer, LoanscoreError):
            raise answer
        return answer
