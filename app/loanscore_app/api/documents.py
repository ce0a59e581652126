"""The shapes of requests and replies, for the OpenAPI document. Handlers do not build these."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from loanscore.schema.fields import CategoryField, DateField
from loanscore.schema.schema import Schema
from loanscore_app.api.bodies import CSV, JSON, PARQUET
from loanscore_app.api.problems import PROBLEM

Identifier = str | int | float | None


class Caution(BaseModel):
    code: Literal["missing", "new_category", "out_of_range", "excluded_segment"]
    feature: str
    refer: str = Field("", description="Present if this refers the application: why it does.")


class Reason(BaseModel):
    code: str
    text: str
    features: list[str]


class Contribution(BaseModel):
    feature: str
    value: Any
    points: float


class _Scored(BaseModel):
    decision_id: str
    version: str
    model: str
    probability: float = Field(description="Of default.")
    score: int
    decision: Literal["approve", "decline", "refer"]
    cutoff: float
    warnings: list[Caution]


class Answer(_Scored):
    id: Identifier
    decided_at: str
    trial: bool = False
    simulated: bool = False


class Explanation(Answer):
    base_score: float
    contributions: list[Contribution]
    reasons: list[Reason]
    exact: bool = Field(description="False if the points were sampled.")


class BatchAnswer(Answer):
    reasons: list[Reason] = []


class BadRow(BaseModel):
    id: Identifier
    error: str


class LoggedDecision(BatchAnswer):
    inputs: dict[str, Any]
    caller: str


class Replay(_Scored):
    agrees: bool


class Recorded(BaseModel):
    recorded: int
    rejected: list[dict[str, Any]]


class Health(BaseModel):
    status: str


class Metrics(BaseModel):
    version: str
    champion: str
    models: dict[str, dict[str, Any]]


class Alarm(BaseModel):
    kind: Literal["input_drift", "score_drift", "default_rate", "ranking", "registry"]
    subject: str
    detail: str


class Monitoring(BaseModel):
    version: str
    model: str
    alarms: list[Alarm]
    decisions: int
    shares: dict[str, float | None]
    drift: list[dict[str, Any]]
    outcomes: dict[str, Any]
    shadow: dict[str, Any] | None
    traffic: list[dict[str, Any]]


class Versions(BaseModel):
    live: dict[str, Any] | None
    shadow: dict[str, Any] | None
    versions: list[dict[str, Any]]
    history: list[dict[str, Any]]


class Inputs(BaseModel):
    version: str
    model: str
    models: list[str]
    simulated: bool
    application: dict[str, Any]


_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_APPLICATION = {"$ref": "#/components/schemas/Application"}
_PROBLEM = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {"type": _TEXT, "title": _TEXT, "status": {"type": "integer"}, "detail": _TEXT},
}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": about, "content": {PROBLEM: {"schema": _PROBLEM}}}
    for status, about in (
        ("4XX", "The request was refused."),
        (503, "No model is live, or the log is down."),
    )
}
_TABLES = {CSV: {"schema": _TEXT}, PARQUET: {"schema": _TEXT | {"format": "binary"}}}


def _parameter(
    name: str, schema: dict[str, Any], about: str, place: str = "query"
) -> dict[str, Any]:
    return {"name": name, "in": place, "schema": schema, "description": about}


_CHOICES = [
    _parameter("model", _TEXT, "Another model than the live one. The answer is a trial."),
    _parameter("version", _TEXT, "Another version than the live one. The answer is a trial."),
    _parameter("trial", _FLAG, "Keep the answer out of the monitoring."),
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
    _parameter("encoding", _TEXT, "If the one that is detected is wrong."),
]


def _route(reply: Any, parameters: list[Any], body: Any, tables: dict[str, Any]) -> dict[str, Any]:
    content = {JSON: {"schema": body}, **tables}
    extra = {"parameters": parameters, "requestBody": {"required": True, "content": content}}
    return {"response_model": reply, "openapi_extra": extra}


def single(reply: type[BaseModel]) -> dict[str, Any]:
    return _route(reply, _CHOICES, _APPLICATION, {})


def batch() -> dict[str, Any]:
    parameters = [
        _parameter("reasons", _FLAG, "Add up to four reasons to each row."),
        *_CHOICES,
        *_READING,
    ]
    route = _route(
        list[BatchAnswer | BadRow], parameters, {"type": "array", "items": _APPLICATION}, _TABLES
    )
    return route | {"responses": {200: {"content": _TABLES}}}


def outcomes() -> dict[str, Any]:
    fields = {"decision_id": _TEXT, "id": _TEXT, "defaulted": _FLAG, "observed_at": _TEXT}
    item = {"type": "object", "required": ["defaulted"], "properties": fields}
    return _route(Recorded, _READING, {"type": "array", "items": item}, _TABLES)


def application_schema(schema: Schema | None) -> dict[str, Any]:
    """Text such as "83.7%" is taken for a number too, though this gives only the plain form."""
    if not schema:
        return {"type": "object", "description": "Sign in at / with a key to see the live inputs."}
    properties: dict[str, Any] = {}
    for field in schema.fields:
        if isinstance(field, CategoryField):
            properties[field.name] = {
                "type": ["string", "null"],
                "examples": list(field.categories),
            }
        elif isinstance(field, DateField):
            properties[field.name] = {"type": ["string", "null"], "format": "date"}
        else:
            properties[field.name] = {"type": ["number", "null"], "description": field.unit}
    for name in schema.id_names[:1]:
        properties[name] = _TEXT | {
            "maxLength": 200,
            "description": "Optional. It comes back as `id`.",
        }
    return {
        "type": "object",
        "required": schema.names,
        "properties": properties,
        "examples": [schema.example()],
    }
