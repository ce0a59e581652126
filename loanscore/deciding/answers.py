"""One answer, as a JSON object. An answer's fields are declared here, in their order.

Tables, the API's reference and the log's export are all made from this declaration.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import pyarrow as pa
from typing_extensions import TypedDict

from loanscore.deciding.explanations import Contribution
from loanscore.deciding.phrasebook import Reason
from loanscore.schema.identifiers import Identifier
from loanscore.strategy.offers import Offer
from loanscore.version.screen import Caution

When = Literal["always", "logged", "explained", "sometimes"]
"""Which of the service's replies are sure to have a field, as its reference tells callers.

- "always": all of them.
- "logged": all but a replay, which is no new decision.
- "explained": those of `/explain`. Others may have it, as a decline has `reasons`.
- "sometimes": none. It depends on the strategy, the request or the release that logged it.
"""


class Held(TypedDict):
    """Why an application's past kept it from being approved, or from getting an offer."""

    decision_id: str
    """The earlier decision that it rests on."""
    because: Literal["rule", "terms", "ruling", "final rule"]
    text: str


class Record(TypedDict, total=False):
    """Each field is annotated with its `When`, and with any description for the API's reference."""

    decision_id: Annotated[str, "logged"]
    id: Annotated[Identifier, "logged", "The application's id, as it was sent."]
    decided_at: Annotated[str, "logged"]
    version: Annotated[str, "always"]
    model: Annotated[str, "always"]
    probability: Annotated[float, "always", "The probability of default."]
    score: Annotated[int, "always"]
    decision: Annotated[Literal["approve", "decline", "refer"], "always"]
    cutoff: Annotated[float, "always"]
    strategy: Annotated[str, "sometimes", "The id of the strategy that decided."]
    grade: Annotated[str, "sometimes"]
    rate: Annotated[float, "sometimes", "The grade's rate of interest."]
    limit: Annotated[float, "sometimes", "The most that its grade may be lent."]
    expected_loss: Annotated[float, "sometimes"]
    payment: Annotated[float, "sometimes", "Each month's, at the grade's rate."]
    lifetime_probability: Annotated[float, "sometimes", "The probability of default at any age."]
    expected_profit: Annotated[float, "sometimes", "Over the loan's life, and not discounted."]
    assumes: Annotated[list[str], "sometimes", "What the figures for a lifetime take for granted."]
    rules: Annotated[list[str], "sometimes", "The codes that fired."]
    undecided: Annotated[list[str], "sometimes", "Rules that a gap left open."]
    offer: Annotated[Offer, "sometimes"]
    held: Annotated[Held, "sometimes", "What in its past kept it from an approval or an offer."]
    warnings: Annotated[list[Caution], "always"]
    base_score: Annotated[float, "explained"]
    contributions: Annotated[list[Contribution], "explained"]
    reasons: Annotated[list[Reason], "explained"]
    exact: Annotated[bool, "explained", "False if the points were sampled."]
    simulated: Annotated[bool, "sometimes"]
    """True if the version was trained on invented loans, as the demo's is."""
    trial: Annotated[bool, "sometimes"]
    """True if the caller only tried the application out. It is logged, but it decided nothing."""
    arm: Annotated[Literal["live", "test"], "sometimes", "During a test, the side that decided."]
    test: Annotated[str, "sometimes", "The id of the test, if the arm was drawn by the id."]

    error: str
    """A batch's bad row has only this and its `id`. It is not one of FIELDS."""


@dataclass(frozen=True)
class AnswerField:
    kind: Any
    """Its type in JSON."""
    when: When
    about: str = ""

    @property
    def nested(self) -> bool:
        """Tables have no lists, so they hold such a field as JSON text."""
        return get_origin(self.kind) is list or self.kind in (Offer, Held)

    @property
    def arrow_type(self) -> pa.DataType:
        return {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}.get(self.kind, pa.string())


FIELDS: dict[str, AnswerField] = {
    name: AnswerField(*get_args(hint))
    for name, hint in get_type_hints(Record, include_extras=True).items()
    if get_origin(hint) is Annotated
}
NESTED_FIELDS = tuple(name for name, field in FIELDS.items() if field.nested)
