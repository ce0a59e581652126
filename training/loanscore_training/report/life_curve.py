"""The curve of a loan's life, averaged over the loans that it was learnt from."""

from typing import NamedTuple

import numpy as np

from loanscore_training.fitting.lifetime.learning import Lifetimes

_FIRST_AGES = (3, 6, 12, 18)
_MOST_YEARS_LISTED = 10


class Age(NamedTuple):
    months: int
    loans: int
    """How many were seen at that age."""
    defaulted: float
    repaid_early: float | None
    """These two are the shares of all loans that the curve expects to have ended so by then."""
    is_assumed: bool


def ages_of_life(lifetimes: Lifetimes) -> list[Age]:
    """Some round ages up to the longest term. With no curve there are none."""
    lives, kinds, curve = lifetimes.lives, lifetimes.kinds, lifetimes.life.curve
    if lives is None or kinds is None or curve is None:
        return []
    default, repayment = lifetimes.life.chances(kinds.probability, kinds.term)
    longest = default.shape[1]
    goes_on = 1 - default - repayment
    lasting = np.column_stack([np.ones(len(goes_on)), goes_on[:, :-1].cumprod(axis=1)])
    is_early = np.arange(1, longest + 1) < kinds.term[:, None]
    defaulted = (kinds.share @ (lasting * default)).cumsum()
    repaid_early = (kinds.share @ (lasting * repayment * is_early)).cumsum()

    step = 12 if longest <= 12 * _MOST_YEARS_LISTED else 60
    ages = {*_FIRST_AGES, *range(step, longest, step), longest}
    return [
        Age(
            months=age,
            loans=int(((lives.seen_after < age) & (lives.seen_for >= age)).sum()),
            defaulted=float(defaulted[age - 1]),
            repaid_early=float(repaid_early[age - 1]) if curve.repayment else None,
            is_assumed=age > curve.oldest_age,
        )
        for age in sorted(ages)
        if age <= longest
    ]
