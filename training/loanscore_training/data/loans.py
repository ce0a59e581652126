"""Closed loans as models see them, with everything that belongs to each row."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding
from loanscore.statistics import effective_size, or_ones


@dataclass(frozen=True, eq=False)
class Applicants:
    """All who applied, the rejected too."""

    X: Floats
    referred: Bools
    rejected: Floats
    """The chance that one like each was not lent to."""


def for_fitting(y: Array, weight: Floats | None) -> Floats | None:
    """Weights on the scale at which a fit's likelihood claims the evidence that the rows hold.

    Penalties and least sizes then mean what they do without weights.
    """
    if weight is None:
        return None
    squares = weight * (y - np.average(y, weights=weight)) ** 2
    return np.asarray(weight * (squares.sum() / (weight @ squares) if squares.any() else 1))


@dataclass(frozen=True, eq=False)
class Loans:
    """Every array has one entry for each loan, and `take` carries them all along."""

    schema: Schema
    X: Floats
    y: Array
    """1 for a default."""
    groups: Array
    """Loans that repeat each other or share an id have one number, and stay in one fold."""
    earnings: Floats | None = None
    """What each loan made or lost, if the lender has said how to work that out."""
    weight: Floats | None = None
    """How many loans each stands for. None if each stands for itself."""
    applicants: "Applicants | None" = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rarer_count(self) -> int:
        """The number of rows that have the rarer of the two outcomes."""
        defaults = int(self.y.sum())
        return min(defaults, len(self) - defaults)

    def take(self, rows: Array) -> "Loans":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: dict[str, Any] = {n: v[rows] for n, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken)

    def without(self, names: Collection[str]) -> "Loans":
        kept = [at for at, name in enumerate(self.schema.names) if name not in names]
        schema = self.schema.only([self.schema.names[at] for at in kept])
        return replace(self, schema=schema, X=self.X[:, kept].copy("C"), applicants=None)

    @cached_property
    def fit_weight(self) -> Floats | None:
        return for_fitting(self.y, self.weight)

    def mean(self, values: Array, rows: Bools | None = None) -> float:
        """Weighted, among `rows`. It is 0 if there are none."""
        weight = or_ones(self.weight, len(self)) * (1 if rows is None else rows)
        return float(weight @ values / (weight.sum() or 1))

    @cached_property
    def population(self) -> Floats:
        """Rows of equal weight, spread as applications will be."""
        if self.applicants:
            return self.applicants.X
        if self.weight is None:
            return self.X
        size, reach = max(round(effective_size(self.weight)), 1), self.weight.cumsum()
        return np.asarray(self.X[reach.searchsorted((np.arange(size) + 0.5) * reach[-1] / size)])

    @cached_property
    def columns(self) -> list[int]:
        """The inputs that models may score."""
        return [at for at, name in enumerate(self.schema.names) if name != self.schema.loan_date]

    @cached_property
    def scored(self) -> Floats:
        return self.encoding.apply(self.X) if self.schema.loan_date else self.X

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.unchanged(np.array(self.columns))

    @property
    def categorical(self) -> list[bool]:
        return [isinstance(self.schema.fields[at], CategoryField) for at in self.columns]

    @property
    def directions(self) -> list[int]:
        return [self.schema.fields[at].direction for at in self.columns]
