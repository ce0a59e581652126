"""All that the log has been told of one loan."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, time_of
from loanscore_app.log.loans.months import Months, merged, packed, unpacked
from loanscore_app.log.tables import loan_records


class Terms(NamedTuple):
    """What an answer said of a loan at one amount. Logs hold these as a list, in this order."""

    probability: float
    score: int
    grade: str | None = None
    amount: float | None = None
    rate: float | None = None
    term: float | None = None


class Decided(NamedTuple):
    """What a loan keeps of its decision, so that no entry need be read again.

    Logs hold these as a list, in this order.
    """

    decision_id: str
    product: str
    applicant: str
    """The key of the application's id. It is empty if there was none."""
    version: str
    model: str
    cutoff: float
    test: str
    arm: str
    answer: str
    rules: list[str]
    asked: Terms
    offer: Terms | None

    @property
    def day(self) -> int:
        return time_of(self.decision_id) // DAY

    @classmethod
    def from_json(cls, text: str) -> "Decided":
        stored = cls(*json.loads(text))
        offer = Terms(*stored.offer) if stored.offer else None
        return stored._replace(asked=Terms(*stored.asked), offer=offer)


class Outcome(NamedTuple):
    """What was reported to `/outcomes`. Logs hold these as a list, in this order."""

    defaulted: int
    observed_at: int
    """The start of that day, or 0 if none was given."""
    reported_at: int
    amount: float | None = None
    loss: float | None = None


@dataclass(frozen=True)
class LoanRecord:
    decided: Decided
    outcome: Outcome | None = None
    months: Months = field(default_factory=dict)

    @property
    def decision_id(self) -> str:
        return self.decided.decision_id

    def stored(self) -> dict[str, object]:
        """Its row in the table of records."""
        return {
            "decision_id": self.decision_id,
            "decided": json.dumps(self.decided),
            "outcome": json.dumps(self.outcome) if self.outcome else None,
            "months": packed(self.months),
        }

    @classmethod
    def from_row(cls, row: Any) -> "LoanRecord":
        outcome = Outcome(*json.loads(row.outcome)) if row.outcome else None
        return cls(Decided.from_json(row.decided), outcome, unpacked(row.months))

    def merged_with(self, other: "LoanRecord") -> "LoanRecord":
        """The newest of all that two copies say. If nothing shows which is newer, this one wins."""
        outcomes = [outcome for outcome in (self.outcome, other.outcome) if outcome]
        latest = max(outcomes, key=lambda outcome: outcome.reported_at, default=None)
        # An outcome from an earlier release was taken in with no knowledge of the amount.
        decided = self.decided if other.decided.asked.amount is None else other.decided
        return LoanRecord(decided, latest, merged(self.months, other.months))


def records_of(
    database: Database, connection: sa.Connection, decision_ids: list[str]
) -> dict[str, LoanRecord]:
    wanted = database.is_among(loan_records.c.decision_id, decision_ids)
    rows = connection.execute(sa.select(loan_records).where(wanted))
    return {row.decision_id: LoanRecord.from_row(row) for row in rows}
