"""A decision that has become a loan counts as an application, even if it had been superseded.

So it goes when a borrower applies again before the month's tape has shown the first loan.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from loanscore.strategy.strategy import DECISIONS
from loanscore_app.log.attempts import source_code
from loanscore_app.log.database import Database
from loanscore_app.log.loans.record import Decided
from loanscore_app.log.standings import standings_of
from loanscore_app.log.superseded_totals import SupersededKey
from loanscore_app.log.tables import superseded_totals


def reinstate(database: Database, connection: sa.Connection, booked: Sequence[Decided]) -> None:
    """Each has a row of its own among the totals, so that doing this twice changes nothing."""
    names = {one.decision_id: one.applicant or one.decision_id for one in booked}
    standings = standings_of(database, connection, names, with_running_batches=True)
    rows = []
    for one in booked:
        if standings[one.decision_id].followed_by:
            source = source_code(one.version, one.model, one.test, one.arm)
            key = SupersededKey(one.product, source, one.day, DECISIONS.index(one.answer))
            rows.append(key._asdict() | {"writer": one.decision_id, "decisions": -1})
    if rows:
        connection.execute(database.insert(superseded_totals).on_conflict_do_nothing(), rows)
