"""How a file writes its numbers and dates."""

from typing import NamedTuple


class Notation(NamedTuple):
    """What is known of how a file writes numbers and dates."""

    decimal: str | None = None
    day_first: bool | None = None
    decimal_elsewhere: str | None = None
    """The mark that the table's other columns use. It counts for less than `decimal`."""
    semicolons: bool = False
    """Whether semicolons divide the cells. Such files often write a thousand as `1.000`."""


UNKNOWN_NOTATION = Notation()
STORED_NUMBER = Notation(decimal=".")
"""The notation of the text that stands for a number which a file stored as a number."""


class AmbiguousValue(ValueError):
    """A text has two readings, and there is nothing to choose between them."""
