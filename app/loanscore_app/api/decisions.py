"""Routes over the decision log."""

import asyncio
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidApplication
from loanscore.json_text import RepeatedKeys
from loanscore.names import match_names
from loanscore.schema.fields import UNKNOWN_NOTATION, DateField
from loanscore.schema.notation import TableNotation
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import joined
from loanscore_app.api import bodies, openapi
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.routes import READ, Access, Routes
from loanscore_app.errors import ForbiddenCaller, MalformedRequest
from loanscore_app.log import lookup
from loanscore_app.log.accesses import note_access
from loanscore_app.log.entries import without_inputs
from loanscore_app.log.outcomes import Recorded, store_outcomes

routes = Routes("Decisions")
_OUTCOME_COLUMNS = ["decision_id", "defaulted", "observed_at"]


@routes.get("/decisions", READ, summary="Search", response_model=openapi.LoggedDecisions)
def decisions_of(
    request: Request, id: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]
) -> Response:
    """The latest hundred decisions under an application's own `id`, newest first."""
    found = lookup.of_applicant(service_of(request).database, id)
    _note(request, "search", [record["decision_id"] for record in found])
    return json_reply(found)


@routes.get("/decisions/{decision_id}", READ, response_model=openapi.LoggedDecision)
def decision(request: Request, decision_id: str) -> Response:
    """A decision as it was logged, with its inputs and its caller."""
    return json_reply(_find(request, "read", decision_id).shown())


@routes.get(
    "/decisions/{decision_id}/explanation", Access(stored=True), response_model=openapi.Explanation
)
async def explanation(request: Request, decision_id: str) -> Response:
    """Its reasons as they were issued, or else under the version that made it.

    It needs the scope `read`, or the key that asked for the decision.
    """
    service = service_of(request)
    with service.explanations:
        logged, decider = await asyncio.to_thread(_with_decider, request, "explain", decision_id)
        return json_reply(without_inputs(await service.explanations.run(logged.explained, decider)))


@routes.get("/decisions/{decision_id}/replay", READ, response_model=openapi.Replay)
def replay(request: Request, decision_id: str) -> Response:
    """Score its inputs again under its version, model and cutoff. Nothing is logged."""
    logged, decider = _with_decider(request, "replay", decision_id)
    return json_reply(logged.replayed(decider))


@routes.post("/outcomes", Access("score", stored=True), **openapi.outcomes())
async def outcomes(request: Request) -> Response:
    """Report which loans defaulted. A repeat counts once, and a correction replaces it."""
    kind = bodies.media_type(request, tables=True)
    bodies.require_known(request, *bodies.READING)
    return json_reply(await bodies.in_turn(request, partial(_store, request, kind)))


def _find(request: Request, action: str, decision_id: str) -> lookup.Logged:
    logged, caller = lookup.find(service_of(request).database, decision_id), request.scope["caller"]
    if not caller.allows("read") and caller.name != logged.entry.caller:
        raise ForbiddenCaller("This key lacks the scope `read`.")
    _note(request, action, [decision_id])
    return logged


def _note(request: Request, action: str, decision_ids: list[str]) -> None:
    who, request_id = request.scope["caller"].name, request.scope["request_id"]
    note_access(service_of(request).database, who, action, decision_ids, request_id=request_id)


def _with_decider(request: Request, action: str, decision_id: str) -> tuple[lookup.Logged, Decider]:
    logged = _find(request, action, decision_id)
    return logged, service_of(request).served.decider(*logged.made_by)


def _store(request: Request, kind: str, body: bytes) -> Recorded:
    service = service_of(request)
    schema = service.served.live.schema
    if kind == bodies.JSON:
        rows = [_outcome(schema, item) for item in bodies.parse_array(request, body)]
        return store_outcomes(service.database, rows, UNKNOWN_NOTATION)
    sheet = joined(list(bodies.parse_sheets(request, body, _OUTCOME_COLUMNS)))
    found = match_names(_OUTCOME_COLUMNS, sheet.table.column_names)
    ids, faults = schema.sheet_ids(sheet)
    if "defaulted" not in found or ("decision_id" not in found and ids.null_count == len(ids) > 0):
        raise MalformedRequest("The table needs the columns defaulted, and decision_id or id.")
    table = pa.table({name: sheet.column(column).text for name, column in found.items()})
    rows = table.append_column("id", ids).to_pylist()
    for row, fault in (faults | sheet.faults).items():
        rows[row] = ValueError(fault)
    date, notation = DateField(name="observed_at"), UNKNOWN_NOTATION
    if date.name in found:
        notation = TableNotation([(date, sheet.column(found[date.name]))], sheet.notation).of(date)
    return store_outcomes(service.database, rows, notation)


def _outcome(schema: Schema, item: object) -> object:
    if isinstance(item, RepeatedKeys):
        return ValueError(f"{item.repeated[0]}: is given more than once.")
    if not isinstance(item, dict):
        return item
    outcome = {name: item[key] for name, key in match_names(_OUTCOME_COLUMNS, item).items()}
    try:
        return outcome | {"id": schema.identifier(item)}
    except InvalidApplication as error:
        return ValueError(str(error))
