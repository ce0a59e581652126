"""The statistics of credit scoring. In every function, 1 is a default and higher is riskier.

A weight counts a row that many times in a figure, but the row is still only one piece of evidence.
The errors hold also where the weights depend on the outcome, as when one good loan in ten was kept.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from loanscore.arrays import Array, Bools, Floats

_Z_95 = 1.96
"""A 95% interval reaches this many standard errors to each side."""
_MISS_RATE = 0.05
_LIKELY_DIFFERENCE = 0.05
"""A running interval holds for any difference, and is at its best for those of about this size."""
_HALF_A_ROW = 0.5
_SMALL_SAMPLE_ROWS = 50
"""In a sample of this size, the limit of a PSI is doubled. The figure comes from simulation."""


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error."""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        reach = _Z_95 * self.error
        return self.value - reach, self.value + reach


class AucDifference(NamedTuple):
    gap: Estimate
    """The first model's AUC minus the second model's."""
    p_value: float
    """The two-sided p-value that the AUCs are equal."""


class Separation(NamedTuple):
    gap: float
    """The share of the defaults that the cutoff declines, minus the share of the good loans."""
    cutoff: float


def or_ones(weight: Floats | None, rows: int) -> Floats:
    """The weights, or a weight of 1 for each row if there are none."""
    return np.ones(rows) if weight is None else weight


def effective_size(weight: Floats) -> float:
    """Kish's effective size: how many rows of equal weight would tell as much as these.

    It holds only for a figure on which the weights do not depend. For any other figure, use the
    error that `mean` gives.
    """
    if not weight.any():
        return 0.0
    return float(weight.sum() ** 2 / (weight @ weight))


def mean(values: Array, weight: Floats | None = None) -> Estimate:
    """The weighted mean. Each row adds the square of its own pull on the mean to the variance."""
    weight = or_ones(weight, len(values))
    value = float(np.average(values, weights=weight))
    pulls = weight * (values - value) / weight.sum()
    return Estimate(value, math.sqrt(pulls @ pulls))


def wilson(count: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval of a share, which holds also for few rows and near 0 or 1."""
    z_squared = _Z_95**2
    padded_rows = rows + z_squared
    middle = (count + z_squared / 2) / padded_rows
    variance_of_count = max(count * (rows - count), 0) / rows
    reach = _Z_95 / padded_rows * math.sqrt(variance_of_count + z_squared / 4)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)


def running_difference(
    count: float, rows: float, other_count: float, other_rows: float
) -> tuple[float, float]:
    """A 95% interval for one share less another, which holds however often it is looked at.

    Somebody who looks at an ordinary interval every day will sooner or later see a difference that
    is not there. This is Robbins' normal mixture, which is about half as wide again as that.
    """
    # Adding one row of each kind keeps a share of 0 or 1 from seeming certain.
    share = (count + 1) / (rows + 2)
    other_share = (other_count + 1) / (other_rows + 2)
    variance = share * (1 - share) / (rows + 2) + other_share * (1 - other_share) / (other_rows + 2)
    precision_gained = 1 + _LIKELY_DIFFERENCE**2 / variance
    spread = variance * precision_gained / (precision_gained - 1)
    half_width = math.sqrt(spread * math.log(precision_gained / _MISS_RATE**2))
    difference = count / rows - other_count / other_rows
    return max(difference - half_width, -1.0), min(difference + half_width, 1.0)


def share_interval(chosen: Bools, weight: Floats) -> tuple[float, float]:
    """Wilson's interval of a weighted share, for as many plain rows as would give its error."""
    share = mean(chosen, weight)
    if chosen.all() or not chosen.any():
        rows = effective_size(weight)
    else:
        rows = share.value * (1 - share.value) / share.error**2
    return wilson(share.value * rows, rows)


def log_loss(y: Array, log_odds: Floats, weight: Floats | None = None) -> float:
    losses = np.logaddexp(0, log_odds) - y * log_odds
    return float(np.average(losses, weights=weight))


def auc(y: Array, risk: Floats, weight: Floats | None = None) -> Estimate:
    """The chance that a default has a higher risk than a good loan, with DeLong's error."""
    if weight is None:
        levels = _risk_levels(y, risk, weight=None)
        return auc_of_counts(levels.bad, levels.good)
    return _mean_placement(y, _row_placements(y, risk, weight), weight)


def auc_of_counts(bad: Array, good: Array) -> Estimate:
    """The AUC and DeLong's error, from the loans at each level of risk, in ascending order."""
    of_bad = _placements_of_defaults(good)
    of_good = _placements_of_good_loans(bad)
    value = float(bad @ of_bad / bad.sum())
    variance = _variance_of_mean(of_bad, bad, value) + _variance_of_mean(of_good, good, value)
    return Estimate(value, math.sqrt(variance))


def delong(y: Array, first: Floats, second: Floats, weight: Floats | None = None) -> AucDifference:
    """DeLong's test of the difference between two AUCs on the same rows."""
    differences = _row_placements(y, first, weight) - _row_placements(y, second, weight)
    gap = _mean_placement(y, differences, weight)
    if not gap.error:
        return AucDifference(gap, p_value=1.0 if gap.value == 0 else 0.0)
    z = abs(gap.value) / gap.error
    return AucDifference(gap, p_value=float(2 * special.ndtr(-z)))


def ks(y: Array, risk: Floats, weight: Floats | None = None) -> Separation:
    """The Kolmogorov-Smirnov statistic: where defaults and good loans are best told apart."""
    levels = _risk_levels(y, risk, weight)
    good_approved = levels.good.cumsum() / levels.good.sum()
    bad_approved = levels.bad.cumsum() / levels.bad.sum()
    gaps = good_approved - bad_approved
    best = int(gaps.argmax())
    halfway_to_the_next_level = levels.risks[best : best + 2].mean()
    return Separation(gap=float(gaps[best]), cutoff=float(halfway_to_the_next_level))


def mcnemar(first_right: Bools, second_right: Bools, weight: Floats | None = None) -> float:
    """The exact two-sided p-value that two models are right equally often."""
    disputed = first_right != second_right
    disputed_weight = or_ones(weight, len(disputed))[disputed]
    total_weight = disputed_weight.sum() or 1
    # Under the hypothesis each disputed row is a toss of a coin, so here Kish's size holds.
    size = effective_size(disputed_weight)
    first_wins = round(size * (disputed_weight @ first_right[disputed]) / total_weight)
    second_wins = round(size * (disputed_weight @ second_right[disputed]) / total_weight)
    tosses = first_wins + second_wins
    if not tosses:
        return 1.0
    one_tail = float(special.bdtr(min(first_wins, second_wins), tosses, 0.5))
    return min(1.0, 2 * one_tail)


def jeffreys(probability: float, defaults: float, loans: float) -> float:
    """The p-value that a predicted default rate is high enough. A small one says it is too low."""
    return float(special.betainc(defaults + 0.5, loans - defaults + 0.5, probability))


def fisher_mid_p(count: int, rows: int, other_count: int, other_rows: int) -> float:
    """The chance of so high a `count`, if both groups share one rate.

    This is Fisher's exact test, one-sided. The very count that was seen has half its weight, or
    the test would be far stricter than it claims to be when the counts are small.
    """
    both = count + other_count
    possible = np.arange(max(both - other_rows, 0), min(both, rows) + 1)
    chances = special.softmax(_log_ways(rows, possible) + _log_ways(other_rows, both - possible))
    return float(chances[possible > count].sum() + chances[possible == count].sum() / 2)


def _log_ways(rows: int, chosen: Array) -> Floats:
    """The logarithm of the number of ways to choose so many of the rows."""
    return np.asarray(-np.log(rows + 1) - special.betaln(rows - chosen + 1, chosen + 1))


def psi(expected: Array, actual: Array) -> float:
    """The population stability index of two sets of counts. An empty bin counts as half a row."""
    used = (expected + actual) > 0
    expected_shares = expected[used] / expected.sum()
    actual_shares = actual[used] / actual.sum()
    expected_floor = _HALF_A_ROW / max(expected.sum(), actual.sum())
    actual_floor = _HALF_A_ROW / actual.sum()
    p = _with_empty_bins_filled(expected_shares, expected_floor, other=actual_shares)
    q = _with_empty_bins_filled(actual_shares, actual_floor, other=expected_shares)
    return float((p - q) @ np.log(p / q))


def psi_limit(expected: Array, actual: Array, alpha: float) -> float:
    """The PSI that two samples of one population exceed with a probability of at most `alpha`."""
    used_bins = int(((expected + actual) > 0).sum())
    degrees_of_freedom = max(used_bins - 1, 1)
    scale = 1 / expected.sum() + 1 / actual.sum()
    # In small samples the tail is heavier than that of chi-squared.
    allowance = 1 + _SMALL_SAMPLE_ROWS / min(expected.sum(), actual.sum())
    return float(scale * special.chdtri(degrees_of_freedom, alpha) * allowance)


def _with_empty_bins_filled(shares: Floats, floor: float, *, other: Floats) -> Floats:
    """Give each empty bin the floor, or the other sample's share if that is smaller.

    An empty bin in a small sample proves nothing about a share of less than half a row.
    """
    return np.where(shares > 0, shares, np.minimum(floor, other))


class _RiskLevels(NamedTuple):
    """Loans, grouped by their distinct risks."""

    risks: Floats
    """The distinct risks, in ascending order."""
    level_of_row: Array
    bad: Array
    """The weight of the defaults at each level."""
    good: Array
    """The weight of the good loans at each level."""


def _risk_levels(y: Array, risk: Floats, weight: Floats | None) -> _RiskLevels:
    risks, level_of_row = np.unique(risk, return_inverse=True)
    weight = or_ones(weight, len(y))
    bad = np.bincount(level_of_row, weight * y, minlength=len(risks))
    good = np.bincount(level_of_row, weight * (1 - y), minlength=len(risks))
    return _RiskLevels(risks=risks, level_of_row=level_of_row, bad=bad, good=good)


def _row_placements(y: Array, risk: Floats, weight: Floats | None) -> Floats:
    """Each loan's placement.

    Pair a loan with every loan that had the other outcome. Its placement is the share of those
    pairs in which the default has the higher risk, with a tie counting as half.
    """
    levels = _risk_levels(y, risk, weight)
    as_a_default = _placements_of_defaults(levels.good)[levels.level_of_row]
    as_a_good_loan = _placements_of_good_loans(levels.bad)[levels.level_of_row]
    return np.where(y == 1, as_a_default, as_a_good_loan)


def _placements_of_defaults(good: Floats) -> Floats:
    """At each level of risk, the share of the good loans that are safer."""
    return _share_below(good)


def _placements_of_good_loans(bad: Floats) -> Floats:
    """At each level of risk, the share of the defaults that are riskier."""
    return 1 - _share_below(bad)


def _share_below(counts: Floats) -> Floats:
    """The share of the counts below each level, with half of those at the level itself."""
    below = counts.cumsum() - counts / 2
    return np.asarray(below / counts.sum())


def _variance_of_mean(values: Floats, counts: Array, centre: float) -> float:
    """The squared standard error of `centre`, the mean of values that occur `counts` times."""
    rows = counts.sum()
    sample_variance = counts @ (values - centre) ** 2 / max(rows - 1, 1)
    return float(sample_variance / rows)


def _mean_placement(y: Array, placements: Floats, weight: Floats | None) -> Estimate:
    """The mean of the placements, which is the same for either outcome, with DeLong's error."""
    weight = or_ones(weight, len(y))
    variance = 0.0
    for rows in (y == 0, y == 1):
        of_outcome = mean(placements[rows], weight[rows])
        size = effective_size(weight[rows])
        correction_for_few_rows = size / max(size - 1, 1)
        variance += of_outcome.error**2 * correction_for_few_rows
    return Estimate(of_outcome.value, math.sqrt(variance))
