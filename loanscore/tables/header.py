"""Find the header among titles, notes and second headers, and clear such rows from the body."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.errors import UnreadableTable
from loanscore.names import fold, name_key
from loanscore.schema.dates import read_date
from loanscore.schema.numbers import BLANK_WORDS, read_number
from loanscore.tables.sheet import ReadOptions, Sheet, column_names

TOP_ROWS = 100
"""How many rows are looked at to find the header."""

_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|sum)\s*:?\s*$"
_REMARK = r"^$|^#|^\x1a$|[A-Za-z].*\s.*\w|\d rows"


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int
    """The position of the first row below the header."""


def find_header(top: Sequence[Sequence[str]], source: str, options: ReadOptions) -> Header:
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        raise UnreadableTable(f"{source} is empty. It needs a header and rows.")
    if options.columns:
        return Header(column_names(options.columns, source), 0)
    wide = [at for at, count in enumerate(filled) if count > max(filled) / 2]
    numeric = _numeric_columns([top[at] for at in wide[-20:]])
    expected = {name_key(name) for name in options.expected}
    hits = [len(expected.intersection(map(name_key, row))) for row in top[:40]]
    named = [at for at, count in enumerate(hits) if count and count == max(hits)]
    at = next((at for at in named if at in wide), named[0] if named else wide[0])
    if not named and numeric and _share(top[at], numeric, figures=True) > 0.5:
        raise UnreadableTable(
            f"{source}, line {at + 1}: this looks like data, so the file has no header. "
            "Add a row of column names, or give them with --columns A,B,C."
        )
    body = at + 1
    if body < len(top) and filled[body] > 2 and not "".join(top[body]).strip("- "):
        body += 1  # A row of units in which no column has one.
    # A second header, or a row of units, has words wherever the rows below it have figures.
    while len(numeric) > 1 and body < len(top) - 1 and body < at + 3:
        worded = _share(top[body], numeric, figures=False)
        if not worded or _share(top[body], numeric, figures=True):
            break
        at, body = at if named or worded < 1 else body, body + 1
    widths = Counter(len(row) for row in top[body:] if len(row) > 1)
    width = widths.most_common(1)[0][0] if widths else 0
    cells = list(top[at])
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    if width == len(cells) + 1 and all(row[-1].strip() for row in top[body:] if len(row) == width):
        firsts = [row[0] for row in top[body:] if len(row) == width]
        if firsts == [str(number) for number in range(1, len(firsts) + 1)] and len(firsts) > 2:
            cells.insert(0, "")  # R writes row numbers without a name above them.
    return Header(column_names(cells, source), body)


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row is empty, or a lone remark such as `Exported on 3 May`."""
    first, *rest = [cell.strip() for cell in cells] or [""]
    return not any(rest) and bool(re.search(_REMARK, first[:200]))


def without_clutter(sheet: Sheet) -> Sheet:
    """Drop empty rows, repeats of the header, lone remarks and a row of totals."""
    table, names = sheet.table, sheet.table.column_names
    if len(names) < 2 or not len(sheet):
        return sheet
    first = _trimmed(table[0])
    bare = _rows_where(table, lambda name: "")
    remarks = pc.match_substring_regex(first.take(bare), _REMARK if len(names) > 3 else "^$")
    worded = np.flatnonzero(pc.utf8_is_alpha(pc.utf8_slice_codeunits(first, 0, 1)).to_numpy())
    totals = worded[pc.match_substring_regex(first.take(worded), _TOTAL).to_numpy()]
    clutter = np.concatenate([bare[remarks.to_numpy()], _rows_where(table, str), totals])
    clutter = np.setdiff1d(clutter, list(sheet.faults))
    return sheet.take(np.delete(np.arange(len(sheet)), clutter)) if len(clutter) else sheet


def _rows_where(table: pa.Table, text: Callable[[str], str]) -> Array:
    """The rows in which every cell after the first is `text` of its column's name."""
    rows = np.arange(len(table))
    for name in table.column_names[1:]:
        if not len(rows := rows[pc.equal(_trimmed(table[name].take(rows)), text(name)).to_numpy()]):
            break
    return rows


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.fill_null(cells, ""))


def _is_figure(cell: str) -> bool:
    return bool(read_number(cell) or read_date(cell))


def _numeric_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    figures = Counter(at for row in rows for at, cell in enumerate(row[:200]) if _is_figure(cell))
    return [at for at, count in figures.items() if count >= len(rows) / 3]


def _share(row: Sequence[str], columns: Sequence[int], *, figures: bool) -> float:
    """The share of these columns in which the row has a figure, or else a word."""
    cells = [row[at] for at in columns if at < len(row) and fold(row[at]) not in BLANK_WORDS]
    return sum(_is_figure(cell) == figures for cell in cells) / len(columns)
