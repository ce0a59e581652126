"""The log on a PostgreSQL server."""

import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from loanscore_app.errors import LogUnavailable
from loanscore_app.log.deadlines import Deadlines

_MIGRATION_LOCK = 7011
_REMOVAL_LOCK = 7013
"""The numbers of two advisory locks. The triggers on outcomes use 7012."""
_APPLICATION_LOCKS = 2048
"""Applications share this many locks, since a server has room for only a few thousand."""
_LOCK_APPLICATIONS = (
    "SELECT set_config('idle_in_transaction_session_timeout', %s, true), "
    "count(pg_advisory_xact_lock(7014, number)) FROM unnest(%s::integer[]) AS number"
)
"""The timeout makes the server take the locks back from a replica that has stalled."""
_LONGEST_CONNECTING_SECONDS = 5
_LONGEST_IDLE = 1.0
"""Seconds. A connection that has rested longer is tried before it is trusted."""
_PLAIN_STATES = ("08", "25", "28", "3D", "3F", "42", "53", "55", "57", "58")
"""Classes of SQLSTATE whose messages never quote a value."""


class Postgres:
    """What `Database` needs of PostgreSQL. `Sqlite` has the same members.

    It sets nothing for a session and prepares no statement, so any pooler may stand between.
    """

    insert = staticmethod(postgresql.insert)
    lock_for_migration = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
    begin_snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    driver_error = psycopg.Error
    file = None

    def __init__(self, url: sa.URL, patience: float) -> None:
        self._deadlines = Deadlines()
        self._patience_in_milliseconds = str(round(1000 * patience))
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={
                "connect_timeout": max(round(min(patience, _LONGEST_CONNECTING_SECONDS)), 1),
                "prepare_threshold": None,
            },
            isolation_level="READ COMMITTED",
            hide_parameters=True,
            pool_timeout=patience,
        )
        self.dialect: sa.Dialect = self.engine.dialect
        sa.event.listen(self.engine, "connect", self._connected, insert=True)
        sa.event.listen(self.engine, "checkout", self._taken)
        sa.event.listen(self.engine, "checkin", self._returned)

    def _connected(self, connection: Any, record: Any) -> None:
        self._deadlines.using(connection)

    def _taken(self, connection: Any, record: Any, proxy: Any) -> None:
        """Try a connection that is new or has rested, and learn whether its commits are synced."""
        self._deadlines.using(connection)
        is_new = "returned_at" not in record.info
        if not is_new and time.monotonic() - record.info["returned_at"] < _LONGEST_IDLE:
            return
        try:
            (setting,) = connection.execute("SHOW synchronous_commit").fetchone()
            connection.rollback()
        except psycopg.OperationalError as error:
            if is_new or self._deadlines.expired:
                raise
            # This makes the pool throw the stale connection away, and try a new one.
            raise sa.exc.DisconnectionError from error
        record.info["unsynced"] = setting == "off"

    def _returned(self, connection: Any, record: Any) -> None:
        self._deadlines.using(None)
        record.info["returned_at"] = time.monotonic()

    def prepare(self) -> None:
        """The server has its files already."""

    def note_opened(self) -> None:
        """The server's files cannot be moved from under it, so nothing is watched."""

    @contextmanager
    def guard(self, seconds: float) -> Iterator[None]:
        with self._deadlines.within(seconds) as wait:
            try:
                yield
            finally:
                # A commit that was cancelled while it waited for a standby looks like a success.
                if wait.expired:
                    raise LogUnavailable(
                        f"The decision log's server gave no answer in {seconds:g} seconds. It may "
                        "be stalled, or waiting for a lock or a standby."
                    ) from None

    def recover(self, error: Exception) -> bool:
        """Drop every connection, so that new ones see a server that has changed, as in a failover.

        Returns whether the log must be opened afresh, which it never must.
        """
        self.engine.dispose()
        return False

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def to_write_on(self, *, singles: bool) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            # A server that was tuned for speed must still not acknowledge what it may lose.
            if connection.info["unsynced"]:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = on")
            yield connection

    def begin_removing(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_REMOVAL_LOCK})")

    def lock_applications(self, connection: sa.Connection, names: Iterable[str]) -> None:
        # They are taken in one order, so that two workers cannot wait for each other.
        numbers = sorted({zlib.crc32(ascii(name).encode()) % _APPLICATION_LOCKS for name in names})
        as_array = "{" + ",".join(map(str, numbers)) + "}"
        driver: Any = connection.connection.dbapi_connection
        driver.execute(_LOCK_APPLICATIONS, (self._patience_in_milliseconds, as_array))

    def paired(self, pairs: Any) -> Any:
        return sa.func.json_each_text(sa.cast(pairs, sa.JSON)).table_valued("key", "value")

    def listed(self, texts: Any) -> Any:
        array = sa.cast(texts, sa.JSON)
        return sa.func.json_array_elements_text(array).table_valued("value")

    def scrub(self, connection: sa.Connection) -> None:
        # Statistics quote sample values, so they are gathered afresh. Parallel workers would need
        # more shared memory than a container has.
        connection.exec_driver_sql(
            "VACUUM (ANALYZE, PARALLEL 0) entries, applicants, outcomes, requests, reviews, "
            "withdrawals, notices, loans, loan_records"
        )

    def cause(self, error: Any) -> str | None:
        """PostgreSQL's own words, unless they could quote an applicant's id."""
        state = getattr(error, "sqlstate", None)
        if state and state[:2] in _PLAIN_STATES:
            return str(error.diag.message_primary)
        if state:
            return type(error).__name__
        if isinstance(error, psycopg.OperationalError):
            return str(error).partition("\n")[0]
        return None

    def close(self) -> None:
        self.engine.dispose()
        self._deadlines.close()
