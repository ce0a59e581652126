"""The sample of real rows that explanations compare an application with."""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.recipe import Fitted

_ROWS_FOR_A_PLACE = 32
"""At most this many rows compete for each place in the sample."""
_FINE_BINS, _WIDER_BINS, _WIDEST_BINS = 64, 16, 4
_LEVELS_OF_RISK = 4
_PASSES = 8


def reference_rows(loans: Loans, fitted: Fitted, seed: int) -> Floats:
    """Choose real rows that are spread as the table's are, by raw output and by every input.

    An input's points are mostly its effect less its mean effect in the sample. So a sample whose
    histograms match the table's gives steadier reasons than a random one of the same size.
    """
    random = np.random.default_rng(seed)
    size = fitted.scorer.reference_rows
    shuffled = random.permutation(len(loans.population))
    pool = loans.population[shuffled[: _ROWS_FOR_A_PLACE * size]]
    if len(pool) <= size:
        return pool

    # Each place in the sample is filled from its own range of raw outputs.
    raw = fitted.scorer.raw(fitted.encoding.apply(pool))
    pool = pool[raw.argsort(kind="stable")]
    range_starts = np.arange(size + 1) * len(pool) // size
    picked = random.integers(range_starts[:-1], range_starts[1:])

    level_of_risk = np.arange(len(pool)) * _LEVELS_OF_RISK // len(pool)
    histograms = []
    for column in fitted.encoding.columns:
        histograms += _histograms(pool[:, column], level_of_risk)
    bins = np.column_stack(histograms).astype(np.uint8)
    turns = np.tile(random.permutation(size), _PASSES)
    _balance(bins, range_starts, picked, turns)
    return np.asarray(pool[picked])


def _histograms(values: Floats, level_of_risk: Array) -> list[Array]:
    """Each row's bin in three histograms of one input.

    Fine bins follow a model's steps, and wider ones keep their small errors from adding up. The
    widest are counted apart for each level of risk, since an input's effect depends on the others.
    """
    is_gap = np.isnan(values)
    distinct, position, counts = np.unique(values[~is_gap], return_inverse=True, return_counts=True)
    rows_below = counts.cumsum() - counts

    def binned(bin_count: int) -> Array:
        """If few values differ, each has a bin, and else each quantile has. Gaps get one more."""
        bin_of_value = np.arange(len(distinct))
        if len(distinct) > bin_count:
            bin_of_value = rows_below * bin_count // counts.sum()
        bins = np.full(len(values), bin_count)
        bins[~is_gap] = bin_of_value[position]
        return bins

    by_level_of_risk = binned(_WIDEST_BINS) * _LEVELS_OF_RISK + level_of_risk
    return [binned(_FINE_BINS), binned(_WIDER_BINS), by_level_of_risk]


@kernel
def _balance(bins: Array, range_starts: Array, picked: Array, turns: Array) -> None:
    """Give each place in `turns` to that row of its range which best evens out the histograms.

    `bins` has the shape (rows, histograms). Place p holds the row `picked[p]`, which this changes.
    Its range is the rows from `range_starts[p]` up to `range_starts[p + 1]`.
    """
    row_count, histogram_count = bins.shape
    # This is how many more rows the sample has in each bin than its fair share.
    excess = np.zeros((histogram_count, _FINE_BINS + 1))
    fair_share = len(picked) / row_count
    for row in range(row_count):
        _add_to_bins(excess, bins[row], -fair_share)
    for row in picked:
        _add_to_bins(excess, bins[row], 1.0)

    for place in turns:
        _add_to_bins(excess, bins[picked[place]], -1.0)
        least_crowding = np.inf
        for row in range(range_starts[place], range_starts[place + 1]):
            crowding = 0.0
            for column in range(histogram_count):
                crowding += excess[column, bins[row, column]]
            if crowding < least_crowding:
                least_crowding = crowding
                picked[place] = row
        _add_to_bins(excess, bins[picked[place]], 1.0)


@kernel
def _add_to_bins(excess: Floats, bins_of_row: Array, amount: float) -> None:
    """Add `amount` to a row's bin in each histogram. `excess` has the shape (histograms, bins)."""
    for column, own_bin in enumerate(bins_of_row):
        excess[column, own_bin] += amount
