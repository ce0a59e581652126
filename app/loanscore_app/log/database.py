"""Connections to SQLite or PostgreSQL, with all that differs between the two."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from loanscore.errors import InvalidSetting
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.write_lock import WriteLock

_WAIT_SECONDS = 10


class Database:
    """On SQLite, writers of all processes take turns under a file lock.

    Releases before 3.51.3 can lose commits when a write races another connection's checkpoint.
    Checkpoints run inside COMMIT, so under the lock that race cannot happen.
    """

    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url.replace("postgres://", "postgresql://", 1))
        except (sa.exc.ArgumentError, ValueError):
            parsed = sa.make_url("unknown://")
        self.file: Path | None = None
        self._migrated = False
        self._migrating = threading.Lock()
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            self.file = Path(str(parsed.database))
            self._write_lock = WriteLock(f"{self.file}.lock", _WAIT_SECONDS)
            options: dict[str, Any] = {"timeout": _WAIT_SECONDS}
        elif parsed.get_backend_name() == "postgresql":
            parsed = parsed.set(drivername="postgresql+psycopg")
            options = {
                "connect_timeout": 5,
                "tcp_user_timeout": 1000 * _WAIT_SECONDS,
                "options": f"-c lock_timeout={_WAIT_SECONDS}s {parsed.query.get('options', '')}",
            }
        else:
            raise InvalidSetting(
                "LOANSCORE_DATABASE_URL must be like sqlite:///decisions.sqlite or "
                "postgresql://user:password@host/database."
            )
        self.name = parsed.render_as_string(hide_password=True)
        self._engine = sa.create_engine(
            parsed, connect_args=options, hide_parameters=True, pool_pre_ping=not self.file
        )
        sa.event.listen(self._engine, "connect", self._configure)

    def _configure(self, connection: Any, record: Any) -> None:
        if self.file:
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
                connection.execute(f"PRAGMA {pragma}")
        else:  # A server that was tuned for speed must still not acknowledge what it may lose.
            connection.execute(
                "SELECT set_config('synchronous_commit', 'on', false) "
                "WHERE current_setting('synchronous_commit') = 'off'"
            )
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._guarded(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        with self._guarded(), self._exclusive(), self._engine.begin() as connection:
            yield connection

    def insert(self, table: sa.Table) -> Any:
        """An insert that can be told what to do on a conflict."""
        return (sqlite if self.file else postgresql).insert(table)

    def upsert(self, table: sa.Table) -> Any:
        insert = self.insert(table)
        changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)

    def listed(self, texts: Sequence[str]) -> Any:
        """Texts as a table of one column, `value`, from one JSON parameter named `texts`.

        That is far quicker than a parameter for each.
        """
        array = sa.bindparam("texts", json.dumps(texts), sa.Text)
        if self.file:
            return sa.func.json_each(array).table_valued("value")
        return sa.func.json_array_elements_text(sa.cast(array, sa.JSON)).table_valued("value")

    def scrub(self) -> None:
        """Rewrite the files, so that they keep no trace of what was deleted."""
        with self._guarded(), self._exclusive(), self._engine.connect() as connection:
            connection = connection.execution_options(isolation_level="AUTOCOMMIT")
            # PostgreSQL's statistics quote sample values, so they are gathered afresh.
            tables = "" if self.file else " ANALYZE entries, applicants, outcomes, requests"
            connection.exec_driver_sql(f"VACUUM{tables}")
            if self.file and connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise LogUnavailable("A reader still holds the old pages. Run this again.")

    def close(self) -> None:
        self._engine.dispose()
        if self.file:
            self._write_lock.close()

    def _exclusive(self) -> AbstractContextManager[object]:
        return self._write_lock.take() if self.file else nullcontext()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            if not self._migrated:
                self._migrate()
            yield
        except (sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
            # Only the kind of fault is shown: PostgreSQL's own text may quote an applicant's id.
            cause = getattr(error, "orig", None) or error
            what = cause if isinstance(cause, sqlite3.Error) else getattr(cause, "strerror", None)
            raise LogUnavailable(
                f"The decision log is unavailable ({what or type(cause).__name__}). Check "
                "its disk, "
                "or its server and LOANSCORE_DATABASE_URL, then try again."
            ) from None

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        if self.file and not self.file.exists():
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._migrating, self._exclusive():
            if self._migrated:
                return
            if self.file and not self.file.exists():
                self.file.touch(mode=0o600)
            with self._engine.begin() as connection:
                lock = "BEGIN IMMEDIATE" if self.file else "SELECT pg_advisory_xact_lock(7011)"
                connection.exec_driver_sql(lock)
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "loanscore_app.log:migrations")
                try:
                    command.upgrade(config, "head")
                except CommandError:
                    raise LogUnavailable(
                        "A later release wrote this log. Upgrade loanscore."
                    ) from None
            self._migrated = True
