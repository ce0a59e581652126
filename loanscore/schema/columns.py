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


@dataclass(frozen=True)
class ParsedColumn:
    values: Floats
    faults: dict[int, ValueError]
    """By row. Such a row's value is NaN."""


def parse_column(field: Field, column: Column, table: TableNotation) -> ParsedColumn:
    if not isinstance(field, NumberField):
        if (dated := isinstance(field, DateField)) and may_begin_with_years(column.counts):
            fault = AmbiguousValue(
                "its dates may begin with the year; write years with four digits"
            )
            rows = np.flatnonzero(column.cells.is_valid().to_numpy()).tolist()
            return ParsedColumn(np.full(len(column.cells), math.nan), dict.fromkeys(rows, fault))
        return _parse_texts(field, column, table.of(field) if dated else UNKNOWN_NOTATION)
    if column.plain is not None and table.takes_points(field):
        values = column.plain
        for number, code in field.reading.moved:
            values = np.where(values == number, code, values)
        return ParsedColumn(values, {})
    written_cells = _parse_texts(field, column.written_cells, table.of(field))
    if column.stored_numbers is None:
        return written_cells
    stored = _parse_texts(field, column.only(column.stored_numbers), STORED_NUMBER)
    values = np.where(column.stored_numbers, stored.values, written_cells.values)
    return ParsedColumn(values, stored.faults | written_cells.faults)


def _parse_texts(field: Field, column: Column, notation: Notation) -> ParsedColumn:
    texts, positions = column.distinct
    values = np.full(len(texts), math.nan)
    faults = {}
    for position, text in enumerate(texts):
        try:
            values[position] = field.parse(text, notation)
        except ValueError as fault:
            faults[position] = _with_remedy(fault, field, text or "")
    rows = np.flatnonzero(np.isin(positions, list(faults))).tolist() if faults else []
    return ParsedColumn(values[positions], {row: faults[int(positions[row])] for row in rows})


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
