"""Extremely randomised trees on every audited column, for the blend.

They cut on ranks, since a random cut of an income's range would nearly always fall in its tail.
Categories are ranked by their default rates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import ExtraTreesClassifier

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField
from loanscore.statistics import log_loss
from loanscore_training.data.loans import Loans
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.calibration import calibrate
from loanscore_training.recipes.compiling import Tree, compile_trees, from_forest
from loanscore_training.recipes.forest import MOST_DRAWS
from loanscore_training.recipes.recipe import Fitted, Params, Recipe, Study, Trial
from loanscore_training.settings import Settings

_TREES = 100
_MARKS = 255


@dataclass(frozen=True)
class RankedForest:
    marks: list[Floats]
    """For a number, its quantiles. For a category, each code's rank."""
    categorical: list[bool]
    forest: ExtraTreesClassifier

    def ranks(self, X: Floats) -> Array:
        ranks = np.empty(X.shape, np.float32, order="F")
        for at, (marks, values) in enumerate(zip(self.marks, np.nan_to_num(X).T, strict=True)):
            category = self.categorical[at]
            ranks[:, at] = marks[values.astype(int)] if category else np.searchsorted(marks, values)
        ranks[np.isnan(X)] = np.nan
        return ranks

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.forest.predict_proba(self.ranks(X))[:, 1])

    def trees(self) -> list[Tree]:
        """The same trees, with their cuts put back in the inputs' own terms."""
        trees = []
        for tree in from_forest(self.forest):
            threshold, categories = tree.threshold.copy(), dict[int, frozenset[int]]()
            for at, marks in enumerate(self.marks):
                nodes = np.flatnonzero((tree.left >= 0) & (tree.column == at))
                ranks = np.minimum(threshold[nodes], len(marks)).astype(int)
                if self.categorical[at]:
                    sets = {
                        r: frozenset(np.flatnonzero(marks <= r).tolist())
                        for r in set(ranks.tolist())
                    }
                    categories.update(
                        zip(nodes.tolist(), map(sets.__getitem__, ranks.tolist()), strict=True)
                    )
                else:
                    threshold[nodes] = np.append(marks, np.inf)[ranks]
            trees.append(replace(tree, threshold=threshold, categories=categories))
        return trees


class WideForest(Recipe):
    name = "wide_forest"
    served = tunable = False

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{"trees": _TREES}]

    def suits(self, loans: Loans) -> bool:
        return not any(loans.directions)  # Its trees cannot be held to one.

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        calls = [(*fold, _least_leaf(study), study.settings.seed) for fold in study.inferred_folds]
        raw = np.concatenate(in_parallel(_held_out, calls))
        loss = log_loss(
            study.y, calibrate(raw, study.y, study.weight, share=True).apply(raw)[0], study.weight
        )
        return [Trial(candidates[0], "log loss", loss, raw)]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans = study.inferred
        forest = _grow(loans, _least_leaf(study), study.settings.seed)
        trees = tuple(forest.trees())
        scorer = compile_trees(trees, len(loans.columns))
        return Fitted(
            loans.encoding, scorer, not any(loans.directions), trees=trees, library=forest
        )


def _least_leaf(study: Study) -> int:
    """Keeps a tree to about a thousand leaves, which bounds the cost of an explanation."""
    return max(1, min(len(study.loans), MOST_DRAWS) // 2500)


def _grow(loans: Loans, least_leaf: int, seed: int) -> RankedForest:
    marks = []
    for column, values in zip(loans.columns, loans.scored.T, strict=True):
        field, known = loans.schema.fields[column], ~np.isnan(values)
        if isinstance(field, CategoryField):
            codes = values[known].astype(int)
            defaults = np.bincount(codes, loans.y[known], field.levels) + 20 * loans.y.mean()
            rates = defaults / (np.bincount(codes, None, field.levels) + 20)
            marks.append(rates.argsort(kind="stable").argsort().astype(np.float64))
        else:
            present = values[known] if known.any() else np.zeros(1)
            marks.append(np.unique(np.quantile(present, np.linspace(0, 1, _MARKS), method="lower")))
    forest = ExtraTreesClassifier(
        _TREES, min_samples_leaf=least_leaf, max_features=0.35, random_state=seed
    )
    if len(loans.y) > MOST_DRAWS:
        forest.set_params(bootstrap=True, max_samples=MOST_DRAWS)
    ranked = RankedForest(marks, loans.categorical, forest)
    with parallel_config("threading", n_jobs=-1):
        forest.fit(ranked.ranks(loans.scored), loans.y, loans.fit_weight)
    return ranked


def _held_out(fit: Loans, held: Loans, least_leaf: int, seed: int) -> Floats:
    return _grow(fit, least_leaf, seed).predict(held.scored)
