"""Routes that give decisions."""

import asyncio
import json
from functools import partial
from typing import cast

from starlette.requests import Request
from starlette.responses import Response

from loanscore.schema.applications import Inputs
from loanscore_app.api import bodies, openapi
from loanscore_app.api.asking import IDEMPOTENCY_HEADER, decision_request, idempotency_key
from loanscore_app.api.batches import reply_to_batch
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.query import flag
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import SCORE, Routes
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.logged import MadeBy
from loanscore_app.log.pending import Trace
from loanscore_app.service.cases import interpreter_of

routes = Routes("Scoring")
_SORTED_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)


@routes.post("/predict", SCORE, **openapi.predict_route())
async def predict(call: CurrentCall) -> Response:
    """Decide one application, with reasons for a decline. It is logged before it is sent."""
    return await _decide_one(call, explain=False)


@routes.post("/explain", SCORE, **openapi.explain_route())
async def explain(call: CurrentCall) -> Response:
    """Decide one application, with each input's points and up to four reasons."""
    return await _decide_one(call, explain=True)


@routes.post("/predict/batch", SCORE, **openapi.batch_route())
async def predict_batch(call: CurrentCall, request: Request) -> Response:
    """Decide many, answered in kind and in order. A bad row carries `error` and spoils no other."""
    kind = bodies.media_type(call.head, tables=True, lines=True)
    asked = await decision_request(
        call, reasons_by_default=False, other_parameters=("carry", "id", "as_sent", *bodies.READING)
    )
    work = partial(reply_to_batch, call, asked, kind=kind, accept=request.headers.get("accept"))
    return await bodies.work_as_a_batch(call, work)


async def _decide_one(call: Call, *, explain: bool) -> Response:
    service = call.service
    head = call.head
    bodies.media_type(head, tables=False)
    body = await bodies.read_one(call, service.settings.max_body_bytes)
    trace = Trace(head.request_id, len(body))
    if trace.is_long:
        application, key = await service.long_applications.run(_parse, call, body)
    else:
        application, key = _parse(call, body)
    others = ("why",) if explain else ()
    asked = await decision_request(call, reasons_by_default=True, key=key, other_parameters=others)
    wants_causes = explain and b"why" in head.query_string and flag(head.query(), "why")

    # The request takes its place in the queue only now, so that a slow caller holds no place.
    queue = service.explanations if explain else service.requests
    with queue:
        answer = await service.decide(asked, application, trace, explain=explain)

    if wants_causes:
        interpreter = await asyncio.to_thread(interpreter_of, service.served, MadeBy.of(answer))
        causes = await asyncio.to_thread(interpreter.why, answer, cast("Inputs", application))
        return json_reply({**answer, "why": causes})
    if asked.reasons and answer["decision"] == "decline" and "reasons" not in answer:
        reasons_url = f"{head.root_path}/decisions/{answer['decision_id']}/explanation"
        return json_reply({**answer, "reasons_url": reasons_url})
    return json_reply(answer)


def _parse(call: Call, body: bytes) -> tuple[object, IdempotencyKey | None]:
    """Give the application, and the call's idempotency key if it has one."""
    application = bodies.parse_json(call.head, body)
    if IDEMPOTENCY_HEADER not in call.head.headers:
        return application, None
    # A retry may write the same application with other spacing, or in another order.
    return application, idempotency_key(call, _SORTED_JSON.encode(application).encode())
