"""The sample of real rows that explanations compare an application with."""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.recipe import Fitted

_CHOICES = 32
"""Rows that compete for each place in the sample."""
_BINS = 16
_PASSES = 4


def reference_rows(loans: Loans, fitted: Fitted, seed: int) -> Floats:
    """Real rows that are spread as the table's are, by raw output and by every input.

    An input's points are mostly its effect less its mean effect in the sample. So a sample whose
    histograms match the table's gives steadier reasons than a random one of the same size.
    """
    random, size = np.random.default_rng(seed), fitted.scorer.reference_rows
    pool = loans.population[random.permutation(len(loans.population))[: _CHOICES * size]]
    if len(pool) <= size:
        return pool
    pool = pool[fitted.scorer.raw(fitted.encoding.apply(pool)).argsort(kind="stable")]
    bins = np.column_stack([_binned(pool[:, column]) for column in fitted.encoding.columns])
    bounds = np.arange(size + 1) * len(pool) // size
    picked = random.integers(bounds[:-1], bounds[1:])
    _balance(bins, bounds, picked, np.concatenate([random.permutation(size)] * _PASSES))
    return np.asarray(pool[picked])


def _binned(values: Floats) -> Array:
    """A bin for each value if there are few, and else for each quantile. Gaps are in the last."""
    gaps = np.isnan(values)
    edges = np.unique(values[~gaps])
    if len(edges) > _BINS:
        edges = np.quantile(values[~gaps], np.arange(1, _BINS + 1) / _BINS, method="lower")
    return np.where(gaps, _BINS, np.searchsorted(edges, values)).astype(np.uint8)


@kernel
def _balance(bins: Array, bounds: Array, picked: Array, order: Array) -> None:
    """Give each place in turn to that row of its range which best evens out the histograms.

    `bins` is (rows, inputs). Place p holds row `picked[p]`, from `bounds[p]` up to `bounds[p + 1]`.
    """
    rows, inputs = bins.shape
    excess = np.zeros((inputs, _BINS + 1))
    for row in range(rows):
        _count(excess, bins[row], -len(picked) / rows)
    for row in picked:
        _count(excess, bins[row], 1.0)
    for place in order:
        _count(excess, bins[picked[place]], -1.0)
        least = np.inf
        for row in range(bounds[place], bounds[place + 1]):
            crowding = 0.0
            for at in range(inputs):
                crowding += excess[at, bins[row, at]]
            if crowding < least:
                least, picked[place] = crowding, row
        _count(excess, bins[picked[place]], 1.0)


@kernel
def _count(excess: Floats, bins: Array, weight: float) -> None:
    for at, which in enumerate(bins):
        excess[at, which] += weight
