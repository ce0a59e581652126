"""Spreadsheets: xlsx, xls and ods."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from loanscore.errors import UnreadableTable
from loanscore.names import name_key
from loanscore.tables.header import TOP_ROWS, find_header, without_clutter
from loanscore.tables.sheet import ReadOptions, Sheet, cell_text


def read_workbook(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        tab = book.get_sheet_by_name(_choose_tab(book, source, options), load_merged_cells=False)
        cells = tab.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UnreadableTable(
            f"{source} is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    header = find_header([list(map(_text, row)) for row in cells[:TOP_ROWS]], source, options)
    body = cells[header.body :]
    columns = [
        pa.array([_text(row[at]) or None if at < len(row) else None for row in body], pa.string())
        for at in range(len(header.names))
    ]
    lines = np.arange(header.body + 1, len(cells) + 1)
    yield without_clutter(Sheet(pa.table(columns, header.names), lines, source, options.notation))


def _choose_tab(book: CalamineWorkbook, source: str, options: ReadOptions) -> str:
    """The named tab, or the only one that has the expected columns."""
    names = book.sheet_names
    if options.sheet in names:
        return str(options.sheet)
    if not options.sheet:
        if len(names) == 1:
            return names[0]
        expected = set(map(name_key, options.expected))
        fits = {}
        for name in names:
            top = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=40)
            rows = [{name_key(_text(cell)) for cell in row} - {""} for row in top]
            fits[name] = max(((len(expected & row), len(row)) for row in rows), default=(0, 0))
        best = [name for name in names if fits[name] == max(fits.values())]
        if len(best) == 1:
            return best[0]
    raise UnreadableTable(f"{source} has the sheets {names}. Choose one with --sheet NAME.")


def _text(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer()
    return f"{cell:.0f}" if whole else cell_text(cell) or ""
