"""What all of a worker's products share: its keys, its queues, and the writing of the log."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from loanscore.arrays import cores
from loanscore.errors import DamagedVersion
from loanscore.registry.registry import Registry
from loanscore_app.errors import LogUnavailable
from loanscore_app.log import idempotency
from loanscore_app.log.database import Database
from loanscore_app.log.retention import sweep
from loanscore_app.log.writer import Writer
from loanscore_app.monitoring.shadow import ShadowScorer
from loanscore_app.monitoring.traffic import Traffic
from loanscore_app.service.group_commit import GroupCommit
from loanscore_app.service.keys import GIVEN_PREFIX, Keys, digest
from loanscore_app.service.work_queue import WorkQueue
from loanscore_app.settings import ServiceSettings

_BATCH_THREADS = 2
_THREADS_FOR_LONG_APPLICATIONS = 2


class Shared:
    """Making one touches neither the registry nor the log. `start` does that."""

    def __init__(self, settings: ServiceSettings, *, rows_per_entry: int) -> None:
        self.settings = settings
        self.keys = Keys(Registry(settings.models), settings.state_folder, **settings.given_keys)
        self.database = Database(
            settings.url, patience=settings.database_timeout, migrate=settings.migrate
        )
        """The whole log. A product's service has only its own view of it."""
        self.requests = WorkQueue("requests", settings.max_waiting_requests)
        self.explanations = WorkQueue("explanations", settings.max_waiting_explanations, cores())
        self.batches = WorkQueue("batches", settings.max_waiting_batches, _BATCH_THREADS)
        self.long_applications = WorkQueue(
            "long applications", settings.max_waiting_requests, _THREADS_FOR_LONG_APPLICATIONS
        )
        self.writer = Writer(
            self.database, application_days=settings.application_days, rows_per_entry=rows_per_entry
        )
        self.group_commit = GroupCommit(self.database, self.writer, self.explanations)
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
        """Tidy up after any worker that was killed. No fault stops it."""
        _ = self.traffic, self.shadow
        try:
            sweep(self.database)
            self._note_keys()
        except LogUnavailable as error:
            self.writer.note_failure(error)
        with suppress(DamagedVersion):
            self.keys.current()

    def stop(self) -> None:
        for queue in (self.batches, self.explanations, self.long_applications):
            queue.pool.shutdown()
        self.shadow.close()
        self.writer.close()
        self.traffic.close()
        self.database.close()

    def check_ready(self) -> None:
        """Raise unless a caller could be admitted now, and its decision logged."""
        if self.keys.lost:
            raise DamagedVersion(
                "keys.json is gone, so nobody can call. Restore it, or run: loanscore keys create "
                "NAME"
            )
        self.writer.require_working()
        if self._replaced_keys is None:
            self._note_keys()

    def former_names(self, caller: str) -> Sequence[str]:
        """A key from the settings may have replaced another, whose retries it now makes."""
        if caller.startswith(GIVEN_PREFIX) and self._replaced_keys:
            return self._replaced_keys
        return ()

    def _note_keys(self) -> None:
        scoring = [key.name for key in self.keys.given.values() if key.allows("score")]
        self._replaced_keys = idempotency.replaced_names(self.database, scoring) if scoring else []
