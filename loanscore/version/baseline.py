"""What training saw, in the bins that live traffic is later counted in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema

BINS = 21
"""Up to twenty for values, and the last for gaps."""


@dataclass(frozen=True, eq=False)
class Baseline:
    edges: Floats
    """(inputs, BINS - 2), padded with infinity. A value's bin is the number of edges below it."""
    counts: Array
    """(inputs, BINS), of the training rows."""
    outcomes: Array
    """The test rows' outcomes, 1 for a default."""
    referred: Array
    probabilities: Mapping[str, Floats]
    """Each model's probabilities for the test rows."""
    weights: Floats | None = None
    """Of the test rows."""
    arriving: Mapping[str, Floats] | None = None
    """Each model's probabilities as applicants arrive, where the test rows do not show that."""

    def expected(self, model: str) -> Floats:
        """Probabilities that are spread as those of live applications should be."""
        return (self.arriving or self.probabilities)[model]

    def score_edges(self, model: str) -> Floats:
        return _padded(_deciles(self.expected(model)))[None]


def input_edges(schema: Schema, X: Floats) -> Floats:
    """Deciles of numbers. Categories get a bin each, or share one with their neighbours."""
    edges: list[Array] = []
    for field, values in zip(schema.fields, X.T, strict=True):
        present = values[~np.isnan(values)]
        if isinstance(field, CategoryField) and field.levels < BINS:
            edges.append(np.arange(field.levels - 1) + 0.5)
        else:
            edges.append(_input_edges(present, 19 if isinstance(field, CategoryField) else 10))
    return np.array([_padded(row) for row in edges])


def _input_edges(values: Floats, parts: int) -> Floats:
    """A value that spans a decile gets a bin to itself, or no move off it could be seen."""
    if not len(values):
        return values
    marks = np.quantile(values, np.arange(1, parts) / parts, method="lower")
    edges, repeats = np.unique(marks, return_counts=True)
    heavy = edges[(repeats > 1) & (edges > values.min())]
    return np.union1d(edges, np.nextafter(heavy, -np.inf))


def _deciles(values: Floats) -> Floats:
    return np.unique(np.quantile(values, np.arange(1, 10) / 10, method="lower"))


def _padded(edges: Floats) -> Floats:
    return np.concatenate([edges, np.full(BINS - 2 - len(edges), np.inf)])


@kernel
def count_bins(X: Floats, edges: Floats) -> Array:
    """Counts of shape (columns, BINS)."""
    counts = np.zeros((X.shape[1], BINS), np.int64)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value, below = X[row, column], 0
            for edge in range(BINS - 2):
                below += value > edges[column, edge]
            counts[column, below if value == value else BINS - 1] += 1
    return counts
