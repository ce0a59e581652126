"""The formats of tables. Whatever reads, writes, lists or accepts a format finds it here."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import IO

import pyarrow as pa

from loanscore.tables import readers, writers
from loanscore.tables.sheet import ReadOptions, Sheet

GZIP_SIGNATURE = b"\x1f\x8b"
GZIP_SUFFIX = ".gz"
_THEN_BINARY = rb"(?=[^\r\n]{0,64}[\x00-\x08\x0e-\x19])"
"""A header may begin with a column named `PAR1` or `FEA1`, but no control bytes follow that."""


@dataclass(frozen=True, kw_only=True)
class TableFormat:
    name: str
    """The log keeps a digest of this with each batch's idempotency key, so it must not change."""
    signature: bytes | None = None
    """A pattern for the first bytes of a file. Text has none."""
    suffixes: tuple[str, ...]
    """The endings of names that promise such a table. A written file has the first."""
    doubtful_suffixes: tuple[str, ...] = ()
    """The endings that such a table may have, but that a read-me or a manifest may have too."""
    media_types: tuple[str, ...] = ()
    """The types under which the service takes such a table. The first is the usual one."""
    reader: Callable[[IO[bytes], str, ReadOptions], Iterator[Sheet]]
    writer: Callable[[Iterable[pa.Table], IO[bytes], Collection[str]], None] | None = None
    is_compressed: bool = False
    is_answered_in_kind: bool = False
    """Whether a folder's table gets its scores in this format too, and not in CSV."""

    @property
    def media_type(self) -> str:
        return self.media_types[0]

    def write(
        self, blocks: Iterable[pa.Table], file: IO[bytes], nested: Collection[str] = ()
    ) -> None:
        """Write a table's blocks. `nested` names the columns that hold JSON as text."""
        assert self.writer, f"{self.name} is only read"
        self.writer(blocks, file, nested)


CSV = TableFormat(
    name="csv",
    suffixes=(".csv",),
    doubtful_suffixes=(".txt", ".dat", ".psv"),
    media_types=("text/csv", "application/csv"),
    reader=readers.text,
    writer=partial(writers.delimited, ","),
    is_answered_in_kind=True,
)
TSV = TableFormat(
    name="tsv",
    suffixes=(".tsv",),
    doubtful_suffixes=(".tab",),
    media_types=("text/tab-separated-values",),
    reader=readers.text,
    writer=partial(writers.delimited, "\t"),
    is_answered_in_kind=True,
)
PARQUET = TableFormat(
    name="parquet",
    signature=rb"PAR1" + _THEN_BINARY,
    suffixes=(".parquet",),
    media_types=("application/vnd.apache.parquet", "application/x-parquet", "application/parquet"),
    reader=readers.parquet,
    writer=writers.parquet,
    is_compressed=True,
    is_answered_in_kind=True,
)
JSON_LINES = TableFormat(
    name="jsonl",
    suffixes=(".jsonl",),
    doubtful_suffixes=(".json", ".ndjson"),
    reader=readers.text,
    writer=writers.json_lines,
    is_answered_in_kind=True,
)
XLSX = TableFormat(
    name="xlsx",
    signature=rb"PK\x03\x04",
    suffixes=(".xlsx",),
    doubtful_suffixes=(".xlsm", ".ods"),
    media_types=("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",),
    reader=readers.workbook,
    writer=writers.workbook,
    is_compressed=True,
)
XLS = TableFormat(
    name="xls",
    signature=rb"\xd0\xcf\x11\xe0",
    suffixes=(".xls",),
    reader=readers.workbook,
    is_compressed=True,
)
STATA = TableFormat(
    name="stata",
    signature=rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    suffixes=(".dta",),
    reader=partial(readers.statistical, "read_dta"),
)
SAS = TableFormat(
    name="sas",
    signature=rb"\x00{12}\xc2\xea\x81\x60",
    suffixes=(".sas7bdat",),
    reader=partial(readers.statistical, "read_sas7bdat"),
)
SAS_TRANSPORT = TableFormat(
    name="xport",
    signature=rb"HEADER RECORD\*{7}LIB",
    suffixes=(".xpt",),
    reader=partial(readers.statistical, "read_xport"),
)
FORMATS = (CSV, TSV, PARQUET, JSON_LINES, XLSX, XLS, STATA, SAS, SAS_TRANSPORT)

_UNREAD_FORMATS = {
    "an ARFF file": rb"(?i)(\xef\xbb\xbf)?(\s*%[^\n]*\n)*+\s*@relation\b",
    "an SPSS file": rb"\$FL[23]@\(#\)",
    "an Arrow or Feather file": rb"(ARROW1|FEA1)" + _THEN_BINARY,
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
"""The signatures of files that are not read, under the words by which an error names them."""


def format_of_content(start: bytes) -> TableFormat:
    """The format of a file that begins so. With no signature, it is read as text, as CSV is."""
    for form in FORMATS:
        if form.signature and re.match(form.signature, start):
            return form
    return CSV


def is_compressed(start: bytes) -> bool:
    """Whether a file that begins so may grow greatly when it is read."""
    return start.startswith(GZIP_SIGNATURE) or format_of_content(start).is_compressed


def unread_format(start: bytes) -> str | None:
    """What a file that begins so is, if it is of a well-known format that is not read."""
    for description, signature in _UNREAD_FORMATS.items():
        if re.match(signature, start):
            return description
    return None


def format_of_media_type(media_type: str) -> TableFormat | None:
    return next((form for form in FORMATS if media_type in form.media_types), None)


def format_of_name(path: PurePath) -> TableFormat | None:
    """The format that a file's name promises, if it promises any."""
    suffix = _suffix(path)
    return next((form for form in FORMATS if suffix in form.suffixes), None)


def may_name_a_table(path: PurePath) -> bool:
    suffix = _suffix(path)
    return any(suffix in form.suffixes + form.doubtful_suffixes for form in FORMATS)


def _suffix(path: PurePath) -> str:
    return PurePath(path.name.lower().removesuffix(GZIP_SUFFIX)).suffix
