"""The models that this worker has ready, kept in step with the registry."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from typing_extensions import TypedDict

from loanscore.deciding.decider import Decider
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.errors import DamagedVersion, LoanscoreError, NoLiveVersion
from loanscore.registry.loading import LoadedVersion, current_wording
from loanscore.registry.manifest import verify_all
from loanscore.registry.promotion import strategy_if_promoted
from loanscore.registry.registry import Deployment, Registry
from loanscore.registry.storage import load_version
from loanscore.strategy.strategy import Strategy
from loanscore.version.baseline import Baseline
from loanscore.version.version import Version
from loanscore.version.wording import Wording, misspelt_inputs
from loanscore.version.yardstick import Yardstick, yardstick_of
from loanscore_app.log.lookup import MadeBy
from loanscore_app.process_log import logger

_POLL_SECONDS = 0.1
_RETRY_POLLS = 20


class Answering(TypedDict):
    version: str
    model: str
    cutoff: float
    strategy: str
    auc: float


@dataclass(frozen=True)
class _Ready:
    live: Decider
    shadow: Decider | None
    other: Callable[[str, str | None, Strategy | None], Decider]
    made_from: tuple[Deployment, dict[str, Wording]]


class ServedModels:
    """A new model is loaded and warmed beside the old one, then swapped in by one assignment."""

    def __init__(self, registry: Registry, config: Path | None) -> None:
        self.registry = registry
        self._config = config
        self._ready: _Ready | None = None
        self._wording: dict[str, Wording] = {}
        self._stopping = threading.Event()
        self.damage: str | None = None
        """What has happened to the live version's files since they were loaded."""
        self._files: tuple[str, bytes, object] | None = None
        self.fault: str | None = None
        """Why this worker does not follow the registry, if it does not."""
        self.version = lru_cache(maxsize=4)(self._load)
        self._strategy = lru_cache(maxsize=64)(registry.strategy)
        self.yardstick = lru_cache(maxsize=256)(self._yardstick)

    @property
    def live(self) -> Decider:
        if not self._ready:
            raise NoLiveVersion(self.fault or "The service is starting.")
        return self._ready.live

    @property
    def shadow(self) -> Decider | None:
        return self._ready.shadow if self._ready else None

    def answering(self) -> Answering | None:
        """It differs from what the registry calls live when that could not be loaded."""
        if not self._ready:
            return None
        live = self._ready.live
        return {
            "version": live.version.name,
            "model": live.name,
            "cutoff": live.strategy.cutoff,
            "strategy": live.strategy.id,
            "auc": live.version.summary.models[live.name].auc,
        }

    def decider(
        self, version: str | None, model: str | None, strategy: Strategy | None = None
    ) -> Decider:
        """Any model of any version. The first call for one reads its files."""
        version = version or self.live.version.name
        if not self._ready:
            return LoadedVersion(self.version(version), None, self._wording).decider(
                model, strategy
            )
        return self._ready.other(version, model, strategy)

    def decider_of(self, made_by: MadeBy) -> Decider:
        """The one that made a logged decision."""
        strategy = Strategy(made_by.cutoff)
        if made_by.strategy and made_by.strategy != strategy.id:
            strategy = self._strategy(made_by.strategy)
        return self.decider(made_by.version, made_by.model, strategy)

    def baseline(self, version: str) -> Baseline:
        return self.yardstick(version).baseline

    def start(self) -> None:
        stamp = self._stamp()
        self.refresh()
        threading.Thread(target=self._watch, args=(stamp,), name="registry", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def refresh(self) -> None:
        """Follow the registry. Whatever cannot be loaded leaves what is being served in place."""
        faults: list[str] = []
        try:
            self._ready = self._prepare(faults)
        except LoanscoreError as error:
            faults.insert(0, str(error))
        fault = " ".join(faults) or None
        if fault and fault != self.fault:
            logger.warning(fault)
        self.fault = fault

    def _prepare(self, faults: list[str]) -> _Ready:
        promotions = self.registry.promotions()
        live = promotions.live or self.registry.live()
        version = self.version(live.version)
        try:
            wording = current_wording(self.registry, self._config)
            Phrasebook(version.schema, wording)
            self._wording = wording
            if misspelt := misspelt_inputs(version.schema, wording):
                faults.append(
                    f"A reason in the config file names no such input: {', '.join(misspelt)}."
                )
        except LoanscoreError as error:
            faults.append(f"{error} The wording of reasons is unchanged.")

        made_from = live, self._wording
        if self._ready and self._ready.made_from == made_from:
            # Under a fault this runs again and again, and each new decider would start new tallies.
            other = self._ready.other
        else:
            other = lru_cache(maxsize=16)(partial(self._new_decider, live))
        decider, shadow = other(live.version, None, None), None
        decider.warm()
        if promotions.shadow:
            try:
                name, model = promotions.shadow.version, promotions.shadow.model
                strategy = promotions.shadow.strategy
                if not promotions.shadow.pinned:
                    strategy = strategy_if_promoted(
                        self.registry, promotions, self.version(name), model
                    )
                shadow = other(name, model, strategy)
            except LoanscoreError as error:
                faults.append(f"No shadow is running. {error}")
        return _Ready(decider, shadow, other, made_from)

    def _new_decider(
        self, live: Deployment, name: str, model: str | None, strategy: Strategy | None
    ) -> Decider:
        return LoadedVersion(self.version(name), live, self._wording).decider(model, strategy)

    def _check_files(self) -> None:
        """Serving is from memory. But a worker that starts after the files are damaged cannot."""
        if not self._ready:
            return
        name = self._ready.live.version.name
        folder, known = self.registry.root / name, self._files
        try:
            found = (path.stat() for path in sorted(folder.iterdir()))
            stamp: object = [(status.st_ino, status.st_ctime_ns) for status in found]
        except OSError:
            stamp = None
        if known and (known[0], known[2]) == (name, stamp):
            return
        first, damage = known[1] if known and known[0] == name else b"", None
        try:
            manifest = verify_all(folder)
            if (first := first or manifest) != manifest:
                damage = f"The files of version {name} are no longer those that were loaded."
        except DamagedVersion as error:
            damage = str(error)
        if damage and damage != self.damage:
            logger.error(damage)
        self._files, self.damage = (name, first, stamp), damage

    def _load(self, name: str) -> Version:
        return load_version(self.registry.folder(name))

    def _yardstick(self, name: str) -> Yardstick:
        """The live version's is made from memory, since its files may have been damaged."""
        live = self.live.version
        return yardstick_of(live if name == live.name else self._load(name))

    def _stamp(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in (self.registry.promotions_file, self._config or self.registry.config_file):
            try:
                stamps.append((path.stat().st_ino, path.stat().st_mtime_ns))
            except OSError:
                stamps.append(None)
        return stamps

    def _watch(self, seen: object) -> None:
        polls = 0
        while not self._stopping.wait(_POLL_SECONDS):
            polls += 1
            if polls % _RETRY_POLLS == 0 or not self._files:
                self._check_files()
            if (stamp := self._stamp()) != seen or (self.fault and polls % _RETRY_POLLS == 0):
                seen = stamp
                try:
                    self.refresh()
                except Exception as error:  # The watcher must outlive whatever a disk can do.
                    self.fault = f"The registry could not be followed ({type(error).__name__})."
                    logger.exception(self.fault)
