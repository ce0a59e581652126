"""Parse a whole column: clean numbers by a cast, anything else through its distinct values."""

import math
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.interface import current, option
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.values.dates import may_begin_with_years
from loanscore.values.notation import STORED_NUMBER, UNKNOWN_NOTATION, AmbiguousValue, Notation

_FEWEST_AMBIGUOUS_ROWS = 3
_ROWS_FOR_EACH_AMBIGUOUS = 20
"""If at least one cell in so many is ambiguous, the fault is the column's and not those rows'."""


@dataclass(frozen=True)
class ParsedColumn:
    values: Floats
    faults: dict[int, ValueError]
    """The fault of each row that has one. Such a row's value is NaN."""

    def first_of_many_ambiguous_rows(self) -> int | None:
        """The first row that could be read in two ways, if much of the column could."""
        rows = [row for row, fault in self.faults.items() if isinstance(fault, AmbiguousValue)]
        many = max(_FEWEST_AMBIGUOUS_ROWS, len(self.values) / _ROWS_FOR_EACH_AMBIGUOUS)
        return min(rows) if len(rows) >= many else None


def parse_column(field: Field, column: Column, table: TableNotation) -> ParsedColumn:
    if isinstance(field, NumberField):
        return _parse_numbers(field, column, table)
    if isinstance(field, DateField):
        return _parse_dates(field, column, table)
    return _parse_texts(field, column, UNKNOWN_NOTATION)


def _parse_numbers(field: NumberField, column: Column, table: TableNotation) -> ParsedColumn:
    if column.plain is not None and table.takes_points(field):
        values = column.plain
        for number, code in field.reading.moved:
            values = np.where(values == number, code, values)
        return ParsedColumn(values, faults={})

    written = _parse_texts(field, column.written_cells, table.of(field))
    if column.stored_numbers is None:
        return written
    stored = _parse_texts(field, column.only(column.stored_numbers), STORED_NUMBER)
    return ParsedColumn(
        values=np.where(column.stored_numbers, stored.values, written.values),
        faults=stored.faults | written.faults,
    )


def _parse_dates(field: DateField, column: Column, table: TableNotation) -> ParsedColumn:
    if not may_begin_with_years(column.counts):
        return _parse_texts(field, column, table.of(field))
    fault = AmbiguousValue("its dates may begin with the year; write years with four digits")
    filled_rows = np.flatnonzero(column.cells.is_valid().to_numpy()).tolist()
    return ParsedColumn(np.full(len(column.cells), math.nan), dict.fromkeys(filled_rows, fault))


def _parse_texts(field: Field, column: Column, notation: Notation) -> ParsedColumn:
    """Parse each distinct text once, and give every row the value or the fault of its own."""
    texts, positions = column.distinct
    values = np.full(len(texts), math.nan)
    faults = {}
    for position, text in enumerate(texts):
        try:
            values[position] = field.parse(text, notation)
        except ValueError as fault:
            faults[position] = _with_remedy(fault, field, text or "")
    faulty_rows = np.flatnonzero(np.isin(positions, list(faults))).tolist() if faults else []
    return ParsedColumn(
        values=values[positions],
        faults={row: faults[int(positions[row])] for row in faulty_rows},
    )


def _with_remedy(fault: ValueError, field: Field, text: str) -> ValueError:
    """The fault, with the reading option that could mend it."""
    if isinstance(fault, AmbiguousValue):
        dated = isinstance(field, DateField)
        name, *ways = (
            ("dates", "day-first", "month-first") if dated else ("decimal", "point", "comma")
        )
        return AmbiguousValue(f"{fault}, or pass {' or '.join(option(name, way) for way in ways)}")
    if not text.isascii() and current() != "python":  # A data frame has no encoding.
        return ValueError(f"{fault} (if it is garbled, pass {option('encoding', 'NAME')})")
    return ValueError(str(fault))
