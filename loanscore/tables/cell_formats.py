"""The cells of a workbook whose format shows something other than the number that they store.

calamine gives no formats, so slower readers are asked, but only of a workbook that has such a one.
"""

import html
import io
import re
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from loanscore.errors import UnreadableTable

_PADDED = re.compile(r"(?=.*00)(?:[A-Za-z][-A-Za-z/_ ]*)?0(?:[-A-Za-z/_ 0]*0)?")
"""A format for ids, such as `000000` or `APP-0000`, once its quotes and escapes are gone."""
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


class FormattedCell(NamedTuple):
    row: int
    column: int
    """Both count from 0."""
    number_format: str
    """As Excel writes it."""


def formatted_cells(file: IO[bytes], tab: str, source: str) -> Iterator[FormattedCell]:
    """The cells that are formatted as percentages, or padded with zeros."""
    if not is_zipfile(file):
        return _in_xls(file, tab)
    parts = ZipFile(file)
    if "xl/workbook.bin" in parts.namelist():
        raise UnreadableTable(
            f"Percentages cannot be told from fractions in {source}. Save it as xlsx."
        )
    if "content.xml" in parts.namelist():
        return _in_ods(parts.read("content.xml"), tab)
    return _in_xlsx(file, parts, tab)


@cache
def is_percent(number_format: str) -> bool:
    """A quoted or escaped sign is only shown, and scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", number_format)


def padded(number: float, number_format: str) -> str | None:
    """A whole number as a format for ids shows it, or None for any other number or format."""
    pattern = _padding(number_format)
    if not pattern or not 0 <= number < 1e15 or number % 1:
        return None
    prefix, *between = pattern.split("0")
    digits = f"{number:.0f}".zfill(len(between))
    spare = len(digits) - len(between)  # Digits that have no zero of their own go first.
    placed = (digit + text for digit, text in zip(digits[spare:], between, strict=True))
    return prefix + digits[:spare] + "".join(placed)


@cache
def _padding(number_format: str) -> str | None:
    for_positive_numbers = number_format.split(";")[0]
    # Colours, locales, and the room that `_)` leaves for a bracket show no text.
    shown = re.sub(r'"([^"]*)"|\\(.)|\[.*?\]|_.', r"\1\2", for_positive_numbers[:255])
    return shown if _PADDED.fullmatch(shown) else None


def _matters(number_format: str) -> bool:
    return is_percent(number_format) or bool(_padding(number_format))


def _in_xls(file: IO[bytes], tab: str) -> Iterator[FormattedCell]:
    import xlrd

    file.seek(0)
    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    if not any(map(_matters, formats)):
        return
    sheet = book.sheet_by_name(tab)
    for row in range(sheet.nrows):
        for column in range(sheet.row_len(row)):
            if _matters(number_format := formats[sheet.cell_xf_index(row, column)]):
                yield FormattedCell(row, column, number_format)


def _in_xlsx(file: IO[bytes], parts: ZipFile, tab: str) -> Iterator[FormattedCell]:
    if "xl/styles.xml" not in parts.namelist():
        return
    styles = parts.read("xl/styles.xml").decode(errors="replace")
    own_formats = map(html.unescape, re.findall(r'formatCode="([^"]*)"', styles))
    if not (re.search(r'%|numFmtId="(9|10)"', styles) or any(map(_matters, own_formats))):
        return
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # Of features that it would not save.
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[tab]
        sheet.reset_dimensions()
        for cell in chain.from_iterable(sheet.iter_rows()):
            if cell.data_type == "n" and cell.value is not None and _matters(cell.number_format):
                yield FormattedCell(cell.row - 1, cell.column - 1, cell.number_format)


def _in_ods(content: bytes, tab: str) -> Iterator[FormattedCell]:
    if not re.search(
        rb'"percentage"|value-type="float"[^>]*>\s*<text:p>(0[0-9]|[A-Za-z])', content
    ):
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == tab)
    for rows, cells in _ods_places(table.iter(f"{_ODS_TABLE}table-row"), "rows"):
        for columns, cell in _ods_places(iter(cells), "columns"):
            if _matters(number_format := _ods_format(cell)):
                yield from (FormattedCell(r, c, number_format) for r in rows for c in columns)


def _ods_places(
    elements: Iterator[ElementTree.Element], unit: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    """Each row or cell with the places that it fills. Equal neighbours are stored only once."""
    start = 0
    for element in elements:
        repeats = int(element.get(f"{_ODS_TABLE}number-{unit}-repeated", 1))
        yield range(start, start + repeats), element
        start += repeats


def _ods_format(cell: ElementTree.Element) -> str:
    """A format that would give the text which the cell holds beside its number."""
    kind = cell.get(f"{_ODS_OFFICE}value-type")
    if kind == "percentage":
        return "0%"
    shown = cell.findtext(f"{_ODS_TEXT}p") or ""
    if kind != "float" or not re.match("0[0-9]|[A-Za-z]", shown):
        return "General"
    number_format = '"' + re.sub("[0-9]", "0", shown) + '"'
    gives_it = padded(float(cell.get(f"{_ODS_OFFICE}value", "nan")), number_format) == shown
    return number_format if gives_it else "General"
