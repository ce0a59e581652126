"""Bring the log's tables up to date, with Alembic."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from loanscore_app.errors import LogUnavailable

VERSION_TABLE = "loanscore_version"
"""Alembic's usual table may be another project's, in the same database."""
_USUAL_TABLE = "alembic_version"


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    known = [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision and revision not in known:
        raise LogUnavailable("A later release wrote this log. Upgrade loanscore.")
    return revision == known[0]


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    """The caller holds a lock, and commits."""
    present = set(sa.inspect(connection).get_table_names())
    # Up to revision 3, the log kept its own revision in the usual table.
    if (
        VERSION_TABLE not in present
        and {_USUAL_TABLE, "applicants", "tallies", "shadows"} <= present
    ):
        connection.exec_driver_sql(f"ALTER TABLE {_USUAL_TABLE} RENAME TO {VERSION_TABLE}")
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(
                f"ALTER INDEX {_USUAL_TABLE}_pkc RENAME TO {VERSION_TABLE}_pkc"
            )
    if not is_current(connection):
        command.upgrade(_config(connection), revision)


def _config(connection: sa.Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "loanscore_app.log:migrations")
    return config
