"""Read and write the attempts in the index of applicants.

Every commit of decisions comes through here, so the statements that each one runs are `Prepared`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.log.attempts import (
    APPROVE_ON_TERMS,
    NO_ATTEMPT,
    NO_HOLD,
    Attempt,
    Hold,
    as_first_attempt,
    hold_of_ruling,
    last_decisions_in,
    row_of,
)
from loanscore_app.log.database import Database
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import ENTRY_ID_LENGTH, STEM_LENGTH, now, time_bound
from loanscore_app.log.lookup import LEASE, read_entries
from loanscore_app.log.prepared import Prepared, as_parameter
from loanscore_app.log.tables import applicants, entries, loans, requests, reviews, withdrawals

_AFTER_EVERY_ID = "g"


class Latest(NamedTuple):
    """The latest attempt under an id, and what has become of it."""

    attempt: Attempt
    ruling: str | None = None
    is_withdrawn: bool = False
    is_booked: bool = False


class _Fate(NamedTuple):
    ruling: str | None
    is_withdrawn: bool
    is_booked: bool
    has_stalled: bool
    """Whether it is in a batch that may never be finished."""


def write_attempts(
    database: Database,
    connection: sa.Connection,
    attempts_by_entry: Mapping[tuple[str, str], Mapping[str, str]],
) -> None:
    """The outer keys are a product and an entry's id. The inner ones are applications' ids."""
    rows = [
        {"pairs": as_parameter(attempts), "of": product, "to": entry_id}
        for (product, entry_id), attempts in attempts_by_entry.items()
        if attempts
    ]
    _writing.run_for_each(database, connection, rows)


def latest_attempts(
    database: Database,
    connection: sa.Connection,
    product: str,
    names: Collection[str],
    *,
    since: int,
    may_write: bool = True,
) -> dict[str, Latest]:
    """The latest attempt under each of these ids that has had one since a time.

    A batch that is still being written counts, unless it has stalled. An entry of an earlier
    release is indexed when it is first met. Without `may_write`, such entries are passed over.
    """
    latest = {}
    before = dict.fromkeys(names, _AFTER_EVERY_ID)
    while before:
        values = {"pairs": as_parameter(before), "of": product, "since": time_bound(since)}
        found = _probing.run(database, connection, values)
        if not found:
            break
        unindexed = {name: located for name, located in found if len(located) == ENTRY_ID_LENGTH}
        attempts = {name: Attempt.parse(text) for name, text in found if name not in unindexed}

        if may_write and unindexed:
            _index_old_entries(database, connection, product, unindexed)
            before = {name: before[name] for name in unindexed}
        else:
            before = unindexed
        fates = _fates(database, connection, [one.decision_id for one in attempts.values()])
        for name, attempt in attempts.items():
            fate = fates.get(attempt.decision_id)
            if not fate:
                latest[name] = Latest(attempt)
            elif fate.has_stalled:
                before[name] = attempt.decision_id[:STEM_LENGTH]
            else:
                latest[name] = Latest(attempt, fate.ruling, fate.is_withdrawn, fate.is_booked)
    return latest


def with_its_fate(database: Database, connection: sa.Connection, attempt: Attempt) -> Latest:
    fate = _fates(database, connection, [attempt.decision_id]).get(attempt.decision_id)
    if not fate:
        return Latest(attempt)
    return Latest(attempt, fate.ruling, fate.is_withdrawn, fate.is_booked)


def hold_of_last_ruling(
    database: Database, connection: sa.Connection, product: str, name: str, application: str
) -> Hold:
    """The hold that follows from the latest ruling on any of an application's decisions.

    An attempt stores only its strongest hold, so a final rule's hold may hide this one.
    """
    under_its_id = (
        sa.select(applicants.c.entry + applicants.c.attempt)
        .where(applicants.c.applicant == name, applicants.c.product == product)
        .where(applicants.c.attempt != NO_ATTEMPT)
        .order_by(applicants.c.entry)
    )
    attempts = map(Attempt.parse, connection.scalars(under_its_id))
    # A first decision that came with no id is not in the index.
    decision_ids = [application]
    decision_ids += [one.decision_id for one in attempts if one.application == application]
    fates = _fates(database, connection, decision_ids)
    for decision_id in reversed(decision_ids):
        fate = fates.get(decision_id)
        if fate and fate.ruling:
            return hold_of_ruling(fate.ruling, decision_id)
    return NO_HOLD


def index_after_erasure(connection: sa.Connection, blanked: Entry, names: Collection[str]) -> None:
    """Point each id that has lost a row of this entry, and still has another, at what is left."""
    if not names:
        return
    last_decisions, erased_rows = last_decisions_in(blanked), blanked.erased_rows()
    for name in names:
        own_row = (applicants.c.applicant == name) & (applicants.c.entry == blanked.id)
        stored = connection.scalar(sa.select(applicants.c.attempt).where(own_row))
        if not stored or row_of(stored) not in erased_rows:
            continue
        text = NO_ATTEMPT
        if name in last_decisions:
            was = Attempt.parse(blanked.id + stored)
            left = as_first_attempt(last_decisions[name])
            is_a_repeat = was.application != was.decision_id
            application = was.application if is_a_repeat else left.application
            text = left._replace(application=application, hold=was.hold).text
        connection.execute(applicants.update().where(own_row).values(attempt=text))


def is_a_loan(decision_id: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(loans.c.decision_id == decision_id, loans.c.state != "")


def _index_old_entries(
    database: Database, connection: sa.Connection, product: str, unindexed: Mapping[str, str]
) -> None:
    """`unindexed` has, for some ids, an entry. All its ids are done, so that it is decoded once."""
    attempts: dict[tuple[str, str], dict[str, str]] = {}
    for name, entry_id in unindexed.items():
        attempts.setdefault((product, entry_id), {})[name] = NO_ATTEMPT
    for _, entry_id in sorted(attempts):
        for entry in read_entries(connection, entries.c.id == entry_id, lock=True):
            if entry.is_readable:
                for name, record in last_decisions_in(entry).items():
                    attempts[product, entry_id][name] = as_first_attempt(record).text
        values = {"pairs": as_parameter(attempts[product, entry_id]), "to": entry_id}
        _filling_in.run(database, connection, values)


def _fates(
    database: Database, connection: sa.Connection, decision_ids: Sequence[str]
) -> dict[str, _Fate]:
    """What has become of attempts since. Most have no fate yet, and are left out."""
    if not decision_ids:
        return {}
    values = {"texts": as_parameter(decision_ids), "alive_since": now() - LEASE}
    return {
        decision_id: _Fate(ruling, *map(bool, flags))
        for decision_id, ruling, *flags in _asking_fates.run(database, connection, values)
    }


@Prepared
def _writing(database: Database) -> Any:
    pairs = database.paired()
    of_entry = [sa.bindparam(name, type_=sa.Text) for name in ("to", "of")]
    rows = sa.select(pairs.c.key, pairs.c.value, *of_entry)
    return applicants.insert().from_select(["applicant", "attempt", "entry", "product"], rows)


@Prepared
def _filling_in(database: Database) -> Any:
    pairs = database.paired()
    is_unindexed = sa.and_(
        applicants.c.applicant == pairs.c.key,
        applicants.c.entry == sa.bindparam("to"),
        applicants.c.attempt.is_(None),
    )
    return applicants.update().where(is_unindexed).values(attempt=pairs.c.value)


@Prepared
def _probing(database: Database) -> Any:
    """For each id and upper bound, the latest entry's id followed by its attempt."""
    pairs = database.paired()
    attempt = sa.func.coalesce(applicants.c.attempt, "")
    latest = (
        sa.select(applicants.c.entry + attempt)
        .where(
            applicants.c.applicant == pairs.c.key,
            applicants.c.entry < pairs.c.value,
            applicants.c.entry >= sa.bindparam("since"),
            applicants.c.product == sa.bindparam("of"),
            applicants.c.attempt.is_distinct_from(NO_ATTEMPT),
        )
        .order_by(applicants.c.entry.desc())
        .limit(1)
    )
    each_id = sa.select(pairs.c.key, latest.scalar_subquery().label("located")).select_from(pairs)
    # As a step of its own, the search runs once for each id, and not again for the condition.
    searched = each_id.cte("searched").prefix_with("MATERIALIZED")
    return sa.select(searched).where(searched.c.located.is_not(None))


@Prepared
def _asking_fates(database: Database) -> Any:
    decision_id = database.listed(()).c.value
    terms = (reviews.c.amount, reviews.c.rate, reviews.c.term, reviews.c.conditions)
    has_terms = sa.or_(*(term.is_not(None) for term in terms))
    decided = sa.case((has_terms, APPROVE_ON_TERMS), else_=reviews.c.decision)
    ruling = sa.select(decided).where(reviews.c.decision_id == decision_id)
    is_withdrawn = sa.exists().where(withdrawals.c.decision_id == decision_id)
    is_booked = is_a_loan(decision_id)
    has_stalled = sa.exists().where(
        requests.c.done == sa.false(),
        requests.c.stem == sa.func.substr(decision_id, 1, STEM_LENGTH),
        requests.c.touched < sa.bindparam("alive_since"),
    )
    fate = sa.select(decision_id, ruling.scalar_subquery(), is_withdrawn, is_booked, has_stalled)
    return fate.where(ruling.exists() | is_withdrawn | is_booked | has_stalled)
