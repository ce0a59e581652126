"""Find the header among titles, notes and second headers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from loanscore.errors import UnreadableTable, quoted
from loanscore.messages import Option, Remedy
from loanscore.names import fold, name_key
from loanscore.tables.left_out import LeftOut, Why
from loanscore.tables.sheet import ReadOptions, column_names
from loanscore.values.dates import read_date
from loanscore.values.numbers import BLANK_WORDS, read_amount

DELIMITERS = ",;\t|"
TOP_ROWS = 100
"""How many rows are looked at to find the header."""
ROWS_SEARCHED_FOR_NAMES = 40
_ROWS_SEARCHED_FOR_FIGURES = 20
_COLUMNS_SEARCHED_FOR_FIGURES = 200
_MOST_FURTHER_HEADERS = 2

_Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Header:
    names: list[str]
    row: int
    """The position of the header itself. Further headers may stand between it and the body."""
    body: int
    """The position of the first row below the header."""

    def left_out(self, lines: Sequence[int]) -> tuple[LeftOut, ...]:
        """Count the rows above the body, other than the header. `lines` has each row's line."""
        lines_by_reason = {
            Why.ABOVE_HEADER: lines[: self.row],
            Why.HEADER: lines[self.row + 1 : self.body],
        }
        return tuple(
            LeftOut(why, rows=len(own_lines), first_line=own_lines[0])
            for why, own_lines in lines_by_reason.items()
            if own_lines
        )


def find_header(top_rows: _Rows, source: str, options: ReadOptions) -> Header:
    """Choose the wide row that has most of the expected names, or else the first wide row."""
    if options.as_grid:
        width = max(map(len, top_rows), default=1)
        return Header(names=column_names([""] * max(width, 1), source), row=0, body=0)
    wide_rows = _wide_rows(top_rows)
    if not wide_rows:
        raise UnreadableTable(f"{source} is empty. It needs a header and rows.")
    if options.columns:
        return Header(names=column_names(options.columns, source), row=0, body=0)

    named_rows = _rows_with_most_names(top_rows, options.expected)
    wide_named_rows = [row for row in named_rows if row in wide_rows]
    row = (wide_named_rows or named_rows or wide_rows)[0]
    numeric = numeric_columns([top_rows[wide] for wide in wide_rows[-_ROWS_SEARCHED_FOR_FIGURES:]])
    if not named_rows and _count_figures(top_rows[row], numeric) > len(numeric) / 2:
        raise UnreadableTable(
            f"{source}, line {row + 1}: this looks like data, so the file has no header. "
            "Add a row of column names",
            Remedy(", or give them with ", Option("columns", "A,B,C")),
            ".",
        )

    body = row + 1
    if not options.every_row:
        row, body = _past_further_headers(top_rows, row, numeric, is_named=bool(named_rows))
    cells = _fitted_to_body(top_rows[row], top_rows[body:])
    if options.every_row:
        cells = _with_repeats_numbered(cells, options.expected)
    if len(cells) == 1 and options.expected and not named_rows:
        raise UnreadableTable(
            f"{source} has only one column, {quoted(cells[0])}. Put each value in a cell of its "
            "own: in text, with a comma, a semicolon, a tab, a bar or one space between them."
        )
    return Header(names=column_names(cells, source), row=row, body=body)


def is_figure(cell: str) -> bool:
    return bool(read_amount(cell) or read_date(cell))


def numeric_columns(rows: _Rows) -> list[int]:
    """The columns in which at least a third of the rows have a figure."""
    figures = Counter(
        column
        for cells in rows
        for column, cell in enumerate(cells[:_COLUMNS_SEARCHED_FOR_FIGURES])
        if is_figure(cell)
    )
    return [column for column, count in figures.items() if count >= len(rows) / 3]


def count_expected_names(rows: _Rows, expected: Sequence[str]) -> list[int]:
    """For each row, how many of the expected names are among its cells."""
    expected_keys = set(map(name_key, expected))
    return [len(expected_keys.intersection(map(name_key, cells))) for cells in rows]


def _wide_rows(rows: _Rows) -> list[int]:
    """The rows that fill more than half as many cells as the fullest row does."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    most = max(filled, default=0)
    return [row for row, count in enumerate(filled) if count > most / 2]


def _rows_with_most_names(rows: _Rows, expected: Sequence[str]) -> list[int]:
    counts = count_expected_names(rows[:ROWS_SEARCHED_FOR_NAMES], expected)
    most = max(counts)
    return [row for row, count in enumerate(counts) if count == most] if most else []


def _past_further_headers(
    rows: _Rows, header: int, numeric: Sequence[int], *, is_named: bool
) -> tuple[int, int]:
    """The positions of the header and of the body, given the first row that could be the header.

    A second header, or a row of units, has words wherever the rows below it have figures.
    """
    body = header + 1
    while len(numeric) > 1 and body < len(rows) - 1 and body <= header + _MOST_FURTHER_HEADERS:
        filled = _filled_cells(rows[body], numeric)
        if not filled or any(map(is_figure, filled)):
            break
        # With no expected name to go by, the last row that names every such column is the header.
        if not is_named and len(filled) == len(numeric):
            header = body
        body += 1
    return header, body


def _filled_cells(cells: Sequence[str], columns: Sequence[int]) -> list[str]:
    present = [cells[column] for column in columns if column < len(cells)]
    return [cell for cell in present if fold(cell) not in BLANK_WORDS]


def _count_figures(cells: Sequence[str], columns: Sequence[int]) -> int:
    return sum(map(is_figure, _filled_cells(cells, columns)))


def _fitted_to_body(header: Sequence[str], body: _Rows) -> list[str]:
    """The header's cells, less spare empty ones at the end, and with one for any row numbers."""
    rows_of_width = Counter(len(cells) for cells in body if len(cells) > 1)
    width = rows_of_width.most_common(1)[0][0] if rows_of_width else 0
    fitted = list(header)
    while len(fitted) > width and not fitted[-1].strip():
        fitted.pop()
    if width == len(fitted) + 1 and _are_numbered([cells for cells in body if len(cells) == width]):
        # R writes row numbers without a name above them.
        fitted.insert(0, "")
    return fitted


def _are_numbered(rows: _Rows) -> bool:
    """Whether the rows begin with 1, 2, 3 and so on, and none has a spare cell at its end."""
    return len(rows) > 2 and all(
        cells[0] == str(number) and cells[-1].strip() for number, cells in enumerate(rows, 1)
    )


def _with_repeats_numbered(cells: list[str], expected: Sequence[str]) -> list[str]:
    """Tell apart columns that share a name. They are not scored, so their names do not matter."""
    expected_keys = set(map(name_key, expected))
    names = []
    seen = set()
    for number, cell in enumerate(cells, 1):
        is_spare_repeat = cell in seen and cell.strip() and name_key(cell) not in expected_keys
        names.append(f"{cell} ({number})" if is_spare_repeat else cell)
        seen.add(cell)
    return names
