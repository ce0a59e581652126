"""Hold JSON values in Arrow columns, and give them back exactly: 5 stays 5, and 5.0 stays 5.0.

Values that are all of one plain type make a column of that type. Any others make a column of JSON
text, in which a null cell stands for a key that was absent.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json


class _Absent:
    pass


ABSENT = _Absent()
"""It stands in a column for an object that lacks the column's key."""
JSON_TEXT = pa.json_()
_NULL = type(None)
_PLAIN_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}
_FIRST_PRINTABLE = ord(" ")


class JsonColumn:
    """What many JSON objects have under one key."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    @cached_property
    def _types(self) -> set[type]:
        """The types of the values that are not null."""
        return set(map(type, self.values)) - {_NULL}

    @cached_property
    def plain(self) -> pa.Array | None:
        """The values as an array of their one plain type, or None if they have no such type."""
        if len(self._types) > 1 or not self._types <= _PLAIN_TYPES.keys():
            return None
        return self._converted(_PLAIN_TYPES[next(iter(self._types), str)])

    @property
    def numbers(self) -> pa.Array | None:
        """The values as floats, or None unless each is null or a number that a float can hold."""
        if self._types == {float}:
            return self.plain
        return self._converted(pa.float64()) if self._types <= {int, float} else None

    def _converted(self, arrow_type: pa.DataType) -> pa.Array | None:
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):
            return pa.array(self.values, arrow_type)
        return None

    def cells(self) -> pa.Array:
        """The column from which `values_of` gives the values back. JSON has null for infinity."""
        if self.plain is None:
            return self._texts().cast(JSON_TEXT)
        if self._types == {float} and not pc.all(pc.is_finite(self.plain)).as_py():
            return pc.if_else(pc.is_finite(self.plain), self.plain, None)
        return self.plain

    def _texts(self) -> pa.Array:
        if self._types <= _PLAIN_TYPES.keys():
            return _texts_of_plain_values(self.values)
        texts = [None if value is ABSENT else as_json(value) for value in self.values]
        return pa.array(texts, pa.string())


def as_json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")


def values_of(cells: pa.Array | pa.ChunkedArray) -> list[Any]:
    """The values of a column. A null cell gives None, even where it stands for an absent key."""
    if pa.types.is_struct(cells.type):
        return _objects_of(cells)
    values: list[Any] = cells.to_pylist()
    if cells.type != JSON_TEXT:
        return values
    return list(json.loads("[" + ",".join(text or "null" for text in values) + "]"))


def _objects_of(structs: pa.StructArray | pa.ChunkedArray) -> list[dict[str, Any] | None]:
    """The objects of a column of structs, without the keys that were absent."""
    objects: list[dict[str, Any] | None] = structs.to_pylist()
    for field, cells in zip(structs.type, structs.flatten(), strict=True):
        if field.type != JSON_TEXT:
            continue
        for members, value in zip(objects, values_of(cells), strict=True):
            if members is None:
                continue
            if members[field.name] is None:
                del members[field.name]
            else:
                members[field.name] = value
    return objects


def written_values(cells: pa.Array) -> list[pa.Array | str]:
    """The pieces that, once they are joined, are each cell's JSON. A null cell has a null piece."""
    if cells.type == JSON_TEXT:
        return [cells.storage]
    if cells.type == pa.string() and not _needs_escapes(cells):
        return ['"', cells, '"']
    texts = _texts_of_plain_values(cells.to_pylist())
    return [pc.if_else(cells.is_valid(), texts, None) if cells.null_count else texts]


def _needs_escapes(cells: pa.StringArray) -> bool:
    _, _, text = cells.buffers()
    characters = np.frombuffer(text or b"", np.uint8)
    is_special = (characters == ord('"')) | (characters == ord("\\"))
    return bool(is_special.any() or (characters < _FIRST_PRINTABLE).any())


def _texts_of_plain_values(values: Sequence[Any]) -> pa.Array:
    """Write them all in one call, each on its own line, and then cut the lines apart."""
    lines = to_json(values, indent=0, inf_nan_mode="null").removeprefix(b"[\n").removesuffix(b"\n]")
    return pc.split_pattern(pa.array([lines], pa.string()), ",\n").flatten()[: len(values)]
