"""A quick boosted model, which shows how much of an outcome some columns give away."""

from collections.abc import Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.statistics import auc
from loanscore_training.data.splitting import assign_folds, shuffled_places
from loanscore_training.parallel import in_parallel

MOST_ROWS = 15_000
_FOLDS = 3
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


@dataclass(frozen=True)
class ProbeResult:
    auc: float
    top: str
    """The column that the model leant on most."""


class Probe:
    def __init__(self, fields: Sequence[Field], X: Floats, y: Array, groups: Array) -> None:
        # A rare outcome is kept whole: it is the defaults that carry the evidence.
        places = shuffled_places(y, groups, 0)
        rows = places < np.where(y == 1, 1 / max(y.sum(), 1), 1 / (1 - y).sum()) * MOST_ROWS / 2
        self._fields = {field.name: (at, field) for at, field in enumerate(fields)}
        self._X, self._y = X[rows], y[rows]
        self._folds = assign_folds(self._y, groups[rows], 0, _FOLDS)

    def read(self, names: Sequence[str]) -> ProbeResult:
        """The cross-validated AUC from these columns."""
        if not names:
            return ProbeResult(0.5, "")
        X = self._X[:, [self._fields[name][0] for name in names]]
        kinds = [isinstance(self._fields[name][1], CategoryField) for name in names]
        tasks = [(X, self._y, self._folds == fold, kinds) for fold in range(_FOLDS)]
        risk, gains = np.zeros(len(X)), np.zeros(len(names))
        for fold, (predicted, gain) in enumerate(in_parallel(_fit_fold, tasks)):
            risk[self._folds == fold] = predicted
            gains += gain
        return ProbeResult(auc(self._y, risk).value, names[int(gains.argmax())])


def alone(field: Field, values: Floats, y: Array) -> float:
    """The AUC of one column: each half of the rows is scored by its bins' rates in the other."""
    bins = values
    if not isinstance(field, CategoryField) and (present := values[~np.isnan(values)]).size:
        edges = np.unique(np.quantile(present, np.linspace(0, 1, 21)))
        bins = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    bins = np.nan_to_num(bins + 1).astype(int)
    half = np.random.default_rng(0).random(len(y)) < 0.5
    risk = np.empty(len(y))
    for side in (half, ~half):
        rows = np.bincount(bins[~side], minlength=bins.max() + 1)
        defaults = np.bincount(bins[~side], y[~side], minlength=bins.max() + 1)
        risk[side] = ((defaults + y.mean()) / (rows + 1))[bins[side]]
    return auc(y, risk).value


def _fit_fold(X: Floats, y: Array, held: Array, categorical: list[bool]) -> tuple[Floats, Floats]:
    data = lightgbm.Dataset(
        X[~held], y[~held], categorical_feature=np.flatnonzero(categorical).tolist()
    )
    booster = lightgbm.train(QUICK, data, 60)
    predicted = booster.predict(X[held], raw_score=True, num_threads=1)
    return np.asarray(predicted), booster.feature_importance("gain")
