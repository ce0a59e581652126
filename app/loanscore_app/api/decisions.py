"""Routes over the decision log."""

import asyncio
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

import pyarrow as pa
from fastapi import Query
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore.config import validated
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.errors import InvalidApplication
from loanscore.json_text import RepeatedKeys
from loanscore.names import match_names
from loanscore.schema.fields import DateField
from loanscore.schema.notation import TableNotation
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import joined
from loanscore.values.notation import UNKNOWN_NOTATION
from loanscore_app.api import bodies, openapi
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.routes import DECISIONS, READ, REVIEW, Access, Routes
from loanscore_app.errors import ForbiddenCaller, MalformedRequest
from loanscore_app.log import lookup
from loanscore_app.log.accesses import note_access
from loanscore_app.log.encodings import without_inputs
from loanscore_app.log.ids import time_span
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.logged import Logged
from loanscore_app.log.outcomes import Recorded, store_outcomes
from loanscore_app.log.reviews import Ruling, rule_on, with_reviews
from loanscore_app.service import notices

routes = Routes("Decisions")
_OUTCOME_COLUMNS = ["decision_id", "defaulted", "observed_at"]


@routes.get("/decisions", DECISIONS, summary="Search", response_model=openapi.LoggedDecisions)
def decisions_of(
    request: Request,
    id: Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00]*$")] = None,
    decision: Literal["approve", "decline", "refer"] | None = None,
    reviewed: bool | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: Annotated[str | None, Query(pattern=r"^[0-9a-f]{30}-(0|[1-9][0-9]{0,5})$")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """With `id`, the latest hundred decisions under an application's own id, newest first.

    Otherwise live decisions, oldest first. While there may be more, the header `Link` gives the
    next page. `?decision=refer&reviewed=false` is the underwriters' queue.
    """
    database, following = service_of(request).database, None
    if id is not None:
        bodies.require_known(request, "id")
        found = lookup.of_applicant(database, id)
    else:
        bodies.require_known(request, "decision", "reviewed", "since", "until", "after", "limit")
        wanted = Wanted(decision, reviewed, *time_span(since, until), limit)
        found, following = page_of(database, wanted, after)
    _note(request, "search", [record["decision_id"] for record in found])
    reply = json_reply(list(with_reviews(database, found)))
    if following:
        query = request.url.include_query_params(after=following).query
        root = request.scope.get("root_path", "")
        reply.headers["Link"] = f'<{root}/decisions?{query}>; rel="next"'
    return reply


@routes.get("/decisions/{decision_id}", DECISIONS, response_model=openapi.LoggedDecision)
def decision(request: Request, decision_id: str) -> Response:
    """A decision as it was logged, with its inputs, its caller and any review."""
    return json_reply(_as_it_stands(request, decision_id))


@routes.post("/decisions/{decision_id}/review", REVIEW, **openapi.review())
async def review(request: Request, decision_id: str) -> Response:
    """Rule on a referral, or override a decision. A second ruling gets a 409."""
    service, caller = service_of(request), request.scope["caller"].name
    bodies.media_type(request, tables=False)
    bodies.require_known(request, "trial")
    body = bodies.parse_one(request, await bodies.read_body(request, 1 << 16))
    if isinstance(body, RepeatedKeys):
        raise MalformedRequest(f"{body.repeated[0]}: is given more than once.")
    ruling, request_id = validated(Ruling, body, "The body"), request.scope["request_id"]
    with service.requests:
        if bodies.flag(request, "trial"):
            unchanged = await asyncio.to_thread(_as_it_stands, request, decision_id)
            return json_reply(unchanged | {"trial": True})
        ruled = await asyncio.to_thread(
            rule_on, service.database, decision_id, ruling, caller, request_id
        )
    return json_reply(ruled)


@routes.get("/decisions/{decision_id}/notice", Access(stored=True), response_class=HTMLResponse)
async def notice(request: Request, decision_id: str) -> Response:
    """A printable statement of a decline's reasons. It needs what the explanation needs."""
    service = service_of(request)

    def written() -> str:
        logged, decider = _with_decider(request, "notice", decision_id)
        ruled = next(with_reviews(service.database, [logged.record])).get("review")
        return notices.notice(service.registry, logged, ruled, decider)

    with service.explanations:
        return bodies.page_reply(await asyncio.to_thread(written))


@routes.get(
    "/decisions/{decision_id}/explanation", Access(stored=True), response_model=openapi.Explanation
)
async def explanation(request: Request, decision_id: str) -> Response:
    """Its reasons as they were issued, or else under the version that made it.

    It needs the scope `read` or `review`, or the key that asked for the decision.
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
    bodies.require_known(request, "trial", *bodies.READING)
    return json_reply(await bodies.in_turn(request, partial(_store, request, kind)))


def _as_it_stands(request: Request, decision_id: str) -> Record:
    shown = _find(request, "read", decision_id).shown()
    return next(with_reviews(service_of(request).database, [shown]))


def _find(request: Request, action: str, decision_id: str) -> Logged:
    logged, caller = lookup.find(service_of(request).database, decision_id), request.scope["caller"]
    is_own = caller.asked_for(logged.entry.caller, logged.record["decided_at"])
    if not (is_own or DECISIONS.admits(caller)):
        raise ForbiddenCaller("This key lacks the scope `read`.")
    _note(request, action, [decision_id])
    return logged


def _note(request: Request, action: str, decision_ids: list[str]) -> None:
    who, request_id = request.scope["caller"].name, request.scope["request_id"]
    note_access(service_of(request).database, who, action, decision_ids, request_id=request_id)


def _with_decider(request: Request, action: str, decision_id: str) -> tuple[Logged, Decider]:
    logged = _find(request, action, decision_id)
    return logged, service_of(request).served.decider_of(logged.made_by)


def _store(request: Request, kind: str, body: bytes) -> Recorded:
    service = service_of(request)
    schema, trial = service.served.live.schema, bodies.flag(request, "trial")
    if kind == bodies.JSON:
        rows = [_outcome(schema, item) for item in bodies.parse_array(request, body)]
        return store_outcomes(service.database, rows, UNKNOWN_NOTATION, trial=trial)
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
    return store_outcomes(service.database, rows, notation, trial=trial)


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
