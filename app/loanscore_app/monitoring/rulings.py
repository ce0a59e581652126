"""How many decisions people have ruled on, and how those loans turned out."""

import sqlalchemy as sa

from loanscore_app.log.tables import outcomes, reviews
from loanscore_app.monitoring.figures import Rulings


def rulings(connection: sa.Connection, mature_at: int) -> list[Rulings]:
    mature = (outcomes.c.decision_id == reviews.c.decision_id) & (
        outcomes.c.decided_at <= mature_at
    )
    kinds = reviews.c.was, reviews.c.decision
    sums = sa.func.sum(outcomes.c.defaulted), sa.func.sum(outcomes.c.probability)
    query = sa.select(*kinds, sa.func.count(), sa.func.count(outcomes.c.decision_id), *sums)
    rows = connection.execute(
        query.select_from(reviews.outerjoin(outcomes, mature)).group_by(*kinds).order_by(*kinds)
    )
    return [
        Rulings(
            was=was,
            decision=decision,
            reviews=count,
            loans=loans,
            observed_rate=defaults / loans if loans else None,
            predicted_rate=predicted / loans if loans else None,
        )
        for was, decision, count, loans, defaults, predicted in rows
    ]
