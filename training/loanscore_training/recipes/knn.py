"""The papers' neighbour models. One query answers every k."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from loanscore.arrays import Floats
from loanscore.estimators import KNNClassifier, WFVANNClassifier
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.preparation import (
    fitted_paper_model,
    prepared_folds,
    prepared_whole,
)
from loanscore_training.recipes.recipe import (
    Fitted,
    Params,
    Prepared,
    Recipe,
    Study,
    Trial,
    search_space,
)
from loanscore_training.settings import Settings

K_GRID = [3, 5, 7, 9, 11]
K_RANGE = list(range(3, 52, 2))


class Knn(Recipe):
    name = "knn"
    classifier: ClassVar[type[KNNClassifier]] = KNNClassifier

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        grid = [{"k": k} for k in K_GRID]
        return search_space(settings, untuned={"k": 5}, grid=grid, ranges={"k": K_RANGE})

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        candidates = feasible(study, candidates)
        votes = self.votes(study, [params["k"] for params in candidates])
        return [study.trial(params, votes[params["k"]]) for params in candidates]

    def votes(self, study: Study, ks: Sequence[int]) -> dict[int, Floats]:
        """Out-of-fold votes by k."""
        known = study.shared.votes.setdefault(self.name, {})
        if wanted := sorted(set(ks) - known.keys()):
            calls = [(self.classifier, *fold, wanted) for fold in prepared_folds(study)]
            known.update(
                zip(wanted, np.vstack(in_parallel(_fold_votes, calls)).T.copy(), strict=True)
            )
        return known

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        whole = prepared_whole(study)
        classifier = self.classifier(best[self.name].params["k"]).fit(whole.X, whole.y)
        return fitted_paper_model(study, classifier, classifier.indexes_[0])


class Wfvann(Knn):
    name = "wfvann"
    classifier = WFVANNClassifier


def feasible(study: Study, candidates: list[Params]) -> list[Params]:
    """A tiny table may have fewer rows than a candidate has neighbours."""
    rows = min(len(fit.y) for fit, _ in study.folds)
    return [params | {"k": min(params["k"], rows)} for params in candidates]


def _fold_votes(
    classifier: type[KNNClassifier], fold: Prepared, held: Floats, ks: list[int]
) -> Floats:
    return classifier(ks[-1]).fit(fold.X, fold.y).indexes_[0].votes(held, ks)
