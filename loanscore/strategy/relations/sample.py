"""The rows that are searched for relations with the amount."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from loanscore.arrays import Floats

Columns = Mapping[str, Floats]
Relation = frozenset[str]
"""Inputs that cannot all stay as they are when the amount changes."""

FEWEST_ROWS = 40
_MOST_ROWS = 512
_FEW_LEVELS = 12
_MOST_PAIRS = 600
_LONGEST_TERM = 600


@dataclass(frozen=True)
class Sample:
    amount: Floats
    shuffled: Floats
    """The same amounts, given to other rows."""
    numbers: Columns
    """Those that go most closely with the amount come first, since a wide table is cut short."""
    categories: Columns

    @classmethod
    def of(cls, amount: Floats, numbers: Columns, categories: Columns) -> "Sample | None":
        """None if there are too few amounts to tell anything from."""
        random = np.random.default_rng(0)
        rows = random.permutation(np.flatnonzero(np.isfinite(amount)))[:_MOST_ROWS]
        amount = amount[rows]
        if len(rows) < FEWEST_ROWS or not np.ptp(amount):
            return None
        varying = {name: own[rows] for name, own in numbers.items() if len(_levels(own[rows])) > 1}
        closeness = {name: abs(ranks(own) @ ranks(amount)) for name, own in varying.items()}
        closest_first = sorted(varying, key=lambda name: -closeness[name])
        return cls(
            amount=amount,
            shuffled=random.permutation(amount),
            numbers={name: varying[name] for name in closest_first},
            categories={name: own[rows] for name, own in categories.items()},
        )

    @cached_property
    def measures(self) -> list[str]:
        """The numbers that may be sums of money, or ratios of them."""
        return [name for name, own in self.numbers.items() if len(_levels(own)) > _FEW_LEVELS]

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return list(islice(combinations(self.measures, 2), _MOST_PAIRS))

    @cached_property
    def periods(self) -> list[str]:
        """The numbers that may be the loan's term."""
        found = []
        for name, values in self.numbers.items():
            levels = _levels(values)
            if levels[0] >= 1 and levels[-1] <= _LONGEST_TERM and not (levels % 1).any():
                found.append(name)
        return found

    def relation(self, name: str, others: Iterable[str]) -> Relation:
        """A number with few levels may be part of an input's formula, but is not its result."""
        return frozenset([name, *(other for other in others if other in self.measures)])


def indicators(columns: Columns) -> Iterator[tuple[str, Floats]]:
    """For each level of the columns that have few, 1 in its rows and 0 in the others."""
    for name, values in columns.items():
        levels = _levels(values)
        if 1 < len(levels) <= _FEW_LEVELS:
            for level in levels:
                yield name, np.where(np.isnan(values), np.nan, values == level)


def ranks(values: Floats) -> Floats:
    """Centred and of length 1, so that the product of two is their rank correlation. A gap is 0."""
    known = np.isfinite(values)
    _, level, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    centred = np.zeros(len(values))
    centred[known] = (counts.cumsum() - counts / 2)[level] - known.sum() / 2
    return centred / (np.linalg.norm(centred) or 1)


def _levels(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])
