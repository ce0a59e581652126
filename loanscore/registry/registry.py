"""The folder of versions, and the one file in it that says what is live and how it came to be."""

import getpass
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NotRequired, cast

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from loanscore.errors import DamagedVersion, InvalidSetting, NoLiveVersion, NotFound, quoted
from loanscore.files import hand_over, replacing
from loanscore.registry.manifest import is_version
from loanscore.strategy.strategy import Strategy

FORMAT = 2
"""Format 2 can name a strategy by its id. Format 1 has only cutoffs, and is still read."""
STOCK_NOTICE = Path(__file__).with_name("notice.html")
_STRATEGY = TypeAdapter(Strategy)


class StoredDeployment(TypedDict):
    version: str
    model: str
    cutoff: float | None
    strategy: NotRequired[str]
    """The id of one that is more than a cutoff, or that was given to a shadow."""


@dataclass(frozen=True)
class Deployment:
    """What answers applications, live or in the shadow."""

    version: str
    model: str
    strategy: Strategy | None = None
    """The lender's own choice. With None, each model keeps the one that it was trained with."""
    pinned: bool = field(default=False, compare=False)
    """For a shadow: whether the strategy was given to it, and so does not follow the live one."""

    def as_json(self) -> StoredDeployment:
        strategy = self.strategy
        stored = StoredDeployment(
            version=self.version, model=self.model, cutoff=strategy.cutoff if strategy else None
        )
        if strategy and (self.pinned or strategy != Strategy(strategy.cutoff)):
            stored["strategy"] = strategy.id
        return stored


class Change(TypedDict):
    """One line of the history. Its version, model and cutoff are null when a shadow is stopped."""

    at: str
    by: str
    action: str
    why: str
    version: str | None
    model: str | None
    cutoff: float | None
    strategy: NotRequired[str]


@dataclass(frozen=True)
class Promotions:
    stack: tuple[Deployment, ...] = ()
    """The last is live, and a rollback removes it."""
    shadow: Deployment | None = None
    history: tuple[Change, ...] = ()

    @property
    def live(self) -> Deployment | None:
        return self.stack[-1] if self.stack else None

    def with_change(
        self, action: str, subject: Deployment | None, *, by: str | None, why: str
    ) -> "Promotions":
        """The same, with one more line of history."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        what = subject.as_json() if subject else dict.fromkeys(["version", "model", "cutoff"])
        change = {"at": now, "by": by or login(), "action": action, "why": why, **what}
        return replace(self, history=(*self.history, cast("Change", change)))


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.promotions_file = root / "registry.json"
        self.config_file = root / "config.toml"
        self.notice_file = root / "notice.html"
        self.strategies = root / "strategies"

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidSetting(f"--models: cannot make {self.root}: {error.strerror}.") from None
        if not os.access(self.root, os.W_OK):
            raise InvalidSetting(f"--models: {self.root} is not writable. Choose another folder.")

    @property
    def owned(self) -> Path:
        """What belongs to the user who runs the service."""
        return self.promotions_file if self.promotions_file.exists() else self.root

    def replacing(self, path: Path) -> AbstractContextManager[IO[bytes]]:
        return replacing(path, owner_of=self.owned)

    def names(self) -> list[str]:
        """The versions, oldest first."""
        folders = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(f.name for f in folders if f.name[0] != "." and f.is_dir() and is_version(f))

    def folder(self, name: str) -> Path:
        if name not in (names := self.names()):
            known = f"The latest are: {', '.join(names[-5:])}." if names else "There are none yet."
            raise NotFound(f"There is no version {quoted(name)}. {known}")
        return self.root / name

    def promotions(self) -> Promotions:
        try:
            stored = json.loads(self.promotions_file.read_bytes())
            if stored["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"format {stored['format']} needs a later release")
            return Promotions(
                tuple(map(self._deployment, stored["promoted"])),
                stored["shadow"] and self._deployment(stored["shadow"], live=False),
                tuple(stored["history"]),
            )
        except (FileNotFoundError, NotADirectoryError):
            return Promotions()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedVersion(
                f"Cannot read {self.promotions_file} ({error}). Run as its owner, or restore it."
            ) from None

    def _deployment(self, stored: StoredDeployment, *, live: bool = True) -> Deployment:
        cutoff, name = stored["cutoff"], stored.get("strategy")
        if not (cutoff is None or 0 < cutoff < 1):
            raise ValueError(f"a cutoff is a probability between 0 and 1, not {cutoff}")
        strategy = self.strategy(name) if name else None if cutoff is None else Strategy(cutoff)
        return Deployment(
            stored["version"], stored["model"], strategy, pinned=bool(name and not live)
        )

    def strategy(self, name: str) -> Strategy:
        """One that has been promoted or shadowed. Its id is its checksum."""
        with suppress(OSError, ValueError):
            stored = (self.strategies / f"{Path(name).name}.json").read_bytes()
            if (strategy := _STRATEGY.validate_python(json.loads(stored))).id == name:
                return strategy
        raise DamagedVersion(
            f"Strategy {name} is missing or damaged in {self.strategies}. Restore it from a backup."
        )

    def keep(self, strategy: Strategy) -> None:
        """Store it for good, since decisions are replayed under it."""
        with suppress(DamagedVersion):
            self.strategy(strategy.id)
            return
        self.strategies.mkdir(exist_ok=True)
        hand_over(self.strategies, self.owned)
        with self.replacing(self.strategies / f"{strategy.id}.json") as file:
            file.write(json.dumps(strategy.content, indent=1).encode())

    def live(self) -> Deployment:
        if live := self.promotions().live:
            return live
        remedy = "promote VERSION" if self.names() else "train TABLE"
        raise NoLiveVersion(f"Nothing is live in {self.root}. Run: loanscore {remedy}")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other processes from changing the registry."""
        from filelock import FileLock  # It is slow to import, and readers need no lock.

        self.create()
        with FileLock(self.root / ".lock", timeout=60):
            hand_over(self.root / ".lock", self.owned)
            yield

    @contextmanager
    def locked(self) -> Iterator[Promotions]:
        """For a change that ends in `write`."""
        with self.lock():
            yield self.promotions()

    def write(self, promotions: Promotions) -> None:
        deployed = filter(None, (*promotions.stack, promotions.shadow))
        named = [d.strategy for d in deployed if d.strategy and "strategy" in d.as_json()]
        for strategy in named:
            self.keep(strategy)
        stored = {
            "format": FORMAT,
            "promoted": [deployment.as_json() for deployment in promotions.stack],
            "shadow": promotions.shadow and promotions.shadow.as_json(),
            "history": promotions.history,
        }
        with self.replacing(self.promotions_file) as file:
            file.write(json.dumps(stored, indent=1).encode())


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number and no name.
        return f"uid {os.getuid()}"
