"""The papers' neighbour models. In each fold, one search for neighbours answers every k."""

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
from loanscore_training.recipes.recipe import Fitted, Recipe, search_space
from loanscore_training.recipes.study import Params, PreparedFold, Study, Trial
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
        candidates = with_feasible_k(study, candidates)
        by_k = self.votes(study, [params["k"] for params in candidates])
        return [study.trial_by_metric(params, by_k[params["k"]]) for params in candidates]

    def votes(self, study: Study, ks: Sequence[int]) -> dict[int, Floats]:
        """Give the out-of-fold shares of votes for these values of k, and for any others known."""
        known = study.shared.votes.setdefault(self.name, {})
        new_ks = sorted(set(ks) - known.keys())
        if new_ks:
            calls = [(self.classifier, fold, new_ks) for fold in prepared_folds(study)]
            shares = np.vstack(in_parallel(_held_out_votes, calls))
            for place, k in enumerate(new_ks):
                known[k] = shares[:, place].copy()
        return known

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        whole = prepared_whole(study)
        k = best[self.name].params["k"]
        classifier = self.classifier(k).fit(whole.X, whole.y)
        (neighbours,) = classifier.indexes_
        return fitted_paper_model(study, classifier, neighbours)


class Wfvann(Knn):
    name = "wfvann"
    classifier = WFVANNClassifier


def with_feasible_k(study: Study, candidates: list[Params]) -> list[Params]:
    """Lower each k to the number of training rows, of which a tiny table may have fewer."""
    fewest_rows = min(len(fold.training) for fold in study.folds)
    return [params | {"k": min(params["k"], fewest_rows)} for params in candidates]


def _held_out_votes(classifier: type[KNNClassifier], fold: PreparedFold, ks: list[int]) -> Floats:
    """Score a fold's held-out rows for each of the ascending `ks`, in the shape (rows, len(ks))."""
    fitted = classifier(max(ks)).fit(fold.training.X, fold.training.y)
    (neighbours,) = fitted.indexes_
    return neighbours.votes(fold.held_out, ks)
