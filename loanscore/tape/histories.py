"""Sum each loan's rows up. Ages are calendar months, from 0 in the month of booking."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats, Ints
from loanscore.horizon import outcome_within
from loanscore.tape.rows import Figures, Status, month_of, periods_of

EARLY_ARREARS_DAYS = 30


@dataclass(frozen=True, kw_only=True)
class LoanMonths:
    """The rows that count: one for each loan and age, in order of loan and then of age."""

    loan: Ints
    age: Floats
    figures: Figures


@dataclass(frozen=True, kw_only=True)
class Histories:
    """Each array has an entry for each loan, and NaN where there is nothing to say."""

    booked_on: Floats
    """The day that the tape gives."""
    start_month: Floats
    """The calendar month in which the loan's age is 0, as `month_of` counts."""
    starts_at_first_row: Bools
    """Whether the ages count from the loan's first row, for want of anything better."""
    has_several_bookings: Bools
    """Whether its rows give more than one month of booking, as the rows of two loans would."""
    rows_before_start: Ints
    """How many of its rows were left out because they are older than the loan."""

    first_age: Floats
    last_age: Floats
    default_age: Floats
    """The age of the first row that shows a default."""
    closed_age: Floats
    """The age since which it has been repaid or written off. It is NaN for an open loan."""
    status: Ints
    """The latest `Status`. A loan whose rows give none is open."""

    amount: Floats
    rate: Floats
    term: Floats
    """These three are from the earliest row that has each, since a loan may be restructured."""
    balance: Floats
    """The latest balance."""
    loss: Floats
    """The latest loss that is not 0, or else 0 if any row says so."""
    months: LoanMonths

    def __len__(self) -> int:
        return len(self.last_age)

    @property
    def has_rows(self) -> Bools:
        return ~np.isnan(self.last_age)

    @property
    def is_open(self) -> Bools:
        """A loan in default is open until it is repaid or written off."""
        return np.asarray(self.status == Status.OPEN)

    @property
    def defaulted(self) -> Bools:
        return ~np.isnan(self.default_age)

    @property
    def repaid(self) -> Bools:
        """Whether it was repaid without ever having defaulted."""
        return np.asarray((self.status == Status.REPAID) & ~self.defaulted)

    @property
    def repaid_age(self) -> Floats:
        return np.where(self.repaid, self.closed_age, np.nan)

    @property
    def seen_for(self) -> Floats:
        """The age at which it defaulted, or else closed, or else was last seen."""
        until_the_end = np.where(np.isnan(self.closed_age), self.last_age, self.closed_age)
        return np.where(self.defaulted, self.default_age, until_the_end)

    def outcome(self, horizon: float | Floats) -> Floats:
        """1 for a default within so many months, 0 for a good loan, and NaN if it is not known."""
        outcome = outcome_within(
            horizon, seen_for=self.seen_for, defaulted=self.defaulted, repaid=self.repaid
        )
        # A loan that is already in default when it is first seen may have defaulted at any age.
        is_undated = (self.default_age == self.first_age) & (self.first_age > horizon)
        return np.where(is_undated, np.nan, outcome)

    def days_past_due_at(self, age: int) -> Floats:
        """What each loan's row of that age says, or NaN if it has none."""
        rows = self.months.age == age
        days = np.full(len(self), np.nan)
        days[self.months.loan[rows]] = self.months.figures.days_past_due[rows]
        return days

    def in_arrears_at(self, age: int) -> Floats:
        """1 for a loan that is EARLY_ARREARS_DAYS behind at that age or has defaulted, else 0.

        It is NaN where that is not known. A young loan that has ended is known and a young open
        one is not, so only the loans of a vintage that has reached the age should be counted.
        """
        past_due = self.days_past_due_at(age)
        is_behind = (past_due >= EARLY_ARREARS_DAYS) | (self.default_age <= age)
        is_not_behind = (past_due < EARLY_ARREARS_DAYS) | (self.repaid_age <= age)
        return np.select([is_behind, is_not_behind], [1.0, 0.0], np.nan)


def sum_up(loan: Ints, figures: Figures, *, applied_on: Floats) -> Histories:
    """Sum up sound rows, which may come in any order. Of two for one month, the newer counts.

    `applied_on` has each loan's date of application, in days or as NaN. `loan` has, for each row,
    the position of its loan there.
    """
    loans = len(applied_on)
    month = month_of(figures.day)
    period = periods_of(figures.day, figures.month_count)
    by_day = np.nan_to_num(figures.day).argsort(kind="stable")
    in_order = by_day[_last_of_each(loan[by_day], period[by_day])]
    booked_on = _first(loans, loan[in_order], figures.booked_on[in_order])
    booked_month = month_of(figures.booked_on[in_order])
    is_other_booking = np.abs(booked_month - month_of(booked_on)[loan[in_order]]) > 0

    known_start = month_of(np.where(np.isnan(booked_on), applied_on, booked_on))
    first_month = _first(loans, loan[in_order], month[in_order])
    start_month = np.where(np.isnan(known_start), first_month, known_start)
    starts_at_first_row = np.isnan(known_start) & ~np.isnan(first_month)
    count = figures.month_count
    if (count < 0).any():
        first_count = _first(loans, loan[in_order], count[in_order])
        count = count - first_count[loan]
        starts_at_first_row |= ~np.isnan(first_count)
    age = np.where(np.isnan(month), count, month - start_month[loan])

    # The rows that stand are put back in the order in which they came.
    standing = np.sort(in_order)
    too_early = standing[age[standing] < 0]
    standing = standing[age[standing] >= 0]
    # A date and a count may stand for the same month.
    rows = standing[_last_of_each(loan[standing], age[standing])]
    months = LoanMonths(loan=loan[rows], age=age[rows], figures=figures.take(rows))
    status, closed_age = _endings(loans, months)
    kept = months.figures
    loss = _last(loans, months.loan, np.where(kept.loss == 0, np.nan, kept.loss))
    return Histories(
        booked_on=booked_on,
        start_month=start_month,
        starts_at_first_row=starts_at_first_row,
        has_several_bookings=np.bincount(loan[in_order][is_other_booking], minlength=loans) > 0,
        rows_before_start=np.bincount(loan[too_early], minlength=loans),
        first_age=_first(loans, months.loan, months.age),
        last_age=_last(loans, months.loan, months.age),
        default_age=_first(loans, months.loan, np.where(kept.in_default, months.age, np.nan)),
        closed_age=closed_age,
        status=status,
        amount=_first(loans, months.loan, kept.amount),
        rate=_first(loans, months.loan, kept.rate),
        term=_first(loans, months.loan, kept.term),
        balance=_last(loans, months.loan, kept.balance),
        loss=np.where(np.isnan(loss), _last(loans, months.loan, kept.loss), loss),
        months=months,
    )


def _endings(loans: int, months: LoanMonths) -> tuple[Ints, Floats]:
    """Each loan's latest status, and the age since which it has been closed."""
    said = months.figures.status
    has_rows = np.bincount(months.loan, minlength=loans) > 0
    latest = _last(loans, months.loan, np.where(said == Status.UNSAID, np.nan, said))
    if_unsaid = np.where(has_rows, Status.OPEN, Status.UNSAID)
    status = np.where(np.isnan(latest), if_unsaid, latest).astype(np.int8)

    # A loan that was closed and then opened again had not ended.
    last_open_age = _last(loans, months.loan, np.where(said == Status.OPEN, months.age, np.nan))
    is_reopened_later = months.age < last_open_age[months.loan]
    is_closed = (said == Status.REPAID) | (said == Status.WRITTEN_OFF)
    closed_ages = np.where(is_closed & ~is_reopened_later, months.age, np.nan)
    return status, _first(loans, months.loan, closed_ages)


def _last_of_each(loan: Ints, time: Array) -> Ints:
    """The position of the last row of each loan and time, in order of loan and then of time."""
    # This sort keeps the order of rows that tie.
    order = np.lexsort((time, loan))
    is_last = np.ones(len(order), bool)
    is_last[:-1] = (np.diff(loan[order]) != 0) | (np.diff(time[order]) != 0)
    return np.asarray(order[is_last])


def _first(loans: int, loan: Ints, values: Array) -> Floats:
    """Each loan's first value that is no gap. A loan's rows must stand together."""
    rows = np.flatnonzero(~np.isnan(values))
    begins_a_loan = np.diff(loan[rows], prepend=-1) != 0
    firsts = rows[begins_a_loan]
    found = np.full(loans, np.nan)
    found[loan[firsts]] = values[firsts]
    return found


def _last(loans: int, loan: Ints, values: Array) -> Floats:
    return _first(loans, loan[::-1], values[::-1])
