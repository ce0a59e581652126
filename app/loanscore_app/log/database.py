"""Connections to the log, on SQLite or PostgreSQL. Every fault of either is a `LogUnavailable`."""

import copy
import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from loanscore.errors import InvalidSetting
from loanscore_app.errors import DamagedLog, LogUnavailable
from loanscore_app.log.on_sqlite import Sqlite, is_damage

if TYPE_CHECKING:
    from loanscore_app.log.on_postgres import Postgres

_LONG_WORK_SECONDS = 6 * 3600.0
"""The deadline of work that reads or rewrites the whole log."""
_PRODUCT = "loanscore_product"
"""Under this execution option, a connection says which product's log it was opened for."""


def own(connection: sa.Connection, table: sa.FromClause) -> sa.ColumnElement[bool]:
    """Selects the rows of the product that a connection was opened for, or else all rows."""
    product = connection.get_execution_options().get(_PRODUCT)
    return sa.true() if product is None else table.c.product == product


def driver_of(connection: sa.Connection) -> Any:
    """The connection of sqlite3 or psycopg that lies under one of SQLAlchemy's."""
    return connection.connection.dbapi_connection


class Database:
    """The whole log or, through `of`, one product's part of it.

    It connects, and makes or migrates the tables, only when it is first used.
    """

    def __init__(self, url: str, *, patience: float = 60, migrate: bool = True) -> None:
        """`patience` is the seconds that one transaction on PostgreSQL may take."""
        parsed = _parsed(url)
        self._backend = _backend_for(parsed, patience)
        self.name = parsed.render_as_string(hide_password=True)
        self.dialect = self._backend.dialect
        """It writes SQL whose parameters are bound by name."""
        self.file = self._backend.file
        """The SQLite file, or None on PostgreSQL."""
        self._patience = patience
        self._may_migrate = migrate
        self._opened = threading.Event()
        self._opening = threading.Lock()
        self.product: str | None = None
        """The product whose decisions it shows. With None, it shows those of all."""

    def of(self, product: str | None) -> "Database":
        """The same log as one product sees it. The two share their connections."""
        view = copy.copy(self)
        view.product = product
        return view

    @property
    def exists(self) -> bool:
        """False for a SQLite log whose file has not been made."""
        return not self.file or self.file.exists()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement sees the log as it is when that statement runs."""
        with self._guarded(self._patience), self._backend.engine.connect() as connection:
            yield self._for_product(connection)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every statement sees the log as it was when the first one ran."""
        with self._guarded(_LONG_WORK_SECONDS), self._backend.engine.connect() as connection:
            connection.exec_driver_sql(self._backend.begin_snapshot)
            yield self._for_product(connection)

    @contextmanager
    def writing(self, *, singles: bool = False) -> Iterator[sa.Connection]:
        """One transaction, which is durable when the block ends.

        Pass `singles` if the transaction logs single decisions. SQLite then makes checkpoints less
        often, which suits many small commits. On PostgreSQL it changes nothing.
        """
        with (
            self._guarded(self._patience),
            self._backend.to_write_on(singles=singles) as connection,
        ):
            driver = driver_of(connection)
            try:
                yield self._for_product(connection)
                driver.commit()
            except BaseException:
                with suppress(self._backend.driver_error):
                    driver.rollback()
                raise

    @contextmanager
    def removing(self) -> Iterator[sa.Connection]:
        """A transaction that erases, purges, restores or changes loans. No two run at once."""
        with self.writing() as connection:
            self._backend.begin_removing(connection)
            yield connection

    def insert(self, table: sa.Table) -> Any:
        """An insert that can be told what to do on a conflict."""
        return self._backend.insert(table)

    def upsert(self, table: sa.Table, *, where: Any = None) -> Any:
        """An insert that replaces the row with the same key. With `where`, only if that holds."""
        insert = self.insert(table)
        other_columns = [column.name for column in table.columns if not column.primary_key]
        changes = {name: insert.excluded[name] for name in other_columns}
        key = list(table.primary_key)
        return insert.on_conflict_do_update(index_elements=key, set_=changes, where=where)

    def is_among(self, column: sa.Column[str], texts: Sequence[str]) -> sa.ColumnElement[bool]:
        """Like SQL's IN, for any number of texts. A statement can hold only one of these."""
        return column.in_(sa.select(self.listed(texts).c.value))

    def listed(self, texts: Sequence[str]) -> Any:
        """Texts as a table of one column, `value`.

        They are sent as one JSON parameter named `texts`, which is far quicker than one for each.
        """
        return self._backend.listed(sa.bindparam("texts", json.dumps(texts), sa.Text))

    def paired(self) -> Any:
        """A table with the columns `key` and `value`, from a JSON object of texts named `pairs`."""
        return self._backend.paired(sa.bindparam("pairs", type_=sa.Text))

    def lock_applications(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """Let nobody else decide or rule under these ids' keys until the transaction ends."""
        self._backend.lock_applications(connection, names)

    def scrub(self) -> None:
        """Rewrite the files, so that they keep no trace of what was deleted."""
        backend = self._backend
        with (
            self._guarded(_LONG_WORK_SECONDS),
            backend.exclusive(),
            backend.engine.connect() as connection,
        ):
            backend.scrub(connection.execution_options(isolation_level="AUTOCOMMIT"))

    def require_sound_file(self) -> None:
        """Read every page of a SQLite log, and raise if one is damaged. It migrates nothing."""
        if self.file and self.file.exists():
            with self._faults_named(), self._backend.engine.connect() as connection:
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise DamagedLog(self.file)

    def is_current(self) -> bool:
        """Whether the log needs no migration. Asking does not migrate it."""
        from loanscore_app.log import migrating

        with self._faults_named(), self._backend.engine.connect() as connection:
            return migrating.is_current(connection)

    def copy_file(self, target: Path) -> None:
        """Copy a SQLite log as it is at this moment, whatever its revision."""
        with self._faults_named(), self._backend.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        target.chmod(0o600)

    def close(self) -> None:
        self._backend.close()

    def _for_product(self, connection: sa.Connection) -> sa.Connection:
        options: dict[str, Any] = {_PRODUCT: self.product}
        if connection.get_execution_options().get(_PRODUCT) == self.product:
            return connection
        return connection.execution_options(**options)

    @contextmanager
    def _guarded(self, seconds: float) -> Iterator[None]:
        """Open the log if need be, and give the block this long."""
        try:
            if not self._opened.is_set():
                self._open()
            with self._backend.guard(seconds):
                yield
        except self._faults as error:
            if self._backend.recover(error):
                self._opened.clear()
            raise self._named(error) from None

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            raise self._named(error) from None

    @property
    def _faults(self) -> tuple[type[Exception], ...]:
        return sa.exc.SQLAlchemyError, self._backend.driver_error, OSError, LogUnavailable

    def _named(self, error: Exception) -> LogUnavailable:
        """The fault in words that give its remedy, and that quote no applicant's value."""
        if isinstance(error, DamagedLog):
            return error
        if isinstance(error, LogUnavailable):
            # A new one is made, so that another log's guard does not take the fault for its own.
            return LogUnavailable(str(error))
        cause = getattr(error, "orig", None) or error
        if self.file and is_damage(cause):
            return DamagedLog(self.file)
        what = self._backend.cause(cause) or getattr(cause, "strerror", type(cause).__name__)
        return LogUnavailable(
            f"The decision log is unavailable ({what}). Check its disk, or its server and "
            "LOANSCORE_DATABASE_URL, then try again."
        )

    def _open(self) -> None:
        if not self._opening.acquire(timeout=self._patience):
            raise LogUnavailable("The decision log is still being opened or migrated.")
        try:
            # Another thread may have opened it while this one waited.
            if not self._opened.is_set():
                self._backend.prepare()
                self._bring_up_to_date()
                self._backend.note_opened()
                self._opened.set()
        finally:
            self._opening.release()
        # That module needs this one, and so cannot be imported before it.
        from loanscore_app.log.loans.older_outcomes import take_in_older_outcomes

        take_in_older_outcomes(self)

    def _bring_up_to_date(self) -> None:
        # Alembic is slow to import, and commands that never open the log do not need it.
        from loanscore_app.log import migrating

        backend = self._backend
        with (
            backend.guard(self._patience),
            backend.exclusive(),
            backend.engine.connect() as connection,
        ):
            if migrating.is_current(connection):
                return
        if not self._may_migrate:
            raise LogUnavailable("The decision log is not up to date. Run: loanscore log migrate")
        with (
            backend.guard(_LONG_WORK_SECONDS),
            backend.exclusive(),
            backend.engine.begin() as connection,
        ):
            connection.exec_driver_sql(backend.lock_for_migration)
            migrating.upgrade(connection)


def _parsed(url: str) -> sa.URL:
    try:
        # Many hosts give out URLs with the shorter name, which SQLAlchemy no longer knows.
        return sa.make_url(url.replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        raise _unusable_url() from None


def _backend_for(url: sa.URL, patience: float) -> "Sqlite | Postgres":
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(url)
    if url.get_backend_name() == "postgresql":
        # Its driver is slow to import.
        from loanscore_app.log.on_postgres import Postgres

        return Postgres(url, patience)
    raise _unusable_url()


def _unusable_url() -> InvalidSetting:
    return InvalidSetting(
        "LOANSCORE_DATABASE_URL must be like sqlite:///decisions.sqlite or "
        "postgresql://user:password@host/database."
    )
