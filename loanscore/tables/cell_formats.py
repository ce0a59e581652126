"""The cells of a workbook whose format shows something other than the number that they store.

calamine gives no formats, so slower readers are asked for them. That is done only where a quick
look finds such a format in the workbook.
"""

import html
import io
import re
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import chain, product
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from loanscore.errors import UnreadableTable

_PADDED = re.compile(r"(?=.*00)(?:[A-Za-z][-A-Za-z/_ ]*)?0(?:[-A-Za-z/_ 0]*0)?")
"""A format for ids, such as `000000` or `APP-0000`, once its quotes and escapes are gone."""
_LONGEST_FORMAT = 255
_LARGEST_PADDED = 1e15
"""A workbook does not keep every digit of a larger number."""
_BUILT_IN_PERCENTAGE = re.compile(r'numFmtId="(9|10)"')
_ODS_SIGN_OF_FORMATS = re.compile(
    rb'"percentage"|value-type="float"[^>]*>\s*<text:p>(0[0-9]|[A-Za-z])'
)
"""A percentage, or a number whose shown text begins as a padded id does."""
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


class FormattedCell(NamedTuple):
    """A cell's place, counted from 0, and its number format as Excel writes it."""

    row: int
    column: int
    number_format: str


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
    """Whether a format shows a hundred times its number."""
    # A quoted or escaped sign is only shown, and scales nothing.
    without_literals = re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", number_format)
    return "%" in without_literals


def padded(number: float, number_format: str) -> str | None:
    """A whole number as a format for ids shows it, or None for any other number or format."""
    pattern = _padding(number_format)
    if not pattern or not 0 <= number < _LARGEST_PADDED or number % 1:
        return None
    prefix, *text_after_each_zero = pattern.split("0")
    digits = f"{number:.0f}".zfill(len(text_after_each_zero))
    # Digits that have no zero of their own in the pattern go first.
    spare_count = len(digits) - len(text_after_each_zero)
    placed = zip(digits[spare_count:], text_after_each_zero, strict=True)
    return prefix + digits[:spare_count] + "".join(digit + text for digit, text in placed)


@cache
def _padding(number_format: str) -> str | None:
    """The pattern of a format for ids, such as `APP-0000`, or None for any other format."""
    for_positive_numbers = number_format.partition(";")[0][:_LONGEST_FORMAT]
    # Colours, locales, and the room that `_)` leaves for a bracket show no text.
    shown = re.sub(r'"([^"]*)"|\\(.)|\[.*?\]|_.', r"\1\2", for_positive_numbers)
    return shown if _PADDED.fullmatch(shown) else None


def _changes_the_text(number_format: str) -> bool:
    return is_percent(number_format) or bool(_padding(number_format))


def _in_xls(file: IO[bytes], tab: str) -> Iterator[FormattedCell]:
    import xlrd

    file.seek(0)
    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    if not any(map(_changes_the_text, formats)):
        return
    sheet = book.sheet_by_name(tab)
    for row in range(sheet.nrows):
        for column in range(sheet.row_len(row)):
            number_format = formats[sheet.cell_xf_index(row, column)]
            if _changes_the_text(number_format):
                yield FormattedCell(row, column, number_format)


def _in_xlsx(file: IO[bytes], parts: ZipFile, tab: str) -> Iterator[FormattedCell]:
    if "xl/styles.xml" not in parts.namelist():
        return
    styles = parts.read("xl/styles.xml").decode(errors="replace")
    own_formats = map(html.unescape, re.findall(r'formatCode="([^"]*)"', styles))
    has_percentages = "%" in styles or _BUILT_IN_PERCENTAGE.search(styles)
    if not (has_percentages or any(map(_changes_the_text, own_formats))):
        return
    import openpyxl

    # openpyxl warns of features that it would not save, but nothing is saved here.
    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[tab]
        sheet.reset_dimensions()
        for cell in chain.from_iterable(sheet.iter_rows()):
            holds_a_number = cell.data_type == "n" and cell.value is not None
            if holds_a_number and _changes_the_text(cell.number_format):
                yield FormattedCell(cell.row - 1, cell.column - 1, cell.number_format)


def _in_ods(content: bytes, tab: str) -> Iterator[FormattedCell]:
    if not _ODS_SIGN_OF_FORMATS.search(content):
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == tab)
    for rows, cells in _ods_places(table.iter(f"{_ODS_TABLE}table-row"), "rows"):
        for columns, cell in _ods_places(iter(cells), "columns"):
            number_format = _ods_format(cell)
            if _changes_the_text(number_format):
                for row, column in product(rows, columns):
                    yield FormattedCell(row, column, number_format)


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
    number = float(cell.get(f"{_ODS_OFFICE}value", "nan"))
    return number_format if padded(number, number_format) == shown else "General"
