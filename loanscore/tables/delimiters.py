"""Tell which delimiter a text has between its cells."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from loanscore.tables.header import DELIMITERS, TOP_ROWS, count_expected_names
from loanscore.tables.text_rows import (
    QUOTED_CELL,
    has_spaced_quotes,
    split_cells,
    split_rows,
    without_spaced_quotes,
)

_SAMPLE = 200_000
_SHORT_SAMPLE = 20_000
_ROWS_SEARCHED_FOR_NAMES = 10
_WIDE_ENOUGH = 4
"""A cut into more cells than this is no likelier to be the right one."""
_EVEN_SHARE = 0.9
"""The share of rows that spaces must cut into as many cells as the first."""
_ANY_DELIMITER = re.compile(f"[{DELIMITERS}]")

_Rows = list[list[str]]


class _Evenness(NamedTuple):
    """How well a delimiter cuts the first rows into equal numbers of cells. More is better."""

    score: float
    width: int


_UNEVEN = _Evenness(score=0, width=0)


def find_delimiter(text: str, expected: Sequence[str]) -> str:
    """The delimiter that lays most of the expected names bare, or else cuts the evenest rows."""
    sample = text[:_SAMPLE]
    top_rows = {mark: _top_rows(sample, mark) for mark in DELIMITERS if mark in sample}
    evenness = {mark: _evenness(rows, mark) for mark, rows in top_rows.items()}
    candidates = [mark for mark in top_rows if evenness[mark] > _UNEVEN]
    if _is_spaced_table(sample):
        top_rows[" "] = _top_rows(sample, " ")
        evenness[" "] = _evenness_of_spaces(sample)
        candidates.append(" ")

    if not candidates:
        return ","
    if len(candidates) == 1:
        return candidates[0]
    return max(
        candidates, key=lambda mark: (_most_names_found(top_rows[mark], expected), evenness[mark])
    )


def _top_rows(sample: str, delimiter: str) -> _Rows:
    if has_spaced_quotes(sample, delimiter):
        sample = without_spaced_quotes(sample, delimiter)
    rows = islice(split_rows(sample, delimiter), TOP_ROWS)
    return [split_cells(row, delimiter) for row in rows]


def _evenness(top_rows: _Rows, delimiter: str) -> _Evenness:
    rows_of_width = Counter(len(cells) for cells in top_rows if len(cells) > 1)
    if not rows_of_width:
        return _UNEVEN
    usual_width = max(rows_of_width, key=lambda width: (rows_of_width[width], width))
    # Decimal commas cut rows evenly too, but not the header, and into fewer cells.
    score = rows_of_width[usual_width] * math.sqrt(min(usual_width, _WIDE_ENOUGH))
    if delimiter != ",":
        score += 0.5
    return _Evenness(score, usual_width)


def _evenness_of_spaces(sample: str) -> _Evenness:
    """Text has spaces too. So they win only by the names, or if no other delimiter is in use."""
    decimal_comma = "(?<=[0-9]),(?=[0-9])"
    rest = re.sub(f"{QUOTED_CELL}|{decimal_comma}", "", sample[:_SHORT_SAMPLE])
    return _UNEVEN if _ANY_DELIMITER.search(rest) else _Evenness(score=math.inf, width=0)


def _is_spaced_table(sample: str) -> bool:
    """Whether spaces alone divide the first line, and cut nearly every row into as many cells."""
    first_line = re.split("[\r\n]", sample.lstrip(), maxsplit=1)[0]
    outside_quotes = re.sub(QUOTED_CELL, "", first_line)
    if " " not in first_line or _ANY_DELIMITER.search(outside_quotes):
        return False
    widths = [len(cells) for cells in _top_rows(sample, " ") if cells]
    return len(widths) > 1 and widths.count(widths[0]) >= _EVEN_SHARE * len(widths)


def _most_names_found(top_rows: _Rows, expected: Sequence[str]) -> int:
    """The most of the expected names that one of the first rows has among its cells."""
    divided_rows = [cells for cells in top_rows[:_ROWS_SEARCHED_FOR_NAMES] if len(cells) > 1]
    return max(count_expected_names(divided_rows, expected), default=0)
