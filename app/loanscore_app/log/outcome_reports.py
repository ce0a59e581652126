"""Read a lender's reports of which loans defaulted, and find the decision that each is about."""

from dataclasses import dataclass

import sqlalchemy as sa

from loanscore.deciding.answers import Record
from loanscore.errors import quoted
from loanscore.schema.fields import DateField, outcome_key
from loanscore.schema.identifiers import id_key
from loanscore.values.notation import Notation
from loanscore.values.numbers import is_blank
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, entry_of, locate, now
from loanscore_app.log.lookup import each_entry, entries_naming
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.tables import applicants, outcomes

UNKNOWN_DECISION = "No live decision in the log has this id."
_DEFAULTED = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}


@dataclass(frozen=True)
class Report:
    """It names its loan by the decision's id or, failing that, by the application's own."""

    row: int
    """Its place among the rows that were sent."""
    decision_id: str | None
    applicant: str | None
    defaulted: int
    observed_at: int
    """The start of that day, or 0 if none was given."""


def read_report(place: int, row: object, notation: Notation) -> Report:
    """A row is an object, or the error that its reader found in it. Raises ValueError."""
    if isinstance(row, ValueError):
        raise row
    if not isinstance(row, dict):
        raise ValueError("Each outcome must be an object.")
    decision_id = id_key(row.get("decision_id"))
    applicant = id_key(row.get("id"))
    if not decision_id and not (applicant and applicant.isprintable()):
        raise ValueError("It needs a decision_id or an id.")
    defaulted = _DEFAULTED.get(outcome_key(str(row.get("defaulted"))))
    if defaulted is None:
        raise ValueError(f"defaulted: {quoted(row.get('defaulted'))} is not true or false.")
    observed_at = _time_of_observation(row.get("observed_at"), notation)
    return Report(place, decision_id, applicant, defaulted, observed_at)


def _time_of_observation(value: object, notation: Notation) -> int:
    if value is None or is_blank(str(value)):
        return 0
    try:
        day = DateField(name="observed_at").parse(value, notation)
    except ValueError as error:
        raise ValueError(f"observed_at: {error}.") from None
    # A word such as `unknown` is parsed as NaN, which is not above 0 either.
    if not day > 0:
        return 0
    # A date in the future counts as today, or one slip would block every later correction.
    return int(min(now() // DAY, day)) * DAY


def match_reports(database: Database, reports: list[Report]) -> list[Record | str]:
    """For each report, the live decision that it is about, or why it has none."""
    decision_ids = {report.decision_id for report in reports if report.decision_id}
    names = {str(report.applicant) for report in reports if not report.decision_id}
    with database.reading() as connection:
        entry_ids = set(entries_naming(database, connection, sorted(names)))
    entry_ids.update(entry_of(name) for name in decision_ids if locate(name))

    by_id: dict[str, Record] = {}
    candidates: dict[str, list[Record]] = {}
    damage: dict[str, str] = {}
    for entry in each_entry(database, sorted(entry_ids)):
        if not entry.is_readable:
            damage[entry.id] = str(entry.damage)
            continue
        for record in entry.answer_records():
            if "decision_id" not in record or "trial" in record:
                continue
            if record["decision_id"] in decision_ids:
                by_id[record["decision_id"]] = record
            name = id_key(record["id"])
            if name and name in names:
                candidates.setdefault(name, []).append(record)

    # A damaged entry may hold the very decision that an applicant's id means.
    by_name = _likeliest(database, candidates) | _damage_by_applicant(database, damage)
    matches: list[Record | str] = []
    for report in reports:
        if report.decision_id:
            why_not = damage.get(entry_of(report.decision_id), UNKNOWN_DECISION)
            matches.append(by_id.get(report.decision_id, why_not))
        else:
            matches.append(by_name.get(str(report.applicant), UNKNOWN_DECISION))
    return matches


def _likeliest(database: Database, candidates: dict[str, list[Record]]) -> dict[str, Record]:
    """Of each applicant's decisions, which are oldest first, the one that became the loan.

    That is the one with an outcome already, or else the latest approval, or else the latest of all.
    """
    in_doubt = [
        record["decision_id"] for own in candidates.values() if len(own) > 1 for record in own
    ]
    with database.reading() as connection:
        listed = database.is_among(outcomes.c.decision_id, in_doubt)
        reported = set(connection.scalars(sa.select(outcomes.c.decision_id).where(listed)))
        reviews = reviews_of(database, connection, in_doubt)

    def likelihood(record: Record) -> tuple[bool, bool]:
        review = reviews.get(record["decision_id"])
        final_decision = review["decision"] if review else record["decision"]
        return record["decision_id"] in reported, final_decision == "approve"

    # Of equals `max` takes the first, so it is given the latest first.
    return {name: max(reversed(own), key=likelihood) for name, own in candidates.items()}


def _damage_by_applicant(database: Database, damage: dict[str, str]) -> dict[str, str]:
    if not damage:
        return {}
    in_damaged = sa.select(applicants).where(database.is_among(applicants.c.entry, list(damage)))
    with database.reading() as connection:
        return {row.applicant: damage[row.entry] for row in connection.execute(in_damaged)}
