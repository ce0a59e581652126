"""Columns of answers that are worked out only in the form asked for: a list, or an Arrow array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from loanscore.arrays import Array, Floats


class LazyColumn(ABC):
    """One field of many answers. A value of None means that the answer lacks the field."""

    @abstractmethod
    def tolist(self) -> list[Any]:
        """The values, for JSON."""

    @abstractmethod
    def arrow(self) -> pa.Array:
        """The values, for a table."""

    @abstractmethod
    def take(self, rows: Array) -> "LazyColumn":
        """The column of only these rows."""


class Labels(LazyColumn):
    """Each row has one of a few texts, which is given by its position."""

    def __init__(self, labels: Sequence[str | None], positions: Array) -> None:
        self._labels = labels
        self._positions = positions

    def tolist(self) -> list[str | None]:
        return [self._labels[position] for position in self._positions.tolist()]

    def arrow(self) -> pa.Array:
        return pa.array(self._labels).take(self._positions)

    def take(self, rows: Array) -> "Labels":
        return Labels(self._labels, self._positions[rows])


class Figures(LazyColumn):
    """Numbers. One that is not finite does not apply to its row."""

    def __init__(self, values: Floats) -> None:
        self._values = values

    def tolist(self) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self._values.tolist()]

    def arrow(self) -> pa.Array:
        return pa.array(self._values, mask=~np.isfinite(self._values))

    def take(self, rows: Array) -> "Figures":
        return Figures(self._values[rows])


class Patterns(LazyColumn):
    """Lists, such as warnings, that follow from a row of bytes.

    Many rows have the same bytes, so each distinct pattern need be put into words only once.
    """

    def __init__(self, worded: Callable[[bytes], list[Any] | None], patterns: Array) -> None:
        """`patterns` is a matrix of bytes, and `worded` gives the list for one of its rows."""
        self._worded = worded
        self._patterns = patterns

    def tolist(self) -> list[list[Any] | None]:
        joined = self._patterns.tobytes()
        width = self._patterns.shape[1]
        starts = range(0, len(joined), width)
        return [self._worded(joined[start : start + width]) for start in starts]

    def arrow(self) -> pa.Array:
        """Tables have no lists, so each is given as JSON text."""
        row_count, width = self._patterns.shape
        buffers = [None, pa.py_buffer(self._patterns)]
        distinct = pc.dictionary_encode(pa.Array.from_buffers(pa.binary(width), row_count, buffers))
        lists = [self._worded(pattern) for pattern in distinct.dictionary.to_pylist()]
        texts = [None if listed is None else to_json(listed) for listed in lists]
        return pa.array(texts, pa.string()).take(distinct.indices)

    def take(self, rows: Array) -> "Patterns":
        return Patterns(self._worded, self._patterns[rows])
