"""A version's inputs, and the conversion of applications into rows of floats."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.names import match_names, suggestion
from loanscore.schema.applications import Application, Applications, Identifier, Inputs
from loanscore.schema.columns import Column, parse_column, table_notation
from loanscore.schema.dates import DAYS_IN_MONTH, iso_date
from loanscore.schema.fields import AmbiguousValue, DateField, Field, Notation, is_blank
from loanscore.tables.sheet import Sheet

_IDENTIFIER = r"[^\x00-\x1f]{0,200}"
_IDENTIFIER_FAULT = "must be one line of text or a number, of at most 200 characters"
_is_identifier = re.compile(_IDENTIFIER).fullmatch
_Block = TypeVar("_Block", bound=Sheet | Sequence[object])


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

    def parse(self, sent: Sheet | Sequence[object], extra: Sequence[str] = ()) -> Applications:
        """A table, or a list of JSON objects. `extra` names other fields to keep in `inputs`."""
        return (
            self.parse_sheet(sent, extra)
            if isinstance(sent, Sheet)
            else self._parse_list(sent, extra)
        )

    def parse_one(self, application: object) -> Applications:
        """One JSON object. A fault in it is raised."""
        return self.gather([self.parse_row(application)])

    def gather(self, parsed: Sequence[Application]) -> Applications:
        X = self.stack([one.row for one in parsed])
        return Applications(X, [one.id for one in parsed], [one.inputs for one in parsed], {})

    def stack(self, rows: Sequence[list[float]]) -> Floats:
        return self.count_back(np.array(rows, np.float64).reshape(-1, len(self.fields)))

    def parse_row(self, application: object, extra: Sequence[str] = ()) -> Application:
        if not isinstance(application, dict):
            raise InvalidApplication({"application": "must be a JSON object of named fields"})
        try:
            inputs = {name: application[name] for name in self.names}
            row = [parse(inputs[name]) for name, parse in self._parsers]
        except (KeyError, ValueError):
            inputs, row = self._parse_slowly(application)
        for name in extra:
            if name in application:
                inputs[name] = application[name]
        return Application(row, self.identifier(application), inputs)

    def _parse_slowly(self, application: Mapping[str, Any]) -> tuple[Inputs, list[float]]:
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

    def identifier(self, application: Mapping[str, Any]) -> Identifier:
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

    def parse_sheet(self, sheet: Sheet, extra: Sequence[str] = ()) -> Applications:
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
        X = np.empty((len(self.fields), len(sheet)))
        faults: dict[int, list[str]] = {}
        notations, ambiguous = [], list(sheet.faults)
        for at, (field, column) in enumerate(columns):
            parsed = parse_column(field, column, notation)
            X[at] = parsed.values
            notations.append(parsed.notation)
            for row, fault in parsed.faults.items():
                faults.setdefault(row, []).append(f"{field.name}: {fault}")
                ambiguous += [row] * isinstance(fault, AmbiguousValue)
        ids = pa.nulls(len(sheet), pa.string())
        if id_name := next((found[name] for name in self.id_names if name in found), None):
            ids = pc.cast(sheet.table[id_name], pa.string()).combine_chunks()
            sound = pc.match_substring_regex(ids, f"^{_IDENTIFIER}$")
            for row in pc.indices_nonzero(pc.invert(sound)).to_pylist():
                faults.setdefault(row, []).append(f"{id_name}: {_IDENTIFIER_FAULT}")
            ids = pc.if_else(sound, ids, None)
        errors = {row: "; ".join(texts) for row, texts in faults.items()} | sheet.faults
        X = self.count_back(np.ascontiguousarray(X.T))
        others = [name for name in extra if name not in self.names]
        for name, column_name in match_names(others, present).items():
            inputs = inputs.append_column(name, sheet.table[column_name])
        return Applications(X, ids, inputs, errors, tuple(notations), min(ambiguous, default=None))

    def parse_blocks(
        self, blocks: Iterable[_Block], extra: Sequence[str] = ()
    ) -> Iterator[tuple[_Block, Applications]]:
        """One file's or request's blocks. The notation that one proves holds for the later ones."""
        known = Notation()
        for block in blocks:
            sent: Sheet | Sequence[object] = block
            if isinstance(sent, Sheet):
                given = sent.notation
                day_first = known.day_first if given.day_first is None else given.day_first
                sent = replace(sent, notation=Notation(given.decimal or known.decimal, day_first))
            applications = self.parse(sent, extra)
            yield block, applications
            marks = {notation.decimal for notation in applications.notations}
            orders = {notation.day_first for notation in applications.notations} - {None}
            known = Notation(
                "," if "," in marks else None, orders.pop() if len(orders) == 1 else None
            )

    def _parse_list(self, items: Sequence[object], extra: Sequence[str]) -> Applications:
        parsed, errors = [], {}
        for at, item in enumerate(items):
            try:
                parsed.append(self.parse_row(item, extra))
            except InvalidApplication as error:
                errors[at], identifier = str(error), None
                with suppress(InvalidApplication):
                    identifier = self.identifier(item) if isinstance(item, dict) else None
                parsed.append(Application([np.nan] * len(self.fields), identifier, {}))
        return self.gather(parsed)._replace(errors=errors)

    def parse_again(self, inputs: Mapping[str, Any], notations: Sequence[Notation]) -> list[float]:
        """One row of a table, read as it was among the other rows."""
        cells = [inputs[name] for name in self.names]
        return [
            field.parse(None if cell is None or is_blank(str(cell)) else cell, notation)
            for field, cell, notation in zip(self.fields, cells, notations, strict=True)
        ]

    def count_back(self, X: Floats) -> Floats:
        """Turn each date, in place, into the months before the loan's own."""
        if self._dates and self.loan_date:
            own = X[:, self.names.index(self.loan_date)].copy()
            for at in self._dates:
                X[:, at] = (own - X[:, at]) / DAYS_IN_MONTH
        return X

    def example(self) -> Inputs:
        """An application made of typical values, which is no borrower's."""
        own = next((field.typical for field in self.fields if field.name == self.loan_date), 0.0)
        example: Inputs = {}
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
