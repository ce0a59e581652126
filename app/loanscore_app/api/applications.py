"""Routes that show applications, decide them again, and withdraw them."""

import asyncio
from datetime import datetime
from typing import Annotated

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from loanscore.json_text import RepeatedKeys
from loanscore.schema.identifiers import id_key
from loanscore_app.api import bodies, openapi, reply_shapes
from loanscore_app.api.call import CurrentCall
from loanscore_app.api.logged_decisions import (
    MOST_BYTES_IN_A_RULING,
    WITHOUT_NUL,
    as_it_stands,
    find,
    link_to_next_page,
    note_read,
    reviewer_of,
)
from loanscore_app.api.query import flag, require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import READ_OR_REVIEW, REVIEW, Routes
from loanscore_app.errors import MalformedRequest
from loanscore_app.log import withdrawals
from loanscore_app.log.application_changes import CURSOR, changed_applications
from loanscore_app.log.applications import applications_under
from loanscore_app.log.ids import time_span
from loanscore_app.service import underwriting

routes = Routes("Applications")


@routes.get("/applications", READ_OR_REVIEW, response_model=reply_shapes.Applications)
def applications(
    call: CurrentCall,
    request: Request,
    id: Annotated[str | None, Query(max_length=200, pattern=WITHOUT_NUL)] = None,
    changed_since: datetime | None = None,
    after: Annotated[str | None, Query(pattern=CURSOR)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """With `id`, the applications under it, newest first.

    Otherwise those that were decided, ruled on, withdrawn, booked or closed since `changed_since`,
    in the order of those changes. While there may be more, the header `Link` gives the next page.
    """
    database = call.service.database
    cursor = None
    if id is not None:
        require_known(call.head.query(), "id", "limit")
        found = applications_under(database, {id_key(id) or ""})[::-1][:limit]
    else:
        require_known(call.head.query(), "changed_since", "after", "limit")
        since, _ = time_span(changed_since, None)
        found, cursor = changed_applications(database, since, after, limit)
    shown_ids = [one["decision_id"] for application in found for one in application["decisions"]]
    note_read(call, "search", shown_ids)
    reply = json_reply(found)
    if cursor:
        reply.headers["Link"] = link_to_next_page(call, request, "/applications", cursor)
    return reply


@routes.post("/decisions/{decision_id}/rescore", REVIEW, **openapi.rescore_route())
async def rescore(call: CurrentCall, decision_id: str) -> Response:
    """Decide the application again, with the fields that have changed. It supersedes this one."""
    service, query = call.service, call.head.query()
    bodies.media_type(call.head, tables=False)
    require_known(query, "trial")
    body = await bodies.read_one(call, service.settings.max_body_bytes)
    changes = await service.long_applications.run(bodies.parse_json, call.head, body)
    if isinstance(changes, RepeatedKeys):
        raise MalformedRequest(f"{changes.repeated[0]}: is given more than once.")
    if not isinstance(changes, dict):
        raise MalformedRequest("The body must be a JSON object of the fields that have changed.")

    with service.requests:
        logged = await asyncio.to_thread(find, call, decision_id, action="rescore")
        answer = await underwriting.rescore(
            service,
            logged,
            changes,
            reviewer_of(call),
            call.head.request_id,
            trial=flag(query, "trial"),
        )
    return json_reply(answer)


@routes.post("/decisions/{decision_id}/withdraw", REVIEW, **openapi.withdraw_route())
async def withdraw(call: CurrentCall, decision_id: str) -> Response:
    """Record that the applicant has withdrawn. The body may be left out."""
    query = call.head.query()
    require_known(query, "trial")
    asked = await bodies.read_object(
        call, withdrawals.Withdrawing, MOST_BYTES_IN_A_RULING, may_be_empty=True
    )

    def work() -> Response:
        if flag(query, "trial"):
            return json_reply(as_it_stands(call, decision_id) | {"trial": True})
        database, who = call.service.database, call.caller.name
        withdrawals.withdraw(database, decision_id, asked.why, who, call.head.request_id)
        return json_reply(as_it_stands(call, decision_id, action=None))

    with call.service.requests:
        return await asyncio.to_thread(work)
