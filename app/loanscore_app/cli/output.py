"""Results go to standard output. Progress and errors go to standard error."""

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from typer import Exit

if TYPE_CHECKING:
    from loanscore.tables.sheet import Sheet

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
"""Any control character but the line feed."""
_WIDTH_WITH_NO_TERMINAL = 160


def _harmless(text: str) -> str:
    """Blank the control characters, so that a column's name cannot steer the terminal."""
    return _CONTROL_CHARACTER.sub(" ", text)


def say(text: str = "") -> None:
    """Print a result."""
    print(_harmless(text), flush=True)


def say_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def note(text: str) -> None:
    """Print progress, a warning or an error."""
    print(_harmless(text), file=sys.stderr, flush=True)


def note_left_out(sheet: "Sheet") -> None:
    for part in sheet.left_out:
        note(f"{part.rows:,} rows are left out. {part.sentence(sheet.source)}")


def progress() -> Callable[[str], None]:
    """Give a function that notes each step of a long job, with the seconds since now."""
    started = time.monotonic()

    def note_step(step: str) -> None:
        seconds = time.monotonic() - started
        note(f"[{seconds:5.0f} s] {step}")

    return note_step


def figure(value: float | None, form: str) -> str:
    """Format a number that may be missing."""
    return "-" if value is None else format(value, form)


def wrapped(text: str, *, indent: str = "", hanging: str = "") -> str:
    """Break a text between words, to fit the terminal. `hanging` begins all lines but the first."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_WITH_NO_TERMINAL
    return textwrap.fill(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], *, texts: int = 1
) -> None:
    """Print a table, whose first `texts` columns are text and the rest figures.

    A long name is folded onto more lines, and never cut short. An empty cell shows a dash, so
    that nobody reads it as "the same as above".
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        grid.add_column(heading, justify="left" if place < texts else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(_harmless(cell) or "-" for cell in row))

    say(f"\n{title}")
    width = None if sys.stdout.isatty() else _WIDTH_WITH_NO_TERMINAL
    console = Console(markup=False, highlight=False, emoji=False, width=width, color_system=None)
    with console.capture() as drawn:
        console.print(grid)
    say("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def finish(faults: Sequence[object]) -> None:
    """Name each problem that did not stop the command, and exit with 1 if there was any."""
    for fault in faults:
        note(f"Problem: {fault}")
    if faults:
        raise Exit(1)
