"""The loan paper's random forest.

A smaller forest is just the first trees of a larger one, and a shallower tree is the top of a
deeper one. So each fold grows only one forest, of the most trees and the greatest depth.
"""

import math
from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from loanscore.arrays import Floats
from loanscore.scoring.trees import Trees
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.growing import Grower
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
        grower = _grower(prepared_whole(study), largest, study.settings.seed)
        study.shared.largest_forest = grower.fitted_forest()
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
    wanted = set(shapes) - known.keys()
    if not wanted:
        return known
    depths = sorted({shape.depth for shape in wanted}, key=lambda depth: depth or math.inf)
    largest = ForestShape(depths[-1], trees=max(shape.trees for shape in wanted))

    folds = prepared_folds(study)
    seed = study.settings.seed
    growers = in_parallel(_grower, [(fold.training, largest, seed) for fold in folds])
    first_numbers = range(0, largest.trees, _SIZE_STEP)
    calls = [
        (grower, range(first, first + _SIZE_STEP), depths, fold.held_out)
        for first in first_numbers
        for grower, fold in zip(growers, folds, strict=True)
    ]
    results = iter(in_parallel(_votes_by_depth, calls))

    votes = np.zeros((len(depths), sum(len(fold.held_out) for fold in folds)))
    for first in first_numbers:
        votes += np.hstack([next(results) for _ in folds])
        trees = first + _SIZE_STEP
        for depth, own_votes in zip(depths, votes, strict=True):
            known[ForestShape(depth, trees)] = own_votes / trees
    return known


def _votes_by_depth(
    grower: Grower, numbers: range, depths: list[int | None], held_out: Floats
) -> Floats:
    """Grow these trees, and add up their votes for a default, in the shape (depths, rows)."""
    rows = held_out.astype(np.float32)
    votes = np.zeros((len(depths), len(rows)))
    for number in numbers:
        votes += grower.shares_by_depth(number, rows, depths)
    return votes


def _grower(rows: Prepared, shape: ForestShape, seed: int) -> Grower:
    forest = RandomForestClassifier(
        n_estimators=shape.trees,
        max_depth=shape.depth,
        max_samples=MOST_DRAWS if len(rows.y) > MOST_DRAWS else None,
        random_state=seed,
    )
    return Grower(forest, rows.X, rows.y)
