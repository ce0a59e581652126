"""The Open Inference Protocol v2, over REST. It is another way of writing the same requests."""

from functools import partial
from typing import Annotated, NamedTuple

from fastapi import Depends
from starlette.requests import Request
from starlette.responses import Response

import loanscore
from loanscore.deciding.answers import Record
from loanscore.errors import quoted
from loanscore.names import suggestion
from loanscore.schema.fields import NumberField
from loanscore.schema.lists import ListSchema
from loanscore_app.api import bodies, input_tensors, output_tensors
from loanscore_app.api.asking import ModelChoice, decision_request, idempotency_key
from loanscore_app.api.audience import USUAL_BODY_NAME
from loanscore_app.api.call import Call, CurrentCall
from loanscore_app.api.replies import json_reply
from loanscore_app.api.routes import ANY_KEY, ANYONE, SCORE, Routes
from loanscore_app.api.tensors import OUTPUT_DATATYPES, InferenceRequest, read_request
from loanscore_app.api.transfers import SMALL_BODY
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.encodings import records_of
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.service.service import in_blocks

LIVE = "loanscore"
"""The name of whichever model is live."""
LIVE_INFER_PATH = f"/v2/models/{LIVE}/infer"
_MODEL_PATH = "/v2/models/{model}"
_VERSION_PATH = "/v2/models/{model}/versions/{version}"
_JSON_LENGTH_HEADER = "inference-header-content-length"
"""In a body that ends with binary tensors, this header gives the length of the JSON before them."""
_MOST_DIGITS_IN_A_LENGTH = 19
_CELLS_IN_AN_ARRAY = 2
_THE_LIVE_MODEL = ModelChoice()

routes = Routes("Open Inference Protocol", listed=False)


class _Body(NamedTuple):
    whole: bytes
    sent: InferenceRequest
    binary_tensors: bytes
    row_count: int

    def applications(self) -> list[object]:
        return input_tensors.decode(self.sent, self.binary_tensors, self.row_count)


async def _choice_in_path(request: Request) -> ModelChoice:
    model = request.path_params["model"]
    return ModelChoice(
        version=request.path_params.get("version"), model=None if model == LIVE else model
    )


_ChoiceInPath = Annotated[ModelChoice, Depends(_choice_in_path)]


@routes.get("/v2", ANYONE)
@routes.get("/v2/", ANYONE)
async def server() -> Response:
    return json_reply(
        {"name": LIVE, "version": loanscore.__version__, "extensions": ["binary_tensor_data"]}
    )


@routes.get("/v2/health/live", ANYONE)
async def alive() -> Response:
    return json_reply({"live": True})


@routes.get("/v2/health/ready", ANYONE)
def ready(call: CurrentCall) -> Response:
    call.check_ready()
    return json_reply({"name": LIVE, "live": True, "ready": True})


@routes.get(f"/v2/models/{LIVE}/ready", ANYONE)
def live_model_ready(call: CurrentCall) -> Response:
    """This is about one product's model, where the server is ready if any product is."""
    call.service.check_ready()
    return json_reply({"name": LIVE, "live": True, "ready": True})


@routes.get(f"{_MODEL_PATH}/ready", ANY_KEY)
@routes.get(f"{_VERSION_PATH}/ready", ANY_KEY)
async def model_ready(call: CurrentCall, choice: _ChoiceInPath) -> Response:
    # This raises unless the model can be loaded.
    await call.service.request_of(call.caller.name, choice.version, choice.model)
    return json_reply({"name": choice.model or LIVE, "ready": True})


@routes.get(_MODEL_PATH, ANY_KEY)
@routes.get(_VERSION_PATH, ANY_KEY)
async def metadata(call: CurrentCall, choice: _ChoiceInPath) -> Response:
    request = await call.service.request_of(call.caller.name, choice.version, choice.model)
    decider = request.decider
    schemas = [one.schema for one in request.deciders]
    input_datatypes = {
        field.name: "FP64" if isinstance(field, NumberField) else "BYTES"
        for schema in schemas
        for field in schema.sent_fields
    }
    lists = {one.name: one for schema in schemas for one in schema.lists}
    inputs = [*_describe_columns(input_datatypes), *map(_describe_list, lists.values())]
    return json_reply(
        {
            "name": choice.model or LIVE,
            "versions": [decider.version.name],
            "platform": LIVE,
            "inputs": inputs,
            "outputs": _describe_columns(OUTPUT_DATATYPES),
        }
    )


def _describe_columns(datatypes: dict[str, str]) -> list[dict[str, object]]:
    # In a shape, -1 stands for any number of rows.
    return [
        {"name": name, "datatype": datatype, "shape": [-1, 1]}
        for name, datatype in datatypes.items()
    ]


def _describe_list(schema: ListSchema) -> dict[str, object]:
    (column,) = _describe_columns({schema.name: "BYTES"})
    fields = f", each with {', '.join(schema.names)}" if schema.names else ""
    about = f"JSON text: an array of objects{fields}. Send [] if there are none."
    return column | {"parameters": {"description": about}}


@routes.post(LIVE_INFER_PATH, SCORE)
async def infer_with_live_model(call: CurrentCall) -> Response:
    return await infer(call, _THE_LIVE_MODEL)


@routes.post(f"{_MODEL_PATH}/infer", SCORE)
@routes.post(f"{_VERSION_PATH}/infer", SCORE)
async def infer(call: CurrentCall, choice: _ChoiceInPath) -> Response:
    """Answer one row as /predict would, and any other number as /predict/batch would."""
    asked = await decision_request(call, reasons_by_default=True, in_path=choice)
    model_name = choice.model or LIVE
    headers = call.head.headers

    # Only a small body that is not packed is parsed on the event loop, to see if it has one row.
    content = None
    stated_size = int(headers.get(b"content-length", 0))
    if 0 < stated_size <= SMALL_BODY:
        content = await call.transfer.read(SMALL_BODY)
        if not headers.get(b"content-encoding"):
            body = _parse(call, content)
            if body.row_count == 1:
                return await _infer_one(call, asked, model_name, body)

    work = partial(_infer_many, call, asked, model_name)
    return await bodies.work_as_a_batch(call, work, already_read=content)


async def _infer_one(call: Call, asked: DecisionRequest, model_name: str, body: _Body) -> Response:
    asked = _with_parameters(call, asked, body)
    (application,) = body.applications()
    trace = Trace(call.head.request_id, len(body.whole))
    with call.service.requests:
        answer = await call.service.decide(asked, application, trace, explain=False)
    return _reply(asked, model_name, body.sent, [answer])


def _infer_many(call: Call, asked: DecisionRequest, model_name: str, content: bytes) -> Response:
    body = _parse(call, content)
    asked = _with_parameters(call, asked, body)
    blocks = in_blocks(body.applications())
    trace = Trace(call.head.request_id, len(content))
    answered = call.service.decide_batch(asked, blocks, trace, refuse_all_bad=True)
    answers: list[Record] = [answer for part in answered.parts for answer in records_of(part)]
    return _reply(asked, model_name, body.sent, answers)


def _parse(call: Call, content: bytes) -> _Body:
    json_length = _json_length(call, content)
    json_text = content[:json_length]
    # Parsing takes many times the text's size, so the text is sized up from its punctuation first.
    limits = call.service.settings.batch_limits
    estimated_cells = max(json_text.count(b","), _CELLS_IN_AN_ARRAY * json_text.count(b"["))
    limits.check(USUAL_BODY_NAME, cells=estimated_cells)

    sent = read_request(bodies.parse_json(call.head, json_text))
    row_count = input_tensors.count_rows(sent)
    output_tensors.require_known_outputs(sent)
    limits.check(USUAL_BODY_NAME, rows=row_count, cells=row_count * len(sent.inputs))
    return _Body(
        whole=content, sent=sent, binary_tensors=content[json_length:], row_count=row_count
    )


def _json_length(call: Call, content: bytes) -> int:
    stated = call.head.headers.get(_JSON_LENGTH_HEADER.encode())
    if stated is None:
        return len(content)
    is_a_length = stated.isdigit() and len(stated) <= _MOST_DIGITS_IN_A_LENGTH
    if not is_a_length or int(stated) > len(content):
        raise MalformedRequest("Inference-Header-Content-Length is not a length within the body.")
    return int(stated)


def _with_parameters(call: Call, asked: DecisionRequest, body: _Body) -> DecisionRequest:
    """Add what the body asks for. It may give `trial` and `reasons`, just as the query may."""
    reasons_are_in_query = b"reasons=" in call.head.query_string
    reasons = asked.reasons if reasons_are_in_query else _gives_reasons_by_default(body)
    flags = {"trial": False, "reasons": reasons}
    for name, value in (body.sent.parameters or {}).items():
        if name in flags:
            if type(value) is not bool:
                raise MalformedRequest(f"The parameter {name} is true or false.")
            flags[name] = value
        elif hint := suggestion(name.lower(), flags):
            # Clients add parameters of their own, so only a likely misspelling is refused.
            raise MalformedRequest(f"There is no parameter {quoted(name)}{hint}.")
    return asked._replace(
        key=idempotency_key(call, body.whole),
        trial=asked.trial or flags["trial"],
        reasons=flags["reasons"],
    )


def _gives_reasons_by_default(body: _Body) -> bool:
    if body.sent.outputs:
        return any(output["name"] == "reasons" for output in body.sent.outputs)
    return body.row_count == 1


def _reply(
    asked: DecisionRequest, model_name: str, sent: InferenceRequest, answers: list[Record]
) -> Response:
    # A retry gets its first answers, which another version than today's may have given.
    versions = (answer["version"] for answer in answers if "version" in answer)
    version = next(versions, asked.decider.version.name)

    encoded = output_tensors.encode(sent, answers, model=model_name, version=version)
    if encoded.binary_tensors is None:
        return Response(encoded.json_text, media_type=bodies.JSON)
    return Response(
        encoded.json_text + encoded.binary_tensors,
        headers={_JSON_LENGTH_HEADER: str(len(encoded.json_text))},
        media_type="application/octet-stream",
    )
