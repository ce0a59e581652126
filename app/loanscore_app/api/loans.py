"""The route by which a lender sends its tape."""

from collections.abc import Iterable, Sequence
from functools import partial

from starlette.responses import Response

from loanscore.messages import Interface
from loanscore.tables.sheet import Sheet
from loanscore_app.api import bodies, openapi
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.query import flag, require_known
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import Access, Routes
from loanscore_app.log.loans.loading import Loaded, load_tape

routes = Routes("Decisions")


@routes.post("/loans", Access("score", stored=True), **openapi.loans_route())
async def loans(call: CurrentCall) -> Response:
    """Send rows of your tape: one for each loan and month. A corrected row replaces the old one."""
    kind = bodies.media_type(call.head, tables=True, lines=True)
    require_known(call.head.query(), "trial", *bodies.READING)
    return json_reply(await bodies.work_as_a_batch(call, partial(_load, call, kind)))


def _load(call: Call, kind: str, body: bytes) -> Loaded:
    served = call.service.served
    settings = served.tape_settings()
    blocks: Iterable[Sheet | Sequence[object]]
    if kind == bodies.JSON:
        blocks = [bodies.parse_array(call, body)]
    elif kind == bodies.JSON_LINES:
        blocks = [bodies.parse_lines(call, body)]
    else:
        blocks = bodies.parse_sheets(call, body, list(settings.expected))
    return load_tape(
        call.service.database,
        blocks,
        settings,
        decider_of=served.decider_of,
        interface=Interface.HTTP,
        trial=flag(call.head.query(), "trial"),
    )
