"""How a file writes its numbers and dates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes numbers and dates."""

    decimal: str | None = None
    day_first: bool | None = None
    decimal_elsewhere: str | None = None
    """The mark that the table's other columns use. It counts for less than `decimal`."""


UNKNOWN_NOTATION = Notation()
STORED_NUMBER = Notation(".")
"""For the text of what a file stored as a number."""
