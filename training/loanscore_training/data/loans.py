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


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldChoices:
    """The inputs that a search of the lists finds without each fold.

    They stand in for the real ones in that fold, whose loans have then had no say in the choice.
    """

    fold_of: Array
    columns: Array
    """The places of the inputs that were found."""
    values: Floats
    of_applicants: Floats
    """Each of these two has a column for every candidate that any fold chose."""
    picks: Array
    signs: Floats
    """Both are (folds, columns): the candidate that stands in, and what to multiply it by."""

    def take(self, rows: Array) -> "FoldChoices":
        return replace(self, fold_of=self.fold_of[rows], values=self.values[rows])

    def among(self, kept: list[int]) -> "FoldChoices":
        """The same for a matrix that has only these of the inputs."""
        stays = np.isin(self.columns, kept)
        return replace(
            self,
            columns=np.searchsorted(kept, self.columns[stays]),
            picks=self.picks[:, stays],
            signs=self.signs[:, stays],
        )

    def put_into(self, X: Floats, values: Floats, fold: int) -> Floats:
        """A copy of the loans' or the applicants' inputs, with this fold's stand-ins."""
        signs = self.signs[fold]
        X = X.copy()
        X[:, self.columns] = np.where(signs == 0, 0.0, signs * values[:, self.picks[fold]])
        return X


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
    amounts: Floats | None = None
    """What was lent, if the lender has said how to work a profit out."""
    weight: Floats | None = None
    """How many loans each stands for. None if each stands for itself."""
    applicants: Applicants | None = None
    fold_choices: FoldChoices | None = None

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
            amounts=None if self.amounts is None else self.amounts[rows],
            weight=None if self.weight is None else self.weight[rows],
            fold_choices=self.fold_choices and self.fold_choices.take(rows),
        )

    def for_fold(self, fold: int) -> "Loans":
        """The loans with the inputs that would have been chosen without this fold."""
        choices = self.fold_choices
        if not choices:
            return self
        applicants = self.applicants
        if applicants:
            X = choices.put_into(applicants.X, choices.of_applicants, fold)
            applicants = replace(applicants, X=X)
        X = choices.put_into(self.X, choices.values, fold)
        return replace(self, X=X, applicants=applicants, fold_choices=None)

    def without(self, names: Collection[str]) -> "Loans":
        """The same loans without these inputs, and without the applicants."""
        kept = [column for column, name in enumerate(self.schema.names) if name not in names]
        schema = self.schema.only([self.schema.names[column] for column in kept])
        return replace(
            self,
            schema=schema,
            X=self.X[:, kept].copy("C"),
            applicants=None,
            fold_choices=self.fold_choices and self.fold_choices.among(kept),
        )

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
