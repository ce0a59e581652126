"""One column of a table, with the views of it that parsing needs, each made once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array, Bools, Floats, Ints
from loanscore.values.numbers import LARGEST, is_blank

MOST_LABELS = 1000
LARGEST_WHOLE_NUMBER = 1e18
"""A whole float below this is written out in full. It fits a 64-bit integer."""
_FIRST_CELLS = 64


class DistinctTexts(NamedTuple):
    texts: list[str | None]
    """Each text that a column holds, with None for a gap."""
    positions: Ints
    """For each row, the position of its text among `texts`."""


class Column:
    def __init__(self, cells: pa.ChunkedArray, stored_numbers: Bools | None = None) -> None:
        """`stored_numbers` marks the cells, among text, that the file itself held as numbers."""
        self.cells = cells
        self.typed = bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
        """Whether the cells are numbers, and not text."""
        self.stored_numbers = stored_numbers
        if self.typed and self.plain is None:
            # The column holds an infinity, which is read as a word, so it goes by way of its text.
            self.stored_numbers = np.ones(len(cells), bool)

    def forget(self) -> None:
        """Let go of the views that take as much memory as the column itself."""
        for view in ("distinct", "counts", "text", "_without_stored_numbers"):
            vars(self).pop(view, None)

    def take(self, rows: Array) -> "Column":
        stored_numbers = None if self.stored_numbers is None else self.stored_numbers[rows]
        return Column(self.cells.take(rows), stored_numbers)

    def only(self, is_kept: Bools) -> "Column":
        """The column as text, with gaps in the rows that are not kept."""
        rows_or_gaps = pa.array(np.arange(len(is_kept)), mask=~is_kept)
        return Column(self.text.take(rows_or_gaps))

    @property
    def written_cells(self) -> "Column":
        """The cells that were written as text, and so in some notation."""
        return self if self.stored_numbers is None else self._without_stored_numbers

    @cached_property
    def _without_stored_numbers(self) -> "Column":
        assert self.stored_numbers is not None
        return self.only(~self.stored_numbers)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as text, in which whole numbers have no `.0` and no exponent."""
        cells = self.cells
        text = pc.cast(cells, pa.string())
        if not pa.types.is_floating(cells.type):
            return text
        has_no_fraction = pc.equal(pc.floor(cells), cells)
        is_whole = pc.and_(has_no_fraction, pc.less(pc.abs(cells), LARGEST_WHOLE_NUMBER))
        whole_numbers = pc.cast(pc.if_else(is_whole, cells, None), pa.int64())
        text = pc.coalesce(pc.cast(whole_numbers, pa.string()), text)
        return pc.if_else(pc.is_nan(cells), None, text)

    @cached_property
    def plain(self) -> Floats | None:
        """The column as floats, if every cell is a plain number or a gap."""
        try:
            # Arrow fails slowly on much text, so a few cells are tried first.
            pc.cast(self.cells[:_FIRST_CELLS], pa.float64(), safe=False)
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
        has_three_places = edge_bytes(self.cells, -len(".500")) == ord(".")
        rows = np.flatnonzero(has_three_places)
        sizes = np.abs(np.asarray(self.plain)[rows])
        return np.asarray(rows[(sizes >= 1) & (sizes < 1000)])

    @cached_property
    def distinct(self) -> DistinctTexts:
        encoded = pc.dictionary_encode(self.cells, null_encoding="encode").combine_chunks()
        texts = Column(pa.chunked_array([encoded.dictionary])).text.to_pylist()
        return DistinctTexts(
            texts=[None if is_blank(text) else text for text in texts],
            positions=encoded.indices.to_numpy(),
        )

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each text."""
        texts, positions = self.distinct
        counts = np.bincount(positions, minlength=len(texts)).tolist()
        return {text: count for text, count in zip(texts, counts, strict=True) if text}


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

    This reads Arrow's buffers directly, which is several times as fast as slicing the texts.
    """
    found = [np.empty(0, np.uint8)]
    found += [_edge_bytes_of_chunk(chunk, place) for chunk in texts.chunks]
    return np.concatenate(found)


def _edge_bytes_of_chunk(texts: pa.StringArray, place: int) -> Array:
    _, offsets, data = texts.buffers()
    if not len(texts) or not data or not data.size:
        return np.zeros(len(texts), np.uint8)
    # All the texts lie end to end in `data`. Each runs from one bound to the next.
    bounds = np.frombuffer(offsets, np.int32)[texts.offset :][: len(texts) + 1]
    if place < 0:
        places = bounds[1:] + place
        is_long_enough = np.diff(bounds) >= -place
    else:
        places = bounds[:-1] + place
        is_long_enough = np.diff(bounds) > place
    return np.asarray(np.frombuffer(data, np.uint8).take(places, mode="clip") * is_long_enough)
