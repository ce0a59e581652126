"""Rows as read from a file: columns of text or numbers, and where each row came from."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Bools, Ints
from loanscore.errors import LimitExceeded, UnreadableTable
from loanscore.tables.cells import Column, Labelled
from loanscore.tables.left_out import LeftOut, Why, by_reason
from loanscore.values.notation import UNKNOWN_NOTATION, Notation

MOST_COLUMNS = 30_000
BLOCK_ROWS = 1 << 15
_LONGEST_CAUSE = 200
_DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
_DAY_COMES_FIRST = {"day-first": True, "month-first": False, None: None}


@dataclass(frozen=True)
class Limits:
    """Bounds on a table from a caller who is not trusted with the machine's memory."""

    bytes: int
    """The most bytes that the table may have once it is decompressed."""
    rows: int
    cells: int

    def check(self, source: str, **sizes: float) -> None:
        """Refuse a table if any of these sizes, each named as its limit is, passes that limit."""
        for unit, size in sizes.items():
            limit = getattr(self, unit)
            if size > limit:
                raise LimitExceeded(f"{source} has more than {limit:,} {unit}. Send it in parts.")


NO_LIMITS = Limits(bytes=sys.maxsize, rows=sys.maxsize, cells=sys.maxsize)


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
    every_row: bool = False
    """Whether to keep rows that look like notes or units, since each may be an applicant's."""
    as_grid: bool = False
    """Whether the caller finds its own way about the cells. Then text and workbooks are read with
    no header and with every row, and each tab of a workbook is a block."""
    limits: Limits = NO_LIMITS

    @property
    def notation(self) -> Notation:
        return Notation(
            decimal=_DECIMAL_MARKS[self.decimal], day_first=_DAY_COMES_FIRST[self.dates]
        )


@dataclass(frozen=True)
class Sheet:
    table: pa.Table
    lines: Ints
    """Each row's number in its file, counted from 1 as an editor would."""
    source: str = "the table"
    notation: Notation = UNKNOWN_NOTATION
    faults: dict[int, str] = field(default_factory=dict)
    """The fault of each row that could not be split into cells, by the row's position.

    A fault may be a `Message`, which is still to be worded for its reader.
    """
    stored_numbers: dict[str, Bools] = field(default_factory=dict)
    """For columns of text, the cells that the file itself held as numbers."""
    categories: frozenset[str] = frozenset()
    """The columns that the file itself declares to be categories."""
    labelled: dict[str, Labelled] = field(default_factory=dict)
    """The columns that store one thing and show another. `table` has the side for training."""
    variable_labels: dict[str, str] = field(default_factory=dict)
    """What the file itself says that its columns mean."""
    may_hold_remarks: bool = False
    """Whether people may have typed lines between or below the rows, and those are still here."""
    ends_file: bool = False
    """Whether a sheet that may hold remarks is the last of its file."""
    left_out: tuple[LeftOut, ...] = ()
    """The rows that are not in the sheet. With its own, they are all the rows but the header."""
    cut_short: bool = False
    """Whether the file ends in the middle of its last row."""
    lists: Mapping[str, ListFile] = field(default_factory=dict)
    """Tables of records that belong to its rows, by the names of their lists."""
    id_column: str | None = None
    """The column that the user has said to hold the ids. With None, it is found by its name."""

    def column(self, name: str) -> Column:
        return Column(self.table[name], self.stored_numbers.get(name))

    def cells_of(self, row: int) -> list[Any]:
        """One row's cells. For a single row, this is much quicker than `take`."""
        return [column[row].as_py() for column in self.table.columns]

    def showing(self, names: Iterable[str]) -> Sheet:
        """The sheet with the shown side of these labelled columns in its table."""
        table = self.table
        stored_numbers = dict(self.stored_numbers)
        for name in names:
            shown = self.labelled[name].shown
            table = table.set_column(table.column_names.index(name), name, shown.cells)
            stored_numbers.pop(name, None)
            if shown.stored_numbers is not None:
                stored_numbers[name] = shown.stored_numbers
        return replace(self, table=table, stored_numbers=stored_numbers)

    def without(self, rows_by_reason: Mapping[Why, Array | list[int]]) -> Sheet:
        """Leave out these rows. Each is counted once, under the first reason that names it."""
        is_kept = np.ones(len(self), bool)
        left_out = list(self.left_out)
        for why, named_rows in rows_by_reason.items():
            rows = np.unique(np.asarray(named_rows, np.int64))
            rows = rows[is_kept[rows]]
            if len(rows):
                first_line = int(self.lines[rows].min())
                left_out.append(LeftOut(why, rows=len(rows), first_line=first_line))
                is_kept[rows] = False
        if is_kept.all():
            return self
        return replace(self.take(np.flatnonzero(is_kept)), left_out=by_reason(left_out))

    @property
    def skipped(self) -> int:
        return sum(part.rows for part in self.left_out)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> Sheet:
        """The rows at these positions."""
        faults = {}
        if self.faults:
            faults = {
                position: self.faults[row]
                for position, row in enumerate(rows.tolist())
                if row in self.faults
            }
        return replace(
            self,
            table=self.table.take(rows),
            lines=self.lines[rows],
            faults=faults,
            stored_numbers={name: cells[rows] for name, cells in self.stored_numbers.items()},
            labelled={name: column.take(rows) for name, column in self.labelled.items()},
        )

    def place(self, row: int) -> str:
        """Where a row stands, as a message says it."""
        return f"{self.source}, line {self.lines[row]}"


@dataclass(eq=False)
class ListFile:
    """A table of records, which all the blocks of a table of applications share."""

    sheet: Sheet
    key: str | None = None
    """The column that joins it, if that was made up for records which came in a table's cells."""
    index: Any = None
    """Its reader keeps the parsed records here, so that they are not parsed for every block."""


def joined(sheets: Sequence[Sheet]) -> Sheet:
    """The blocks of one file as one sheet. A file that has labelled columns is a single block."""
    faults = {}
    start = 0
    for sheet in sheets:
        faults.update({start + row: fault for row, fault in sheet.faults.items()})
        start += len(sheet)
    names_with_numbers = {name for sheet in sheets for name in sheet.stored_numbers}
    return replace(
        sheets[-1],
        table=pa.concat_tables([sheet.table for sheet in sheets]),
        lines=np.concatenate([sheet.lines for sheet in sheets]),
        faults=faults,
        stored_numbers={name: _joined_numbers(sheets, name) for name in names_with_numbers},
        left_out=by_reason(part for sheet in sheets for part in sheet.left_out),
    )


def _joined_numbers(sheets: Sequence[Sheet], name: str) -> Bools:
    parts = [sheet.stored_numbers.get(name, np.zeros(len(sheet), bool)) for sheet in sheets]
    return np.concatenate(parts)


def column_names(cells: Sequence[str], source: str) -> list[str]:
    """Name the columns by a header's cells. No two may have the same name."""
    if len(cells) > MOST_COLUMNS:
        raise LimitExceeded(f"{source} has more than {MOST_COLUMNS:,} columns. Remove some.")
    names = [cell.strip() or f"unnamed_{number}" for number, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        ((repeated, _),) = Counter(names).most_common(1)
        raise UnreadableTable(f"{source} has two columns named {repeated!r}. Rename or remove one.")
    return names


def damaged_table(source: str, cause: Exception) -> UnreadableTable:
    """The error for a file that its format's library could not read."""
    told = str(cause)[:_LONGEST_CAUSE]
    return UnreadableTable(f"{source} is damaged or cut short ({told}). Export or copy it again.")
