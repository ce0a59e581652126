"""The running service's parts, and its two ways to give a logged decision. It knows no HTTP."""

import asyncio
import gc
import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from loanscore.arrays import cores
from loanscore.deciding.decider import Decider
from loanscore.errors import LoanscoreError, NoLiveVersion
from loanscore.registry.registry import Registry
from loanscore_app.errors import LogUnavailable, Overloaded
from loanscore_app.log import idempotency, lookup
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry, now
from loanscore_app.log.idempotency import Claim
from loanscore_app.log.retention import sweep
from loanscore_app.log.tables import shadows
from loanscore_app.log.tallies import tally
from loanscore_app.log.writer import Writer
from loanscore_app.monitoring.shadow import ShadowScorer
from loanscore_app.monitoring.traffic import Traffic
from loanscore_app.service.batches import Batch
from loanscore_app.service.group_commit import Singles
from loanscore_app.service.json_decisions import Sent, Terms, with_fields
from loanscore_app.service.keys import Keys, digest
from loanscore_app.service.served_models import Lineup
from loanscore_app.settings import ServiceSettings, comma_separated

_Result = TypeVar("_Result")


class Choice(NamedTuple):
    decider: Decider
    trial: bool


class Queue:
    """Counts one kind of waiting work on the event loop, and refuses more than the limit."""

    def __init__(self, kind: str, limit: int, threads: int = 1) -> None:
        self._kind, self._limit, self._waiting = kind, limit, 0
        self.pool = ThreadPoolExecutor(threads, kind)

    def __enter__(self) -> None:
        if self._waiting >= self._limit:
            raise Overloaded(
                f"{self._limit:,} {self._kind} are waiting already. Try again shortly."
            )
        self._waiting += 1

    def __exit__(self, *error: object) -> None:
        self._waiting -= 1

    async def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(
            self.pool, partial(work, *arguments)
        )


class Service:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.registry = Registry(settings.models)
        self.keys = Keys(
            self.registry,
            read=settings.read_keys.get_secret_value(),
            admin=settings.api_keys.get_secret_value(),
        )
        self.lineup = Lineup(self.registry, settings.config)
        self.database = Database(settings.url)
        self.log_fields = comma_separated(settings.log_fields)
        self.requests = Queue("requests", settings.max_waiting_requests)
        self.explanations = Queue("explanations", settings.max_waiting_explanations, cores())
        self.batches = Queue("batches", settings.max_waiting_batches, 2)

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        log = digest(self.database.name.encode())[:8] if self.settings.database_url else "0"
        self.traffic = Traffic(self.settings.state_folder / f"traffic-{log}")
        self.writer = Writer(self.database)
        self._singles = Singles(self.writer, loop)
        self.shadow = ShadowScorer(self.database)
        self.lineup.start()
        try:
            sweep(self.database)
        except LogUnavailable as error:
            self.writer.failing = True
            logging.getLogger("loanscore").error(str(error))
        with suppress(NoLiveVersion):
            self._warm(self.lineup.live)
        # A batch's thread gives way to a single request after 0.2 ms, not Python's usual 5.
        sys.setswitchinterval(0.0002)
        gc.freeze()

    def _warm(self, live: Decider) -> None:
        """Every kernel that a trial or the log will need, besides the live model's own."""
        X = live.schema.parse_one(live.schema.example())[0]
        tally(live, 0, X, np.zeros(1), np.zeros(1, np.int64))
        for model in live.version.models.values():
            model.explainer(X)(X)

    def stop(self) -> None:
        self.lineup.stop()
        for queue in (self.batches, self.explanations):
            queue.pool.shutdown()
        self.shadow.close()
        self.writer.close()
        self.traffic.close()
        self.database.close()

    def check_ready(self) -> Decider:
        """The live model, if it could give a decision now. A failing log is tried again."""
        live = self.lineup.live
        if self.writer.failing:
            probe = {"pairing": "probe", "writer": "", "comparison": str(now())}
            self.writer.run(
                lambda connection: connection.execute(self.database.upsert(shadows), probe)
            )
        else:
            with self.database.reading():
                pass
        return live

    async def choose(self, version: str | None, model: str | None, trial: bool) -> Choice:
        live = self.lineup.live
        if (version or live.version.name, model or live.name) == (live.version.name, live.name):
            return Choice(live, trial)
        return Choice(await asyncio.to_thread(self.lineup.decider, version, model), True)

    async def decide(
        self, application: Any, choice: Choice, caller: str, claim: Claim | None, *, explain: bool
    ) -> dict[str, Any]:
        """One answer, returned only once it is durable."""
        decider, explanation = choice.decider, {}
        try:
            row, inputs = decider.schema.parse_row(application)
            identifier = decider.schema.identifier(application)
        except LoanscoreError:
            # A retry is owed its first answer, even if a promotion has changed the inputs since.
            if claim and (earlier := await asyncio.to_thread(self.earlier, claim)):
                return earlier[0].records(0, inputs=False)[0]
            raise
        if explain:
            X = decider.schema.stack([row])
            explanation = await self.explanations.run(decider.explain_one, X, inputs)
        sent = Sent(identifier, row, with_fields(inputs, application, self.log_fields), explanation)
        answer = await self._singles.decide(Terms(decider, choice.trial, caller, claim), sent)
        if isinstance(answer, str):
            return (await asyncio.to_thread(self.entries, answer))[0].records(0, inputs=False)[0]
        if not choice.trial and (shadow := self.lineup.shadow):
            self.shadow.offer(decider, shadow, [application], [answer])
        return answer

    def log_batch(self, batch: Batch, claim: Claim | None) -> list[Entry] | None:
        """Make a batch durable, or return the entries of the one that first used its key."""
        stem = self.writer.write_batch(batch.stem, batch.chunks(), batch.tallies, claim)
        return self.entries(stem) if stem else None

    def earlier(self, claim: Claim) -> list[Entry] | None:
        with self.database.reading() as connection:
            stem = idempotency.answered(connection, claim)
        return self.entries(stem) if stem else None

    def entries(self, stem: str) -> list[Entry]:
        with self.database.reading() as connection:
            return lookup.read_entries(connection, lookup.of_stem(stem))
