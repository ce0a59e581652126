"""Cut one input into a few bins of like risk, each with its weight of evidence."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import logit, xlogy
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore_training.audit.directions import ordinary
from loanscore_training.recipes.bound_columns import special_borders
from loanscore_training.recipes.compiling import Tree

_SMALLEST, _SMALLEST_AT_END = 0.05, 0.02
"""A bin's least share of the rows. Gaps and codes get a bin however few they are."""
_LEAST_GAIN = 1.0
"""In log-likelihood: what a cut must explain to pay for its one parameter."""
_PRIOR = 5.0
"""Rows of average risk added to every bin."""


@dataclass(frozen=True)
class Binning:
    """Bin b holds values up to `edges[b]`, or codes with `groups[code] == b`. Gaps are last."""

    field: Field
    edges: Floats
    groups: Array | None
    evidence: Floats
    loans: Array

    def bins(self, values: Floats) -> Array:
        return _bins(values, self.edges, self.groups)

    def labels(self) -> list[str]:
        field = self.field
        if isinstance(field, CategoryField) and self.groups is not None:
            members = [
                np.flatnonzero(self.groups == at).tolist() for at in range(len(self.edges) + 1)
            ]
            return [", ".join(map(field.code_label, codes)) for codes in members] + ["(empty)"]
        codes = field.codes if isinstance(field, NumberField) else ()
        named = {
            int(self.bins(np.array([code]))[0]): field.code_label(code)
            for code in codes
            if isinstance(field, NumberField)
        }
        unit = " months" * isinstance(field, DateField)
        cuts = np.setdiff1d(self.edges, special_borders(field))
        edges = [f"{round(edge, 4) if abs(edge) >= 1 else edge:,.10g}{unit}" for edge in cuts]
        between = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
        ranges = iter(
            [f"up to {edges[0]}", *between, f"over {edges[-1]}"] if edges else ["any value"]
        )
        return [named.get(at) or next(ranges) for at in range(len(self.edges) + 1)] + ["(empty)"]

    def tree(self, column: int, values: Floats) -> Tree:
        """A balanced search among the bins, under a root that sends gaps to the right."""
        nodes: list[list[float]] = [[1, 0, np.inf, 0]]
        categories = {}

        def grow(low: int, high: int) -> int:
            at, middle = len(nodes), (low + high) // 2
            nodes.append([-1, -1, 0, values[low]])
            if low < high:
                nodes[at][:3] = grow(low, middle), grow(middle + 1, high), self.edges[middle]
                if self.groups is not None:
                    categories[at] = frozenset(np.flatnonzero(self.groups <= middle).tolist())
            return at

        grow(0, len(self.edges))
        nodes[0][1] = grow(len(values) - 1, len(values) - 1)
        left, right, threshold, value = np.array(nodes).T
        columns, gap_left = np.full(len(nodes), column), np.zeros(len(nodes), bool)
        return Tree(
            left.astype(int), right.astype(int), columns, threshold, gap_left, value, categories
        )


def bin_column(field: Field, values: Floats, y: Array, most: int) -> Binning:
    present, rate, groups = ~np.isnan(values), y.mean(), None
    if isinstance(field, CategoryField) and not field.direction:
        codes = values[present].astype(int)
        loans = np.bincount(codes, minlength=field.levels)
        defaults = np.bincount(codes, y[present], minlength=field.levels)
        ranks = (
            ((defaults + 6 * _PRIOR * rate) / (loans + 6 * _PRIOR)).argsort(kind="stable").argsort()
        )
        edges = cuts = _best_edges(ranks[codes].astype(float), y[present], most, 0)
        groups = np.searchsorted(edges, ranks)
    else:
        usual = ordinary(field, values)
        cuts = _best_edges(values[usual], y[usual], most, field.direction)
        edges = np.union1d(cuts, special_borders(field))
        if isinstance(field, CategoryField):
            groups = np.searchsorted(edges, np.arange(field.levels))
    bins = _bins(values, edges, groups)
    loans = np.bincount(bins, minlength=len(edges) + 2)
    rates = (np.bincount(bins, y, minlength=len(loans)) + _PRIOR * rate) / (loans + _PRIOR)
    if field.direction and len(cuts):  # The prior pulls small bins further, and may reorder them.
        first = int(np.searchsorted(edges, cuts[0]))
        ordered = slice(first, first + len(cuts) + 1)
        rates[ordered] = isotonic_regression(
            rates[ordered], sample_weight=loans[ordered] + _PRIOR, increasing=field.direction > 0
        )
    return Binning(field, edges, groups, logit(rates) - logit(rate), loans)


def _bins(values: Floats, edges: Floats, groups: Array | None) -> Array:
    filled = np.nan_to_num(values)
    bins = np.searchsorted(edges, filled) if groups is None else groups[filled.astype(int)]
    return np.where(np.isnan(values), len(edges) + 1, bins)


def _best_edges(values: Floats, y: Array, most: int, direction: int) -> Floats:
    """Make the cut that explains most, again and again, among the column's fiftieths.

    Under a direction, it cuts only where the default rate steps that way.
    """
    if not len(values):
        return values
    marks = np.unique(np.quantile(values, np.linspace(0, 1, 51), method="lower"))
    which = np.searchsorted(marks, values)
    loans, defaults = (np.pad(np.bincount(which, w).cumsum(), (1, 0)) for w in (None, y))

    def fit(start: Array | int, end: Array | int) -> Floats:
        rows, bad = loans[end] - loans[start], defaults[end] - defaults[start]
        return np.asarray(xlogy(bad, bad / rows) + xlogy(rows - bad, 1 - bad / rows))

    def large_enough(start: Array | int, end: Array | int) -> Bools:
        share = np.where((start == 0) | (end == len(marks)), _SMALLEST_AT_END, _SMALLEST)
        return np.asarray(loans[end] - loans[start] >= np.maximum(share * len(values), 15))

    bounds, places = [0, len(marks)], np.arange(1, len(marks))
    if direction:
        sizes = np.diff(loans)
        steps = isotonic_regression(
            np.diff(defaults) / sizes, sample_weight=sizes, increasing=direction > 0
        )
        places = places[np.diff(steps) != 0]
    while len(bounds) <= most:
        offers: list[tuple[float, int]] = []
        for start, end in pairwise(bounds):
            cuts = places[(places > start) & (places < end)]
            cuts = cuts[large_enough(start, cuts) & large_enough(cuts, end)]
            offers += zip(fit(start, cuts) + fit(cuts, end) - fit(start, end), cuts, strict=True)
        if not offers or max(offers)[0] < _LEAST_GAIN:
            break
        bounds = sorted([*bounds, int(max(offers)[1])])
    return np.asarray(marks[np.array(bounds[1:-1], dtype=int) - 1])
