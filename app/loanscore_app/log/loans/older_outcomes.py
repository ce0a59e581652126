"""Take in the outcomes that releases before revision 9 wrote, in the table `outcomes`.

A replica of such a release may still be running, and so may add more after the migration.
"""

from typing import Any

import sqlalchemy as sa

from loanscore_app.log.database import Database
from loanscore_app.log.ids import rows_by_entry
from loanscore_app.log.loans.decided import DecisionReader
from loanscore_app.log.loans.record import Decided, LoanRecord, Outcome, Terms
from loanscore_app.log.loans.store import LOANS_PER_COMMIT, merge_loans, one_of_many_commits
from loanscore_app.log.logged import Logged
from loanscore_app.log.lookup import read_entries
from loanscore_app.log.tables import entries, outcomes


def take_in_older_outcomes(database: Database) -> None:
    """Move them to the loans, in short commits. If there are none, nothing is written."""
    database = database.of(None)
    first_ids = sa.select(outcomes.c.decision_id).order_by(outcomes.c.decision_id)
    while True:
        with database.reading() as connection:
            decision_ids = connection.scalars(first_ids.limit(LOANS_PER_COMMIT)).all()
        if not decision_ids:
            return
        with one_of_many_commits(database) as connection:
            taking = outcomes.delete().where(outcomes.c.decision_id.in_(decision_ids))
            rows = connection.execute(taking.returning(outcomes)).all()
            logged = _decisions(connection, [row.decision_id for row in rows])
            records = [
                LoanRecord(
                    logged.get(row.decision_id) or _as_far_as_known(row),
                    Outcome(row.defaulted, row.observed_at, row.reported_at),
                )
                for row in rows
            ]
            merge_loans(database, connection, records, win_ties=True)


def _decisions(connection: sa.Connection, decision_ids: list[str]) -> dict[str, Decided]:
    reader = DecisionReader(None)
    found = {}
    for entry_id, rows in sorted(rows_by_entry(decision_ids).items()):
        for entry in read_entries(connection, entries.c.id == entry_id):
            for record in entry.records_at(sorted(rows)) if entry.is_readable else ():
                if "decision_id" in record:
                    found[record["decision_id"]] = reader.decided(Logged(entry, record))
    return found


def _as_far_as_known(row: Any) -> Decided:
    """What an outcome itself kept of its decision, whose entry is damaged or lost."""
    return Decided(
        decision_id=row.decision_id,
        product=row.product,
        applicant="",
        version=row.version,
        model=row.model,
        cutoff=row.cutoff,
        test=row.test,
        arm=row.arm,
        answer="approve" if row.approved else "decline",
        rules=[],
        asked=Terms(row.probability, row.score),
        offer=None,
    )
