"""The registry's own data dictionary, in which the lender need only fill in the descriptions."""

import io
from codecs import BOM_UTF8
from collections.abc import Sequence

import pyarrow as pa

from loanscore.errors import LoanscoreError
from loanscore.names import name_key
from loanscore.registry.declarations import Declaration
from loanscore.registry.registry import Registry
from loanscore.tables.writers import delimited
from loanscore_training.data.dictionary import Grid, descriptions_in, read_grids, unguarded

_HEADINGS = ["name", "description"]


def offer_dictionary(registry: Registry, undescribed: Sequence[str]) -> None:
    """Write the file, or add a row for each of these inputs that it lacks. No cell is changed."""
    with registry.lock():
        try:
            grid = _grid(registry)
        except LoanscoreError:
            # The file is being edited. The next training says what is wrong with it.
            return
        listed = set(map(name_key, _names_in(grid)))
        new_names = [name for name in undescribed if name_key(name) not in listed]
        if not new_names:
            return
        for name in new_names:
            row = [""] * len(grid[0])
            row[_column_of_names(grid)] = name
            grid.append(row)
        with registry.replacing(registry.dictionary_file) as file:
            file.write(_as_csv(grid))


def filled_in(registry: Registry) -> list[Declaration]:
    """The descriptions that the lender has written in the file."""
    grid = _grid(registry)
    described = descriptions_in(grid, _names_in(grid)) or {}
    return [Declaration("descriptions", name, text) for name, text in described.items()]


def _grid(registry: Registry) -> Grid:
    """The file's rows. An absent or empty file has only the headings."""
    path = registry.dictionary_file
    grids = read_grids(path, _HEADINGS) if path.is_file() else []
    rows = [row for grid in grids for row in grid if any(row)] or [_HEADINGS]
    width = max(len(_HEADINGS), *map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _column_of_names(grid: Grid) -> int:
    """It is the first, unless the lender has moved it."""
    headings = list(map(name_key, grid[0]))
    return headings.index(_HEADINGS[0]) if _HEADINGS[0] in headings else 0


def _names_in(grid: Grid) -> list[str]:
    column = _column_of_names(grid)
    has_headings = name_key(grid[0][column]) == _HEADINGS[0]
    rows = grid[1:] if has_headings else grid
    return [name for row in rows if (name := unguarded(row[column]).strip())]


def _as_csv(grid: Grid) -> bytes:
    """The byte-order mark makes a spreadsheet read accents rightly."""
    headings, *rows = grid
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    text = io.BytesIO()
    delimited(",", [pa.table(columns, headings)], text, nested=())
    return BOM_UTF8 + text.getvalue()
