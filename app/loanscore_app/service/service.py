"""One product's service: it decides one application or a batch, and logs before it answers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from loanscore.deciding.answers import Record
from loanscore.deciding.decisions import Decisions
from loanscore.errors import LimitExceeded, LoanscoreError, NoLiveVersion
from loanscore.messages import Interface
from loanscore.names import name_key
from loanscore.offline.column_shifts import ColumnShift, ColumnShifts
from loanscore.registry.registry import Registry
from loanscore.schema.applications import Application
from loanscore_app.errors import MalformedRequest
from loanscore_app.log import idempotency
from loanscore_app.log.arms import TEST, UNDRAWN
from loanscore_app.log.encodings import Answers
from loanscore_app.log.entries import ROWS_PER_ENTRY
from loanscore_app.log.first_answers import first_answers, first_single_answers
from loanscore_app.log.idempotency import Earlier
from loanscore_app.log.ids import now
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.log.shares import Share
from loanscore_app.log.tallies import tally
from loanscore_app.monitoring.overview import Overview, overview
from loanscore_app.monitoring.shadow import Pairing
from loanscore_app.served_models import ServedModels
from loanscore_app.service.dividing import ParsedShare, divided
from loanscore_app.service.group_commit import Answered
from loanscore_app.service.list_sizes import Block, check_lists
from loanscore_app.service.shared import Shared
from loanscore_app.settings import comma_separated

_ROWS_PER_BLOCK = 10 * ROWS_PER_ENTRY
_MOST_QUICK_REASONS = 100_000
_MOST_SLOW_REASONS = 10_000
"""The rows of a batch with reasons, for models that explain quickly and for those that do not."""


def in_blocks(applications: Sequence[object]) -> list[Block]:
    """Cut a batch up, so that no one call holds the interpreter for long.

    An empty batch gives one empty block.
    """
    starts = range(0, len(applications) or 1, _ROWS_PER_BLOCK)
    return [applications[at : at + _ROWS_PER_BLOCK] for at in starts]


@lru_cache(maxsize=16)
def _not_among(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    """The names that are none of the others, however they are spelt."""
    taken = set(map(name_key, others))
    return tuple(name for name in names if name_key(name) not in taken)


def _decided(parsed: ParsedShare, *, reasons: bool) -> Share:
    decisions = parsed.decider.decide(parsed.applications, reasons=reasons)
    return Share(parsed.decider, decisions, parsed.arm, parsed.rows)


def _length_of_codes(share: Share) -> int:
    return share.decider.judge.rulebook.length_of_codes(share.decisions.judgement.checks)


class BatchAnswers(NamedTuple):
    parts: list[Answers]
    shifts: list[ColumnShift]


class Service:
    def __init__(self, shared: Shared, registry: Registry, config: Path | None) -> None:
        self.shared = shared
        self.settings = shared.settings
        self.log_fields = comma_separated(shared.settings.log_fields)
        self.registry = registry
        self.product = registry.product
        self.served = ServedModels(registry, config)
        self.database = shared.database.of(self.product)
        """It shows no other product's decisions."""
        self.requests = shared.requests
        self.explanations = shared.explanations
        self.batches = shared.batches
        self.long_applications = shared.long_applications

    def warm(self) -> None:
        """Load every kernel that a trial or the log will need, besides the live model's own."""
        live = self.served.live
        example = live.schema.parse_one(live.schema.example())
        tally(Share(live, live.decide(example)), 0, self.product)
        for model in live.version.models.values():
            model.explainer(example.X)(example.X)

    def check_ready(self) -> None:
        """Raise unless a decision could be given now."""
        # Asking for the live model raises if there is none.
        _ = self.served.live
        self.shared.check_ready()

    def overview(self) -> Overview:
        return overview(self.database, self.served, self.settings, now())

    @property
    def is_demo(self) -> bool:
        """The setting alone opens nothing: what is live must be simulated too."""
        if self.settings.demo:
            with suppress(NoLiveVersion):
                return self.served.live.version.summary.simulated
        return False

    async def request_of(
        self, caller: str, version: str | None = None, model: str | None = None
    ) -> DecisionRequest:
        """A request of the live model or, as a trial, of another, which may have to be loaded."""
        live, test = self.served.arms()
        if not (version or model):
            return DecisionRequest(live, caller, product=self.product, test=test)
        if (version or live.version.name, model or live.name) == (live.version.name, live.name):
            # A caller who names the live model must get it, and so takes no part in a test.
            arm = UNDRAWN if test else None
            return DecisionRequest(live, caller, product=self.product, arm=arm)
        decider = await asyncio.to_thread(self.served.decider, version, model)
        return DecisionRequest(decider, caller, trial=True, product=self.product)

    async def decide(
        self, request: DecisionRequest, application: object, trace: Trace, *, explain: bool
    ) -> Record:
        """One answer, returned only once it is durable."""
        request = self._with_addressee_fields(request)
        parse = partial(self._parse, request, application)
        try:
            request, parsed = await self.long_applications.run(parse) if trace.is_long else parse()
        except LoanscoreError:
            # A retry is owed its first answer, even if a promotion has changed the inputs since.
            if request.key and (first := await asyncio.to_thread(self.first_answer, request)):
                return first
            raise
        is_slow = trace.is_long or (explain and not request.decider.explains_at_once)
        if is_slow or request.rescoring:
            answered = await self._decide_aside(request, parsed, trace, explain=explain)
        else:
            answered = await self.shared.group_commit.decide_and_log(
                request, parsed, trace.request_id, explain=explain
            )
        shadow = self.served.shadow
        is_tested = request.arm and request.arm.name == TEST
        if shadow and not (request.trial or answered.is_repeat or is_tested):
            pairing = Pairing(self.product, request.decider, shadow)
            self.shared.shadow.offer(pairing, [application], [answered.answer], trace.size)
        return answered.answer

    def _parse(
        self, request: DecisionRequest, application: object
    ) -> tuple[DecisionRequest, Application]:
        """The application as its own arm of any test reads it, and the request as that arm's."""
        other_fields = self._other_fields(request)
        schema, test = request.decider.schema, request.test
        if not (test and isinstance(application, dict)):
            return request, schema.parse_row(application, other_fields)
        identifier = schema.identifier(application)
        arm = test.arm_of(identifier)
        decider = test.decider if arm.name == TEST else request.decider
        parsed = decider.schema.parse_row(application, other_fields)
        return request._replace(decider=decider, arm=arm), parsed._replace(id=identifier)

    async def _decide_aside(
        self, request: DecisionRequest, parsed: Application, trace: Trace, *, explain: bool
    ) -> Answered:
        """Decide on a thread, which keeps no other caller waiting, and log it in its own entry."""
        decider = request.decider

        def work() -> Decisions:
            applications = decider.schema.gather([parsed])
            if explain:
                return decider.explain(applications)
            decision = decider.decide(applications)
            return decider.add_reasons_to_declines(decision) if request.reasons else decision

        queue = self.long_applications if trace.is_long else self.explanations
        return await self.shared.group_commit.log(request, await queue.run(work), trace.request_id)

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
        shares = [share for block in decided for share in block]
        for share in shares:
            if share.decider is request.decider:
                shifts.add(share.decisions)
        if refuse_all_bad:
            parsed = [share.decisions.applications for share in shares]
            if parsed[0].errors and all(part.failed.all() for part in parsed):
                raise MalformedRequest(next(iter(parsed[0].errors.values())))
        written = self.shared.writer.write_batch(request, decided, request_id=trace.request_id)
        if isinstance(written, Earlier):
            return BatchAnswers(first_answers(self.database, written), shifts.found())
        self._offer_batch_to_shadow(request, blocks, written, trace.size)
        return BatchAnswers(written, shifts.found())

    def _decide_blocks(
        self, request: DecisionRequest, blocks: Sequence[Block], interface: Interface
    ) -> list[list[Share]]:
        """It refuses a batch whose reasons would take too long, or whose answers too much room."""
        is_quick = all(decider.model.scorer.quick for decider in request.deciders)
        usual_limit = _MOST_QUICK_REASONS if is_quick else _MOST_SLOW_REASONS
        most_rows = self.settings.max_batch_reasons or usual_limit
        if request.reasons and sum(map(len, blocks)) > most_rows:
            raise LimitExceeded(
                f"Reasons are given for up to {most_rows:,} rows. Send them in parts."
            )
        for decider in request.deciders:
            check_lists(blocks, decider.schema, self.settings.batch_limits)

        most_bytes_of_codes = self.settings.max_batch_bytes // 2
        bytes_of_codes = 0
        decided = []
        for parsed in divided(request, blocks, self._other_fields(request), interface):
            shares = [_decided(share, reasons=request.reasons) for share in parsed]
            decided.append(shares)
            bytes_of_codes += sum(map(_length_of_codes, shares))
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
        scored = [name for decider in request.deciders for name in decider.schema.sent_names]
        logged_anyway = (*scored, *self.log_fields)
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
        pairing = Pairing(self.product, request.decider, shadow)
        try:
            check_lists(blocks, shadow.schema, self.settings.batch_limits)
        except LimitExceeded:
            self.shared.shadow.skip(pairing, sum(map(len, blocks)))
            return
        for block, answers in zip(blocks, parts, strict=True):
            self.shared.shadow.offer(pairing, block, answers, size // len(blocks))

    def _earlier(self, request: DecisionRequest) -> Earlier | None:
        """The finished request that first used this one's key, if there is one."""
        if not request.key:
            return None
        with self.database.reading() as connection:
            return idempotency.answered(self.database, connection, request.key)

    def first_answer(self, request: DecisionRequest) -> Record | None:
        """What a single application was answered under this key, if it was."""
        earlier = self._earlier(request)
        if not earlier:
            return None
        answer = first_single_answers(self.database, [earlier])[earlier]
        if isinstance(answer, LoanscoreError):
            raise answer
        return answer
