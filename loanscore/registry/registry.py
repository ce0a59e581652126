"""The folder of versions, and the one file in it that says what is live and how it came to be."""

import getpass
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from loanscore.errors import DamagedVersion, InvalidSetting, NoLiveVersion, NotFound, quoted
from loanscore.files import replacing
from loanscore.registry.manifest import is_version

FORMAT = 1


@dataclass(frozen=True)
class Live:
    version: str
    model: str
    cutoff: float | None = None
    """The lender's own choice. None leaves each model the cutoff that it was trained with."""


@dataclass(frozen=True)
class Change:
    at: str
    by: str
    action: str
    why: str
    version: str | None
    model: str | None
    cutoff: float | None


@dataclass(frozen=True)
class State:
    promoted: tuple[Live, ...] = ()
    """A stack: the last is live, and a rollback removes it."""
    shadow: Live | None = None
    history: tuple[Change, ...] = ()

    @property
    def live(self) -> Live | None:
        return self.promoted[-1] if self.promoted else None

    def noting(self, action: str, subject: Live | None, *, by: str | None, why: str) -> "State":
        now = datetime.now(UTC).isoformat(timespec="seconds")
        what = (subject.version, subject.model, subject.cutoff) if subject else (None, None, None)
        return replace(
            self, history=(*self.history, Change(now, by or _user(), action, why, *what))
        )


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state_file = root / "registry.json"
        self.config_file = root / "config.toml"

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidSetting(f"--models: cannot make {self.root}: {error.strerror}.") from None
        if not os.access(self.root, os.W_OK):
            raise InvalidSetting(f"--models: {self.root} is not writable. Choose another folder.")

    def names(self) -> list[str]:
        """The versions, oldest first."""
        folders = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(f.name for f in folders if f.name[0] != "." and f.is_dir() and is_version(f))

    def folder(self, name: str) -> Path:
        if name not in (names := self.names()):
            known = f"The latest are: {', '.join(names[-5:])}." if names else "There are none yet."
            raise NotFound(f"There is no version {quoted(name)}. {known}")
        return self.root / name

    def state(self) -> State:
        try:
            stored = json.loads(self.state_file.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"format {stored['format']} needs a later release")
            return State(
                tuple(Live(**live) for live in stored["promoted"]),
                stored["shadow"] and Live(**stored["shadow"]),
                tuple(Change(**change) for change in stored["history"]),
            )
        except (FileNotFoundError, NotADirectoryError):
            return State()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedVersion(
                f"Cannot read {self.state_file} ({error}). Run as its owner, or restore it."
            ) from None

    def live(self) -> Live:
        if live := self.state().live:
            return live
        remedy = "promote VERSION" if self.names() else "train TABLE --target COLUMN"
        raise NoLiveVersion(f"Nothing is live in {self.root}. Run: loanscore {remedy}")

    @contextmanager
    def locked(self) -> Iterator[State]:
        """Hold the state still, for a change that ends in `write`."""
        self.create()
        with FileLock(self.root / ".lock"):
            yield self.state()

    def write(self, state: State) -> None:
        with replacing(self.state_file) as file:
            file.write(json.dumps({"format": FORMAT, **asdict(state)}, indent=1).encode())


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number and no name.
        return f"uid {os.getuid()}"
