"""The outcomes of approved loans, added up. The work does not grow with the number of loans.

A loan is mature once it is old enough to judge, which is if it was decided by `mature_at`.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Floats
from loanscore_app.log.database import own
from loanscore_app.log.ids import DAY, time_bound
from loanscore_app.log.tables import outcome_totals, outcomes

WINDOW_DAYS = 365
_SUMMED_COLUMNS = ("loans", "defaults", "probability", "cutoff")


class LoanTotals(NamedTuple):
    """Sums over groups of loans. Each array has one entry for each group."""

    key: Floats
    """The day, or the score, that the group's loans share."""
    loans: Floats
    defaults: Floats
    predicted_defaults: Floats
    """The sum of the loans' probabilities."""
    cutoffs: Floats
    """The sum of the cutoffs under which the loans were approved."""

    @classmethod
    def from_rows(cls, rows: list[list[Any]] | Floats) -> "LoanTotals":
        return cls(*np.array(rows, float).T)

    def take(self, groups: Array) -> "LoanTotals":
        return self.from_rows(np.column_stack(self)[groups])


@dataclass(frozen=True, kw_only=True)
class Matured:
    """One model's mature loans, grouped in two ways."""

    version: str
    model: str
    by_day: LoanTotals
    by_score: LoanTotals


def matured(connection: sa.Connection, mature_at: int) -> list[Matured]:
    """The loans that each model approved in the year up to `mature_at`."""
    mature = mature_totals(connection, mature_at, first_day=mature_at // DAY - WINDOW_DAYS)
    # In one statement, an outcome that is being reported is in both groupings or in neither.
    query = sa.union_all(_grouped(mature, by="day"), _grouped(mature, by="score"))

    rows_of: defaultdict[tuple[str, str, str], list[list[Any]]] = defaultdict(list)
    for version, model, grouping, *figures in connection.execute(query):
        rows_of[version, model, grouping].append(figures)

    models = {(version, model) for version, model, _ in rows_of}
    return [
        Matured(
            version=version,
            model=model,
            by_day=LoanTotals.from_rows(rows_of[version, model, "day"]),
            by_score=LoanTotals.from_rows(rows_of[version, model, "score"]),
        )
        for version, model in sorted(models)
    ]


def too_young(connection: sa.Connection, mature_at: int) -> int:
    """The number of approved loans that have an outcome, but are not yet mature."""
    totals = outcome_totals.c
    is_later = own(connection, outcome_totals) & (totals.day > mature_at // DAY)
    on_later_days = sa.select(sa.func.sum(totals.loans)).where(is_later)
    later_that_day = sa.select(sa.func.count()).where(
        _approved_later_that_day(connection, mature_at)
    )
    return int(connection.scalar(on_later_days) or 0) + int(connection.scalar(later_that_day) or 0)


def mature_totals(connection: sa.Connection, mature_at: int, *, first_day: int) -> sa.Subquery:
    """Rows like those of `outcome_totals`, which add up to the mature loans from a day on.

    That table holds whole days. So each loan of the last day that is too young is taken back out,
    by a row of negative figures.
    """
    in_window = outcome_totals.c.day.between(first_day, mature_at // DAY)
    whole_days = sa.select(outcome_totals).where(own(connection, outcome_totals), in_window)
    taken_back = sa.select(
        *(outcomes.c[column.name] for column in outcome_totals.primary_key),
        sa.literal(-1).label("loans"),
        -outcomes.c.defaulted,
        -outcomes.c.probability,
        -outcomes.c.cutoff,
    ).where(_approved_later_that_day(connection, mature_at), outcomes.c.day >= first_day)
    return sa.union_all(whole_days, taken_back).subquery()


def _grouped(totals: sa.Subquery, *, by: str) -> sa.Select[Any]:
    """Rows of a version, a model, the name `by`, and then the fields of `LoanTotals`."""
    columns = totals.c
    sums = [sa.func.sum(columns[name]) for name in _SUMMED_COLUMNS]
    return (
        sa.select(columns.version, columns.model, sa.literal(by), columns[by], *sums)
        .group_by(columns.version, columns.model, columns[by])
        .having(sa.func.sum(columns.loans) > 0)
    )


def _approved_later_that_day(connection: sa.Connection, at: int) -> sa.ColumnElement[bool]:
    # A decision's id begins with its time, so the primary key finds these outcomes.
    ids = outcomes.c.decision_id
    next_midnight = (at // DAY + 1) * DAY
    is_later_that_day = (ids >= time_bound(at + 1)) & (ids < time_bound(next_midnight))
    return own(connection, outcomes) & outcomes.c.approved & is_later_that_day
