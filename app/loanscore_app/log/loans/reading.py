"""Read loans out of the log."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.tape.histories import Histories
from loanscore.tape.rows import Status
from loanscore.values.dates import iso_date
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, iso_time, time_of
from loanscore_app.log.loans.maturity import has_an_outcome, is_default, maturity_at
from loanscore_app.log.loans.months import rows_in, summed_up
from loanscore_app.log.loans.record import records_of
from loanscore_app.log.loans.summary import FOR_EVER
from loanscore_app.log.tables import loans

_STATUSES = {Status.OPEN: "open", Status.REPAID: "repaid", Status.WRITTEN_OFF: "written off"}


class ShownLoan(TypedDict):
    """A loan, on the terms that were lent. What nobody has said is null."""

    decision_id: str
    state: Literal["open", "closed"]
    origin: Literal["approval", "offer", "referral", "override"]
    status: str | None
    """What the tape last said: `open`, `repaid` or `written off`."""
    booked_on: str | None
    amount: float | None
    rate: float | None
    term: float | None
    first_age: int | None
    """In months, when the tape first showed it."""
    closed_age: int | None
    """In months, when the tape showed that it was repaid or written off."""
    age: int | None
    """In months, when the tape last showed it."""
    balance: float | None
    days_past_due: float | None
    defaulted: bool
    """Whether it has defaulted at any age."""
    default_age: int | None
    loss: float | None
    changed_at: str
    """When the log learnt of it, or of its latest change of `state`."""


def loans_of(
    database: Database, connection: sa.Connection, decision_ids: Sequence[str]
) -> dict[str, ShownLoan]:
    """The loans of those of these decisions that have one."""
    wanted = database.is_among(loans.c.decision_id, decision_ids)
    return {
        row.decision_id: ShownLoan(
            decision_id=row.decision_id,
            state=row.state,
            origin=row.origin,
            status=_STATUSES.get(row.status),
            booked_on=None if row.booked_on is None else iso_date(row.booked_on),
            amount=row.amount,
            rate=row.rate,
            term=row.term,
            first_age=row.first_age,
            closed_age=row.closed_age,
            age=row.age,
            balance=row.balance,
            days_past_due=row.days_past_due,
            defaulted=row.bad_from < FOR_EVER,
            default_age=row.default_age,
            loss=row.loss,
            changed_at=iso_time(row.changed_at),
        )
        for row in connection.execute(sa.select(loans).where(wanted, loans.c.state != ""))
    }


def outcomes_of(
    database: Database, decision_ids: Sequence[str], horizon_days: float
) -> dict[str, int]:
    """1 for a default and 0 for a good loan, however young. Those with no outcome are left out."""
    query = sa.select(loans.c.decision_id, is_default(loans, horizon_days)).where(
        database.is_among(loans.c.decision_id, decision_ids), has_an_outcome(loans, horizon_days)
    )
    with database.reading() as connection:
        return {name: int(is_bad) for name, is_bad in connection.execute(query)}


def judged_outcomes_of(
    database: Database, decision_ids: Sequence[str], horizon_days: float, at: int
) -> dict[str, int]:
    """1 for a default and 0 for a good loan, of those that are old enough at the time `at`."""
    wanted = database.is_among(loans.c.decision_id, decision_ids)
    query = sa.select(loans.c.decision_id, is_default(loans, horizon_days)).where(wanted)
    with database.reading() as connection:
        is_judged = maturity_at(connection, horizon_days, at).is_judged
        return {name: int(is_bad) for name, is_bad in connection.execute(query.where(is_judged))}


def histories_of(
    database: Database, connection: sa.Connection, decision_ids: Sequence[str]
) -> Histories:
    """An entry for each of these decisions, in their order, whether a tape shows it or not."""
    records = records_of(database, connection, list(decision_ids))
    loan, rows = rows_in([records[name].months if name in records else {} for name in decision_ids])
    applied_on = np.array([time_of(name) // DAY for name in decision_ids], np.float64)
    return summed_up(loan, rows, applied_on)


def shown_months(histories: Histories) -> list[list[dict[str, Any]]]:
    """Each loan's rows as JSON has them, oldest first. What a row does not say is left out."""
    months, figures = histories.months, histories.months.figures
    numbers = ("amount", "rate", "term", "balance", "days_past_due", "loss")
    columns = {
        "age": months.age.astype(int).tolist(),
        "as_of": [None if math.isnan(day) else iso_date(int(day)) for day in figures.day.tolist()],
        "status": [_STATUSES.get(status) for status in figures.status.tolist()],
        "in_default": figures.in_default.tolist(),
    }
    for name in numbers:
        values = getattr(figures, name).tolist()
        columns[name] = [None if math.isnan(value) else value for value in values]

    shown: list[list[dict[str, Any]]] = [[] for _ in range(len(histories))]
    for loan, *row in zip(months.loan.tolist(), *columns.values(), strict=True):
        cells = zip(columns, row, strict=True)
        shown[loan].append({name: value for name, value in cells if value is not None})
    return shown
