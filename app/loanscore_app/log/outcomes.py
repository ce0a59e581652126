"""Store which loans defaulted. A report replaces an earlier one, unless its date is older."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.deciding.decisions import Record
from loanscore.errors import quoted
from loanscore.schema.fields import DateField, outcome_key
from loanscore.schema.identifiers import id_key
from loanscore.values.notation import Notation
from loanscore.values.numbers import is_blank
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, locate, now, time_of
from loanscore_app.log.lookup import each_entry, entries_naming
from loanscore_app.log.reviews import reviews_of
from loanscore_app.log.tables import outcomes

_ANSWERS = dict.fromkeys(["true", "yes", "y", "1"], 1) | dict.fromkeys(["false", "no", "n", "0"], 0)
_COPIED = ("decision_id", "version", "model", "score", "cutoff", "probability")
_PAGE = 1000
_UNKNOWN = "No live decision in the log has this id."


class Rejected(TypedDict):
    row: int
    error: str


class Recorded(TypedDict):
    recorded: int
    rejected: list[Rejected]


@dataclass(frozen=True)
class _Report:
    row: int
    decision_id: str | None
    applicant: str | None
    defaulted: int
    observed_at: int
    """The start of that day, or 0 if none was given."""


def store_outcomes(
    database: Database, rows: Sequence[object], notation: Notation, *, trial: bool = False
) -> Recorded:
    """A row that cannot be read or matched is listed, and spoils no other.

    A row is an object, or the error that its reader found in it. A trial only reads them.
    """
    reports, errors = [], {}
    for at, row in enumerate(rows):
        try:
            reports.append(_read(at, row, notation))
        except ValueError as error:
            errors[at] = str(error)
    matched = [] if trial else list(_matched(database, reports))
    for start in range(0, len(matched), _PAGE):
        with database.writing() as connection:
            errors |= _store(database, connection, matched[start : start + _PAGE])
    errors |= _withdraw_erased(database, matched)
    rejected = [Rejected(row=row, error=errors[row]) for row in sorted(errors)]
    return {"recorded": 0 if trial else len(rows) - len(rejected), "rejected": rejected}


def outcomes_of(database: Database, decision_ids: Sequence[str]) -> dict[str, int]:
    """1 for a default. Decisions with no outcome are left out."""
    wanted = database.is_among(outcomes.c.decision_id, decision_ids)
    with database.reading() as connection:
        rows = connection.execute(
            sa.select(outcomes.c.decision_id, outcomes.c.defaulted).where(wanted)
        )
        return {row.decision_id: row.defaulted for row in rows}


def _store(
    database: Database, connection: sa.Connection, page: list[tuple[_Report, Record | None]]
) -> dict[int, str]:
    known = outcomes.c.decision_id.in_([record["decision_id"] for _, record in page if record])
    stored = connection.execute(
        sa.select(outcomes.c.decision_id, outcomes.c.observed_at).where(known)
    )
    observed, errors, values = {row[0]: row[1] for row in stored}, {}, {}
    for report, record in page:
        if not record:
            errors[report.row] = _UNKNOWN
        elif 0 < report.observed_at < observed.get(record["decision_id"], 0):
            errors[report.row] = "An outcome that was observed later is recorded already."
        else:
            decision_id = record["decision_id"]
            observed[decision_id] = report.observed_at
            values[decision_id] = {
                **{name: record[name] for name in _COPIED},
                "approved": record["decision"] == "approve",
                "decided_at": time_of(decision_id),
                "day": time_of(decision_id) // DAY,
                "defaulted": report.defaulted,
                "observed_at": report.observed_at,
                "reported_at": now(),
            }
    if values:
        connection.execute(database.upsert(outcomes), [values[key] for key in sorted(values)])
    return errors


def _withdraw_erased(
    database: Database, matched: list[tuple[_Report, Record | None]]
) -> dict[int, str]:
    """Take back the outcomes of decisions that were erased or purged since they were matched."""
    stored = {report.row: record["decision_id"] for report, record in matched if record}
    held = sorted({place[0] for place in map(locate, stored.values()) if place})
    gone = set(stored.values())
    for entry in each_entry(database, held, settled=True):
        gone.difference_update(entry.decision_ids())
    if gone:
        with database.writing() as connection:
            listed = database.is_among(outcomes.c.decision_id, sorted(gone))
            connection.execute(outcomes.delete().where(listed))
    return {row: _UNKNOWN for row, decision_id in stored.items() if decision_id in gone}


def _read(at: int, row: object, notation: Notation) -> _Report:
    if isinstance(row, ValueError):
        raise row
    if not isinstance(row, dict):
        raise ValueError("Each outcome must be an object.")
    decision_id, applicant = id_key(row.get("decision_id")), id_key(row.get("id"))
    if not decision_id and not (applicant and applicant.isprintable()):
        raise ValueError("It needs a decision_id or an id.")
    defaulted = _ANSWERS.get(outcome_key(str(row.get("defaulted"))))
    if defaulted is None:
        raise ValueError(f"defaulted: {quoted(row.get('defaulted'))} is not true or false.")
    return _Report(at, decision_id, applicant, defaulted, _time(row.get("observed_at"), notation))


def _time(value: object, notation: Notation) -> int:
    """A date in the future counts as today, or one slip would block every correction."""
    if value is None or is_blank(str(value)):
        return 0
    try:
        day = DateField(name="observed_at").parse(value, notation)
    except ValueError as error:
        raise ValueError(f"observed_at: {error}.") from None
    return int(min(now() // DAY, day)) * DAY if day > 0 else 0


def _matched(database: Database, reports: list[_Report]) -> Iterator[tuple[_Report, Record | None]]:
    """Each report with its decision.

    Where an application's id has several, it means the one that has an outcome already, or else
    the latest approval, or else the latest of all.
    """
    ids = {report.decision_id for report in reports if report.decision_id}
    names = {str(report.applicant) for report in reports if not report.decision_id}
    with database.reading() as connection:
        wanted = {*entries_naming(database, connection, sorted(names))}
    wanted.update(place[0] for decision_id in ids if (place := locate(decision_id)))
    by_id, by_name = {}, dict[str, list[Record]]()
    for entry in each_entry(database, sorted(wanted)):
        for record in entry.answer_records():
            if "decision_id" in record and "trial" not in record:
                if record["decision_id"] in ids:
                    by_id[record["decision_id"]] = record
                if (key := id_key(record["id"])) and key in names:
                    by_name.setdefault(key, []).append(record)
    candidates = [
        r["decision_id"] for records in by_name.values() if len(records) > 1 for r in records
    ]
    with database.reading() as connection:
        listed = database.is_among(outcomes.c.decision_id, candidates)
        known = set(connection.scalars(sa.select(outcomes.c.decision_id).where(listed)))
        ruled = reviews_of(database, connection, candidates)

    def rank(record: Record) -> tuple[bool, bool]:
        final = ruled.get(record["decision_id"], record)["decision"]
        return record["decision_id"] in known, final == "approve"

    chosen = {name: max(records[::-1], key=rank) for name, records in by_name.items()}
    for report in reports:
        yield (
            report,
            by_id.get(report.decision_id)
            if report.decision_id
            else chosen.get(str(report.applicant)),
        )
