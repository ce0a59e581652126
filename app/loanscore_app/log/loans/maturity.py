"""Which loans are old enough to judge.

A young loan that has defaulted or been repaid has an outcome, and a young one that is running has
none. So a loan counts only once all the loans of its own age could have an outcome too. Without a
tape, that is when its decision is as old as the horizon. With one, it is when the tape has
followed its vintage for so long.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from loanscore.horizon import in_months
from loanscore.tape.rows import Status, month_of_day
from loanscore_app.log.database import own
from loanscore_app.log.ids import DAY
from loanscore_app.log.loans.summary import FOR_EVER
from loanscore_app.log.loans.totals import Breakdown
from loanscore_app.log.tables import loan_totals, loans

_MOST_LAGGING = 0.05
"""The share of a vintage's loans that may still lack the month in which it reaches an age."""


class _LastSeen(NamedTuple):
    """The loans of a vintage whose latest row is of one age."""

    age: int
    loans: int
    running: int
    """Those that are open, and have not defaulted."""


def _months_of(horizon_days: float) -> int:
    """With no horizon at all, every loan is judged as it stands."""
    return in_months(horizon_days) if horizon_days else 0


def is_default(rows: sa.FromClause, horizon_days: float) -> sa.ColumnElement[bool]:
    """Selects the loans, or their totals, that are defaults at a horizon."""
    months = _months_of(horizon_days)
    return rows.c.bad_from <= months if months else rows.c.bad_from < FOR_EVER


def has_an_outcome(rows: sa.FromClause, horizon_days: float) -> sa.ColumnElement[bool]:
    months = _months_of(horizon_days)
    return is_default(rows, horizon_days) | (rows.c.good_through >= months) if months else sa.true()


def has_a_fair_outcome(rows: sa.FromClause, horizon_days: float) -> sa.ColumnElement[bool]:
    """It leaves out the survivors that a tape first shows after the horizon."""
    months = _months_of(horizon_days)
    was_seen_in_time = rows.c.seen_from <= months if months else sa.true()
    return has_an_outcome(rows, horizon_days) & was_seen_in_time


@dataclass(frozen=True, kw_only=True)
class Maturity:
    horizon_days: float
    mature_at: int
    """A loan with no tape is old enough if it was decided by this time."""
    age_of_vintage: dict[int, int]
    """The age to which the tape has followed each vintage."""

    def vintages_aged(self, age: int) -> list[int]:
        """The vintages that have reached an age, oldest first."""
        return sorted(vintage for vintage, own in self.age_of_vintage.items() if own >= age)

    @property
    def mature_vintages(self) -> list[int]:
        return self.vintages_aged(_months_of(self.horizon_days))

    @property
    def is_judged(self) -> sa.ColumnElement[bool]:
        """Selects the rows of `loans` that are old enough, and have an outcome."""
        is_mature = sa.case(
            (loans.c.status == int(Status.UNSAID), loans.c.decided_at <= self.mature_at),
            else_=loans.c.vintage.in_(self.mature_vintages),
        )
        return is_mature & has_a_fair_outcome(loans, self.horizon_days)


def maturity_at(connection: sa.Connection, horizon_days: float, at: int) -> Maturity:
    totals = loan_totals.c
    query = sa.select(totals.vintage, totals.number, totals.loans, totals.running_loans).where(
        own(connection, loan_totals), totals.breakdown == Breakdown.AGE.value
    )
    last_seen = defaultdict(list)
    for vintage, *figures in connection.execute(query):
        last_seen[vintage].append(_LastSeen(*figures))
    months_shown = [vintage + seen.age for vintage, own in last_seen.items() for seen in own]
    latest_month = max([month_of_day(at // DAY), *months_shown])
    return Maturity(
        horizon_days=horizon_days,
        mature_at=at - int(horizon_days * DAY),
        age_of_vintage={
            vintage: _age_reached(seen, oldest_possible=latest_month - vintage)
            for vintage, seen in last_seen.items()
        },
    )


def _age_reached(last_seen: list[_LastSeen], *, oldest_possible: int) -> int:
    """The age up to which a vintage's running loans have been followed.

    A few of them may lag behind. So may any number that the tape has dropped, which shows in its
    having gone on with as many others.
    """
    loan_count = sum(seen.loans for seen in last_seen)
    for stop in sorted(seen.age for seen in last_seen if seen.running):
        lagging = sum(seen.running for seen in last_seen if seen.age <= stop)
        gone_on = sum(seen.loans for seen in last_seen if seen.age > stop + 1)
        if lagging > max(_MOST_LAGGING * loan_count, gone_on):
            return stop
    return oldest_possible
