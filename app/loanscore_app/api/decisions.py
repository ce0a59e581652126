"""Routes over the decision log."""

import asyncio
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
from loanscore_app.api.routes import Routes
from loanscore_app.errors import ForbiddenCaller, MalformedRequest
from loanscore_app.log import lookup
from loanscore_app.log.entries import without_inputs
from loanscore_app.log.outcomes import Recorded, store_outcomes
from loanscore_app.service.service import Service

routes = Routes("Decisions")
_OUTCOME_COLUMNS = ["decision_id", "defaulted", "observed_at"]


@routes.get("/decisions", "read", summary="Search", response_model=openapi.LoggedDecisions)
def decisions_of(
    request: Request, id: Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]
) -> Response:
    """The latest hundred decisions under an application's own `id`, newest first."""
    return json_reply(lookup.of_applicant(service_of(request).database, id))


@routes.get("/decisions/{decision_id}", "read", response_model=openapi.LoggedDecision)
def decision(request: Request, decision_id: str) -> Response:
    """A decision as it was logged, with its inputs and its caller."""
    return json_reply(lookup.find(service_of(request).database, decision_id).shown())


@routes.get("/decisions/{decision_id}/explanation", "any key", response_model=openapi.Explanation)
async def explanation(request: Request, decision_id: str) -> Response:
    """Its reasons as they were issued, or else under the version that made it.

    It needs the scope `read`, or the key that asked for the decision.
    """
    service = service_of(request)
    with service.explanations:
        logged, decider = await asyncio.to_thread(_with_decider, service, decision_id)
        caller = request.scope["caller"]
        if not caller.allows("read") and caller.name != logged.entry.caller:
            raise ForbiddenCaller("This key lacks the scope `read`.")
        return json_reply(without_inputs(await service.explanations.run(logged.explained, decider)))


@routes.get("/decisions/{decision_id}/replay", "read", response_model=openapi.Replay)
def replay(request: Request, decision_id: str) -> Response:
    """Score its inputs again under its version, model and cutoff. Nothing is logged."""
    logged, decider = _with_decider(service_of(request), decision_id)
    return json_reply(logged.replayed(decider))


@routes.post("/outcomes", "score", **openapi.outcomes())
async def outcomes(request: Request) -> Response:
    """Report which loans defaulted. A repeat counts once, and a correction replaces it."""
    service, kind = service_of(request), bodies.media_type(request, tables=True)
    bodies.require_known(request, *bodies.READING)
    with service.batches:
        body = await bodies.read_body(request, service.settings.max_batch_bytes)
        return json_reply(await service.batches.run(_store, request, body, kind))


def _with_decider(service: Service, decision_id: str) -> tuple[lookup.Logged, Decider]:
    logged = lookup.find(service.database, decision_id)
    return logged, service.served.decider(*logged.made_by)


def _store(request: Request, body: bytes, kind: str) -> Recorded:
    service = service_of(request)
    body = bodies.unpacked(request, body, service.settings.max_batch_bytes)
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
