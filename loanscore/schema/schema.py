"""A version's inputs, and the conversion of applications into rows of floats."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.json_text import RepeatedKeys
from loanscore.names import match_names, suggestion
from loanscore.schema import identifiers
from loanscore.schema.applications import Application, Applications, Inputs
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import DateField, Field
from loanscore.schema.flat_form import flattened, nested
from loanscore.schema.identifiers import Identifier
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import TableNotation
from loanscore.schema.remarks import remarks
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import DAYS_IN_MONTH, iso_date
from loanscore.values.notation import AmbiguousValue

_Block = TypeVar("_Block", bound=Sheet | Sequence[object])
_MOST_CACHED_KEYS = 500
_cached_id_names = lru_cache(maxsize=32)(identifiers.find_id_names)
"""Callers send the same keys again and again."""


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    id_column: str | None = None
    loan_date: str | None = None
    """The input that the other dates are counted back from. It is not itself scored."""

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> "Schema":
        """Read the form that a version's manifest holds."""
        fields = [nested(flat) for flat in stored["fields"]]
        return TypeAdapter(Schema).validate_python({**stored, "fields": fields})

    def stored(self) -> dict[str, Any]:
        """The form that a version's manifest holds."""
        return {
            "fields": [flattened(field) for field in self.fields],
            "id_column": self.id_column,
            "loan_date": self.loan_date,
        }

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        """The fields that the model takes. Here that is all of them."""
        return self.fields

    @cached_property
    def formula_fields(self) -> list[Field]:
        """The fields of any columns that follow the model's inputs in a row. Here there is none."""
        return []

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def _dates(self) -> list[int]:
        return [at for at, field in enumerate(self.inputs) if isinstance(field, DateField)]

    @cached_property
    def _parsers(self) -> list[tuple[str, Any]]:
        return [(field.name, field.parse) for field in self.fields]

    def parse(self, sent: Sheet | Sequence[object], extra: Sequence[str] = ()) -> Applications:
        """A table, or a list of JSON objects. `extra` names other fields to keep in `inputs`."""
        return next(self.parse_blocks([sent], extra))[1]

    def parse_blocks(
        self, blocks: Iterable[_Block], extra: Sequence[str] = ()
    ) -> Iterator[tuple[_Block, Applications]]:
        """One file's or request's blocks. A notation that one settles holds for the later ones."""
        settled: dict[str, Any] = {}
        for block in blocks:
            if isinstance(block, Sheet):
                yield block, self._parse_sheet(block, extra, settled)
            else:
                yield block, self._parse_list(block, extra)

    def parse_one(self, application: object) -> Applications:
        """One JSON object. A fault in it is raised."""
        return self.gather([self.parse_row(application)])

    def gather(self, parsed: Sequence[Application]) -> Applications:
        X = self.stack([one.row for one in parsed])
        return Applications(X, [one.id for one in parsed], [one.inputs for one in parsed], {})

    def stack(self, rows: Sequence[list[float]]) -> Floats:
        return self.finished(np.array(rows, np.float64).reshape(-1, len(self.fields)))

    def parse_row(self, application: object, extra: Sequence[str] = ()) -> Application:
        if not isinstance(application, dict):
            if isinstance(application, InvalidApplication):  # Its reader has found a fault already.
                raise InvalidApplication(application.faults)
            raise InvalidApplication({"application": "must be a JSON object of named fields"})
        if type(application) is RepeatedKeys:
            raise InvalidApplication(dict.fromkeys(application.repeated, "is given more than once"))
        try:
            inputs, row = {}, []
            for name, parse in self._parsers:
                inputs[name] = value = application[name]
                row.append(parse(value))
        except (KeyError, ValueError):
            inputs, row = self._parse_slowly(application)
        if extra:
            found = match_names([name for name in extra if name not in inputs], application)
            inputs |= {name: application[key] for name, key in found.items()}
        return Application(row, self.identifier(application), inputs)

    def _parse_slowly(self, application: Mapping[str, Any]) -> tuple[Inputs, list[float]]:
        """Accept variants of the names, and report every fault at once."""
        keys = match_names(self.names, application)
        spare = application.keys() - keys.values()
        faults, row = {}, []
        for name, parse in self._parsers:
            if name not in keys:
                hint = suggestion(name, spare) if spare else ""
                faults[name] = f"is absent{hint}; send null for a gap"
                continue
            try:
                row.append(parse(application[keys[name]]))
            except ValueError as fault:
                faults[name] = str(fault)
        if faults:
            raise InvalidApplication(faults)
        return {name: application[key] for name, key in keys.items()}, row

    def identifier(self, application: Mapping[str, Any]) -> Identifier:
        """The application's own id, unchanged."""
        few_keys = len(application) < _MOST_CACHED_KEYS
        find = _cached_id_names if few_keys else identifiers.find_id_names
        names = find(tuple(application), self.id_column, self._name_tuple)
        for name in names.certain:
            value: Identifier = application[name]
            if value is not None and (type(value) is not str or value.strip()):
                if not identifiers.is_identifier(value):
                    raise InvalidApplication({name: identifiers.FAULT})
                return value
        for name in names.possible:
            candidate: Identifier = application[name]
            if identifiers.looks_like_id(candidate):
                return candidate
        return None

    @cached_property
    def _name_tuple(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.inputs)

    def sheet_ids(self, sheet: Sheet) -> tuple[pa.Array, dict[int, str]]:
        """Each row's id as text, and by row the faults of those that cannot be one."""
        ids, faults = pa.nulls(len(sheet), pa.string()), {}
        present = sheet.table.column_names
        names = identifiers.find_id_names(present, self.id_column, self._name_tuple)
        for name in names.certain:
            cells = sheet.column(name).text.combine_chunks()
            cells = pc.if_else(
                pc.and_(ids.is_null(), pc.not_equal(pc.utf8_trim_whitespace(cells), "")),
                cells,
                None,
            )
            sound = pc.match_substring_regex(cells, f"^{identifiers.FORM}$")
            for row in pc.indices_nonzero(pc.invert(sound)).to_pylist():
                faults[row] = f"{name}: {identifiers.FAULT}"
            ids = pc.coalesce(ids, pc.if_else(sound, cells, None))
            if not ids.null_count:
                break
        for name in names.possible:
            if ids.null_count:
                cells = sheet.column(name).text.combine_chunks()
                ids = pc.coalesce(ids, identifiers.id_like_cells(cells))
        if faults:
            ids = pc.if_else(np.isin(np.arange(len(ids)), list(faults)), None, ids)
        return ids, faults

    def _parse_sheet(
        self, sheet: Sheet, extra: Sequence[str], settled: dict[str, Any]
    ) -> Applications:
        present = sheet.table.column_names
        found = match_names([*self.names, *extra], present)
        if absent := [name for name in dict.fromkeys(self.names) if name not in found]:
            spare = set(present) - set(found.values())
            listed = ", ".join(f"{name!r}{suggestion(name, spare)}" for name in absent)
            noun, remedy = ("column", "it; its") if len(absent) == 1 else ("columns", "them; their")
            raise UnreadableTable(
                f"{sheet.source} lacks the {noun} {listed}. Add {remedy} cells may be empty."
            )
        columns = [(field, column_for(field, sheet, found[field.name])) for field in self.fields]
        notation = TableNotation(columns, sheet.notation, settled)
        X, ambiguous = np.empty((len(self.fields), len(sheet))), None
        ids, faults = self.sheet_ids(sheet)
        for at, (field, column) in enumerate(columns):
            parsed = parse_column(field, column, notation)
            X[at] = parsed.values
            for row, fault in parsed.faults.items():
                faults[row] = "; ".join(filter(None, [faults.get(row), f"{field.name}: {fault}"]))
            doubtful = [
                r for r, fault in parsed.faults.items() if isinstance(fault, AmbiguousValue)
            ]
            if ambiguous is None and len(doubtful) >= max(3, len(sheet) / 20):
                ambiguous = min(doubtful)
        settled |= notation.settled
        faults = remarks(sheet, self.fields, X, ids) | faults
        X = self.finished(np.ascontiguousarray(X.T))
        inputs = pa.table({name: sheet.table[column] for name, column in found.items()})
        return Applications(X, ids, inputs, faults | sheet.faults, ambiguous)

    def _parse_list(self, items: Sequence[object], extra: Sequence[str]) -> Applications:
        parsed, errors = [], {}
        for at, item in enumerate(items):
            try:
                parsed.append(self.parse_row(item, extra))
            except InvalidApplication as error:
                errors[at], identifier = error.briefly(), None
                with suppress(InvalidApplication):
                    identifier = self.identifier(item) if isinstance(item, dict) else None
                parsed.append(Application([np.nan] * len(self.fields), identifier, {}))
        return self.gather(parsed)._replace(errors=errors)

    def finished(self, X: Floats) -> Floats:
        """From parsed values to the rows that models take. It changes `X`.

        Each date becomes the months before the loan's own.
        """
        if self._dates and self.loan_date:
            own = X[:, self.names.index(self.loan_date)].copy()
            for at in self._dates:
                X[:, at] = (own - X[:, at]) / DAYS_IN_MONTH
        return X

    def example(self) -> Inputs:
        """An application made of typical values, which is no borrower's."""
        own = next(
            (field.seen.typical for field in self.fields if field.name == self.loan_date), 0.0
        )
        example: Inputs = dict.fromkeys(self.names)
        for field in self.inputs:
            if isinstance(field, DateField):
                months = 0.0 if field.name == self.loan_date else field.seen.typical
                example[field.name] = iso_date(own - months * DAYS_IN_MONTH)
            else:
                example[field.name] = field.example()
        return example

    def only(self, names: Sequence[str]) -> "Schema":
        fields = tuple(field for field in self.fields if field.name in names)
        return Schema(fields, self.id_column, self.loan_date if self.loan_date in names else None)
