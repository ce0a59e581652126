"""The log's totals of loans, as they stand at one horizon. No work grows with the tape."""

from functools import cache
from typing import Any

import sqlalchemy as sa

from loanscore.tape.rows import Status, month_of_day
from loanscore_app.log.database import own
from loanscore_app.log.ids import DAY, time_bound
from loanscore_app.log.loans.maturity import Maturity, has_a_fair_outcome, is_default
from loanscore_app.log.loans.summary import EARLY_AGES
from loanscore_app.log.loans.totals import ON_A_TAPE, Breakdown, totals_of
from loanscore_app.log.tables import loan_totals, loans

WINDOW_DAYS = 365
_WINDOW_VINTAGES = 12
_OF_ALL_LOANS = (
    *("loans", "open_loans", "loans_without_amount", "probability"),
    *("amount_cents", "balance_cents", "loss_cents"),
)
_Condition = sa.ColumnElement[bool]


def sums_by(
    connection: sa.Connection, maturity: Maturity, *breakdowns: Breakdown
) -> list[sa.Row[Any]]:
    """A row for each `breakdown`, `subject` and `number`, in that order.

    Besides the plain totals, a row has these sums:

    - `known` and `known_defaults`, of the loans that have an outcome, however young they are.
    - `judged`, `defaults`, `judged_probability` and `cutoffs`, of those that are old enough too.
    - `seen_at_3` and `behind_at_3` and so on, of the vintages that have reached each early age.
    """
    rows = _rows(connection, maturity, breakdowns)
    total = rows.c
    is_known = has_a_fair_outcome(rows, maturity.horizon_days) & ~total.is_taken_back
    is_bad = is_default(rows, maturity.horizon_days)
    sums = {name: _sum_if(~total.is_taken_back, total[name]) for name in _OF_ALL_LOANS}
    sums["known"] = _sum_if(is_known, total.loans)
    sums["known_defaults"] = _sum_if(is_known & is_bad, total.loans)
    for age in EARLY_AGES:
        has_reached = total.vintage.in_(maturity.vintages_aged(age))
        for name in (f"seen_at_{age}", f"behind_at_{age}"):
            sums[name] = _sum_if(has_reached, total[name])
    sums |= _of_judged(rows, maturity)
    return list(connection.execute(_grouped(rows, sums), _last_day(maturity)))


def recent_sums_by(
    connection: sa.Connection, maturity: Maturity, *breakdowns: Breakdown
) -> list[sa.Row[Any]]:
    """The sums of only the judged loans, and only of those that matured in the last year."""
    rows = _rows(connection, maturity, breakdowns)
    first_day = maturity.mature_at // DAY - WINDOW_DAYS
    # A tape has a clock of its own, so its latest vintages count whatever today's date is.
    mature = maturity.mature_vintages
    first_vintage = min([month_of_day(first_day), *mature[-_WINDOW_VINTAGES:]])
    is_recent = sa.case(
        (rows.c.day == ON_A_TAPE, rows.c.vintage >= first_vintage), else_=rows.c.day >= first_day
    )
    query = _grouped(rows, _of_judged(rows, maturity)).where(is_recent, _is_judged(rows, maturity))
    return [row for row in connection.execute(query, _last_day(maturity)) if row.judged]


def _rows(
    connection: sa.Connection, maturity: Maturity, breakdowns: tuple[Breakdown, ...]
) -> sa.Subquery:
    """The totals, and rows that take back the loans of the last mature day which are too young.

    The totals hold whole days. In one statement, a loan that is being changed is counted whole.
    """
    is_wanted = loan_totals.c.breakdown.in_([breakdown.value for breakdown in breakdowns])
    whole_days = sa.select(loan_totals, sa.false().label("is_taken_back"))
    whole_days = whole_days.where(own(connection, loan_totals), is_wanted)

    too_young = _of_loans_later_that_day(breakdowns)
    taken_back = sa.select(too_young, sa.true()).where(own(connection, too_young))
    return sa.union_all(whole_days, taken_back).subquery()


@cache
def _of_loans_later_that_day(breakdowns: tuple[Breakdown, ...]) -> sa.Subquery:
    """A decision's id begins with its time, so the primary key finds the loans in `_last_day`."""
    ids = loans.c.decision_id
    is_later = (ids >= sa.bindparam("too_young")) & (ids < sa.bindparam("midnight"))
    return totals_of(is_later & (loans.c.status == int(Status.UNSAID)), breakdowns)


def _last_day(maturity: Maturity) -> dict[str, str]:
    """The bounds of the part of the last mature day that is too young."""
    next_midnight = (maturity.mature_at // DAY + 1) * DAY
    return {"too_young": time_bound(maturity.mature_at + 1), "midnight": time_bound(next_midnight)}


def _is_judged(rows: sa.Subquery, maturity: Maturity) -> _Condition:
    is_mature = sa.case(
        (rows.c.day == ON_A_TAPE, rows.c.vintage.in_(maturity.mature_vintages)),
        else_=rows.c.day <= maturity.mature_at // DAY,
    )
    return is_mature & has_a_fair_outcome(rows, maturity.horizon_days)


def _of_judged(rows: sa.Subquery, maturity: Maturity) -> dict[str, Any]:
    total = rows.c
    sign = sa.case((total.is_taken_back, -1), else_=1)
    is_judged = _is_judged(rows, maturity)
    is_bad = is_default(rows, maturity.horizon_days)
    return {
        "judged": _sum_if(is_judged, sign * total.loans),
        "defaults": _sum_if(is_judged & is_bad, sign * total.loans),
        "judged_probability": _sum_if(is_judged, sign * total.probability),
        "cutoffs": _sum_if(is_judged, sign * total.cutoff),
    }


def _sum_if(condition: _Condition, value: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    total = sa.func.sum(sa.case((condition, value), else_=0))
    # PostgreSQL would give some sums of whole numbers as decimals.
    return sa.cast(total, sa.BigInteger if isinstance(value.type, sa.Integer) else sa.Double)


def _grouped(rows: sa.Subquery, sums: dict[str, Any]) -> sa.Select[Any]:
    key = (rows.c.breakdown, rows.c.subject, rows.c.number)
    labelled = [value.label(name) for name, value in sums.items()]
    return sa.select(*key, *labelled).group_by(*key).order_by(*key)
