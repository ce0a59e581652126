"""What a model must provide to be searched, fitted and compiled, and the rows that it works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import ParameterSampler

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Scorer
from loanscore.statistics import auc
from loanscore_training.recipes.compiling import Tree
from loanscore_training.settings import Settings

Params = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Rows:
    schema: Schema
    settings: Settings
    X: Floats
    y: Array

    def take(self, rows: Array) -> "Rows":
        return replace(self, X=self.X[rows], y=self.y[rows])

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
        """For each of `columns`: 1 if more may only raise the risk, -1 if only lower it, else 0."""
        signs = {"raises": 1, "lowers": -1, None: 0}
        return [signs[self.settings.directions.get(self.schema.names[at])] for at in self.columns]


@dataclass(frozen=True, eq=False)
class Study:
    """Rows in folds. On a large table only the first few folds are held out."""

    rows: Rows
    fold_of: Array
    fold_count: int
    final: bool = True
    """Whether the winners will be fitted on these rows. A sample is only searched."""
    shared: dict[str, Any] = field(default_factory=dict)
    """Work that one recipe has done on these folds and another can use."""

    @cached_property
    def folds(self) -> list[tuple[Rows, Rows]]:
        """Rows to fit on, and rows held out."""
        held = [self.fold_of == fold for fold in range(self.fold_count)]
        return [(self.rows.take(~mask), self.rows.take(mask)) for mask in held]

    @cached_property
    def held_out(self) -> Array:
        """The held-out rows, fold after fold, as every out-of-fold prediction is ordered."""
        return np.concatenate([np.flatnonzero(self.fold_of == f) for f in range(self.fold_count)])

    @cached_property
    def y(self) -> Array:
        return np.asarray(self.rows.y[self.held_out])

    def split(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([len(held.y) for _, held in self.folds])[:-1])

    def trial(self, params: Params, raw: Floats) -> "Trial":
        """Score as `GridSearchCV` does: the mean of the folds' figures."""
        pairs = zip(self.split(self.y), self.split(raw), strict=True)
        if self.rows.settings.metric == "accuracy":
            figures = [np.mean((part > 0.5) == y) for y, part in pairs]
        else:
            figures = [auc(y, part).value for y, part in pairs]
        return Trial(params, self.rows.settings.metric, float(np.mean(figures)), raw)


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
    keeps_directions: bool
    pipeline: Any = None
    """The same model as a scikit-learn pipeline, for the papers' models."""
    trees: tuple[Tree, ...] = ()
    """What `scorer` was compiled from, for models that a blend can add up."""
    library: Any = None
    """The fitting library's own model, which is the oracle for `scorer`."""
    details: Mapping[str, Any] = field(default_factory=dict)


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
