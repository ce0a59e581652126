"""The loans in folds, on which each recipe's candidate settings are tried and scored."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from loanscore.arrays import Array, Floats
from loanscore.scoring.encoding import Encoding
from loanscore.statistics import auc, log_loss
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.rejects import with_rejects
from loanscore_training.settings import Settings

Params = dict[str, Any]
"""One candidate's settings, by name."""

LOG_LOSS = "log loss"


class Fold(NamedTuple):
    training: Loans
    held_out: Loans


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows that have been through the papers' steps: filled, scaled, resampled and selected."""

    steps: list[tuple[str, Any]]
    """The named steps, as a saved pipeline holds them."""
    encoding: Encoding
    X: Floats
    y: Array


class PreparedFold(NamedTuple):
    training: Prepared
    held_out: Floats
    """The held-out rows, under the encoding that was fitted on the training rows."""


class ForestShape(NamedTuple):
    depth: int | None
    """None sets no limit."""
    trees: int


@dataclass
class SharedWork:
    """A cache of what one recipe has worked out on a study, so that another recipe need not."""

    folds: list[PreparedFold] = field(default_factory=list)
    whole: Prepared | None = None
    """All of the study's loans, prepared for the final fits."""
    votes: dict[str, dict[int, Floats]] = field(default_factory=dict)
    """Out-of-fold votes, by the neighbour model's name and then by k."""
    forests: dict[ForestShape, Floats] = field(default_factory=dict)
    """The out-of-fold probabilities of each forest that was tried."""
    largest_forest: RandomForestClassifier | None = None
    """The forest that was fitted on `whole`. Smaller forests are its first trees."""


@dataclass(frozen=True, eq=False)
class Trial:
    """How one candidate did in cross-validation."""

    params: Params
    metric: str
    score: float
    raw: Floats
    """The candidate's raw outputs for the study's held-out loans."""

    @property
    def merit(self) -> float:
        """The score, turned so that higher is better under every metric."""
        return -self.score if self.metric == LOG_LOSS else self.score


@dataclass(frozen=True, eq=False)
class Study:
    loans: Loans
    settings: Settings
    fold_of: Array
    """The number of each loan's fold."""
    fold_count: int
    """How many folds are held out in turn. On a large table, only the first few are."""
    final: bool = True
    """Whether the winners will be fitted on these loans. A sample is only searched."""
    shared: SharedWork = field(default_factory=SharedWork)

    @cached_property
    def folds(self) -> list[Fold]:
        folds = []
        for number in range(self.fold_count):
            is_held_out = self.fold_of == number
            loans = self.loans.for_fold(number)
            folds.append(Fold(loans.take(~is_held_out), loans.take(is_held_out)))
        return folds

    @cached_property
    def inferred(self) -> Loans:
        """The loans with stand-ins for any rejected applicants, for models that take weights."""
        return with_rejects(self.loans, self.settings.reject_odds)

    @cached_property
    def inferred_folds(self) -> list[Fold]:
        """The folds, with such stand-ins among their training loans."""
        odds = self.settings.reject_odds
        return [Fold(with_rejects(fold.training, odds), fold.held_out) for fold in self.folds]

    @cached_property
    def held_out(self) -> Array:
        """The places of the held-out loans, fold after fold.

        Every array of out-of-fold predictions is in this order.
        """
        by_fold = [np.flatnonzero(self.fold_of == number) for number in range(self.fold_count)]
        return np.concatenate(by_fold)

    @cached_property
    def held_out_loans(self) -> Loans:
        return self.loans.take(self.held_out)

    @property
    def y(self) -> Array:
        """The outcomes of the held-out loans."""
        return self.held_out_loans.y

    @property
    def weight(self) -> Floats | None:
        """The weights of the held-out loans."""
        return self.held_out_loans.weight

    def trial_by_log_loss(self, params: Params, log_odds: Floats) -> Trial:
        """Score out-of-fold log-odds by their log loss on all the held-out loans together."""
        loss = log_loss(self.y, log_odds, self.weight)
        return Trial(params=params, metric=LOG_LOSS, score=loss, raw=log_odds)

    def trial_by_metric(self, params: Params, shares: Floats) -> Trial:
        """Score out-of-fold shares of votes as `GridSearchCV` does: by the mean over the folds."""
        fold_ends = np.cumsum([len(fold.held_out) for fold in self.folds])
        shares_by_fold = np.split(shares, fold_ends[:-1])
        figures = [
            self._metric(fold.held_out, own_shares)
            for fold, own_shares in zip(self.folds, shares_by_fold, strict=True)
        ]
        score = float(np.mean(figures))
        return Trial(params=params, metric=self.settings.metric, score=score, raw=shares)

    def _metric(self, loans: Loans, shares: Floats) -> float:
        if self.settings.metric == "accuracy":
            predicts_default = shares > 0.5
            return loans.mean(predicts_default == loans.y)
        return auc(loans.y, shares, loans.weight).value
