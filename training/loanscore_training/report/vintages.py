"""Loans by when they were made, and how their defaults have built up."""

from datetime import date
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.values.dates import iso_date
from loanscore_training.data.book import Book
from loanscore_training.data.observation import defaulted_by

_MOST_DAYS_BY_QUARTER = 5 * 365
_MONTHS_IN_A_QUARTER = 3
_STAGES = 4
"""Defaults are counted at this many even steps on the way to the horizon."""


class Vintage(NamedTuple):
    """The loans that were made in one period."""

    label: str
    loans: int
    young: float
    """The share of the loans that have not yet been seen to the horizon."""
    defaulted: dict[float, float | None]
    """The share of the loans that had defaulted by each age, in months."""


def by_period(days: Floats) -> dict[str, Bools]:
    """The rows in each quarter, or in each year if the days span more than five years.

    A row with no date is in no period.
    """
    distinct_days, day_of_row = np.unique(days, return_inverse=True)
    known_days = distinct_days[~np.isnan(distinct_days)]
    yearly = bool(np.ptp(known_days) > _MOST_DAYS_BY_QUARTER)
    period_of_day = [_period(day, yearly=yearly) for day in known_days]
    # A gap sorts after every day, so it gets the empty label at the end.
    period_of_row = np.array([*period_of_day, ""])[day_of_row]
    return {period: period_of_row == period for period in sorted(set(period_of_day))}


def _period(day: float, *, yearly: bool) -> str:
    made_on = date.fromisoformat(iso_date(day))
    year = f"{made_on.year:04}"
    quarter = (made_on.month - 1) // _MONTHS_IN_A_QUARTER + 1
    return year if yearly else f"{year} Q{quarter}"


def vintages(book: Book) -> list[Vintage]:
    """A vintage for each period, and a last one of all loans. It needs a horizon."""
    history = book.closed.history
    horizon = book.settings.horizon
    if not (history and horizon):
        return []
    observed = history.observed
    ages = [horizon * stage / _STAGES for stage in range(1, _STAGES + 1)]
    periods = {} if history.days is None else by_period(history.days)
    periods["All"] = np.ones(len(observed.outcome), bool)

    def vintage(label: str, rows: Bools) -> Vintage:
        shares = defaulted_by(observed.take(rows), ages)
        return Vintage(
            label=label,
            loans=int(rows.sum()),
            young=float(1 - observed.closed[rows].mean()),
            defaulted=dict(zip(ages, shares, strict=True)),
        )

    return [vintage(label, rows) for label, rows in periods.items()]
