"""Open a table of any supported format, told apart by its content and not by its name."""

import csv
import gzip
import io
import zlib
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from loanscore.errors import LimitExceeded, UnreadableTable
from loanscore.tables.formats import GZIP_SIGNATURE, format_of_content, unread_format
from loanscore.tables.sheet import ListFile, ReadOptions, Sheet, damaged_table, joined

_START_OF_FILE = 1 << 16
"""How many bytes are searched for a signature. Comments may stand before one."""
_MOST_RECORDS = 50_000_000
_SIGNS_OF_DAMAGE = (EOFError, UnicodeError, zlib.error, OSError, csv.Error, pa.ArrowException)


def read_table(path: Path, options: ReadOptions) -> Sheet:
    """Read a whole file. A row that cannot be split into cells is an error."""
    sheet = joined(list(read_blocks(path, options)))
    if sheet.faults:
        row = min(sheet.faults)
        raise UnreadableTable(f"{sheet.place(row)}: ", sheet.faults[row])
    return sheet


def read_lists(tables: Mapping[str, Path | Sheet], options: ReadOptions) -> dict[str, ListFile]:
    """Read each list's table. Options about the layout of the main table do not apply to them."""
    own = ReadOptions(
        decimal=options.decimal,
        dates=options.dates,
        encoding=options.encoding,
        ragged=options.ragged,
    )
    files = {}
    for name, table in tables.items():
        sheet = read_table(table, own) if isinstance(table, Path) else table
        if len(sheet) > _MOST_RECORDS:
            raise LimitExceeded(
                f"{sheet.source} has more than {_MOST_RECORDS:,} records. Leave the oldest out."
            )
        files[name] = ListFile(sheet)
    return files


def read_blocks(path: Path, options: ReadOptions) -> Generator[Sheet, None, None]:
    """Read a file, a block of rows at a time. There is always at least one block."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UnreadableTable(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        # Readers go over a file more than once, which a pipe does not allow.
        seekable = file if file.seekable() else io.BytesIO(file.read())
        yield from read_stream(seekable, path.name, options)


def read_stream(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    """Read an open file, a block of rows at a time. `source` is what messages call the file."""
    try:
        if _start(file).startswith(GZIP_SIGNATURE):
            file = cast("IO[bytes]", gzip.GzipFile(fileobj=file))
        start = _start(file)
        if description := unread_format(start):
            raise UnreadableTable(f"{source} is {description}. Save the table as CSV or Parquet.")
        yield from format_of_content(start).reader(file, source, options)
    except _SIGNS_OF_DAMAGE as error:
        raise damaged_table(source, error) from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(_START_OF_FILE)
    file.seek(0)
    return start
