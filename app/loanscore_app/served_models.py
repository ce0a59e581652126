"""The models of one product that this worker has ready, kept in step with its registry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from typing_extensions import TypedDict

from loanscore.config import read_config
from loanscore.deciding.decider import Decider
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.errors import LoanscoreError, NoLiveVersion
from loanscore.names import match_names
from loanscore.registry.deployment import Deployment
from loanscore.registry.live_tests import LiveTest
from loanscore.registry.loading import LoadedVersion, current_wording
from loanscore.registry.notice_settings import read_notice_settings
from loanscore.registry.planning import strategy_if_promoted
from loanscore.registry.registry import Promotions, Registry
from loanscore.registry.storage import load_version
from loanscore.schema.schema import Schema
from loanscore.strategy.strategy import Strategy
from loanscore.tape.settings import TapeSettings, tape_settings_in
from loanscore.version.baseline import Baseline
from loanscore.version.version import Version
from loanscore.version.wording import Wording, misspelt_inputs
from loanscore.version.yardstick import Yardstick, yardstick_of
from loanscore_app.kept_models import Remembering
from loanscore_app.log.arms import RunningTest
from loanscore_app.log.logged import MadeBy
from loanscore_app.process_log import logger
from loanscore_app.version_watch import VersionWatch

_SLOW_POLLS = 20
"""A fault is tried again, and the files are verified, once in so many polls."""
_DeciderFor = Callable[[str, str | None, Strategy | None], Decider]
"""It takes a version's name, a model and a strategy. None stands for what would be served."""


class Answering(TypedDict):
    version: str
    model: str
    cutoff: float
    strategy: str
    auc: float


@dataclass(frozen=True)
class _Ready:
    """All that is being served. It is replaced as a whole."""

    live: Decider
    shadow: Decider | None
    test: RunningTest | None
    tests: tuple[LiveTest, ...]
    """All that there have been, oldest first."""
    decider_for: _DeciderFor
    """It remembers the deciders that it has made."""
    made_from: tuple[Deployment, dict[str, Wording]]


class ServedModels:
    """A new model is loaded and warmed beside the old one, then swapped in by one assignment."""

    def __init__(self, registry: Registry, config: Path | None) -> None:
        self.registry = registry
        self._config = config
        self.config_file = config or registry.config_file
        self.addressee_fields: tuple[str, ...] = ()
        """The fields of an application that its notice is addressed from."""
        self.currency = ""
        self._ready: _Ready | None = None
        self._wording: dict[str, Wording] = {}
        self._polls = 0
        self._followed: object = None
        """The stamp of the files as they were when they were last followed."""
        self._files: VersionWatch | None = None
        self.fault: str | None = None
        """Why this worker does not follow the registry, if it does not."""
        self.version = Remembering(self._load)
        self._strategy = lru_cache(maxsize=64)(registry.strategy)
        self.yardstick = lru_cache(maxsize=256)(self._yardstick)

    @property
    def live(self) -> Decider:
        return self.arms()[0]

    def arms(self) -> tuple[Decider, RunningTest | None]:
        """The live decider, and any test that runs against it. They are of the same moment."""
        ready = self._ready
        if not ready:
            raise NoLiveVersion(self.fault or "The service is starting.")
        return ready.live, ready.test

    @property
    def deciders(self) -> list[Decider]:
        """Those that really decide: the live one, and then that of any test."""
        live, test = self.arms()
        return [live, test.decider] if test else [live]

    @property
    def schemas(self) -> list[Schema]:
        """What callers must send: all that the live model needs, and all that a test does."""
        return [decider.schema for decider in self.deciders]

    @property
    def tests(self) -> tuple[LiveTest, ...]:
        return self._ready.tests if self._ready else ()

    @property
    def shadow(self) -> Decider | None:
        return self._ready.shadow if self._ready else None

    @property
    def damage(self) -> str | None:
        """What has happened to the live version's files since they were loaded."""
        return self._files.damage if self._files else None

    def answering(self) -> Answering | None:
        """What really answers. It is not what the registry calls live if that failed to load."""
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

    def about_the_shadow(self) -> list[str]:
        """Sentences on why the shadow's comparison may say little."""
        shadow = self.shadow
        if not shadow:
            return []
        live = self.live
        if (shadow.version.name, shadow.name, shadow.strategy) == (
            live.version.name,
            live.name,
            live.strategy,
        ):
            return ["It is just what is live, so the two can never disagree."]
        sent = match_names(shadow.schema.sent_names, live.schema.sent_names)
        lacking = [name for name in shadow.schema.sent_names if name not in sent]
        if not lacking:
            return []
        return [
            f"It needs fields that the live version does not: {', '.join(lacking)}. An application "
            "that lacks one cannot be scored by it, and counts as a disagreement."
        ]

    def decider(
        self, version: str | None, model: str | None, strategy: Strategy | None = None
    ) -> Decider:
        """Any model of any version. The first call for one reads its files."""
        version = version or self.live.version.name
        if not self._ready:
            return self._new_decider(None, version, model, strategy)
        return self._ready.decider_for(version, model, strategy)

    def decider_of(self, made_by: MadeBy) -> Decider:
        """The decider that made a logged decision."""
        return self.decider(made_by.version, made_by.model, self.strategy_of(made_by))

    def strategy_of(self, made_by: MadeBy) -> Strategy:
        """The strategy that made a logged decision. A bare cutoff is not stored as a strategy."""
        bare = Strategy(made_by.cutoff)
        if made_by.strategy and made_by.strategy != bare.id:
            return self._strategy(made_by.strategy)
        return bare

    def tape_settings(self) -> TapeSettings:
        """What the config file says of the tape, over what the live version was trained with."""
        live = (
            self._ready.live.version if self._ready else self.version(self.registry.live().version)
        )
        trained_with = live.summary.settings.known_tape
        inherited = trained_with.lasting() if trained_with else {}
        file = self.config_file
        config = read_config(file) if self._config or file.exists() else {}
        in_file = tape_settings_in(config, file).model_dump(exclude_unset=True)
        return tape_settings_in({"tape": inherited | in_file}, file)

    def baseline(self, version: str) -> Baseline:
        return self.yardstick(version).baseline

    def poll(self) -> None:
        """Follow the registry if it has changed. One thread calls this, many times a second."""
        self._polls += 1
        is_slow_poll = self._polls % _SLOW_POLLS == 0
        try:
            stamp = self._stamp()
            if stamp != self._followed or (self.fault and is_slow_poll):
                self._followed = stamp
                self.refresh()
            if is_slow_poll or not self._files:
                self._look_at_files()
        except Exception as error:
            # The thread must outlive whatever a disk can do, and go on to the other products.
            self.fault = f"The registry could not be followed ({type(error).__name__})."
            logger.exception(self.fault)

    def refresh(self) -> None:
        """Follow the registry. Whatever cannot be loaded leaves what is being served in place."""
        faults: list[str] = []
        self._follow_notice_settings(faults)
        try:
            self._ready = self._prepare(faults)
        except LoanscoreError as error:
            faults.insert(0, str(error))
        fault = " ".join(faults) or None
        if fault and fault != self.fault:
            product = self.registry.product
            logger.warning(fault, extra={"details": {"product": product} if product else {}})
        self.fault = fault

    def _prepare(self, faults: list[str]) -> _Ready:
        """Raises if the live model cannot be loaded. Lesser faults are added to `faults`."""
        promotions = self.registry.promotions()
        live = promotions.live or self.registry.live()
        self._follow_wording(self.version(live.version), faults)

        made_from = live, self._wording
        decider_for: _DeciderFor
        if self._ready and self._ready.made_from == made_from:
            # Under a fault this runs again and again, and each new decider would start new tallies.
            decider_for = self._ready.decider_for
        else:
            decider_for = Remembering(partial(self._new_decider, live))
        decider = decider_for(live.version, None, None)
        decider.warm()

        shadow = None
        try:
            shadow = self._shadow_of(promotions, decider_for)
        except LoanscoreError as error:
            faults.append(f"No shadow is running. {error}")
        test = None
        try:
            test = self._running(promotions.test, decider_for) if promotions.test else None
        except LoanscoreError as error:
            faults.append(f"The test is not running, and the live arm decides alone. {error}")
        return _Ready(decider, shadow, test, promotions.tests, decider_for, made_from)

    def _running(self, test: LiveTest, decider_for: _DeciderFor) -> RunningTest:
        tested = test.deployment
        trained_cutoff = self.version(tested.version).cutoffs[tested.model]
        strategy = tested.strategy or Strategy(trained_cutoff)
        decider = decider_for(tested.version, tested.model, strategy)
        decider.warm()
        return RunningTest(test.id, decider, test.takes)

    def _follow_wording(self, version: Version, faults: list[str]) -> None:
        try:
            wording = current_wording(self.registry, self._config)
            # Making a phrasebook is what shows whether the wording can be used.
            Phrasebook(version.schema, wording)
        except LoanscoreError as error:
            faults.append(f"{error} The wording of reasons is unchanged.")
            return
        self._wording = wording
        if misspelt := misspelt_inputs(version.schema, wording):
            names = ", ".join(misspelt)
            faults.append(f"A reason in the config file names no such input: {names}.")

    def _follow_notice_settings(self, faults: list[str]) -> None:
        try:
            settings = read_notice_settings(self.config_file)
        except LoanscoreError as error:
            faults.append(f"{error} No new notice can be written.")
            return
        self.addressee_fields = settings.addressee_fields
        self.currency = settings.currency

    def _shadow_of(self, promotions: Promotions, decider_for: _DeciderFor) -> Decider | None:
        shadow = promotions.shadow
        if not shadow:
            return None
        strategy = shadow.strategy
        if not shadow.pinned:
            version = self.version(shadow.version)
            strategy = strategy_if_promoted(self.registry, promotions, version, shadow.model)
        return decider_for(shadow.version, shadow.model, strategy)

    def _new_decider(
        self, live: Deployment | None, name: str, model: str | None, strategy: Strategy | None
    ) -> Decider:
        return LoadedVersion(self.version(name), live, self._wording).decider(model, strategy)

    def _look_at_files(self) -> None:
        if not self._ready:
            return
        folder = self.registry.root / self._ready.live.version.name
        if not self._files or self._files.folder != folder:
            self._files = VersionWatch(folder)
        self._files.look()

    def _load(self, name: str) -> Version:
        return load_version(self.registry.folder(name))

    def _yardstick(self, name: str) -> Yardstick:
        """The live version's is made from memory, since its files may have been damaged."""
        live = self.live.version
        return yardstick_of(live if name == live.name else self._load(name))

    def _stamp(self) -> list[tuple[int, int] | None]:
        """It changes whenever the promotions or the config file are written."""
        stamps: list[tuple[int, int] | None] = []
        for path in (self.registry.promotions_file, self.config_file):
            try:
                stamps.append((path.stat().st_ino, path.stat().st_mtime_ns))
            except OSError:
                stamps.append(None)
        return stamps
