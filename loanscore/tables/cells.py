"""One column of a table, with the views of it that parsing needs, each made once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array, Bools, Floats, Ints
from loanscore.values.numbers import LARGEST, is_blank

MOST_LABELS = 1000
LONG_NUMBER = 10**15
"""The first whole number with more digits than a workbook keeps. Floats lose them soon after."""


class Column:
    def __init__(self, cells: pa.ChunkedArray, stored_numbers: Bools | None = None) -> None:
        """`stored_numbers` marks the cells, among text, that the file itself held as numbers."""
        self.cells, self.stored_numbers = cells, stored_numbers
        self.typed = bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
        if self.typed and self.plain is None:  # It holds an infinity, which is read as a word.
            self.stored_numbers = np.ones(len(cells), bool)

    def forget(self) -> None:
        """Let go of the views that take as much memory as the column itself."""
        for view in ("distinct", "counts", "text", "_without_stored"):
            vars(self).pop(view, None)

    def take(self, rows: Array) -> "Column":
        stored_numbers = None if self.stored_numbers is None else self.stored_numbers[rows]
        return Column(self.cells.take(rows), stored_numbers)

    def only(self, rows: Bools) -> "Column":
        """The column as text, with gaps in the other rows."""
        return Column(self.text.take(pa.array(np.arange(len(rows)), mask=~rows)))

    @property
    def written_cells(self) -> "Column":
        """The cells that were written as text, and so in some notation."""
        return self if self.stored_numbers is None else self._without_stored

    @cached_property
    def _without_stored(self) -> "Column":
        return self.only(np.logical_not(self.stored_numbers))  # type: ignore[arg-type]

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """Whole numbers have no `.0` and no exponent."""
        text = pc.cast(self.cells, pa.string())
        if not pa.types.is_floating(self.cells.type):
            return text
        whole = pc.and_(
            pc.equal(pc.floor(self.cells), self.cells), pc.less(pc.abs(self.cells), 1e18)
        )
        digits = pc.cast(pc.cast(pc.if_else(whole, self.cells, None), pa.int64()), pa.string())
        return pc.if_else(pc.is_nan(self.cells), None, pc.coalesce(digits, text))

    @cached_property
    def plain(self) -> Floats | None:
        """The column as floats, if every cell is a plain number or a gap."""
        try:
            pc.cast(self.cells[:64], pa.float64(), safe=False)  # Arrow fails slowly on much text.
            numbers = pc.cast(self.cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        return None if (np.abs(numbers) >= LARGEST).any() else np.asarray(numbers)

    @property
    def has_points(self) -> bool:
        return bool(pc.any(pc.match_substring(self.cells, ".")).as_py())

    @cached_property
    def doubtful_points(self) -> Ints:
        """The rows of a plain column that are like `12.500`, whose point may group thousands."""
        rows = np.flatnonzero(edge_bytes(self.cells, -4) == ord("."))
        size = np.abs(np.asarray(self.plain)[rows])
        return np.asarray(rows[(size >= 1) & (size < 1000)])

    @cached_property
    def distinct(self) -> tuple[list[str | None], Ints]:
        """The distinct texts, with None for a gap, and each row's position among them."""
        encoded = pc.dictionary_encode(self.cells, null_encoding="encode").combine_chunks()
        texts = Column(pa.chunked_array([encoded.dictionary])).text.to_pylist()
        return [None if is_blank(text) else text for text in texts], encoded.indices.to_numpy()

    @cached_property
    def counts(self) -> dict[str, int]:
        """The rows that have each text."""
        texts, positions = self.distinct
        rows = np.bincount(positions, minlength=len(texts)).tolist()
        return {text: count for text, count in zip(texts, rows, strict=True) if text}


@dataclass(frozen=True)
class Labelled:
    """A column whose file stores numbers and shows something else: labels, dates or padded ids."""

    stored: Column
    shown: Column
    labels: dict[str, str]
    """What is shown for each stored number, for up to `MOST_LABELS` of them."""

    def take(self, rows: Array) -> "Labelled":
        return Labelled(self.stored.take(rows), self.shown.take(rows), self.labels)


def edge_bytes(texts: pa.ChunkedArray, place: int) -> Array:
    """Each text's byte at a place from its start, or if negative from its end; 0 if it has none.

    It reads Arrow's buffers directly, which is several times as fast as slicing the texts.
    """
    found = [np.empty(0, np.uint8)]
    for chunk in texts.chunks:
        _, offsets, data = chunk.buffers()
        if not len(chunk) or not data or not data.size:
            found.append(np.zeros(len(chunk), np.uint8))
            continue
        bounds = np.frombuffer(offsets, np.int32)[chunk.offset :][: len(chunk) + 1]
        places = (bounds[1:] if place < 0 else bounds[:-1]) + place
        long_enough = np.diff(bounds) >= (-place if place < 0 else place + 1)
        found.append(np.frombuffer(data, np.uint8).take(places, mode="clip") * long_enough)
    return np.concatenate(found)
