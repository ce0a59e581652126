"""Columns of answers that are worked out only in the form asked for: a list, or an Arrow array."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from loanscore.arrays import Array, Floats


class LazyColumn:
    def tolist(self) -> list[Any]:
        raise NotImplementedError

    def arrow(self) -> pa.Array:
        raise NotImplementedError


class Labels(LazyColumn):
    """Each row's position among a few texts."""

    def __init__(self, labels: Sequence[str | None], positions: Array) -> None:
        self._labels, self._positions = labels, positions

    def tolist(self) -> list[str | None]:
        return [self._labels[at] for at in self._positions.tolist()]

    def arrow(self) -> pa.Array:
        return pa.array(self._labels).take(self._positions)


class Figures(LazyColumn):
    """Numbers, of which those that are not finite do not apply."""

    def __init__(self, values: Floats) -> None:
        self._values = values

    def tolist(self) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self._values.tolist()]

    def arrow(self) -> pa.Array:
        return pa.array(self._values, mask=~np.isfinite(self._values))


class Patterns(LazyColumn):
    """Rows share a few patterns of flags, so each pattern is worded once."""

    def __init__(self, worded: Callable[[bytes], list[Any] | None], flags: Array) -> None:
        self._worded, self._flags = worded, flags

    def tolist(self) -> list[list[Any] | None]:
        flags, width = self._flags.tobytes(), self._flags.shape[1]
        return [self._worded(flags[at : at + width]) for at in range(0, len(flags), width)]

    def arrow(self) -> pa.Array:
        rows, width = self._flags.shape
        patterns = pc.dictionary_encode(
            pa.Array.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(self._flags)])
        )
        lists = map(self._worded, patterns.dictionary.to_pylist())
        texts = [None if listed is None else to_json(listed) for listed in lists]
        return pa.array(texts, pa.string()).take(patterns.indices)
