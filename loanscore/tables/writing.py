"""Write a table to a file, so that no reader ever sees half of it."""

import gzip
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from loanscore.errors import InvalidSetting
from loanscore.files import replacing
from loanscore.tables.formats import FORMATS, GZIP_SUFFIX, format_of_name

_QUICK_COMPRESSION = 3


def write_table(blocks: Iterable[pa.Table], path: Path, nested: Collection[str] = ()) -> None:
    """Write in the format that the name implies. `nested` columns hold JSON as text."""
    form = format_of_name(path)
    if not form or not form.writer:
        suffixes = ", ".join(other.suffixes[0] for other in FORMATS if other.writer)
        raise InvalidSetting(f"Cannot write {path.name}: end its name in {suffixes}.")
    with replacing(path) as file:
        if path.suffix.lower() == GZIP_SUFFIX:
            with gzip.GzipFile(path.stem, "wb", _QUICK_COMPRESSION, fileobj=file) as compressing:
                form.write(blocks, cast("IO[bytes]", compressing), nested)
        else:
            form.write(blocks, file, nested)
