"""Read a lender's reports of which loans defaulted, and find the decision that each is about."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from loanscore.errors import quoted
from loanscore.schema.fields import DateField, outcome_key
from loanscore.schema.identifiers import id_key
from loanscore.tape.fields import number_fields
from loanscore.values.notation import Notation
from loanscore.values.numbers import is_blank
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.loans.candidates import by_applicant, by_decision_id
from loanscore_app.log.loans.decided import DecisionReader
from loanscore_app.log.loans.matching import Match, match_outcome
from loanscore_app.log.loans.summary import LARGEST_SUM

_REPORTS_MATCHED_AT_ONCE = 5000
_MONEY = number_fields()
_DEFAULTED = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}


@dataclass(frozen=True, slots=True)
class Report:
    """It names its loan by the decision's id or, failing that, by the application's own."""

    row: int
    """Its place among the rows that were sent."""
    decision_id: str | None
    applicant: str | None
    defaulted: int
    observed_at: int
    """The start of that day, or 0 if none was given."""
    amount: float | None
    loss: float | None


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
    # As on a tape, an amount of 0 says nothing.
    amount = _sum_of_money(row, "amount", notation) or None
    if amount and amount < 0:
        raise ValueError("amount: cannot be negative.")
    loss = _sum_of_money(row, "loss", notation)
    return Report(place, decision_id, applicant, defaulted, observed_at, amount, loss)


def _sum_of_money(row: dict[str, object], name: str, notation: Notation) -> float | None:
    value = row.get(name)
    if value is None:
        return None
    try:
        money = _MONEY[name].parse(value, notation)
    except ValueError as error:
        raise ValueError(f"{name}: {error}.") from None
    if abs(money) > LARGEST_SUM:
        raise ValueError(f"{name}: is over {LARGEST_SUM:,.0f}.")
    return None if math.isnan(money) else money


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


def match_reports(
    database: Database, reader: DecisionReader, reports: list[Report]
) -> Iterator[tuple[Report, Match]]:
    """Each report, with the live decision that it is about or why it has none.

    They come in the order of their decisions, and those about one decision in the order sent. So
    each entry is read about once, and few decisions are in memory at a time.
    """
    # Which decision an application's id means depends on what is stored, so these are found first.
    by_row = _matched_by_applicant(database, reader, reports)

    def decision_id_of(report: Report) -> str:
        match = by_row.get(report.row, "")
        found_id = "" if isinstance(match, str) else match.decided.decision_id
        return report.decision_id or found_id

    in_order = sorted(reports, key=decision_id_of)
    for start in range(0, len(in_order), _REPORTS_MATCHED_AT_ONCE):
        page = in_order[start : start + _REPORTS_MATCHED_AT_ONCE]
        decision_ids = {report.decision_id for report in page if report.decision_id}
        by_id = by_decision_id(database, reader, decision_ids)
        for report in page:
            yield report, by_id[report.decision_id] if report.decision_id else by_row[report.row]


def _matched_by_applicant(
    database: Database, reader: DecisionReader, reports: list[Report]
) -> dict[int, Match]:
    """The match of each report that has no decision's id, by its row."""
    without_an_id = [report for report in reports if not report.decision_id]
    names = Counter(str(report.applicant) for report in without_an_id)
    by_name = by_applicant(database, reader, names)

    def match(report: Report) -> Match:
        name = str(report.applicant)
        candidates = by_name[name]
        if isinstance(candidates, str):
            return candidates
        return match_outcome(candidates, report.observed_at // DAY, is_repeated=names[name] > 1)

    return {report.row: match(report) for report in without_an_id}
