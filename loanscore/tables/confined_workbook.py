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

from loanscore import interface
from loanscore.errors import LimitExceeded, LoanscoreError
from loanscore.tables.sheet import ReadOptions, Sheet

MOST_BYTES, MOST_CELLS = 32 << 20, 3_000_000
_MEMORY, _SECONDS = 3 << 29, 100


def read_confined(file: IO[bytes], source: str, options: ReadOptions) -> Sheet:
    given = options.limits
    limits = replace(given, cells=min(given.cells, MOST_CELLS))
    content = file.read(MOST_BYTES + 1)
    replace(limits, bytes=MOST_BYTES).check(source, bytes=len(content))
    task = pickle.dumps((content, source, replace(options, limits=limits), interface.current()))
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=task,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise LimitExceeded(
            f"{source} is a workbook that is too large to open here, or is damaged. Save it as CSV."
        ) from None
    result: Sheet | LoanscoreError = pickle.loads(done.stdout)
    if isinstance(result, LoanscoreError):
        raise result
    return result


def _read(content: bytes, source: str, options: ReadOptions) -> Sheet:
    from loanscore.tables.workbooks import read_workbook

    with suppress(ValueError):  # macOS may refuse it.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    (sheet,) = read_workbook(io.BytesIO(content), source, options)
    cells = len(sheet) * sheet.table.num_columns
    options.limits.check(source, rows=len(sheet), cells=cells, bytes=sheet.table.nbytes)
    return sheet


if __name__ == "__main__":
    *arguments, speaker = pickle.load(sys.stdin.buffer)
    interface.speak_as(speaker)
    try:
        pickle.dump(_read(*arguments), sys.stdout.buffer)
    except LoanscoreError as error:
        pickle.dump(error, sys.stdout.buffer)
