"""Find the decisions that rows of a tape, or outcomes, may be about."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from loanscore.tape.rows import Status
from loanscore_app.log.database import Database, own
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import entry_of, locate, rows_by_entry, time_of
from loanscore_app.log.loans.decided import DecisionReader
from loanscore_app.log.loans.record import Decided
from loanscore_app.log.loans.store import rulings_on
from loanscore_app.log.loans.summary import origin_of
from loanscore_app.log.logged import Logged
from loanscore_app.log.lookup import each_entry, entries_naming
from loanscore_app.log.tables import applicants, loan_records, loans, withdrawals

UNKNOWN_DECISION = "No live decision in the log has this id."


class OnTape(NamedTuple):
    """What a tape has shown of a loan. Months are counted as `month_of` counts them."""

    booked_on: int | None
    amount: float | None
    first_month: int
    last_month: int
    closed_month: int | None


@dataclass(frozen=True)
class Candidate:
    decided: Decided
    grants_a_loan: bool
    """Whether it is an approval or an offer after any review, or a tape shows its loan."""
    approved_at: int | None
    """When a person approved it, if one did."""
    is_withdrawn: bool
    has_a_record: bool
    """Whether a tape or an outcome has spoken of it."""
    on_tape: OnTape | None

    @property
    def granted_at(self) -> int:
        return self.approved_at or time_of(self.decided.decision_id)

    @property
    def is_a_loan(self) -> bool:
        return self.grants_a_loan and self.has_a_record


def by_decision_id(
    database: Database, reader: DecisionReader, decision_ids: Collection[str]
) -> dict[str, Candidate | str]:
    """Each of these decisions, or else why it cannot be found."""
    well_formed = list(filter(locate, decision_ids))
    found = _with_records(database, database.is_among(loans.c.decision_id, well_formed))
    rows_wanted = rows_by_entry(set(decision_ids) - found.keys())
    decisions = []
    damage = {}
    for entry in each_entry(database, sorted(rows_wanted)):
        if entry.is_readable:
            decisions += _live_decisions(entry, sorted(rows_wanted[entry.id]), reader)
        else:
            damage[entry.id] = str(entry.damage)
    found |= _without_records(database, decisions)
    return {
        name: found.get(name) or damage.get(entry_of(name), UNKNOWN_DECISION)
        for name in decision_ids
    }


def by_applicant(
    database: Database, reader: DecisionReader, names: Collection[str]
) -> dict[str, list[Candidate] | str]:
    """The live decisions under each of these ids, oldest first, or else why there are none."""
    found = _with_records(database, database.is_among(loans.c.applicant, list(names)))
    with database.reading() as connection:
        entry_ids = entries_naming(database, connection, list(names))

    wanted = set(names)
    decisions = []
    damage = {}
    for entry in each_entry(database, entry_ids):
        if not entry.is_readable:
            damage[entry.id] = str(entry.damage)
            continue
        rows = [row for row, name in enumerate(entry.applicants()) if name in wanted]
        unknown_rows = [row for row in rows if f"{entry.id}-{row}" not in found]
        decisions += _live_decisions(entry, unknown_rows, reader)
    found |= _without_records(database, decisions)

    own_decisions = defaultdict(list)
    for decision_id in sorted(found, key=lambda name: locate(name) or ()):
        candidate = found[decision_id]
        own_decisions[candidate.decided.applicant].append(candidate)
    # A damaged entry may hold the very decision that an id means.
    why_not = _damage_by_applicant(database, damage)
    return {
        name: why_not.get(name) or own_decisions.get(name) or UNKNOWN_DECISION for name in names
    }


def _live_decisions(entry: Entry, rows: list[int], reader: DecisionReader) -> list[Decided]:
    return [
        reader.decided(Logged(entry, record))
        for record in entry.records_at(rows)
        if "decision_id" in record and "trial" not in record
    ]


def _with_records(database: Database, where: sa.ColumnElement[bool]) -> dict[str, Candidate]:
    loan = loans.c
    on_tape = (
        loan.booked_on,
        loan.amount,
        loan.vintage + loan.first_age,
        loan.vintage + loan.age,
        loan.vintage + loan.closed_age,
    )
    query = sa.select(loan_records.c.decided, loan.status, *on_tape).join_from(
        loans, loan_records, loan_records.c.decision_id == loan.decision_id
    )
    with database.reading() as connection:
        # The product is tested afterwards, or SQLite might read all of its loans by their index.
        query = query.add_columns(own(connection, loans).label("is_own"))
        rows = [row for row in connection.execute(query.where(where)) if row.is_own]
    decisions = [Decided.from_json(row.decided) for row in rows]
    shown = [None if status == Status.UNSAID else OnTape(*own) for _, status, *own, _ in rows]
    return _candidates(database, decisions, shown, have_records=True)


def _without_records(database: Database, decisions: list[Decided]) -> dict[str, Candidate]:
    return _candidates(database, decisions, [None] * len(decisions), have_records=False)


def _candidates(
    database: Database, decisions: list[Decided], shown: list[OnTape | None], *, have_records: bool
) -> dict[str, Candidate]:
    decision_ids = [decided.decision_id for decided in decisions]
    is_among_them = database.is_among(withdrawals.c.decision_id, decision_ids)
    with database.reading() as connection:
        rulings = rulings_on(database, connection, decision_ids)
        withdrawn = set(
            connection.scalars(sa.select(withdrawals.c.decision_id).where(is_among_them))
        )
    found = {}
    for decided, on_tape in zip(decisions, shown, strict=True):
        ruling = rulings.get(decided.decision_id, {})
        found[decided.decision_id] = Candidate(
            decided,
            grants_a_loan=bool(on_tape or origin_of(decided, ruling)),
            approved_at=ruling["at"] if ruling.get("decision") == "approve" else None,
            is_withdrawn=decided.decision_id in withdrawn,
            has_a_record=have_records,
            on_tape=on_tape,
        )
    return found


def _damage_by_applicant(database: Database, damage: dict[str, str]) -> dict[str, str]:
    if not damage:
        return {}
    in_damaged = sa.select(applicants).where(database.is_among(applicants.c.entry, list(damage)))
    with database.reading() as connection:
        return {row.applicant: damage[row.entry] for row in connection.execute(in_damaged)}
