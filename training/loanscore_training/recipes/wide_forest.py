"""Extremely randomised trees on every audited column, as a part of the blend.

The trees cut on ranks, since a random cut of an income's range would nearly always fall in its
tail. A number is ranked among its quantiles, and a category by its default rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField
from loanscore.statistics import log_loss
from loanscore_training.data.default_rates import steadied_rates
from loanscore_training.data.loans import Loans
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.calibration import calibrate
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.forest import MOST_DRAWS
from loanscore_training.recipes.growing import Grower
from loanscore_training.recipes.library_trees import from_forest
from loanscore_training.recipes.recipe import Fitted, Recipe
from loanscore_training.recipes.study import LOG_LOSS, Fold, Params, Study, Trial
from loanscore_training.recipes.tree import Tree
from loanscore_training.settings import Settings

_TREES = 100
_SHARE_OF_INPUTS_FOR_A_SPLIT = 0.35
_QUANTILES = 255
_PRIOR_LOANS = 20
"""Loans of average risk that are added to every category, so that a rare one ranks near others."""
_ROWS_FOR_EACH_ROW_IN_A_LEAF = 2500
"""Leaves grow with the table. So a tree has about a thousand, and explaining it stays cheap."""


class WideForest(Recipe):
    name = "wide_forest"
    served = False
    tunable = False

    def suits(self, loans: Loans) -> bool:
        """These trees cannot be held to a direction, so no input may have one."""
        return not any(loans.directions)

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{"trees": _TREES}]

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        (params,) = candidates
        calls = [(fold, _least_leaf(study), study.settings.seed) for fold in study.inferred_folds]
        shares = np.concatenate(in_parallel(_held_out_shares, calls))
        calibration = calibrate(shares, study.y, study.weight, share=True)
        loss = log_loss(study.y, calibration.log_odds(shares), study.weight)
        return [Trial(params=params, metric=LOG_LOSS, score=loss, raw=shares)]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans = study.inferred
        forest = _grow(loans, _least_leaf(study), study.settings.seed)
        trees = tuple(forest.trees())
        return Fitted(
            encoding=loans.encoding,
            scorer=compile_trees(trees, len(loans.columns)),
            bound=not any(loans.directions),
            trees=trees,
            library=forest,
        )


@dataclass(frozen=True)
class _NumberRanking:
    quantiles: Floats

    @classmethod
    def fit(cls, values: Floats) -> "_NumberRanking":
        present = values[~np.isnan(values)]
        if not len(present):
            return cls(quantiles=np.zeros(1))
        shares = np.linspace(0, 1, _QUANTILES)
        return cls(quantiles=np.unique(np.quantile(present, shares, method="lower")))

    def ranks(self, values: Floats) -> Array:
        return np.searchsorted(self.quantiles, values)

    def thresholds(self, cuts: Floats) -> Floats:
        """For each cut of the ranks, find the highest value that goes left."""
        last_ranks = np.minimum(cuts, len(self.quantiles)).astype(int)
        highest_value_of_rank = np.append(self.quantiles, np.inf)
        return highest_value_of_rank.take(last_ranks)


@dataclass(frozen=True)
class _CategoryRanking:
    rank_of_code: Array

    @classmethod
    def fit(cls, values: Floats, y: Array, code_count: int) -> "_CategoryRanking":
        is_present = ~np.isnan(values)
        codes = values[is_present].astype(int)
        rates = steadied_rates(
            codes,
            y[is_present],
            prior_loans=_PRIOR_LOANS,
            prior_rate=y.mean(),
            code_count=code_count,
        )
        safest_first = rates.argsort(kind="stable")
        return cls(rank_of_code=safest_first.argsort())

    def ranks(self, values: Floats) -> Array:
        return np.asarray(self.rank_of_code[values.astype(int)])

    def left_codes(self, cuts: Floats) -> list[frozenset[int]]:
        """For each cut of the ranks, find the codes that go left."""
        last_ranks = np.minimum(cuts, len(self.rank_of_code)).astype(int).tolist()
        codes_up_to = {
            rank: frozenset(np.flatnonzero(self.rank_of_code <= rank).tolist())
            for rank in set(last_ranks)
        }
        return [codes_up_to[rank] for rank in last_ranks]


_Ranking = _NumberRanking | _CategoryRanking


@dataclass(frozen=True)
class RankedForest:
    """A forest that was grown on ranks, with the ranking of each of its columns."""

    rankings: list[_Ranking]
    forest: ExtraTreesClassifier

    def predict(self, X: Floats) -> Floats:
        """Give each row's share of votes for a default."""
        return np.asarray(self.forest.predict_proba(_ranked(X, self.rankings))[:, 1])

    def trees(self) -> list[Tree]:
        """Give the same trees, with their cuts put back in the inputs' own terms."""
        return [self._on_inputs(tree) for tree in from_forest(self.forest)]

    def _on_inputs(self, tree: Tree) -> Tree:
        thresholds = tree.threshold.copy()
        categories: dict[int, frozenset[int]] = {}
        for column, ranking in enumerate(self.rankings):
            nodes = tree.splits_on(column)
            cuts = tree.threshold[nodes]
            if isinstance(ranking, _CategoryRanking):
                categories.update(zip(nodes.tolist(), ranking.left_codes(cuts), strict=True))
            else:
                thresholds[nodes] = ranking.thresholds(cuts)
        return replace(tree, threshold=thresholds, categories=categories)


def _ranked(X: Floats, rankings: list[_Ranking]) -> Array:
    """Replace each value by its rank, in the form that scikit-learn's trees use. Gaps stay gaps."""
    ranks = np.empty(X.shape, np.float32, order="F")
    without_gaps = np.nan_to_num(X)
    for column, ranking in enumerate(rankings):
        ranks[:, column] = ranking.ranks(without_gaps[:, column])
    ranks[np.isnan(X)] = np.nan
    return ranks


def _least_leaf(study: Study) -> int:
    """Give the fewest rows that a leaf may hold."""
    rows_for_a_tree = min(len(study.loans), MOST_DRAWS)
    return max(1, rows_for_a_tree // _ROWS_FOR_EACH_ROW_IN_A_LEAF)


def _grow(loans: Loans, least_leaf: int, seed: int) -> RankedForest:
    rankings: list[_Ranking] = []
    for place_in_schema, values in zip(loans.columns, loans.scored.T, strict=True):
        field = loans.schema.fields[place_in_schema]
        if isinstance(field, CategoryField):
            rankings.append(_CategoryRanking.fit(values, loans.y, field.levels))
        else:
            rankings.append(_NumberRanking.fit(values))

    forest = ExtraTreesClassifier(
        n_estimators=_TREES,
        min_samples_leaf=least_leaf,
        max_features=_SHARE_OF_INPUTS_FOR_A_SPLIT,
        random_state=seed,
    )
    if len(loans) > MOST_DRAWS:
        forest.set_params(bootstrap=True, max_samples=MOST_DRAWS)
    grower = Grower(forest, _ranked(loans.scored, rankings), loans.y, loans.fit_weight)
    return RankedForest(rankings, grower.fitted_forest())


def _held_out_shares(fold: Fold, least_leaf: int, seed: int) -> Floats:
    return _grow(fold.training, least_leaf, seed).predict(fold.held_out.scored)
