"""The mean of KNN and the forest. Its grid is built from their predictions, and fits nothing."""

from collections.abc import Mapping

from loanscore.estimators import HybridClassifier, KNNClassifier
from loanscore.scoring.scorer import WeightedSum
from loanscore_training.recipes.compiling import compile_trees, from_forest
from loanscore_training.recipes.forest import TREE_GRID, TREE_RANGE, first_trees, out_of_fold
from loanscore_training.recipes.knn import K_GRID, K_RANGE, Knn, feasible
from loanscore_training.recipes.preparation import fitted_paper_model, prepared_whole
from loanscore_training.recipes.recipe import Fitted, Params, Recipe, Study, Trial, search_space
from loanscore_training.settings import Settings


class Hybrid(Recipe):
    name = "hybrid"
    needs = ("forest",)

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        candidates = search_space(
            settings,
            untuned={"k": 5, "trees": 100},
            grid=[{"k": k, "trees": trees} for k in K_GRID for trees in TREE_GRID],
            ranges={"k": K_RANGE, "trees": TREE_RANGE},
        )
        return [params | {"depth": best["forest"].params["depth"]} for params in candidates]

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        candidates = feasible(study, candidates)
        votes = Knn().votes(study, [params["k"] for params in candidates])
        forests = out_of_fold(study, [(params["depth"], params["trees"]) for params in candidates])
        return [
            study.trial(
                params, (votes[params["k"]] + forests[params["depth"], params["trees"]]) / 2
            )
            for params in candidates
        ]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        params, whole = best[self.name].params, prepared_whole(study)
        knn = KNNClassifier(params["k"]).fit(whole.X, whole.y)
        forest = first_trees(study, params["trees"])
        trees = fitted["forest"].scorer
        if params["trees"] != best["forest"].params["trees"]:
            trees = compile_trees(from_forest(forest), whole.X.shape[1])
        scorer = WeightedSum((knn.indexes_[0], trees), (0.5, 0.5))
        return fitted_paper_model(study, HybridClassifier.of(knn, forest), scorer)
