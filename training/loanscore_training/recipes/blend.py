"""A weighted sum of the challengers' raw outputs. All are sums of trees, and so is the blend."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.statistics import log_loss, or_ones
from loanscore_training.recipes.calibration import logistic_fit
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import Fitted, Params, Recipe, Study, Trial
from loanscore_training.settings import Settings

_LEAST_SHARE = 0.08
"""A part with less of the weight would add to the cost of every answer, and little to its worth."""
_PULL = 20.0
"""A ridge penalty towards equal weights, since on a small table fitted ones are mostly noise."""


class Blend(Recipe):
    name = "blend"
    share = tunable = False
    needs = ("boosted", "scorecard", "smoothed", "wide_forest")

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{}]

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        # A part has no trial only if it does not suit these loans.
        names = [name for name in self.needs if name in best]
        raws = np.column_stack([best[name].raw for name in names])
        # Each part is first put on the scale of log-odds, so that equal weights mean an equal say.
        y, weight = study.y, or_ones(study.weight, len(study.y))
        slopes = np.array(
            [logistic_fit(raw[:, None], y, weight, penalty=1e-3)[1] for raw in raws.T]
        )
        parts = raws * slopes
        # The blend's own out-of-fold figure must not come from weights fitted on the same rows.
        raw, fifths = np.empty(len(parts)), np.array_split(np.arange(len(parts)), 5)
        for fifth in fifths:
            weights = _weigh(*(np.delete(each, fifth, axis=0) for each in (parts, y, weight)))
            raw[fifth] = weights[0] + parts[fifth] @ weights[1:]
        intercept, *shares = _weigh(parts, y, weight)
        chosen = {n: float(w) for n, w in zip(names, shares * slopes, strict=True) if w > 0}
        params = chosen or {"boosted": 1e-6}
        return [Trial(params, "log loss", log_loss(y, raw, weight), raw - intercept)]

    def parts(self, trial: Trial) -> tuple[str, ...]:
        return tuple(trial.params)

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        weights = best[self.name].params
        trees = []
        for name, weight in weights.items():
            if (part := fitted[name].trees) is None:
                raise TypeError(f"{name} is not a sum of trees, so the blend cannot serve it")
            trees += [tree.times(weight) for tree in part]
        bound = all(fitted[name].bound for name in weights)
        scorer = compile_trees(trees, len(study.loans.columns))
        return Fitted(study.loans.encoding, scorer, bound)


def _weigh(parts: Floats, y: Array, weight: Floats) -> Floats:
    """An intercept, then a weight for each part."""
    weights = logistic_fit(parts, y, weight, penalty=_PULL, prior=1 / parts.shape[1])
    kept = np.concatenate([[True], weights[1:] >= _LEAST_SHARE * weights[1:].sum()])
    weights[~kept] = 0
    weights[kept] = logistic_fit(
        parts[:, kept[1:]], y, weight, penalty=_PULL, prior=1 / kept[1:].sum()
    )
    return weights
