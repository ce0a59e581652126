"""Routes that give decisions."""

import json
from functools import lru_cache, partial

from starlette.requests import Request
from starlette.responses import Response

from loanscore_app.api import bodies, openapi
from loanscore_app.api.batches import reply_to_batch
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.routes import SCORE, Routes
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.pending import DecisionRequest, Trace

routes = Routes("Scoring")
_canonical = json.JSONEncoder(sort_keys=True).encode


@routes.post("/predict", SCORE, **openapi.single(openapi.Answer))
async def predict(request: Request) -> Response:
    """Decide one application, with reasons for a decline. It is logged before it is sent."""
    return await _decide(request, explain=False)


@routes.post("/explain", SCORE, **openapi.single(openapi.Explanation))
async def explain(request: Request) -> Response:
    """Decide one application, with each input's points and up to four reasons."""
    return await _decide(request, explain=True)


@routes.post("/predict/batch", SCORE, **openapi.batch())
async def predict_batch(request: Request) -> Response:
    """Decide many, answered in kind and in order. A bad row carries `error` and spoils no other."""
    kind = bodies.media_type(request, tables=True)
    asked = await decision_request(request, None, "carry", *bodies.READING, reasons=False)
    return await bodies.in_turn(request, partial(reply_to_batch, request, asked, kind))


async def decision_request(
    request: Request,
    key: IdempotencyKey | None,
    *parameters: str,
    reasons: bool,
    chosen: tuple[str | None, str | None] = (None, None),
) -> DecisionRequest:
    """`parameters` are those that the route takes besides the choice of model.

    `reasons` is whether it gives them unless told otherwise. `chosen` are the version and model
    that its path names.
    """
    service, caller = service_of(request), request.scope["caller"].name
    version, model, trial, reasons = _choices(request.scope["query_string"], parameters, reasons)
    if (chosen[0] and version not in (None, chosen[0])) or (
        chosen[1] and model not in (None, chosen[1])
    ):
        raise MalformedRequest("The path names one version or model, and the query another.")
    decider, is_live = await service.choose(version or chosen[0], model or chosen[1])
    return DecisionRequest(decider, caller, trial or not is_live, key, reasons)


@lru_cache(maxsize=64)
def _choices(
    query: bytes, parameters: tuple[str, ...], reasons: bool
) -> tuple[str | None, str | None, bool, bool]:
    """Callers repeat a few queries, and parsing one costs a fifth of a decision."""
    request = Request({"type": "http", "query_string": query})
    bodies.require_known(request, "version", "model", "trial", "reasons", *parameters)
    version, model = map(request.query_params.get, ("version", "model"))
    return (
        version,
        model,
        bodies.flag(request, "trial"),
        bodies.flag(request, "reasons", default=reasons),
    )


async def _decide(request: Request, *, explain: bool) -> Response:
    service = service_of(request)
    bodies.media_type(request, tables=False)
    limit = service.settings.max_body_bytes
    body = bodies.unpacked(request, await bodies.read_body(request, limit), limit)
    application = bodies.parse_one(request, body)
    trace = Trace(request.scope["request_id"], len(body))
    key = None
    if request.scope["header"](b"idempotency-key") is not None:
        key = bodies.idempotency_key(request, _canonical(application).encode())
    asked = await decision_request(request, key, reasons=True)
    # Its place is taken only now, so that a slow caller holds none.
    with service.explanations if explain else service.requests:
        answer = await service.decide(asked, application, trace, explain=explain)
    if asked.reasons and answer["decision"] == "decline" and "reasons" not in answer:
        root = request.scope.get("root_path", "")
        answer = answer | {"reasons_url": f"{root}/decisions/{answer['decision_id']}/explanation"}
    return json_reply(answer)
