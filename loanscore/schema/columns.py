"""Parse a whole column: clean numbers by a cast, anything else through its distinct values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Floats, Ints
from loanscore.schema.dates import day_order, read_date
from loanscore.schema.fields import DateField, Field, Notation, NumberField, is_blank
from loanscore.schema.numbers import LARGEST, decimal_mark, read_number


class Column:
    """One column of a table, with the views of it that parsing needs, each made once."""

    def __init__(self, cells: pa.ChunkedArray | pa.Array) -> None:
        self.cells = cells

    @property
    def typed(self) -> bool:
        """Whether the file itself says that these are numbers."""
        return bool(pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type))

    @cached_property
    def plain(self) -> Floats | None:
        """The column as floats, if every cell is a plain number or a gap."""
        try:
            pc.cast(self.cells[:64], pa.float64(), safe=False)  # Arrow fails slowly on much text.
            numbers = pc.cast(self.cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        return None if (np.abs(numbers) >= LARGEST).any() else np.asarray(numbers)

    @cached_property
    def distinct(self) -> tuple[list[str | None], Ints]:
        """The distinct texts, with None for a gap, and each row's position among them."""
        encoded = pc.dictionary_encode(self.cells, null_encoding="encode")
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        texts = pc.cast(encoded.dictionary, pa.string()).to_pylist()
        return [None if is_blank(text) else text for text in texts], encoded.indices.to_numpy()

    @cached_property
    def decimal(self) -> str | None:
        if self.typed:
            return None
        if self.plain is not None:
            proof = pc.match_substring_regex(self.cells, r"\.(\d{1,2}|\d{4,})$|^-?(0|\d{4,})?\.")
            return "." if pc.any(proof).as_py() else None
        return decimal_mark(read_number(text) for text in self.distinct[0] if text)

    @cached_property
    def day_first(self) -> bool | None:
        return day_order(read_date(text) for text in self.distinct[0] if text)


@dataclass(frozen=True)
class ParsedColumn:
    values: Floats
    faults: dict[int, ValueError]
    """By row. Such a row's value is NaN."""
    notation: Notation
    """What the cells were read under."""


def table_notation(columns: Iterable[tuple[Field, Column]], given: Notation) -> Notation:
    """Add what the columns prove between them to what the user said."""
    pairs = list(columns)
    numbers = [column for field, column in pairs if isinstance(field, NumberField)]
    marks: set[str | None] = set()
    if not given.decimal and any(
        column.plain is None or (isinstance(field, NumberField) and field.decimal == ",")
        for field, column in pairs
        if isinstance(field, NumberField)
    ):
        marks = {column.decimal for column in numbers} - {None}
    orders = {column.day_first for field, column in pairs if isinstance(field, DateField)} - {None}
    return Notation(
        marks.pop() if len(marks) == 1 else given.decimal,
        orders.pop() if len(orders) == 1 and given.day_first is None else given.day_first,
    )


def parse_column(field: Field, column: Column, notation: Notation) -> ParsedColumn:
    """Parse under the column's own notation where it proves one, and else under the table's."""
    if isinstance(field, NumberField):
        point = notation.decimal == "." or not (notation.decimal or field.decimal == ",")
        if column.plain is not None and (column.typed or point or column.decimal == "."):
            return ParsedColumn(column.plain, {}, Notation("."))
        notation = Notation("." if column.typed else column.decimal or notation.decimal)
    elif isinstance(field, DateField) and column.day_first is not None:
        notation = Notation(day_first=column.day_first)
    texts, positions = column.distinct
    values = np.full(len(texts), math.nan)
    faults = {}
    for position, text in enumerate(texts):
        try:
            values[position] = field.parse(text, notation)
        except ValueError as fault:
            faults[position] = fault.with_traceback(None)
    rows = np.flatnonzero(np.isin(positions, list(faults))).tolist() if faults else []
    by_row = {row: faults[int(positions[row])] for row in rows}
    return ParsedColumn(values[positions], by_row, notation)
