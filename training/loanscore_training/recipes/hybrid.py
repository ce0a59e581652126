"""The mean of KNN and the forest. Its trials are made from their out-of-fold predictions."""

from collections.abc import Mapping

from loanscore.estimators import HybridClassifier, KNNClassifier
from loanscore.scoring.scorer import WeightedSum
from loanscore_training.recipes.forest import (
    TREE_GRID,
    TREE_RANGE,
    compile_forest,
    first_trees,
    out_of_fold,
    shape_of,
)
from loanscore_training.recipes.knn import K_GRID, K_RANGE, Knn, with_feasible_k
from loanscore_training.recipes.preparation import fitted_paper_model, prepared_whole
from loanscore_training.recipes.recipe import Fitted, Recipe, search_space
from loanscore_training.recipes.study import Params, Study, Trial
from loanscore_training.settings import Settings


class Hybrid(Recipe):
    name = "hybrid"
    needs = ("forest",)

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        """The depth is not searched again. Every candidate has the best forest's."""
        candidates = search_space(
            settings,
            untuned={"k": 5, "trees": 100},
            grid=[{"k": k, "trees": trees} for k in K_GRID for trees in TREE_GRID],
            ranges={"k": K_RANGE, "trees": TREE_RANGE},
        )
        depth = best["forest"].params["depth"]
        return [params | {"depth": depth} for params in candidates]

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        candidates = with_feasible_k(study, candidates)
        by_k = Knn().votes(study, [params["k"] for params in candidates])
        by_shape = out_of_fold(study, map(shape_of, candidates))
        trials = []
        for params in candidates:
            mean = (by_k[params["k"]] + by_shape[shape_of(params)]) / 2
            trials.append(study.trial_by_metric(params, mean))
        return trials

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        params = best[self.name].params
        whole = prepared_whole(study)
        knn = KNNClassifier(params["k"]).fit(whole.X, whole.y)
        (neighbours,) = knn.indexes_

        forest = first_trees(study, params["trees"])
        is_the_best_forest = params["trees"] == best["forest"].params["trees"]
        trees = fitted["forest"].scorer if is_the_best_forest else compile_forest(forest)

        scorer = WeightedSum(parts=(neighbours, trees), weights=(0.5, 0.5))
        return fitted_paper_model(study, HybridClassifier.of(knn, forest), scorer)
