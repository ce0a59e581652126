"""Figures by which to choose a cutoff and prices: profit against cutoff, and break-even rates."""

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Bools, Floats
from loanscore.offline.known import Known
from loanscore.offline.money import Money
from loanscore.offline.rerun import Rerun

_SHARES_SHOWN = np.linspace(0.1, 1, 10)
_MOVED_BY_THE_CUTOFF = ("CUTOFF", "REVIEW_BAND")
_MOST_LOANS_OF_A_GRADE = 5000
"""A break-even rate is found on an even sample, since each try works every loan out again."""
_HIGHEST_RATE = 10.0
_MOST_TRIES = 20


class AtCutoff(TypedDict):
    cutoff: float
    approval_rate: float
    expected_profit: float
    profit: float | None
    """On the approved loans whose outcome is known."""
    is_best: bool


def profit_by_cutoff(
    side: Rerun, known: Known, expected_profit: Floats, known_profit: Floats
) -> list[AtCutoff]:
    """The strategy at its own cutoff, at the best one and at others, with no review band or offer.

    The two arrays have the profit of each application's loan. It is empty if none is known.
    """
    findings = side.decider.judge.policy.findings
    others = [place for place, one in enumerate(findings) if one.code not in _MOVED_BY_THE_CUTOFF]
    rows = np.flatnonzero(~side.found[others].any(axis=0) & ~np.isnan(expected_profit))
    if not len(rows):
        return []
    rows = rows[side.probability[rows].argsort()]
    probability = side.probability[rows]

    def running_total(values: Floats, weight: Floats = known.weight) -> Floats:
        """Place n has the total of the n safest applications."""
        return np.append(0, (weight[rows] * np.nan_to_num(values[rows])).cumsum())

    approved = running_total(np.ones(len(known.y))) / known.weight.sum()
    expected = running_total(expected_profit)
    realised = running_total(known_profit, known.outcome_weight)
    outcomes = running_total(known.has_outcome.astype(float))

    # A cutoff lies between two probabilities, so that it parts no applications that tie.
    levels = np.unique(probability)
    possible = (np.append(0, levels) + np.append(levels, 1)) / 2
    best = float(possible[expected[probability.searchsorted(possible)].argmax()])
    shown = {float(f"{level:.2g}") for level in np.quantile(levels, _SHARES_SHOWN)} - {1.0}
    lines = []
    for cutoff in sorted({*shown, best, side.decider.strategy.cutoff}):
        count = probability.searchsorted(cutoff)
        line = AtCutoff(
            cutoff=cutoff,
            approval_rate=float(approved[count]),
            expected_profit=float(expected[count]),
            profit=float(realised[count]) if outcomes[count] else None,
            is_best=cutoff == best,
        )
        lines.append(line)
    return lines


def break_even_rate(money: Money, known: Known, among: Bools) -> float | None:
    """The rate at which these applications' loans would together be expected to make nothing."""
    rows = np.flatnonzero(among)
    if not money.is_known or not len(rows):
        return None
    rows = rows[:: 1 + len(rows) // _MOST_LOANS_OF_A_GRADE]
    loans = money.as_asked.take(rows)

    def profit_at(rate: float) -> float:
        priced = loans._replace(rate=np.full(len(rows), rate))
        return float(money.at_their_rates(priced).profit @ known.weight[rows])

    # Profit rises with the rate almost in a straight line, so the secant method needs few tries.
    rates = [0.0, 0.2]
    profits = [profit_at(rate) for rate in rates]
    for _ in range(_MOST_TRIES):
        slope = (profits[-1] - profits[-2]) / (rates[-1] - rates[-2])
        if not slope > 0:
            break
        rates.append(rates[-1] - profits[-1] / slope)
        if abs(rates[-1] - rates[-2]) < 1e-7:
            return max(rates[-1], 0.0)
        if rates[-1] > _HIGHEST_RATE:
            break
        profits.append(profit_at(rates[-1]))
    return None
