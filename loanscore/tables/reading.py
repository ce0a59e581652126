"""Open a table of any supported format, told apart by its content and not by its name."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import chardet
import pyarrow as pa

from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.interface import option
from loanscore.tables.clutter import without_clutter
from loanscore.tables.delimited import read_delimited
from loanscore.tables.json_lines import read_json
from loanscore.tables.sheet import NO_LIMITS, ReadOptions, Sheet, joined

_BINARY = rb"(?=[^\r\n]{0,64}[\x00-\x08\x0e-\x19])"
"""A header may begin with a column named `PAR1` or `FEA1`, but no control bytes follow that."""
_JSON = r'\s*(\[\s*)?\{(?![-\w .]+\})|(.*\n){1,3}\{ *"[^"]*" *:'
"""A name or an id in braces, such as `{income}`, does not begin an object."""
_FORMS = {
    "parquet": rb"PAR1" + _BINARY,
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_NOT_READ = {
    "an ARFF file": rb"(?i)(\xef\xbb\xbf)?(\s*%[^\n]*\n)*+\s*@relation\b",
    "an SPSS file": rb"\$FL[23]@\(#\)",
    "an Arrow or Feather file": rb"(ARROW1|FEA1)" + _BINARY,
    "an R data file": rb"RD[AX][23]\n[ABX]\n|X\n\x00\x00\x00",
    "a pickle": rb"\x80[\x02-\x05]",
    "an HDF5 file": rb"\x89HDF",
    "a SQLite database": rb"SQLite format 3",
    "an Access database": rb"\x00\x01\x00\x00Standard",
    "an Avro or ORC file": rb"Obj\x01|ORC[\x00-\x08\x0a-\x1f]",
    "a PDF": rb"%PDF-",
    "XML or HTML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "compressed with something other than gzip": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc",
}
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 gb18030 big5 cp949"
)


def read_table(path: Path, options: ReadOptions) -> Sheet:
    """A whole file. A row that cannot be split into cells is an error."""
    sheet = joined(list(read_blocks(path, options)))
    if sheet.faults:
        raise UnreadableTable(f"{sheet.place(row := min(sheet.faults))}: {sheet.faults[row]}")
    return sheet


def read_blocks(path: Path, options: ReadOptions) -> Generator[Sheet, None, None]:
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
        if _start(file).startswith(b"\x1f\x8b"):
            file = cast("IO[bytes]", gzip.GzipFile(fileobj=file))
        start, limited = _start(file), options.limits != NO_LIMITS
        for name, form in _NOT_READ.items():
            if re.match(form, start):
                raise UnreadableTable(f"{source} is {name}. Save the table as CSV or Parquet.")
        kind = next((name for name, form in _FORMS.items() if re.match(form, start)), None)
        if kind == "parquet":
            from loanscore.tables.parquet import read_parquet

            yield from read_parquet(file, source, options)
        elif kind == "workbook" and limited:
            from loanscore.tables.confined_workbook import read_confined

            yield from without_clutter(iter([read_confined(file, source, options)]), options)
        elif kind and limited:
            raise UnreadableTable(f"{source} is a SAS or Stata file. Send it as CSV or Parquet.")
        elif kind == "workbook":
            from loanscore.tables.workbooks import read_workbook

            yield from without_clutter(read_workbook(file, source, options), options)
        elif kind:
            from loanscore.tables.statistical import read_statistical

            yield from read_statistical(file, kind, source, options)
        else:
            yield from _read_text(file, source, options)


def _read_text(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    sample = _sample(file, source, options)
    encoding = (
        options.encoding or chardet.detect(sample, include_encodings=_ENCODINGS.split())["encoding"]
    )
    if not encoding:
        raise UnreadableTable(f"{source} is in no format that is known here. Save it as CSV.")
    with io.TextIOWrapper(file, codec(encoding), "replace", newline="") as text:
        is_json = re.match(_JSON, text.read(4096))
        text.seek(0)
        if is_json and options.limits != NO_LIMITS:
            raise UnreadableTable(f"{source} is JSON. Send it as application/json.")
        if is_json:
            yield from read_json(text, source, options)
        else:
            yield from without_clutter(read_delimited(text, source, options), options)


def codec(encoding: str) -> str:
    """Python's name for a text encoding, which for UTF-8 also drops a byte-order mark."""
    try:
        b"a".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise InvalidSetting(
            f"The encoding {encoding!r} is unknown. Try {option('encoding', 'cp1252')}, or utf-8."
        ) from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _sample(file: IO[bytes], source: str, options: ReadOptions) -> bytes:
    """The first line, and cells that are not ASCII. Figures say nothing of an encoding.

    If some of those cells repeat, only they are taken, so that one damaged cell has no say.
    """
    first, cells, size, lines = file.readline(1 << 16), Counter[bytes](), 0, 0
    file.seek(0)
    while block := file.read(1 << 16) + file.readline(1 << 16):
        size += len(block)
        if options.limits != NO_LIMITS:  # Rows are counted later; this stops a flood of empty ones.
            lines += block.count(b"\n") or block.count(b"\r")
            options.limits.check(source, bytes=size, rows=lines / 3)
        if not cells and b"\0" not in block[:4] and not block.isascii():
            cells.update(c for c in re.split(rb"[,;\t\r\n]", block) if not c.isascii())
    file.seek(0)
    if first[:8].isascii() and b"\0" not in first[:8]:
        first = b"\n" + first  # chardet would take a column such as `ID3` for a format's signature.
    return b"\n".join([first, *([cell for cell, count in cells.items() if count > 1] or cells)])


@contextmanager
def _plain_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, UnicodeError, zlib.error, OSError, csv.Error, pa.ArrowException) as error:
        raise UnreadableTable(
            f"{source} is damaged or cut short ({str(error)[:200]}). Export or copy it again."
        ) from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(1 << 16)
    file.seek(0)
    return start
