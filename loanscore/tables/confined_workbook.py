"""Read a caller's workbook in a process of its own, whose memory and time are bounded.

A few bytes can name one far cell, or repeat one long text, and so ask for any amount of memory.
"""

import io
import pickle
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from typing import IO

from loanscore.errors import LimitExceeded, LoanscoreError
from loanscore.tables.sheet import ReadOptions, Sheet

_MEGABYTE = 1 << 20
MOST_BYTES = 32 * _MEGABYTE
MOST_CELLS = 3_000_000
_MOST_MEMORY = 1536 * _MEGABYTE
_MOST_SECONDS = 100


def read_confined(file: IO[bytes], source: str, options: ReadOptions) -> Sheet:
    limits = replace(options.limits, cells=min(options.limits.cells, MOST_CELLS))
    content = file.read(MOST_BYTES + 1)
    limits_of_the_file = replace(limits, bytes=MOST_BYTES)
    limits_of_the_file.check(source, bytes=len(content))

    arguments = (content, source, replace(options, limits=limits))
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(arguments),
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise LimitExceeded(
            f"{source} is a workbook that is too large to open here, or is damaged. Save it as CSV."
        ) from None
    result: Sheet | LoanscoreError = pickle.loads(child.stdout)
    if isinstance(result, LoanscoreError):
        raise result
    return result


def _read_in_child(content: bytes, source: str, options: ReadOptions) -> Sheet:
    from loanscore.tables.workbooks import read_workbook

    # macOS may refuse this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    (sheet,) = read_workbook(io.BytesIO(content), source, options)
    cells = len(sheet) * sheet.table.num_columns
    options.limits.check(source, rows=len(sheet), cells=cells, bytes=sheet.table.nbytes)
    return sheet


def _answer_parent() -> None:
    """Take the arguments from the standard input, and write the sheet or the error out."""
    arguments = pickle.load(sys.stdin.buffer)
    try:
        pickle.dump(_read_in_child(*arguments), sys.stdout.buffer)
    except LoanscoreError as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    _answer_parent()
