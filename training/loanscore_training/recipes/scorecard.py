"""A classic scorecard: binned weights of evidence under a logistic regression, in whole points."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.version.scale import Scale
from loanscore.version.summary import CardInput, CardLine
from loanscore_training.data.loans import Loans
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.binning import Binning, bin_column
from loanscore_training.recipes.calibration import calibrate, logistic_fit
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import Fitted, Params, Recipe, Study, Trial, search_space
from loanscore_training.settings import Settings

_ROWS_FOR_AN_INPUT = 10
"""Of the rarer outcome."""


class Scorecard(Recipe):
    name = "scorecard"
    share = False

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return search_space(
            settings,
            untuned={"bins": 12, "penalty": 5.0},
            grid=[{"bins": 12, "penalty": penalty} for penalty in (5.0, 30.0)],
            ranges={"bins": [4, 6, 8, 12], "penalty": [1.0, 3.0, 10.0, 30.0, 100.0]},
        )

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        calls = [(*fold, candidates, study.settings) for fold in study.inferred_folds]
        return list(map(study.by_loss, candidates, np.hstack(in_parallel(_held_out, calls))))

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans, trial, settings = study.inferred, best[self.name], study.settings
        binnings = _bin_all(loans, trial.params["bins"], settings)
        evidence = _evidence(binnings, loans)
        intercept, *weights = _regress(evidence, loans, trial.params["penalty"], settings)
        # It is served under this calibration, so its values are those that then give whole points.
        calibration = calibrate(trial.raw, study.y, study.weight, share=False)
        scale = Scale(**settings.scale.model_dump())
        zero, each = scale.points(calibration.intercept), scale.factor * calibration.slope
        points = {at: np.rint(each * w * binnings[at].evidence) for at, w in enumerate(weights)}
        points = {at: own for at, own in points.items() if own.any()} or {0: points[0]}
        # The base is spread over the inputs, so that the card's points are the whole score.
        share, rest = divmod(round(zero + each * intercept), len(points))
        points = {at: own + share + (n < rest) for n, (at, own) in enumerate(points.items())}
        trees = tuple(
            binnings[at].tree(at, (own - zero / len(points)) / each) for at, own in points.items()
        )
        card = tuple(_printed(binnings[at], own, study.loans, at) for at, own in points.items())
        return Fitted(
            loans.encoding, compile_trees(trees, len(loans.columns)), True, trees=trees, card=card
        )


def _printed(binning: Binning, points: Floats, loans: Loans, at: int) -> CardInput:
    """The figures are those of real loans, without any stand-ins for rejected applicants."""
    bins = binning.bins(loans.scored[:, at])
    rows = np.bincount(bins, minlength=len(points))
    outcomes = np.bincount(2 * bins + loans.y, loans.weight, 2 * len(points)).reshape(-1, 2)
    # Half a loan stands in for none, or the logarithm would be infinite.
    good, bad = (
        (outcomes + 0.5 * (outcomes.min(axis=1, keepdims=True) == 0)) / outcomes.sum(axis=0)
    ).T
    evidence = np.where(rows > 0, np.log(good / bad), 0.0)
    lines = [
        CardLine(
            label, int(count), float(own[1] / own.sum()) if count else None, float(woe), int(worth)
        )
        for label, count, own, woe, worth in zip(
            binning.labels(), rows, outcomes, evidence, points, strict=True
        )
    ]
    return CardInput(binning.field.name, float((good - bad) @ evidence), binning.declared, lines)


def _bin_all(loans: Loans, bins: int, settings: Settings) -> list[Binning]:
    return [bin_column(loans, column, bins, settings) for column in loans.columns]


def _evidence(binnings: list[Binning], loans: Loans) -> Floats:
    pairs = zip(binnings, loans.scored.T, strict=True)
    return np.column_stack([binning.evidence[binning.bins(values)] for binning, values in pairs])


def _regress(evidence: Floats, loans: Loans, penalty: float, settings: Settings) -> Floats:
    """An intercept and a weight for each input. None is negative, and those left off are 0."""
    y, weights = loans.y, np.zeros(1 + evidence.shape[1])

    def fit(kept: Array) -> None:
        weights[:] = 0
        weights[[0, *(1 + kept)]] = logistic_fit(
            evidence[:, kept], y, loans.weight, penalty=penalty, prior=0.5
        )

    fit(np.arange(evidence.shape[1]))
    fit(_chosen(evidence, weights[1:], loans, settings))
    return weights


def _chosen(evidence: Floats, weights: Floats, loans: Loans, settings: Settings) -> Array:
    """The inputs whose bins the lender has set, and then the strongest that repeat no other."""
    names, card = [loans.schema.names[at] for at in loans.columns], settings.scorecard
    declared = [
        name in settings.fields and settings.fields[name].bins is not None for name in names
    ]
    rarer = min(loans.y.sum(), len(loans) - loans.y.sum())
    most = min(card.most_inputs, max(rarer // _ROWS_FOR_AN_INPUT, 3))
    centred = evidence - evidence.mean(axis=0)
    spreads = np.sqrt((centred**2).sum(axis=0))
    scaled = centred / np.maximum(spreads, 1e-12)
    alike, kept = np.abs(scaled.T @ scaled) > card.most_correlation, list(np.flatnonzero(declared))
    for at in np.argsort(-weights * spreads, kind="stable"):
        if len(kept) < most and at not in kept and not alike[at, kept].any():
            kept.append(at)
    return np.sort(kept)


def _held_out(fit: Loans, held: Loans, candidates: list[Params], settings: Settings) -> Floats:
    raws = np.empty((len(candidates), len(held.y)))
    for bins in {params["bins"] for params in candidates}:
        binnings = _bin_all(fit, bins, settings)
        known, unknown = _evidence(binnings, fit), _evidence(binnings, held)
        for at, params in enumerate(candidates):
            if params["bins"] == bins:
                weights = _regress(known, fit, params["penalty"], settings)
                raws[at] = weights[0] + unknown @ weights[1:]
    return raws
