"""Turn a request's tensors into applications."""

import math
from typing import Any

import numpy as np

from loanscore.errors import InvalidApplication, quoted
from loanscore.json_text import parse_json
from loanscore_app.api.tensors import LENGTH_BYTES, NUMPY_TYPES, InferenceRequest, Tensor
from loanscore_app.errors import MalformedRequest

_NARROW_FLOATS = {"FP16": np.float16, "FP32": np.float32}


def count_rows(sent: InferenceRequest) -> int:
    """Give the number of rows, after checking that the inputs are the columns of one table."""
    first = sent.inputs[0]
    row_count = math.prod(first["shape"])
    sound_shape = None
    names = set()
    for tensor in sent.inputs:
        shape = tensor["shape"]
        # Most tensors have the shape of the one before, and need no second check.
        if shape != sound_shape:
            if not _is_one_column(shape):
                raise _fault(tensor, f"has the shape {shape}. Send each column as [N] or [N, 1]")
            if math.prod(shape) != row_count:
                raise _fault(tensor, f"has another number of rows than {quoted(first['name'])}")
            sound_shape = shape
        if tensor["name"] in names:
            raise _fault(tensor, "is given more than once")
        names.add(tensor["name"])
    return row_count


def _is_one_column(shape: list[int]) -> bool:
    """Say whether a tensor is empty, or has at most one side that is longer than 1."""
    size = math.prod(shape)
    return size == 0 or size == max(shape, default=1)


def decode(sent: InferenceRequest, binary_tensors: bytes, row_count: int) -> list[object]:
    """Give each row as an application, or as the error that says why it cannot be read."""
    columns = {}
    faults_by_row: dict[int, dict[str, str]] = {}
    bytes_used = 0
    for tensor in sent.inputs:
        datatype = tensor["datatype"]
        if datatype not in NUMPY_TYPES and datatype != "BYTES":
            raise _fault(tensor, f"has the unknown datatype {quoted(datatype)}")

        parameters = tensor.get("parameters") or {}
        size = parameters.get("binary_data_size")
        if size is None:
            values = _flattened(tensor.get("data"))
        elif type(size) is int and 0 <= size <= len(binary_tensors) - bytes_used:
            values = _unpacked(tensor, binary_tensors[bytes_used : bytes_used + size], row_count)
            bytes_used += size
        else:
            raise _fault(tensor, "has a binary_data_size that the body does not hold")
        if len(values) != row_count:
            raise _fault(tensor, f"has {len(values):,} values, and the shape {tensor['shape']}")

        if parameters.get("content_type") == "pd_json":
            values, faults = _parse_json_texts(tensor, values)
            for row, fault in faults.items():
                faults_by_row.setdefault(row, {})[tensor["name"]] = fault
        if narrow_float := _NARROW_FLOATS.get(datatype):
            values = [_as_written(value, narrow_float) for value in values]
        columns[tensor["name"]] = values

    if bytes_used != len(binary_tensors):
        raise MalformedRequest("The body has more binary data than its inputs declare.")
    applications = _as_rows(columns)
    for row, faults_by_input in faults_by_row.items():
        applications[row] = InvalidApplication(faults_by_input)
    return applications


def _as_rows(columns: dict[str, list[Any]]) -> list[object]:
    """Turn columns into rows, with None for each gap.

    Tensors have no null, so a gap is NaN, the one value that differs from itself. Among texts,
    clients write it as Python prints it.
    """
    return [
        {
            name: None if value != value or value == "nan" else value
            for name, value in zip(columns, row, strict=True)
        }
        for row in zip(*columns.values(), strict=True)
    ]


def _fault(tensor: Tensor, fault: str) -> MalformedRequest:
    return MalformedRequest(f"The input {quoted(tensor['name'])} {fault}.")


def _flattened(data: Any) -> list[Any]:
    """Give a JSON tensor's values, which a client may or may not nest by the tensor's shape."""
    values: list[Any] = data if type(data) is list else []
    # Testing the first item by itself spares a flat list the cost of a generator.
    while values and type(values[0]) is list and all(type(item) is list for item in values):
        values = [value for inner in values for value in inner]
    return values


def _unpacked(tensor: Tensor, packed: bytes, row_count: int) -> list[Any]:
    datatype = tensor["datatype"]
    try:
        if datatype == "BYTES":
            return _unpacked_texts(packed, row_count)
        return list(np.frombuffer(packed, NUMPY_TYPES[datatype]).tolist())
    except ValueError:
        fault = f"has binary data that is not {datatype} of its shape, or not UTF-8"
        raise _fault(tensor, fault) from None


def _unpacked_texts(packed: bytes, row_count: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while end < len(packed) and len(texts) < row_count:
        start = end + LENGTH_BYTES
        length = int.from_bytes(packed[end:start], "little")
        end = start + length
        texts.append(packed[start:end].decode())
    if end != len(packed):
        raise ValueError("The texts do not end where the data does.")
    return texts


def _parse_json_texts(tensor: Tensor, texts: list[Any]) -> tuple[list[Any], dict[int, str]]:
    """Give the value of each JSON text, and by row the faults of the texts that have none.

    The parser is that of every other body. Python's own lets through what the log cannot store,
    such as half of a surrogate pair.
    """
    values = []
    faults = {}
    for row, text in enumerate(texts):
        if type(text) is not str:
            raise _fault(tensor, "is marked pd_json, and does not hold text")
        try:
            values.append(parse_json(text.encode()))
        except ValueError as error:
            values.append(None)
            faults[row] = f"is marked pd_json, and is not JSON of whole characters ({error})"
    return values, faults


def _as_written(value: Any, narrow_float: Any) -> Any:
    """Give the number that a person wrote, before a narrow float added digits to it.

    As FP32, 0.3 arrives as 0.30000001192092896, which lies past a split at 0.3.
    """
    has_a_fraction = type(value) is float and value % 1 > 0
    if not has_a_fraction or abs(value) >= float(np.finfo(narrow_float).max):
        return value
    narrowed = narrow_float(value)
    if float(narrowed) != value:
        # The value never was a narrow float, whatever its tensor says.
        return value
    return float(str(narrowed))
