"""CSV and its relatives, read block by block."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from loanscore.errors import UnreadableTable
from loanscore.tables.header import TOP_ROWS, find_header, is_note, without_clutter
from loanscore.tables.sheet import ReadOptions, Sheet, joined

BLOCK_BYTES = 1 << 21


def read_delimited(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    block = _next_block(text, source)
    delimiter = max(",;\t|", key=lambda candidate: _regularity(block, candidate))
    top = _top_rows(block, delimiter)
    header = find_header(top, source, options)
    # Arrow takes a quote for a quote only at a cell's very start, so `a, "b, c"` needs help.
    spaced = sum(line.count(f'{delimiter} "') for line in block[:20000].splitlines()) > 1
    rest = io.StringIO(block, newline="")
    list(islice(csv.reader(rest, delimiter=delimiter, skipinitialspace=True), header.body))
    block, line = rest.read(), header.body + 1
    empty = pa.table({name: pa.array([], pa.string()) for name in header.names})
    blank = Sheet(empty, np.arange(0), source, options.notation, semicolons=delimiter == ";")
    if not block:
        yield blank
    while block:
        lines = line + (block.count("\n") or block.count("\r"))
        options.limits.check(source, cells=lines * len(header.names))
        if spaced:
            block = block.replace(f'{delimiter} "', f'{delimiter}"')
        sheet, count = _read_block(block, blank, line, delimiter, options)
        yield without_clutter(sheet)
        block, line = _next_block(text, source), line + count


def _next_block(text: IO[str], source: str) -> str:
    """Whole lines, with every quoted cell closed unless the file never closes it."""
    parts = [text.read(BLOCK_BYTES), text.readline(BLOCK_BYTES)]
    if len(parts[1]) == BLOCK_BYTES:
        raise UnreadableTable(f"{source} has a line of over {BLOCK_BYTES:,} characters.")
    quotes, extra = sum(part.count('"') for part in parts), 0
    while quotes % 2 and extra < BLOCK_BYTES and (line := text.readline(BLOCK_BYTES)):
        parts.append(line)
        quotes, extra = quotes + line.count('"'), extra + len(line)
    return "".join(parts)


def _top_rows(block: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(block, newline="")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(islice(rows, TOP_ROWS))


def _regularity(block: str, delimiter: str) -> tuple[float, int]:
    """How well a delimiter cuts the first rows into equal numbers of cells."""
    try:
        widths = Counter(len(row) for row in _top_rows(block[:200_000], delimiter) if len(row) > 1)
    except csv.Error:
        return 0, 0
    width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
    # Decimal commas cut rows evenly too, but not the header, and into fewer cells.
    return rows * min(width, 4) ** 0.5 + (delimiter != ",") * 0.5 * bool(rows), width


def _read_block(
    block: str, blank: Sheet, line: int, delimiter: str, options: ReadOptions
) -> tuple[Sheet, int]:
    """The block's rows, and how many lines of the file they account for."""
    names = blank.table.column_names
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    data = block.encode()
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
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
    count = len(table) + len(ragged)
    sheet = replace(blank, table=table, lines=line + np.delete(np.arange(count), list(ragged)))
    if ragged:
        texts = {line + row: text for row, text in ragged.items()}
        sheet = joined([sheet, _mended(texts, blank, delimiter, options)])
        sheet = sheet.take(np.argsort(sheet.lines))
    return sheet, count


def _mended(ragged: dict[int, str], blank: Sheet, delimiter: str, options: ReadOptions) -> Sheet:
    """Rows with too few or too many cells: dropped if remarks, else trimmed, padded or faulted."""
    names = blank.table.column_names
    rows, lines, faults = list[dict[str, str | None]](), [], {}
    for line, text in ragged.items():
        cells = next(csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=delimiter), [])
        while len(cells) > len(names) and not cells[-1].strip():
            cells.pop()
        unclosed = text.count('"') % 2 == 1
        if (is_note(cells) or text.startswith("# ")) and not unclosed:
            continue
        if len(cells) > len(names) or (len(cells) < len(names) and options.ragged != "pad"):
            if options.ragged == "skip":
                continue
            if unclosed:
                cause = "A quote is never closed. Mend it"
            elif len(cells) < len(names):
                cause = "The file or row may be cut short. Export it again, or pass --ragged pad"
            else:
                cause = f"A cell may hold an unquoted {delimiter!r}. Mend it"
            faults[len(rows)] = (
                f"line {line} has {len(cells)} cells where the header has {len(names)}. "
                f"{cause}, or pass --ragged skip to leave such rows out."
            )
        rows.append({name: cell or None for name, cell in zip(names, cells, strict=False)})
        lines.append(line)
    table = pa.Table.from_pylist(rows, schema=blank.table.schema)
    return replace(blank, table=table, lines=np.array(lines, dtype=np.int64), faults=faults)
