"""Choose what is weighted of a series: its level, its change since booking, both or neither."""

from typing import Literal, NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.lifetime.economy import levels_and_changes
from loanscore.lifetime.series import Series
from loanscore.names import words
from loanscore.tape.rows import month_name
from loanscore_training.fitting.lifetime.regression import age_basis
from loanscore_training.fitting.lifetime.vintage_months import VintageMonths

_LEAST_COVERED = 0.5
_LARGEST_RATE = 30
_WORDS_FOR_AN_INDEX = {"index", "price", "prices", "hpi", "cpi"}
_WORDS_FOR_A_RATE = {"rate", "growth", "change", "inflation", "yoy"}
_LEAST_RANGE_OF_AN_INDEX = 0.05
_LEAST_RANGE_OF_A_RATE = 0.2
"""Both are shares of the series' own size."""
_LEAST_OF_ITS_OWN = 0.3
"""So much of a measure's standard deviation must be left, once age and trend are taken out."""
_LIKELY_EFFECT_OF_AN_INDEX = 3.0
"""A fall of 10% is thought to add about 0.3 to the log-odds, one way or the other."""


class Measure(NamedTuple):
    name: str
    history: Series
    in_logs: bool
    kind: Literal["level", "change"]
    likely_effect: float
    """Of one unit on the log-odds, as a standard deviation, before any loan is seen."""

    def values(self, months: VintageMonths) -> Floats:
        level, change = levels_and_changes(
            self.history, months.booked, months.age, in_logs=self.in_logs
        )
        return level if self.kind == "level" else change


class Declined(NamedTuple):
    why: str


def is_covered(months: VintageMonths, history: Series) -> Bools:
    return np.asarray((months.booked >= history.first_month) & (months.month <= history.last_month))


def measures_of(name: str, history: Series, months: VintageMonths) -> list[Measure] | Declined:
    covered = is_covered(months, history)
    if months.at_risk[covered].sum() < _LEAST_COVERED * months.at_risk.sum():
        return Declined(
            f"it runs from {month_name(history.first_month)} to {month_name(history.last_month)}, "
            f"and the loans from {month_name(months.booked.min())} to "
            f"{month_name(months.month.max())}"
        )
    months = months.take(covered)
    seen = history.at(np.unique(months.month))
    size, spread = np.abs(seen).mean(), np.ptp(seen)
    in_logs = _is_an_index(name, history)
    if spread <= size * (_LEAST_RANGE_OF_AN_INDEX if in_logs else _LEAST_RANGE_OF_A_RATE):
        return Declined(
            f"it hardly varied while the loans ran: from {seen.min():.4g} to {seen.max():.4g}"
        )

    if in_logs:
        # An index drifts for ever, so its level would stand for the date.
        measures = [Measure(name, history, in_logs, "change", _LIKELY_EFFECT_OF_AN_INDEX)]
    else:
        likely_effect = float(1 / max(size, spread))
        measures = [
            Measure(name, history, in_logs, "level", likely_effect),
            Measure(name, history, in_logs, "change", likely_effect / 2),
        ]
    telling = [one for one in measures if _moves_on_its_own(one.values(months), months)]
    return telling or Declined(
        "it moved so steadily that its effect cannot be told from that of a loan's age, or from a "
        "drift in your lending"
    )


def age_and_trend(months: VintageMonths) -> Floats:
    """A column for each knot of age, and a last one that rises steadily with the vintage."""
    trend = (months.booked - months.booked.mean()) / max(np.ptp(months.booked), 1)
    return np.column_stack([age_basis(months.age, int(months.age.max())), trend])


def _is_an_index(name: str, history: Series) -> bool:
    """Whether a series is a price or an index, of which only ratios mean anything."""
    in_name = set(words(name))
    if min(history.values) <= 0 or in_name & _WORDS_FOR_A_RATE:
        return False
    return bool(in_name & _WORDS_FOR_AN_INDEX or np.median(history.values) > _LARGEST_RATE)


def _moves_on_its_own(values: Floats, months: VintageMonths) -> bool:
    root = np.sqrt(months.at_risk)
    centred = root * (values - np.average(values, weights=months.at_risk))
    # The age itself is added, since straight lines between knots would not quite match it.
    others = root[:, None] * np.column_stack([age_and_trend(months), months.age])
    left = centred - others @ np.linalg.lstsq(others, centred)[0]
    rounding = 1e-9 * np.linalg.norm(root * values)
    return bool(np.linalg.norm(left) > _LEAST_OF_ITS_OWN * np.linalg.norm(centred) + rounding)
