"""A tape's rows, held by column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date, timedelta
from enum import IntEnum

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Bools, Floats, Ints

_FIRST_DAY = date(1970, 1, 1)
_FIRST_COUNTED_PERIOD = 1 << 20
"""Added to a count of months, it keeps that count apart from every calendar month. Logs hold it."""


class Status(IntEnum):
    """What a row says of its loan. The numbers may be stored, and so must never change."""

    UNSAID = 0
    OPEN = 1
    REPAID = 2
    WRITTEN_OFF = 3


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What some rows say. Each array has an entry for each row, and NaN where it says nothing.

    A row has either a `day` or a `month_count`. Dates are days since 1970.
    """

    day: Floats
    month_count: Floats
    """The months on book. On a tape that counts back, it is 0 in the latest month, or less."""
    booked_on: Floats
    amount: Floats
    rate: Floats
    """A year's rate, as a fraction."""
    term: Floats
    """In months."""
    balance: Floats
    days_past_due: Floats
    loss: Floats
    status: Ints
    """Each is a `Status`."""
    in_default: Bools
    """Whether `default_when` holds."""

    def __len__(self) -> int:
        return len(self.day)

    def take(self, rows: Array) -> "Figures":
        return Figures(**{one.name: getattr(self, one.name)[rows] for one in fields(self)})

    @staticmethod
    def joined(parts: Sequence["Figures"]) -> "Figures":
        names = [one.name for one in fields(Figures)]
        return Figures(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        )


@dataclass(frozen=True, kw_only=True)
class TapeRows:
    """One block of a tape. It has every row, sound or not."""

    ids: pa.Array
    """Each row's `id_key`, or null."""
    decision_ids: pa.Array
    lines: Ints
    """Each row's line in its file, or its place in a list, counted from 1."""
    figures: Figures
    errors: dict[int, str]
    """Why each bad row is bad, by its position in the block. Its figures mean nothing."""
    unknown_statuses: Counter[str]
    """How many rows are bad because they have each of these statuses."""
    codes_taken_as_open: Counter[str]
    """How many rows have each of the lender's codes that nothing explains."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_sound(self) -> Bools:
        is_sound = np.ones(len(self), bool)
        is_sound[list(self.errors)] = False
        return is_sound


def month_of(days: Floats) -> Floats:
    """The calendar month of each date, counted from January 1970. A gap stays a gap."""
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]").astype(np.int64)
    return np.where(np.isnan(days), np.nan, months)


def last_day_of(months: Floats) -> Floats:
    """The last day of each month that `month_of` has counted. A gap stays a gap."""
    next_months = (np.nan_to_num(months).astype(np.int64) + 1).astype("datetime64[M]")
    days = next_months.astype("datetime64[D]").astype(np.int64) - 1
    return np.where(np.isnan(months), np.nan, days)


def periods_of(day: Floats, month_count: Floats) -> Ints:
    """Two sound rows of a loan are about the same month if they have the same period."""
    month = month_of(day)
    return np.where(np.isnan(month), month_count + _FIRST_COUNTED_PERIOD, month).astype(np.int64)


def month_of_day(day: int) -> int:
    """The same as `month_of`, for one day."""
    when = _FIRST_DAY + timedelta(days=day)
    return (when.year - _FIRST_DAY.year) * 12 + when.month - 1


def month_name(month: float) -> str:
    """A month since 1970, as in `2024-03`."""
    return str(np.datetime64(int(month), "M"))
