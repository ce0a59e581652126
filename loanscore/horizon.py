"""What a loan's outcome is, when the question is whether it defaults within a horizon.

Every source of outcomes is judged here. Times may be in any unit, as long as all are in the same.
"""

import numpy as np

from loanscore.arrays import Bools, Floats

USUAL_DAYS = 365
"""The horizon of a version that was given none."""
_DAYS_IN_A_MONTH = 365.25 / 12


def outcome_within(
    horizon: float | Floats, *, seen_for: Floats, defaulted: Bools, repaid: Bools
) -> Floats:
    """Give 1 for a default within the horizon, 0 for a good loan, and NaN for one too young.

    `seen_for` is the time from a loan's start until it defaulted, was repaid or was last seen.
    A loan that was repaid early can no longer default, so it is good.

    A young loan that has defaulted is judged, and a young loan that is still good is not. So the
    judged loans overstate the risk. Either weight each by its chance of being seen for so long, or
    keep only those that are `old_enough`.
    """
    is_bad = defaulted & (seen_for <= horizon)
    is_good = repaid | old_enough(horizon, age=seen_for)
    return np.select([is_bad, is_good], [1.0, 0.0], np.nan)


def old_enough(horizon: float | Floats, *, age: Floats) -> Bools:
    """Whether each loan has had the whole horizon in which to default."""
    return np.asarray(age >= horizon)


def in_days(months: float) -> int:
    return round(months * _DAYS_IN_A_MONTH)


def in_months(days: float) -> int:
    """The whole months that a horizon in days stands for on a tape."""
    return max(1, round(days / _DAYS_IN_A_MONTH))
