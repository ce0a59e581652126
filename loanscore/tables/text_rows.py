"""Split delimited text into rows and cells.

Valid CSV is split as a strict parser would split it, unless that would hide rows inside a cell.
Where quotes are out of place, the damage ends with its own line, and swallows no later row.
"""

import csv
import io
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from loanscore.tables.header import is_figure

QUOTED_CELL = r'"[^"]*+(?:""[^"]*+)*+"'
_LINE_END = re.compile(r"\r\n?|\n")
_LONGEST_CELL = 100_000
"""The most characters in a cell. Python's csv module refuses much longer ones."""
_SPACED_QUOTES_SAMPLE = 20_000
_FIGURES_THAT_SHOW_A_ROW = 2


class Row(NamedTuple):
    text: str
    line: int
    """The number of the row's first line. A quoted cell may take the row over several."""
    has_stray_quote: bool = False
    """Whether the row is one line, which opens a quoted cell and does not close it."""
    runs_on: bool = False
    """Whether that cell is still open where the text ends, so that more text may close it."""
    lines_to_closing_quote: int = 0
    """How far below another stray quote would close that cell, or 0 if none would."""

    def shortened(self) -> "Row":
        return self._replace(text=self.text[:_LONGEST_CELL])


def line_breaks(text: str) -> int:
    """Count the line ends, of which `\\r\\n` is one."""
    line_feeds = text.count("\n")
    if "\r" not in text:
        return line_feeds
    return line_feeds + text.count("\r") - text.count("\r\n")


def split_rows(text: str, delimiter: str, width: int | None = None) -> Iterator[Row]:
    """Split a text into rows, whose lines are numbered from 0.

    `width` is the number of the header's cells, once that is known.
    """
    lines = io.StringIO(text, newline="")
    number = 0
    start = 0
    searched_to = 0
    while line := lines.readline():
        if is_whole_row(line, delimiter):
            row = Row(line, number)
        elif start + len(line) < searched_to:
            # Searching on from each such line would take quadratic time.
            row = Row(line, number, has_stray_quote=True)
        else:
            cells = _strict_cells(delimiter).match(text, start)
            assert cells
            searched_to = cells.end()
            row = _row_with_open_quote(line, number, cells, delimiter, width)
            lines.seek(start + len(row.text))
        yield row
        start += len(row.text)
        number += line_breaks(row.text)


def _row_with_open_quote(
    line: str, number: int, cells: re.Match[str], delimiter: str, width: int | None
) -> Row:
    """The row that begins with a line on which a quoted cell stays open.

    `cells` is as much of the text, from that line on, as a strict parser would accept.
    """
    if cells["end"] is None:
        return Row(line, number, has_stray_quote=True, runs_on=cells["open"] is not None)
    strict_row = cells[0]
    if _hides_rows(strict_row, delimiter, width):
        further_lines = line_breaks(strict_row.rstrip("\r\n"))
        return Row(line, number, has_stray_quote=True, lines_to_closing_quote=further_lines)
    return Row(strict_row, number)


def is_whole_row(line: str, delimiter: str) -> bool:
    """Whether a line closes every quoted cell that it opens."""
    return '"' not in line or bool(_row_within_line(delimiter).fullmatch(line))


@cache
def _row_within_line(delimiter: str) -> re.Pattern[str]:
    cell = rf'(?:{QUOTED_CELL}|(?!"))[^{delimiter}\r\n]*+'
    return re.compile(rf"{cell}(?:[{delimiter}]{cell})*+(?:\r\n?|\n|\Z)")


@cache
def _strict_cells(delimiter: str) -> re.Pattern[str]:
    """Match the cells whose quotes are in place; then the row's `end`, or a quote left `open`."""
    cell = rf'(?:{_padded_quoted_cell(delimiter)}|(?!")[^{delimiter}\r\n]*+)'
    last_cell = rf'{cell}(?P<end>\r\n?|\n|\Z)?|(?P<open>")'
    return re.compile(rf"(?:{cell}[{delimiter}])*+(?:{last_cell})")


@cache
def _lenient_cell(delimiter: str) -> re.Pattern[str]:
    """Match one cell and the delimiter after it. A quote that is out of place is plain text."""
    return re.compile(rf"({_padded_quoted_cell(delimiter)}|[^{delimiter}]*+)[{delimiter}]")


def _padded_quoted_cell(delimiter: str) -> str:
    return QUOTED_CELL if delimiter == " " else f"{QUOTED_CELL} *+"


def _lenient_cells(text: str, delimiter: str) -> list[str]:
    return [cell.strip('"') for cell in _lenient_cell(delimiter).findall(text + delimiter)]


def _hides_rows(strict_row: str, delimiter: str, width: int | None) -> bool:
    """Whether a row of several lines may be several rows, which two stray quotes have joined.

    It may if a line inside one of its cells looks like a row of the table, or if its own first and
    last lines both do.
    """
    text = strict_row.rstrip("\r\n")
    width = width or len(_lenient_cells(text, delimiter))
    # Two rows have twice the delimiters of one. Few real notes do, so this spares them the rest.
    if width < 2 or text.count(delimiter) < 2 * (width - 1):
        return False

    lines = _LINE_END.split(text)
    cells = _lenient_cells(text, delimiter)
    first_cells = _lenient_cells(lines[0], delimiter)
    # The joined row shows where the table has its figures, unless it does not fit the header.
    sample_cells = cells if len(cells) == width else first_cells
    shape = _RowShape(delimiter, width, _figure_columns(sample_cells))
    inner_lines = (line for cell in cells for line in _LINE_END.split(cell)[1:-1])
    if any(map(shape.fits, inner_lines)):
        return True
    return shape.fits(lines[0]) and shape.fits(lines[-1])


def _figure_columns(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if is_figure(cell)]


class _RowShape(NamedTuple):
    """What a row of a table looks like."""

    delimiter: str
    width: int
    figure_columns: list[int]

    def fits(self, line: str) -> bool:
        cells = _lenient_cells(line, self.delimiter)
        if len(cells) != self.width:
            return False
        figures = sum(is_figure(cells[column]) for column in self.figure_columns)
        if figures >= _FIGURES_THAT_SHOW_A_ROW:
            return True
        # Where a table has hardly any figures, only its spacing tells a row from a sentence.
        is_like_prose = f"{self.delimiter} " in line
        return figures == len(self.figure_columns) and not is_like_prose


def split_cells(row: Row, delimiter: str, *, skip_spaces: bool = False) -> list[str]:
    """Split a row. If a cell is too long for Python's csv module, only the first are given."""
    if row.has_stray_quote:
        return [cell.strip('"') for cell in row.text.rstrip("\r\n").split(delimiter)]
    lines = io.StringIO(row.text, newline="")
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces), [])
    except csv.Error:
        if len(row.text) <= _LONGEST_CELL:
            raise
        return split_cells(row.shortened(), delimiter, skip_spaces=skip_spaces)


def has_spaced_quotes(text: str, delimiter: str) -> bool:
    """Whether rows are written like `a, "b, c"`, with a space before a cell's opening quote."""
    spaced_quote = f'{delimiter} "'
    sample = text[:_SPACED_QUOTES_SAMPLE]
    if delimiter == " " or spaced_quote not in sample:
        return False
    # The last quoted cell may be cut off where the sample ends.
    quoted_cell = rf'(?<![^{delimiter}\r\n])"[^"]*+(?:""[^"]*+)*+(?:"|\Z)'
    outside_quoted_cells = re.sub(quoted_cell, "", sample)
    return outside_quoted_cells.count(spaced_quote) > 1


def without_spaced_quotes(text: str, delimiter: str) -> str:
    return text.replace(f'{delimiter} "', f'{delimiter}"')
