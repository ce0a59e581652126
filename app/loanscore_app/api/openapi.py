"""The shapes of requests and replies, for the OpenAPI document. Handlers do not build these."""

import csv
import io
from typing import Any

from pydantic import BaseModel, Field, create_model

from loanscore.deciding.decisions import FIELDS
from loanscore.registry.catalogue import Catalogue
from loanscore.schema.applications import Inputs
from loanscore.schema.fields import CategoryField, DateField
from loanscore.schema.identifiers import Identifier
from loanscore.schema.schema import Schema
from loanscore_app.api.bodies import CSV, JSON, PARQUET, XLSX
from loanscore_app.api.problems import PROBLEM
from loanscore_app.log.outcomes import Recorded
from loanscore_app.log.reviews import Review, Ruling
from loanscore_app.monitoring.overview import Overview
from loanscore_app.monitoring.traffic import RouteTraffic
from loanscore_app.served_models import Answering

Json = dict[str, Any]
"""A piece of the OpenAPI document."""


def _answer(name: str, required: set[str], optional: set[str], **more: Any) -> type[BaseModel]:
    """A reply with those fields of an answer whose `when` is in either set, and some more."""
    fields: dict[str, Any] = {
        field: (shown.kind, Field(... if shown.when in required else None, description=shown.about))
        for field, shown in FIELDS.items()
        if shown.when in required | optional
    }
    return create_model(name, **fields | more)


Answer = _answer(
    "Answer",
    {"always", "logged"},
    {"explained", "sometimes"},
    reasons_url=(
        str,
        Field(None, description="Where to fetch the reasons of a decline that had to go without."),
    ),
)
Explanation = _answer("Explanation", {"always", "logged", "explained"}, {"sometimes"})
LoggedDecision = create_model(
    "LoggedDecision",
    __base__=Answer,
    inputs=Inputs,
    caller=str,
    request_id=(str, None),
    review=(Review, None),
)
LoggedDecisions = list[LoggedDecision]  # type: ignore[valid-type]
Replay = _answer(
    "Replay",
    {"always"},
    {"logged", "sometimes"},
    agrees=bool,
    mended=(str, Field(None, description="Present if only a mended fault makes it disagree.")),
)


class BadRow(BaseModel):
    id: Identifier
    error: str


class Health(BaseModel):
    status: str


class Monitoring(Overview):
    traffic: list[RouteTraffic]


class Versions(Catalogue):
    answering: Answering | None
    fault: str | None


class LiveInputs(BaseModel):
    version: str
    model: str
    strategy: str
    models: list[str]
    simulated: bool
    application: Json


_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_APPLICATION = {"$ref": "#/components/schemas/Application"}
_PROBLEM = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {"type": _TEXT, "title": _TEXT, "status": {"type": "integer"}, "detail": _TEXT},
}
PROBLEMS: dict[int | str, Json] = {
    status: {"description": about, "content": {PROBLEM: {"schema": _PROBLEM}}}
    for status, about in (
        ("4XX", "The request was refused."),
        (503, "No model is live, or the log is down."),
    )
}
_FILES = {kind: {"schema": _TEXT | {"format": "binary"}} for kind in (PARQUET, XLSX)}
_TABLES = {CSV: {"schema": _TEXT}, **_FILES}
_OUTCOME = {"id": "EXAMPLE-1", "defaulted": False, "observed_at": "2026-12-31"}


def _parameter(name: str, schema: Json, about: str, place: str = "query") -> Json:
    return {"name": name, "in": place, "schema": schema, "description": about}


def _trial(about: str) -> Json:
    """The example fills the form at /docs, so that trying a route out changes nothing."""
    return _parameter("trial", _FLAG, about) | {"example": True}


_CHOICES = [
    _parameter("model", _TEXT, "Another model than the live one. The answer is a trial."),
    _parameter("version", _TEXT, "Another version than the live one. The answer is a trial."),
    _trial("Keep the answer out of the monitoring."),
    _parameter(
        "Idempotency-Key",
        _TEXT,
        "A retry gets the first answer, for as long as it is logged.",
        "header",
    ),
]
_READING = [
    _parameter("decimal", _TEXT | {"enum": ["point", "comma"]}, "Settles numbers such as 1,200."),
    _parameter(
        "dates", _TEXT | {"enum": ["day-first", "month-first"]}, "Settles dates such as 01/02/2024."
    ),
    _parameter("ragged", _TEXT | {"enum": ["pad", "skip"]}, "For rows with too few cells."),
    _parameter("encoding", _TEXT, "If Content-Type has no charset, and the guess is wrong."),
    _parameter("columns", _TEXT, "Comma-separated names, for a table with no header."),
    _parameter("sheet", _TEXT, "Which of a workbook's sheets."),
]


def _route(reply: Any, parameters: list[Any], body: Any, tables: Json) -> Json:
    content = {JSON: {"schema": body}, **tables}
    extra = {"parameters": parameters, "requestBody": {"required": True, "content": content}}
    return {"response_model": reply, "openapi_extra": extra}


def single(reply: type[BaseModel]) -> Json:
    reasons = _parameter("reasons", _FLAG, "False leaves the reasons out of a decline.")
    return _route(reply, [*_CHOICES, reasons] if reply is Answer else _CHOICES, _APPLICATION, {})


def batch() -> Json:
    parameters = [
        _parameter("reasons", _FLAG, "Add up to four reasons to each row."),
        _parameter("carry", {"type": "array", "items": _TEXT}, "Columns to copy into the reply."),
        *_CHOICES,
        *_READING,
    ]
    reply = list[Answer | BadRow]  # type: ignore[valid-type]
    tables = {CSV: {"schema": {"$ref": "#/components/schemas/ApplicationTable"}}, **_FILES}
    route = _route(reply, parameters, {"type": "array", "items": _APPLICATION}, tables)
    return route | {"responses": {200: {"content": _TABLES}}}


def review() -> Json:
    example = {"decision": "approve", "why": "Income verified from bank statements"}
    trial = _trial("Only check that the ruling can be read and the decision found. None is made.")
    body = Ruling.model_json_schema() | {"examples": [example]}
    return _route(LoggedDecision, [trial], body, {})


def outcomes() -> Json:
    fields = {"decision_id": _TEXT, "id": _TEXT, "defaulted": _FLAG, "observed_at": _TEXT}
    item = {"type": "object", "required": ["defaulted"], "properties": fields}
    parameters = [_trial("Only check that the rows can be read. Nothing is stored."), *_READING]
    body = {"type": "array", "items": item, "examples": [[_OUTCOME]]}
    return _route(Recorded, parameters, body, {CSV: {"schema": table_schema(_OUTCOME)}, **_FILES})


def table_schema(example: Inputs) -> Json:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([example, example.values()])
    return _TEXT | {"examples": [text.getvalue()]}


def application_schema(schema: Schema | None) -> Json:
    """Text such as "83.7%" is taken for a number too, though this gives only the plain form."""
    if not schema:
        return {"type": "object", "description": "Sign in at / with a key to see the live inputs."}
    properties: Json = {}
    for at, field in enumerate(schema.fields):
        if field.name in properties:
            continue
        if isinstance(field, CategoryField):
            properties[field.name] = {
                "type": ["string", "null"],
                "examples": list(field.categories),
            }
        elif isinstance(field, DateField):
            properties[field.name] = {"type": ["string", "null"], "format": "date"}
        else:
            properties[field.name] = {"type": ["number", "null"], "description": field.reading.unit}
        if at >= len(schema.inputs):
            properties[field.name] |= {"description": "For the strategy's rules.", "examples": []}
        if field.wording.label:
            properties[field.name]["title"] = field.wording.label
    if (name := schema.id_column or "id") not in properties:
        properties[name] = _TEXT | {
            "maxLength": 200,
            "description": "Optional. It comes back as `id`.",
        }
    return {
        "type": "object",
        "required": list(dict.fromkeys(schema.names)),
        "properties": properties,
        "examples": [schema.example()],
    }
