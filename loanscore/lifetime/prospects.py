"""What new loans are expected to come to over their whole lives."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.lifetime.cash_flows import CashFlows, cash_flows
from loanscore.lifetime.curve import LONGEST_TERM, Life

_LOANS_AT_ONCE = 2048


class Costs(NamedTuple):
    loss_given_default: float
    funding_rate: float = 0.0
    """For a year."""
    cost: float = 0.0
    """Of making one loan."""


class Prospects(NamedTuple):
    """Each array has one entry for each loan. It is NaN where a figure that it needs is a gap."""

    lifetime_probability: Floats
    loss: Floats
    profit: Floats
    profit_if_bad: Floats
    """What is expected of a loan that is known to have defaulted within the horizon."""

    def profit_given(self, probability: Floats, outcome: Floats) -> Floats:
        """The profit to expect once each loan's outcome at the horizon is known, as 1 or 0."""
        profit_if_good = (self.profit - probability * self.profit_if_bad) / (1 - probability)
        return np.asarray(outcome * self.profit_if_bad + (1 - outcome) * profit_if_good)


def in_whole_months(term: Floats) -> Floats:
    """Terms as the curve takes them. One that no loan could have becomes a gap."""
    months = np.rint(term)
    return np.where((months >= 1) & (months <= LONGEST_TERM), months, np.nan)


def prospects(
    life: Life, probability: Floats, *, amount: Floats, rate: Floats, term: Floats, costs: Costs
) -> Prospects:
    """`term` is `in_whole_months`."""
    figures = np.full((len(Prospects._fields), len(probability)), np.nan)
    with_a_term = np.flatnonzero(~np.isnan(term))
    # The months of a million loans would not fit in memory.
    for start in range(0, len(with_a_term), _LOANS_AT_ONCE):
        rows = with_a_term[start : start + _LOANS_AT_ONCE]
        figures[:, rows] = _prospects(
            life, probability[rows], amount[rows], rate[rows], term[rows], costs
        )
    return Prospects(*figures)


def prospects_at_a_margin(
    life: Life,
    probability: Floats,
    *,
    amount: Floats,
    term: Floats,
    margin: float,
    costs: Costs,
) -> Prospects:
    """For loans with no rate: one earns `margin` of its amount if it never defaults.

    A margin is net of funding already. A term may be a gap.
    """
    lifetime = lifetime_probability(life, probability, term)
    lost = costs.loss_given_default * amount
    return Prospects(
        lifetime_probability=lifetime,
        loss=lifetime * lost,
        profit=(1 - lifetime) * margin * amount - lifetime * lost - costs.cost,
        profit_if_bad=-lost - costs.cost,
    )


def lifetime_probability(life: Life, probability: Floats, term: Floats) -> Floats:
    """The chance of a default at any age. Where a term is a gap, the usual one stands in."""
    if not life.horizon:
        return probability
    known_term = np.where(np.isnan(term), life.usual_term, term)
    ones = np.ones(len(probability))
    return prospects(
        life, probability, amount=ones, rate=0 * ones, term=known_term, costs=Costs(1.0)
    ).lifetime_probability


def _prospects(
    life: Life, probability: Floats, amount: Floats, rate: Floats, term: Floats, costs: Costs
) -> Prospects:
    flows = cash_flows(life.chances(probability, term), amount, rate, term)
    profits = flows.profits(rate, costs.funding_rate, costs.loss_given_default)
    is_judged = np.arange(flows.defaults.shape[1]) < life.months_judged(term)[:, None]
    if_it_defaults_then = _profit_by_month_of_default(flows, rate, costs)
    of_early_defaults = (flows.defaults * is_judged * if_it_defaults_then).sum(axis=1)
    return Prospects(
        lifetime_probability=probability + (flows.defaults * ~is_judged).sum(axis=1),
        loss=flows.losses(costs.loss_given_default).sum(axis=1),
        profit=profits.sum(axis=1) - costs.cost,
        profit_if_bad=of_early_defaults / probability - costs.cost,
    )


def _profit_by_month_of_default(flows: CashFlows, rate: Floats, costs: Costs) -> Floats:
    """What each loan would have made in all, if it defaulted in each of its months."""
    balance, never = flows.balance, np.zeros_like(flows.balance)
    paying = flows._replace(paying_balance=balance, defaulted_balance=never)
    defaulting = flows._replace(paying_balance=never, defaulted_balance=balance)
    when_paid, when_lost = (
        one.profits(rate, costs.funding_rate, costs.loss_given_default)
        for one in (paying, defaulting)
    )
    return np.asarray(when_paid.cumsum(axis=1) - when_paid + when_lost)
