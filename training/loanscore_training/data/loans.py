"""Closed loans as models see them, with everything that belongs to each row."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding
from loanscore.statistics import effective_size, or_ones


@dataclass(frozen=True, eq=False)
class Applicants:
    """All who applied, the rejected too. Every array has one entry for each applicant."""

    X: Floats
    referred: Bools
    rejected: Floats
    """The chance that an applicant like this one was not lent to."""


def for_fitting(y: Array, weight: Floats | None) -> Floats | None:
    """Scale weights so that a fit's likelihood claims just the evidence that the rows hold.

    Penalties and least sizes then mean what they do without weights.
    """
    if weight is None:
        return None
    default_rate = np.average(y, weights=weight)
    squared_errors = weight * (y - default_rate) ** 2
    if not squared_errors.any():
        return weight.copy()
    scale = squared_errors.sum() / (weight @ squared_errors)
    return np.asarray(weight * scale)


@dataclass(frozen=True, eq=False)
class Loans:
    """Every array has one entry for each loan, and `take` carries them all along."""

    schema: Schema
    X: Floats
    """The inputs, in the shape (loans, inputs)."""
    y: Array
    """1 for a default."""
    groups: Array
    """Loans that repeat each other or share an id have one number, and stay in one fold."""
    earnings: Floats | None = None
    """What each loan made or lost, if the lender has said how to work that out."""
    weight: Floats | None = None
    """How many loans each stands for. None if each stands for itself."""
    applicants: Applicants | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rarer_count(self) -> int:
        """The number of rows that have the rarer of the two outcomes."""
        defaults = int(self.y.sum())
        return min(defaults, len(self) - defaults)

    def take(self, rows: Array) -> "Loans":
        """Some of the loans, beside all of the applicants."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            groups=self.groups[rows],
            earnings=None if self.earnings is None else self.earnings[rows],
            weight=None if self.weight is None else self.weight[rows],
        )

    def without(self, names: Collection[str]) -> "Loans":
        """The same loans without these inputs, and without the applicants."""
        kept = [column for column, name in enumerate(self.schema.names) if name not in names]
        schema = self.schema.only([self.schema.names[column] for column in kept])
        return replace(self, schema=schema, X=self.X[:, kept].copy("C"), applicants=None)

    @cached_property
    def fit_weight(self) -> Floats | None:
        """The weights to give a model."""
        return for_fitting(self.y, self.weight)

    def mean(self, values: Array, rows: Bools | None = None) -> float:
        """The weighted mean of `values` among `rows`. It is 0 if there are no such rows."""
        weight = or_ones(self.weight, len(self))
        if rows is not None:
            weight = np.where(rows, weight, 0.0)
        return float(weight @ values / (weight.sum() or 1))

    @cached_property
    def population(self) -> Floats:
        """Rows of equal weight, spread as applications will be."""
        if self.applicants:
            return self.applicants.X
        if self.weight is None:
            return self.X
        # Lay the weights end to end, and take the loan that lies at each of some even steps.
        size = max(round(effective_size(self.weight)), 1)
        ends = self.weight.cumsum()
        steps = (np.arange(size) + 0.5) * ends[-1] / size
        return np.asarray(self.X[ends.searchsorted(steps)])

    @cached_property
    def columns(self) -> list[int]:
        """The positions of the inputs that models may score, which are all but the loan's date."""
        names = self.schema.names
        return [column for column, name in enumerate(names) if name != self.schema.loan_date]

    @cached_property
    def scored(self) -> Floats:
        """`X`, with only the inputs that models may score."""
        return self.encoding.apply(self.X) if self.schema.loan_date else self.X

    @cached_property
    def encoding(self) -> Encoding:
        """The encoding that picks the scored inputs out of a row, and changes none."""
        return Encoding.unchanged(np.array(self.columns))

    @property
    def categorical(self) -> list[bool]:
        """Whether each scored input holds categories."""
        return [isinstance(self.schema.fields[column], CategoryField) for column in self.columns]

    @property
    def directions(self) -> list[int]:
        """The direction of each scored input."""
        return [self.schema.fields[column].direction for column in self.columns]
