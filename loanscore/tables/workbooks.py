"""Spreadsheets: xlsx, xls and ods."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from loanscore.errors import UnreadableTable
from loanscore.interface import option
from loanscore.names import name_key
from loanscore.tables.cell_formats import FormattedCell, formatted_cells, is_percent, padded
from loanscore.tables.cells import MOST_LABELS, Column, Labelled
from loanscore.tables.header import TOP_ROWS, find_header, numeric_columns
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import Percentage, cell_text, from_cells

_LEAST_ROWS = 30
"""A sheet with fewer, beside one with more, is a summary and no table to train on."""


def read_workbook(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        tab = _choose_tab(book, source, options)
        cells: list[list[Any]] = _tab(book, tab).to_python(skip_empty_area=False)
        padded_cells = _apply_formats(cells, formatted_cells(file, tab, source))
    except (CalamineError, BadZipFile, ParseError) as error:
        raise UnreadableTable(
            f"{source} is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    header = find_header(_texts(cells[:TOP_ROWS]), source, options)
    body = cells[header.body :]
    columns = {
        name: [row[at] if at < len(row) else None for row in body]
        for at, name in enumerate(header.names)
    }
    lines = np.arange(header.body + 1, len(cells) + 1)
    sheet = from_cells(columns, lines, source, options.notation)
    labelled = {
        name: _labelled(sheet.column(name), padded_cells[at], header.body)
        for at, name in enumerate(header.names)
        if at in padded_cells
    }
    left_out = header.left_out(range(1, header.body + 1))
    yield replace(sheet, labelled=labelled, left_out=left_out).showing(labelled)


def _apply_formats(
    cells: list[list[Any]], formatted: Iterable[FormattedCell]
) -> dict[int, dict[int, str]]:
    """Mark percentages in place, and give the text of each padded number by column and row."""
    padded_cells: dict[int, dict[int, str]] = {}
    for row, column, number_format in formatted:
        within = row < len(cells) and column < len(cells[row])
        if not within or type(number := cells[row][column]) not in (int, float):
            continue
        if is_percent(number_format):
            cells[row][column] = Percentage(number)
        elif text := padded(number, number_format):
            padded_cells.setdefault(column, {})[row] = text
    return padded_cells


def _labelled(stored: Column, padded_cells: dict[int, str], first_row: int) -> Labelled:
    numbers = stored.cells.to_pylist()
    shown = [padded_cells.get(row, number) for row, number in enumerate(numbers, first_row)]
    labels = ((number, text) for number, text in zip(numbers, shown, strict=True) if number != text)
    shown_column = Column(pa.chunked_array([shown], pa.string()), stored.stored_numbers)
    return Labelled(stored, shown_column, dict(islice(labels, MOST_LABELS)))


def _tab(book: CalamineWorkbook, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(cell) or "" for cell in row] for row in rows]


def _choose_tab(book: CalamineWorkbook, source: str, options: ReadOptions) -> str:
    """The named tab, or the only one that could be the table."""
    names = book.sheet_names
    if options.sheet in names or (len(names) == 1 and not options.sheet):
        return options.sheet or names[0]
    if not options.sheet:
        fits = {name: _fit(_tab(book, name), options) for name in names}
        if len(names := [name for name in names if fits[name] == max(fits.values())]) == 1:
            return names[0]
    raise UnreadableTable(
        f"{source} has the sheets {names}. Choose one with {option('sheet', 'NAME')}."
    )


def _fit(tab: Any, options: ReadOptions) -> tuple[bool, bool, bool]:
    """Whether one row has most of the expected names, and figures and enough rows follow."""
    top, expected = _texts(tab.to_python(nrows=40)), set(map(name_key, options.expected))
    named = max((len(expected.intersection(map(name_key, row))) for row in top), default=-1)
    return (
        named > len(expected) / 2,
        bool(numeric_columns(top)),
        options.every_row or tab.height > _LEAST_ROWS,
    )
