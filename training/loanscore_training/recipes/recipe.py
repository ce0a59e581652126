"""What a model must provide to be searched, fitted and compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterSampler

from loanscore.arrays import Array, Floats
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Scorer
from loanscore.statistics import auc, log_loss
from loanscore.version.summary import CardInput
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.compiling import Tree
from loanscore_training.recipes.rejects import with_rejects
from loanscore_training.settings import Settings

Params = dict[str, Any]
ForestShape = tuple[int | None, int]
"""A depth and a number of trees."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows after the papers' steps: filled, scaled, resampled and selected."""

    steps: list[tuple[str, Any]]
    encoding: Encoding
    X: Floats
    y: Array


@dataclass
class SharedWork:
    """What one recipe has worked out on a study's folds, kept so that another need not."""

    folds: list[tuple[Prepared, Floats]] = field(default_factory=list)
    """Each fold's prepared rows, and its held-out rows under the same encoding."""
    whole: Prepared | None = None
    votes: dict[str, dict[int, Floats]] = field(default_factory=dict)
    """Out-of-fold votes, by neighbour model and k."""
    forests: dict[ForestShape, Floats] = field(default_factory=dict)
    """Out-of-fold probabilities."""
    largest_forest: RandomForestClassifier | None = None
    """Fitted on all rows."""


@dataclass(frozen=True, eq=False)
class Study:
    """Loans in folds. On a large table only the first few folds are held out."""

    loans: Loans
    settings: Settings
    fold_of: Array
    fold_count: int
    final: bool = True
    """Whether the winners will be fitted on these rows. A sample is only searched."""
    shared: SharedWork = field(default_factory=SharedWork)

    @cached_property
    def folds(self) -> list[tuple[Loans, Loans]]:
        """Loans to fit on, and rows held out."""
        held = [self.fold_of == fold for fold in range(self.fold_count)]
        return [(self.loans.take(~mask), self.loans.take(mask)) for mask in held]

    @cached_property
    def inferred_folds(self) -> list[tuple[Loans, Loans]]:
        """For models that take weights: with stand-ins for any rejected applicants."""
        return [(with_rejects(fit, self.settings.reject_odds), held) for fit, held in self.folds]

    @cached_property
    def inferred(self) -> Loans:
        return with_rejects(self.loans, self.settings.reject_odds)

    @cached_property
    def held_out(self) -> Array:
        """The held-out rows, fold after fold, as every out-of-fold prediction is ordered."""
        return np.concatenate([np.flatnonzero(self.fold_of == f) for f in range(self.fold_count)])

    @cached_property
    def held_out_loans(self) -> Loans:
        return self.loans.take(self.held_out)

    @property
    def y(self) -> Array:
        return self.held_out_loans.y

    @property
    def weight(self) -> Floats | None:
        return self.held_out_loans.weight

    def by_loss(self, params: Params, log_odds: Floats) -> "Trial":
        return Trial(params, "log loss", log_loss(self.y, log_odds, self.weight), log_odds)

    def split(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([len(held.y) for _, held in self.folds])[:-1])

    def trial(self, params: Params, raw: Floats) -> "Trial":
        """Score as `GridSearchCV` does: the mean of the folds' figures."""
        pairs = zip((held for _, held in self.folds), self.split(raw), strict=True)
        if self.settings.metric == "accuracy":
            figures = [held.mean((part > 0.5) == held.y) for held, part in pairs]
        else:
            figures = [auc(held.y, part, held.weight).value for held, part in pairs]
        return Trial(params, self.settings.metric, float(np.mean(figures)), raw)


@dataclass(frozen=True, eq=False)
class Trial:
    params: Params
    metric: str
    score: float
    raw: Floats
    """Out-of-fold predictions."""

    @property
    def merit(self) -> float:
        return -self.score if self.metric == "log loss" else self.score


@dataclass(frozen=True, eq=False)
class Fitted:
    encoding: Encoding
    scorer: Scorer
    bound: bool
    """Whether it was made to follow the direction of every input."""
    pipeline: Any = None
    """The same model as a scikit-learn pipeline, for the papers' models."""
    trees: tuple[Tree, ...] | None = None
    """What `scorer` was compiled from, if it is a sum of trees on all the inputs."""
    library: Any = None
    """The fitting library's own model, which is the oracle for `scorer`."""
    card: tuple[CardInput, ...] = ()
    """A scorecard's bins."""


class Recipe:
    name: ClassVar[str]
    served: ClassVar[bool] = True
    """False for a model that exists only as part of another."""
    share: ClassVar[bool] = True
    """Whether the raw output lies from 0 to 1. If not, it is on the scale of log-odds."""
    tunable: ClassVar[bool] = True
    """Whether it has settings to search. If not, a large table's sample is not spent on it."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Recipes whose best trials this one builds on. They are listed, and so run, before it."""

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        raise NotImplementedError

    def suits(self, loans: Loans) -> bool:
        """False for a part of the blend that must stay out of it on these loans."""
        return True

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        raise NotImplementedError

    def parts(self, trial: Trial) -> tuple[str, ...]:
        """Those of `needs` that must be fitted before this trial can be."""
        return self.needs

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        """Fit `best[self.name]` on all of the study's rows."""
        raise NotImplementedError


def search_space(
    settings: Settings, *, untuned: Params, grid: list[Params], ranges: Mapping[str, list[Any]]
) -> list[Params]:
    """The candidates that `--search` asks for. A random search makes ten draws from `ranges`."""
    if settings.search != "random":
        return grid if settings.search == "grid" else [untuned]
    return list(ParameterSampler(ranges, 10, random_state=settings.seed))
