"""The reader of each format. Each imports its library only when a file needs it, to save time."""

import io
import re
from collections.abc import Iterator
from typing import IO

from loanscore.errors import UnreadableTable
from loanscore.tables.clutter import without_clutter
from loanscore.tables.delimited import read_delimited
from loanscore.tables.encodings import codec_of_file
from loanscore.tables.json_lines import START_OF_TEXT, read_json
from loanscore.tables.sheet import NO_LIMITS, ReadOptions, Sheet

_OBJECT_AT_THE_START = r"\s*(\[\s*)?\{(?![-\w .]+\})"
"""A name or an id in braces, such as `{income}`, does not begin an object."""
_OBJECT_AFTER_DAMAGED_LINES = r'(.*\n){1,3}\{ *"[^"]*" *:'
_START_OF_JSON = re.compile(f"{_OBJECT_AT_THE_START}|{_OBJECT_AFTER_DAMAGED_LINES}")


def text(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    """Read JSON or delimited text. They can be told apart only once they are decoded."""
    encoding = codec_of_file(file, source, options)
    with io.TextIOWrapper(file, encoding, errors="replace", newline="") as decoded:
        is_json = _START_OF_JSON.match(decoded.read(START_OF_TEXT))
        decoded.seek(0)
        if not is_json:
            yield from without_clutter(read_delimited(decoded, source, options), options)
        elif options.limits == NO_LIMITS:
            yield from read_json(decoded, source, options)
        else:
            raise UnreadableTable(f"{source} is JSON. Send it as application/json.")


def parquet(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    from loanscore.tables.parquet import read_parquet

    return read_parquet(file, source, options)


def workbook(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    if options.limits == NO_LIMITS:
        from loanscore.tables.workbooks import read_workbook

        return without_clutter(read_workbook(file, source, options), options)
    from loanscore.tables.confined_workbook import read_confined

    return without_clutter([read_confined(file, source, options)], options)


def statistical(
    function_name: str, file: IO[bytes], source: str, options: ReadOptions
) -> Iterator[Sheet]:
    """Read a SAS or Stata file, with the function of this name in pyreadstat."""
    if options.limits != NO_LIMITS:
        raise UnreadableTable(f"{source} is a SAS or Stata file. Send it as CSV or Parquet.")
    import pyreadstat

    from loanscore.tables.statistical import read_statistical

    return read_statistical(getattr(pyreadstat, function_name), file, source, options)
