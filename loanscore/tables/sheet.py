"""Rows as read from a file: columns of text or numbers, and where each row came from."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Bools, Ints
from loanscore.errors import LimitExceeded, UnreadableTable
from loanscore.tables.cells import Column, Labelled
from loanscore.tables.left_out import LeftOut, Why, by_reason
from loanscore.values.notation import UNKNOWN_NOTATION, Notation

MOST_COLUMNS = 30_000
BLOCK_ROWS = 1 << 15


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
    every_row: bool = False
    """Keep rows that look like notes or units, since each may be an applicant's."""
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
    stored_numbers: dict[str, Bools] = field(default_factory=dict)
    """For columns of text, the cells that the file itself held as numbers."""
    categories: frozenset[str] = frozenset()
    """The columns that the file itself declares to be categories."""
    labelled: dict[str, Labelled] = field(default_factory=dict)
    """Columns with two sides. `table` has the side that training should go by."""
    may_hold_remarks: bool = False
    """Whether people may have typed lines between or below the rows, and those are still here."""
    ends_file: bool = False
    """Whether a sheet that may hold remarks is the last of its file."""
    left_out: tuple[LeftOut, ...] = ()
    """With the sheet's own rows, these are all the rows of its file but the header."""
    cut_short: bool = False
    """Whether the file ends in the middle of its last row."""

    def column(self, name: str) -> Column:
        return Column(self.table[name], self.stored_numbers.get(name))

    def showing(self, names: Iterable[str]) -> Sheet:
        """The sheet with the shown side of these labelled columns in its table."""
        table, stored_numbers = self.table, dict(self.stored_numbers)
        for name in names:
            shown = self.labelled[name].shown
            table = table.set_column(table.column_names.index(name), name, shown.cells)
            stored_numbers.pop(name, None)
            if shown.stored_numbers is not None:
                stored_numbers[name] = shown.stored_numbers
        return replace(self, table=table, stored_numbers=stored_numbers)

    def without(self, rows_by_reason: Mapping[Why, Array | list[int]]) -> Sheet:
        """The other rows. Each of these is counted once, under the first reason that names it."""
        kept, left_out = np.ones(len(self), bool), list(self.left_out)
        for why, named in rows_by_reason.items():
            rows = np.unique(np.asarray(named, np.int64))
            rows = rows[kept[rows]]
            if len(rows):
                left_out.append(LeftOut(why, len(rows), int(self.lines[rows].min())))
                kept[rows] = False
        if kept.all():
            return self
        return replace(self.take(np.flatnonzero(kept)), left_out=by_reason(left_out))

    @property
    def skipped(self) -> int:
        return sum(part.rows for part in self.left_out)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> Sheet:
        """The rows at these positions."""
        faults = {}
        if self.faults:
            faults = {at: self.faults[r] for at, r in enumerate(rows.tolist()) if r in self.faults}
        stored = {name: cells[rows] for name, cells in self.stored_numbers.items()}
        return replace(
            self,
            table=self.table.take(rows),
            lines=self.lines[rows],
            faults=faults,
            stored_numbers=stored,
            labelled={name: column.take(rows) for name, column in self.labelled.items()},
        )

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"


def joined(sheets: Sequence[Sheet]) -> Sheet:
    """The blocks of one file as one sheet. A file that has labelled columns is a single block."""
    faults, start = {}, 0
    for sheet in sheets:
        faults.update({start + row: fault for row, fault in sheet.faults.items()})
        start += len(sheet)
    table = pa.concat_tables([sheet.table for sheet in sheets])
    lines = np.concatenate([sheet.lines for sheet in sheets])
    stored = {
        name: np.concatenate([s.stored_numbers.get(name, np.zeros(len(s), bool)) for s in sheets])
        for name in {name for sheet in sheets for name in sheet.stored_numbers}
    }
    left_out = by_reason(part for sheet in sheets for part in sheet.left_out)
    return replace(
        sheets[-1],
        table=table,
        lines=lines,
        faults=faults,
        stored_numbers=stored,
        left_out=left_out,
    )


def column_names(cells: Sequence[str], source: str) -> list[str]:
    if len(cells) > MOST_COLUMNS:
        raise LimitExceeded(f"{source} has more than {MOST_COLUMNS:,} columns. Remove some.")
    names = [cell.strip() or f"unnamed_{at}" for at, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise UnreadableTable(f"{source} has two columns named {repeated!r}. Rename or remove one.")
    return names
