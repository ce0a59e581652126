"""Find the header among titles, notes and second headers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from loanscore.errors import UnreadableTable, quoted
from loanscore.interface import option
from loanscore.names import fold, name_key
from loanscore.tables.left_out import LeftOut, Why
from loanscore.tables.sheet import ReadOptions, column_names
from loanscore.values.dates import read_date
from loanscore.values.numbers import BLANK_WORDS, read_amount

DELIMITERS = ",;\t|"
TOP_ROWS = 100
"""How many rows are looked at to find the header."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int
    """The position of the first row below the header."""
    row: int = 0
    """The position of the header itself. Further headers may stand between it and the body."""

    def left_out(self, lines: Sequence[int]) -> tuple[LeftOut, ...]:
        """The rows above the body, other than the header. `lines` has each row's line."""
        above, below = lines[: self.row], lines[self.row + 1 : self.body]
        parts = {Why.ABOVE_HEADER: above, Why.HEADER: below}
        return tuple(LeftOut(why, len(rows), rows[0]) for why, rows in parts.items() if rows)


def find_header(top: Sequence[Sequence[str]], source: str, options: ReadOptions) -> Header:
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        raise UnreadableTable(f"{source} is empty. It needs a header and rows.")
    if options.columns:
        return Header(column_names(options.columns, source), 0)
    wide = [at for at, count in enumerate(filled) if count > max(filled) / 2]
    numeric = numeric_columns([top[at] for at in wide[-20:]])
    expected = {name_key(name) for name in options.expected}
    hits = [len(expected.intersection(map(name_key, row))) for row in top[:40]]
    named = [at for at, count in enumerate(hits) if count and count == max(hits)]
    at = next((at for at in named if at in wide), named[0] if named else wide[0])
    if not named and numeric and _share(top[at], numeric, figures=True) > 0.5:
        raise UnreadableTable(
            f"{source}, line {at + 1}: this looks like data, so the file has no header. "
            f"Add a row of column names, or give them with {option('columns', 'A,B,C')}."
        )
    body = at + 1
    # A second header, or a row of units, has words wherever the rows below it have figures.
    while not options.every_row and len(numeric) > 1 and body < len(top) - 1 and body < at + 3:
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
    seen = set()
    for place, cell in enumerate(cells if options.every_row else ()):
        if cell in seen and cell.strip() and name_key(cell) not in expected:
            cells[place] = f"{cell} ({place + 1})"  # It is not scored, so its name does not matter.
        seen.add(cell)
    if len(cells) == 1 and expected and not named:
        raise UnreadableTable(
            f"{source} has only one column, {quoted(cells[0])}. Put each value in a cell of its "
            "own: in text, with a comma, a semicolon, a tab, a bar or one space between them."
        )
    return Header(column_names(cells, source), body, at)


def is_figure(cell: str) -> bool:
    return bool(read_amount(cell) or read_date(cell))


def numeric_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    figures = Counter(at for row in rows for at, cell in enumerate(row[:200]) if is_figure(cell))
    return [at for at, count in figures.items() if count >= len(rows) / 3]


def _share(row: Sequence[str], columns: Sequence[int], *, figures: bool) -> float:
    """The share of these columns in which the row has a figure, or else a word."""
    cells = [row[at] for at in columns if at < len(row) and fold(row[at]) not in BLANK_WORDS]
    return sum(is_figure(cell) == figures for cell in cells) / len(columns)
