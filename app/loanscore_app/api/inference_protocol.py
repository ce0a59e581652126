"""The Open Inference Protocol v2, over REST: another way of writing the same requests."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

import loanscore
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.errors import quoted
from loanscore.names import suggestion
from loanscore.schema.fields import NumberField
from loanscore_app.api import bodies, tensors
from loanscore_app.api.bodies import json_reply, service_of
from loanscore_app.api.routes import ANYONE, SCORE, Access, Routes
from loanscore_app.api.scoring import decision_request
from loanscore_app.api.tensors import InferenceRequest
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.service.service import in_blocks

LIVE = "loanscore"
"""The name of whichever model is live."""
routes = Routes("Open Inference Protocol", listed=False)
_MODEL, _VERSIONED = "/v2/models/{model}", "/v2/models/{model}/versions/{version}"
_HEADER_LENGTH = "inference-header-content-length"
_SMALL = 1 << 16


@routes.get("/v2", ANYONE)
@routes.get("/v2/", ANYONE)
async def server() -> Response:
    about = {"name": LIVE, "version": loanscore.__version__}
    return json_reply(about | {"extensions": ["binary_tensor_data"]})


@routes.get("/v2/health/live", ANYONE)
async def alive() -> Response:
    return json_reply({"live": True})


@routes.get("/v2/health/ready", ANYONE)
@routes.get(f"/v2/models/{LIVE}/ready", ANYONE)
def ready(request: Request) -> Response:
    service_of(request).check_ready()
    return json_reply({"name": LIVE, "live": True, "ready": True})


@routes.get(f"{_MODEL}/ready", Access())
@routes.get(f"{_VERSIONED}/ready", Access())
async def model_ready(request: Request) -> Response:
    await _named(request)
    return json_reply({"name": request.path_params["model"], "ready": True})


@routes.get(_MODEL, Access())
@routes.get(_VERSIONED, Access())
async def metadata(request: Request) -> Response:
    decider = await _named(request)
    kinds = {
        f.name: "FP64" if isinstance(f, NumberField) else "BYTES" for f in decider.schema.fields
    }
    inputs, outputs = (
        [{"name": name, "datatype": kind, "shape": [-1, 1]} for name, kind in listed.items()]
        for listed in (kinds, tensors.OUTPUTS)
    )
    about = {"name": request.path_params["model"], "versions": [decider.version.name]}
    return json_reply(about | {"platform": LIVE, "inputs": inputs, "outputs": outputs})


@routes.post(f"{_MODEL}/infer", SCORE)
@routes.post(f"{_VERSIONED}/infer", SCORE)
@routes.post(f"/v2/models/{LIVE}/infer", SCORE)
async def infer(request: Request) -> Response:
    """One row is answered as /predict would, and more as /predict/batch would."""
    service, body = service_of(request), None
    asked = await decision_request(request, None, reasons=True, chosen=_choice(request))
    if 0 < int(request.scope["header"](b"content-length", 0)) <= _SMALL:
        body = await bodies.read_body(request, _SMALL)
        if not request.scope["header"](b"content-encoding"):
            sent, tail, rows = _parsed(request, body)
            if rows == 1:
                asked = _as_asked(request, asked, sent, body, 1)
                (application,) = tensors.decode(sent, tail, 1)
                trace = Trace(request.scope["request_id"], len(body))
                with service.requests:
                    answer = await service.decide(asked, application, trace, explain=False)
                return _reply(request, asked, sent, [answer])
    return await bodies.in_turn(request, partial(_infer_many, request, asked), body)


def _infer_many(request: Request, asked: DecisionRequest, body: bytes) -> Response:
    sent, tail, count = _parsed(request, body)
    asked, rows = _as_asked(request, asked, sent, body, count), tensors.decode(sent, tail, count)
    trace = Trace(request.scope["request_id"], len(body))
    parts = (
        service_of(request).decide_batch(asked, in_blocks(rows), trace, refuse_all_bad=True).parts
    )
    answers: list[Record] = [answer for part in parts for answer in part]
    return _reply(request, asked, sent, answers)


def _choice(request: Request) -> tuple[str | None, str | None]:
    named = request.scope.get("path_params", {})
    model = named.get("model", LIVE)
    return named.get("version"), None if model == LIVE else model


async def _named(request: Request) -> Decider:
    return (await service_of(request).choose(*_choice(request)))[0]


def _parsed(request: Request, body: bytes) -> tuple[InferenceRequest, bytes, int]:
    """The request, its binary tensors, and its number of rows."""
    stated = request.scope["header"](_HEADER_LENGTH.encode(), b"%d" % len(body))
    if not (stated.isdigit() and len(stated) < 20 and int(stated) <= len(body)):
        raise MalformedRequest("Inference-Header-Content-Length is not a length within the body.")
    header, limits = body[: int(stated)], bodies.limits_of(service_of(request))
    limits.check("The body", cells=max(header.count(b","), 2 * header.count(b"[")))
    sent = tensors.read_request(bodies.parse_json(request, header))
    rows = tensors.row_count(sent)
    limits.check("The body", rows=rows, cells=rows * len(sent.inputs))
    return sent, body[len(header) :], rows


def _as_asked(
    request: Request, asked: DecisionRequest, sent: InferenceRequest, body: bytes, rows: int
) -> DecisionRequest:
    """`trial` and `reasons` may be among the request's parameters, or in its query."""
    by_name = any(output["name"] == "reasons" for output in sent.outputs or ())
    usual = by_name or (rows == 1 and not sent.outputs)
    in_query = b"reasons=" in request.scope["query_string"]
    given = {"trial": False, "reasons": asked.reasons if in_query else usual}
    for name, value in (sent.parameters or {}).items():
        if name in given and type(value) is not bool:
            raise MalformedRequest(f"The parameter {name} is true or false.")
        if name not in given and (hint := suggestion(name.lower(), given)):
            raise MalformedRequest(f"There is no parameter {quoted(name)}{hint}.")
        given |= {name: value} if name in given else {}
    key = bodies.idempotency_key(request, body)
    return asked._replace(key=key, trial=asked.trial or given["trial"], reasons=given["reasons"])


def _reply(
    request: Request, asked: DecisionRequest, sent: InferenceRequest, answers: list[Record]
) -> Response:
    model = request.scope.get("path_params", {}).get("model", LIVE)
    version = next((a["version"] for a in answers if "version" in a), asked.decider.version.name)
    header, tail = tensors.encode(sent, answers, model, version)
    if tail is None:
        return Response(header, media_type=bodies.JSON)
    length = {_HEADER_LENGTH: str(len(header))}
    return Response(header + tail, headers=length, media_type="application/octet-stream")
