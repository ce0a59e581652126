"""Store which loans defaulted. A report replaces an earlier one, unless its date is older."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.deciding.answers import Record
from loanscore.values.notation import Notation
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, entry_of, now, time_of
from loanscore_app.log.lookup import each_entry
from loanscore_app.log.outcome_reports import UNKNOWN_DECISION, Report, match_reports, read_report
from loanscore_app.log.tables import outcomes

_REPORTS_PER_COMMIT = 1000


class Rejected(TypedDict):
    row: int
    error: str


class Recorded(TypedDict):
    recorded: int
    rejected: list[Rejected]


class _Matched(NamedTuple):
    report: Report
    decision: Record

    @property
    def decision_id(self) -> str:
        return str(self.decision["decision_id"])


def store_outcomes(
    database: Database, rows: Sequence[object], notation: Notation, *, trial: bool = False
) -> Recorded:
    """A row that cannot be read or matched is listed, and spoils no other.

    A trial only reads the rows, and stores nothing.
    """
    reports = []
    errors = {}
    for place, row in enumerate(rows):
        try:
            reports.append(read_report(place, row, notation))
        except ValueError as error:
            errors[place] = str(error)
    if not trial:
        errors |= _match_and_store(database, reports)
    return {
        "recorded": 0 if trial else len(rows) - len(errors),
        "rejected": [Rejected(row=row, error=errors[row]) for row in sorted(errors)],
    }


def outcomes_of(database: Database, decision_ids: Sequence[str]) -> dict[str, int]:
    """1 for a default and 0 for a good loan. Decisions with no outcome are left out."""
    wanted = database.is_among(outcomes.c.decision_id, decision_ids)
    query = sa.select(outcomes.c.decision_id, outcomes.c.defaulted).where(wanted)
    with database.reading() as connection:
        return {row.decision_id: row.defaulted for row in connection.execute(query)}


def _match_and_store(database: Database, reports: list[Report]) -> dict[int, str]:
    """Returns the error of each report that was not stored, by its row."""
    errors = {}
    matched = []
    for report, match in zip(reports, match_reports(database, reports), strict=True):
        if isinstance(match, str):
            errors[report.row] = match
        else:
            matched.append(_Matched(report, match))
    for start in range(0, len(matched), _REPORTS_PER_COMMIT):
        with database.writing() as connection:
            errors |= _store(database, connection, matched[start : start + _REPORTS_PER_COMMIT])
    return errors | _withdraw_erased(database, matched)


def _store(database: Database, connection: sa.Connection, page: list[_Matched]) -> dict[int, str]:
    on_this_page = outcomes.c.decision_id.in_([one.decision_id for one in page])
    stored = sa.select(outcomes.c.decision_id, outcomes.c.observed_at).where(on_this_page)
    last_observed = {row.decision_id: row.observed_at for row in connection.execute(stored)}
    errors = {}
    rows = {}
    for matched in page:
        report, decision_id = matched.report, matched.decision_id
        # A report with no date always replaces the one before it.
        if 0 < report.observed_at < last_observed.get(decision_id, 0):
            errors[report.row] = "An outcome that was observed later is recorded already."
        else:
            last_observed[decision_id] = report.observed_at
            rows[decision_id] = _row_of(matched) | {"product": database.product or ""}
    if rows:
        # Rows are written in one order, so that two reports cannot wait for each other.
        connection.execute(database.upsert(outcomes), [rows[name] for name in sorted(rows)])
    return errors


def _row_of(matched: _Matched) -> dict[str, object]:
    """An outcome keeps some of its decision's figures, so that monitoring need read no entry."""
    report, decision = matched
    decided_at = time_of(matched.decision_id)
    return {
        "decision_id": matched.decision_id,
        "version": decision["version"],
        "model": decision["model"],
        "score": decision["score"],
        "cutoff": decision["cutoff"],
        "probability": decision["probability"],
        "approved": decision["decision"] == "approve",
        "test": decision.get("test", ""),
        "arm": decision["arm"] if "test" in decision else "",
        "decided_at": decided_at,
        "day": decided_at // DAY,
        "defaulted": report.defaulted,
        "observed_at": report.observed_at,
        "reported_at": now(),
    }


def _withdraw_erased(database: Database, matched: list[_Matched]) -> dict[int, str]:
    """Take back the outcomes of decisions that were erased or purged since they were matched."""
    gone = {one.decision_id for one in matched}
    entry_ids = sorted(set(map(entry_of, gone)))
    for entry in each_entry(database, entry_ids, await_removals=True):
        gone.difference_update(entry.decision_ids())
    if gone:
        with database.writing() as connection:
            listed = database.is_among(outcomes.c.decision_id, sorted(gone))
            connection.execute(outcomes.delete().where(listed))
    return {one.report.row: UNKNOWN_DECISION for one in matched if one.decision_id in gone}
