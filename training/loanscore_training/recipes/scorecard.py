"""A classic scorecard: binned weights of evidence under a logistic regression, in whole points."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.version.scale import Scale
from loanscore.version.summary import CardInput, CardLine
from loanscore_training.data.loans import Loans
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.binning import Binning, bin_column
from loanscore_training.recipes.bins import BAD, GOOD, Bins
from loanscore_training.recipes.calibration import Regression, calibrate, logistic_fit
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.recipe import Fitted, Recipe, search_space
from loanscore_training.recipes.study import Fold, Params, Study, Trial
from loanscore_training.settings import Settings

_RARER_LOANS_FOR_AN_INPUT = 10
"""The card keeps at most one input for each time that the rarer outcome has this many loans."""
_INPUTS_ALWAYS_ALLOWED = 3
_PRIOR_WEIGHT = 0.5
"""Weights are pulled towards this. It is less than 1, since the inputs partly repeat each other."""
_HALF_A_LOAN = 0.5
_LEAST_SPREAD = 1e-12


class Scorecard(Recipe):
    name = "scorecard"
    raw_is_a_share = False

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
        calls = [(fold, candidates, study.settings) for fold in study.inferred_folds]
        by_candidate = np.hstack(in_parallel(_held_out_log_odds, calls))
        return [
            study.trial_by_log_loss(params, log_odds)
            for params, log_odds in zip(candidates, by_candidate, strict=True)
        ]

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans = study.inferred
        trial = best[self.name]
        binnings = _bin_all(loans, trial.params["bins"], study.settings)
        evidence = _evidence(binnings, loans)
        regression = _regress(evidence, loans, trial.params["penalty"], study.settings)

        # The card will be served under this calibration. So the trees get the raw values that come
        # to whole points after it.
        calibration = calibrate(trial.raw, study.y, study.weight, share=False)
        scale = Scale(**study.settings.scale.model_dump())
        score_at_zero = scale.points(calibration.intercept)
        points_per_raw = scale.factor * calibration.slope

        base_score = round(score_at_zero + points_per_raw * regression.intercept)
        points_by_column = _whole_points(binnings, regression.weights, points_per_raw)
        points_by_column = _with_base_score(points_by_column, base_score)

        trees = []
        card = []
        for column, points in points_by_column.items():
            bins = binnings[column].bins
            raw_values = (points - score_at_zero / len(points_by_column)) / points_per_raw
            trees.append(bins.tree(column, raw_values))
            # The card shows the real loans, without any stand-ins for rejected applicants.
            card.append(_card_input(bins, points, study.loans, column))
        return Fitted(
            encoding=loans.encoding,
            scorer=compile_trees(trees, len(loans.columns)),
            bound=True,
            trees=tuple(trees),
            card=tuple(card),
        )


def _held_out_log_odds(fold: Fold, candidates: list[Params], settings: Settings) -> Floats:
    """Score a fold's held-out loans under each candidate, in the shape (candidates, loans)."""
    log_odds = np.empty((len(candidates), len(fold.held_out)))
    # Binning is the slow step, so candidates that have the same number of bins share it.
    for most_bins in {params["bins"] for params in candidates}:
        binnings = _bin_all(fold.training, most_bins, settings)
        training_evidence = _evidence(binnings, fold.training)
        held_out_evidence = _evidence(binnings, fold.held_out)
        for place, params in enumerate(candidates):
            if params["bins"] == most_bins:
                regression = _regress(training_evidence, fold.training, params["penalty"], settings)
                log_odds[place] = regression.log_odds(held_out_evidence)
    return log_odds


def _bin_all(loans: Loans, most_bins: int, settings: Settings) -> list[Binning]:
    return [bin_column(loans, column, most_bins, settings) for column in loans.columns]


def _evidence(binnings: list[Binning], loans: Loans) -> Floats:
    """Replace each value by its bin's weight of evidence, in the shape (loans, inputs)."""
    columns = [
        binning.evidence[binning.bins.of(values)]
        for binning, values in zip(binnings, loans.scored.T, strict=True)
    ]
    return np.column_stack(columns)


def _regress(evidence: Floats, loans: Loans, penalty: float, settings: Settings) -> Regression:
    """Weigh all inputs, choose those for the card, and weigh them again. The others get 0."""

    def fit(columns: Array) -> Regression:
        chosen_evidence = evidence[:, columns]
        return logistic_fit(
            chosen_evidence, loans.y, loans.weight, penalty=penalty, prior=_PRIOR_WEIGHT
        )

    column_count = evidence.shape[1]
    on_all = fit(np.arange(column_count))
    chosen = _choose_inputs(evidence, on_all.weights, loans, settings)
    on_chosen = fit(chosen)
    weights = np.zeros(column_count)
    weights[chosen] = on_chosen.weights
    return Regression(on_chosen.intercept, weights)


def _choose_inputs(evidence: Floats, weights: Floats, loans: Loans, settings: Settings) -> Array:
    """Choose the inputs whose bins the lender has set, then the strongest that repeat no other."""
    chosen = []
    for column, place_in_schema in enumerate(loans.columns):
        own_settings = settings.fields.get(loans.schema.names[place_in_schema])
        if own_settings and own_settings.bins is not None:
            chosen.append(column)

    supported_inputs = max(loans.rarer_count // _RARER_LOANS_FOR_AN_INPUT, _INPUTS_ALWAYS_ALLOWED)
    most_inputs = min(settings.scorecard.most_inputs, supported_inputs)

    centred = evidence - evidence.mean(axis=0)
    spreads = np.sqrt((centred**2).sum(axis=0))
    standardised = centred / np.maximum(spreads, _LEAST_SPREAD)
    correlations = standardised.T @ standardised
    are_alike = np.abs(correlations) > settings.scorecard.most_correlation

    strengths = weights * spreads
    for column in np.argsort(-strengths, kind="stable").tolist():
        if len(chosen) >= most_inputs:
            break
        if column not in chosen and not are_alike[column, chosen].any():
            chosen.append(column)
    return np.sort(chosen)


def _whole_points(
    binnings: list[Binning], weights: Floats, points_per_raw: float
) -> dict[int, Floats]:
    """Work out each bin's points, by column. An input whose points are all 0 is left out."""
    all_points = [
        np.rint(points_per_raw * weight * binning.evidence)
        for weight, binning in zip(weights, binnings, strict=True)
    ]
    by_column = {column: points for column, points in enumerate(all_points) if points.any()}
    # A card needs one input at least, to carry the base score.
    return by_column or {0: all_points[0]}


def _with_base_score(points_by_column: dict[int, Floats], base_score: int) -> dict[int, Floats]:
    """Spread the base score evenly over the inputs, so that their points are the whole score."""
    even_share, left_over = divmod(base_score, len(points_by_column))
    with_base = {}
    for place, (column, points) in enumerate(points_by_column.items()):
        own_share = even_share + 1 if place < left_over else even_share
        with_base[column] = points + own_share
    return with_base


def _card_input(bins: Bins, points: Floats, loans: Loans, column: int) -> CardInput:
    """Describe one input as the printed card does, with the figures of these loans."""
    values = loans.scored[:, column]
    rows_in_bin = np.bincount(bins.of(values), minlength=bins.count)
    outcomes = bins.outcomes(values, loans.y, loans.weight)

    # A bin that lacks an outcome gets half a loan of each, or its logarithm would be infinite.
    lacks_an_outcome = outcomes.min(axis=1, keepdims=True) == 0
    shares = np.where(lacks_an_outcome, outcomes + _HALF_A_LOAN, outcomes) / outcomes.sum(axis=0)
    share_of_good = shares[:, GOOD]
    share_of_bad = shares[:, BAD]
    evidence = np.where(rows_in_bin > 0, np.log(share_of_good / share_of_bad), 0.0)

    lines = []
    for number, label in enumerate(bins.labels()):
        rows = int(rows_in_bin[number])
        default_rate = float(outcomes[number, BAD] / outcomes[number].sum()) if rows else None
        line = CardLine(
            bin=label,
            loans=rows,
            default_rate=default_rate,
            weight_of_evidence=float(evidence[number]),
            points=int(points[number]),
        )
        lines.append(line)
    return CardInput(
        input=bins.field.name,
        information_value=float((share_of_good - share_of_bad) @ evidence),
        bins=bins.declared,
        lines=lines,
    )
