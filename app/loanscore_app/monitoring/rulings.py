"""How many decisions people have ruled on, and how those loans turned out."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from loanscore_app.log.database import own
from loanscore_app.log.loans.maturity import Maturity, is_default
from loanscore_app.log.tables import loans, reviews
from loanscore_app.monitoring.figures import AllRulings, Rulings


def rulings(connection: sa.Connection, maturity: Maturity) -> AllRulings:
    """The figures of each pair of a first answer and a ruling, in all and by who ruled.

    Every review is counted, but only the outcomes of loans that are old enough to judge.
    """
    is_same_decision = loans.c.decision_id == reviews.c.decision_id
    one_if_bad = sa.case((is_default(loans, maturity.horizon_days), 1), else_=0)
    kind = (reviews.c.who, reviews.c.was, reviews.c.decision)
    query = (
        sa.select(
            *kind,
            sa.func.count().label("reviews"),
            sa.func.count(loans.c.decision_id).label("loans"),
            sa.func.sum(one_if_bad).label("defaults"),
            sa.func.sum(loans.c.probability).label("predicted_defaults"),
        )
        .select_from(reviews.outerjoin(loans, is_same_decision & maturity.is_judged))
        .where(own(connection, reviews))
        .group_by(*kind)
        .order_by(*kind)
    )
    rows = connection.execute(query).all()
    rows_of_pair = defaultdict(list)
    for row in rows:
        rows_of_pair[row.was, row.decision].append(row)
    return {
        "reviews": [_summed_up(rows_of_pair[pair]) for pair in sorted(rows_of_pair)],
        "reviews_by_underwriter": [{"by": row.who, **_summed_up([row])} for row in rows],
    }


def _summed_up(rows: list[sa.Row[*tuple[Any, ...]]]) -> Rulings:
    judged = sum(row.loans for row in rows)
    defaults = sum(row.defaults for row in rows)
    predicted_defaults = sum(row.predicted_defaults or 0 for row in rows)
    return Rulings(
        was=rows[0].was,
        decision=rows[0].decision,
        reviews=sum(row.reviews for row in rows),
        loans=judged,
        observed_rate=defaults / judged if judged else None,
        predicted_rate=predicted_defaults / judged if judged else None,
    )
