"""Routes that show logged decisions, and rule on them."""

import asyncio
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loanscore.deciding.decider import Decider
from loanscore.deciding.phrasebook import Reason
from loanscore_app.api import bodies, openapi, reply_shapes
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.logged_decisions import (
    DECISION_ID,
    MOST_BYTES_IN_A_RULING,
    WITHOUT_NUL,
    as_it_stands,
    find,
    link_to_next_page,
    note_read,
    reviewer_of,
)
from loanscore_app.api.query import flag, require_known
from loanscore_app.api.replies import json_reply, page_reply
from loanscore_app.api.routes import READ, READ_OR_REVIEW, REVIEW, Access, Routes
from loanscore_app.log import lookup
from loanscore_app.log.applications import with_history
from loanscore_app.log.ids import time_span
from loanscore_app.log.issued_notices import IssuedNotice, notices_of
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.logged import Logged
from loanscore_app.log.records import Review, ShownRecord, without_inputs
from loanscore_app.log.reviews import ProposedReasons, Ruling, reviews_of
from loanscore_app.service import underwriting
from loanscore_app.service.cases import Case, case_of
from loanscore_app.service.notices import issuing
from loanscore_app.service.notices.reasons import reasons_to_choose

routes = Routes("Decisions")
_READER_OR_ASKER = Access(stored=True)
"""Any key passes the gate. `find` then admits only readers, and the key that asked."""
_LISTING_PARAMETERS = ("decision", "reviewed", "since", "until", "after", "limit")


@routes.get(
    "/decisions", READ_OR_REVIEW, summary="Search", response_model=reply_shapes.LoggedDecisions
)
def decisions_of(
    call: CurrentCall,
    request: Request,
    id: Annotated[str | None, Query(max_length=200, pattern=WITHOUT_NUL)] = None,
    decision: Literal["approve", "decline", "refer"] | None = None,
    reviewed: bool | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: Annotated[str | None, Query(pattern=DECISION_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """With `id`, the latest decisions under an application's own id, newest first.

    Otherwise live decisions, oldest first. While there may be more, the header `Link` gives the
    next page. `?decision=refer&reviewed=false` is the underwriters' queue.
    """
    database = call.service.database
    if id is not None:
        require_known(call.head.query(), "id", "limit")
        return _search_reply(call, lookup.of_applicant(database, id, limit))

    require_known(call.head.query(), *_LISTING_PARAMETERS)
    start, end = time_span(since, until)
    wanted = Wanted(decision=decision, reviewed=reviewed, since=start, until=end, most=limit)
    records, next_page_after = page_of(database, wanted, after)
    reply = _search_reply(call, records)
    if next_page_after:
        reply.headers["Link"] = link_to_next_page(call, request, "/decisions", next_page_after)
    return reply


@routes.get("/decisions/{decision_id}", READ_OR_REVIEW, response_model=reply_shapes.LoggedDecision)
def decision(call: CurrentCall, decision_id: str) -> Response:
    """A decision as it was logged, with its inputs, its caller, any review, and its history."""
    return json_reply(as_it_stands(call, decision_id))


@routes.get("/decisions/{decision_id}/case", READ_OR_REVIEW, response_model=Case)
def case(call: CurrentCall, decision_id: str) -> Response:
    """Why it was not approved, in words, under the strategy that decided it. And its labels."""
    return json_reply(case_of(call.service.served, find(call, decision_id, action="read")))


@routes.post("/decisions/{decision_id}/review", REVIEW, **openapi.review_route())
async def review(call: CurrentCall, decision_id: str) -> Response:
    """Rule on a referral, or override a decision. A second ruling gets a 409."""
    query = call.head.query()
    require_known(query, "trial")
    ruling = await bodies.read_object(call, Ruling, MOST_BYTES_IN_A_RULING)

    def work() -> Response:
        if flag(query, "trial"):
            return json_reply(as_it_stands(call, decision_id) | {"trial": True})
        underwriting.rule(
            call.service, decision_id, ruling, reviewer_of(call), call.head.request_id
        )
        return json_reply(as_it_stands(call, decision_id, action=None))

    with call.service.requests:
        return await asyncio.to_thread(work)


@routes.get(
    "/decisions/{decision_id}/notice",
    _READER_OR_ASKER,
    response_class=HTMLResponse,
    **openapi.notice_route(),
)
async def notice(call: CurrentCall, decision_id: str) -> Response:
    """Issue the letter for a decline, or reprint it. It needs what the explanation needs.

    A letter that is no draft is kept when it is first issued. With `preview`, nothing is issued.
    The header `Loanscore-Notice` says `issued`, `preview` or `draft`.
    """
    query = call.head.query()
    require_known(query, "preview")
    preview = flag(query, "preview")

    def write() -> issuing.Notice:
        logged, its_review = _find_with_review(call, decision_id, action="notice")
        if preview:
            return issuing.look(call.service, logged, its_review)
        return issuing.issue(call.service, logged, its_review, who=call.caller.name)

    with call.service.explanations:
        return _notice_reply(await asyncio.to_thread(write))


@routes.post(
    "/decisions/{decision_id}/notice/preview",
    REVIEW,
    response_class=HTMLResponse,
    **openapi.preview_route(),
)
async def preview_a_ruling(call: CurrentCall, decision_id: str) -> Response:
    """The letter that a decline with these reasons would get. Nothing is ruled or issued."""
    require_known(call.head.query())
    proposed = await bodies.read_object(call, ProposedReasons, MOST_BYTES_IN_A_RULING)

    def write() -> issuing.Notice:
        logged, its_review = _find_with_review(call, decision_id, action="notice")
        return issuing.preview_ruling(call.service, logged, its_review, proposed.reasons)

    with call.service.explanations:
        return _notice_reply(await asyncio.to_thread(write))


@routes.get("/decisions/{decision_id}/notices", _READER_OR_ASKER, response_model=list[IssuedNotice])
def issued_notices(call: CurrentCall, decision_id: str) -> Response:
    """The letters that were issued, oldest first, also those that a ruling has overtaken."""
    find(call, decision_id, action="notice")
    return json_reply(notices_of(call.service.database, decision_id))


@routes.get("/decisions/{decision_id}/sentences", READ_OR_REVIEW, response_model=list[Reason])
async def sentences(call: CurrentCall, decision_id: str) -> Response:
    """Reasons for a reviewer to choose from. Each is true of this application."""
    explanations = call.service.explanations
    with explanations:
        logged, decider = await asyncio.to_thread(
            _find_with_decider, call, decision_id, action="explain"
        )
        return json_reply(await explanations.run(reasons_to_choose, logged, decider))


@routes.get(
    "/decisions/{decision_id}/explanation",
    _READER_OR_ASKER,
    response_model=reply_shapes.Explanation,
)
async def explanation(call: CurrentCall, decision_id: str) -> Response:
    """Its reasons as they were issued, or else under the version that made it.

    It needs the scope `read` or `review`, or the key that asked for the decision.
    """
    explanations = call.service.explanations
    with explanations:
        logged, decider = await asyncio.to_thread(
            _find_with_decider, call, decision_id, action="explain"
        )
        explained = await explanations.run(logged.explained, decider)
        return json_reply(without_inputs(explained))


@routes.get("/decisions/{decision_id}/replay", READ, response_model=reply_shapes.Replay)
def replay(call: CurrentCall, decision_id: str) -> Response:
    """Score its inputs again under its version, model and cutoff. Nothing is logged."""
    logged, decider = _find_with_decider(call, decision_id, action="replay")
    return json_reply(logged.replayed(decider))


def _search_reply(call: Call, records: list[ShownRecord]) -> Response:
    note_read(call, "search", [record["decision_id"] for record in records])
    return json_reply(with_history(call.service.database, records, only_referrals=True))


def _notice_reply(written: issuing.Notice) -> Response:
    reply = page_reply(written.page)
    reply.headers["Loanscore-Notice"] = written.status
    return reply


def _find_with_review(call: Call, decision_id: str, *, action: str) -> tuple[Logged, Review | None]:
    logged = find(call, decision_id, action=action)
    database = call.service.database
    with database.reading() as connection:
        return logged, reviews_of(database, connection, [decision_id]).get(decision_id)


def _find_with_decider(call: Call, decision_id: str, *, action: str) -> tuple[Logged, Decider]:
    """Find a decision, and load the model and the strategy that made it."""
    logged = find(call, decision_id, action=action)
    return logged, call.service.served.decider_of(logged.made_by)
