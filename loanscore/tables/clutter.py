"""Leave out the rows that are no loans: empty ones, totals, remarks and repeated headers.

Among applications, any row may be somebody's. So there only empty rows and a closing row of totals
are left out. Whatever is left out is counted.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.errors import UnreadableTable
from loanscore.interface import option
from loanscore.tables.header import DELIMITERS, is_figure
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.values.numbers import is_blank, read_number

TOTAL = (
    r"(?i)^\s*(grand |sub-?)?(totals?|sum|gesamt(summe)?|summe|suma?|total[ei]|totaal|toplam|razem"
    r"|jumlah|итого|всего|合计|总计|合計|합계)( g[eé]n[eé]ral| geral)?\s*(\(.*\))?\s*:?\s*$"
)
_REMARK = r"^$|^#|^```|^\x1a$|[A-Za-z].*\s.*\w|\d rows"
CLOSING_ROWS = 20
_LOOK_BACK = 1000
"""How many rows above a total are searched for a higher figure."""


def without_clutter(blocks: Iterable[Sheet], options: ReadOptions) -> Iterator[Sheet]:
    """A block is held back until the next has come, so that the last is known to be the last."""
    held = None
    for block in blocks:
        if held is not None:
            yield held
        held = block = replace(block, may_hold_remarks=options.every_row)
        _refuse_other_order(block)
        if block.table.num_columns > 1 and len(block):
            block = _with_crammed_rows_refused(block, options)
            if options.every_row:
                held = _with_totals_refused(block).without({Why.EMPTY: _empty(block)})
            else:
                held = block.without(_not_loans(block))
    if held is not None and options.every_row:
        yield replace(held.without({Why.TOTALS: _closing_totals(held)}), ends_file=True)
    elif held is not None:
        yield held


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row is empty, or a lone remark such as `Exported on 3 May`."""
    first, *rest = [cell.strip() for cell in cells] or [""]
    return not any(rest) and bool(re.search(_REMARK, first[:200]))


def holds_a_row(cell: str, width: int) -> bool:
    """Whether one cell holds all the values of a row, as it does under another delimiter."""
    for delimiter in DELIMITERS:
        values = cell.split(delimiter, maxsplit=width)
        if len(values) >= max(width, 3) and sum(map(is_figure, values)) >= 2:
            return True
    return False


def _with_crammed_rows_refused(sheet: Sheet, options: ReadOptions) -> Sheet:
    """A row that lies wholly in its first cell is no remark, nor an applicant with no data."""
    bare = _rows_with_only_a_first_cell(sheet.table)
    firsts = zip(bare.tolist(), sheet.table[0].take(bare).to_pylist(), strict=True)
    crammed = [row for row, cell in firsts if cell and holds_a_row(cell, sheet.table.num_columns)]
    if options.ragged == "skip":
        return sheet.without({Why.RAGGED: crammed})
    fault = (
        "The whole row is in its first cell. Split it as the header is split, or pass "
        f"{option('ragged', 'skip')} to leave such rows out."
    )
    return replace(sheet, faults=sheet.faults | dict.fromkeys(crammed, fault))


def _with_totals_refused(sheet: Sheet) -> Sheet:
    """Each row is judged alone, so that no other row can change an applicant's answer."""
    fault = "It looks like a row of totals, and not like an application. Remove the row."
    totals = _totals(sheet.table, look_back=0).tolist()
    return replace(sheet, faults=dict.fromkeys(totals, fault) | sheet.faults)


def _rows_with_only_a_first_cell(table: pa.Table) -> Array:
    return _rows_where(table.remove_column(0), lambda name, cells: pc.equal(cells, ""))


def _refuse_other_order(sheet: Sheet) -> None:
    """Two exports may have been pasted together, with their columns in different orders."""
    names = sheet.table.column_names
    named = pc.is_in(_trimmed(sheet.table[0]), pa.array(names))
    for row in np.flatnonzero(named.to_numpy())[:100].tolist():
        cells = [(cell or "").strip() for cell in _cells(sheet.table, row)]
        if cells != names and sorted(cells) == sorted(names):
            raise UnreadableTable(
                f"{sheet.place(row)}: a second header puts the columns in another order. "
                "Split the file there."
            )


def _empty(sheet: Sheet) -> Array:
    rows = _rows_where(
        sheet.table, lambda name, cells: pc.equal(pc.ascii_ltrim(cells, "-\x1a"), "")
    )
    return np.setdiff1d(rows, list(sheet.faults))


def _not_loans(sheet: Sheet) -> dict[Why, Array]:
    table, rest = sheet.table, sheet.table.remove_column(0)
    first = _trimmed(table[0])
    bare = _rows_with_only_a_first_cell(table)
    remarks = pc.match_substring_regex(first.take(bare), _REMARK if len(rest.schema) > 2 else "^$")
    headers = _rows_where(rest, lambda name, cells: pc.equal(cells, name))
    clutter = {
        Why.EMPTY: _empty(sheet),
        Why.TOTALS: _totals(table),
        Why.REMARK: bare[remarks.to_numpy()],
        Why.HEADER: headers,
    }
    return {why: np.setdiff1d(rows, list(sheet.faults)) for why, rows in clutter.items()}


def _totals(table: pa.Table, *, look_back: int = _LOOK_BACK) -> Array:
    captioned = pc.fill_null(pc.match_substring_regex(table[0], TOTAL), False)
    rows = np.flatnonzero(captioned.to_numpy()).tolist()
    return np.array([row for row in rows if _is_totals(table, row, look_back)], np.int64)


def _closing_totals(sheet: Sheet) -> Array:
    """The last row, if it is one of totals. Remarks may follow it."""
    for row in range(len(sheet))[: -CLOSING_ROWS - 1 : -1]:
        if _is_totals(sheet.table, row):
            return np.array([row])
        if not is_note([cell or "" for cell in _cells(sheet.table, row)]):
            break
    return np.empty(0, np.int64)


def _is_totals(table: pa.Table, row: int, look_back: int = _LOOK_BACK) -> bool:
    """It begins with a word for a total, and has only figures: two gaps, or a column's highest."""
    cells = _cells(table, row)
    filled = [(at, cell) for at, cell in enumerate(cells) if cell and not is_blank(cell)]
    if not filled or not re.search(TOTAL, filled[0][1]):
        return False
    if not all(read_number(cell) for _, cell in filled[1:]):
        return False
    above = table[max(row - look_back, 0) : row]
    return len(filled) < len(cells) - 1 or any(
        _size(cell) > max(map(_size, above[at].to_pylist()), default=np.inf)
        for at, cell in filled[1:]
    )


def _size(cell: str | None) -> float:
    written = read_number(cell or "")
    return max(map(abs, written.readings.values())) if written else 0.0


def _cells(table: pa.Table, row: int) -> list[str | None]:
    return [column[row].as_py() for column in table.columns]


def _rows_where(table: pa.Table, holds: Callable[[str, pa.ChunkedArray], pa.ChunkedArray]) -> Array:
    """The rows in which every cell passes a test of its column's name and its trimmed text."""
    rows = np.arange(len(table))
    for name in table.column_names:
        cells = table[name] if len(rows) == len(table) else table[name].take(rows)
        if not len(rows := rows[holds(name, _trimmed(cells)).to_numpy()]):
            break
    return rows


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.fill_null(cells, ""))
