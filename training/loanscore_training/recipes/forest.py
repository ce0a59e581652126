"""The loan paper's random forest. A smaller forest is the first trees of a larger one."""

from collections.abc import Iterable, Mapping
from copy import copy

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from loanscore.arrays import Floats
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.compiling import compile_trees, from_forest
from loanscore_training.recipes.growing import MOST_DRAWS, each_tree
from loanscore_training.recipes.preparation import (
    Prepared,
    fitted_paper_model,
    prepared_folds,
    prepared_whole,
)
from loanscore_training.recipes.recipe import Fitted, Params, Recipe, Study, Trial, search_space
from loanscore_training.settings import Settings

TREE_GRID = [50, 100, 200]
TREE_RANGE = list(range(50, 301, 25))
_STEP = 25
"""Every size in a search is a multiple of this many trees."""

Shape = tuple[int | None, int]
"""A depth and a number of trees."""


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
        whole, seed = prepared_whole(study), study.rows.settings.seed
        draws = MOST_DRAWS if len(whole.y) > MOST_DRAWS else None
        grown = RandomForestClassifier(
            most, max_depth=params["depth"], max_samples=draws, random_state=seed, n_jobs=-1
        )
        study.shared["grown"] = grown.fit(whole.X, whole.y).set_params(n_jobs=None)
        forest = first_trees(study, params["trees"])
        scorer = compile_trees(from_forest(forest), whole.X.shape[1])
        return fitted_paper_model(study, forest, scorer)


def first_trees(study: Study, trees: int) -> RandomForestClassifier:
    """What a fit of that many trees on all rows would give, since trees are seeded in turn."""
    forest = copy(study.shared["grown"])
    forest.estimators_, forest.n_estimators = forest.estimators_[:trees], trees
    return forest


def out_of_fold(study: Study, shapes: Iterable[Shape]) -> dict[Shape, Floats]:
    """Out-of-fold probabilities for these shapes, and for all with fewer trees."""
    known: dict[Shape, Floats] = study.shared.setdefault("forests", {})
    most: dict[int | None, int] = {}
    for depth, trees in set(shapes) - known.keys():
        most[depth] = max(trees, most.get(depth, 0))
    folds, seed = prepared_folds(study), study.rows.settings.seed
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
    total, means = np.zeros(len(held)), []
    for size, shares in enumerate(
        each_tree(fold.X, fold.y, held, depth=depth, trees=trees, seed=seed), 1
    ):
        total += shares
        if size % _STEP == 0:
            means.append(total / size)
    return np.array(means)
