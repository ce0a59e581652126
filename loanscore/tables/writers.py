"""The writer of each format. A spreadsheet runs none of the text that they write.

Each takes a table as blocks of rows. `nested` names the columns that hold JSON as text.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from loanscore.errors import LimitExceeded
from loanscore.tables.cells import edge_bytes
from loanscore.values.numbers import LARGEST

_LONG_NUMBER = 10**15
"""The first whole number with more digits than a workbook keeps."""
_MAY_START_A_FORMULA = np.isin(np.arange(256), list(b"=+-@\t\r "))
"""For each byte, whether a text that begins with it needs a closer look."""
_START_OF_A_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^[-+]?\d+([.,]\d+)?$"


def delimited(
    delimiter: str, blocks: Iterable[pa.Table], file: IO[bytes], nested: Collection[str]
) -> None:
    options = csv.WriteOptions(delimiter=delimiter)
    writer = None
    for block in blocks:
        safe_block = pa.table(list(map(_without_formulas, block.columns)), block.column_names)
        writer = writer or csv.CSVWriter(file, safe_block.schema, write_options=options)
        writer.write_table(safe_block)
    if writer:
        writer.close()


def _without_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    if column.type != pa.string() or not _MAY_START_A_FORMULA[edge_bytes(column, 0)].any():
        return column
    is_formula = pc.and_not(
        pc.match_substring_regex(column, _START_OF_A_FORMULA),
        pc.match_substring_regex(column, _SIGNED_NUMBER),
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column)


def parquet(blocks: Iterable[pa.Table], file: IO[bytes], nested: Collection[str]) -> None:
    from pyarrow.parquet import ParquetWriter

    writer = None
    for block in blocks:
        writer = writer or ParquetWriter(file, block.schema)
        writer.write_table(block)
    if writer:
        writer.close()


def json_lines(blocks: Iterable[pa.Table], file: IO[bytes], nested: Collection[str]) -> None:
    for block in blocks:
        for row in block.to_pylist():
            row |= {name: json.loads(row[name]) for name in nested if row.get(name)}
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")


def workbook(blocks: Iterable[pa.Table], file: IO[bytes], nested: Collection[str]) -> None:
    """Text is stored as text, so an id keeps its zeros and nothing is a formula."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        tab = book.add_worksheet()
        tab.freeze_panes(1, 0)
        write_of_type = {str: tab.write_string, float: tab.write_number, int: tab.write_number}
        for row, cells in enumerate(_header_and_rows(blocks)):
            for column, cell in enumerate(map(_with_every_digit, cells)):
                if cell is None:
                    continue
                write = write_of_type.get(type(cell), tab.write)
                has_failed = write(row, column, cell)
                if has_failed:
                    raise LimitExceeded(
                        f"Row {row + 1:,} is more than a workbook can hold. Ask for CSV."
                    )


def _header_and_rows(blocks: Iterable[pa.Table]) -> Iterator[Sequence[object]]:
    for number, block in enumerate(blocks):
        if number == 0:
            yield block.column_names
        yield from zip(*(column.to_pylist() for column in block.columns), strict=True)


def _with_every_digit(cell: object) -> object:
    """A whole number that is too long for a workbook is written as text."""
    if isinstance(cell, int | float) and _LONG_NUMBER <= abs(cell) < LARGEST and cell % 1 == 0:
        return str(int(cell))
    return cell
