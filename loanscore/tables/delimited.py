"""CSV and its relatives, read block by block. A fault in one row spoils no other."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from loanscore.arrays import Ints
from loanscore.errors import UnreadableTable
from loanscore.interface import option
from loanscore.tables.clutter import holds_a_row, is_note
from loanscore.tables.header import TOP_ROWS, find_header, is_figure
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import ReadOptions, Sheet, joined
from loanscore.tables.text_rows import (
    Row,
    find_delimiter,
    has_spaced_quotes,
    is_whole_row,
    line_breaks,
    split_cells,
    split_rows,
    without_spaced_quotes,
)

BLOCK_BYTES = 1 << 21
_LONGEST_ROW = 1 << 21
"""In characters. A quote that is still open after so many is a stray one."""


def read_delimited(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    block = _next_block(text, source)
    delimiter = find_delimiter(block, options.expected)
    spaced = has_spaced_quotes(block, delimiter)
    if spaced:
        block = without_spaced_quotes(block, delimiter)
    top = list(islice(split_rows(block, delimiter), TOP_ROWS))
    header = find_header([split_cells(row, delimiter) for row in top], source, options)
    empty = pa.table({name: pa.array([], pa.string()) for name in header.names})
    blank = Sheet(empty, np.arange(0), source, options.notation, semicolons=delimiter == ";")
    left_out = header.left_out([row.first + 1 for row in top])
    above = "".join(row.text for row in top[: header.body])
    block, line = block[len(above) :], line_breaks(above) + 1
    while True:
        following = _next_block(text, source)
        if spaced:
            following = without_spaced_quotes(following, delimiter)
        breaks = line_breaks(block)
        options.limits.check(source, cells=(line + breaks) * len(header.names))
        lines = np.arange(line, line + breaks + _lacks_line_end(block))
        sheet, rest = _read_block(block, lines, blank, delimiter, options, last=not following)
        yield replace(sheet, left_out=left_out + sheet.left_out)
        if not following:
            return
        block, left_out = rest + following, ()
        line += breaks - line_breaks(rest)


def _next_block(text: IO[str], source: str) -> str:
    """The next whole lines."""
    start, rest_of_line = text.read(BLOCK_BYTES), text.readline(_LONGEST_ROW)
    if len(rest_of_line) == _LONGEST_ROW:
        raise UnreadableTable(f"{source} has a line of over {_LONGEST_ROW:,} characters.")
    return start + rest_of_line


def _lacks_line_end(block: str) -> bool:
    return bool(block) and not block.endswith(("\n", "\r"))


def _last_line(block: str) -> str:
    after_line_feed = block[block.rfind("\n", 0, -1) + 1 :].rstrip("\r\n")
    return after_line_feed.rpartition("\r")[2]


def _read_block(
    block: str, lines: Ints, blank: Sheet, delimiter: str, options: ReadOptions, *, last: bool
) -> tuple[Sheet, str]:
    """The block's rows, and the start of one that goes on in the next block.

    `lines` are the numbers of the block's lines in the file.
    """
    table, ragged = _arrow_rows(block, blank, delimiter)
    starts, bad, rest = lines, list[Row](), ""
    if len(table) + len(ragged) != len(lines) or not is_whole_row(_last_line(block), delimiter):
        # Some quote runs over a line's end, and only a look at each line tells if it should.
        rows, rest = _finished_rows(block, delimiter, blank.table.num_columns, last=last)
        sound = [row for row in rows if not row.unclosed]
        bad = [row._replace(first=int(lines[row.first])) for row in rows if row.unclosed]
        if bad or rest:
            table, ragged = _arrow_rows("".join(map(_ended, sound)), blank, delimiter)
        starts = lines[[row.first for row in sound]]
    bad += [Row(text, int(starts[at])) for at, text in ragged.items()]
    sheet = replace(blank, table=table, lines=np.delete(starts, list(ragged)))
    if not bad:
        return sheet, rest
    # Where the last cell may be empty, one more empty cell may be an unquoted delimiter further up.
    trim = len(bad) > len(table) or not table.columns[-1].null_count
    unended_line = int(lines[-1]) if _lacks_line_end(block) else None
    mended = _mended(bad, blank, delimiter, options, trim=trim, unended_line=unended_line)
    sheet = joined([sheet, mended])
    return sheet.take(np.argsort(sheet.lines)), rest


def _finished_rows(block: str, delimiter: str, width: int, *, last: bool) -> tuple[list[Row], str]:
    """The rows, up to one whose quoted cell the next block may close, and the text from there."""
    rows, start = list[Row](), 0
    for row in split_rows(block, delimiter, width):
        if row.runs_on and not last and len(block) - start < _LONGEST_ROW:
            break
        rows.append(row)
        start += len(row.text)
    return rows, block[start:]


def _ended(row: Row) -> str:
    """A lone carriage return must not join up with a line feed of the row that now follows it."""
    return row.text + "\n" if row.text.endswith("\r") else row.text


def _arrow_rows(text: str, blank: Sheet, delimiter: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have as many cells as the header, and the text of the others by position."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    if not (data := text.encode()):
        return blank.table, ragged
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(
            column_names=blank.table.column_names, use_threads=False, block_size=len(data) + 1
        ),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=blank.table.schema, strings_can_be_null=True, null_values=[""]
        ),
    )
    return table, ragged


def _mended(
    bad: list[Row],
    blank: Sheet,
    delimiter: str,
    options: ReadOptions,
    *,
    trim: bool,
    unended_line: int | None,
) -> Sheet:
    """Rows with the wrong number of cells or a stray quote: mended, left out or faulted."""
    names = blank.table.column_names
    rows, faults, cut_short = list[dict[str, str | None]](), {}, False
    remarks, ragged = list[int](), list[int]()
    for at, row in enumerate(bad):
        cells = _fitted_cells(row.shortened(), delimiter, len(names), trim=trim)
        rows.append({name: cell or None for name, cell in zip(names, cells, strict=False)})
        if not "".join(cells).strip(" \t\x1a"):
            rows[-1] = {}  # It is counted later, with the other empty rows.
        elif not options.every_row and _is_remark(row, cells, len(names)):
            remarks.append(at)
        elif fault := _fault(row, len(cells), len(names), delimiter, options):
            if options.ragged == "skip":
                ragged.append(at)
                continue
            faults[at] = f"{fault}, or pass {option('ragged', 'skip')} to leave such rows out."
            cut_short |= row.first == unended_line and (row.unclosed or len(cells) < len(names))
    sheet = replace(
        blank,
        table=pa.Table.from_pylist(rows, schema=blank.table.schema),
        lines=np.array([row.first for row in bad], np.int64),
        faults=faults,
        cut_short=cut_short,
    )
    return sheet.without({Why.REMARK: remarks, Why.RAGGED: ragged})


def _fitted_cells(row: Row, delimiter: str, width: int, *, trim: bool) -> list[str]:
    """A row's cells, under a reading that gives as many as the header has, if there is one."""
    cells = split_cells(row, delimiter)
    if len(cells) > width and delimiter != " ":
        cells = split_cells(row, delimiter, skip_spaces=True)
    if len(cells) == 1 and row.text.startswith('"') and not row.unclosed:
        # A spreadsheet that did not know the delimiter has put the whole row in quotes.
        inner_rows = list(islice(split_rows(cells[0], delimiter), 2))
        if len(inner_rows) == 1 and not inner_rows[0].unclosed:
            inner = split_cells(inner_rows[0], delimiter)
            if len(inner) == width and any(map(is_figure, inner)):
                return inner
    while trim and len(cells) > width and not cells[-1].strip():
        cells.pop()
    return cells


def _is_remark(row: Row, cells: list[str], width: int) -> bool:
    if row.unclosed or holds_a_row(cells[0], width):
        return False
    return is_note(cells) or row.text.startswith("# ")


def _fault(row: Row, cells: int, width: int, delimiter: str, options: ReadOptions) -> str | None:
    if row.unclosed:
        return "A quote is never closed. The row may be cut short. Mend it"
    counted = f"The row has {cells} cells where the header has {width}."
    if further_lines := line_breaks(row.text.rstrip("\r\n")):
        counted += f" A quote takes it over {further_lines + 1:,} lines."
    if cells > width:
        return f"{counted} A cell may hold an unquoted {delimiter!r}. Mend it"
    if cells < width and options.ragged != "pad":
        return f"{counted} It may be cut short. Mend it, or pass {option('ragged', 'pad')}"
    return None
