"""The time of day in a date. A `DateField` reads only the day, but a list needs both."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Floats
from loanscore.names import match_names
from loanscore.schema.fields import DateField
from loanscore.schema.labelled import column_for
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import CLOCK_PATTERN, read_clock, split_clock

_CLOCK_AT_THE_END = rf"(?i){CLOCK_PATTERN}\s*$"
_PART_OF_A_SECOND = r"[.,]\d+"


def clock_of(sent: object) -> tuple[float, float]:
    """The two figures of `read_clock`, for a date as it was sent."""
    _, clock = split_clock(str(sent))
    return clock


def clocks_of(column: Column) -> tuple[Column, Floats]:
    """A column of dates without their times of day, and the two figures of each time.

    With its time, nearly every cell is different. Apart, the days are few and so are the times, and
    each is read only once.
    """
    if column.typed or not pc.any(pc.match_substring(column.cells, ":")).as_py():
        return column, np.full((len(column.cells), 2), np.nan)
    days, times = zip(*map(_split, column.text.chunks), strict=True)
    whole_seconds = pa.chunked_array(times)
    if any(pc.any(pc.match_substring(whole_seconds, mark)).as_py() for mark in ".,"):
        whole_seconds = pc.replace_substring_regex(whole_seconds, _PART_OF_A_SECOND, "")
    distinct = pc.dictionary_encode(whole_seconds).combine_chunks()
    clocks = np.array([read_clock(text) for text in distinct.dictionary.to_pylist()], np.float64)
    return Column(pa.chunked_array(days)), clocks[distinct.indices.to_numpy()]


def clocks_in(sheet: Sheet, date: str | None) -> Floats:
    """Each row's time of day in a column of dates. With no such column, they are all gaps."""
    if not date:
        return np.full((len(sheet), 2), np.nan)
    heading = match_names([date], sheet.table.column_names)[date]
    _, clocks = clocks_of(column_for(DateField(name=date), sheet, heading))
    return clocks


def _split(cells: pa.StringArray) -> tuple[pa.Array, pa.Array]:
    """Each cell's day, and its time. A gap gives two empty texts.

    Arrow holds texts end to end, with a bound between each two. One more bound within each text
    splits them all, several times as fast as a pattern with groups would.
    """
    cells = pc.fill_null(cells, "")
    _, offsets, text = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    places = pc.find_substring_regex(cells, _CLOCK_AT_THE_END).to_numpy()
    finer_bounds = bounds.repeat(2)[:-1]
    finer_bounds[1::2] = np.where(places < 0, bounds[1:], bounds[:-1] + places)
    parts = pa.Array.from_buffers(
        pa.string(), 2 * len(cells), [None, pa.py_buffer(finer_bounds), text]
    )
    return parts[::2], parts[1::2]
