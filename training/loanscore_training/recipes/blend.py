"""A weighted sum of other models' raw outputs. They are all sums of trees, and so is the blend."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.statistics import log_loss, or_ones
from loanscore_training.recipes.calibration import Regression, logistic_fit
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import Fitted, Recipe
from loanscore_training.recipes.study import LOG_LOSS, Params, Study, Trial
from loanscore_training.settings import Settings

_LEAST_SHARE = 0.08
"""A part with less of the weight would add to the cost of every answer, and little to its worth."""
_PULL_TO_EQUAL_WEIGHTS = 20.0
"""This ridge penalty is strong because, on a small table, fitted weights are mostly noise."""
_SLIGHT_PENALTY = 1e-3
_INNER_FOLDS = 5
_WHEN_NO_PART_HELPS = {"boosted": 1e-6}
"""A blend needs one part at least, even if it then gives everyone nearly the same score."""


class Blend(Recipe):
    """Its one trial finds the weights. That trial's `params` are each part's name and weight."""

    name = "blend"
    raw_is_a_share = False
    tunable = False
    needs = ("boosted", "scorecard", "smoothed", "wide_forest")

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{}]

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        y = study.y
        row_weight = or_ones(study.weight, len(y))
        # A part has no trial only if it does not suit these loans.
        names = [name for name in self.needs if name in best]
        raw_outputs = np.column_stack([best[name].raw for name in names])

        # Each part is first put on the scale of log-odds, so that equal weights mean an equal say.
        slopes = np.array([_slope_to_log_odds(raw, y, row_weight) for raw in raw_outputs.T])
        parts = raw_outputs * slopes
        blend = _weigh(parts, y, row_weight)
        weights = zip(names, (blend.weights * slopes).tolist(), strict=True)
        params = {name: weight for name, weight in weights if weight > 0}

        log_odds = _out_of_fold(parts, y, row_weight)
        trial = Trial(
            params=params or dict(_WHEN_NO_PART_HELPS),
            metric=LOG_LOSS,
            score=log_loss(y, log_odds, row_weight),
            # The served sum of trees has no intercept. Its calibration will supply one.
            raw=log_odds - blend.intercept,
        )
        return [trial]

    def parts(self, trial: Trial) -> tuple[str, ...]:
        return tuple(trial.params)

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        weights = best[self.name].params
        trees = []
        for name, weight in weights.items():
            own_trees = fitted[name].trees
            if own_trees is None:
                raise TypeError(f"{name} is not a sum of trees, so the blend cannot serve it")
            trees += [tree.times(weight) for tree in own_trees]
        return Fitted(
            encoding=study.loans.encoding,
            scorer=compile_trees(trees, len(study.loans.columns)),
            bound=all(fitted[name].bound for name in weights),
        )


def _slope_to_log_odds(raw: Floats, y: Array, row_weight: Floats) -> float:
    (slope,) = logistic_fit(raw[:, None], y, row_weight, penalty=_SLIGHT_PENALTY).weights
    return float(slope)


def _out_of_fold(parts: Floats, y: Array, row_weight: Floats) -> Floats:
    """Blend each row under weights that were fitted on other rows, so that its loss is honest."""
    log_odds = np.empty(len(parts))
    all_rows = np.arange(len(parts))
    for held_out in np.array_split(all_rows, _INNER_FOLDS):
        others = np.delete(all_rows, held_out)
        blend = _weigh(parts[others], y[others], row_weight[others])
        log_odds[held_out] = blend.log_odds(parts[held_out])
    return log_odds


def _weigh(parts: Floats, y: Array, row_weight: Floats) -> Regression:
    """Weigh all the parts, drop those that get too little, and weigh the others again."""

    def fit(chosen: Floats) -> Regression:
        equal_weight = 1 / chosen.shape[1]
        return logistic_fit(
            chosen, y, row_weight, penalty=_PULL_TO_EQUAL_WEIGHTS, prior=equal_weight
        )

    first_weights = fit(parts).weights
    is_kept = first_weights >= _LEAST_SHARE * first_weights.sum()
    second = fit(parts[:, is_kept])
    weights = np.zeros(len(is_kept))
    weights[is_kept] = second.weights
    return Regression(second.intercept, weights)
