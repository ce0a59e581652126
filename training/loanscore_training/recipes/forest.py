"""The loan paper's random forest. A smaller forest is the first trees of a larger one."""

from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from loanscore.arrays import Floats
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.compiling import compile_trees, from_forest
from loanscore_training.recipes.preparation import (
    fitted_paper_model,
    prepared_folds,
    prepared_whole,
)
from loanscore_training.recipes.recipe import (
    Fitted,
    ForestShape,
    Params,
    Prepared,
    Recipe,
    Study,
    Trial,
    search_space,
)
from loanscore_training.settings import Settings

TREE_GRID = [50, 100, 200]
TREE_RANGE = list(range(50, 301, 25))
_STEP = 25
"""Every size in a search is a multiple of this many trees."""

MOST_DRAWS = 250_000
"""In one tree's bootstrap sample. Unpruned trees on millions of rows would not fit in a version."""


class Forest(Recipe):
    name = "forest"

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return search_space(
            settings,
            untuned={"depth": None, "trees": 100},
            grid=[{"depth": depth, "trees": n} for depth in (None, 5, 10) for n in TREE_GRID],
            ranges={"depth": [None, 4, 6, 8, 10, 13, 16], "trees": TREE_RANGE},
        )

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        shapes = [(params["depth"], params["trees"]) for params in candidates]
        raw = out_of_fold(study, shapes)
        return [study.trial(p, raw[shape]) for p, shape in zip(candidates, shapes, strict=True)]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        params = best[self.name].params
        # Grown to the hybrid's size too, so that the two share their trees.
        most = max(
            trial.params["trees"] for name, trial in best.items() if name in ("forest", "hybrid")
        )
        whole, seed = prepared_whole(study), study.settings.seed
        with parallel_config("threading", n_jobs=-1):
            study.shared.largest_forest = _grow(whole, params["depth"], most, seed)
        forest = first_trees(study, params["trees"])
        scorer = compile_trees(from_forest(forest), whole.X.shape[1])
        return fitted_paper_model(study, forest, scorer)


def first_trees(study: Study, trees: int) -> RandomForestClassifier:
    """What a fit of that many trees on all rows would give, since trees are seeded in turn."""
    assert study.shared.largest_forest
    forest = copy(study.shared.largest_forest)
    forest.estimators_, forest.n_estimators = forest.estimators_[:trees], trees
    return forest


def out_of_fold(study: Study, shapes: Iterable[ForestShape]) -> dict[ForestShape, Floats]:
    """Out-of-fold probabilities for forests of these depths and sizes, and for smaller ones."""
    known = study.shared.forests
    most: dict[int | None, int] = {}
    for depth, trees in set(shapes) - known.keys():
        most[depth] = max(trees, most.get(depth, 0))
    folds, seed = prepared_folds(study), study.settings.seed
    depths = sorted(most, key=lambda depth: -(depth or 99))
    calls = [(*fold, depth, most[depth], seed) for depth in depths for fold in folds]
    results = iter(in_parallel(_running_means, calls))
    for depth in depths:
        means = np.hstack([next(results) for _ in folds])
        known.update({(depth, _STEP * (at + 1)): raw for at, raw in enumerate(means)})
    return known


def _running_means(
    fold: Prepared, held: Floats, depth: int | None, trees: int, seed: int
) -> Floats:
    """The held-out probabilities after every _STEP trees, summed as scikit-learn sums them."""
    held = held.astype(np.float32)
    each = [tree.predict_proba(held)[:, 1] for tree in _grow(fold, depth, trees, seed).estimators_]
    sizes = np.arange(_STEP, trees + 1, _STEP)
    return np.asarray(np.cumsum(each, axis=0)[sizes - 1] / sizes[:, None])


def _grow(rows: Prepared, depth: int | None, trees: int, seed: int) -> RandomForestClassifier:
    draws = MOST_DRAWS if len(rows.y) > MOST_DRAWS else None
    forest = RandomForestClassifier(trees, max_depth=depth, max_samples=draws, random_state=seed)
    return forest.fit(rows.X, rows.y)
