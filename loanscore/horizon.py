"""What a loan's outcome is, when the question is whether it defaults within a horizon.

Every source of outcomes is judged here. Times may be in any unit, as long as all are in the same.
"""

import numpy as np

from loanscore.arrays import Bools, Floats

USUAL_DAYS = 365
"""The horizon of a version that was given none."""


def outcome_within(horizon: float, *, seen_for: Floats, defaulted: Bools, repaid: Bools) -> Floats:
    """1 for a default within the horizon, 0 for a good loan, and NaN for one that is too young.

    `seen_for` is the time from a loan's start until it defaulted, was repaid or was last seen.
    A loan that was repaid early can no longer default, so it is good.

    Young defaults are known where young good loans are not. So either weight the judged loans up
    by their chance of being seen so long, or keep only those that are `old_enough`.
    """
    bad = defaulted & (seen_for <= horizon)
    good = repaid | old_enough(horizon, age=seen_for)
    return np.select([bad, good], [1.0, 0.0], np.nan)


def old_enough(horizon: float, *, age: Floats) -> Bools:
    """The loans that have had the whole horizon in which to default."""
    return np.asarray(age >= horizon)
