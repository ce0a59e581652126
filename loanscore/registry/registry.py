"""The folder of versions, and the one file in it that says what is live and how it came to be."""

import getpass
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, cast

from typing_extensions import TypedDict

from loanscore.deciding.strategy import Strategy
from loanscore.errors import DamagedVersion, InvalidSetting, NoLiveVersion, NotFound, quoted
from loanscore.files import hand_over, replacing
from loanscore.registry.manifest import is_version

FORMAT = 1


class StoredDeployment(TypedDict):
    version: str
    model: str
    cutoff: float | None


@dataclass(frozen=True)
class Deployment:
    """What answers applications, live or in the shadow."""

    version: str
    model: str
    strategy: Strategy | None = None
    """The lender's own choice. With None, each model keeps the one that it was trained with."""

    @classmethod
    def from_json(cls, stored: StoredDeployment) -> "Deployment":
        cutoff = stored["cutoff"]
        if not (cutoff is None or 0 < cutoff < 1):
            raise ValueError(f"a cutoff is a probability between 0 and 1, not {cutoff}")
        return cls(stored["version"], stored["model"], None if cutoff is None else Strategy(cutoff))

    def as_json(self) -> StoredDeployment:
        cutoff = self.strategy.cutoff if self.strategy else None
        return {"version": self.version, "model": self.model, "cutoff": cutoff}


class Change(TypedDict):
    """One line of the history. Its last three members are null when a shadow is stopped."""

    at: str
    by: str
    action: str
    why: str
    version: str | None
    model: str | None
    cutoff: float | None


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
        what = subject.as_json() if subject else dict.fromkeys(StoredDeployment.__annotations__)
        change = {"at": now, "by": by or login(), "action": action, "why": why, **what}
        return replace(self, history=(*self.history, cast("Change", change)))


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.promotions_file = root / "registry.json"
        self.config_file = root / "config.toml"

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
            if stored["format"] != FORMAT:
                raise ValueError(f"format {stored['format']} needs a later release")
            return Promotions(
                tuple(map(Deployment.from_json, stored["promoted"])),
                stored["shadow"] and Deployment.from_json(stored["shadow"]),
                tuple(stored["history"]),
            )
        except (FileNotFoundError, NotADirectoryError):
            return Promotions()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedVersion(
                f"Cannot read {self.promotions_file} ({error}). Run as its owner, or restore it."
            ) from None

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
