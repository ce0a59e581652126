"""The loan paper's random forest.

Trees are seeded in turn, so a smaller forest is just the first trees of a larger one. Only the
largest forest of each depth is ever grown.
"""

import math
from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from loanscore.arrays import Floats
from loanscore.scoring.trees import Trees
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.library_trees import from_forest
from loanscore_training.recipes.preparation import (
    fitted_paper_model,
    prepared_folds,
    prepared_whole,
)
from loanscore_training.recipes.recipe import Fitted, Recipe, search_space
from loanscore_training.recipes.study import (
    ForestShape,
    Params,
    Prepared,
    PreparedFold,
    Study,
    Trial,
)
from loanscore_training.settings import Settings

_SIZE_STEP = 25
"""Every forest in a search has a multiple of this many trees."""
TREE_GRID = [50, 100, 200]
TREE_RANGE = list(range(50, 301, _SIZE_STEP))
_DEPTH_GRID = [None, 5, 10]
_DEPTH_RANGE = [None, 4, 6, 8, 10, 13, 16]

MOST_DRAWS = 250_000
"""The most rows that one tree draws. Unpruned trees on millions would not fit in a version."""


class Forest(Recipe):
    name = "forest"

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return search_space(
            settings,
            untuned={"depth": None, "trees": 100},
            grid=[{"depth": depth, "trees": trees} for depth in _DEPTH_GRID for trees in TREE_GRID],
            ranges={"depth": _DEPTH_RANGE, "trees": TREE_RANGE},
        )

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        by_shape = out_of_fold(study, map(shape_of, candidates))
        return [study.trial_by_metric(params, by_shape[shape_of(params)]) for params in candidates]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        shape = shape_of(best[self.name].params)
        # The hybrid takes its trees from this forest, and may need more of them.
        hybrid_trees = best["hybrid"].params["trees"] if "hybrid" in best else 0
        largest = ForestShape(shape.depth, trees=max(shape.trees, hybrid_trees))
        whole = prepared_whole(study)
        with parallel_config("threading", n_jobs=-1):
            study.shared.largest_forest = _grow(whole, largest, study.settings.seed)
        forest = first_trees(study, shape.trees)
        return fitted_paper_model(study, forest, compile_forest(forest))


def shape_of(params: Params) -> ForestShape:
    return ForestShape(depth=params["depth"], trees=params["trees"])


def compile_forest(forest: RandomForestClassifier) -> Trees:
    return compile_trees(from_forest(forest), forest.n_features_in_)


def first_trees(study: Study, trees: int) -> RandomForestClassifier:
    """Give the forest that a fit of this many trees on all the study's loans would give."""
    assert study.shared.largest_forest, "The forest is fitted before the models that use its trees."
    forest = copy(study.shared.largest_forest)
    forest.estimators_ = forest.estimators_[:trees]
    forest.n_estimators = trees
    return forest


def out_of_fold(study: Study, shapes: Iterable[ForestShape]) -> dict[ForestShape, Floats]:
    """Give the out-of-fold probabilities of forests of these shapes, and of any others known."""
    known = study.shared.forests
    most_trees_by_depth: dict[int | None, int] = {}
    for shape in set(shapes) - known.keys():
        most_trees_by_depth[shape.depth] = max(shape.trees, most_trees_by_depth.get(shape.depth, 0))
    to_grow = [ForestShape(depth, trees) for depth, trees in most_trees_by_depth.items()]
    # The deepest forests take the longest, so they are started first.
    to_grow.sort(key=lambda shape: shape.depth or math.inf, reverse=True)

    folds = prepared_folds(study)
    calls = [(fold, shape, study.settings.seed) for shape in to_grow for fold in folds]
    results = iter(in_parallel(_probabilities_by_size, calls))
    for shape in to_grow:
        by_size = np.hstack([next(results) for _ in folds])
        for trees, probabilities in zip(_sizes_up_to(shape.trees), by_size, strict=True):
            known[ForestShape(shape.depth, trees)] = probabilities
    return known


def _sizes_up_to(trees: int) -> range:
    return range(_SIZE_STEP, trees + 1, _SIZE_STEP)


def _probabilities_by_size(fold: PreparedFold, shape: ForestShape, seed: int) -> Floats:
    """Grow one forest, and score the held-out rows at each size, in the shape (sizes, rows).

    The trees' outputs are added up as scikit-learn adds them, so that ties fall the same way.
    """
    forest = _grow(fold.training, shape, seed)
    held_out = fold.held_out.astype(np.float32)
    by_tree = [tree.predict_proba(held_out)[:, 1] for tree in forest.estimators_]
    running_sums = np.cumsum(by_tree, axis=0)
    sizes = np.array(_sizes_up_to(shape.trees), np.int64)
    return np.asarray(running_sums[sizes - 1] / sizes[:, None])


def _grow(rows: Prepared, shape: ForestShape, seed: int) -> RandomForestClassifier:
    forest = RandomForestClassifier(
        n_estimators=shape.trees,
        max_depth=shape.depth,
        max_samples=MOST_DRAWS if len(rows.y) > MOST_DRAWS else None,
        random_state=seed,
    )
    return forest.fit(rows.X, rows.y)
