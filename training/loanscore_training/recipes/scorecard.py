"""A classic scorecard: binned weights of evidence under a logistic regression."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Floats
from loanscore.statistics import log_loss
from loanscore_training.data.splitting import assign_folds
from loanscore_training.fitting.calibration import logistic_fit
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.binning import Binning, bin_column
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import (
    Fitted,
    Params,
    Recipe,
    Rows,
    Study,
    Trial,
    search_space,
)
from loanscore_training.settings import Settings


class Scorecard(Recipe):
    name = "scorecard"
    share = False

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return search_space(
            settings,
            untuned={"bins": 6, "penalty": 3.0},
            grid=[{"bins": bins, "penalty": p} for bins in (4, 8) for p in (2.0, 20.0)],
            ranges={"bins": [3, 4, 6, 8, 10], "penalty": [1.0, 3.0, 10.0, 30.0, 100.0]},
        )

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        calls = [(*fold, candidates) for fold in study.folds]
        raws = np.hstack(in_parallel(_held_out, calls))
        pairs = zip(candidates, raws, strict=True)
        return [Trial(params, "log loss", log_loss(study.y, raw), raw) for params, raw in pairs]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        rows, params = study.rows, best[self.name].params
        binnings = _bin_all(rows, params["bins"])
        intercept, *weights = _regress(
            _unseen_evidence(rows, params["bins"]), rows, params["penalty"]
        )
        used = [at for at, weight in enumerate(weights) if weight > 0] or [0]
        # The intercept is spread over the inputs, so that the card's points are the whole score.
        values = {at: weights[at] * binnings[at].evidence + intercept / len(used) for at in used}
        trees = tuple(binnings[at].tree(at, values[at]) for at in used)
        card = [
            {"input": binnings[at].field.name, "bin": label, "loans": int(loans), "raw": float(raw)}
            for at in used
            for label, loans, raw in zip(
                binnings[at].labels(), binnings[at].loans, values[at], strict=True
            )
        ]
        scorer = compile_trees(trees, len(rows.columns))
        return Fitted(rows.encoding, scorer, True, trees=trees, details={"card": card})


def _bin_all(rows: Rows, bins: int) -> list[Binning]:
    return [
        bin_column(rows.schema.fields[column], rows.X[:, column], rows.y, bins, direction)
        for column, direction in zip(rows.columns, rows.directions, strict=True)
    ]


def _evidence(binnings: list[Binning], rows: Rows) -> Floats:
    pairs = zip(binnings, rows.scored.T, strict=True)
    return np.column_stack([binning.evidence[binning.bins(values)] for binning, values in pairs])


def _unseen_evidence(rows: Rows, bins: int) -> Floats:
    """Each row's evidence from bins made without it. On its own rows, any input looks useful."""
    thirds = assign_folds(rows.y, np.arange(len(rows.y)), rows.settings.seed, 3)
    evidence = np.empty(rows.scored.shape)
    for held in (thirds == third for third in range(3)):
        evidence[held] = _evidence(_bin_all(rows.take(~held), bins), rows.take(held))
    return evidence


def _regress(evidence: Floats, rows: Rows, penalty: float) -> Floats:
    """No weight is negative, so a riskier bin never earns more points."""
    return logistic_fit(evidence, rows.y, penalty=penalty, prior=0.5)


def _held_out(fit: Rows, held: Rows, candidates: list[Params]) -> Floats:
    raws = np.empty((len(candidates), len(held.y)))
    for bins in {params["bins"] for params in candidates}:
        known, unknown = _unseen_evidence(fit, bins), _evidence(_bin_all(fit, bins), held)
        for at, params in enumerate(candidates):
            if params["bins"] == bins:
                weights = _regress(known, fit, params["penalty"])
                raws[at] = weights[0] + unknown @ weights[1:]
    return raws
