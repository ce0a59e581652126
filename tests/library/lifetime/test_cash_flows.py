"""The one calculation agrees with loans that are played out, a month at a time, by chance."""

import numpy as np
import pytest

from loanscore.lifetime.cash_flows import level_payment
from loanscore.lifetime.curve import Life, LifeCurve
from loanscore.lifetime.prospects import Costs, in_whole_months, prospects

COSTS = Costs(loss_given_default=0.6, funding_rate=0.04, cost=150)
AGES = np.arange(1, 41)
CURVE = LifeCurve(
    default=[[-5 + np.log(age) - age / 15, 1 - age / 100, 0.2, 0.0] for age in AGES],
    repayment=[[-5.0, -0.2, 0.0, age / 40] for age in AGES],
    oldest_age=40,
    usual_term=36,
)


def expected(life, probability, term, *, amount=10_000.0, rate=0.12):
    as_array = lambda value: np.full(len(probability), value, float)  # noqa: E731
    terms = {"amount": as_array(amount), "rate": as_array(rate), "term": as_array(term)}
    return prospects(life, np.array(probability), costs=COSTS, **terms)


@pytest.mark.parametrize("curve", [CURVE, None])
@pytest.mark.parametrize(("horizon", "term"), [(12, 60), (12, 12), (12, 6), (None, 48), (12, 1)])
def test_the_chance_of_default_by_the_horizon_is_the_served_probability(curve, horizon, term):
    probability = np.array([1e-6, 0.003, 0.08, 0.5, 0.97, 0.9999])
    chances = Life(curve, horizon).chances(probability, np.full(6, term))
    lasted = np.cumprod(1 - chances.default - chances.repayment, axis=1)
    defaults = chances.default * np.hstack([np.ones((6, 1)), lasted[:, :-1]])
    assert defaults[:, : horizon or term].sum(axis=1) == pytest.approx(probability, rel=1e-6)

    lifetime = expected(Life(curve, horizon), probability, term).lifetime_probability
    is_extended = horizon and term > horizon
    assert (
        (lifetime > probability)[:5].all()
        if is_extended
        else lifetime == pytest.approx(probability)
    )


@pytest.mark.parametrize(("probability", "term", "rate"), [(0.03, 60, 0.12), (0.3, 24, 0.0)])
def test_profit_and_loss_are_those_of_loans_played_out(probability, term, rate):
    life, loans, chance = Life(CURVE, 12), 400_000, np.random.default_rng(1)
    default, repayment = life.chances(np.array([probability]), np.array([term]))
    payment = 10_000 / sum((1 + rate / 12) ** -month for month in range(1, term + 1))
    made, lost, defaulted_at = np.full(loans, -150.0), np.zeros(loans), np.full(loans, np.inf)
    is_running, balance = np.ones(loans, bool), 10_000.0
    for month in range(term):
        draw = chance.random(loans)
        defaults = is_running & (draw < default[0, month])
        made -= is_running * balance * 0.04 / 12
        made += (is_running & ~defaults) * balance * rate / 12
        lost += defaults * 0.6 * balance
        defaulted_at[defaults] = month + 1
        is_running &= draw >= default[0, month] + repayment[0, month]
        balance = balance * (1 + rate / 12) - payment

    figures = expected(life, [probability], term, rate=rate)
    assert level_payment(*np.array([[10_000], [rate], [term]], float))[0] == pytest.approx(payment)
    assert figures.lifetime_probability[0] == pytest.approx(np.isfinite(defaulted_at).mean(), 0.02)
    assert figures.loss[0] == pytest.approx(lost.mean(), rel=0.02)
    assert figures.profit[0] == pytest.approx((made - lost).mean(), abs=10)
    for outcome in (0, 1):
        given = figures.profit_given(np.array([probability]), np.array([outcome]))
        assert given[0] == pytest.approx(
            (made - lost)[(defaulted_at <= 12) == outcome].mean(), abs=15
        )


def test_a_term_that_no_loan_could_have_gives_no_figures():
    terms = in_whole_months(np.array([0, -3, 9999, np.nan, 35.9]))
    ones = np.ones(5)
    figures = prospects(Life(None, 12), ones / 9, amount=ones, rate=ones, term=terms, costs=COSTS)
    assert np.isnan(figures.profit).tolist() == [True] * 4 + [False]
