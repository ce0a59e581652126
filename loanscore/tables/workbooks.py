"""Spreadsheets: xlsx, xls and ods."""

import io
import re
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from loanscore.errors import UnreadableTable
from loanscore.interface import option
from loanscore.names import name_key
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
        for row, column in _percent_cells(file, tab, source):
            if (
                row < len(cells)
                and column < len(cells[row])
                and type(cells[row][column]) in (int, float)
            ):
                cells[row][column] = Percentage(cells[row][column])
    except (CalamineError, BadZipFile) as error:
        raise UnreadableTable(
            f"{source} is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    header = find_header(_texts(cells[:TOP_ROWS]), source, options)
    body = cells[header.body :]
    columns = {
        name: [row[at] if at < len(row) else None for row in body]
        for at, name in enumerate(header.names)
    }
    yield from_cells(columns, np.arange(header.body + 1, len(cells) + 1), source, options.notation)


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


def _percent_cells(file: IO[bytes], tab: str, source: str) -> Iterator[tuple[int, int]]:
    """Rows and columns, from 0. calamine gives no formats, so slower libraries are asked."""
    if not is_zipfile(file):
        import xlrd

        file.seek(0)
        book = xlrd.open_workbook(
            file_contents=file.read(), formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        forms = [book.format_map[style.format_key].format_str for style in book.xf_list]
        if styles := {at for at, form in enumerate(forms) if _is_percent(form)}:
            sheet = book.sheet_by_name(tab)
            cells = ((row, at) for row in range(sheet.nrows) for at in range(sheet.row_len(row)))
            yield from (cell for cell in cells if sheet.cell_xf_index(*cell) in styles)
        return
    parts = ZipFile(file)
    names = parts.namelist()
    if "xl/workbook.bin" in names or (
        "content.xml" in names and b'"percentage"' in parts.read("content.xml")
    ):
        raise UnreadableTable(
            f"Percentages cannot be told from fractions in {source}. Save it as xlsx."
        )
    if "xl/styles.xml" in names and re.search(rb'%|numFmtId="(9|10)"', parts.read("xl/styles.xml")):
        import openpyxl

        with warnings.catch_warnings(action="ignore"):  # Of features that it would not save.
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[tab]
            sheet.reset_dimensions()
            for cell in chain.from_iterable(sheet.iter_rows()):
                if (
                    cell.data_type == "n"
                    and cell.value is not None
                    and _is_percent(cell.number_format)
                ):
                    yield cell.row - 1, cell.column - 1


@cache
def _is_percent(number_format: str) -> bool:
    """A quoted or escaped sign is only shown, and scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", number_format)
