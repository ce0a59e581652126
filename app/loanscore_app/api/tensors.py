"""The Open Inference Protocol's tensors, as JSON or in Triton's binary form, to rows and back."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Annotated, Any, NamedTuple, NotRequired

import numpy as np
from pydantic import BaseModel, Field
from pydantic_core import to_json
from typing_extensions import TypedDict

from loanscore.config import validated
from loanscore.deciding.decisions import FIELDS, Record
from loanscore.errors import InvalidApplication, quoted
from loanscore.json_text import parse_json
from loanscore.names import suggestion
from loanscore_app.errors import MalformedRequest

_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{code}{size}"
    for name, code in (("INT", "i"), ("UINT", "u"))
    for size in (1, 2, 4, 8)
}
_KINDS = {float: "FP64", int: "INT64", bool: "BOOL"}
_NO_NUMBER = -(2**31)
"""Stands for a number that an answer lacks, since the protocol has no null. Even a 32-bit integer
or float holds it exactly. 0 and -1 would not do: a score or a limit can be either.
"""
_ABSENT = {"FP64": float(_NO_NUMBER), "INT64": _NO_NUMBER, "BOOL": False, "BYTES": ""}
OUTPUTS = {
    name: _KINDS.get(field.kind, "BYTES")
    for name, field in FIELDS.items()
    if field.when != "explained" or name == "reasons"
} | {"error": "BYTES"}
"""The datatype of each."""


class Named(TypedDict):
    name: str
    parameters: NotRequired[dict[str, Any] | None]


class Tensor(Named):
    shape: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=8)]
    datatype: str
    data: NotRequired[Any]


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = None
    inputs: list[Tensor] = Field(min_length=1)
    outputs: list[Named] | None = None
    model_name: str | None = None
    """It is no part of the protocol, but KServe's client sends it. The path chooses the model."""


_REQUEST_KEYS = frozenset(InferenceRequest.model_fields)


class Encoded(NamedTuple):
    header: bytes
    tail: bytes | None
    """The binary tensors, if any was asked for."""


def read_request(body: object) -> InferenceRequest:
    """Refuse an unknown key, so that a misplaced `trial` makes no real decision."""
    if isinstance(body, dict) and (unknown := body.keys() - _REQUEST_KEYS):
        raise MalformedRequest(
            f"The body has the unknown key {quoted(min(unknown))}. It takes id, inputs, outputs "
            "and parameters. Put trial and reasons under parameters."
        )
    return validated(InferenceRequest, body, "The body")


def row_count(sent: InferenceRequest) -> int:
    """Whatever is wrong with the request's form is raised here, before anything is decided."""
    names, first = set[str](), sent.inputs[0]
    rows, checked = math.prod(first["shape"]), None
    for tensor in sent.inputs:
        if (shape := tensor["shape"]) != checked:
            if math.prod(shape) != max(shape, default=1) * all(shape):
                raise _fault(tensor, f"has the shape {shape}. Send each column as [N] or [N, 1]")
            if math.prod(shape) != rows:
                raise _fault(tensor, f"has another number of rows than {quoted(first['name'])}")
            checked = shape
        if tensor["name"] in names:
            raise _fault(tensor, "is given more than once")
        names.add(tensor["name"])
    for output in sent.outputs or ():
        if (name := output["name"]) not in OUTPUTS:
            raise MalformedRequest(f"There is no output {quoted(name)}{suggestion(name, OUTPUTS)}.")
    return rows


def decode(sent: InferenceRequest, tail: bytes, rows: int) -> list[object]:
    """Give each row as an application, or as the error that says why it cannot be read.

    NaN is a gap, since tensors have no other.
    """
    columns, start = {}, 0
    faults: dict[int, dict[str, str]] = {}
    for tensor in sent.inputs:
        kind, parameters = tensor["datatype"], tensor.get("parameters") or {}
        if kind not in _TYPES and kind != "BYTES":
            raise _fault(tensor, f"has the unknown datatype {quoted(kind)}")
        if (size := parameters.get("binary_data_size")) is None:
            values = data if type(data := tensor.get("data")) is list else []
            while values and type(values[0]) is list and all(type(v) is list for v in values):
                values = [value for inner in values for value in inner]
        elif type(size) is int and 0 <= size <= len(tail) - start:
            values, start = _unpacked(tensor, tail[start : start + size], rows), start + size
        else:
            raise _fault(tensor, "has a binary_data_size that the body does not hold")
        if len(values) != rows:
            raise _fault(tensor, f"has {len(values):,} values, and the shape {tensor['shape']}")
        if parameters.get("content_type") == "pd_json":
            values, unreadable = _from_json(tensor, values)
            for row, fault in unreadable.items():
                faults.setdefault(row, {})[tensor["name"]] = fault
        if kind in ("FP16", "FP32"):
            values = list(map(partial(_as_typed, np.dtype(_TYPES[kind]).type), values))
        columns[tensor["name"]] = values
    if start != len(tail):
        raise MalformedRequest("The body has more binary data than its inputs declare.")
    # Clients write a gap among texts as Python prints it.
    applications: list[object] = [
        {name: None if v != v or v == "nan" else v for name, v in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]
    for row, by_input in faults.items():
        applications[row] = InvalidApplication(by_input)
    return applications


def _fault(tensor: Tensor, fault: str) -> MalformedRequest:
    return MalformedRequest(f"The input {quoted(tensor['name'])} {fault}.")


def _unpacked(tensor: Tensor, packed: bytes, rows: int) -> list[Any]:
    kind = tensor["datatype"]
    try:
        if kind != "BYTES":
            return list(np.frombuffer(packed, _TYPES[kind]).tolist())
        texts, at = list[str](), 0
        while at < len(packed) and len(texts) < rows:
            end = at + 4 + int.from_bytes(packed[at : at + 4], "little")
            texts.append(packed[at + 4 : end].decode())
            at = end
        if at == len(packed):
            return texts
    except ValueError:
        pass
    raise _fault(tensor, f"has binary data that is not {kind} of its shape, or not UTF-8")


def _from_json(tensor: Tensor, texts: list[Any]) -> tuple[list[Any], dict[int, str]]:
    """Give the value of each JSON text, and by row the faults of the texts that have none.

    The parser is that of every other body. Python's own lets through what the log cannot store,
    such as half of a surrogate pair.
    """
    values, faults = [], {}
    for row, text in enumerate(texts):
        if type(text) is not str:
            raise _fault(tensor, "is marked pd_json, and does not hold text")
        try:
            values.append(parse_json(text.encode()))
        except ValueError as error:
            values.append(None)
            faults[row] = f"is marked pd_json, and is not JSON of whole characters ({error})"
    return values, faults


def _as_typed(narrow: Any, value: Any) -> Any:
    """0.3, and not the 0.30000001192092896 of a narrow float, which lies past a split at 0.3."""
    if type(value) is float and value % 1 > 0 and abs(value) < float(np.finfo(narrow).max):
        return float(str(narrow(value))) if float(narrow(value)) == value else value
    return value


def encode(sent: InferenceRequest, answers: Sequence[Record], model: str, version: str) -> Encoded:
    """Write the answers as one tensor for each output. Lists and objects become JSON text."""
    outputs, parts, shape = [], [], (len(answers), 1)
    all_binary = (sent.parameters or {}).get("binary_data_output", False)
    wanted = [
        (output["name"], (output.get("parameters") or {}).get("binary_data", all_binary))
        for output in sent.outputs or ()
    ]
    for name, binary in wanted or zip(OUTPUTS, repeat(all_binary)):
        kind, values = OUTPUTS[name], []
        for answer in answers:
            value = answer.get(name)
            if value is None or (kind == "FP64" and not math.isfinite(value)):
                value = _stand_in(name, binary=binary)
            elif kind == "BYTES" and type(value) is not str:
                value = to_json(value).decode()
            values.append(value)
        tensor: Record = {"name": name, "datatype": kind, "shape": shape}
        if kind == "BYTES":
            tensor["parameters"] = {"content_type": "str"}
        if binary:
            parts.append(_packed(kind, values))
            tensor.setdefault("parameters", {})["binary_data_size"] = len(parts[-1])
        else:
            tensor["data"] = values
        outputs.append(tensor)
    reply = {"model_name": model, "model_version": version, "id": sent.id or "", "outputs": outputs}
    return Encoded(to_json(reply), b"".join(parts) if parts else None)


def _stand_in(output: str, *, binary: bool) -> object:
    """Give what a tensor holds for an answer that lacks this output."""
    kind = OUTPUTS[output]
    if binary and kind == "FP64":
        return math.nan
    if output == "probability":
        # It is positive, so that a caller's own cutoff never approves a row that was not scored.
        return float(-_NO_NUMBER)
    return _ABSENT[kind]


def _packed(kind: str, values: list[Any]) -> bytes:
    if kind != "BYTES":
        return np.array(values, _TYPES[kind]).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))
