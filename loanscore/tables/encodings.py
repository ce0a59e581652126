"""Tell which encoding a file of text has."""

import codecs
import re
from collections import Counter
from typing import IO

import chardet

from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.messages import Option
from loanscore.tables.sheet import NO_LIMITS, Limits, ReadOptions

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "big5", "cp949"),
]
_BYTES_AT_ONCE = 1 << 16
_END_OF_CELL = re.compile(rb"[,;\t\r\n]")
_LONGEST_CHARACTER = 4
_LONGEST_SIGNATURE = 8
_MOST_LINES_FOR_A_ROW = 3


def codec(encoding: str) -> str:
    """Python's name for a text encoding, which for UTF-8 also drops a byte-order mark."""
    try:
        # Python also has codecs that give no text, such as `hex`. Only decoding refuses those.
        b"a".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise InvalidSetting(
            f"The encoding {encoding!r} is unknown. Try ",
            Option("encoding", "cp1252"),
            ", or utf-8.",
        ) from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def codec_of_file(file: IO[bytes], source: str, options: ReadOptions) -> str:
    """The codec that the user named, or else the one that the file's own bytes suggest.

    The whole file is passed over, so a file that is too large for the limits is refused here.
    """
    cells = _cells_beyond_ascii(file, source, options.limits)
    if options.encoding:
        return codec(options.encoding)
    # If some of those cells repeat, only they are taken, so that one damaged cell has no say.
    repeated_cells = [cell for cell, count in cells.items() if count > 1]
    sample = b"\n".join([_first_line(file), *(repeated_cells or cells)])
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if not encoding:
        raise UnreadableTable(f"{source} is in no format that is known here. Save it as CSV.")
    return codec(encoding)


def _first_line(file: IO[bytes]) -> bytes:
    line = file.readline(_BYTES_AT_ONCE)
    file.seek(0)
    start = line[:_LONGEST_SIGNATURE]
    if start.isascii() and b"\0" not in start:
        # chardet would take a first column such as `ID3` for the signature of a format.
        return b"\n" + line
    return line


def _cells_beyond_ascii(file: IO[bytes], source: str, limits: Limits) -> Counter[bytes]:
    """Count the cells that are not ASCII, in the first block that has any.

    Other cells, such as figures, say nothing of an encoding.
    """
    cells = Counter[bytes]()
    size = 0
    lines = 0
    while block := file.read(_BYTES_AT_ONCE) + file.readline(_BYTES_AT_ONCE):
        if limits != NO_LIMITS:
            size += len(block)
            lines += block.count(b"\n") or block.count(b"\r")
            # Rows are counted exactly later on. This only stops a flood of empty ones.
            limits.check(source, bytes=size, rows=lines / _MOST_LINES_FOR_A_ROW)
        has_wide_characters = b"\0" in block[:_LONGEST_CHARACTER]
        if not cells and not has_wide_characters and not block.isascii():
            cells.update(cell for cell in _END_OF_CELL.split(block) if not cell.isascii())
    file.seek(0)
    return cells
