"""Cut one input into a few bins of like risk, each with its weight of evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np
from scipy.special import logit, xlogy
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting
from loanscore.names import suggestion
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, DateField, Field, NumberField
from loanscore.statistics import or_ones
from loanscore_training.audit.directions import ordinary
from loanscore_training.data.loans import Loans
from loanscore_training.data.stretches import cautious_cuts, unseen_stretches
from loanscore_training.recipes.bound_columns import special_borders
from loanscore_training.recipes.compiling import Tree
from loanscore_training.settings import Settings

_LEAST_GAIN = 0.2
"""In log-likelihood: what a cut must explain. The penalty and `_PRIOR` restrain the rest."""
_LEAST_FREE_GAIN = 5.0
"""The same for a number with no direction. Noise seldom gives as much at the best of fifty cuts."""
_PRIOR = 5.0
"""Rows of average risk added to every bin."""


@dataclass(frozen=True)
class Binning:
    """Bin b holds values up to `edges[b]`, or codes with `groups[code] == b`. Gaps are last."""

    field: Field
    edges: Floats
    groups: Array | None
    evidence: Floats

    def bins(self, values: Floats) -> Array:
        return _bins(values, self.edges, self.groups)

    @property
    def declared(self) -> list[float] | list[list[str]]:
        """As `[fields]` would give these bins."""
        field = self.field
        if not isinstance(field, CategoryField) or self.groups is None:
            return np.setdiff1d(self.edges, special_borders(field)).tolist()  # type: ignore[no-any-return]
        groups = [np.flatnonzero(self.groups == at).tolist() for at in range(len(self.edges) + 1)]
        return [list(map(field.code_label, codes)) for codes in groups]

    def labels(self) -> list[str]:
        field = self.field
        if isinstance(field, CategoryField) and self.groups is not None:
            return [", ".join(labels) for labels in cast("list[list[str]]", self.declared)] + [
                "(empty)"
            ]
        codes = field.reading.codes if isinstance(field, NumberField) else ()
        named = {
            int(self.bins(np.array([code]))[0]): field.code_label(code)
            for code in codes
            if isinstance(field, NumberField)
        }
        unit = " months" * isinstance(field, DateField)
        edges = [f"{edge:,}".removesuffix(".0") + unit for edge in self.declared]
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


def bin_column(loans: Loans, column: int, most: int, settings: Settings) -> Binning:
    field, values, y = loans.schema.fields[column], loans.X[:, column], loans.y
    weight, rate, groups = or_ones(loans.fit_weight, len(y)), loans.mean(y), None
    declared = settings.fields[field.name].bins if field.name in settings.fields else None

    def best_edges(values: Floats, rows: Bools, direction: int) -> Floats:
        least = settings.scorecard.least_bin
        gain = _LEAST_GAIN if direction or isinstance(field, CategoryField) else _LEAST_FREE_GAIN
        return _best_edges(values[rows], y[rows], weight[rows], most, direction, least, gain)

    if isinstance(field, CategoryField) and declared is not None:
        groups = _declared_groups(field, declared)
        edges = np.arange(groups.max(), dtype=np.float64)
        cuts = edges[: groups[: field.ordered].max(initial=0)]
    elif isinstance(field, CategoryField) and not field.direction:
        present, codes = ~np.isnan(values), np.nan_to_num(values).astype(int)
        sizes, defaults = (np.bincount(codes, weight * present * k, field.levels) for k in (1, y))
        ranks = (
            ((defaults + 6 * _PRIOR * rate) / (sizes + 6 * _PRIOR)).argsort(kind="stable").argsort()
        )
        edges = cuts = best_edges(ranks[codes].astype(float), present, 0)
        groups = np.searchsorted(edges, ranks)
    else:
        if declared is None:
            cuts = best_edges(values, ordinary(field, values), field.direction)
            cuts = np.unique(cautious_cuts(field, list(unseen_stretches(field, values)), cuts))
        else:
            cuts = _declared_edges(field, declared)
        edges = np.union1d(cuts, special_borders(field))
        if isinstance(field, CategoryField):
            groups = np.searchsorted(edges, np.arange(field.levels))
    bins, count = _bins(values, edges, groups), len(edges) + 2
    outcomes = np.bincount(2 * bins + y, weight, 2 * count).reshape(-1, 2)
    rates = (outcomes[:, 1] + _PRIOR * rate) / (sizes := outcomes.sum(axis=1) + _PRIOR)
    if field.direction and len(cuts):  # The prior pulls small bins further, and may reorder them.
        first = int(np.searchsorted(edges, cuts[0]))
        ordered = slice(first, first + len(cuts) + 1)
        rates[ordered] = isotonic_regression(
            rates[ordered], sample_weight=sizes[ordered], increasing=field.direction > 0
        )
    return Binning(field, edges, groups, logit(rates) - logit(rate))


def _declared_edges(field: Field, declared: Sequence[object]) -> Floats:
    if not all(isinstance(edge, float) for edge in declared):
        raise InvalidSetting(f"fields.{field.name}.bins: it holds numbers, so give their edges.")
    edges = np.unique(np.array(declared, np.float64))
    codes = np.array(field.reading.codes if isinstance(field, NumberField) else ())
    # A code has a bin of its own, so no edge may lie beyond one.
    low = field.seen.low
    above, below = codes[codes < low].max(initial=-np.inf), codes[codes > low].min(initial=np.inf)
    return np.asarray(edges[(edges > above) & (edges < np.nextafter(below, -np.inf))])


def _declared_groups(field: CategoryField, declared: Sequence[object]) -> Array:
    """Each code's bin. Categories that no list names share one more."""
    groups, place = np.full(field.levels, len(declared)), f"fields.{field.name}.bins"
    named = {label for labels in declared if isinstance(labels, tuple) for label in labels}
    for at, labels in enumerate(declared):
        if not isinstance(labels, tuple):
            raise InvalidSetting(
                f'{place}: it holds categories, so give lists: [["a"], ["b", "c"]].'
            )
        for label in labels:
            code = len(field.categories) if label == "(rare)" else field.parse(label)
            if NEW_CATEGORY < code < field.levels:
                groups[int(code)] = at
            elif nearest := suggestion(label, set(field.categories) - named):
                raise InvalidSetting(f"{place}: no loan has the category {label!r}{nearest}.")
    if field.direction:  # The bins of the ordered categories come first, and in their order.
        order = list(dict.fromkeys(groups.tolist()))
        groups = np.array([order.index(group) for group in groups])
        if (np.diff(groups[: field.ordered]) < 0).any():
            raise InvalidSetting(f"{place}: it has a direction, so a bin may join only neighbours.")
    return np.asarray(np.unique(groups, return_inverse=True)[1])


def _bins(values: Floats, edges: Floats, groups: Array | None) -> Array:
    filled = np.nan_to_num(values)
    bins = np.searchsorted(edges, filled) if groups is None else groups[filled.astype(int)]
    return np.where(np.isnan(values), len(edges) + 1, bins)


def _best_edges(
    values: Floats, y: Array, weight: Floats, most: int, direction: int, least: float, gain: float
) -> Floats:
    """Make the cut that explains most, again and again, among the column's fiftieths.

    Under a direction, it cuts only where the default rate steps that way.
    """
    if not len(values):
        return values
    marks = np.unique(np.quantile(values, np.linspace(0, 1, 51), method="lower"))
    which = np.searchsorted(marks, values)
    counts, loans, defaults = (
        np.pad(np.bincount(which, w).cumsum(), (1, 0)) for w in (None, weight, weight * y)
    )

    def fit(start: Array | int, end: Array | int) -> Floats:
        rows, bad = loans[end] - loans[start], defaults[end] - defaults[start]
        return np.asarray(
            xlogy(bad, bad / rows) + xlogy(good := np.maximum(rows - bad, 0), good / rows)
        )

    def large_enough(start: Array | int, end: Array | int) -> Bools:
        return np.asarray(counts[end] - counts[start] >= max(least * len(values), 15))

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
        if not offers or max(offers)[0] < gain:
            break
        bounds = sorted([*bounds, int(max(offers)[1])])
    return np.array([_round_edge(marks[at - 1], values[which == at].min()) for at in bounds[1:-1]])


def _round_edge(last: float, following: float) -> float:
    """The number with the fewest digits that parts the rows just as `last` does."""
    for digits in range(-12, 16):
        if (
            last
            <= (edge := round(math.ceil(last * 10.0**digits - 1e-9) / 10.0**digits, digits))
            < following
        ):
            return float(edge) + 0.0
    return float(last)
