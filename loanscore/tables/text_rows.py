"""Split delimited text into rows and cells, and tell which delimiter it has.

Valid CSV is split as a strict parser would split it. Where quotes are out of place, the damage
ends with its own line, and swallows no later row.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from loanscore.names import name_key
from loanscore.tables.header import DELIMITERS, TOP_ROWS, is_figure

_LONGEST_CELL = 100_000
"""In characters. Python's csv module refuses much longer ones."""
_SAMPLE = 200_000
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class Row(NamedTuple):
    text: str
    first: int
    """Its first line in the text, from 0. A quoted cell may take it over several."""
    unclosed: bool = False
    """Whether it is one line with a stray quote."""
    runs_on: bool = False
    """Whether that quote is still open where the text ends, so that more text may close it."""

    def shortened(self) -> "Row":
        return self._replace(text=self.text[:_LONGEST_CELL])


def line_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def split_rows(text: str, delimiter: str, width: int | None = None) -> Iterator[Row]:
    """`width` is the number of the header's cells, once that is known."""
    lines = io.StringIO(text, newline="")
    number = start = searched_to = 0
    while line := lines.readline():
        if is_whole_row(line, delimiter):
            row = Row(line, number)
        elif start + len(line) < searched_to:  # Searching on from each line would be quadratic.
            row = Row(line, number, unclosed=True)
        else:
            cells = _strict_cells(delimiter).match(text, start)
            assert cells
            searched_to = cells.end()
            if cells["end"] is not None and not _are_rows(cells[0], delimiter, width):
                row = Row(cells[0], number)
                lines.seek(cells.end())
            else:
                row = Row(line, number, unclosed=True, runs_on=cells["open"] is not None)
        yield row
        start += len(row.text)
        number += line_breaks(row.text)


def is_whole_row(line: str, delimiter: str) -> bool:
    """Whether a line closes every quoted cell that it opens."""
    return '"' not in line or bool(_row_within_line(delimiter).fullmatch(line))


@cache
def _row_within_line(delimiter: str) -> re.Pattern[str]:
    cell = rf'(?:{_QUOTED}|(?!"))[^{delimiter}\r\n]*+'
    return re.compile(rf"{cell}(?:[{delimiter}]{cell})*+(?:\r\n?|\n|\Z)")


@cache
def _strict_cells(delimiter: str) -> re.Pattern[str]:
    """As many cells as have their quotes in place; then the row's `end`, or a quote left `open`."""
    padding = "" if delimiter == " " else " *+"
    cell = rf'(?:{_QUOTED}{padding}|(?!")[^{delimiter}\r\n]*+)'
    last_cell = rf'{cell}(?P<end>\r\n?|\n|\Z)?|(?P<open>")'
    return re.compile(rf"(?:{cell}[{delimiter}])*+(?:{last_cell})")


def _are_rows(text: str, delimiter: str, width: int | None) -> bool:
    """Whether two stray quotes have by chance made one row out of several.

    The first and last lines must each be a whole row, with figures in the same columns. If the one
    row would fit the header, it stands, unless both quotes are cells by themselves, as ditto marks.
    """
    lines = re.split(r"\r\n?|\n", text.rstrip("\r\n"))
    first, last = lines[0].split(delimiter), lines[-1].split(delimiter)
    if len(first) != len(last) or len(first) != (width or len(first)):
        return False
    ditto_marks = '"' in first and '"' in last
    if not ditto_marks and width in (None, len(split_cells(Row(text, 0), delimiter))):
        return False
    return sum(is_figure(a) and is_figure(b) for a, b in zip(first, last, strict=True)) >= 2


def split_cells(row: Row, delimiter: str, *, skip_spaces: bool = False) -> list[str]:
    """A row with a cell that is too long for Python's csv module gives only its first cells."""
    if row.unclosed:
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
    if delimiter == " " or f'{delimiter} "' not in (top := text[:20_000]):
        return False
    # The last quoted cell may be cut off where the sample ends.
    quoted_cell = rf'(?<![^{delimiter}\r\n])"[^"]*+(?:""[^"]*+)*+(?:"|\Z)'
    return re.sub(quoted_cell, "", top).count(f'{delimiter} "') > 1


def without_spaced_quotes(text: str, delimiter: str) -> str:
    return text.replace(f'{delimiter} "', f'{delimiter}"')


def find_delimiter(text: str, expected: Sequence[str]) -> str:
    """The delimiter that lays most of the expected names bare, or else cuts the evenest rows."""
    sample = text[:_SAMPLE]
    tops = {delimiter: _top(sample, delimiter) for delimiter in DELIMITERS if delimiter in sample}
    evenness = {delimiter: _evenness(top, delimiter) for delimiter, top in tops.items()}
    candidates = [delimiter for delimiter in tops if evenness[delimiter] > (0, 0)]
    if _is_spaced_table(sample):
        tops[" "] = _top(sample, " ")
        # Text has spaces too, so they win only by the names, or if all else is a decimal comma.
        unquoted = re.sub(f"{_QUOTED}|(?<=[0-9]),(?=[0-9])", "", sample[:20_000])
        evenness[" "] = (0, 0) if re.search(f"[{DELIMITERS}]", unquoted) else (float("inf"), 0)
        candidates.append(" ")
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    return max(candidates, key=lambda each: (_names_found(tops[each], expected), evenness[each]))


def _top(sample: str, delimiter: str) -> list[list[str]]:
    if has_spaced_quotes(sample, delimiter):
        sample = without_spaced_quotes(sample, delimiter)
    return [split_cells(row, delimiter) for row in islice(split_rows(sample, delimiter), TOP_ROWS)]


def _evenness(top: list[list[str]], delimiter: str) -> tuple[float, int]:
    """How well a delimiter cuts the first rows into equal numbers of cells, and into how many."""
    widths = Counter(len(cells) for cells in top if len(cells) > 1)
    width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
    # Decimal commas cut rows evenly too, but not the header, and into fewer cells.
    return rows * min(width, 4) ** 0.5 + (delimiter != ",") * 0.5 * bool(rows), width


def _is_spaced_table(sample: str) -> bool:
    """Whether spaces alone divide the first line, and cut nearly every row into as many cells."""
    first_line = re.split("[\r\n]", sample.lstrip(), maxsplit=1)[0]
    if " " not in first_line or re.search(f"[{DELIMITERS}]", re.sub(_QUOTED, "", first_line)):
        return False
    widths = [len(cells) for cells in _top(sample, " ") if cells]
    return len(widths) > 1 and widths.count(widths[0]) >= 0.9 * len(widths)


def _names_found(top: list[list[str]], expected: Sequence[str]) -> int:
    """The most of the expected names that one of the first rows has among its cells."""
    keys = set(map(name_key, expected))
    rows = [cells for cells in top[:10] if len(cells) > 1]
    return max((len(keys.intersection(map(name_key, cells))) for cells in rows), default=0)
