"""Results go to standard output; progress and errors to standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loanscore.tables.sheet import Sheet


def _plain(text: str) -> str:
    """A column's name must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def say(text: str = "") -> None:
    print(_plain(text), flush=True)


def note(text: str) -> None:
    print(_plain(text), file=sys.stderr, flush=True)


def note_left_out(sheet: "Sheet") -> None:
    for part in sheet.left_out:
        note(f"{part.rows:,} rows are left out. {part.sentence(sheet.source)}")


def say_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def progress() -> Callable[[str], None]:
    started = time.monotonic()
    return lambda step: note(f"[{time.monotonic() - started:5.0f} s] {step}")


def figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], *, texts: int = 1
) -> None:
    """The first `texts` columns are text, and the rest figures. No name is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, heading in enumerate(headings):
        grid.add_column(heading, justify="left" if at < texts else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_plain, row))
    say(f"\n{title}")
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, highlight=False, emoji=False, width=width).print(grid)
