"""Open a table of any supported format, told apart by its content and not by its name."""

import codecs
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import charset_normalizer
import pyarrow as pa

from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.tables.delimited import read_delimited
from loanscore.tables.sheet import NO_LIMITS, ReadOptions, Sheet, from_arrow, joined, records_table

BLOCK_ROWS = 1 << 15
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = "utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1251 cp932 gb18030 cp950 cp949"


def read_table(path: Path, options: ReadOptions) -> Sheet:
    """A whole file. A row that cannot be split into cells is an error."""
    sheet = joined(list(read_blocks(path, options)))
    if sheet.faults:
        raise UnreadableTable(f"{sheet.source}: {sheet.faults[min(sheet.faults)]}")
    return sheet


def read_blocks(path: Path, options: ReadOptions) -> Iterator[Sheet]:
    """A file, a block of rows at a time. There is always at least one block."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UnreadableTable(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        yield from read_stream(
            file if file.seekable() else io.BytesIO(file.read()), path.name, options
        )


def read_stream(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    with _plain_errors(source):
        if _magic(file).startswith(b"\x1f\x8b"):
            file = cast("IO[bytes]", gzip.GzipFile(fileobj=file))
        if _magic(file) == b"PAR1":
            yield from _read_parquet(file, source, options)
        elif _magic(file) in _WORKBOOKS:
            if options.limits != NO_LIMITS:
                raise UnreadableTable(f"{source} is a workbook. Send it as CSV or Parquet.")
            from loanscore.tables.workbooks import read_workbook

            yield from read_workbook(file, source, options)
        else:
            with _as_text(file, source, options) as text:
                is_json = re.match(r"\s*(\[\s*)?\{", text.read(4096))
                text.seek(0)
                if is_json and options.limits != NO_LIMITS:
                    raise UnreadableTable(f"{source} is JSON. Send it as application/json.")
                yield from (_read_json if is_json else read_delimited)(text, source, options)


@contextmanager
def _plain_errors(source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UnreadableTable(
            f"{source} is not text in one known encoding. Save it as UTF-8, or pass --encoding."
        ) from None
    except (EOFError, zlib.error, OSError, csv.Error, pa.ArrowException) as error:
        raise UnreadableTable(
            f"{source} is damaged or cut short ({str(error)[:200]}). Export or copy it again."
        ) from None


def _magic(file: IO[bytes]) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _as_text(file: IO[bytes], source: str, options: ReadOptions) -> IO[str]:
    # The first accent may come late, so the sample is the first block that has one.
    sample, size, lines = b"", 0, 0
    while block := file.read(1 << 16) + file.readline(1 << 16):
        size += len(block)
        if options.limits != NO_LIMITS:  # Rows are counted later; this stops a flood of empty ones.
            lines += block.count(b"\n") or block.count(b"\r")
            options.limits.check(source, bytes=size, rows=lines / 3)
        if not sample and (not block.isascii() or b"\0" in block):
            sample = block[: len(block) // 4 * 4] if b"\0" in block and size >> 16 else block
    file.seek(0)
    guess = charset_normalizer.from_bytes(sample, threshold=1, cp_isolation=_ENCODINGS.split())
    # Text that decodes as UTF-8 is UTF-8, however plausible it looks in a code page.
    unicode = (m for m in guess if "utf_8" in m.could_be_from_charset and b"\0" not in sample[:8])
    best = next(unicode, guess.best())
    if not (encoding := options.encoding or (best and best.encoding)):
        raise UnicodeError
    try:
        encoding = codecs.lookup(encoding).name
        return io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    except (LookupError, ValueError):
        raise InvalidSetting(f"--encoding: {encoding!r} is unknown. Try cp1252 or utf-8.") from None


def _read_parquet(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    from pyarrow import parquet

    reader, flat = parquet.ParquetFile(file), None
    if options.limits != NO_LIMITS:
        groups = [reader.metadata.row_group(at) for at in range(reader.num_row_groups)]
        options.limits.check(
            source,
            bytes=sum(group.total_byte_size for group in groups),
            rows=reader.metadata.num_rows,
            cells=sum(g.column(at).num_values for g in groups for at in range(g.num_columns)),
        )
        # Text stays a dictionary until its size is known: a long value may repeat in every row.
        flat = [field.name for field in reader.schema_arrow if not pa.types.is_nested(field.type)]
        reader = parquet.ParquetFile(file, read_dictionary=flat)
    first, size = 1, 0
    for batch in reader.iter_batches(BLOCK_ROWS, columns=flat):
        size += sum(map(_unpacked_size, batch.columns))
        options.limits.check(source, bytes=size)
        yield from_arrow(pa.table(batch), source=source, notation=options.notation, first=first)
        first += len(batch)
    if first == 1:
        yield from_arrow(
            reader.schema_arrow.empty_table(), source=source, notation=options.notation
        )


def _unpacked_size(column: pa.Array) -> int:
    from pyarrow import compute

    if pa.types.is_dictionary(column.type):
        lengths = compute.binary_length(column.dictionary.cast(pa.string())).take(column.indices)
        return int(compute.sum(lengths).as_py() or 0)
    return int(column.nbytes)


def _read_json(text: IO[str], source: str, options: ReadOptions) -> Iterator[Sheet]:
    """JSON Lines, or one array. An absent key is a gap, so the names are gathered first."""
    names = dict.fromkeys(name for record in _records(text, source) for name in record)
    text.seek(0)
    records, first = _records(text, source), 1
    while (block := list(islice(records, BLOCK_ROWS))) or first == 1:
        table = records_table(block, names)
        yield from_arrow(table, source=source, notation=options.notation, first=first)
        first += len(block) or 1


def _records(text: IO[str], source: str) -> Iterator[dict[str, Any]]:
    array = text.read(4096).lstrip().startswith("[")
    text.seek(0)
    for number, line in enumerate([text.read()] if array else text, 1):
        if not line.strip():
            continue
        try:
            parsed = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise UnreadableTable(
                f"{source}, line {number}: not JSON ({error}). It may be cut short; each line "
                "must be one whole object."
            ) from None
        for record in parsed if array else [parsed]:
            if not isinstance(record, dict):
                raise UnreadableTable(f"{source}, line {number}: each row must be a JSON object.")
            yield record
