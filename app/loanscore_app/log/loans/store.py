"""Write and delete loans, with their summaries and totals.

Every function here needs a transaction of `Database.removing`, so that writers take turns.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from loanscore_app.log.database import Database
from loanscore_app.log.ids import entry_of, now
from loanscore_app.log.loans.record import Decided, LoanRecord, records_of
from loanscore_app.log.loans.summary import Ruling, summaries
from loanscore_app.log.loans.totals import recounting
from loanscore_app.log.reinstating import reinstate
from loanscore_app.log.removals import Removal, in_force
from loanscore_app.log.tables import entries, loan_records, loans, removals, reviews

LOANS_PER_COMMIT = 500
_PAUSE_SECONDS = 0.002


@contextmanager
def one_of_many_commits(database: Database) -> Iterator[sa.Connection]:
    """A transaction that changes loans, and then lets any waiting decision have its turn.

    SQLite's writers do not queue. Without the pause, the next of these would usually win again.
    """
    with database.removing() as connection:
        yield connection
    time.sleep(_PAUSE_SECONDS)


def records_to_change(
    database: Database, connection: sa.Connection, decisions: Sequence[Decided]
) -> dict[str, LoanRecord]:
    """The record of each decision's loan, which is empty if the loan is new.

    A decision that has been erased or purged since it was read is left out.
    """
    records = records_of(database, connection, [decided.decision_id for decided in decisions])
    new = {one.decision_id: one for one in decisions if one.decision_id not in records}
    if not new:
        return records
    in_their_entries = database.is_among(entries.c.id, sorted(set(map(entry_of, new))))
    present = set(connection.scalars(sa.select(entries.c.id).where(in_their_entries)))
    blanked = sa.select(removals.c.subject).where(
        in_force(Removal.ERASURE, Removal.PURGE), database.is_among(removals.c.subject, list(new))
    )
    gone = set(connection.scalars(blanked))
    for decision_id, decided in new.items():
        if entry_of(decision_id) in present and decision_id not in gone:
            records[decision_id] = LoanRecord(decided)
    return records


def save_loans(
    database: Database, connection: sa.Connection, records: Sequence[LoanRecord]
) -> None:
    if records:
        connection.execute(database.upsert(loan_records), [one.stored() for one in records])
        _save_summaries(database, connection, records)


def merge_loans(
    database: Database, connection: sa.Connection, offered: Sequence[LoanRecord], *, win_ties: bool
) -> None:
    """Add what other copies of some loans know. With `win_ties`, they win if neither is newer."""
    held = records_of(database, connection, [record.decision_id for record in offered])
    changed = []
    for record in offered:
        own = held.get(record.decision_id)
        if own:
            record = record.merged_with(own) if win_ties else own.merged_with(record)
        if record != own:
            changed.append(record)
    save_loans(database, connection, changed)


def sum_up_again(database: Database, connection: sa.Connection, decision_ids: list[str]) -> None:
    """Bring any loans of these decisions up to date with their reviews."""
    if records := records_of(database, connection, decision_ids):
        _save_summaries(database, connection, list(records.values()))


def delete_loans(
    database: Database, connection: sa.Connection, where: sa.ColumnElement[bool]
) -> None:
    """`where` selects rows of `loans`. If it selects none, any transaction will do."""
    decision_ids = connection.scalars(sa.select(loans.c.decision_id).where(where)).all()
    if not decision_ids:
        return
    with recounting(database, connection, decision_ids):
        for table in (loans, loan_records):
            listed = database.is_among(table.c.decision_id, decision_ids)
            connection.execute(table.delete().where(listed))


def rulings_on(
    database: Database, connection: sa.Connection, decision_ids: list[str]
) -> dict[str, Ruling]:
    query = sa.select(reviews).where(database.is_among(reviews.c.decision_id, decision_ids))
    return {row["decision_id"]: row for row in connection.execute(query).mappings()}


def _save_summaries(
    database: Database, connection: sa.Connection, records: Sequence[LoanRecord]
) -> None:
    decision_ids = [record.decision_id for record in records]
    wanted = database.is_among(loans.c.decision_id, decision_ids)
    query = sa.select(loans.c.decision_id, loans.c.state, loans.c.changed_at).where(wanted)
    changed_at = {(name, state): at for name, state, at in connection.execute(query)}

    rows = summaries(records, rulings_on(database, connection, decision_ids))
    at = now()
    for row in rows:
        row["changed_at"] = changed_at.get((row["decision_id"], row["state"]), at)
    with recounting(database, connection, decision_ids):
        connection.execute(database.upsert(loans), rows)

    were_loans = {name for name, state in changed_at if state}
    new_loans = {row["decision_id"] for row in rows if row["state"]} - were_loans
    reinstate(
        database, connection, [one.decided for one in records if one.decision_id in new_loans]
    )
