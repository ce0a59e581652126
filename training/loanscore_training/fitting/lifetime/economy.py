"""Learn how series of the economy multiply the curve's odds.

A million loans that shared five years have still seen only sixty months. So each period, and each
vintage, is allowed a shock of its own that no series explains. The effects are then no surer than
the number of periods allows.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.lifetime.economy import Economy, Effect, Weights, levels_and_changes
from loanscore.lifetime.series import Series
from loanscore.messages import Option
from loanscore.version.summary import SeriesSummary
from loanscore_training.data.book import Book
from loanscore_training.fitting.lifetime.curve import FEWEST_ENDINGS
from loanscore_training.fitting.lifetime.learning import Lifetimes
from loanscore_training.fitting.lifetime.measures import (
    Declined,
    Measure,
    age_and_trend,
    is_covered,
    measures_of,
)
from loanscore_training.fitting.lifetime.regression import age_basis, penalised_logit, smoothness
from loanscore_training.fitting.lifetime.vintage_months import VintageMonths, vintage_months

_FEWEST_MONTHS = 24
_SHOCK_SIZES = (0.05, 0.1, 0.2, 0.4)
"""Standard deviations of the log-odds. The one that explains the endings best is used."""
_SHOCK_LEFT_AFTER_A_MONTH = 0.9
_SHORTEST_PERIOD = 3
_MOST_PERIODS = 30
_USUAL_MEASURES = 3
"""With more measures than this, each is thought to matter less."""
_ERRORS_IN_AN_INTERVAL = 1.96


class LearntEconomy(NamedTuple):
    economy: Economy | None
    series: list[SeriesSummary]


class _Effects(NamedTuple):
    """On one ending. `weights` and their standard `errors` have an entry for each measure."""

    weights: Floats
    errors: Floats
    centre: list[float]


def require_dated_lives(book: Book) -> None:
    if not book.whole_lives:
        raise InvalidSetting(
            Option("economy"),
            " needs to know when each loan ended. Give ",
            Option("months"),
            " or ",
            Option("history"),
            ", or train on a log that has a tape.",
        )
    if np.isnan(book.whole_lives.lives.booked).all():
        raise InvalidSetting(
            Option("economy"),
            " needs to know when each loan was made. Name that column with ",
            Option("date"),
            ".",
        )


def learn_economy(lifetimes: Lifetimes, series: Mapping[str, Series]) -> LearntEconomy:
    lives, kinds, curve = lifetimes.lives, lifetimes.kinds, lifetimes.life.curve
    if lives is None or kinds is None or curve is None:
        return _none_of(series, {}, Declined("there is no curve for it to multiply"))
    if np.isnan(lives.booked[lives.defaulted]).all():
        return _none_of(series, {}, Declined("no loan that defaulted has a date"))
    defaults, repayments = vintage_months(lifetimes.life, lives, kinds)
    found = {name: measures_of(name, history, defaults) for name, history in series.items()}
    declined = {name: one for name, one in found.items() if isinstance(one, Declined)}
    measures = [each for one in found.values() if not isinstance(one, Declined) for each in one]
    for measure in measures:
        defaults = defaults.take(is_covered(defaults, measure.history))
        repayments = repayments.take(is_covered(repayments, measure.history))

    month_count, default_count = len(np.unique(defaults.month)), defaults.endings.sum()
    if not measures or month_count < _FEWEST_MONTHS or default_count < FEWEST_ENDINGS:
        why = (
            f"the series and the loans share {month_count} months with {default_count:,.0f} "
            f"defaults, and it takes {_FEWEST_MONTHS} months and {FEWEST_ENDINGS} defaults"
        )
        return _none_of(series, declined, Declined(why))

    on_default = _effects(measures, defaults, curve.oldest_age)
    on_repayment = _effects(measures, repayments, curve.oldest_age)
    economy = Economy(
        effects={
            name: _effect(name, measures, defaults, on_default, on_repayment)
            for name in series
            if name not in declined
        },
        default_centre=on_default.centre,
        repayment_centre=on_repayment.centre,
    )
    summaries = [
        _not_fitted(name, declined[name])
        if name in declined
        else _fitted(name, measures, on_default)
        for name in series
    ]
    return LearntEconomy(economy, summaries)


def _effects(measures: list[Measure], months: VintageMonths, oldest_age: int) -> _Effects:
    count = len(measures)
    if months.endings.sum() < FEWEST_ENDINGS:
        return _Effects(weights=np.zeros(count), errors=np.full(count, np.inf), centre=[0.0])
    values = np.column_stack([measure.values(months) for measure in measures])
    means = np.average(values, axis=0, weights=months.at_risk)
    values -= means
    likely_effects = np.array([measure.likely_effect for measure in measures])
    likely_effects /= np.sqrt(max(count / _USUAL_MEASURES, 1))

    # The plain curve has taken up whatever the economy did at each age, so age is fitted anew.
    steady = age_and_trend(months)
    of_periods, period_penalty = _shocks(months.month)
    of_vintages, vintage_penalty = _shocks(months.booked)
    design = np.column_stack([values, steady, of_periods, of_vintages])
    estimates = [
        penalised_logit(
            design,
            offset=months.plain_log_odds,
            endings=months.endings,
            at_risk=months.at_risk,
            penalty=block_diag(
                np.diag(likely_effects**-2),
                _age_penalty(steady.shape[1] - 1),
                1.0,
                period_penalty / size**2,
                vintage_penalty / size**2,
            ),
        )
        for size in _SHOCK_SIZES
    ]
    best = max(estimates, key=lambda estimate: estimate.evidence)
    weights = best.weights[:count]
    errors = np.sqrt(np.diag(np.linalg.inv(best.information))[:count])
    centre = weights @ means - _left_to_age(months, values @ weights, oldest_age)
    return _Effects(weights=weights, errors=errors, centre=centre.tolist())


def _age_penalty(knots: int) -> Floats:
    return smoothness(knots, level=2, slope=0.2, bend=0.05)


def _shocks(month: Array) -> tuple[Floats, Floats]:
    """A column for each period, and the penalty on shocks of size 1 that fade slowly."""
    length = max(_SHORTEST_PERIOD, np.ceil((np.ptp(month) + 1) / _MOST_PERIODS))
    starts, period = np.unique(month // length * length, return_inverse=True)
    correlation = _SHOCK_LEFT_AFTER_A_MONTH ** np.abs(starts[:, None] - starts)
    return np.eye(len(starts))[period], np.linalg.inv(correlation)


def _left_to_age(months: VintageMonths, effect: Floats, oldest_age: int) -> Floats:
    """What each age must add to the log-odds, for the training years to get their own endings."""
    basis = age_basis(months.age, oldest_age)
    estimate = penalised_logit(
        basis,
        offset=months.plain_log_odds + effect,
        endings=months.endings,
        at_risk=months.at_risk,
        penalty=_age_penalty(basis.shape[1]),
    )
    return np.asarray(age_basis(np.arange(1, oldest_age + 1), oldest_age) @ estimate.weights)


def _effect(
    name: str,
    measures: list[Measure],
    months: VintageMonths,
    on_default: _Effects,
    on_repayment: _Effects,
) -> Effect:
    own = {place: measure for place, measure in enumerate(measures) if measure.name == name}

    def weights(effects: _Effects) -> Weights:
        return Weights(**{one.kind: float(effects.weights[place]) for place, one in own.items()})

    first = next(iter(own.values()))
    level, change = levels_and_changes(
        first.history, months.booked, months.age, in_logs=first.in_logs
    )
    return Effect(
        history=first.history,
        in_logs=first.in_logs,
        default=weights(on_default),
        repayment=weights(on_repayment),
        levels_seen=(float(level.min()), float(level.max())),
        changes_seen=(float(change.min()), float(change.max())),
    )


def _fitted(name: str, measures: list[Measure], effects: _Effects) -> SeriesSummary:
    clauses = [
        _in_words(measure, weight, error)
        for measure, weight, error in zip(measures, effects.weights, effects.errors, strict=True)
        if measure.name == name
    ]
    account = f"{name} multiplies the odds of default {', and '.join(clauses)}."
    return SeriesSummary(name=name, fitted=True, account=account)


def _in_words(measure: Measure, weight: float, error: float) -> str:
    if measure.in_logs:
        step, when = np.log(0.9), "after a fall of 10% since booking"
    else:
        # The step is a power of ten that suits the series, such as 1 for 5.2 and 0.01 for 0.052.
        step = 10 ** np.floor(np.log10(np.abs(measure.history.values).mean()))
        since = "in its level" if measure.kind == "level" else "since booking"
        when = f"for each rise of {step:g} {since}"
    margin = _ERRORS_IN_AN_INTERVAL * error * abs(step)
    least, best, most = np.exp(weight * step + np.array([-margin, 0, margin]))
    return f"by {best:.2f} ({least:.2f} to {most:.2f}) {when}"


def _not_fitted(name: str, declined: Declined) -> SeriesSummary:
    return SeriesSummary(
        name=name, fitted=False, account=f"{name} is not fitted, since {declined.why}."
    )


def _none_of(
    series: Mapping[str, Series], declined: Mapping[str, Declined], otherwise: Declined
) -> LearntEconomy:
    summaries = [_not_fitted(name, declined.get(name, otherwise)) for name in series]
    return LearntEconomy(None, summaries)
