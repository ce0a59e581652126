"""What is known of each loan's outcome, and how many loans it stands for."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.horizon import outcome_within
from loanscore.names import find_column, match_names
from loanscore.statistics import or_ones
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.numbers import DAYS_IN
from loanscore.version.summary import DroppedRows
from loanscore_training.data.recognition import recognise
from loanscore_training.data.statuses import Stage, stage_of
from loanscore_training.data.target import open_values, outcomes, require_no_default_among
from loanscore_training.settings import FieldSettings, Settings

Meanings = tuple[frozenset[str], frozenset[str]]
"""The target's bad values, and its good ones."""
_FEWEST_SEASONED = 0.02
_FEWEST_MARKED_OPEN = 0.1
"""Of the young loans that have not defaulted. Fewer may be no more than missing outcomes."""


@dataclass(frozen=True)
class Observed:
    outcome: Floats
    """1 for a default, 0 for a good loan, and NaN where it is not known."""
    sampled: Floats | None = None
    """The lender's weights."""
    months: Floats | None = None
    """Until the outcome was known, or until a loan that is still too young was last seen."""

    @property
    def closed(self) -> Bools:
        return ~np.isnan(self.outcome)

    def take(self, rows: Array) -> "Observed":
        parts = (None if part is None else part[rows] for part in (self.sampled, self.months))
        return Observed(self.outcome[rows], *parts)

    def dropped(self, settings: Settings, values: Counter[str]) -> DroppedRows:
        why = "They are still open: neither bad nor good."
        if settings.horizon:
            why = (
                f"They have not been seen for {settings.horizon:g} months. Like loans that have "
                "are weighted up to stand for them."
            )
            values = Counter({v: n for v, n in values.items() if stage_of(v) is not Stage.REPAID})
        if values:
            listed = ", ".join(f"{value!r} ({count:,})" for value, count in values.most_common(8))
            why += f" These outcomes are taken to mean an open loan: {listed}."
        return DroppedRows(int((~self.closed).sum()), why)

    def weights(self, settings: Settings) -> Floats | None:
        """Of the closed loans."""
        if self.sampled is None and self.months is None and not settings.base_rate:
            return None
        weight, closed = or_ones(self.sampled, len(self.outcome)), self.closed
        if self.months is not None:
            weight = weight / _still_seen(self.months, ~closed, weight, settings)
        weight, bad = weight[closed], self.outcome[closed] == 1
        if (rate := settings.base_rate) and 0 < bad.sum() < len(bad):
            more_good = weight[bad].sum() / weight[~bad].sum() * (1 - rate) / rate
            weight = np.where(bad, weight, weight * more_good)
        return np.asarray(weight)


def observe(sheet: Sheet, settings: Settings, meanings: Meanings) -> Observed:
    """A table without the column of weights or of months is taken to need none."""
    names = sheet.table.column_names
    target = sheet.column(find_column(settings.target, names, "--target"))
    outcome = outcomes(target, *meanings)
    found = match_names(list(filter(None, [settings.weight, settings.months])), names)
    sampled = months = None
    if settings.weight in found:
        sampled = _numbers(sheet, found[settings.weight], "--weight", np.isnan(outcome))
    if settings.months in found and settings.horizon:
        require_no_default_among(open_values(target, meanings[0] | meanings[1]))
        months = _numbers(sheet, found[settings.months], "--months", np.zeros(len(sheet), bool))
        # Of a target with two values, the second is good even if the lender did not name it.
        good_was_named = bool(settings.good) or len(meanings[1]) > 1
        young = months < settings.horizon
        repaid = _repaid(target, outcome, young=young, good_was_named=good_was_named)
        outcome = outcome_within(
            settings.horizon, seen_for=months, defaulted=outcome == 1, repaid=repaid
        )
        months = np.minimum(months, settings.horizon)
    if sampled is not None:
        outcome = np.where(sampled > 0, outcome, np.nan)
    return Observed(outcome, sampled, months)


def _repaid(target: Column, outcome: Floats, *, young: Bools, good_was_named: bool) -> Bools:
    """The loans that are known to have ended well, and so can no longer default."""
    statuses, positions = target.distinct
    stages = np.array([stage_of(status or "") for status in statuses])[positions]
    stages[stages == Stage.PERHAPS_ENDED] = Stage.CLOSED if good_was_named else Stage.UNSAID
    good, unnamed = outcome == 0, np.isnan(outcome)
    repaid = (stages == Stage.REPAID) & (good | unnamed)
    repaid |= (stages == Stage.CLOSED) & good
    # A 0 or a "good" may be a running loan's, unless the table marks running loans in another way.
    called_good = (stages == Stage.UNSAID) & good & young
    marked_open = ~repaid & ~called_good & (outcome != 1) & young
    if marked_open.sum() >= _FEWEST_MARKED_OPEN * (marked_open | called_good).sum():
        repaid |= called_good
    return np.asarray(repaid)


def _numbers(sheet: Sheet, name: str, option: str, optional: Bools) -> Floats:
    (column,) = recognise(sheet, [name], {name: FieldSettings(kind="number")})
    values = column.values
    if len(faults := np.flatnonzero(~(values >= 0) & ~optional)):
        raise InvalidSetting(
            f"{option}: {name} must be a number of 0 or more for every loan. It is not in "
            f"{len(faults):,} rows, the first at {sheet.place(int(faults[0]))}."
        )
    unit = getattr(column.field, "unit", "")
    return np.nan_to_num(values) * (DAYS_IN[unit] / DAYS_IN["months"] if unit in DAYS_IN else 1)


def _still_seen(months: Floats, young: Bools, weight: Floats, settings: Settings) -> Floats:
    """The chance that a loan is watched for as long as each one was: Kaplan and Meier's estimate.

    Of a default and a last sighting in the same month, the default comes first.
    """
    levels, which = np.unique(months, return_inverse=True)
    lost, leaving = np.bincount(which, weight * young), np.bincount(which, weight)
    at_risk = leaving[::-1].cumsum()[::-1] - leaving + lost
    seen = np.cumprod(1 - lost / np.maximum(at_risk, 1e-300))
    if (
        seen[-1] if levels[-1] < (settings.horizon or 0) else np.append(1, seen)[-2]
    ) < _FEWEST_SEASONED:
        raise UnusableData(
            f"Hardly any loan has been seen for {settings.horizon:g} months. Shorten --horizon."
        )
    return np.asarray(np.append(1, seen)[which])


def defaulted_by(observed: Observed, marks: list[float]) -> list[float | None]:
    """The share of loans that had defaulted by each month, or None if none was seen that long."""
    assert observed.months is not None
    months, weight = observed.months, or_ones(observed.sampled, len(observed.outcome))
    # A loan that was repaid early cannot default, and so stays among those that have not.
    levels, which = np.unique(np.where(observed.outcome == 0, np.inf, months), return_inverse=True)
    at_risk = np.bincount(which, weight)[::-1].cumsum()[::-1]
    hazard = np.bincount(which, weight * (observed.outcome == 1)) / np.maximum(at_risk, 1e-300)
    reach = months[observed.outcome != 1].max(initial=0)
    return [float(1 - np.prod(1 - hazard[levels <= m])) if m <= reach else None for m in marks]
