"""Answer delimited text as the spreadsheet program that saved it will read it."""

from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Ints
from loanscore.tables import writers
from loanscore.tables.sheet import Sheet

_WITH_A_DECIMAL_POINT = r"^-?\d+\.(\d{1,2}|\d{4,})$"
_WITH_A_DECIMAL_COMMA = r"^-?\d+,(\d{1,2}|\d{4,})$"
"""Three digits after either mark may be a thousand."""


def write_with_semicolons(table: pa.Table, sent: Sheet, file: IO[bytes]) -> None:
    """Programs that write semicolons write decimal commas too, unless `sent` shows otherwise."""
    if not _has_decimal_points(sent):
        table = pa.table(list(map(_with_decimal_commas, table.columns)), table.column_names)
    writers.delimited(";", [table], file, nested=())


def _has_decimal_points(sheet: Sheet) -> bool:
    if sheet.notation.decimal:
        return sheet.notation.decimal == "."
    return _any_cell_is(_WITH_A_DECIMAL_POINT, sheet) and not _any_cell_is(
        _WITH_A_DECIMAL_COMMA, sheet
    )


def _any_cell_is(pattern: str, sheet: Sheet) -> bool:
    matches = (pc.match_substring_regex(cells, pattern) for cells in sheet.table.columns)
    return any(pc.any(one).as_py() for one in matches)


def _with_decimal_commas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_floating(column.type):
        return column
    return pc.replace_substring(column.cast(pa.string()), ".", ",")


def spreadsheet_rows(sheet: Sheet) -> Ints:
    """The row on which a spreadsheet program shows each row of delimited text.

    That is its line, less the line breaks within the cells above it.
    """
    breaks = np.zeros(len(sheet), np.int64)
    for cells in sheet.table.columns:
        if pa.types.is_string(cells.type):
            breaks += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
    breaks_in_header = sum(name.count("\n") for name in sheet.table.column_names)
    breaks_above = breaks_in_header + breaks.cumsum() - breaks
    return np.asarray(sheet.lines - breaks_above)
