"""Read spreadsheets: xlsx, xls and ods."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from loanscore.errors import UnreadableTable
from loanscore.messages import Option
from loanscore.names import name_key
from loanscore.tables.cell_formats import FormattedCell, formatted_cells, is_percent, padded
from loanscore.tables.cells import MOST_LABELS, Column, Labelled
from loanscore.tables.header import (
    ROWS_SEARCHED_FOR_NAMES,
    TOP_ROWS,
    count_expected_names,
    find_header,
    numeric_columns,
)
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import Percentage, cell_text, from_cells

_LEAST_ROWS = 30
"""A tab with fewer rows, beside one with more, is a summary and no table to train on."""

_Rows = list[list[Any]]


def read_workbook(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        tab_names = book.sheet_names if options.as_grid else [_choose_tab(book, source, options)]
        for tab_name in tab_names:
            rows: _Rows = _open_tab(book, tab_name).to_python(skip_empty_area=False)
            padded_texts = _apply_formats(rows, formatted_cells(file, tab_name, source))
            yield _as_sheet(rows, padded_texts, source, options)
    except (CalamineError, BadZipFile, ParseError) as error:
        raise UnreadableTable(
            f"{source} is not a readable workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _as_sheet(
    rows: _Rows, padded_texts: dict[int, dict[int, str]], source: str, options: ReadOptions
) -> Sheet:
    header = find_header(_texts(rows[:TOP_ROWS]), source, options)
    body = rows[header.body :]
    columns = {
        name: [row[column] if column < len(row) else None for row in body]
        for column, name in enumerate(header.names)
    }
    lines = np.arange(header.body + 1, len(rows) + 1)
    sheet = from_cells(columns, lines, source, options.notation)
    labelled = {
        name: _with_padding(sheet.column(name), padded_texts[column], first_row=header.body)
        for column, name in enumerate(header.names)
        if column in padded_texts
    }
    left_out = header.left_out(lines=range(1, header.body + 1))
    return replace(sheet, labelled=labelled, left_out=left_out).showing(labelled)


def _apply_formats(rows: _Rows, formatted: Iterable[FormattedCell]) -> dict[int, dict[int, str]]:
    """Mark percentages in place, and give the text of each padded number by column and row."""
    padded_texts: dict[int, dict[int, str]] = {}
    for row, column, number_format in formatted:
        if row >= len(rows) or column >= len(rows[row]):
            continue
        number = rows[row][column]
        if type(number) not in (int, float):
            continue
        if is_percent(number_format):
            rows[row][column] = Percentage(number)
        elif text := padded(number, number_format):
            padded_texts.setdefault(column, {})[row] = text
    return padded_texts


def _with_padding(stored: Column, padded_texts: dict[int, str], *, first_row: int) -> Labelled:
    """Both sides of a column, some of whose numbers are shown with zeros in front."""
    numbers = stored.cells.to_pylist()
    shown = [padded_texts.get(row, number) for row, number in enumerate(numbers, first_row)]
    labels = ((number, text) for number, text in zip(numbers, shown, strict=True) if number != text)
    return Labelled(
        stored=stored,
        shown=Column(pa.chunked_array([shown], pa.string()), stored.stored_numbers),
        labels=dict(islice(labels, MOST_LABELS)),
    )


def _open_tab(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _texts(rows: _Rows) -> list[list[str]]:
    return [[cell_text(cell) or "" for cell in row] for row in rows]


def _choose_tab(book: CalamineWorkbook, source: str, options: ReadOptions) -> str:
    """The named tab, or the only one that could be the table."""
    names = book.sheet_names
    if options.sheet and options.sheet in names:
        return options.sheet
    if not options.sheet:
        names = _likeliest_tabs(book, options)
        if len(names) == 1:
            return names[0]
    raise UnreadableTable(
        f"{source} has the sheets {names}. Choose one with ", Option("sheet", "NAME"), "."
    )


def _likeliest_tabs(book: CalamineWorkbook, options: ReadOptions) -> list[str]:
    names = book.sheet_names
    if len(names) < 2:
        return names
    signs = {name: _signs_of_a_table(_open_tab(book, name), options) for name in names}
    best = max(signs.values())
    return [name for name in names if signs[name] == best]


class _SignsOfATable(NamedTuple):
    """The signs that a tab is the table, from the strongest to the weakest."""

    has_most_expected_names: bool
    has_figures: bool
    has_enough_rows: bool


def _signs_of_a_table(tab: CalamineSheet, options: ReadOptions) -> _SignsOfATable:
    top_rows = _texts(tab.to_python(nrows=ROWS_SEARCHED_FOR_NAMES))
    names_found = max(count_expected_names(top_rows, options.expected), default=0)
    names_expected = len(set(map(name_key, options.expected)))
    return _SignsOfATable(
        has_most_expected_names=names_found > names_expected / 2,
        has_figures=bool(numeric_columns(top_rows)),
        has_enough_rows=options.every_row or tab.height > _LEAST_ROWS,
    )
