"""The log in a SQLite file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from loanscore.errors import InvalidSetting
from loanscore.files import hand_over
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.write_lock import WriteLock

_LEAST_SQLITE = (3, 35)
_SQLITE_WAIT = 10


class Sqlite:
    """Writers of all processes take turns under a file lock.

    Releases before 3.51.3 can lose commits when a write races another connection's checkpoint.
    Checkpoints run inside COMMIT, so under the lock that race cannot happen.
    """

    insert = staticmethod(sqlite.insert)
    lock_for_migration = "BEGIN IMMEDIATE"
    snapshot = "BEGIN"
    driver_error = sqlite3.Error

    def __init__(self, url: sa.URL) -> None:
        if sqlite3.sqlite_version_info < _LEAST_SQLITE:
            raise InvalidSetting(
                "The log needs SQLite 3.35 or later, and this Python has "
                f"{sqlite3.sqlite_version}. Use another Python, or PostgreSQL."
            )
        self.file = Path(str(url.database))
        self._paths = [f"{self.file}{ending}" for ending in ("", "-wal", "-shm", ".lock")]
        self._opened: list[int | None] | None = None
        self._lock = WriteLock(self._paths[-1], _SQLITE_WAIT)
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": _SQLITE_WAIT},
            hide_parameters=True,
            pool_timeout=_SQLITE_WAIT,
        )
        sa.event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, record: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    def prepare(self) -> None:
        if not self.file.parent.exists():
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            hand_over(self.file.parent, self.file.parent.parent)
        with self._lock.take():
            if not self.file.exists():
                self.file.touch(mode=0o600)
                hand_over(self.file, self.file.parent)
            hand_over(Path(self._paths[-1]), self.file)

    def note_opened(self) -> None:
        self._opened = self._inodes()

    def _inodes(self) -> list[int | None]:
        inodes: list[int | None] = []
        for path in self._paths:
            try:
                inodes.append(os.stat(path).st_ino)  # noqa: PTH116 - this is on every commit's path
            except FileNotFoundError:
                inodes.append(None)
        return inodes

    @contextmanager
    def guard(self, seconds: float) -> Iterator[None]:
        """What was committed to a file that is no longer at its path would be lost."""
        self._require_in_place()
        yield
        self._require_in_place()

    def _require_in_place(self) -> None:
        if (opened := self._opened) and self._inodes() != opened:
            raise LogMoved("The decision log's file was removed or replaced. Try again.")

    def recover(self, error: Exception) -> bool:
        """Let go of a file that has moved. Returns whether the log must be opened afresh."""
        if not (isinstance(error, LogMoved) and (opened := self._opened)):
            return False
        self._opened = None
        with suppress(sa.exc.SQLAlchemyError, sqlite3.Error, OSError), self._lock.take():
            # The old file takes its write-ahead log, which would spoil a new file at this path.
            if self.engine.pool.checkedin():  # type: ignore[attr-defined]
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            for path, now, before in zip(self._paths, self._inodes(), opened, strict=True):
                if path.endswith(("-wal", "-shm")) and now and now == before:
                    Path(path).unlink()
        self.close()
        return True

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lock.take()

    def begin_writing(self, connection: sa.Connection) -> None:
        """Every commit is synced already."""

    def begin_removing(self, connection: sa.Connection) -> None:
        """All writers take turns already."""

    def listed(self, texts: Any) -> Any:
        return sa.func.json_each(texts).table_valued("value")

    def scrub(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise LogUnavailable("A reader still holds the old pages. Run this again.")

    def cause(self, error: Any) -> str | None:
        return str(error) if isinstance(error, sqlite3.Error) else None

    def close(self) -> None:
        self.engine.dispose()
        self._lock.close()


class LogMoved(LogUnavailable):
    """A SQLite log that is no longer the file at its path."""
