"""Loans by when they were made, and how their defaults have built up."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.values.dates import iso_date
from loanscore_training.data.book import Book
from loanscore_training.data.observation import defaulted_by


class Vintage(NamedTuple):
    label: str
    loans: int
    young: float
    """The share that has not yet been seen to the horizon."""
    defaulted: dict[float, float | None]
    """The share, by months since they were made."""


def by_period(days: Floats) -> dict[str, Bools]:
    """By quarter, or by year if they span more than five."""
    levels, which = np.unique(days, return_inverse=True)
    dated = levels[~np.isnan(levels)]
    yearly = np.ptp(dated) > 5 * 365
    names = [
        d[:4] if yearly else f"{d[:4]} Q{(int(d[5:7]) + 2) // 3}" for d in map(iso_date, dated)
    ]
    labels = np.array([*names, ""])[which]
    return {label: labels == label for label in sorted(set(names))}


def vintages(book: Book) -> list[Vintage]:
    if not (book.closed.history and book.settings.horizon):
        return []
    observed = book.closed.history.observed
    days = book.closed.history.days
    marks = [book.settings.horizon * quarter / 4 for quarter in range(1, 5)]
    periods = ({} if days is None else by_period(days)) | {
        "All": np.ones(len(observed.outcome), bool)
    }
    return [
        Vintage(
            label,
            int(rows.sum()),
            float(1 - observed.closed[rows].mean()),
            dict(zip(marks, defaulted_by(observed.take(rows), marks), strict=True)),
        )
        for label, rows in periods.items()
    ]
