"""The outcomes of approved loans, added up. The work does not grow with their number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Floats
from loanscore_app.log.ids import DAY, time_bound
from loanscore_app.log.tables import outcome_totals, outcomes

WINDOW_DAYS = 365
_SUMS = ("loans", "defaults", "probability", "cutoff")


@dataclass(frozen=True)
class Matured:
    """Rows of: the day or score, loans, defaults, and the sums of probabilities and cutoffs."""

    version: str
    model: str
    by_day: Floats
    by_score: Floats


def matured(connection: sa.Connection, mature_at: int) -> list[Matured]:
    """Of each model, the loans that were approved in the year up to `mature_at`."""
    total, one, last = outcome_totals.c, outcomes.c, mature_at // DAY
    whole_days = sa.select(outcome_totals).where(total.day.between(last - WINDOW_DAYS, last))
    taken_back = sa.select(
        *(one.version, one.model, one.day, one.score),
        *(sa.literal(-1), -one.defaulted, -one.probability, -one.cutoff),
    ).where(_rest_of_day(mature_at))
    rows = sa.union_all(whole_days, taken_back).subquery().c
    # One statement, so that an outcome which is being reported is in both groupings or in neither.
    groupings = [
        sa.select(rows.version, rows.model, sa.literal(at), key)
        .add_columns(*(sa.func.sum(rows[name]) for name in _SUMS))
        .group_by(rows.version, rows.model, key)
        .having(sa.func.sum(rows.loans) > 0)
        for at, key in enumerate((rows.day, rows.score))
    ]
    found: dict[tuple[str, str], tuple[list[Any], list[Any]]] = {}
    for version, model, grouping, *figures in connection.execute(sa.union_all(*groupings)):
        found.setdefault((version, model), ([], []))[grouping].append(figures)
    return [
        Matured(*name, *(np.array(part, float) for part in found[name])) for name in sorted(found)
    ]


def too_young(connection: sa.Connection, mature_at: int) -> int:
    total = outcome_totals.c
    later_days = sa.select(sa.func.sum(total.loans)).where(total.day > mature_at // DAY)
    that_day = sa.select(sa.func.count()).where(_rest_of_day(mature_at))
    return sum(int(connection.scalar(part) or 0) for part in (later_days, that_day))


def _rest_of_day(at: int) -> sa.ColumnElement[bool]:
    """Decisions' ids begin with their time, so the primary key finds these."""
    ids = outcomes.c.decision_id
    later = (ids >= time_bound(at + 1)) & (ids < time_bound((at // DAY + 1) * DAY))
    return outcomes.c.approved & later
