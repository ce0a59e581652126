"""A version's inputs, and the conversion of applications into rows of floats."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.names import match_names, suggestion
from loanscore.schema.columns import Column, parse_column, table_notation
from loanscore.schema.dates import DAYS_IN_MONTH, iso_date
from loanscore.schema.fields import AmbiguousValue, DateField, Field, Notation, is_blank
from loanscore.tables.sheet import Sheet

_IDENTIFIER = r"[^\x00-\x1f]{0,200}"
_IDENTIFIER_FAULT = "must be one line of text or a number, of at most 200 characters"
_is_identifier = re.compile(_IDENTIFIER).fullmatch


@dataclass(frozen=True)
class Applications:
    """Parsed applications. A row with an error has gaps in `X`, and must not be answered."""

    X: Floats
    errors: dict[int, str]
    ids: pa.Array | None = None
    inputs: pa.Table | None = None
    """A table's cells as they were sent, under the schema's names."""
    notations: tuple[Notation, ...] = ()
    """What each input's cells were read under."""
    ambiguous: int | None = None
    """The first row whose error is the whole file's, in that an option would settle it."""


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    id_column: str | None = None
    loan_date: str | None = None
    """The input that the other dates are counted back from. It is not itself scored."""

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def id_names(self) -> list[str]:
        """The keys that may carry an application's identifier, in order of preference."""
        wanted = dict.fromkeys([self.id_column or "id", "id"])
        return [name for name in wanted if name not in self.names]

    @cached_property
    def _dates(self) -> list[int]:
        return [at for at, field in enumerate(self.fields) if isinstance(field, DateField)]

    @cached_property
    def _parsers(self) -> list[tuple[str, Any]]:
        return [(field.name, field.parse) for field in self.fields]

    def parse_one(self, application: object) -> tuple[Floats, dict[str, Any]]:
        """One JSON object as an array of shape (1, inputs), and its inputs as they were sent."""
        row, inputs = self.parse_row(application)
        return self.stack([row]), inputs

    def stack(self, rows: Sequence[list[float]]) -> Floats:
        """Rows from `parse_row` as an array of shape (rows, inputs)."""
        return self.count_back(np.array(rows, np.float64).reshape(-1, len(self.fields)))

    def parse_row(self, application: object) -> tuple[list[float], dict[str, Any]]:
        if not isinstance(application, dict):
            raise InvalidApplication({"application": "must be a JSON object of named fields"})
        try:
            inputs = {name: application[name] for name in self.names}
            row = [parse(inputs[name]) for name, parse in self._parsers]
        except (KeyError, ValueError):
            inputs, row = self._parse_slowly(application)
        return row, inputs

    def _parse_slowly(self, application: Mapping[str, Any]) -> tuple[dict[str, Any], list[float]]:
        """Accept variants of the names, and report every fault at once."""
        keys = match_names(self.names, application)
        spare = application.keys() - keys.values()
        faults, row = {}, []
        for name, parse in self._parsers:
            if name not in keys:
                faults[name] = f"is absent{suggestion(name, spare)}; send null for a gap"
                continue
            try:
                row.append(parse(application[keys[name]]))
            except ValueError as fault:
                faults[name] = str(fault)
        if faults:
            raise InvalidApplication(faults)
        return {name: application[key] for name, key in keys.items()}, row

    def identifier(self, application: Mapping[str, Any]) -> str | int | float | None:
        """The application's own identifier, unchanged."""
        for name in (*self.id_names, "ID", "Id"):
            value = application.get(name)
            if value is None or name in self.names:
                continue
            finite = type(value) is float and abs(value) < float("inf")
            if (finite or type(value) in (str, int)) and _is_identifier(str(value)):
                return value  # type: ignore[no-any-return]
            raise InvalidApplication({name: _IDENTIFIER_FAULT})
        return None

    def parse_sheet(self, sheet: Sheet) -> Applications:
        present = sheet.table.column_names
        found = match_names([*self.names, *self.id_names], present)
        if absent := [name for name in self.names if name not in found]:
            spare = set(present) - set(found.values())
            listed = ", ".join(f"{name!r}{suggestion(name, spare)}" for name in absent)
            raise UnreadableTable(
                f"{sheet.source} lacks the column {listed}. Add it; its cells may be empty."
            )
        inputs = pa.table({name: sheet.table[found[name]] for name in self.names})
        columns = [(field, Column(inputs[field.name])) for field in self.fields]
        notation = table_notation(columns, sheet.notation)
        X = np.empty((len(self.fields), sheet.rows))
        faults: dict[int, list[str]] = {}
        notations, ambiguous = [], list(sheet.faults)
        for at, (field, column) in enumerate(columns):
            parsed = parse_column(field, column, notation)
            X[at] = parsed.values
            notations.append(parsed.notation)
            for row, fault in parsed.faults.items():
                faults.setdefault(row, []).append(f"{field.name}: {fault}")
                ambiguous += [row] * isinstance(fault, AmbiguousValue)
        ids = None
        if id_name := next((found[name] for name in self.id_names if name in found), None):
            ids = pc.cast(sheet.table[id_name], pa.string()).combine_chunks()
            sound = pc.match_substring_regex(ids, f"^{_IDENTIFIER}$")
            for row in pc.indices_nonzero(pc.invert(sound)).to_pylist():
                faults.setdefault(row, []).append(f"{id_name}: {_IDENTIFIER_FAULT}")
            ids = pc.if_else(sound, ids, None)
        errors = {row: "; ".join(texts) for row, texts in faults.items()} | sheet.faults
        X = self.count_back(np.ascontiguousarray(X.T))
        return Applications(X, errors, ids, inputs, tuple(notations), min(ambiguous, default=None))

    def parse_blocks(self, blocks: Iterable[Sheet]) -> Iterator[tuple[Sheet, Applications]]:
        """One file's blocks. What an early one proves of its notation holds for the later."""
        known = Notation()
        for sheet in blocks:
            given = sheet.notation
            day_first = known.day_first if given.day_first is None else given.day_first
            sheet = replace(sheet, notation=Notation(given.decimal or known.decimal, day_first))
            applications = self.parse_sheet(sheet)
            yield sheet, applications
            marks = {notation.decimal for notation in applications.notations}
            orders = {notation.day_first for notation in applications.notations} - {None}
            known = Notation(
                "," if "," in marks else None, orders.pop() if len(orders) == 1 else None
            )

    def parse_many(self, items: Sequence[object]) -> Applications:
        rows, errors = [], {}
        for at, item in enumerate(items):
            try:
                rows.append(self.parse_row(item)[0])
            except InvalidApplication as error:
                rows.append([np.nan] * len(self.fields))
                errors[at] = str(error)
        return Applications(self.stack(rows), errors)

    def parse_again(self, inputs: Mapping[str, Any], notations: Sequence[Notation]) -> Floats:
        """One row of a table, read as it was among the other rows."""
        cells = [inputs[name] for name in self.names]
        row = [
            field.parse(None if cell is None or is_blank(str(cell)) else cell, notation)
            for field, cell, notation in zip(self.fields, cells, notations, strict=True)
        ]
        return self.stack([row])

    def count_back(self, X: Floats) -> Floats:
        """Turn each date, in place, into the months before the loan's own."""
        if self._dates and self.loan_date:
            own = X[:, self.names.index(self.loan_date)].copy()
            for at in self._dates:
                X[:, at] = (own - X[:, at]) / DAYS_IN_MONTH
        return X

    def example(self) -> dict[str, Any]:
        """An application made of typical values, which is no borrower's."""
        own = next((field.typical for field in self.fields if field.name == self.loan_date), 0.0)
        example: dict[str, Any] = {}
        for field in self.fields:
            if isinstance(field, DateField):
                months = 0.0 if field.name == self.loan_date else field.typical
                example[field.name] = iso_date(own - months * DAYS_IN_MONTH)
            else:
                example[field.name] = field.example()
        return example

    def only(self, names: Sequence[str]) -> "Schema":
        fields = tuple(field for field in self.fields if field.name in names)
        return Schema(fields, self.id_column, self.loan_date if self.loan_date in names else None)
