"""Turn answers into the tensors of a reply."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from loanscore.deciding.answers import Record
from loanscore.errors import quoted
from loanscore.names import suggestion
from loanscore_app.api.tensors import LENGTH_BYTES, NUMPY_TYPES, OUTPUT_DATATYPES, InferenceRequest
from loanscore_app.errors import MalformedRequest

_NO_NUMBER = -(2**31)
"""Stands for a number that an answer lacks, since the protocol has no null. Even a 32-bit integer
or float holds it exactly. 0 and -1 would not do: a score or a limit can be either.
"""
_STAND_INS = {"FP64": float(_NO_NUMBER), "INT64": _NO_NUMBER, "BOOL": False, "BYTES": ""}


class Encoded(NamedTuple):
    json_text: bytes
    binary_tensors: bytes | None
    """It is None unless the request asked for an output in the binary form."""


def require_known_outputs(sent: InferenceRequest) -> None:
    for output in sent.outputs or ():
        name = output["name"]
        if name not in OUTPUT_DATATYPES:
            hint = suggestion(name, OUTPUT_DATATYPES)
            raise MalformedRequest(f"There is no output {quoted(name)}{hint}.")


def encode(
    sent: InferenceRequest, answers: Sequence[Record], *, model: str, version: str
) -> Encoded:
    """Write the answers as one tensor for each output. Lists and objects become JSON text."""
    shape = (len(answers), 1)
    tensors = []
    binary_parts = []
    for name, is_binary in _wanted_outputs(sent):
        datatype = OUTPUT_DATATYPES[name]
        values = []
        for answer in answers:
            value: Any = answer.get(name)
            if value is None or (datatype == "FP64" and not math.isfinite(value)):
                value = _stand_in(name, is_binary=is_binary)
            elif datatype == "BYTES" and type(value) is not str:
                value = to_json(value).decode()
            values.append(value)

        tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
        if datatype == "BYTES":
            tensor["parameters"] = {"content_type": "str"}
        if is_binary:
            packed = _packed(datatype, values)
            binary_parts.append(packed)
            tensor.setdefault("parameters", {})["binary_data_size"] = len(packed)
        else:
            tensor["data"] = values
        tensors.append(tensor)

    reply = {"model_name": model, "model_version": version, "id": sent.id or "", "outputs": tensors}
    binary_tensors = b"".join(binary_parts) if binary_parts else None
    return Encoded(to_json(reply), binary_tensors)


def _wanted_outputs(sent: InferenceRequest) -> list[tuple[str, bool]]:
    """Give each output's name, and whether it is wanted in the binary form."""
    binary_by_default = (sent.parameters or {}).get("binary_data_output", False)
    if not sent.outputs:
        return [(name, binary_by_default) for name in OUTPUT_DATATYPES]
    wanted = []
    for output in sent.outputs:
        parameters = output.get("parameters") or {}
        wanted.append((output["name"], parameters.get("binary_data", binary_by_default)))
    return wanted


def _stand_in(output: str, *, is_binary: bool) -> object:
    """Give what a tensor holds for an answer that lacks this output."""
    datatype = OUTPUT_DATATYPES[output]
    if is_binary and datatype == "FP64":
        return math.nan
    if output == "probability":
        # It is positive, so that a caller's own cutoff never approves a row that was not scored.
        return float(-_NO_NUMBER)
    return _STAND_INS[datatype]


def _packed(datatype: str, values: list[Any]) -> bytes:
    if datatype != "BYTES":
        return np.array(values, NUMPY_TYPES[datatype]).tobytes()
    texts = map(str.encode, values)
    return b"".join(len(text).to_bytes(LENGTH_BYTES, "little") + text for text in texts)
