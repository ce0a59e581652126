"""Rows of text that have the wrong number of cells, or a stray quote.

Each is mended, left out or given a fault.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa

from loanscore.messages import Message, Option
from loanscore.tables.clutter import holds_a_row, is_note, with_offer_to_skip
from loanscore.tables.header import is_figure
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.text_rows import Row, line_breaks, split_cells, split_rows

_UNSEEN = " \t\x1a"
"""A row with nothing but these is empty. Some old programs end a file with the last of them."""


@dataclass(frozen=True, kw_only=True)
class RowMender:
    blank: Sheet
    """The file's columns, with no rows."""
    delimiter: str
    options: ReadOptions
    trims_empty_cells: bool
    """Whether a row that is too wide may lose the empty cells at its end."""
    unended_line: int | None
    """The number of the file's last line, if that has no line end."""

    @property
    def _width(self) -> int:
        return int(self.blank.table.num_columns)

    def mend(self, rows: list[Row]) -> Sheet:
        names = self.blank.table.column_names
        records: list[dict[str, str | None]] = []
        faults: dict[int, str] = {}
        remarks = []
        skipped = []
        cut_short = False
        for position, row in enumerate(rows):
            cells = self._fitted_cells(row.shortened())
            if not "".join(cells).strip(_UNSEEN):
                # This row is counted later, with the other empty ones.
                records.append({})
                continue
            records.append({name: cell or None for name, cell in zip(names, cells, strict=False)})
            if not self.options.every_row and self._is_remark(row, cells):
                remarks.append(position)
                continue
            fault = self._fault(row, len(cells))
            if fault and self.options.ragged == "skip":
                skipped.append(position)
            elif fault:
                faults[position] = with_offer_to_skip(fault)
                is_unfinished = row.has_stray_quote or len(cells) < len(names)
                cut_short |= is_unfinished and row.line == self.unended_line

        sheet = replace(
            self.blank,
            table=pa.Table.from_pylist(records, schema=self.blank.table.schema),
            lines=np.array([row.line for row in rows], np.int64),
            faults=faults,
            cut_short=cut_short,
        )
        return sheet.without({Why.REMARK: remarks, Why.RAGGED: skipped})

    def _fitted_cells(self, row: Row) -> list[str]:
        """A row's cells, under a reading that gives as many as the header has, if there is one."""
        width = self._width
        cells = split_cells(row, self.delimiter)
        if len(cells) > width and self.delimiter != " ":
            cells = split_cells(row, self.delimiter, skip_spaces=True)
        is_one_quoted_cell = len(cells) == 1 and row.text.startswith('"')
        if is_one_quoted_cell and not row.has_stray_quote:
            return self._row_within(cells[0]) or cells
        while self.trims_empty_cells and len(cells) > width and not cells[-1].strip():
            cells.pop()
        return cells

    def _row_within(self, cell: str) -> list[str] | None:
        """A spreadsheet that does not know the delimiter puts a whole row into one quoted cell."""
        inner_rows = list(islice(split_rows(cell, self.delimiter), 2))
        if len(inner_rows) != 1 or inner_rows[0].has_stray_quote:
            return None
        cells = split_cells(inner_rows[0], self.delimiter)
        return cells if len(cells) == self._width and any(map(is_figure, cells)) else None

    def _is_remark(self, row: Row, cells: list[str]) -> bool:
        if row.has_stray_quote or holds_a_row(cells[0], self._width):
            return False
        return is_note(cells) or row.text.startswith("# ")

    def _fault(self, row: Row, cell_count: int) -> str | None:
        """What is wrong with a row and how to mend it, as a sentence that is still to be ended."""
        if row.lines_to_closing_quote:
            closing_line = row.line + row.lines_to_closing_quote
            return (
                f"A quote opens here and closes on line {closing_line}, which would make one cell "
                "of lines that look like rows. Remove the quote, or the line breaks in that cell"
            )
        if row.has_stray_quote:
            return "A quote is never closed. The row may be cut short. Mend it"

        counted = f"The row has {cell_count} cells where the header has {self._width}."
        if further_lines := line_breaks(row.text.rstrip("\r\n")):
            counted += f" A quote takes it over {further_lines + 1:,} lines."
        if cell_count > self._width:
            return f"{counted} A cell may hold an unquoted {self.delimiter!r}. Mend it"
        if cell_count < self._width and self.options.ragged != "pad":
            return Message(
                f"{counted} It may be cut short. Mend it, or pass ", Option("ragged", "pad")
            )
        return None
