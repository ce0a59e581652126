"""The log in a SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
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
_WAIT_SECONDS = 10
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON")
_CHECKPOINT_PAGES = 1000
"""A checkpoint copies these pages while every request waits, so it should be short."""
_CHECKPOINT_PAGES_FOR_SINGLES = 4000
"""Single decisions change the same pages again and again, and a checkpoint copies each once."""


class Sqlite:
    """Writers of all processes take turns under a file lock.

    Releases before 3.51.3 can lose commits when a write races another connection's checkpoint.
    Checkpoints run inside COMMIT, so under the lock that race cannot happen.
    """

    insert = staticmethod(sqlite.insert)
    dialect: sa.Dialect = sqlite.dialect(paramstyle="named")
    lock_for_migration = "BEGIN IMMEDIATE"
    begin_snapshot = "BEGIN"
    driver_error = sqlite3.Error

    def __init__(self, url: sa.URL) -> None:
        if sqlite3.sqlite_version_info < _LEAST_SQLITE:
            raise InvalidSetting(
                "The log needs SQLite 3.35 or later, and this Python has "
                f"{sqlite3.sqlite_version}. Use another Python, or PostgreSQL."
            )
        self.file = Path(str(url.database))
        self._lock_file = Path(f"{self.file}.lock")
        self._companions = [f"{self.file}-wal", f"{self.file}-shm"]
        """The write-ahead log and its index, which belong to one database file and fit no other."""
        self._paths = [str(self.file), *self._companions, str(self._lock_file)]
        self._opened: dict[str, int | None] | None = None
        """The inode that each of the paths had when the log was opened."""
        self._lock = WriteLock(str(self._lock_file), _WAIT_SECONDS)
        self._writers: sa.Connection | None = None
        """The connection on which this process writes."""
        self._using_the_writers = threading.Lock()
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": _WAIT_SECONDS},
            hide_parameters=True,
            pool_timeout=_WAIT_SECONDS,
            # A connection's cache of pages is lost whenever another has written.
            pool_use_lifo=True,
        )
        sa.event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, record: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    def prepare(self) -> None:
        """Make the folder and the file, private to the user who runs the service."""
        if not self.file.parent.exists():
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            hand_over(self.file.parent, self.file.parent.parent)
        with self._lock.take():
            if not self.file.exists():
                self.file.touch(mode=0o600)
                hand_over(self.file, self.file.parent)
            hand_over(self._lock_file, self.file)

    def note_opened(self) -> None:
        self._opened = self._inodes()

    def _inodes(self) -> dict[str, int | None]:
        inodes: dict[str, int | None] = {}
        for path in self._paths:
            try:
                # Every commit comes through here, and pathlib would be slower.
                inodes[path] = os.stat(path).st_ino  # noqa: PTH116
            except FileNotFoundError:
                inodes[path] = None
        return inodes

    @contextmanager
    def guard(self, seconds: float) -> Iterator[None]:
        """Fail if the file has moved, since what is committed to it would then be lost.

        SQLite has its own limit on waiting, so `seconds` is not needed here.
        """
        self._require_in_place()
        yield
        self._require_in_place()

    def _require_in_place(self) -> None:
        opened = self._opened
        if opened and self._inodes() != opened:
            raise LogMoved("The decision log's file was removed or replaced. Try again.")

    def recover(self, error: Exception) -> bool:
        """Let go of a file that has moved. Returns whether the log must be opened afresh."""
        opened = self._opened
        if not (isinstance(error, LogMoved) and opened):
            return False
        self._opened = None
        with suppress(sa.exc.SQLAlchemyError, sqlite3.Error, OSError), self._lock.take():
            # An idle connection still has the old file open, and can move its last commits into it.
            with self._using_the_writers:
                self._give_back_the_writers()
            if self.engine.pool.checkedin():  # type: ignore[attr-defined]
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            # The old file's companions would spoil a new file at this path.
            inodes = self._inodes()
            for path in self._companions:
                if inodes[path] and inodes[path] == opened[path]:
                    Path(path).unlink()
        self.close()
        return True

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lock.take()

    @contextmanager
    def to_write_on(self, *, singles: bool) -> Iterator[sa.Connection]:
        """Writers take turns, so they share one connection. Asking the pool would slow each."""
        with self._lock.take(), self._using_the_writers:
            if self._writers is None or self._writers.invalidated:
                self._writers = self.engine.connect()
            pages = _CHECKPOINT_PAGES_FOR_SINGLES if singles else _CHECKPOINT_PAGES
            if self._writers.info.get("checkpoint_pages") != pages:
                self._writers.exec_driver_sql(f"PRAGMA wal_autocheckpoint={pages}").close()
                self._writers.info["checkpoint_pages"] = pages
            yield self._writers

    def _give_back_the_writers(self) -> None:
        connection, self._writers = self._writers, None
        if connection is not None:
            with suppress(sa.exc.SQLAlchemyError):
                connection.close()

    def begin_removing(self, connection: sa.Connection) -> None:
        """All writers take turns already."""

    def lock_applications(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """All writers take turns already."""

    def paired(self, pairs: Any) -> Any:
        return sa.func.json_each(pairs).table_valued("key", "value")

    def listed(self, texts: Any) -> Any:
        return sa.func.json_each(texts).table_valued("value")

    def scrub(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("VACUUM")
        was_blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if was_blocked:
            raise LogUnavailable(
                "Another process is still reading the log, so the deleted rows are not yet "
                "wiped from its file. Run this command again."
            )

    def cause(self, error: Any) -> str | None:
        return str(error) if isinstance(error, sqlite3.Error) else None

    def close(self) -> None:
        with self._using_the_writers:
            self._give_back_the_writers()
            self.engine.dispose()
        self._lock.close()


def is_damage(error: object) -> bool:
    """Whether SQLite has found its file to be corrupt, or to be no database at all."""
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


class LogMoved(LogUnavailable):
    """A SQLite log that is no longer the file at its path."""
