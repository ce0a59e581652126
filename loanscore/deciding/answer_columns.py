"""Columns of answers that are worked out only in the form asked for: a list, or an Arrow array."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from loanscore.arrays import Array
from loanscore.deciding.screen import Caution, Screen


class LazyColumn:
    def tolist(self) -> list[Any]:
        raise NotImplementedError

    def arrow(self) -> pa.Array:
        raise NotImplementedError


class Labels(LazyColumn):
    """Each row's position among a few texts."""

    def __init__(self, labels: Sequence[str], positions: Array) -> None:
        self._labels, self._positions = labels, positions

    def tolist(self) -> list[str]:
        return [self._labels[at] for at in self._positions.tolist()]

    def arrow(self) -> pa.Array:
        return pa.array(self._labels).take(self._positions)


class Warnings(LazyColumn):
    """Rows share a few patterns of the screen's flags, so each pattern is worded once."""

    def __init__(self, screen: Screen, flags: Array) -> None:
        self._worded, self._flags = screen.warnings, flags

    def tolist(self) -> list[list[Caution]]:
        flags, width = self._flags.tobytes(), self._flags.shape[1]
        return [self._worded(flags[at : at + width]) for at in range(0, len(flags), width)]

    def arrow(self) -> pa.Array:
        rows, width = self._flags.shape
        patterns = pc.dictionary_encode(
            pa.Array.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(self._flags)])
        )
        texts = [to_json(self._worded(flags)) for flags in patterns.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(patterns.indices)
