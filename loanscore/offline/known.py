"""What is known of how past applications turned out."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats


class Known(NamedTuple):
    """Each array has one entry for each application."""

    y: Floats
    """1 for a default, 0 for a good loan, and NaN where the outcome is not known."""
    weight: Floats
    """How much the application counts among all of them."""
    outcome_weight: Floats
    """How much it counts among those with an outcome. It is 0 for the others."""

    @property
    def has_outcome(self) -> Bools:
        return ~np.isnan(self.y)

    def take(self, rows: Bools) -> "Known":
        return Known._make(array[rows] for array in self)

    def share(self, values: Array, rows: Bools | bool = True) -> float | None:
        """The mean of the values among some rows, or None if there are no such rows."""
        return _mean(values, self.weight * rows)

    def default_rate(self, rows: Bools) -> float | None:
        return _mean(self.y == 1, self.outcome_weight * rows)


def _mean(values: Array, weight: Floats) -> float | None:
    total = weight.sum()
    return float(weight @ values / total) if total else None
