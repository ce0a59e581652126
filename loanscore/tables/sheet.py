"""Rows as read from a file: columns of text or numbers, and where each row came from."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array, Ints
from loanscore.errors import LimitExceeded, UnreadableTable
from loanscore.schema.fields import UNKNOWN_NOTATION, Notation

if TYPE_CHECKING:
    import pandas as pd

MOST_COLUMNS = 30_000


@dataclass(frozen=True)
class Limits:
    """Bounds on a table from a caller who is not trusted with the machine's memory."""

    bytes: int
    """After decompression."""
    rows: int
    cells: int

    def check(self, source: str, **sizes: float) -> None:
        for unit, size in sizes.items():
            if size > (limit := getattr(self, unit)):
                raise LimitExceeded(f"{source} has more than {limit:,} {unit}. Send it in parts.")


NO_LIMITS = Limits(sys.maxsize, sys.maxsize, sys.maxsize)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a user can say to settle an ambiguous file, and what the caller expects of it."""

    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: tuple[str, ...] = ()
    """Names for a file that has no header."""
    ragged: Literal["pad", "skip"] | None = None
    expected: tuple[str, ...] = ()
    """Names that tell the real header from the rows above it."""
    limits: Limits = NO_LIMITS

    @property
    def notation(self) -> Notation:
        return Notation(
            {"point": ".", "comma": ",", None: None}[self.decimal],
            {"day-first": True, "month-first": False, None: None}[self.dates],
        )


@dataclass(frozen=True)
class Sheet:
    table: pa.Table
    lines: Ints
    """Each row's number in its file, counted from 1 as an editor would."""
    source: str = "the table"
    notation: Notation = UNKNOWN_NOTATION
    faults: dict[int, str] = field(default_factory=dict)
    """Rows that could not be split into cells, by position."""
    semicolons: bool = False
    """Such files often write a thousand as `1.000`."""

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> Sheet:
        """The rows at these positions."""
        faults = {}
        if self.faults:
            faults = {at: self.faults[r] for at, r in enumerate(rows.tolist()) if r in self.faults}
        return replace(self, table=self.table.take(rows), lines=self.lines[rows], faults=faults)

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"


def joined(sheets: Sequence[Sheet]) -> Sheet:
    faults, start = {}, 0
    for sheet in sheets:
        faults.update({start + row: fault for row, fault in sheet.faults.items()})
        start += len(sheet)
    table = pa.concat_tables([sheet.table for sheet in sheets])
    lines = np.concatenate([sheet.lines for sheet in sheets])
    return replace(sheets[0], table=table, lines=lines, faults=faults)


def from_arrow(table: pa.Table, *, source: str, notation: Notation, first: int = 1) -> Sheet:
    """Reduce a typed table to the two types that parsing knows: numbers and text."""
    names = column_names(table.column_names, source)
    plain = pa.table([_plain(column) for column in table.columns], names=names)
    return Sheet(plain, np.arange(first, first + len(table)), source, notation)


def from_frame(frame: pd.DataFrame) -> Sheet:
    columns = []
    for _, series in frame.items():
        if series.dtype == object:  # It may mix numbers, text and gaps.
            series = series.map(cell_text, na_action="ignore").astype("string")
        columns.append(pa.array(series, from_pandas=True))
    table = pa.table(columns, names=[str(name) for name in frame.columns])
    return from_arrow(table, source="the data frame", notation=UNKNOWN_NOTATION)


def records_table(records: Sequence[Mapping[str, Any]], names: Iterable[str]) -> pa.Table:
    """JSON objects as columns of text."""
    columns = {name: [cell_text(record.get(name)) for record in records] for name in names}
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})


def cell_text(cell: object) -> str | None:
    """A typed value as text that can be read in only one way."""
    if cell is None or isinstance(cell, str):
        return cell
    text = str(cell)
    # A fourth decimal place keeps a true 1.234 from being read as a thousand and more.
    return (
        f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )


def column_names(cells: Sequence[str], source: str) -> list[str]:
    if len(cells) > MOST_COLUMNS:
        raise LimitExceeded(f"{source} has more than {MOST_COLUMNS:,} columns. Remove some.")
    names = [cell.strip() or f"unnamed_{at}" for at, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise UnreadableTable(f"{source} has two columns named {repeated!r}. Rename or remove one.")
    return names


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or column.type == pa.float64():
        return column
    if column.type == pa.float32():  # By way of text, so that 0.1 stays 0.1.
        return pc.cast(pc.cast(column, pa.string()), pa.float64())
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        return pc.cast(pc.cast(column, pa.string()), pa.float64())
    try:
        return pc.cast(column, pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, structs and raw bytes.
        texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
