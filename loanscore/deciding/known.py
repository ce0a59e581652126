"""What is known of how past applications turned out."""

from typing import NamedTuple

from loanscore.arrays import Array, Bools, Floats


class Known(NamedTuple):
    """One value for each application."""

    y: Floats
    """NaN where there is none."""
    weight: Floats
    """Among all the rows."""
    outcome_weight: Floats
    """Among those with an outcome, and 0 for the others."""

    def take(self, rows: Bools) -> "Known":
        return Known(*(part[rows] for part in self))

    def share(self, values: Array, rows: Bools | bool = True) -> float | None:
        """The mean among some rows, or None if there are none."""
        total = (weight := self.weight * rows).sum()
        return float(weight @ values / total) if total else None

    def default_rate(self, rows: Bools) -> float | None:
        total = (weight := self.outcome_weight * rows).sum()
        return float(weight @ (self.y == 1) / total) if total else None
