"""Read CSV and its relatives, block by block. A fault in one row spoils no other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from loanscore.arrays import Ints
from loanscore.errors import UnreadableTable
from loanscore.tables.delimiters import find_delimiter
from loanscore.tables.header import TOP_ROWS, find_header
from loanscore.tables.ragged_rows import RowMender
from loanscore.tables.sheet import ReadOptions, Sheet, joined
from loanscore.tables.text_rows import (
    Row,
    has_spaced_quotes,
    is_whole_row,
    line_breaks,
    split_cells,
    split_rows,
    without_spaced_quotes,
)

BLOCK_BYTES = 1 << 21
_LONGEST_ROW = 1 << 21
"""The most characters in a row. A quote that is still open after so many is a stray one."""


def read_delimited(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    block = _next_block(text, source)
    delimiter = find_delimiter(block, options.expected)
    quotes_are_spaced = has_spaced_quotes(block, delimiter)
    if quotes_are_spaced:
        block = without_spaced_quotes(block, delimiter)

    top_rows = list(islice(split_rows(block, delimiter), TOP_ROWS))
    header = find_header([split_cells(row, delimiter) for row in top_rows], source, options)
    left_out = header.left_out([row.line + 1 for row in top_rows])
    above_body = "".join(row.text for row in top_rows[: header.body])
    block = block[len(above_body) :]
    first_line = line_breaks(above_body) + 1

    reader = _BlockReader(
        _blank_sheet(header.names, source, delimiter, options), delimiter, options
    )
    while True:
        next_block = _next_block(text, source)
        if quotes_are_spaced:
            next_block = without_spaced_quotes(next_block, delimiter)
        breaks = line_breaks(block)
        options.limits.check(source, cells=(first_line + breaks) * len(header.names))
        line_count = breaks + 1 if _lacks_line_end(block) else breaks
        lines = np.arange(first_line, first_line + line_count)

        sheet, unfinished = reader.read(block, lines, is_last=not next_block)
        yield replace(sheet, left_out=left_out + sheet.left_out)
        if not next_block:
            return
        block = unfinished + next_block
        first_line += breaks - line_breaks(unfinished)
        left_out = ()


def _blank_sheet(names: list[str], source: str, delimiter: str, options: ReadOptions) -> Sheet:
    return Sheet(
        table=pa.table({name: pa.array([], pa.string()) for name in names}),
        lines=np.arange(0),
        source=source,
        notation=options.notation._replace(semicolons=delimiter == ";"),
    )


def _next_block(text: IO[str], source: str) -> str:
    """The next whole lines."""
    start = text.read(BLOCK_BYTES)
    rest_of_line = text.readline(_LONGEST_ROW)
    if len(rest_of_line) == _LONGEST_ROW:
        raise UnreadableTable(f"{source} has a line of over {_LONGEST_ROW:,} characters.")
    return start + rest_of_line


def _lacks_line_end(block: str) -> bool:
    return bool(block) and not block.endswith(("\n", "\r"))


def _last_line(block: str) -> str:
    after_line_feed = block[block.rfind("\n", 0, -1) + 1 :].rstrip("\r\n")
    return after_line_feed.rpartition("\r")[2]


def _text_with_line_end(row: Row) -> str:
    """A lone carriage return must not join up with a line feed of the row that now follows it."""
    return row.text + "\n" if row.text.endswith("\r") else row.text


class _ArrowRows(NamedTuple):
    table: pa.Table
    """The rows that have as many cells as the header."""
    ragged: dict[int, str]
    """The text of each other row, by its position among all the rows."""


@dataclass(frozen=True)
class _BlockReader:
    """Reads the blocks of one file's body."""

    blank: Sheet
    """The file's columns, with no rows."""
    delimiter: str
    options: ReadOptions

    def read(self, block: str, lines: Ints, *, is_last: bool) -> tuple[Sheet, str]:
        """The block's rows, and the start of any row that goes on in the next block.

        `lines` are the numbers that the block's lines have in the file.
        """
        table, ragged = self._split_by_arrow(block)
        first_lines = lines
        bad_rows: list[Row] = []
        unfinished = ""
        has_a_row_for_each_line = len(table) + len(ragged) == len(lines)
        if not (has_a_row_for_each_line and is_whole_row(_last_line(block), self.delimiter)):
            # Some quote runs over a line's end, and only a look at each line tells if it should.
            rows, unfinished = self._finished_rows(block, is_last=is_last)
            sound_rows = [row for row in rows if not row.has_stray_quote]
            stray_rows = [row for row in rows if row.has_stray_quote]
            bad_rows = [row._replace(line=int(lines[row.line])) for row in stray_rows]
            if bad_rows or unfinished:
                table, ragged = self._split_by_arrow("".join(map(_text_with_line_end, sound_rows)))
            first_lines = lines[[row.line for row in sound_rows]]

        bad_rows += [Row(text, int(first_lines[position])) for position, text in ragged.items()]
        sheet = replace(self.blank, table=table, lines=np.delete(first_lines, list(ragged)))
        if bad_rows:
            unended_line = int(lines[-1]) if _lacks_line_end(block) else None
            sheet = self._with_mended(sheet, bad_rows, unended_line)
        return sheet, unfinished

    def _with_mended(self, sheet: Sheet, bad_rows: list[Row], unended_line: int | None) -> Sheet:
        """The sheet, with each of the bad rows in its place, unless that row is left out."""
        # If the last column has gaps, a spare empty cell may come from an unquoted delimiter
        # earlier in its row. Then it must not be trimmed, unless most rows have one.
        last_column_has_gaps = sheet.table.columns[-1].null_count > 0
        mender = RowMender(
            blank=self.blank,
            delimiter=self.delimiter,
            options=self.options,
            trims_empty_cells=len(bad_rows) > len(sheet) or not last_column_has_gaps,
            unended_line=unended_line,
        )
        all_rows = joined([sheet, mender.mend(bad_rows)])
        return all_rows.take(np.argsort(all_rows.lines))

    def _finished_rows(self, block: str, *, is_last: bool) -> tuple[list[Row], str]:
        """The rows before one whose quoted cell the next block may close, and the rest."""
        rows = []
        start = 0
        for row in split_rows(block, self.delimiter, self.blank.table.num_columns):
            if row.runs_on and not is_last and len(block) - start < _LONGEST_ROW:
                break
            rows.append(row)
            start += len(row.text)
        return rows, block[start:]

    def _split_by_arrow(self, text: str) -> _ArrowRows:
        columns = self.blank.table
        ragged: dict[int, str] = {}

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged[row.number - 1] = row.text
            return "skip"

        data = text.encode()
        if not data:
            return _ArrowRows(columns, ragged)
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=columns.column_names, use_threads=False, block_size=len(data) + 1
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=columns.schema, strings_can_be_null=True, null_values=[""]
            ),
        )
        return _ArrowRows(table, ragged)
