"""What is known of each loan's outcome, and how many loans it stands for."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.horizon import outcome_within
from loanscore.messages import Option
from loanscore.names import find_column, match_names
from loanscore.schema.fields import Field
from loanscore.statistics import or_ones
from loanscore.strategy.loan_terms import months_in_a_period_of
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.version.audit_summary import DroppedRows
from loanscore.version.settings import FieldSettings
from loanscore_training.data.recognition import recognise
from loanscore_training.data.statuses import Stage, stage_of
from loanscore_training.data.target import Meanings, open_values, outcomes, require_no_default_among
from loanscore_training.settings import Settings

_FEWEST_SEASONED = 0.02
"""At least this share of the loans must have been watched up to the horizon."""
_FEWEST_MARKED_OPEN = 0.1
"""A table marks its open loans if it marks this share of the young loans that have not defaulted.
Fewer may be no more than missing outcomes."""
_MOST_LISTED = 8
_NEARLY_ZERO = 1e-300


@dataclass(frozen=True, kw_only=True)
class Observed:
    """Each array has one entry for each loan of a table, whether it is open or closed."""

    outcome: Floats
    """1 for a default, 0 for a good loan, and NaN where it is not known."""
    sampled: Floats | None
    """The lender's weights."""
    months: Floats | None
    """The months until the outcome was known, or until a loan that is too young was last seen."""

    @property
    def closed(self) -> Bools:
        return ~np.isnan(self.outcome)

    def take(self, rows: Array) -> "Observed":
        return Observed(
            outcome=self.outcome[rows],
            sampled=None if self.sampled is None else self.sampled[rows],
            months=None if self.months is None else self.months[rows],
        )

    def dropped(self, settings: Settings, unnamed: Counter[str]) -> DroppedRows:
        """Describe the open loans. `unnamed` are the values that are neither bad nor good."""
        why = "They are still open: neither bad nor good."
        taken_as_open = unnamed.most_common()
        if settings.horizon:
            why = (
                f"They have not been seen for {settings.horizon:g} months. Similar loans that were "
                "seen for that long count for more, in their place."
            )
            taken_as_open = [
                (value, count)
                for value, count in taken_as_open
                if stage_of(value) is not Stage.REPAID
            ]
        if taken_as_open:
            listed = [f"{value!r} ({count:,})" for value, count in taken_as_open[:_MOST_LISTED]]
            why += f" These outcomes are taken to mean an open loan: {', '.join(listed)}."
        return DroppedRows(int((~self.closed).sum()), why)

    def weights(self, settings: Settings) -> Floats | None:
        """How many loans each closed loan stands for, or None if each stands for itself."""
        if self.sampled is None and self.months is None and not settings.base_rate:
            return None
        weight = or_ones(self.sampled, len(self.outcome))
        if self.months is not None:
            horizon = settings.horizon or 0
            weight = weight / _chance_of_being_seen(self.months, ~self.closed, weight, horizon)
        weight = weight[self.closed]
        if settings.base_rate:
            is_bad = self.outcome[self.closed] == 1
            weight = _at_base_rate(weight, is_bad, settings.base_rate)
        return np.asarray(weight)


class Endings(NamedTuple):
    """What became of each loan at any age, whatever the horizon."""

    seen_for: Floats
    defaulted: Bools
    repaid: Bools


def observe(sheet: Sheet, settings: Settings, meanings: Meanings) -> Observed:
    """Read a table's outcomes. If it lacks the column of weights or of months, it needs none."""
    names = sheet.table.column_names
    target = sheet.column(find_column(settings.target, names, Option("target")))
    outcome = outcomes(target, meanings)
    wanted = [name for name in (settings.weight, settings.months) if name]
    found = match_names(wanted, names)

    sampled = None
    if settings.weight in found:
        is_closed = ~np.isnan(outcome)
        _, sampled = _numbers(sheet, found[settings.weight], Option("weight"), needed=is_closed)

    months = None
    if settings.months in found and settings.horizon:
        seen_for, defaulted, repaid = read_endings(sheet, settings, meanings)
        outcome = outcome_within(
            settings.horizon, seen_for=seen_for, defaulted=defaulted, repaid=repaid
        )
        months = np.minimum(seen_for, settings.horizon)

    if sampled is not None:
        outcome = np.where(sampled > 0, outcome, np.nan)
    return Observed(outcome=outcome, sampled=sampled, months=months)


def read_endings(sheet: Sheet, settings: Settings, meanings: Meanings) -> Endings:
    """Read the target and the months together. The table must have both."""
    assert settings.months
    assert settings.horizon
    names = sheet.table.column_names
    target = sheet.column(find_column(settings.target, names, Option("target")))
    outcome = outcomes(target, meanings)
    require_no_default_among(open_values(target, meanings))
    months_column = find_column(settings.months, names, Option("months"))
    every_loan = np.ones(len(sheet), bool)
    field, periods = _numbers(sheet, months_column, Option("months"), needed=every_loan)
    seen_for = periods * months_in_a_period_of(field)

    # Of a target with two values, the second is good even if the lender did not name it.
    good_was_named = bool(settings.good) or len(meanings.good) > 1
    is_young = seen_for < settings.horizon
    repaid = _repaid(target, outcome, is_young=is_young, good_was_named=good_was_named)
    return Endings(seen_for=seen_for, defaulted=outcome == 1, repaid=repaid)


def defaulted_by(observed: Observed, marks: list[float]) -> list[float | None]:
    """The share of loans that had defaulted by each month, or None if none was seen that long."""
    assert observed.months is not None
    weight = or_ones(observed.sampled, len(observed.outcome))
    # A loan that was repaid early cannot default, and so stays among those that have not.
    leaves_at = np.where(observed.outcome == 0, np.inf, observed.months)
    months, month_of_loan = np.unique(leaves_at, return_inverse=True)
    at_risk = _from_here_on(np.bincount(month_of_loan, weight))
    defaults = np.bincount(month_of_loan, weight * (observed.outcome == 1))
    hazard = defaults / np.maximum(at_risk, _NEARLY_ZERO)
    longest_seen = observed.months[observed.outcome != 1].max(initial=0)

    shares: list[float | None] = []
    for mark in marks:
        surviving = np.prod(1 - hazard[months <= mark])
        shares.append(float(1 - surviving) if mark <= longest_seen else None)
    return shares


def _repaid(target: Column, outcome: Floats, *, is_young: Bools, good_was_named: bool) -> Bools:
    """The loans that are known to have ended well, and so can no longer default."""
    statuses, positions = target.distinct
    stages = np.array([stage_of(status or "") for status in statuses])
    stages[stages == Stage.PERHAPS_ENDED] = Stage.CLOSED if good_was_named else Stage.UNSAID
    stages = stages[positions]

    is_good = outcome == 0
    is_not_bad = outcome != 1
    repaid = (stages == Stage.REPAID) & is_not_bad
    repaid |= (stages == Stage.CLOSED) & is_good

    # A 0 or a "good" may be a running loan's, unless the table marks running loans in another way.
    # It may mark them only while they are young, so the older loans are asked on their own.
    for of_an_age in (is_young, ~is_young):
        only_called_good = (stages == Stage.UNSAID) & is_good & of_an_age
        in_question = ~repaid & is_not_bad & of_an_age
        marked_open = in_question & ~only_called_good
        if marked_open.sum() >= _FEWEST_MARKED_OPEN * in_question.sum():
            repaid |= only_called_good
    return np.asarray(repaid)


def _numbers(sheet: Sheet, name: str, option: Option, *, needed: Bools) -> tuple[Field, Floats]:
    """Read a column of weights or of durations, with the field that says how it is written."""
    (column,) = recognise(sheet, [name], {name: FieldSettings(kind="number")})
    is_valid = column.values >= 0
    faults = np.flatnonzero(needed & ~is_valid)
    if len(faults):
        raise InvalidSetting(
            option,
            f": {name} must be a number of 0 or more for every loan. It is not in "
            f"{len(faults):,} rows, the first at {sheet.place(int(faults[0]))}.",
        )
    return column.field, np.nan_to_num(column.values)


def _at_base_rate(weight: Floats, is_bad: Bools, rate: float) -> Floats:
    """Scale the weights of the good loans, so that the default rate becomes `rate`."""
    if is_bad.all() or not is_bad.any():
        return weight
    sampled_odds = weight[is_bad].sum() / weight[~is_bad].sum()
    factor = sampled_odds * (1 - rate) / rate
    return np.where(is_bad, weight, weight * factor)


def _chance_of_being_seen(
    seen_for: Floats, is_young: Bools, weight: Floats, horizon: float
) -> Floats:
    """The chance that a loan is watched for as long as each one was: Kaplan and Meier's estimate.

    Of a default and a last sighting in the same month, the default comes first.
    """
    months, month_of_loan = np.unique(seen_for, return_inverse=True)
    leaving = np.bincount(month_of_loan, weight)
    lost_from_sight = np.bincount(month_of_loan, weight * is_young)
    at_risk = _from_here_on(leaving) - leaving + lost_from_sight
    seen_after = np.cumprod(1 - lost_from_sight / np.maximum(at_risk, _NEARLY_ZERO))
    seen_until = np.append(1, seen_after[:-1])

    seen_to_the_horizon = seen_after[-1] if months[-1] < horizon else seen_until[-1]
    if seen_to_the_horizon < _FEWEST_SEASONED:
        raise UnusableData(
            f"Hardly any loan has been seen for {horizon:g} months. Shorten ",
            Option("horizon"),
            ".",
        )
    return np.asarray(seen_until[month_of_loan])


def _from_here_on(counts: Array) -> Floats:
    """The sum of each entry and all those after it."""
    return np.asarray(counts[::-1].cumsum()[::-1])
