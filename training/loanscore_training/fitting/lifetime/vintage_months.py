"""The loan-months of each vintage and age, beside what the plain curve expects of them."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from loanscore.arrays import Array, Bools, Floats
from loanscore.lifetime.curve import Life
from loanscore_training.data.lives import Lives
from loanscore_training.fitting.lifetime.curve import LEAST_AT_RISK, Kinds
from loanscore_training.fitting.lifetime.loan_months import count_months


class VintageMonths(NamedTuple):
    """For one ending. Each array has an entry for each vintage and age at which loans were seen."""

    booked: Array
    age: Array
    at_risk: Floats
    endings: Floats
    plain_log_odds: Floats

    @property
    def month(self) -> Array:
        return np.asarray(self.booked + self.age)

    def take(self, rows: Bools) -> "VintageMonths":
        return VintageMonths(*(values[rows] for values in self))


def vintage_months(life: Life, lives: Lives, kinds: Kinds) -> tuple[VintageMonths, VintageMonths]:
    """Those of defaults, and those of early repayments. Loans with no date are left out."""
    is_dated = ~np.isnan(lives.booked)
    booked = np.unique(lives.booked[is_dated])
    shape = (2, len(booked), int(lives.seen_for.max()))
    at_risk, endings, expected = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    default, repayment = life.chances(kinds.probability, kinds.term)
    against_going_on = default / (1 - repayment), repayment / (1 - default)

    for kind in np.unique(kinds.of_loan[is_dated]):
        of_kind = lives.take(is_dated & (kinds.of_loan == kind))
        months = count_months(of_kind, booked.searchsorted(of_kind.booked))
        vintages, ages = months.running.shape
        # Some of a kind's loans may have a longer term than their mean.
        columns = np.minimum(np.arange(ages), int(kinds.term[kind]) - 1)
        for ending, tally in enumerate((months.default, months.repayment)):
            chance = against_going_on[ending][kind, columns]
            at_risk[ending, :vintages, :ages] += tally.at_risk
            endings[ending, :vintages, :ages] += tally.endings
            expected[ending, :vintages, :ages] += tally.at_risk * chance

    def of(ending: int) -> VintageMonths:
        seen = np.nonzero((at_risk[ending] > LEAST_AT_RISK) & (expected[ending] > 0))
        vintage, column = seen
        return VintageMonths(
            booked=booked[vintage],
            age=column + 1,
            at_risk=at_risk[ending][seen],
            endings=endings[ending][seen],
            plain_log_odds=logit(expected[ending][seen] / at_risk[ending][seen]),
        )

    return of(0), of(1)
