"""JSON Lines, or one JSON array. An absent key is a gap."""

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


class _Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    fault: str | None = None
    cut_short: bool = False


def read_json(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    """It is read twice: for the names, and then for the rows."""
    spellings = _spellings(text, source)
    rows, first = _rows(text, source), True
    while (block := list(islice(rows, BLOCK_ROWS))) or first:
        columns: dict[str, list[object]] = {}
        for name, *others in spellings:
            columns[name] = [row.cells.get(name) for row in block]
            for other in others:
                pairs = zip(block, columns[name], strict=True)
                columns[name] = [row.cells.get(other, cell) for row, cell in pairs]
        lines, first = np.array([row.line for row in block], np.int64), False
        yield replace(
            from_cells(columns, lines, source, options.notation),
            faults={at: row.fault for at, row in enumerate(block) if row.fault},
            cut_short=bool(block) and block[-1].cut_short,
        )


def _spellings(text: IO[str], source: str) -> list[list[str]]:
    """Each column's keys. `Income` in one row is `income` in another, unless some row has both."""
    alike: dict[str, dict[str, None]] = {}
    for keys in dict.fromkeys(tuple(row.cells) for row in _rows(text, source)):
        folded = list(map(name_key, keys))
        for key, name in zip(keys, folded, strict=True):
            known = alike.setdefault(name, {key: None})
            apart = key not in known and not known.keys().isdisjoint(keys)
            (alike.setdefault(f" {key}", {}) if apart else known)[key] = None
    return [list(keys) for keys in alike.values()]


def _rows(text: IO[str], source: str) -> Iterator[_Row]:
    text.seek(0)
    array = text.read(4096).lstrip().startswith("[")
    text.seek(0)
    if array:
        try:
            items = parse_json(text.read().encode())
        except ValueError as error:
            raise UnreadableTable(f"{source} is not JSON ({error}). It may be cut short.") from None
        yield from (_checked(number, item) for number, item in enumerate(items, 1))
        return
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield _checked(number, parse_json(line.encode()))
            except ValueError as error:
                fault = (
                    f"It is not JSON ({error}). It may be cut short; a line is one whole object."
                )
                yield _Row(number, {}, fault, cut_short=not line.endswith(("\n", "\r")))


def _checked(line: int, item: object) -> _Row:
    if isinstance(item, RepeatedKeys):
        return _Row(line, item, f"{item.repeated[0]}: is given more than once")
    return (
        _Row(line, item) if isinstance(item, dict) else _Row(line, {}, "It is not a JSON object.")
    )
