"""A classic scorecard: binned weights of evidence under a logistic regression."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Floats
from loanscore.statistics import log_loss
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.fitting.calibration import logistic_fit
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.binning import Binning, bin_column
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import (
    CardLine,
    Fitted,
    Params,
    Recipe,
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
        calls = [(*fold, candidates, study.settings.seed) for fold in study.folds]
        raws = np.hstack(in_parallel(_held_out, calls))
        pairs = zip(candidates, raws, strict=True)
        return [Trial(params, "log loss", log_loss(study.y, raw), raw) for params, raw in pairs]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans, params = study.loans, best[self.name].params
        binnings = _bin_all(loans, params["bins"])
        intercept, *weights = _regress(
            _unseen_evidence(loans, params["bins"], study.settings.seed), loans, params["penalty"]
        )
        used = [at for at, weight in enumerate(weights) if weight > 0] or [0]
        # The intercept is spread over the inputs, so that the card's points are the whole score.
        values = {at: weights[at] * binnings[at].evidence + intercept / len(used) for at in used}
        trees = tuple(binnings[at].tree(at, values[at]) for at in used)
        card = [
            CardLine(binnings[at].field.name, label, int(count), float(raw))
            for at in used
            for label, count, raw in zip(
                binnings[at].labels(), binnings[at].loans, values[at], strict=True
            )
        ]
        scorer = compile_trees(trees, len(loans.columns))
        return Fitted(loans.encoding, scorer, True, trees=trees, card=tuple(card))


def _bin_all(loans: Loans, bins: int) -> list[Binning]:
    return [
        bin_column(loans.schema.fields[column], loans.X[:, column], loans.y, bins)
        for column in loans.columns
    ]


def _evidence(binnings: list[Binning], loans: Loans) -> Floats:
    pairs = zip(binnings, loans.scored.T, strict=True)
    return np.column_stack([binning.evidence[binning.bins(values)] for binning, values in pairs])


def _unseen_evidence(loans: Loans, bins: int, seed: int) -> Floats:
    """Each row's evidence from bins made without it. On its own rows, any input looks useful."""
    thirds = assign_folds(loans.y, np.arange(len(loans.y)), seed, 3)
    evidence = np.empty(loans.scored.shape)
    for held in (thirds == third for third in range(3)):
        evidence[held] = _evidence(_bin_all(loans.take(~held), bins), loans.take(held))
    return evidence


def _regress(evidence: Floats, loans: Loans, penalty: float) -> Floats:
    """No weight is negative, so a riskier bin never earns more points."""
    return logistic_fit(evidence, loans.y, penalty=penalty, prior=0.5)


def _held_out(fit: Loans, held: Loans, candidates: list[Params], seed: int) -> Floats:
    raws = np.empty((len(candidates), len(held.y)))
    for bins in {params["bins"] for params in candidates}:
        known, unknown = _unseen_evidence(fit, bins, seed), _evidence(_bin_all(fit, bins), held)
        for at, params in enumerate(candidates):
            if params["bins"] == bins:
                weights = _regress(known, fit, params["penalty"])
                raws[at] = weights[0] + unknown @ weights[1:]
    return raws
