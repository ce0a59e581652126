"""Read JSON Lines, or one JSON array. An absent key is a gap."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np

from loanscore.errors import UnreadableTable
from loanscore.json_text import RepeatedKeys, parse_json
from loanscore.names import name_key
from loanscore.tables.sheet import BLOCK_ROWS, ReadOptions, Sheet
from loanscore.tables.typed import from_cells

START_OF_TEXT = 4096
"""How many characters are enough to tell whether a text is JSON, and of which kind."""


class _Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    fault: str | None = None
    cut_short: bool = False


def read_json(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    """Read the text twice: first for the names of the columns, and then for the rows."""
    keys_of_columns = _keys_of_columns(text, source)
    rows = _rows(text, source)
    # The first block is given even if it has no rows.
    yield _sheet(list(islice(rows, BLOCK_ROWS)), keys_of_columns, source, options)
    while block := list(islice(rows, BLOCK_ROWS)):
        yield _sheet(block, keys_of_columns, source, options)


def _sheet(
    rows: list[_Row], keys_of_columns: list[list[str]], source: str, options: ReadOptions
) -> Sheet:
    columns = {}
    for name, *other_keys in keys_of_columns:
        cells = [row.cells.get(name) for row in rows]
        for key in other_keys:
            cells = [row.cells.get(key, cell) for row, cell in zip(rows, cells, strict=True)]
        columns[name] = cells
    lines = np.array([row.line for row in rows], np.int64)
    return replace(
        from_cells(columns, lines, source, options.notation),
        faults={position: row.fault for position, row in enumerate(rows) if row.fault},
        cut_short=bool(rows) and rows[-1].cut_short,
    )


def _keys_of_columns(text: IO[str], source: str) -> list[list[str]]:
    """For each column, the keys that it has in any row. The first of them is its name.

    `Income` in one row is `income` in another, unless some row has both.
    """
    distinct_rows = dict.fromkeys(tuple(row.cells) for row in _rows(text, source))
    columns: list[list[str]] = []
    column_of_name: dict[str, list[str]] = {}
    set_apart = set()
    for keys in distinct_rows:
        keys_in_row = set(keys)
        for key in keys:
            column = column_of_name.setdefault(name_key(key), [])
            if not column:
                columns.append(column)
            if key in column:
                continue
            if keys_in_row.isdisjoint(column):
                column.append(key)
            elif key not in set_apart:
                set_apart.add(key)
                columns.append([key])
    return columns


def _rows(text: IO[str], source: str) -> Iterator[_Row]:
    text.seek(0)
    is_array = text.read(START_OF_TEXT).lstrip().startswith("[")
    text.seek(0)
    return _rows_of_array(text, source) if is_array else _rows_of_lines(text)


def _rows_of_array(text: IO[str], source: str) -> Iterator[_Row]:
    try:
        items = parse_json(text.read().encode())
    except ValueError as error:
        raise UnreadableTable(f"{source} is not JSON ({error}). It may be cut short.") from None
    for number, item in enumerate(items, 1):
        yield _row_of(item, line=number)


def _rows_of_lines(text: IO[str]) -> Iterator[_Row]:
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            item = parse_json(line.encode())
        except ValueError as error:
            fault = f"It is not JSON ({error}). It may be cut short; a line is one whole object."
            yield _Row(number, cells={}, fault=fault, cut_short=not line.endswith(("\n", "\r")))
        else:
            yield _row_of(item, line=number)


def _row_of(item: object, *, line: int) -> _Row:
    if isinstance(item, RepeatedKeys):
        return _Row(line, item, fault=f"{item.repeated[0]}: is given more than once")
    if not isinstance(item, dict):
        return _Row(line, cells={}, fault="It is not a JSON object.")
    return _Row(line, item)
