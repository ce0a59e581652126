"""Store which loans defaulted. A report replaces an earlier one, unless its date is older.

This is the short form of a tape, and is kept in the same record of the loan.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.values.notation import Notation
from loanscore_app.log.database import Database
from loanscore_app.log.ids import now
from loanscore_app.log.loans.candidates import UNKNOWN_DECISION
from loanscore_app.log.loans.decided import DecisionReader
from loanscore_app.log.loans.record import Decided, LoanRecord, Outcome
from loanscore_app.log.loans.store import (
    LOANS_PER_COMMIT,
    one_of_many_commits,
    records_to_change,
    save_loans,
)
from loanscore_app.log.logged import DeciderOf
from loanscore_app.log.outcome_reports import Report, match_reports, read_report


class Rejected(TypedDict):
    row: int
    error: str


class Recorded(TypedDict):
    recorded: int
    rejected: list[Rejected]


class _Matched(NamedTuple):
    report: Report
    decided: Decided


def store_outcomes(
    database: Database,
    rows: Iterable[object],
    notation: Notation,
    *,
    decider_of: DeciderOf | None = None,
    trial: bool = False,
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
    row_count = len(reports) + len(errors)
    if not trial:
        errors |= _match_and_store(database, DecisionReader(decider_of), reports)
    return {
        "recorded": 0 if trial else row_count - len(errors),
        "rejected": [Rejected(row=row, error=errors[row]) for row in sorted(errors)],
    }


def _match_and_store(
    database: Database, reader: DecisionReader, reports: list[Report]
) -> dict[int, str]:
    """Returns the error of each report that was not stored, by its row."""
    errors = {}
    matches = match_reports(database, reader, reports)
    while page := list(islice(matches, LOANS_PER_COMMIT)):
        matched = []
        for report, match in page:
            if isinstance(match, str):
                errors[report.row] = match
            else:
                matched.append(_Matched(report, match.decided))
        if matched:
            with one_of_many_commits(database) as connection:
                errors |= _store(database, connection, matched)
    return errors


def _store(database: Database, connection: sa.Connection, page: list[_Matched]) -> dict[int, str]:
    records = records_to_change(database, connection, [matched.decided for matched in page])
    changed: dict[str, LoanRecord] = {}
    errors = {}
    for report, decided in page:
        record = changed.get(decided.decision_id) or records.get(decided.decision_id)
        if not record:
            errors[report.row] = UNKNOWN_DECISION
        # A report with no date always replaces the one before it.
        elif record.outcome and 0 < report.observed_at < record.outcome.observed_at:
            errors[report.row] = "An outcome that was observed later is recorded already."
        else:
            changed[decided.decision_id] = replace(record, outcome=_outcome(report, record.outcome))
    save_loans(database, connection, list(changed.values()))
    return errors


def _outcome(report: Report, earlier: Outcome | None) -> Outcome:
    """A report that gives no amount keeps the earlier one. So it does with a default's loss."""
    outcome = Outcome(report.defaulted, report.observed_at, now(), report.amount, report.loss)
    if not earlier:
        return outcome
    keeps_the_loss = report.loss is None and report.defaulted == earlier.defaulted
    return outcome._replace(
        # A correction must be the later of the two, even if the clock has gone back.
        reported_at=max(outcome.reported_at, earlier.reported_at + 1),
        amount=report.amount or earlier.amount,
        loss=earlier.loss if keeps_the_loss else report.loss,
    )
