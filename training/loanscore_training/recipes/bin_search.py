"""Search for the edges that best part an input's loans by their risk."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Array, Bools, Floats

_SLICES = 50
_LEAST_ROWS_IN_A_BIN = 15
_DECIMALS_TO_TRY = range(-12, 16)
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class BinRules:
    most_bins: int
    least_share: float
    """The least share of the rows that a bin may hold."""
    least_gain: float
    """The least that a cut must add to the log-likelihood."""
    direction: int
    """Unless this is 0, a cut is made only where the default rate steps in this direction."""


class _Offer(NamedTuple):
    """A cut that could be made. Offers compare by their gain first."""

    gain: float
    boundary: int


def best_edges(values: Floats, y: Array, weight: Floats, rules: BinRules) -> Floats:
    """Make the cut that explains the most, again and again, until the rules allow no more."""
    if not len(values):
        return values
    slices = _Slices(values, y, weight)
    allowed = slices.boundaries_that_step(rules.direction)
    least_rows = max(rules.least_share * len(values), _LEAST_ROWS_IN_A_BIN)

    cuts: list[int] = []
    while len(cuts) + 1 < rules.most_bins:
        offers: list[_Offer] = []
        for start, end in pairwise([0, *cuts, slices.count]):
            inside = allowed[(allowed > start) & (allowed < end)]
            possible = inside[slices.leave_enough(start, inside, end, least_rows)]
            offers += map(_Offer, slices.gains(start, possible, end).tolist(), possible.tolist())
        best = max(offers, default=None)
        if best is None or best.gain < rules.least_gain:
            break
        cuts = sorted([*cuts, best.boundary])
    return np.array([slices.edge_at(boundary) for boundary in cuts])


class _Slices:
    """The rows, in slices between the input's quantiles. A bin is a run of whole slices.

    Boundary b lies just before slice b. So the boundaries run from 0 to `count`.
    """

    def __init__(self, values: Floats, y: Array, weight: Floats) -> None:
        shares = np.linspace(0, 1, _SLICES + 1)
        self._values = values
        self._highest_values = np.unique(np.quantile(values, shares, method="lower"))
        self._slice_of_row = np.searchsorted(self._highest_values, values)
        self.count = len(self._highest_values)

        self._rows_before = self._total_before_each_boundary(None)
        self._loans_before = self._total_before_each_boundary(weight)
        self._defaults_before = self._total_before_each_boundary(weight * y)

    def _total_before_each_boundary(self, weights: Floats | None) -> Array:
        return np.append(0, np.bincount(self._slice_of_row, weights=weights).cumsum())

    def boundaries_that_step(self, direction: int) -> Array:
        """List the inner boundaries. Under a direction, keep those where its trend takes a step."""
        inner = np.arange(1, self.count)
        if not direction:
            return inner
        loans = np.diff(self._loans_before)
        rates = np.diff(self._defaults_before) / loans
        trend = isotonic_regression(rates, sample_weight=loans, increasing=direction > 0)
        return np.asarray(inner[np.diff(trend) != 0])

    def leave_enough(self, start: int, cuts: Array, end: int, least_rows: float) -> Bools:
        """Whether each cut of the bin from `start` to `end` leaves enough rows on both sides."""
        rows_below = self._rows_before[cuts] - self._rows_before[start]
        rows_above = self._rows_before[end] - self._rows_before[cuts]
        return np.asarray((rows_below >= least_rows) & (rows_above >= least_rows))

    def gains(self, start: int, cuts: Array, end: int) -> Floats:
        """Work out what each cut of the bin from `start` to `end` adds to the log-likelihood."""
        when_cut = self._log_likelihood(start, cuts) + self._log_likelihood(cuts, end)
        return when_cut - self._log_likelihood(start, end)

    def _log_likelihood(self, start: Array | int, end: Array | int) -> Floats:
        """Measure how well one default rate fits all the loans between two boundaries."""
        loans = self._loans_before[end] - self._loans_before[start]
        bad = self._defaults_before[end] - self._defaults_before[start]
        # Rounding could leave a little less than no good loans.
        good = np.maximum(loans - bad, 0)
        return np.asarray(xlogy(bad, bad / loans) + xlogy(good, good / loans))

    def edge_at(self, boundary: int) -> float:
        last_below = self._highest_values[boundary - 1]
        first_above = self._values[self._slice_of_row == boundary].min()
        return _roundest_edge(last_below, first_above)


def _roundest_edge(last_below: float, first_above: float) -> float:
    """Find the number with the fewest digits that parts the rows just as `last_below` would."""
    for decimals in _DECIMALS_TO_TRY:
        scale = 10.0**decimals
        rounded_up = math.ceil(last_below * scale - _ROUNDING) / scale
        edge = round(rounded_up, decimals)
        if last_below <= edge < first_above:
            # Adding 0.0 turns -0.0 into 0.0.
            return float(edge) + 0.0
    return float(last_below)
