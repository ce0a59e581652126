"""Statements that every commit of decisions runs.

SQLAlchemy writes their SQL once. They then go straight to the driver, since its work on each run
costs several times what such a statement does.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from loanscore_app.log.database import Database, driver_of

_Values = Mapping[str, object]


def as_parameter(texts: Sequence[str] | Mapping[str, str]) -> str:
    """The value for the parameter of `Database.listed` or `Database.paired`."""
    return to_json(texts).decode()


class Prepared:
    """It decorates a function that builds a statement. Values are bound by name, as they are."""

    def __init__(self, build: Callable[[Database], Any]) -> None:
        self._build = build
        self._compiled: dict[str, tuple[str, dict[str, object]]] = {}
        """The SQL for each kind of database, and the constants that it binds."""

    def run(self, database: Database, connection: sa.Connection, values: _Values) -> list[Any]:
        """Give the statement's rows as plain tuples, if it has any."""
        dialect = database.dialect
        if dialect.name not in self._compiled:
            compiled = self._build(database).compile(dialect=dialect)
            self._compiled[dialect.name] = compiled.string, compiled.params
        text, constants = self._compiled[dialect.name]
        cursor = driver_of(connection).execute(text, {**constants, **values})
        return cursor.fetchall() if cursor.description else []

    def run_for_each(
        self, database: Database, connection: sa.Connection, rows: Sequence[_Values]
    ) -> None:
        for values in rows:
            self.run(database, connection, values)
