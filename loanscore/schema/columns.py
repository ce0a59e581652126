"""Parse a whole column: clean numbers by a cast, anything else through its distinct values."""

import math
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.messages import Interface, Message, Option, message_of, worded
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.values.dates import may_begin_with_years
from loanscore.values.notation import STORED_NUMBER, UNKNOWN_NOTATION, AmbiguousValue, Notation

_FEWEST_AMBIGUOUS_ROWS = 3
_ROWS_FOR_EACH_AMBIGUOUS = 20
"""If at least one cell in so many is ambiguous, the fault is the column's and not those rows'."""
_DATE_OPTIONS = (Option("dates", "day-first"), Option("dates", "month-first"))
_DECIMAL_OPTIONS = (Option("decimal", "point"), Option("decimal", "comma"))
_IF_GARBLED = Message(" (if it is garbled, pass ", Option("encoding", "NAME"), ")")


class _PerhapsGarbled(ValueError):
    """A fault in a text that is not ASCII, and so may have been decoded wrongly."""


@dataclass(frozen=True)
class ParsedColumn:
    values: Floats
    faults: dict[int, ValueError]
    """The fault of each row that has one. Such a row's value is NaN."""

    def worded_faults(self, interface: Interface) -> dict[int, str]:
        """Each row's fault, as users of this interface should read it."""
        # Rows that have the same text share one fault, which is worded only once.
        texts = {fault: _worded_fault(fault, interface) for fault in set(self.faults.values())}
        return {row: texts[fault] for row, fault in self.faults.items()}

    def first_of_many_ambiguous_rows(self) -> int | None:
        """The first row that could be read in two ways, if much of the column could."""
        rows = [row for row, fault in self.faults.items() if isinstance(fault, AmbiguousValue)]
        many = max(_FEWEST_AMBIGUOUS_ROWS, len(self.values) / _ROWS_FOR_EACH_AMBIGUOUS)
        return min(rows) if len(rows) >= many else None


def _worded_fault(fault: ValueError, interface: Interface) -> str:
    text = worded(message_of(fault), interface)
    # Python's users give data frames, which have no encoding.
    if isinstance(fault, _PerhapsGarbled) and interface is not Interface.PYTHON:
        return text + worded(_IF_GARBLED, interface)
    return text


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
    message = message_of(fault)
    if isinstance(fault, AmbiguousValue):
        either, other = _DATE_OPTIONS if isinstance(field, DateField) else _DECIMAL_OPTIONS
        return AmbiguousValue(Message(message, ", or pass ", either, " or ", other))
    # The fault is made anew, so that it does not keep its traceback in memory.
    return ValueError(message) if text.isascii() else _PerhapsGarbled(message)
