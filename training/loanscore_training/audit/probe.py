"""A quick boosted model, which shows how much of an outcome some columns give away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import lightgbm
import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.statistics import auc
from loanscore_training.data.default_rates import steadied_rates
from loanscore_training.data.splitting import assign_folds, shuffled_places
from loanscore_training.parallel import in_parallel

CHANCE = 0.5
"""The AUC of a guess."""
MOST_ROWS = 15_000
QUICK = {
    "objective": "binary",
    "learning_rate": 0.15,
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "min_data_per_group": 10,
    "lambda_l2": 1.0,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
"""LightGBM's parameters for a quick model."""
_TREES = 60
_FOLDS = 3
_BINS = 20


@dataclass(frozen=True)
class ProbeResult:
    auc: float
    favourite: str
    """The column that the model leant on most."""


class _FoldResult(NamedTuple):
    risk: Floats
    """The model's raw output for each of the fold's own rows."""
    gains: Floats
    """How much the model gained from each column."""


class Probe:
    """A sample of rows, on which the quick model can be tried with any of the columns."""

    def __init__(self, fields: Sequence[Field], X: Floats, y: Array, groups: Array) -> None:
        is_sampled = _balanced_sample(y, groups)
        self._names = [field.name for field in fields]
        self._is_category = np.array([isinstance(field, CategoryField) for field in fields])
        self._X = X[is_sampled]
        self._y = y[is_sampled]
        self._folds = assign_folds(self._y, groups[is_sampled], seed=0, folds=_FOLDS)

    def read(self, names: Sequence[str]) -> ProbeResult:
        """Cross-validate the model on these columns."""
        if not names:
            return ProbeResult(CHANCE, "")
        columns = [self._names.index(name) for name in names]
        X = self._X[:, columns]
        is_category = self._is_category[columns]
        held_out = [self._folds == fold for fold in range(_FOLDS)]
        tasks = [(X, self._y, is_held_out, is_category) for is_held_out in held_out]

        risk = np.zeros(len(X))
        gains = np.zeros(len(names))
        for is_held_out, result in zip(held_out, in_parallel(_fit_fold, tasks), strict=True):
            risk[is_held_out] = result.risk
            gains += result.gains
        return ProbeResult(auc(self._y, risk).value, names[int(gains.argmax())])


def _balanced_sample(y: Array, groups: Array) -> Bools:
    """Up to half of MOST_ROWS of each outcome. A rare one is kept whole, for its evidence."""
    defaults = y.sum()
    good_loans = len(y) - defaults
    share_of_one_row = np.where(y == 1, 1 / max(defaults, 1), 1 / good_loans)
    return np.asarray(shuffled_places(y, groups, seed=0) < share_of_one_row * MOST_ROWS / 2)


def _fit_fold(X: Floats, y: Array, is_held_out: Bools, is_category: Bools) -> _FoldResult:
    categorical = np.flatnonzero(is_category).tolist()
    data = lightgbm.Dataset(X[~is_held_out], y[~is_held_out], categorical_feature=categorical)
    booster = lightgbm.train(QUICK, data, _TREES)
    risk = booster.predict(X[is_held_out], raw_score=True, num_threads=1)
    return _FoldResult(np.asarray(risk), booster.feature_importance("gain"))


def alone(field: Field, values: Floats, y: Array) -> float:
    """The AUC of one column. Each half of the rows is scored by its bins' rates in the other."""
    bins = _bins(field, values)
    bin_count = bins.max() + 1
    in_first_half = np.random.default_rng(0).random(len(y)) < 0.5
    risk = np.empty(len(y))
    for is_scored in (in_first_half, ~in_first_half):
        # One average loan is added to each bin, so that an empty bin has the average rate.
        rates = steadied_rates(
            bins[~is_scored],
            y[~is_scored],
            prior_loans=1,
            prior_rate=y.mean(),
            code_count=bin_count,
        )
        risk[is_scored] = rates[bins[is_scored]]
    return auc(y, risk).value


def _bins(field: Field, values: Floats) -> Array:
    """Each row's category, or its bin among the quantiles. Bin 0 holds the gaps."""
    gaps = np.isnan(values)
    places: Array = values
    if not isinstance(field, CategoryField) and not gaps.all():
        edges = np.unique(np.quantile(values[~gaps], np.linspace(0, 1, _BINS + 1)))
        places = np.searchsorted(edges, values)
    return np.where(gaps, 0, places + 1).astype(int)
