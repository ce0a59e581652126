"""The shapes of replies, for the OpenAPI document alone. Handlers do not build these.

A docstring on any of these classes would appear in that document.
"""

from typing import Any

from pydantic import BaseModel, Field, create_model

from loanscore.deciding.answers import FIELDS
from loanscore.deciding.causes import Cause
from loanscore.offline.backtest import Backtest
from loanscore.registry.catalogue import Catalogue
from loanscore.registry.differences import Difference
from loanscore.schema.applications import Inputs
from loanscore.schema.identifiers import Identifier
from loanscore_app.log.applications import State
from loanscore_app.log.loans.reading import ShownLoan
from loanscore_app.log.records import EarlierDecision, Review, Withdrawal
from loanscore_app.monitoring.overview import Overview
from loanscore_app.monitoring.traffic import RouteTraffic
from loanscore_app.served_models import Answering
from loanscore_app.service.cases import Legend


def _answer_fields(*, required: set[str], optional: set[str]) -> dict[str, Any]:
    """Give pydantic's definitions of the fields of an answer, chosen by their `when`."""
    definitions = {}
    for name, field in FIELDS.items():
        if field.when in required:
            definitions[name] = (field.kind, Field(description=field.about))
        elif field.when in optional:
            definitions[name] = _optional(field.kind, field.about)
    return definitions


def _optional(kind: Any, description: str | None = None) -> tuple[Any, Any]:
    """Define a field that a reply may lack."""
    return kind, Field(None, description=description)


Answer = create_model(
    "Answer",
    **_answer_fields(required={"always", "logged"}, optional={"explained", "sometimes"}),
    reasons_url=_optional(str, "Where to fetch the reasons of a decline that had to go without."),
)
Explanation = create_model(
    "Explanation",
    **_answer_fields(required={"always", "logged", "explained"}, optional={"sometimes"}),
    why=_optional(list[Cause], "With `?why=true`."),
)
DecisionAsItStands = create_model(
    "DecisionAsItStands",
    __base__=Answer,
    caller=str,
    review=_optional(Review),
    withdrawal=_optional(Withdrawal),
    superseded_by=_optional(str, "A later decision on the same application."),
)
LoggedDecision = create_model(
    "LoggedDecision",
    __base__=DecisionAsItStands,
    inputs=Inputs,
    request_id=_optional(str),
    history=_optional(list[EarlierDecision], "Its application's earlier decisions."),
)
LoggedApplication = create_model(
    "LoggedApplication",
    id=Identifier,
    state=State,
    standing=DecisionAsItStands,
    decisions=list[DecisionAsItStands],  # type: ignore[valid-type]
    loan=ShownLoan | None,
)
Applications = list[LoggedApplication]  # type: ignore[valid-type]
LoggedDecisions = list[LoggedDecision]  # type: ignore[valid-type]
Replay = create_model(
    "Replay",
    **_answer_fields(required={"always"}, optional={"logged", "sometimes"}),
    agrees=bool,
    mended=_optional(str, "Present if only a mended fault makes it disagree."),
)


class BadRow(BaseModel):
    id: Identifier
    error: str


BatchAnswers = list[Answer | BadRow]  # type: ignore[valid-type]


class Health(BaseModel):
    status: str


class Monitoring(Overview):
    traffic: list[RouteTraffic]


class Versions(Catalogue):
    answering: Answering | None
    about_the_shadow: list[str]
    fault: str | None


class LiveInputs(BaseModel):
    version: str
    model: str
    strategy: str
    models: list[str]
    simulated: bool
    application: dict[str, Any]
    legend: Legend


class ComparedWithShadow(Backtest):
    differences: list[Difference]
