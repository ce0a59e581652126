"""The Open Inference Protocol's tensors, as JSON or in Triton's binary form, to rows and back."""

import json
import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, SkipValidation
from pydantic_core import to_json

from loanscore.deciding.decisions import FIELDS, Record
from loanscore.errors import quoted
from loanscore.names import suggestion
from loanscore_app.errors import MalformedRequest

_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{code}{size}"
    for name, code in (("INT", "i"), ("UINT", "u"))
    for size in (1, 2, 4, 8)
}
_KINDS = {float: "FP64", int: "INT64", bool: "BOOL"}
_ABSENT = {"FP64": math.nan, "INT64": 0, "BOOL": False, "BYTES": ""}
OUTPUTS = {
    name: _KINDS.get(field.kind, "BYTES")
    for name, field in FIELDS.items()
    if field.when != "explained" or name == "reasons"
} | {"error": "BYTES"}
"""The datatype of each."""


class Named(BaseModel):
    name: str
    parameters: dict[str, Any] | None = None

    def parameter(self, name: str, default: Any = None) -> Any:
        return (self.parameters or {}).get(name, default)


class Tensor(Named):
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=8)
    datatype: str
    data: SkipValidation[Any] = None


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = None
    inputs: list[Tensor] = Field(min_length=1)
    outputs: list[Named] | None = None


class Encoded(NamedTuple):
    header: bytes
    tail: bytes | None
    """The binary tensors, if any was asked for."""


def row_count(sent: InferenceRequest) -> int:
    """Whatever is wrong with the request's form is raised here, before anything is decided."""
    names, first = set[str](), sent.inputs[0]
    for tensor in sent.inputs:
        if math.prod(tensor.shape) != max(tensor.shape, default=1) * all(tensor.shape):
            raise _fault(tensor, f"has the shape {tensor.shape}. Send each column as [N] or [N, 1]")
        if math.prod(tensor.shape) != math.prod(first.shape):
            raise _fault(tensor, f"has another number of rows than {quoted(first.name)}")
        if tensor.name in names:
            raise _fault(tensor, "is given more than once")
        names.add(tensor.name)
    for output in sent.outputs or ():
        if output.name not in OUTPUTS:
            hint = suggestion(output.name, OUTPUTS)
            raise MalformedRequest(f"There is no output {quoted(output.name)}{hint}.")
    return math.prod(first.shape)


def decode(sent: InferenceRequest, tail: bytes) -> list[dict[str, Any]]:
    """One application for each row. NaN is a gap, since tensors have no other."""
    columns, start = {}, 0
    for tensor in sent.inputs:
        if tensor.datatype not in _TYPES and tensor.datatype != "BYTES":
            raise _fault(tensor, f"has the unknown datatype {quoted(tensor.datatype)}")
        if (size := tensor.parameter("binary_data_size")) is None:
            values = _flat(tensor.data) if isinstance(tensor.data, list) else []
        elif type(size) is int and 0 <= size <= len(tail) - start:
            values, start = _unpacked(tensor, tail[start : start + size]), start + size
        else:
            raise _fault(tensor, "has a binary_data_size that the body does not hold")
        if len(values) != math.prod(tensor.shape):
            raise _fault(tensor, f"has {len(values):,} values, and the shape {tensor.shape}")
        columns[tensor.name] = _as_sent(tensor, values)
    if start != len(tail):
        raise MalformedRequest("The body has more binary data than its inputs declare.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _fault(tensor: Tensor, fault: str) -> MalformedRequest:
    return MalformedRequest(f"The input {quoted(tensor.name)} {fault}.")


def _flat(data: list[Any]) -> list[Any]:
    while data and all(type(item) is list for item in data):
        data = [value for item in data for value in item]
    return data


def _unpacked(tensor: Tensor, packed: bytes) -> list[Any]:
    try:
        if tensor.datatype != "BYTES":
            return list(np.frombuffer(packed, _TYPES[tensor.datatype]).tolist())
        texts, at, most = list[str](), 0, math.prod(tensor.shape)
        while at < len(packed) and len(texts) < most:
            end = at + 4 + int.from_bytes(packed[at : at + 4], "little")
            texts.append(packed[at + 4 : end].decode())
            at = end
        if at == len(packed):
            return texts
    except ValueError:
        pass
    raise _fault(
        tensor, f"has binary data that is not {tensor.datatype} of its shape, or not UTF-8"
    )


def _as_sent(tensor: Tensor, values: list[Any]) -> list[Any]:
    if tensor.parameter("content_type") == "pd_json":
        try:
            values = list(map(json.loads, values))
        except (TypeError, ValueError, RecursionError):
            raise _fault(tensor, "is marked pd_json, and is not JSON") from None
    if tensor.datatype in ("FP16", "FP32"):
        narrow = np.dtype(_TYPES[tensor.datatype]).type
        values = [_as_typed(value, narrow) for value in values]
    # Clients write a gap among texts as Python prints it.
    return [None if value != value or value == "nan" else value for value in values]


def _as_typed(value: Any, narrow: Any) -> Any:
    """0.3, and not the 0.30000001192092896 of a narrow float, which lies past a split at 0.3."""
    if type(value) is float and value % 1 > 0 and abs(value) < float(np.finfo(narrow).max):
        return float(str(narrow(value))) if float(narrow(value)) == value else value
    return value


def encode(sent: InferenceRequest, answers: Sequence[Record], model: str, version: str) -> Encoded:
    """What an answer lacks is null, 0, false or empty text. Lists and objects are JSON text."""
    outputs, parts = [], []
    all_binary = (sent.parameters or {}).get("binary_data_output", False)
    wanted = [(o.name, o.parameter("binary_data", all_binary)) for o in sent.outputs or ()]
    for name, binary in wanted or [(name, all_binary) for name in OUTPUTS]:
        kind = OUTPUTS[name]
        absent = _ABSENT[kind]
        values = [absent if (value := a.get(name)) is None else value for a in answers]
        tensor: Record = {"name": name, "datatype": kind, "shape": [len(answers), 1]}
        if kind == "BYTES":
            values = [value if type(value) is str else to_json(value).decode() for value in values]
            tensor["parameters"] = {"content_type": "str"}
        if binary:
            parts.append(_packed(kind, values))
            tensor.setdefault("parameters", {})["binary_data_size"] = len(parts[-1])
        else:
            tensor["data"] = values
        outputs.append(tensor)
    reply = {"model_name": model, "model_version": version, "id": sent.id or "", "outputs": outputs}
    return Encoded(to_json(reply, inf_nan_mode="null"), b"".join(parts) if parts else None)


def _packed(kind: str, values: list[Any]) -> bytes:
    if kind != "BYTES":
        return np.array(values, _TYPES[kind]).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))
