"""Leave out the rows that are no loans: empty ones, totals, remarks and repeated headers.

Among applications, any row may be somebody's. So there only empty rows and a closing row of totals
are left out. Whatever is left out is counted.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array
from loanscore.errors import UnreadableTable
from loanscore.messages import Message, Option
from loanscore.tables.header import DELIMITERS, is_figure
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import ReadOptions, Sheet, joined
from loanscore.values.numbers import is_blank, read_number

TOTAL = (
    r"(?i)^\s*(grand |sub-?)?(totals?|sum|gesamt(summe)?|summe|suma?|total[ei]|totaal|toplam|razem"
    r"|jumlah|итого|всего|合计|总计|合計|합계)( g[eé]n[eé]ral| geral)?\s*(\(.*\))?\s*:?\s*$"
)
"""The caption of a row of totals."""
_REMARK = r"^$|^#|^```|^\x1a$|[A-Za-z].*\s.*\w|\d rows"
_START_OF_REMARK = 200
"""How many characters of a cell are enough to tell that it is a remark."""
_LEAST_COLUMNS_FOR_REMARKS = 4
"""In a narrower table, a row with only a first cell may well be a loan with gaps."""
_MOST_CLOSING_ROWS = 20
_MOST_HEADERS_COMPARED = 100
_LOOK_BACK = 1000
"""How many rows above a total are searched for a higher figure."""


def without_clutter(blocks: Iterable[Sheet], options: ReadOptions) -> Iterator[Sheet]:
    """The blocks of a file, less the rows that are no loans."""
    if options.as_grid:
        yield from blocks
    elif options.every_row:
        yield from _without_closing_totals(_each_tidied(blocks, options))
    else:
        yield from _each_tidied(blocks, options)


def _each_tidied(blocks: Iterable[Sheet], options: ReadOptions) -> Iterator[Sheet]:
    """Each block but the last is tidied on another core, while a later one is read."""
    latest: Sheet | None = None
    tidying: Future[Sheet] | None = None
    with ThreadPoolExecutor(1) as other_core:
        for block in blocks:
            if tidying:
                yield tidying.result()
            if latest is not None:
                tidying = other_core.submit(_tidied, latest, options)
            latest = block
        if tidying:
            yield tidying.result()
    if latest is not None:
        yield _tidied(latest, options)


def _without_closing_totals(blocks: Iterable[Sheet]) -> Iterator[Sheet]:
    """Two blocks are held back, so that the foot of the file can be looked at in one piece."""
    held: list[Sheet] = []
    for block in blocks:
        if held and not len(block):
            held[-1] = joined([held[-1], block])
        else:
            held.append(block)
        if len(held) > 2:
            yield held.pop(0)
    if not held:
        return
    if len(held) > 1 and len(held[-1]) <= _MOST_CLOSING_ROWS:
        held = [joined(held)]
    *earlier, last = held
    yield from earlier
    yield replace(last.without({Why.TOTALS: _closing_totals(last)}), ends_file=True)


def _tidied(sheet: Sheet, options: ReadOptions) -> Sheet:
    sheet = replace(sheet, may_hold_remarks=options.every_row)
    _refuse_other_order(sheet)
    if sheet.table.num_columns < 2 or not len(sheet):
        return sheet
    sheet = _with_crammed_rows_refused(sheet, options)
    if options.every_row:
        return _with_totals_refused(sheet).without({Why.EMPTY: _empty_rows(sheet)})
    return sheet.without(_rows_that_are_no_loans(sheet))


def closing_rows(sheet: Sheet) -> Iterator[int]:
    """The rows that could be the foot of a table, from the last one up."""
    return islice(reversed(range(len(sheet))), _MOST_CLOSING_ROWS)


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row is empty, or a lone remark such as `Exported on 3 May`."""
    if not cells:
        return True
    first, *others = [cell.strip() for cell in cells]
    return not any(others) and bool(re.search(_REMARK, first[:_START_OF_REMARK]))


def holds_a_row(cell: str, width: int) -> bool:
    """Whether one cell holds all the values of a row, as it does under another delimiter."""
    for delimiter in DELIMITERS:
        values = cell.split(delimiter, maxsplit=width)
        if len(values) >= max(width, 3) and sum(map(is_figure, values)) >= 2:
            return True
    return False


def with_offer_to_skip(fault: str) -> Message:
    """End the sentence that says how to mend a row with the option that leaves the row out."""
    return Message(fault, ", or pass ", Option("ragged", "skip"), " to leave such rows out.")


def _refuse_other_order(sheet: Sheet) -> None:
    """Two exports may have been pasted together, with their columns in different orders."""
    names = sheet.table.column_names
    begins_with_a_name = pc.is_in(_trimmed(sheet.table.column(0)), pa.array(names))
    for row in np.flatnonzero(begins_with_a_name.to_numpy())[:_MOST_HEADERS_COMPARED].tolist():
        cells = [(cell or "").strip() for cell in sheet.cells_of(row)]
        if cells != names and sorted(cells) == sorted(names):
            raise UnreadableTable(
                f"{sheet.place(row)}: a second header puts the columns in another order. "
                "Split the file there."
            )


def _with_crammed_rows_refused(sheet: Sheet, options: ReadOptions) -> Sheet:
    """A row that lies wholly in its first cell is no remark, nor an applicant with no data."""
    rows = _rows_with_only_a_first_cell(sheet.table)
    first_cells = sheet.table.column(0).take(rows).to_pylist()
    crammed = [
        row
        for row, cell in zip(rows.tolist(), first_cells, strict=True)
        if cell and holds_a_row(cell, sheet.table.num_columns)
    ]
    if options.ragged == "skip":
        return sheet.without({Why.RAGGED: crammed})
    fault = with_offer_to_skip(
        "The whole row is in its first cell. Split it as the header is split"
    )
    return replace(sheet, faults=sheet.faults | dict.fromkeys(crammed, fault))


def _with_totals_refused(sheet: Sheet) -> Sheet:
    fault = "It looks like a row of totals, and not like an application. Remove the row."
    # Each row is judged alone, so that no other row can change an applicant's answer.
    totals = _rows_of_totals(sheet, look_back=0).tolist()
    return replace(sheet, faults=dict.fromkeys(totals, fault) | sheet.faults)


def _rows_that_are_no_loans(sheet: Sheet) -> dict[Why, Array]:
    """A row that has a fault is not among them, since the fault must be told."""
    rows_by_reason = {
        Why.EMPTY: _empty_rows(sheet),
        Why.TOTALS: _rows_of_totals(sheet, look_back=_LOOK_BACK),
        Why.REMARK: _rows_of_remarks(sheet.table),
        Why.HEADER: _repeated_headers(sheet.table),
    }
    return {why: np.setdiff1d(rows, list(sheet.faults)) for why, rows in rows_by_reason.items()}


def _empty_rows(sheet: Sheet) -> Array:
    """A row of dashes counts as empty, and so does the mark that ends an old program's file."""
    rows = _rows_where(sheet.table, lambda _, cells: pc.equal(pc.ascii_ltrim(cells, "-\x1a"), ""))
    return np.setdiff1d(rows, list(sheet.faults))


def _rows_with_only_a_first_cell(table: pa.Table) -> Array:
    return _rows_where(table.remove_column(0), lambda _, cells: pc.equal(cells, ""))


def _rows_of_remarks(table: pa.Table) -> Array:
    rows = _rows_with_only_a_first_cell(table)
    first_cells = _trimmed(table.column(0)).take(rows)
    pattern = _REMARK if table.num_columns >= _LEAST_COLUMNS_FOR_REMARKS else "^$"
    return np.asarray(rows[pc.match_substring_regex(first_cells, pattern).to_numpy()])


def _repeated_headers(table: pa.Table) -> Array:
    """The first cell is not compared, since a pasted file may have a byte-order mark there."""
    return _rows_where(table.remove_column(0), lambda name, cells: pc.equal(cells, name))


def _rows_of_totals(sheet: Sheet, *, look_back: int) -> Array:
    has_caption = pc.fill_null(pc.match_substring_regex(sheet.table.column(0), TOTAL), False)
    rows = np.flatnonzero(has_caption.to_numpy()).tolist()
    return np.array([row for row in rows if _is_totals(sheet, row, look_back=look_back)], np.int64)


def _closing_totals(sheet: Sheet) -> list[int]:
    """The last row, if it is one of totals. Remarks may follow it."""
    for row in closing_rows(sheet):
        if _is_totals(sheet, row, look_back=_LOOK_BACK):
            return [row]
        if not is_note([cell or "" for cell in sheet.cells_of(row)]):
            break
    return []


def _is_totals(sheet: Sheet, row: int, *, look_back: int) -> bool:
    """Whether a row begins with a word for a total, and has only figures after that.

    It must also have two gaps, or a figure that is higher than any in `look_back` rows above it.
    """
    cells = sheet.cells_of(row)
    filled = [(column, cell) for column, cell in enumerate(cells) if cell and not is_blank(cell)]
    if not filled:
        return False
    (_, caption), *figures = filled
    if not re.search(TOTAL, caption) or not all(read_number(cell) for _, cell in figures):
        return False
    if len(cells) - len(filled) >= 2:
        return True
    rows_above = sheet.table[max(row - look_back, 0) : row]
    return any(_size(cell) > _largest_size(rows_above.column(column)) for column, cell in figures)


def _largest_size(cells: pa.ChunkedArray) -> float:
    """With no cells to go by, no figure counts as the highest."""
    return max(map(_size, cells.to_pylist()), default=math.inf)


def _size(cell: str | None) -> float:
    written = read_number(cell or "")
    return max(map(abs, written.readings.values())) if written else 0.0


def _rows_where(table: pa.Table, holds: Callable[[str, pa.ChunkedArray], pa.ChunkedArray]) -> Array:
    """The rows in which every cell passes a test of its column's name and its trimmed text."""
    rows = np.arange(len(table))
    for name in table.column_names:
        cells = table[name] if len(rows) == len(table) else table[name].take(rows)
        rows = rows[holds(name, _trimmed(cells)).to_numpy()]
        if not len(rows):
            break
    return rows


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.fill_null(cells, ""))
