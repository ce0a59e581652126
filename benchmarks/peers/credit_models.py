"""Fit the peers on one split, under its directions, and save their test probabilities."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterSampler

RANGES = {
    "num_leaves": [4, 8, 16, 32, 64],
    "min_data_in_leaf": [5, 20, 50, 100],
    "feature_fraction": [0.4, 0.6, 0.8, 1.0],
    "bagging_fraction": [0.7, 0.9],
    "lambda_l2": [0, 1, 10],
}


def tuned_lightgbm(X: Any, y: Any, test: Any, signs: list[int]) -> Any:
    """Twenty random settings over five folds, and the winner's five fold models averaged."""

    def folds(params: dict[str, Any], rows: Any) -> Any:
        fixed = {"objective": "binary", "learning_rate": 0.05, "bagging_freq": 1, "verbosity": -1}
        fixed["monotone_constraints"] = signs
        stop = [lightgbm.early_stopping(50, verbose=False)]
        data = lightgbm.Dataset(X.iloc[rows], y[rows])
        return lightgbm.cv(
            fixed | params | {"num_threads": 1}, data, 3000, callbacks=stop, return_cvbooster=True
        )

    rows = np.random.default_rng(0).permutation(len(y))
    draws = list(ParameterSampler(RANGES, 20, random_state=0))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tried = list(zip(pool.map(lambda p: folds(p, rows[:32_000]), draws), draws, strict=True))
    best, params = min(tried, key=lambda pair: pair[0]["valid binary_logloss-mean"][-1])
    models = (best if len(y) <= 32_000 else folds(params, rows))["cvbooster"]
    return np.mean(models.predict(test, num_iteration=models.best_iteration), axis=0)


def optbinning(X: Any, y: Any, test: Any, signs: list[int]) -> Any:
    categories = list(X.select_dtypes("category"))
    X, test = (frame.astype(dict.fromkeys(categories, object)) for frame in (X, test))
    trends = {
        name: {"monotonic_trend": "ascending" if sign > 0 else "descending"}
        for name, sign in zip(X, signs, strict=True)
        if sign
    }
    card = Scorecard(
        BinningProcess(list(X), categorical_variables=categories, binning_fit_params=trends),
        LogisticRegression(max_iter=1000),
    )
    return card.fit(X, y, metric_missing="empirical").predict_proba(test)[:, 1]


def ebm(X: Any, y: Any, test: Any, signs: list[int]) -> Any:
    """Its defaults, but with fewer than 14 bags on larger tables, to bound its time."""
    bags = 14 if len(y) < 10_000 else 6 if len(y) < 100_000 else 2
    return (
        ExplainableBoostingClassifier(outer_bags=bags, monotone_constraints=signs, n_jobs=-1)
        .fit(X, y)
        .predict_proba(test)[:, 1]
    )


if __name__ == "__main__":
    split = Path(sys.argv[1])
    for peer in (tuned_lightgbm, optbinning, ebm):
        if not (out := split.with_suffix(f".{peer.__name__}.npy")).exists():
            np.save(out, peer(*pickle.loads(split.read_bytes())))
