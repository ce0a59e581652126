"""The statistics of credit scoring. In every function, 1 is a default and higher is riskier.

A weight counts a row that many times in a figure, but the row is still only one piece of evidence.
Errors hold also where the weights follow the outcome, as when one good loan in ten was kept.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from loanscore.arrays import Array, Bools, Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error."""

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        return self.value - 1.96 * self.error, self.value + 1.96 * self.error


def effective_size(weight: Floats) -> float:
    """Kish's: how many rows of equal weight would tell as much.

    It holds only for a figure that the weights do not follow. `mean` gives the error of any other.
    """
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


def or_ones(weight: Floats | None, rows: int) -> Floats:
    return np.ones(rows) if weight is None else weight


def mean(values: Array, weight: Floats | None = None) -> Estimate:
    """The weighted mean. Each row adds the square of its own pull on it to the variance."""
    weight = or_ones(weight, len(values))
    value = float(np.average(values, weights=weight))
    pulls = weight * (values - value) / weight.sum()
    return Estimate(value, math.sqrt(pulls @ pulls))


def share_interval(chosen: Bools, weight: Floats) -> tuple[float, float]:
    """Wilson's interval of a weighted share, for as many plain rows as would give its error."""
    share = mean(chosen, weight)
    if chosen.all() or not chosen.any():
        rows = effective_size(weight)
    else:
        rows = share.value * (1 - share.value) / share.error**2
    return wilson(share.value * rows, rows)


def _by_level(y: Array, risk: Floats, weight: Floats | None) -> tuple[Floats, Array, Array, Array]:
    """The levels of risk, each row's level, and the defaults and good loans at each level."""
    levels, which = np.unique(risk, return_inverse=True)
    weight = or_ones(weight, len(y))
    bad = np.bincount(which, weight * y, len(levels))
    good = np.bincount(which, weight * (1 - y), len(levels))
    return levels, which, bad, good


def _placements(bad: Floats, good: Floats) -> tuple[Floats, Floats]:
    """At each level, the share of pairs that a default, and a good loan, has in the right order."""
    return (good.cumsum() - good / 2) / good.sum(), 1 - (bad.cumsum() - bad / 2) / bad.sum()


def auc_of_counts(bad: Array, good: Array) -> Estimate:
    """The AUC and DeLong's error, from the loans at each level of risk, in ascending order."""
    of_bad, of_good = _placements(bad, good)
    value = float(bad @ of_bad / bad.sum())
    variance = sum(
        counts @ (shares - value) ** 2 / max(counts.sum() - 1, 1) / counts.sum()
        for counts, shares in ((bad, of_bad), (good, of_good))
    )
    return Estimate(value, math.sqrt(variance))


def auc(y: Array, risk: Floats, weight: Floats | None = None) -> Estimate:
    if weight is None:
        return auc_of_counts(*_by_level(y, risk, None)[2:])
    return _over_pairs(y, _row_placements(y, risk, weight), weight)


def _row_placements(y: Array, risk: Floats, weight: Floats | None) -> Floats:
    """For each loan, the share of its pairs with the other outcome that are in the right order."""
    _, which, bad, good = _by_level(y, risk, weight)
    of_bad, of_good = _placements(bad, good)
    return np.where(y == 1, of_bad[which], of_good[which])


def _over_pairs(y: Array, placements: Floats, weight: Floats | None) -> Estimate:
    """The mean of placements, which is the same for either outcome, with DeLong's error."""
    weight = or_ones(weight, len(y))
    variance = 0.0
    for rows in (y == 0, y == 1):
        side = mean(placements[rows], weight[rows])
        size = effective_size(weight[rows])
        correction_for_few_rows = size / max(size - 1, 1)
        variance += side.error**2 * correction_for_few_rows
    return Estimate(side.value, math.sqrt(variance))


def delong(
    y: Array, first: Floats, second: Floats, weight: Floats | None = None
) -> tuple[Estimate, float]:
    """The difference between two AUCs on the same rows, and its two-sided p-value."""
    differences = _row_placements(y, first, weight) - _row_placements(y, second, weight)
    gap = _over_pairs(y, differences, weight)
    if not gap.error:
        return gap, float(gap.value == 0)
    return gap, float(2 * special.ndtr(-abs(gap.value) / gap.error))


def mcnemar(first_right: Bools, second_right: Bools, weight: Floats | None = None) -> float:
    """The exact two-sided p-value that two models are right equally often."""
    differ = first_right != second_right
    own = or_ones(weight, len(differ))[differ]
    # Under the hypothesis each of these rows is a toss of a coin, so here Kish's size holds.
    size = effective_size(own)
    only = [
        round(size * (own @ right[differ]) / (own.sum() or 1))
        for right in (first_right, second_right)
    ]
    return min(1.0, 2 * float(special.bdtr(min(only), sum(only), 0.5))) if sum(only) else 1.0


def ks(y: Array, risk: Floats, weight: Floats | None = None) -> tuple[float, float]:
    """The largest gap between the shares of defaults and good loans declined, and its cutoff."""
    levels, _, bad, good = _by_level(y, risk, weight)
    gaps = good.cumsum() / good.sum() - bad.cumsum() / bad.sum()
    best = int(gaps.argmax())
    return float(gaps[best]), float(levels[best : best + 2].mean())


def wilson(count: float, rows: float) -> tuple[float, float]:
    """The 95% interval of a share, which holds also for few rows and near 0 or 1."""
    middle = (count + 1.96**2 / 2) / (rows + 1.96**2)
    reach = 1.96 / (rows + 1.96**2) * math.sqrt(max(count * (rows - count), 0) / rows + 1.96**2 / 4)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)


def log_loss(y: Array, log_odds: Floats, weight: Floats | None = None) -> float:
    return float(np.average(np.logaddexp(0, log_odds) - y * log_odds, weights=weight))


def psi(expected: Array, actual: Array) -> float:
    """The population stability index of two sets of counts. An empty bin counts as half a row."""
    used = (expected + actual) > 0
    shares = [counts[used] / counts.sum() for counts in (expected, actual)]
    floor = 0.5 / max(expected.sum(), actual.sum()), 0.5 / actual.sum()
    # A small sample's empty bin proves nothing about a share that is smaller than half a row.
    p = np.where(shares[0] > 0, shares[0], np.minimum(floor[0], shares[1]))
    q = np.where(shares[1] > 0, shares[1], np.minimum(floor[1], shares[0]))
    return float((p - q) @ np.log(p / q))


def psi_limit(expected: Array, actual: Array, alpha: float) -> float:
    """The PSI that two samples of one population pass with probability at most `alpha`."""
    freedom = max(int(((expected + actual) > 0).sum()) - 1, 1)
    # In small samples the tail is heavier than chi-squared. Simulation gave the allowance.
    allowance = 1 + 50 / min(expected.sum(), actual.sum())
    return float(
        (1 / expected.sum() + 1 / actual.sum()) * special.chdtri(freedom, alpha) * allowance
    )


def jeffreys(probability: float, defaults: float, loans: float) -> float:
    """The p-value that a predicted default rate is high enough. A small one says it is too low."""
    return float(special.betainc(defaults + 0.5, loans - defaults + 0.5, probability))
