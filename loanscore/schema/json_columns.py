"""Take many JSON objects apart into columns, so that they can be parsed and logged like a table."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from loanscore.arrays import Floats, Ints
from loanscore.schema.fields import Field, NumberField
from loanscore.tables.json_cells import ABSENT, JsonColumn
from loanscore.values.numbers import LARGEST

_REFUSED = math.inf
"""It marks a value that its field cannot parse. No field parses a value to infinity."""


class JsonColumns:
    """Applications' values as they were sent in JSON, under the schema's names."""

    def __init__(self, columns: Mapping[str, JsonColumn]) -> None:
        self.columns = columns

    @classmethod
    def of(cls, objects: Sequence[dict[str, Any]], keys: Mapping[str, str]) -> "JsonColumns":
        """`keys` gives the objects' own key for each name."""
        columns = {}
        for name, key in keys.items():
            columns[name] = JsonColumn(list(map(dict.get, objects, repeat(key), repeat(ABSENT))))
        return cls(columns)

    def __getitem__(self, row: int) -> dict[str, Any]:
        values = {name: column.values[row] for name, column in self.columns.items()}
        return {name: value for name, value in values.items() if value is not ABSENT}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        some_column = next(iter(self.columns.values()))
        return map(self.__getitem__, range(len(some_column.values)))

    def values(self, name: str, rows: Sequence[int]) -> list[Any]:
        """One name's values in these rows, with None where it is absent."""
        if name not in self.columns:
            return [None] * len(rows)
        values = map(self.columns[name].values.__getitem__, rows)
        return [None if value is ABSENT else value for value in values]

    def blanked(self, rows: Collection[int]) -> "JsonColumns":
        """The same, with null for every value of these rows."""
        columns = {}
        for name, column in self.columns.items():
            values = list(column.values)
            for row in rows:
                values[row] = None
            columns[name] = JsonColumn(values)
        return JsonColumns(columns)

    @cached_property
    def table(self) -> pa.Table:
        return pa.table({name: column.cells() for name, column in self.columns.items()})


def parse_json_columns(fields: Sequence[Field], sent: JsonColumns) -> tuple[Floats, list[int]]:
    """The parsed values in the shape (rows, fields), and the rows in which any was refused."""
    values = np.array([_parse_column(field, sent.columns[field.name]) for field in fields])
    refused_rows = np.flatnonzero((values == _REFUSED).any(axis=0)).tolist()
    return np.ascontiguousarray(values.T), refused_rows


def _parse_column(field: Field, column: JsonColumn) -> Floats:
    takes_numbers_as_they_are = isinstance(field, NumberField) and not field.reading.moved
    if takes_numbers_as_they_are and (numbers := column.numbers) is not None:
        values: Floats = numbers.to_numpy(zero_copy_only=False)
        # A null has become NaN. Any other value that is out of range is for the field to judge.
        in_range = np.count_nonzero(np.abs(values) < LARGEST)
        if in_range + numbers.null_count == len(values):
            return values
    if column.plain is None:
        return _parse_each(field, column.values)
    distinct = column.plain.dictionary_encode(null_encoding="encode")
    positions: Ints = distinct.indices.to_numpy()
    return _parse_each(field, distinct.dictionary.to_pylist())[positions]


def _parse_each(field: Field, sent: Sequence[object]) -> Floats:
    parse = field.parse
    values = []
    for value in sent:
        try:
            values.append(_REFUSED if value is ABSENT else parse(value))
        except ValueError:
            values.append(_REFUSED)
    return np.array(values, np.float64)
