"""The statistics of credit scoring. In every function, 1 is a default and higher is riskier.

A weight counts a row that many times in a figure. Its error uses the effective sample size.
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
    """Kish's: how many rows of equal weight would tell as much."""
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


def or_ones(weight: Floats | None, rows: int) -> Floats:
    return np.ones(rows) if weight is None else weight


def mean(values: Array, weight: Floats | None = None) -> Estimate:
    value = float(np.average(values, weights=weight))
    variance = np.average((values - value) ** 2, weights=weight)
    return Estimate(value, math.sqrt(variance / effective_size(or_ones(weight, len(values)))))


def _by_level(y: Array, risk: Floats, weight: Floats | None) -> tuple[Floats, Array, Array, Array]:
    """Defaults and good loans at each level. Each kind adds up to its effective size."""
    levels, which = np.unique(risk, return_inverse=True)
    sides = [y, 1 - y]
    if weight is not None:
        sides = [own * (effective_size(own) / own.sum()) for own in (weight * y, weight * (1 - y))]
    bad, good = (np.bincount(which, side, len(levels)) for side in sides)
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
    return auc_of_counts(*_by_level(y, risk, weight)[2:])


def delong(
    y: Array, first: Floats, second: Floats, weight: Floats | None = None
) -> tuple[Estimate, float]:
    """The difference between two AUCs on the same rows, and its two-sided p-value."""
    shares = []
    for risk in (first, second):
        _, which, bad, good = _by_level(y, risk, weight)
        of_bad, of_good = _placements(bad, good)
        shares.append(np.where(y == 1, of_bad[which], of_good[which]))
    variance = 0.0
    for rows in (y == 0, y == 1):
        side = mean((shares[0] - shares[1])[rows], own := or_ones(weight, len(y))[rows])
        variance += side.error**2 * effective_size(own) / max(effective_size(own) - 1, 1)
    gap = Estimate(side.value, math.sqrt(variance))
    if not gap.error:
        return gap, float(gap.value == 0)
    return gap, float(2 * special.ndtr(-abs(gap.value) / gap.error))


def mcnemar(first_right: Bools, second_right: Bools, weight: Floats | None = None) -> float:
    """The exact two-sided p-value that two models are right equally often."""
    differ = first_right != second_right
    own = or_ones(weight, len(differ))[differ]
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
