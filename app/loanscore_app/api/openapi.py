"""The parts of the OpenAPI document that FastAPI cannot work out.

Most handlers read their own bodies and parameters, so FastAPI never sees those. Each function
whose name ends in `_route` gives the keywords with which one route is declared.
"""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from loanscore.schema.applications import Inputs
from loanscore.schema.schema import Schema
from loanscore.tape.settings import COLUMNS, NUMBER_COLUMNS
from loanscore_app.api import reply_shapes
from loanscore_app.api.application_schema import application_schema
from loanscore_app.api.bodies import CSV, JSON, JSON_LINES, PARQUET, XLSX
from loanscore_app.api.problems import PROBLEM
from loanscore_app.log.loans.loading import Loaded
from loanscore_app.log.outcomes import Recorded
from loanscore_app.log.reviews import ProposedReasons, Ruling
from loanscore_app.log.withdrawals import Withdrawing

Json = dict[str, Any]
"""A piece of the OpenAPI document."""

_TEXT: Json = {"type": "string"}
_NUMBER = {"type": "number"}
_FLAG: Json = {"type": "boolean"}
_FILE: Json = {"type": "string", "format": "binary"}
_APPLICATION: Json = {"$ref": "#/components/schemas/Application"}
_APPLICATION_TABLE: Json = {"$ref": "#/components/schemas/ApplicationTable"}
_PROBLEM_DOCUMENT: Json = {
    "type": "object",
    "required": ["type", "title", "status", "detail"],
    "properties": {"type": _TEXT, "title": _TEXT, "status": {"type": "integer"}, "detail": _TEXT},
}
_PROBLEM_CONTENT: Json = {PROBLEM: {"schema": _PROBLEM_DOCUMENT}}
PROBLEMS: dict[int | str, Json] = {
    "4XX": {"description": "The request was refused.", "content": _PROBLEM_CONTENT},
    503: {"description": "No model is live, or the log is down.", "content": _PROBLEM_CONTENT},
}
"""The replies that any route may give."""


def _parameter(name: str, schema: Json, about: str, *, place: str = "query") -> Json:
    return {"name": name, "in": place, "schema": schema, "description": about}


def _trial_parameter(about: str) -> Json:
    # The example fills the form at /docs, so that trying a route out changes nothing.
    return _parameter("trial", _FLAG, about) | {"example": True}


def _one_of(*words: str) -> Json:
    return _TEXT | {"enum": list(words)}


def _body_of(model: type[BaseModel], example: Json) -> Json:
    return model.model_json_schema() | {"examples": [example]}


def _array_of(item: Json) -> Json:
    return {"type": "array", "items": item}


_DECIDING_PARAMETERS = [
    _parameter("model", _TEXT, "Another model than the live one. The answer is a trial."),
    _parameter("version", _TEXT, "Another version than the live one. The answer is a trial."),
    _trial_parameter("Keep the answer out of the monitoring."),
    _parameter(
        "Idempotency-Key",
        _TEXT,
        "A retry gets the first answer, for as long as it is logged.",
        place="header",
    ),
]
_READING_PARAMETERS = [
    _parameter("decimal", _one_of("point", "comma"), "Settles numbers such as 1,200."),
    _parameter("dates", _one_of("day-first", "month-first"), "Settles dates such as 01/02/2024."),
    _parameter("ragged", _one_of("pad", "skip"), "For rows with too few cells."),
    _parameter("encoding", _TEXT, "If Content-Type has no charset, and the guess is wrong."),
    _parameter("columns", _TEXT, "Comma-separated names, for a table with no header."),
    _parameter("sheet", _TEXT, "Which of a workbook's sheets."),
]


def health_route() -> Json:
    return {"response_model": reply_shapes.Health, "openapi_extra": {"security": []}}


def predict_route() -> Json:
    reasons = _parameter("reasons", _FLAG, "False leaves the reasons out of a decline.")
    return _post_route(
        parameters=[*_DECIDING_PARAMETERS, reasons],
        json_body=_APPLICATION,
        reply=reply_shapes.Answer,
    )


def explain_route() -> Json:
    why = _parameter("why", _FLAG, "Add what stood in the way of an approval, in words.")
    return _post_route(
        parameters=[*_DECIDING_PARAMETERS, why],
        json_body=_APPLICATION,
        reply=reply_shapes.Explanation,
    )


def batch_route() -> Json:
    route = _post_route(
        parameters=[
            _parameter("reasons", _FLAG, "Add up to four reasons to each row."),
            _parameter("carry", _array_of(_TEXT), "Columns to copy into the reply."),
            _parameter("id", _TEXT, "The column of a table that holds the ids."),
            _parameter("as_sent", _FLAG, "Answer a table that has semicolons with semicolons."),
            *_DECIDING_PARAMETERS,
            *_READING_PARAMETERS,
        ],
        json_body=_array_of(_APPLICATION),
        csv_body=_APPLICATION_TABLE,
        reply=reply_shapes.BatchAnswers,
    )
    lines = {JSON_LINES: {"schema": _FILE}}
    route["openapi_extra"]["requestBody"]["content"] |= lines
    route["responses"] = {200: {"content": _table_content(_TEXT) | lines}}
    return route


def review_route() -> Json:
    example = {"decision": "approve", "why": "Income verified from bank statements"}
    trial = _trial_parameter(
        "Only check that the ruling can be read and the decision found. None is made."
    )
    return _post_route(
        parameters=[trial],
        json_body=_body_of(Ruling, example),
        reply=reply_shapes.LoggedDecision,
    )


def proposal_route(
    body: type[BaseModel], example: Json, *, reply: Any, needs_body: bool = True
) -> Json:
    return _post_route(
        parameters=[_trial_parameter("Only show the proposal. Nothing is stored or settled.")],
        json_body=_body_of(body, example),
        reply=reply,
        needs_body=needs_body,
    )


def check_route(body: type[BaseModel], *, reply: Any) -> Json:
    example = {"strategy": "cutoff = 0.2\nreview_from = 0.15"}
    json_body = _body_of(body, example)
    return _post_route(parameters=[], json_body=json_body, reply=reply)


def list_route(*, reply: Any) -> Json:
    body = {"required": True, "content": _table_content(_TEXT)}
    extra = {"parameters": _READING_PARAMETERS, "requestBody": body}
    return {"response_model": reply, "openapi_extra": extra}


def rescore_route() -> Json:
    trial = _trial_parameter("Only try the changes out. The decision is not superseded.")
    changes = {"type": "object", "description": "The fields that have changed.", "examples": [{}]}
    return _post_route(parameters=[trial], json_body=changes, reply=reply_shapes.Answer)


def withdraw_route() -> Json:
    trial = _trial_parameter("Only check that the decision can be found. Nothing is recorded.")
    body = _body_of(Withdrawing, {"why": "Found another lender"})
    return _post_route(
        parameters=[trial], json_body=body, reply=reply_shapes.LoggedDecision, needs_body=False
    )


def notice_route() -> Json:
    # The example fills the form at /docs, so that trying the route out issues nothing.
    preview = _parameter("preview", _FLAG, "Only look at the letter.") | {"example": True}
    return {"openapi_extra": {"parameters": [preview]}}


def preview_route() -> Json:
    example = {"reasons": ["Unable to verify income"]}
    body = _body_of(ProposedReasons, example)
    return _post_route(parameters=[], json_body=body, reply=None)


def outcomes_route() -> Json:
    example: Inputs = {"id": "EXAMPLE-1", "defaulted": False, "observed_at": "2026-12-31"}
    properties = {"decision_id": _TEXT, "id": _TEXT, "defaulted": _FLAG, "observed_at": _TEXT}
    properties |= {"amount": _NUMBER, "loss": _NUMBER}
    outcome = {"type": "object", "required": ["defaulted"], "properties": properties}
    trial = _trial_parameter("Only check that the rows can be read. Nothing is stored.")
    return _post_route(
        parameters=[trial, *_READING_PARAMETERS],
        json_body=_array_of(outcome) | {"examples": [[example]]},
        csv_body=_csv_schema(example),
        reply=Recorded,
    )


def loans_route() -> Json:
    example: Inputs = {
        "id": "EXAMPLE-1",
        "as_of": "2026-12-31",
        "booked_on": "2026-09-15",
        "amount": 12000,
        "balance": 11100,
        "days_past_due": 0,
        "status": "open",
    }
    properties = {name: _NUMBER if name in NUMBER_COLUMNS else _TEXT for name in COLUMNS}
    properties["as_of"] = {"type": ["string", "integer"]}
    row = {"type": "object", "required": ["as_of"], "properties": properties}
    trial = _trial_parameter("Only check that the rows can be read. Nothing is stored.")
    return _post_route(
        parameters=[trial, *_READING_PARAMETERS],
        json_body=_array_of(row) | {"examples": [[example]]},
        csv_body=_csv_schema(example),
        reply=Loaded,
    )


def _post_route(
    *,
    parameters: list[Json],
    json_body: Json,
    csv_body: Json | None = None,
    needs_body: bool = True,
    reply: Any,
) -> Json:
    """Describe a route that reads a body. One that takes CSV takes the other tables too."""
    content = {JSON: {"schema": json_body}}
    if csv_body:
        content |= _table_content(csv_body)
    extra = {"parameters": parameters, "requestBody": {"required": needs_body, "content": content}}
    return {"response_model": reply, "openapi_extra": extra}


def _table_content(csv_schema: Json) -> Json:
    return {CSV: {"schema": csv_schema}, PARQUET: {"schema": _FILE}, XLSX: {"schema": _FILE}}


def _csv_schema(example: Inputs) -> Json:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(example.keys())
    writer.writerow(json.dumps(one) if isinstance(one, list) else one for one in example.values())
    return _TEXT | {"examples": [text.getvalue()]}


def completed(
    document: Json,
    live_schemas: Sequence[Schema],
    root_path: str,
    *,
    addressee_fields: Sequence[str],
) -> Json:
    """Add the live version's inputs, the keys and the address to FastAPI's own document."""
    application = application_schema(live_schemas)
    example = application["examples"][0] if live_schemas else {}
    if live_schemas:
        for_the_notice = _TEXT | {"description": "For the notice of a decline. It is not scored."}
        for name in addressee_fields:
            application["properties"].setdefault(name, for_the_notice)
    schemas = document["components"]["schemas"] | {
        "Application": application,
        "ApplicationTable": _csv_schema(example),
    }
    security_schemes = {"key": {"type": "http", "scheme": "bearer"}}
    return document | {
        "components": {"schemas": schemas, "securitySchemes": security_schemes},
        "security": [{"key": []}],
        "servers": [{"url": root_path or "/"}],
    }
