"""The Open Inference Protocol's requests and datatypes.

A tensor is one column of a table. Its values are in the JSON or, in Triton's binary form, after it.
"""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from loanscore.config import validated
from loanscore.deciding.answers import FIELDS
from loanscore.errors import quoted
from loanscore_app.api.audience import USUAL_BODY_NAME
from loanscore_app.errors import MalformedRequest

NUMPY_TYPES = {
    "BOOL": "?",
    "FP16": "<f2",
    "FP32": "<f4",
    "FP64": "<f8",
    "INT8": "<i1",
    "INT16": "<i2",
    "INT32": "<i4",
    "INT64": "<i8",
    "UINT8": "<u1",
    "UINT16": "<u2",
    "UINT32": "<u4",
    "UINT64": "<u8",
}
"""NumPy's type for each datatype. The only other datatype is BYTES, which holds text."""
LENGTH_BYTES = 4
"""In the binary form, each text comes after its length, which is this many bytes, lowest first."""

_DATATYPE_OF_KIND = {float: "FP64", int: "INT64", bool: "BOOL"}
OUTPUT_DATATYPES = {
    name: _DATATYPE_OF_KIND.get(field.kind, "BYTES")
    for name, field in FIELDS.items()
    if field.when != "explained" or name == "reasons"
}
OUTPUT_DATATYPES["error"] = "BYTES"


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


def read_request(body: object) -> InferenceRequest:
    """Refuse an unknown key, so that a misplaced `trial` makes no real decision."""
    if isinstance(body, dict):
        unknown_keys = body.keys() - _REQUEST_KEYS
        if unknown_keys:
            raise MalformedRequest(
                f"The body has the unknown key {quoted(min(unknown_keys))}. It takes id, inputs, "
                "outputs and parameters. Put trial and reasons under parameters."
            )
    return validated(InferenceRequest, body, USUAL_BODY_NAME)
