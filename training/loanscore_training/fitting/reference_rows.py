"""The sample of real rows that explanations compare an application with."""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.recipe import Fitted

_ROWS_FOR_A_PLACE = 32
"""At most this many rows compete for each place in the sample."""
_BINS = 16
_GAP_BIN = _BINS
_PASSES = 4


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

    bins = np.column_stack([_binned(pool[:, column]) for column in fitted.encoding.columns])
    turns = np.tile(random.permutation(size), _PASSES)
    _balance(bins, range_starts, picked, turns)
    return np.asarray(pool[picked])


def _binned(values: Floats) -> Array:
    """Find each value's bin. If few values differ, each has a bin, and else each quantile has."""
    is_gap = np.isnan(values)
    present = values[~is_gap]
    edges = np.unique(present)
    if len(edges) > _BINS:
        shares = np.arange(1, _BINS + 1) / _BINS
        edges = np.quantile(present, shares, method="lower")
    return np.where(is_gap, _GAP_BIN, np.searchsorted(edges, values)).astype(np.uint8)


@kernel
def _balance(bins: Array, range_starts: Array, picked: Array, turns: Array) -> None:
    """Give each place in `turns` to that row of its range which best evens out the histograms.

    `bins` has the shape (rows, inputs). Place p holds the row `picked[p]`, which this changes. Its
    range is the rows from `range_starts[p]` up to `range_starts[p + 1]`.
    """
    row_count, input_count = bins.shape
    # This is how many more rows the sample has in each bin than its fair share.
    excess = np.zeros((input_count, _GAP_BIN + 1))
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
            for column in range(input_count):
                crowding += excess[column, bins[row, column]]
            if crowding < least_crowding:
                least_crowding = crowding
                picked[place] = row
        _add_to_bins(excess, bins[picked[place]], 1.0)


@kernel
def _add_to_bins(excess: Floats, bins_of_row: Array, amount: float) -> None:
    """Add `amount` to one row's bin of each input. `excess` has the shape (inputs, bins)."""
    for column, own_bin in enumerate(bins_of_row):
        excess[column, own_bin] += amount
