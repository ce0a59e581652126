"""How many decisions people have ruled on, and how those loans turned out."""

from typing import Any

import sqlalchemy as sa

from loanscore_app.log.database import own
from loanscore_app.log.loans.maturity import Maturity, is_default
from loanscore_app.log.tables import loans, reviews
from loanscore_app.monitoring.figures import Rulings


def rulings(connection: sa.Connection, maturity: Maturity) -> list[Rulings]:
    """The figures of each pair of a first answer and a ruling.

    Every review is counted, but only the outcomes of loans that are old enough to judge.
    """
    is_same_decision = loans.c.decision_id == reviews.c.decision_id
    one_if_bad = sa.case((is_default(loans, maturity.horizon_days), 1), else_=0)
    query = (
        sa.select(
            reviews.c.was,
            reviews.c.decision,
            sa.func.count().label("reviews"),
            sa.func.count(loans.c.decision_id).label("loans"),
            sa.func.sum(one_if_bad).label("defaults"),
            sa.func.sum(loans.c.probability).label("predicted_defaults"),
        )
        .select_from(reviews.outerjoin(loans, is_same_decision & maturity.is_judged))
        .where(own(connection, reviews))
        .group_by(reviews.c.was, reviews.c.decision)
        .order_by(reviews.c.was, reviews.c.decision)
    )
    return [_with_rates(row) for row in connection.execute(query)]


def _with_rates(row: sa.Row[*tuple[Any, ...]]) -> Rulings:
    return Rulings(
        was=row.was,
        decision=row.decision,
        reviews=row.reviews,
        loans=row.loans,
        observed_rate=row.defaults / row.loans if row.loans else None,
        predicted_rate=row.predicted_defaults / row.loans if row.loans else None,
    )
