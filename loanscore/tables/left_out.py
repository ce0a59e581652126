"""The rows of a file that are not used. Each is counted, under its reason."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class Why(Enum):
    """A reason to leave rows out, with the sentence that tells it."""

    ABOVE_HEADER = "They stand above the header."
    HEADER = "They are further headers, or rows of units."
    EMPTY = "They are empty."
    REMARK = "They are remarks."
    TOTALS = "They are totals."
    RAGGED = "They do not have the header's cells, and such rows were to be skipped."
    TRIAL = "They are trials, which decided nothing."
    SUPERSEDED = "They are decisions whose applications were decided again."
    EMPTY_GROUP = "They are groups of no loans."


class LeftOut(NamedTuple):
    """The rows that are left out for one reason."""

    why: Why
    rows: int
    first_line: int

    def sentence(self, source: str) -> str:
        return f"{self.why.value} The first is on line {self.first_line} of {source}."


def by_reason(parts: Iterable[LeftOut]) -> tuple[LeftOut, ...]:
    """Merge the counts that have the same reason, and put them in the order of the file."""
    merged: dict[Why, LeftOut] = {}
    for part in sorted(parts, key=lambda part: part.first_line):
        earlier = merged.get(part.why, part._replace(rows=0))
        merged[part.why] = earlier._replace(rows=earlier.rows + part.rows)
    return tuple(merged.values())
