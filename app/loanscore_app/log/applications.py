"""Applications as users see them: each with its decisions, what people did, and its loan."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, cast

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.schema.identifiers import Identifier
from loanscore_app.log.attempts import name_of
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import entry_of, locate
from loanscore_app.log.loans.reading import ShownLoan, loans_of
from loanscore_app.log.lookup import each_entry
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import EarlierDecision, ShownRecord, records_in
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.standings import Standing, standings_of
from loanscore_app.log.tables import applicants
from loanscore_app.log.withdrawals import withdrawals_of

_DECISIONS_PER_READ = 5000
_MOST_ENTRIES_OF_AN_ID = 100
"""Only an id's latest decisions are shown, since a test may have sent it a million times."""
State = Literal["approved", "declined", "referred", "withdrawn", "booked", "closed"]
_STATE_OF_DECISION: dict[str, State] = {
    "approve": "approved",
    "decline": "declined",
    "refer": "referred",
}


class ShownApplication(TypedDict):
    id: Identifier
    state: State
    standing: ShownRecord
    decisions: list[ShownRecord]
    """Oldest first, and without their inputs. The last is the standing one."""
    loan: ShownLoan | None


def as_they_stand(database: Database, decisions: Iterable[ShownRecord]) -> Iterator[ShownRecord]:
    """The decisions, each with any `review`, `withdrawal` and `superseded_by`."""
    for page in in_portions(decisions, records_in, most_items=_DECISIONS_PER_READ):
        yield from (record for record, _ in _with_standings(database, page))


def with_history(
    database: Database, decisions: Sequence[ShownRecord], *, only_referrals: bool = False
) -> list[ShownRecord]:
    """The decisions `as_they_stand`, and with the `history` of those that have one."""
    shown = _with_standings(database, decisions)
    repeats = [
        record
        for record, standing in shown
        if standing and standing.application != record["decision_id"]
        if record["decision"] == "refer" or not only_referrals
    ]
    wanted_ids = {record["decision_id"] for record in repeats}
    histories = {}
    for application in applications_under(database, set(map(name_of, repeats))):
        in_brief = list(map(_in_brief, application["decisions"]))
        for place, decision in enumerate(in_brief):
            if place and decision["decision_id"] in wanted_ids:
                histories[decision["decision_id"]] = in_brief[:place][-_MOST_ENTRIES_OF_AN_ID:]
    return [
        record | {"history": histories[record["decision_id"]]}
        if record["decision_id"] in histories
        else record
        for record, _ in shown
    ]


def applications_under(
    database: Database, names: Collection[str], *, also: Collection[str] = ()
) -> list[ShownApplication]:
    """The applications under these ids' keys, oldest first.

    `also` has the ids of decisions that must be among them, however many have followed.
    """
    if not names:
        return []
    shown = _with_standings(database, _live_decisions_under(database, names, also))
    with database.reading() as connection:
        loans = loans_of(database, connection, [record["decision_id"] for record, _ in shown])

    chains: list[list[ShownRecord]] = []
    open_chains: dict[str, list[ShownRecord]] = {}
    for record, standing in shown:
        first_id = cast("Standing", standing).application
        if first_id not in open_chains:
            open_chains[first_id] = []
            chains.append(open_chains[first_id])
        open_chains[first_id].append(record)
        if record["decision_id"] in loans:
            del open_chains[first_id]
    return [_application(chain, loans.get(chain[-1]["decision_id"])) for chain in chains]


def _live_decisions_under(
    database: Database, names: Collection[str], also: Collection[str]
) -> list[ShownRecord]:
    query = sa.select(applicants.c.applicant, applicants.c.entry).order_by(applicants.c.entry)
    entries_by_name = defaultdict(list)
    with database.reading() as connection:
        wanted = database.is_among(applicants.c.applicant, list(names))
        for name, entry_id in connection.execute(query.where(wanted, own(connection, applicants))):
            entries_by_name[name].append(entry_id)
    entry_ids = {entry_of(name) for name in (*names, *also) if locate(name)}
    for own_entries in entries_by_name.values():
        entry_ids.update(own_entries[-_MOST_ENTRIES_OF_AN_ID:])

    found = []
    for entry in each_entry(database, sorted(entry_ids)):
        rows = [row for row, name in enumerate(entry.names()) if name in names]
        for answer in entry.answer_records(rows):
            if "decision_id" in answer and "trial" not in answer:
                found.append(cast("ShownRecord", answer | {"caller": entry.caller}))
    return found


def _with_standings(
    database: Database, decisions: Sequence[ShownRecord]
) -> list[tuple[ShownRecord, Standing | None]]:
    """A trial has no standing."""
    names = {
        record["decision_id"]: name_of(record) for record in decisions if "trial" not in record
    }
    with database.reading() as connection:
        reviews = reviews_of(database, connection, list(names))
        withdrawals = withdrawals_of(database, connection, list(names))
        standings = standings_of(database, connection, names)
    shown = []
    for record in decisions:
        decision_id = record["decision_id"]
        standing = standings.get(decision_id)
        record = record.copy()
        if decision_id in reviews:
            record["review"] = reviews[decision_id]
        if decision_id in withdrawals:
            record["withdrawal"] = withdrawals[decision_id]
        if standing and standing.superseded_by:
            record["superseded_by"] = standing.superseded_by
        shown.append((record, standing))
    return shown


def _application(decisions: list[ShownRecord], loan: ShownLoan | None) -> ShownApplication:
    standing = decisions[-1]
    state: State
    if loan:
        state = "booked" if loan["state"] == "open" else "closed"
    elif "withdrawal" in standing:
        state = "withdrawn"
    else:
        state = _STATE_OF_DECISION[standing.get("review", standing)["decision"]]
    return ShownApplication(
        id=decisions[0]["id"], state=state, standing=standing, decisions=decisions, loan=loan
    )


def _in_brief(decision: ShownRecord) -> EarlierDecision:
    kept = EarlierDecision.__annotations__
    return cast(
        "EarlierDecision", {name: value for name, value in decision.items() if name in kept}
    )
