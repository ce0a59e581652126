"""Whether loans that are old enough to judge default as their models said they would.

Every version with such loans is judged, because under monthly retraining the live one has none yet.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from scipy import special

from loanscore.errors import LoanscoreError
from loanscore.statistics import Estimate, auc, auc_of_counts, jeffreys
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, Strategy
from loanscore.values.dates import iso_date
from loanscore.version.baseline import Baseline
from loanscore_app.log.loans.maturity import Maturity
from loanscore_app.monitoring.figures import (
    Alarm,
    BandRate,
    DefaultRate,
    ModelOutcomes,
    PeriodRate,
    Ranking,
)
from loanscore_app.monitoring.mature_loans import LoanTotals, Matured, matured
from loanscore_app.monitoring.periods import period_start

FALSE_ALARMS = 0.001
"""The chance of a false alarm about a sound model's default rates, and again about its AUC."""
MATERIAL = 1.25
"""With enough loans any error is significant. An alarm needs this many times the predicted rate."""
MATERIAL_IN_BAND = 1.5
MATERIAL_AUC = 0.05
"""An alarm needs the AUC to have fallen by this much."""
BAND = 20
"""The width of a band of scores, in points."""

_RECENT_PERIODS = 2
"""Only this many of the latest periods can raise an alarm."""
_LEAST_DEFAULTS_FOR_A_RATE = 5
_LEAST_DEFAULTS_FOR_AN_AUC = 10
_LEAST_ERROR = 1e-9

_LoadBaseline = Callable[[str], Baseline]


def performance(
    connection: sa.Connection, baseline: _LoadBaseline, period: str, maturity: Maturity
) -> list[ModelOutcomes]:
    """Judge each model that has mature loans. `baseline` loads a version's baseline by its name."""
    return [_judge_model(loans, baseline, period) for loans in matured(connection, maturity)]


def performance_alarms(models: list[ModelOutcomes]) -> list[Alarm]:
    alarms = []
    for model in models:
        if alarm := _default_rate_alarm(model):
            alarms.append(alarm)
        if model["auc_alarm"]:
            alarms.append(_ranking_alarm(model))
    return alarms


def _judge_model(loans: Matured, baseline: _LoadBaseline, period: str) -> ModelOutcomes:
    bands = _in_bands(loans.by_score)
    # The chance of a false alarm is shared among the bands, the recent periods and the whole.
    test_count = len(bands) + _RECENT_PERIODS + 1
    significance = FALSE_ALARMS / test_count

    band_rates: list[BandRate] = [
        {
            "scores": [lowest, lowest + BAND - 1],
            **_default_rate(totals, material=MATERIAL_IN_BAND, significance=significance),
        }
        for lowest, totals in bands.items()
    ]
    period_rates: list[PeriodRate] = [
        {
            "start": iso_date(start),
            **_default_rate(totals, material=MATERIAL, significance=significance),
        }
        for start, totals in _in_periods(loans.by_day, period).items()
    ]
    return {
        "version": loans.version,
        "model": loans.model,
        **_default_rate(loans.by_score, material=MATERIAL, significance=significance),
        **_ranking(loans, baseline),
        "bands": band_rates,
        "periods": period_rates,
    }


def _in_bands(by_score: LoanTotals) -> dict[int, LoanTotals]:
    """The totals of each band, under the band's lowest score."""
    band_of_score = by_score.key // BAND * BAND
    return {int(band): by_score.take(band_of_score == band) for band in np.unique(band_of_score)}


def _in_periods(by_day: LoanTotals, period: str) -> dict[int, LoanTotals]:
    """The totals of each period, under the period's first day."""
    start_of_day = np.array([period_start(int(day), period) for day in by_day.key])
    return {int(start): by_day.take(start_of_day == start) for start in np.unique(start_of_day)}


def _default_rate(totals: LoanTotals, *, material: float, significance: float) -> DefaultRate:
    """Test whether some loans defaulted more often than was predicted."""
    by_group = np.column_stack([totals.loans, totals.defaults, totals.predicted_defaults])
    loans, defaults, predicted_defaults = by_group.sum(axis=0).tolist()
    predicted_rate = predicted_defaults / loans
    p_value = jeffreys(predicted_rate, defaults, loans)
    is_material = defaults >= max(material * predicted_defaults, _LEAST_DEFAULTS_FOR_A_RATE)
    return {
        "loans": int(loans),
        "defaults": int(defaults),
        "observed_rate": defaults / loans,
        "predicted_rate": predicted_rate,
        "jeffreys_p": p_value,
        "alarm": p_value < significance and is_material,
    }


class _TestRanking(NamedTuple):
    auc: Estimate
    defaults: int


def _ranking(loans: Matured, baseline: _LoadBaseline) -> Ranking:
    """The live AUC, beside that of the test rows which the same cutoff would have approved."""
    ranking: Ranking = {
        "auc": None,
        "auc_interval": None,
        "test_auc": None,
        "auc_p": None,
        "auc_alarm": False,
    }
    safest_first = loans.by_score.take(np.argsort(-loans.by_score.key))
    bad = safest_first.defaults
    good = safest_first.loans - bad
    if not bad.any() or not good.any():
        return ranking

    live = auc_of_counts(bad, good)
    ranking["auc"] = live.value
    if min(bad.sum(), good.sum()) >= _LEAST_DEFAULTS_FOR_AN_AUC:
        ranking["auc_interval"] = np.clip(live.interval, 0, 1).tolist()

    try:
        test_rows = baseline(loans.version)
    except LoanscoreError:
        # The version has been deleted, or is damaged.
        return ranking
    mean_cutoff = float(safest_first.cutoffs.sum() / safest_first.loans.sum())
    test = _ranking_of_approved(test_rows, loans.model, mean_cutoff)
    if test is None:
        return ranking

    drop = test.auc.value - live.value
    error_of_drop = max(math.hypot(live.error, test.auc.error), _LEAST_ERROR)
    p_value = float(special.ndtr(-drop / error_of_drop))
    has_enough_defaults = min(bad.sum(), test.defaults) >= _LEAST_DEFAULTS_FOR_AN_AUC
    is_alarming = has_enough_defaults and p_value < FALSE_ALARMS and drop >= MATERIAL_AUC
    ranking["test_auc"] = test.auc.value
    ranking["auc_p"] = p_value
    ranking["auc_alarm"] = bool(is_alarming)
    return ranking


def _ranking_of_approved(test_rows: Baseline, model: str, cutoff: float) -> _TestRanking | None:
    """How a model ranked the test rows that pass a cutoff, if those rows have both outcomes."""
    risk = test_rows.probabilities[model]
    decisions = decide_by_risk(Strategy(cutoff), risk, test_rows.referred, worst=risk)
    approved = decisions == APPROVE
    outcomes = test_rows.outcomes[approved]
    if outcomes.all() or not outcomes.any():
        return None
    weights = None if test_rows.weights is None else test_rows.weights[approved]
    return _TestRanking(auc=auc(outcomes, risk[approved], weights), defaults=outcomes.sum())


def _rates_that_can_alarm(model: ModelOutcomes) -> Iterator[tuple[str, DefaultRate]]:
    """Each of these rates, after words that say which loans it is of. The broadest come first."""
    yield "in all", model
    for period in reversed(model["periods"][-_RECENT_PERIODS:]):
        yield f"in the period from {period['start']}", period
    for band in model["bands"]:
        lowest, highest = band["scores"]
        yield f"with scores from {lowest} to {highest}", band


def _default_rate_alarm(model: ModelOutcomes) -> Alarm | None:
    """A model gets at most one such alarm, about the first of its rates that is too high."""
    for which_loans, rate in _rates_that_can_alarm(model):
        if not rate["alarm"]:
            continue
        detail = (
            f"Of {rate['loans']:,} loans {which_loans}, {rate['observed_rate']:.1%} defaulted, "
            f"against {rate['predicted_rate']:.1%} predicted by version {model['version']}."
        )
        return Alarm(
            kind="default_rate", subject=_subject(model), version=model["version"], detail=detail
        )
    return None


def _ranking_alarm(model: ModelOutcomes) -> Alarm:
    detail = (
        f"The AUC is {model['auc']:.3f}, against {model['test_auc']:.3f} on like test rows, "
        f"under version {model['version']}."
    )
    return Alarm(kind="ranking", subject=_subject(model), version=model["version"], detail=detail)


def _subject(model: ModelOutcomes) -> str:
    return f"{model['version']} {model['model']}"
