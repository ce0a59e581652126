"""What the log adds to an answer."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from loanscore.deciding.answers import Record
from loanscore.schema.applications import Inputs
from loanscore_app.log.portions import record_count


class Review(TypedDict):
    decision: str
    why: str
    reasons: list[str]
    by: str
    at: str
    amount: NotRequired[float]
    rate: NotRequired[float]
    term: NotRequired[int]
    conditions: NotRequired[str | list[str]]


class Withdrawal(TypedDict):
    why: str
    by: str
    at: str


class EarlierDecision(TypedDict):
    """One of an application's earlier decisions, in brief."""

    decision_id: str
    decided_at: str
    decision: str
    rules: NotRequired[list[str]]
    review: NotRequired[Review]
    withdrawal: NotRequired[Withdrawal]


class LoggedRecord(Record, total=False):
    """A row of an entry."""

    inputs: Inputs
    """The application as it was sent."""
    parsed: list[float | None]
    """The row of facts that it was decided on. Release 0.1 did not log this."""
    addressee: Inputs
    """The fields that were kept only to address its notice. Nothing else shows them."""
    request_id: str


class ShownRecord(LoggedRecord, total=False):
    """A logged decision as users see it. It has no `parsed` and no `addressee`."""

    caller: str
    review: Review
    withdrawal: Withdrawal
    superseded_by: str
    history: list[EarlierDecision]
    """Its application's earlier decisions, oldest first."""


class ExportedRecord(ShownRecord, total=False):
    as_lent: Inputs
    """The inputs that are different at the amount and the term that were lent."""


class ReplayedRecord(Record, total=False):
    """The answer that a logged application gets today."""

    agrees: bool
    mended: str
    """Present if only a fault that has been mended since keeps it from agreeing."""


ABOUT_THE_APPLICATION = ("inputs", "parsed", "addressee", "request_id")
"""What a logged row holds besides the answer that the caller was given."""


def records_in(decision: LoggedRecord) -> int:
    """How many records were logged with a decision."""
    return record_count(decision.get("inputs", {}))


def without_inputs(record: LoggedRecord) -> Record:
    answer = {name: value for name, value in record.items() if name not in ABOUT_THE_APPLICATION}
    return cast("Record", answer)
