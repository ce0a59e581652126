"""Inputs that rise or fall with a simple formula, however they were rounded, capped or banded."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.strategy.relations.sample import (
    FEWEST_ROWS,
    Columns,
    Relation,
    Sample,
    indicators,
    ranks,
)

_MOST_DISORDER = 0.001
"""The share of pairs of rows that a formula may put in another order than the input does."""
_LEAST_SHUFFLED_DISORDER = 0.02
_FEWEST_APART = 10
"""Rows without an input's commonest value. Fewer could be in order by chance."""
_FORMULAS_TRIED = 2

_WITH_ONE = (np.add, np.subtract, np.multiply, np.divide)
_WITH_TWO = (
    lambda amount, one, other: (amount + one) / other,
    lambda amount, one, other: (amount - one) / other,
    lambda amount, one, other: amount / (one + other),
    lambda amount, one, other: amount / (one - other),
    lambda amount, one, other: amount * one / other,
    lambda amount, one, other: amount / (one * other),
)


class _Formula(NamedTuple):
    inputs: tuple[str, ...]
    of: Callable[..., Floats]
    """It takes the amount, and then the inputs."""

    def values(self, amount: Floats, numbers: Columns) -> Floats:
        return self.of(amount, *(numbers[name] for name in self.inputs))


def found_by_order(sample: Sample) -> Iterator[Relation]:
    both_ways = [*sample.pairs, *(pair[::-1] for pair in sample.pairs)]
    families = [
        [_Formula((), np.positive)],
        [_Formula((name,), form) for name in sample.numbers for form in _WITH_ONE],
        [_Formula(pair, form) for pair in both_ways for form in _WITH_TWO],
    ]
    # The lowest and the highest of some bands are in order, whatever their codes are.
    inputs = [*sample.numbers.items(), *indicators(sample.categories)]
    for formulas in filter(None, families):
        ranked = np.array([ranks(one.values(sample.amount, sample.numbers)) for one in formulas])
        for name, values in inputs:
            closest_first = np.argsort(-np.abs(ranked @ ranks(values)), kind="stable")
            others = (formulas[at] for at in closest_first if name not in formulas[at].inputs)
            for formula in islice(others, _FORMULAS_TRIED):
                if _follows(values, formula, sample):
                    yield sample.relation(name, formula.inputs)
                    break


def _follows(values: Floats, formula: _Formula, sample: Sample) -> bool:
    if not _disorder(values, formula.values(sample.amount, sample.numbers)) <= _MOST_DISORDER:
        return False
    shuffled = formula.values(sample.shuffled, sample.numbers)
    return _disorder(values, shuffled) >= _LEAST_SHUFFLED_DISORDER


def _disorder(values: Floats, made: Floats) -> float:
    """Of the pairs of rows whose values differ, the share that `made` does not put in order.

    Either direction will do. It is NaN if there are too few rows to tell.
    """
    known = np.isfinite(values) & np.isfinite(made)
    values, made = values[known], made[known]
    commonest = np.unique(values, return_counts=True)[1].max(initial=0)
    if len(values) < FEWEST_ROWS or len(values) - commonest < _FEWEST_APART:
        return np.nan
    higher = values[:, None] > values
    rising = (higher & (made[:, None] > made)).sum()
    falling = (higher & (made[:, None] < made)).sum()
    return float(1 - max(rising, falling) / higher.sum())
