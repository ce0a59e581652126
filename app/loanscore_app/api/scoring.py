"""Routes that give decisions."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from loanscore.deciding.strategy import DECISIONS
from loanscore.tables.writing import Format, write_stream
from loanscore_app.api import bodies, openapi
from loanscore_app.api.bodies import JSON, json_reply, service_of
from loanscore_app.api.routes import Routes
from loanscore_app.log.entries import CHUNK_ROWS
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.service.service import Block

routes = Routes("Scoring")


@routes.post("/predict", "score", **openapi.single(openapi.Answer))
async def predict(request: Request) -> Response:
    """Decide one application. The decision is logged before it is sent."""
    with service_of(request).requests:
        return await _decide(request, explain=False)


@routes.post("/explain", "score", **openapi.single(openapi.Explanation))
async def explain(request: Request) -> Response:
    """Decide one application, with each input's points and up to four reasons."""
    with service_of(request).explanations:
        return await _decide(request, explain=True)


@routes.post("/predict/batch", "score", **openapi.batch())
async def predict_batch(request: Request) -> Response:
    """Decide many, answered in kind and in order. A bad row carries `error` and spoils no other."""
    service, kind = service_of(request), bodies.media_type(request, tables=True)
    asked = await _decision_request(request)
    with service.batches:
        body = await bodies.read_body(request, service.settings.max_batch_bytes)
        return await service.batches.run(_reply_to_batch, request, asked, body, kind)


async def _decision_request(request: Request, key: IdempotencyKey | None = None) -> DecisionRequest:
    service, caller = service_of(request), request.scope["caller"].name
    if not request.scope["query_string"]:
        return DecisionRequest(service.served.live, caller, False, key)
    version, model = map(request.query_params.get, ("version", "model"))
    trial = bodies.flag(request, "trial")
    decider, is_live = await service.choose(version, model)
    return DecisionRequest(decider, caller, trial or not is_live, key)


async def _decide(request: Request, *, explain: bool) -> Response:
    service = service_of(request)
    bodies.media_type(request, tables=False)
    limit = service.settings.max_body_bytes
    application = bodies.parse_json(
        bodies.unpacked(request, await bodies.read_body(request, limit), limit)
    )
    key = None
    if request.scope["header"](b"idempotency-key") is not None:
        key = bodies.idempotency_key(request, json.dumps(application, sort_keys=True).encode())
    asked = await _decision_request(request, key)
    return json_reply(await service.decide(asked, application, explain=explain))


def _reply_to_batch(request: Request, asked: DecisionRequest, body: bytes, kind: str) -> Response:
    service, form = service_of(request), bodies.FORMS[kind]
    body = bodies.unpacked(request, body, service.settings.max_batch_bytes)
    asked = asked._replace(key=bodies.idempotency_key(request, form.encode(), body))

    def read() -> Sequence[Block]:
        if kind != JSON:
            return list(bodies.parse_sheets(request, body, asked.decider.schema.names))
        # In parts, here and in the reply, so that no one call holds the interpreter for long.
        items = bodies.parse_array(body, bodies.limits_of(service))
        return [items[at : at + CHUNK_ROWS] for at in range(0, len(items) or 1, CHUNK_ROWS)]

    parts: list[Any] = service.decide_batch(asked, read, reasons=bodies.flag(request, "reasons"))
    counts = Counter[str | None]()
    if kind == JSON:
        content: bytes | memoryview = b"[%s]" % b",".join(to_json(part)[1:-1] for part in parts)
        counts.update(answer.get("decision") for part in parts for answer in part)
    else:
        write_stream(parts, file := io.BytesIO(), cast("Format", form))
        content = file.getbuffer()
        for part in parts:
            counts.update(
                {c["values"]: c["counts"] for c in part["decision"].value_counts().to_pylist()}
            )
    summary = ", ".join(f"{name or 'error'}={counts[name]}" for name in (*DECISIONS, None))
    return Response(content, headers={"Loanscore-Counts": summary}, media_type=kind)
