"""CSV and its relatives, read block by block. A fault in one row spoils no other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from loanscore.errors import UnreadableTable
from loanscore.interface import option
from loanscore.tables.clutter import is_note
from loanscore.tables.header import TOP_ROWS, find_header
from loanscore.tables.sheet import ReadOptions, Sheet, joined

BLOCK_BYTES = 1 << 21
_LONGEST_ROW = 100_000
"""In characters, of a row that is split in Python. Its csv module refuses much longer cells."""


class _Row(NamedTuple):
    text: str
    first: int
    """Its first line in the block, from 0. A quoted cell may take it over several."""
    unclosed: bool = False


def read_delimited(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    block = _next_block(text, source)
    delimiter = max(",;\t|", key=lambda candidate: _regularity(block, candidate))
    top = list(islice(_rows(block, delimiter), TOP_ROWS))
    header = find_header([_split(row, delimiter) for row in top], source, options)
    # Arrow takes a quote for a quote only at a cell's very start, so `a, "b, c"` needs help.
    spaced = sum(line.count(f'{delimiter} "') for line in block[:20000].splitlines()) > 1
    above = "".join(row.text for row in top[: header.body])
    block, line = block[len(above) :], _line_breaks(above) + 1
    empty = pa.table({name: pa.array([], pa.string()) for name in header.names})
    blank = Sheet(empty, np.arange(0), source, options.notation, semicolons=delimiter == ";")
    if not block:
        yield blank
    while block:
        breaks = _line_breaks(block)
        options.limits.check(source, cells=(line + breaks) * len(header.names))
        if spaced:
            block = block.replace(f'{delimiter} "', f'{delimiter}"')
        sheet = _read_block(block, breaks, blank, delimiter, options)
        yield replace(sheet, lines=sheet.lines + line)
        block, line = _next_block(text, source), line + breaks


def _next_block(text: IO[str], source: str) -> str:
    """Whole lines, with every quoted cell closed unless the file never closes it."""
    parts = [text.read(BLOCK_BYTES), text.readline(BLOCK_BYTES)]
    if len(parts[1]) == BLOCK_BYTES:
        raise UnreadableTable(f"{source} has a line of over {BLOCK_BYTES:,} characters.")
    quotes, extra = sum(part.count('"') for part in parts if '"' in part), 0
    while quotes % 2 and extra < BLOCK_BYTES and (line := text.readline(BLOCK_BYTES)):
        parts.append(line)
        quotes, extra = quotes + line.count('"'), extra + len(line)
    return "".join(parts)


def _line_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


@cache
def _row_forms(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A row within one line, and a row over several, whose quotes must be strictly in place."""
    quoted, rest = r' *"(?:[^"]|"")*+"', rf"[^{delimiter}\r\n]*+"
    cells = f'(?:{quoted}{rest}|(?! *"){rest})', f'(?:{quoted} *|(?! *"){rest})'
    one, several = (re.compile(rf"{c}(?:[{delimiter}]{c})*+(?:\r\n?|\n|\Z)") for c in cells)
    return one, several


def _rows(block: str, delimiter: str) -> Iterator[_Row]:
    """Split text into rows. A stray quote ends with its line, and swallows no later row."""
    within_line, over_lines = _row_forms(delimiter)
    lines, number, start = io.StringIO(block, newline=""), 0, 0
    while line := lines.readline():
        if '"' not in line or within_line.fullmatch(line):
            row = _Row(line, number)
        elif (match := over_lines.match(block, start, start + _LONGEST_ROW)) and not _each_a_row(
            match[0], delimiter
        ):
            row = _Row(match[0], number)
            lines.seek(match.end())
        else:
            row = _Row(line, number, unclosed=True)
        yield row
        start, number = start + len(row.text), number + _line_breaks(row.text)


def _each_a_row(text: str, delimiter: str) -> bool:
    """Whether the first and last lines are each a full row, so that their quotes are strays."""
    width, lines = len(_split(_Row(text, 0), delimiter)), text.splitlines()
    return width > 2 and min(line.count(delimiter) for line in (lines[0], lines[-1])) >= width - 1


def _split(row: _Row, delimiter: str) -> list[str]:
    text = row.text[:_LONGEST_ROW].rstrip("\r\n")
    if row.unclosed:
        return [cell.strip('"') for cell in text.split(delimiter)]
    lines = io.StringIO(text, newline="") if len(row.text) <= _LONGEST_ROW else [row.text]
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])


def _regularity(block: str, delimiter: str) -> tuple[float, int]:
    """How well a delimiter cuts the first rows into equal numbers of cells."""
    top = islice(_rows(block[:200_000], delimiter), TOP_ROWS)
    try:
        widths = Counter(width for row in top if (width := len(_split(row, delimiter))) > 1)
    except csv.Error:
        return 0, 0
    width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
    # Decimal commas cut rows evenly too, but not the header, and into fewer cells.
    return rows * min(width, 4) ** 0.5 + (delimiter != ",") * 0.5 * bool(rows), width


def _read_block(
    block: str, breaks: int, blank: Sheet, delimiter: str, options: ReadOptions
) -> Sheet:
    """Its `lines` count from 0."""
    ended = block.endswith(("\n", "\r"))
    table, ragged = _arrow_rows(block, blank, delimiter)
    lines, bad = np.arange(breaks + (not ended)), list[_Row]()
    last_line = block[block.rfind("\n", 0, -1) + 1 :]
    if len(table) + len(ragged) != len(lines) or last_line.count('"') % 2:
        # Some quote runs over a line's end, and only a look at each line tells if it should.
        rows = list(_rows(block, delimiter))
        sound, bad = (
            [row for row in rows if not row.unclosed],
            [row for row in rows if row.unclosed],
        )
        tidy = [_requoted(row, delimiter) if '"' in row.text else row.text for row in sound]
        table, ragged = _arrow_rows("".join(tidy), blank, delimiter)
        lines = np.array([row.first for row in sound], np.int64)
    bad += [_Row(text, int(lines[at])) for at, text in ragged.items()]
    sheet = replace(blank, table=table, lines=np.delete(lines, list(ragged)))
    if not bad:
        return sheet
    # Where the last cell may be empty, one more empty cell may be an unquoted delimiter further up.
    trim = len(bad) > len(table) or not table.columns[-1].null_count
    sheet = joined([sheet, _mended(bad, blank, delimiter, options, trim=trim)])
    sheet = sheet.take(np.argsort(sheet.lines))
    last = len(sheet) - 1
    unfinished = "cut short" in sheet.faults.get(last, "") and sheet.lines[last] == breaks
    return replace(sheet, cut_short=bool(unfinished))


def _requoted(row: _Row, delimiter: str) -> str:
    """The row with every cell quoted in the one way that Arrow and Python read alike."""
    cells = ['"' + cell.replace('"', '""') + '"' for cell in _split(row, delimiter)]
    return delimiter.join(cells) + "\n"


def _arrow_rows(text: str, blank: Sheet, delimiter: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have as many cells as the header, and the text of the others by position."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    if not (data := text.encode()):
        return blank.table, ragged
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(
            column_names=blank.table.column_names, use_threads=False, block_size=len(data) + 1
        ),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=blank.table.schema, strings_can_be_null=True, null_values=[""]
        ),
    )
    return table, ragged


def _mended(
    bad: list[_Row], blank: Sheet, delimiter: str, options: ReadOptions, *, trim: bool
) -> Sheet:
    """Rows with the wrong number of cells or a stray quote: trimmed, padded, skipped or faulted."""
    names = blank.table.column_names
    rows, lines, faults = list[dict[str, str | None]](), [], {}
    for row in bad:
        cells = _split(row._replace(text=row.text[:_LONGEST_ROW]), delimiter)
        while trim and len(cells) > len(names) and not cells[-1].strip():
            cells.pop()
        note = (is_note(cells) or row.text.startswith("# ")) and not row.unclosed
        if note and not options.every_row:
            continue
        empty = not "".join(cells).strip(" \t\x1a")
        if not empty and (fault := _fault(row, len(cells), len(names), delimiter, options)):
            if options.ragged == "skip":
                continue
            faults[len(rows)] = (
                f"{fault}, or pass {option('ragged', 'skip')} to leave such rows out."
            )
        rows.append({name: cell or None for name, cell in zip(names, cells, strict=False)})
        lines.append(row.first)
    table = pa.Table.from_pylist(rows, schema=blank.table.schema)
    return replace(
        blank,
        table=table,
        lines=np.array(lines, np.int64),
        faults=faults,
        skipped=len(bad) - len(rows),
    )


def _fault(row: _Row, cells: int, width: int, delimiter: str, options: ReadOptions) -> str | None:
    counted = f"The row has {cells} cells where the header has {width}."
    if row.unclosed:
        return "A quote is never closed. The row may be cut short. Mend it"
    if cells > width:
        return f"{counted} A cell may hold an unquoted {delimiter!r}. Mend it"
    if cells < width and options.ragged != "pad":
        return f"{counted} It may be cut short. Mend it, or pass {option('ragged', 'pad')}"
    return None
