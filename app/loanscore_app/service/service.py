"""The running service: it decides one application or a batch, and logs before it answers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from loanscore.arrays import cores
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.errors import (
    DamagedVersion,
    LimitExceeded,
    LoanscoreError,
    NoLiveVersion,
)
from loanscore.files import remove_abandoned_drafts
from loanscore.offline.column_shifts import ColumnShift, ColumnShifts
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import Sheet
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
from loanscore_app.process_log import logger
from loanscore_app.served_models import ServedModels
from loanscore_app.service.checks import check_settings
from loanscore_app.service.group_commit import GroupCommit
from loanscore_app.service.keys import Keys, digest
from loanscore_app.service.work_queue import WorkQueue
from loanscore_app.settings import ServiceSettings, comma_separated

Block = Sheet | Sequence[object]
"""Part of a batch as it was sent: rows of a table, or JSON objects."""


def in_blocks(applications: Sequence[object]) -> list[Block]:
    """So that no one call holds the interpreter for long. There is always at least one."""
    starts = range(0, len(applications) or 1, ROWS_PER_ENTRY)
    return [applications[at : at + ROWS_PER_ENTRY] for at in starts]


class BatchAnswers(NamedTuple):
    parts: list[Answers]
    shifts: list[ColumnShift]


class Service:
    def __init__(self, settings: ServiceSettings, *, rows_per_entry: int = ROWS_PER_ENTRY) -> None:
        check_settings(settings)
        self.settings = settings
        self._rows_per_entry = rows_per_entry
        self.registry = Registry(settings.models)
        self.keys = Keys(self.registry, settings.state_folder, **settings.given_keys)
        self.served = ServedModels(self.registry, settings.config)
        self.database = Database(
            settings.url, patience=settings.database_timeout, migrate=settings.migrate
        )
        self._replaced: list[str] | None = None
        self.log_fields = comma_separated(settings.log_fields)
        self.requests = WorkQueue("requests", settings.max_waiting_requests)
        self.explanations = WorkQueue("explanations", settings.max_waiting_explanations, cores())
        self.batches = WorkQueue("batches", settings.max_waiting_batches, 2)

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        log = digest(self.database.name.encode())[:8] if self.settings.database_url else "0"
        self.traffic = Traffic(self.settings.state_folder / f"traffic-{log}")
        self.writer = Writer(self.database, rows_per_entry=self._rows_per_entry)
        self._group_commit = GroupCommit(self.database, self.writer, self.explanations, loop)
        self.shadow = ShadowScorer(self.database)
        self.served.start()
        remove_abandoned_drafts(self.registry.root)
        try:
            sweep(self.database)
            self._note_keys()
        except LogUnavailable as error:
            self.writer.failing = True
            logger.error(str(error))
        with suppress(DamagedVersion):  # Readiness says so.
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
        for queue in (self.batches, self.explanations):
            queue.pool.shutdown()
        self.shadow.close()
        self.writer.close()
        self.traffic.close()
        self.database.close()

    def check_ready(self) -> None:
        """Raise unless a decision could be given now."""
        self.served.live  # noqa: B018 - it raises if nothing is
        if self.keys.lost:
            raise DamagedVersion(
                "keys.json is gone, so nobody can call. Restore it, or run: loanscore keys create "
                "NAME"
            )
        self.writer.require_working()
        if self._replaced is None:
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
        return self._replaced or () if caller.startswith("env-") else ()

    def _note_keys(self) -> None:
        scoring = [key.name for key in self.keys.given.values() if key.allows("score")]
        self._replaced = idempotency.replaced_names(self.database, scoring) if scoring else []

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
        decider = request.decider
        try:
            parsed = decider.schema.parse_row(application, self.log_fields)
        except LoanscoreError:
            # A retry is owed its first answer, even if a promotion has changed the inputs since.
            if request.key and (first := await asyncio.to_thread(self._first_answer, request)):
                return first
            raise
        if explain and not decider.explains_at_once:
            decision = await self.explanations.run(decider.explain, decider.schema.gather([parsed]))
            answered = await self._group_commit.log(request, decision, trace.request_id)
        else:
            answered = await self._group_commit.decide_and_log(
                request, parsed, trace.request_id, explain=explain
            )
        if not answered.is_repeat:
            self._offer_to_shadow(request, [application], [answered.answer], trace.size)
        return answered.answer

    def decide_batch(
        self,
        request: DecisionRequest,
        blocks: Sequence[Block],
        trace: Trace,
        *,
        refuse_all_bad: bool = False,
    ) -> BatchAnswers:
        """Returns only once all are durable, and blocks its thread. There must be a block.

        Under `refuse_all_bad`, a batch with no sound row is not logged, so its key stays free.
        """
        if earlier := self._earlier(request):
            return BatchAnswers(first_answers(self.database, earlier), [])
        decider = request.decider
        limit = self.settings.max_batch_reasons or (
            100_000 if decider.model.scorer.quick else 10_000
        )
        if request.reasons and sum(map(len, blocks)) > limit:
            raise LimitExceeded(f"Reasons are given for up to {limit:,} rows. Send them in parts.")
        decided = []
        length_of_codes = 0
        shifts = ColumnShifts(decider.version)
        for _, applications in decider.schema.parse_blocks(blocks, self.log_fields):
            decisions = decider.decide(applications, reasons=request.reasons)
            shifts.add(decisions)
            decided.append(decisions)
            length_of_codes += decider.judge.rulebook.length_of_codes(decisions.judgement.checks)
            if length_of_codes > self.settings.max_batch_bytes // 2:
                raise LimitExceeded(
                    "So many rules fire on this batch that their codes alone would take over "
                    f"{self.settings.max_batch_bytes // 2:,} bytes. Send it in parts."
                )
        if refuse_all_bad:
            parsed = [decisions.applications for decisions in decided]
            if parsed[0].errors and all(block.failed.all() for block in parsed):
                raise MalformedRequest(parsed[0].errors[0])
        written = self.writer.write_batch(request, decided, request_id=trace.request_id)
        if isinstance(written, Earlier):
            return BatchAnswers(first_answers(self.database, written), shifts.found())
        for block, answers in zip(blocks, written, strict=True):
            self._offer_to_shadow(request, block, answers, trace.size // len(blocks))
        return BatchAnswers(written, shifts.found())

    def _offer_to_shadow(
        self, request: DecisionRequest, sent: Block, answers: Answers, size: int
    ) -> None:
        if not request.trial and (shadow := self.served.shadow):
            self.shadow.offer(request.decider, shadow, sent, answers, size)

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
