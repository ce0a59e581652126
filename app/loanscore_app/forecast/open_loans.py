"""Read the open loans, a block at a time, and say which of them can be forecast."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Bools, Floats
from loanscore.lifetime.curve import LONGEST_TERM
from loanscore.lifetime.prospects import in_whole_months
from loanscore.lifetime.running import RunningLoans, scheduled_balance
from loanscore.tape.rows import month_of_day
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.loans.reading import histories_of
from loanscore_app.log.loans.summary import FOR_EVER
from loanscore_app.log.tables import loans

MONTHS_UNTIL_DROPPED = 3
LEAST_MONTHS_LEFT = 12
"""A loan with no known term is taken to run for at least so long."""
_LOANS_AT_ONCE = 2048
_LEAST_SHARE_IN_THE_LATEST_MONTH = 0.05
_LEAST_PROBABILITY = 1e-12


class Apart(StrEnum):
    """Why an open loan is not forecast. The first reason that holds is the one that counts."""

    CURED = "cured"
    IN_DEFAULT = "in_default"
    DROPPED = "dropped"
    PAST_TERM = "past_term"


class TapeClock(NamedTuple):
    as_of: int
    """The tape's latest month."""
    has_dates: bool
    """A tape that counts months on book does not say how old a loan's latest row is."""


@dataclass(frozen=True, kw_only=True)
class OpenLoans:
    """Each array is a column of the table `loans`. What nobody has said is NaN."""

    version: Array
    grade: Array
    probability: Floats
    vintage: Floats
    age: Floats
    amount: Floats
    rate: Floats
    term: Floats
    balance: Floats
    days_past_due: Floats
    default_age: Floats
    bad_from: Floats

    def __len__(self) -> int:
        return len(self.age)

    def take(self, rows: Array) -> "OpenLoans":
        return OpenLoans(**{one.name: getattr(self, one.name)[rows] for one in fields(self)})

    @property
    def owed(self) -> Floats:
        """The latest balance, or else the amount. A loan that is in credit owes nothing."""
        known = np.where(np.isnan(self.balance), self.amount, self.balance)
        return np.asarray(np.nan_to_num(known).clip(min=0))

    def months_behind(self, clock: TapeClock) -> Floats:
        """How long before the tape's latest month each loan was last shown."""
        if not clock.has_dates:
            return np.zeros(len(self))
        return clock.as_of - (self.vintage + self.age)

    def apart(self, clock: TapeClock) -> Array:
        """Each loan's `Apart`, or an empty text for one that can be forecast."""
        reasons: dict[Apart, Bools] = {
            Apart.CURED: (self.default_age < self.age) & (self.days_past_due == 0),
            Apart.IN_DEFAULT: (self.bad_from < FOR_EVER) | ~np.isnan(self.default_age),
            Apart.DROPPED: self.months_behind(clock) >= MONTHS_UNTIL_DROPPED,
            Apart.PAST_TERM: self.age >= np.fmin(in_whole_months(self.term), LONGEST_TERM),
        }
        return np.select(list(reasons.values()), [why.value for why in reasons], "")

    def with_stand_ins(self, usual_term: int) -> RunningLoans:
        """These loans, none of which is apart, with something in the place of each gap."""
        term = in_whole_months(self.term)
        term = np.where(np.isnan(term), np.maximum(usual_term, self.age + LEAST_MONTHS_LEFT), term)
        rate = np.nan_to_num(self.rate)
        balance = self.owed
        rows = np.isnan(self.balance)
        balance[rows] = scheduled_balance(balance[rows], rate[rows], term[rows], self.age[rows])
        return RunningLoans(
            probability=self.probability.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY),
            term=term,
            age=self.age,
            rate=rate,
            balance=balance,
        )


def tape_clock(database: Database, connection: sa.Connection) -> TapeClock | None:
    """None if no loan is open. A few rows that are dated later than the rest do not move it."""
    last_shown = (loans.c.vintage + loans.c.age).label("last_shown")
    query = sa.select(last_shown, sa.func.count(), sa.func.min(loans.c.decision_id))
    query = query.where(_is_open(connection)).group_by(last_shown).order_by(last_shown.desc())
    months = connection.execute(query).all()
    if not months:
        return None
    shown_since = np.cumsum([count for _, count, _ in months])
    is_enough = shown_since >= _LEAST_SHARE_IN_THE_LATEST_MONTH * shown_since[-1]
    as_of, _, one_loan = months[int(is_enough.argmax())]

    days = histories_of(database, connection, [one_loan]).months.figures.day
    if np.isnan(days[-1]):
        return TapeClock(min(as_of, month_of_day(now() // DAY)), has_dates=False)
    return TapeClock(as_of, has_dates=True)


def versions_of_open_loans(connection: sa.Connection) -> list[str]:
    query = sa.select(loans.c.version).where(_is_open(connection)).distinct()
    return sorted(connection.scalars(query))


def open_loans(connection: sa.Connection) -> Iterator[OpenLoans]:
    names = [one.name for one in fields(OpenLoans)]
    query = sa.select(*(loans.c[name] for name in names)).where(_is_open(connection))
    with connection.execute(query.execution_options(yield_per=_LOANS_AT_ONCE)) as result:
        for rows in result.partitions():
            columns = {
                name: np.array(cells, str if name in ("version", "grade") else np.float64)
                for name, cells in zip(names, zip(*rows, strict=True), strict=True)
            }
            yield OpenLoans(**columns)


def _is_open(connection: sa.Connection) -> sa.ColumnElement[bool]:
    return own(connection, loans) & (loans.c.state == "open")
