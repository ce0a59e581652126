"""The routes of the underwriters' desk. With no product in the path, they cover all of a key's."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from loanscore.registry.products import shown_name
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.logged_decisions import DECISION_ID
from loanscore_app.api.query import require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import READ_OR_REVIEW, Routes
from loanscore_app.log.accesses import note_access
from loanscore_app.service import referrals
from loanscore_app.service.referrals import Counts, Queue, Referral, RuledDecision, Rulings

routes = Routes("Referrals")
_ACROSS_PRODUCTS = READ_OR_REVIEW._replace(across_products=True)
_PLACE_AMONG_RULINGS = r"^[0-9]{1,15}_[0-9a-f]{30}-[0-9]{1,6}$"
_Limit = Annotated[int, Query(ge=1, le=1000)]


@routes.get("/referrals", _ACROSS_PRODUCTS, response_model=Queue)
def queue(
    call: CurrentCall,
    topic: Annotated[str | None, Query(max_length=1100)] = None,
    days: Annotated[float, Query(ge=0, le=10_000)] = 0,
    after: Annotated[str | None, Query(pattern=DECISION_ID)] = None,
    limit: _Limit = 50,
) -> Response:
    """The referrals that are waiting, oldest first, each with its causes in words.

    `topic` keeps those with such a cause, and `days` those that have waited for so long.
    """
    require_known(call.head.query(), "topic", "days", "after", "limit")
    wanted = referrals.Filter(topic=topic, days=days)
    found = referrals.queue_of(call.callers_services(), wanted, after=after, most=limit)
    _note_read(call, found["referrals"])
    return json_reply(found)


@routes.get("/referrals/counts", _ACROSS_PRODUCTS, response_model=Counts)
def counts(call: CurrentCall) -> Response:
    """How many referrals are waiting, by product, by topic and by age."""
    require_known(call.head.query())
    return json_reply(referrals.counts_of(call.callers_services()))


@routes.get("/rulings", _ACROSS_PRODUCTS, response_model=Rulings)
def rulings(
    call: CurrentCall,
    before: Annotated[str | None, Query(pattern=_PLACE_AMONG_RULINGS)] = None,
    limit: _Limit = 50,
) -> Response:
    """People's rulings on referrals, and their overrides, newest first."""
    require_known(call.head.query(), "before", "limit")
    found = referrals.rulings_of(call.callers_services(), before=before, most=limit)
    _note_read(call, found["rulings"])
    return json_reply(found)


def _note_read(call: Call, shown: Sequence[Referral | RuledDecision]) -> None:
    """Each product keeps its own record of who saw its decisions."""
    for service in call.callers_services():
        product = shown_name(service.product)
        if own_ids := [one["decision_id"] for one in shown if one["product"] == product]:
            request_id = call.head.request_id
            note_access(
                service.database, call.caller.name, "search", own_ids, request_id=request_id
            )
