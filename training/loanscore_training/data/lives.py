"""For how long each loan was seen, and how it ended."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats

_LATEST_PROMPT_ROW = 3
"""A loan that a tape first shows by this age was seen from its start, even by a quarterly tape."""


@dataclass(frozen=True, kw_only=True)
class Lives:
    """Each array has an entry for each loan. Ages are in months, and NaN is a gap."""

    seen_after: Floats
    """The loan had reached this age before anything that befell it would have been seen."""
    seen_for: Floats
    """The age at which it defaulted, or was repaid, or was last seen."""
    defaulted: Bools
    """At any age, and not only within the horizon."""
    repaid: Bools
    """Early, or at the end of its term."""
    term: Floats
    booked: Floats
    """The calendar month in which its age was 0, as `month_of` counts."""
    weight: Floats

    def __len__(self) -> int:
        return len(self.seen_for)

    def take(self, rows: Array) -> "Lives":
        return Lives(**{name: values[rows] for name, values in vars(self).items()})


def seen_after(first_age: Floats) -> Floats:
    """A loan that joins a tape late is on it only because it has lasted until then."""
    return np.where(first_age > _LATEST_PROMPT_ROW, first_age, 0.0)
