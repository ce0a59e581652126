"""Connections to the log, on SQLite or PostgreSQL. Every fault of either is a `LogUnavailable`."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from loanscore.errors import InvalidSetting
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.on_sqlite import Sqlite

if TYPE_CHECKING:
    from loanscore_app.log.on_postgres import Postgres

_LONG_WORK = 6 * 3600.0
"""The deadline, in seconds, of what reads or rewrites the whole log."""


class Database:
    def __init__(self, url: str, *, patience: float = 60, migrate: bool = True) -> None:
        """`patience` is the seconds that one transaction on PostgreSQL may take."""
        try:
            parsed = sa.make_url(url.replace("postgres://", "postgresql://", 1))
        except (sa.exc.ArgumentError, ValueError):
            parsed = sa.make_url("unknown://")
        self._backend: Sqlite | Postgres
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            self._backend = Sqlite(parsed)
        elif parsed.get_backend_name() == "postgresql":
            from loanscore_app.log import on_postgres

            self._backend = on_postgres.Postgres(parsed, patience)
        else:
            raise InvalidSetting(
                "LOANSCORE_DATABASE_URL must be like sqlite:///decisions.sqlite or "
                "postgresql://user:password@host/database."
            )
        self.name, self.file = parsed.render_as_string(hide_password=True), self._backend.file
        self._patience, self._may_migrate = patience, migrate
        self._ready, self._opening = False, threading.Lock()

    @property
    def exists(self) -> bool:
        """False for a SQLite log whose file has not been made."""
        return not self.file or self.file.exists()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._guarded(self._patience), self._backend.engine.connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """All reads see the log as it is at the first."""
        with self._guarded(_LONG_WORK), self._backend.engine.connect() as connection:
            connection.exec_driver_sql(self._backend.snapshot)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        backend = self._backend
        with (
            self._guarded(self._patience),
            backend.exclusive(),
            backend.engine.begin() as connection,
        ):
            backend.begin_writing(connection)
            yield connection

    @contextmanager
    def removing(self) -> Iterator[sa.Connection]:
        """A transaction that erases, purges or restores. No two of these run at once."""
        with self.writing() as connection:
            self._backend.begin_removing(connection)
            yield connection

    def insert(self, table: sa.Table) -> Any:
        """An insert that can be told what to do on a conflict."""
        return self._backend.insert(table)

    def upsert(self, table: sa.Table, *, where: Any = None) -> Any:
        """An insert that replaces the row with the same key. With `where`, only if that holds."""
        insert = self.insert(table)
        changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        key = list(table.primary_key)
        return insert.on_conflict_do_update(index_elements=key, set_=changes, where=where)

    def is_among(self, column: sa.Column[str], texts: Sequence[str]) -> sa.ColumnElement[bool]:
        """Like SQL's IN, for any number of texts. A statement can hold only one of these."""
        return column.in_(sa.select(self.listed(texts).c.value))

    def listed(self, texts: Sequence[str]) -> Any:
        """Texts as a table of one column, `value`, from one JSON parameter named `texts`.

        That is far quicker than a parameter for each.
        """
        return self._backend.listed(sa.bindparam("texts", json.dumps(texts), sa.Text))

    def scrub(self) -> None:
        """Rewrite the files, so that they keep no trace of what was deleted."""
        backend = self._backend
        with self._guarded(_LONG_WORK), backend.exclusive(), backend.engine.connect() as connection:
            backend.scrub(connection.execution_options(isolation_level="AUTOCOMMIT"))

    def is_current(self) -> bool:
        """Of a SQLite log: whether it needs no migration. Asking does not migrate it."""
        from loanscore_app.log import migrating

        with self._backend.engine.connect() as connection:
            return migrating.is_current(connection)

    def copy_file(self, target: Path) -> None:
        """Copy a SQLite log as it is at this moment, whatever its revision."""
        with self._backend.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        target.chmod(0o600)

    def close(self) -> None:
        self._backend.close()

    @contextmanager
    def _guarded(self, seconds: float) -> Iterator[None]:
        try:
            if not self._ready:
                self._open()
            with self._backend.guard(seconds):
                yield
        except (
            sa.exc.SQLAlchemyError,
            self._backend.driver_error,
            OSError,
            LogUnavailable,
        ) as error:
            if self._backend.recover(error):
                self._ready = False
            if isinstance(error, LogUnavailable):
                raise LogUnavailable(str(error)) from None
            cause = getattr(error, "orig", None) or error
            what = self._backend.cause(cause) or getattr(cause, "strerror", type(cause).__name__)
            raise LogUnavailable(
                f"The decision log is unavailable ({what}). Check its disk, or its server and "
                "LOANSCORE_DATABASE_URL, then try again."
            ) from None

    def _open(self) -> None:
        from loanscore_app.log import migrating

        backend = self._backend
        if not self._opening.acquire(timeout=self._patience):
            raise LogUnavailable("The decision log is still being opened or migrated.")
        try:
            if self._ready:
                return
            backend.prepare()
            with (
                backend.guard(self._patience),
                backend.exclusive(),
                backend.engine.connect() as connection,
            ):
                current = migrating.is_current(connection)
            if not current and not self._may_migrate:
                raise LogUnavailable(
                    "The decision log is not up to date. Run: loanscore log migrate"
                )
            if not current:
                with (
                    backend.guard(_LONG_WORK),
                    backend.exclusive(),
                    backend.engine.begin() as connection,
                ):
                    connection.exec_driver_sql(backend.lock_for_migration)
                    migrating.upgrade(connection)
            backend.note_opened()
            self._ready = True
        finally:
            self._opening.release()
