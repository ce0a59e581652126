"""Notice loans whose rows were read under another definition of a default than today's.

A formula may name any column of a tape, and the log keeps only the standard ones. So it cannot
judge the rows afresh by itself.
"""

import sqlalchemy as sa

from loanscore.tape.settings import TapeSettings
from loanscore_app.log.database import own
from loanscore_app.log.loans.months import definition_of
from loanscore_app.log.loans.totals import Breakdown
from loanscore_app.log.tables import loan_totals


def stale_definitions(connection: sa.Connection, settings: TapeSettings) -> list[str]:
    """A sentence that says how many such loans there are, unless there are none."""
    totals = loan_totals.c
    query = sa.select(sa.func.sum(totals.loans)).where(
        own(connection, loan_totals),
        totals.breakdown == Breakdown.DEFINITION.value,
        totals.number != sa.literal(definition_of(settings), sa.BigInteger),
    )
    count = int(connection.scalar(query) or 0)
    if not count:
        return []
    loans = "1 loan has" if count == 1 else f"{count:,} loans have"
    return [
        f"{loans} months that were loaded under another default_when than "
        f"{settings.default_when!r}, and those months count as they were judged then. Load them "
        "again to judge them anew."
    ]
