"""What training saw, in the bins that live traffic is later counted in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema

BINS = 21
"""Up to twenty bins are for values, and the last is for gaps."""
_MOST_EDGES = BINS - 2
_DECILES = 10


@dataclass(frozen=True, eq=False)
class Baseline:
    edges: Floats
    """A row for each input, padded with infinity. A value's bin is the count of edges below it."""
    counts: Array
    """How many training rows lie in each bin, in the shape (inputs, BINS)."""
    outcomes: Array
    """The test rows' outcomes, 1 for a default."""
    referred: Array
    """Whether the model could not judge each test row."""
    probabilities: Mapping[str, Floats]
    """Each model's probabilities for the test rows."""
    weights: Floats | None = None
    """The test rows' weights, if they had any."""
    arriving: Mapping[str, Floats] | None = None
    """Each model's probabilities as applicants arrive, where the test rows do not show that."""

    def expected(self, model: str) -> Floats:
        """Probabilities that are spread as those of live applications should be."""
        return (self.arriving or self.probabilities)[model]

    def score_edges(self, model: str) -> Floats:
        """The deciles of a model's probabilities, as one row like those of `edges`."""
        deciles = np.unique(_quantiles(self.expected(model), _DECILES))
        return _padded(deciles)[None]


def input_edges(schema: Schema, X: Floats) -> Floats:
    """Deciles of numbers. Categories get a bin each, or share one with their neighbours."""
    edges: list[Array] = []
    for field, values in zip(schema.fields, X.T, strict=True):
        present = values[~np.isnan(values)]
        if not isinstance(field, CategoryField):
            edges.append(_edges_by_share(present, _DECILES))
        elif field.levels < BINS:
            edges.append(np.arange(field.levels - 1) + 0.5)
        else:
            edges.append(_edges_by_share(present, _MOST_EDGES))
    return np.array([_padded(row) for row in edges])


def _edges_by_share(values: Floats, parts: int) -> Floats:
    """Edges that cut the values into about equal parts.

    A value that fills a whole part gets a bin to itself, or no move away from it could be seen.
    """
    if not len(values):
        return values
    edges, repeats = np.unique(_quantiles(values, parts), return_counts=True)
    frequent = edges[(repeats > 1) & (edges > values.min())]
    just_below_frequent = np.nextafter(frequent, -np.inf)
    return np.union1d(edges, just_below_frequent)


def _quantiles(values: Floats, parts: int) -> Floats:
    return np.asarray(np.quantile(values, np.arange(1, parts) / parts, method="lower"))


def _padded(edges: Floats) -> Floats:
    return np.concatenate([edges, np.full(_MOST_EDGES - len(edges), np.inf)])


@kernel
def count_bins(X: Floats, edges: Floats) -> Array:
    """How many of each column's values lie in each bin, in the shape (columns, BINS)."""
    counts = np.zeros((X.shape[1], BINS), np.int64)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value = X[row, column]
            # Adding up every comparison has no branch, and so is quicker than a search.
            edges_below = 0
            for edge in range(_MOST_EDGES):
                edges_below += value > edges[column, edge]
            counts[column, BINS - 1 if np.isnan(value) else edges_below] += 1
    return counts
