"""Work out each loan's row in the table `loans`, from its record and its review."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from loanscore.arrays import Array, Floats, Ints
from loanscore.tape.histories import Histories
from loanscore.tape.rows import Status, month_of
from loanscore_app.log.ids import time_of
from loanscore_app.log.loans.months import rows_in, summed_up
from loanscore_app.log.loans.record import Decided, LoanRecord, Terms

EARLY_AGES = (3, 6)
"""The ages, in months, at which early arrears are counted. `loans` has a column for each."""
FOR_EVER = 10_000
"""A number of months that is longer than any horizon."""
NO_HORIZON = -1
SEVERAL_DEFINITIONS = 0
LARGEST_SUM = 1e13
"""A larger sum of money would cost the totals their last digits, even once it was corrected."""

Summary = dict[str, Any]
Ruling = Mapping[Any, Any]
"""A row of the table `reviews`. It is empty if nobody has ruled."""


def summaries(records: Sequence[LoanRecord], rulings: Mapping[str, Ruling]) -> list[Summary]:
    """Each has every column of `loans` but `changed_at`."""
    return [
        _summary(record, rulings.get(record.decision_id, {}), from_tape)
        for record, from_tape in zip(records, _from_tape(records), strict=True)
    ]


def origin_of(decided: Decided, ruling: Ruling) -> str:
    """How a decision grants a loan. It is empty if it grants none."""
    if ruling.get("decision", decided.answer) == "approve":
        return {"approve": "approval", "refer": "referral", "decline": "override"}[decided.answer]
    return "offer" if decided.offer else ""


def _summary(record: LoanRecord, ruling: Ruling, tape: Summary) -> Summary:
    decided, outcome = record.decided, record.outcome
    # A tape shows that a loan was made, whatever the log says of its decision.
    origin = origin_of(decided, ruling) or ("override" if record.months else "")
    terms = decided.offer if decided.offer and origin == "offer" else decided.asked
    state = "open" if tape["status"] == Status.OPEN else "closed"
    return (
        tape
        | _terms_lent(record, ruling, terms, tape)
        | _with_outcome(record, tape)
        | {
            "decision_id": decided.decision_id,
            "product": decided.product,
            "applicant": decided.applicant,
            "decided_at": time_of(decided.decision_id),
            "seen_from": 0 if outcome else tape["first_age"] or 0,
            "state": state if origin else "",
            "origin": origin,
            "underwriter": ruling["who"] if ruling.get("decision") == "approve" else "",
            "version": decided.version,
            "model": decided.model,
            "cutoff": decided.cutoff,
            "test": decided.test,
            "arm": decided.arm,
            "rules": json.dumps(decided.rules),
            "probability": terms.probability,
            "score": terms.score,
            "grade": terms.grade or "",
            "loss": _first_known(tape["loss"] or None, outcome and outcome.loss, tape["loss"]),
        }
    )


def _terms_lent(record: LoanRecord, ruling: Ruling, answered: Terms, tape: Summary) -> Summary:
    """Whoever spoke later in the loan's life knows its terms better."""
    reported_amount = record.outcome.amount if record.outcome else None
    amount = _first_known(tape["amount"], reported_amount, ruling.get("amount"), answered.amount)
    return {
        "amount": amount if amount is not None and abs(amount) <= LARGEST_SUM else None,
        "rate": _first_known(tape["rate"], ruling.get("rate"), answered.rate),
        "term": _first_known(tape["term"], ruling.get("term"), answered.term),
    }


def _with_outcome(record: LoanRecord, tape: Summary) -> Summary:
    """A reported outcome holds at every horizon, unless the tape shows a default.

    That default then stands. If the tape cannot date it, a report of it does.
    """
    outcome = record.outcome
    shows_a_default = tape["default_age"] is not None
    is_undated = tape["good_through"] == NO_HORIZON
    if outcome and outcome.defaulted and (is_undated or not shows_a_default):
        return {"good_through": NO_HORIZON, "bad_from": 0}
    if outcome and not shows_a_default:
        return {"good_through": FOR_EVER, "bad_from": FOR_EVER}
    return {}


def _first_known(*figures: float | None) -> float | None:
    return next((figure for figure in figures if figure is not None), None)


def _from_tape(records: Sequence[LoanRecord]) -> list[Summary]:
    """The columns that follow from each loan's months."""
    loan, rows = rows_in([record.months for record in records])
    applied_on = np.array([record.decided.day for record in records], np.float64)
    histories = summed_up(loan, rows, applied_on)
    good_through, bad_from = _horizons(histories)
    whole_numbers = {
        "vintage": np.where(histories.has_rows, histories.start_month, month_of(applied_on)),
        "booked_on": histories.booked_on,
        "status": histories.status,
        "first_age": histories.first_age,
        "age": histories.last_age,
        "default_age": histories.default_age,
        "closed_age": histories.closed_age,
        "good_through": good_through,
        "bad_from": bad_from,
        "definition": _definitions(len(records), loan, rows),
    } | {f"behind_at_{age}": histories.in_arrears_at(age) for age in EARLY_AGES}
    figures = {
        "amount": histories.amount,
        "rate": histories.rate,
        "term": histories.term,
        "balance": histories.balance,
        "loss": histories.loss,
        "days_past_due": _latest_days_past_due(histories),
    }
    columns = {name: _listed(values, int) for name, values in whole_numbers.items()}
    columns |= {name: _listed(values, float) for name, values in figures.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _horizons(histories: Histories) -> tuple[Array, Array]:
    """The longest horizon at which each loan is good, and the shortest at which it is a default.

    With these two, the totals serve any horizon. An outcome changes only at the age until which
    the loan was seen, so `outcome` is asked about that age, the one before it, and for ever.
    """
    seen_for = histories.seen_for
    horizons = [np.full(len(histories), float(FOR_EVER)), seen_for, seen_for - 1]
    is_good = [histories.outcome(horizon) == 0 for horizon in horizons]
    good_through = np.select(is_good, horizons, NO_HORIZON)
    bad_from = np.where(histories.outcome(seen_for) == 1, seen_for, FOR_EVER)
    return good_through, bad_from


def _definitions(loan_count: int, loan: Ints, rows: Array) -> Floats:
    """The one definition of a default that each loan's rows were read under, if there is one."""
    definitions = np.full(loan_count, np.nan)
    definitions[loan] = rows["definition"]
    differs = definitions[loan] != rows["definition"]
    definitions[loan[differs]] = SEVERAL_DEFINITIONS
    return definitions


def _latest_days_past_due(histories: Histories) -> Floats:
    months = histories.months
    is_latest = months.age == histories.last_age[months.loan]
    days = np.full(len(histories), np.nan)
    days[months.loan[is_latest]] = months.figures.days_past_due[is_latest]
    return days


def _listed(values: Array, kind: type) -> list[Any]:
    return [None if math.isnan(value) else kind(value) for value in values.tolist()]
