"""Write tables, so that a spreadsheet runs none of their text and no reader sees half a file."""

import gzip
import json
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from loanscore.errors import InvalidSetting, LimitExceeded
from loanscore.files import replacing
from loanscore.tables.cells import edge_bytes

Format = Literal["csv", "tsv", "parquet", "jsonl", "xlsx"]
_FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".xlsx": "xlsx",
}
LONG_NUMBER = 10**15
_MAY_START_FORMULA = np.isin(np.arange(256), list(b"=+-@\t\r "))


def write_table(blocks: Iterable[pa.Table], path: Path, nested: Collection[str] = ()) -> None:
    """Write in the format that the name implies. `nested` columns hold JSON as text."""
    packed = path.suffix.lower() == ".gz"
    form = _FORMATS.get((path.with_suffix("") if packed else path).suffix.lower())
    if not form:
        raise InvalidSetting(f"Cannot write {path.name}: end its name in {', '.join(_FORMATS)}.")
    with replacing(path) as file:
        if packed:
            with gzip.GzipFile(path.stem, "wb", compresslevel=3, fileobj=file) as inner:
                write_stream(blocks, cast("IO[bytes]", inner), form, nested)
        else:
            write_stream(blocks, file, form, nested)


def write_stream(
    blocks: Iterable[pa.Table], file: IO[bytes], form: Format, nested: Collection[str] = ()
) -> None:
    if form == "xlsx":
        return _write_workbook(blocks, file)
    writer = None
    for block in blocks:
        if form == "jsonl":
            for row in block.to_pylist():
                row |= {name: json.loads(row[name]) for name in nested if row.get(name)}
                file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
            continue
        if form == "parquet":
            from pyarrow import parquet

            writer = writer or parquet.ParquetWriter(file, block.schema)
        else:
            block = pa.table([_inert(column) for column in block.columns], block.column_names)
            options = csv.WriteOptions(delimiter="," if form == "csv" else "\t")
            writer = writer or csv.CSVWriter(file, block.schema, write_options=options)
        writer.write_table(block)
    if writer:
        writer.close()
    return None


def _write_workbook(blocks: Iterable[pa.Table], file: IO[bytes]) -> None:
    """Text is stored as text, so an id keeps its zeros and nothing is a formula."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, line = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        ways = {str: sheet.write_string, float: sheet.write_number, int: sheet.write_number}
        for block in blocks:
            rows = zip(*(column.to_pylist() for column in block.columns), strict=True)
            for row in chain([] if line else [block.column_names], rows):
                for place, cell in enumerate(map(_with_every_digit, row)):
                    if cell is not None and ways.get(type(cell), sheet.write)(line, place, cell):
                        raise LimitExceeded(
                            f"Row {line + 1:,} is more than a workbook can hold. Ask for CSV."
                        )
                line += 1


def _with_every_digit(cell: object) -> object:
    """A whole number that is too long for a workbook is written as text."""
    if isinstance(cell, int | float) and LONG_NUMBER <= abs(cell) < 1e30 and not cell % 1:
        return str(int(cell))
    return cell


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if column.type != pa.string():
        return column
    if not _MAY_START_FORMULA[edge_bytes(column, 0)].any():
        return column
    formula = pc.and_not(
        pc.match_substring_regex(column, r"^(\s*[-=+@]|[\t\r])"),
        pc.match_substring_regex(column, r"^[-+]?\d+(\.\d+)?$"),
    )
    return pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)
