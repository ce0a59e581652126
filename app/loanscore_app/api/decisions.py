"""Routes over the decision log."""

import asyncio
from typing import Annotated

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.decider import Decider
from loanscore.names import match_names
from loanscore.schema.columns import Column
from loanscore.schema.fields import UNKNOWN_NOTATION, Notation
from loanscore.tables.sheet import joined
from loanscore_app.api import bodies, openapi
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.routes import Routes
from loanscore_app.errors import MalformedRequest
from loanscore_app.log import lookup
from loanscore_app.log.entries import without_inputs
from loanscore_app.log.outcomes import Recorded, store_outcomes
from loanscore_app.service.service import Service

routes = Routes("Decisions")
_OUTCOME_COLUMNS = ["decision_id", "id", "defaulted", "observed_at"]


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


@routes.get("/decisions/{decision_id}/explanation", "read", response_model=openapi.Explanation)
async def explanation(request: Request, decision_id: str) -> Response:
    """Its reasons as they were issued, or else under the version that made it."""
    service = service_of(request)
    with service.explanations:
        logged, decider = await asyncio.to_thread(_with_decider, service, decision_id)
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
    with service.batches:
        body = await bodies.read_body(request, service.settings.max_batch_bytes)
        return json_reply(await service.batches.run(_store, request, body, kind))


def _with_decider(service: Service, decision_id: str) -> tuple[lookup.Logged, Decider]:
    logged = lookup.find(service.database, decision_id)
    return logged, service.served.decider(*logged.made_by)


def _store(request: Request, body: bytes, kind: str) -> Recorded:
    service = service_of(request)
    body = bodies.unpacked(request, body, service.settings.max_batch_bytes)
    own = service.served.live.schema.id_column or "id"
    if kind == bodies.JSON:
        rows = bodies.parse_array(body, bodies.limits_of(service))
        rows = [{"id": row.get(own)} | row if isinstance(row, dict) else row for row in rows]
        return store_outcomes(service.database, rows, UNKNOWN_NOTATION)
    sheet = joined(list(bodies.parse_sheets(request, body, _OUTCOME_COLUMNS)))
    if sheet.faults:
        raise MalformedRequest(f"In the body, {sheet.faults[min(sheet.faults)]}")
    found = match_names([*_OUTCOME_COLUMNS, own], sheet.table.column_names)
    if own in found and own != "id":
        found["id"] = found.pop(own)
    if "defaulted" not in found or not {"decision_id", "id"} & found.keys():
        raise MalformedRequest("The table needs the columns defaulted, and decision_id or id.")
    table = sheet.table.select(list(found.values())).rename_columns(list(found))
    day_first = sheet.notation.day_first
    if day_first is None and "observed_at" in found:
        day_first = Column(table["observed_at"]).day_first
    return store_outcomes(service.database, table.to_pylist(), Notation(day_first=day_first))
