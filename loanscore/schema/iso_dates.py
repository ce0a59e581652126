"""Read many dates at once, where they are written as programs write them.

That is `2024-01-31`, or with a time, `2024-01-31T09:30:15.250+01:00`. Such a date needs no other
cell to be understood, and in a long list nearly every one is different.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Floats, Ints, kernel

_DAY_ENDS = len("2024-01-31")
_MINUTE_ENDS = len("2024-01-31T09:30")
_SECOND_ENDS = len("2024-01-31T09:30:15")
_FRACTION_ENDS = len("2024-01-31T09:30:15.123456789")
_ZONE_LENGTH = len("+01:00")
_SHORT_ZONE_LENGTH = len("+0100")
_ZERO, _NINE, _PLUS, _DASH, _COLON, _POINT, _SPACE, _T, _Z = b"09+-:. TZ"
_NO_NUMBER = 10_000
"""It stands for two characters that are not both digits. No part of a date is so large."""

_FIRST_YEAR, _LAST_YEAR = 1971, 2199
"""No day of these years is one that databases write in the place of no date."""
_MONTHS = np.arange(f"{_FIRST_YEAR}-01", f"{_LAST_YEAR + 1}-02", dtype="datetime64[M]")
_FIRST_DAYS = _MONTHS.astype("datetime64[D]").astype(np.int64)
"""The day on which each month of those years begins."""


def iso_cells(cells: pa.ChunkedArray) -> Floats:
    """For each text, its day and the two figures of `read_clock`, in the shape (3, texts).

    The day is NaN for a gap, a placeholder, and a text that is written in any other way.
    """
    figures = np.empty((3, len(cells)))
    start = 0
    for chunk in cells.chunks:
        chunk = chunk.fill_null("") if chunk.null_count else chunk
        _, offsets, text = chunk.buffers()
        bounds = np.frombuffer(offsets or b"", np.int32)[chunk.offset :][: len(chunk) + 1]
        characters = np.frombuffer(memoryview(text or b"").toreadonly(), np.uint8)
        _read(characters, bounds.astype(np.int64), figures, start)
        start += len(chunk)
    return figures


def iso_texts(texts: Sequence[str]) -> Floats:
    """The same for Python's texts."""
    figures = np.empty((3, len(texts)))
    characters = np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8)
    bounds = np.fromiter(map(len, ["", *texts]), np.int64, len(texts) + 1).cumsum()
    _read(characters, bounds, figures, 0)
    return figures


@kernel
def _read(characters: Array, bounds: Ints, figures: Floats, first_column: int) -> None:
    """The texts lie end to end in `characters`. Each fills one column of `figures`."""
    for at in range(len(bounds) - 1):
        text = characters[bounds[at] : bounds[at + 1]]
        day = _day(text) if len(text) >= _DAY_ENDS else np.nan
        seconds, offset = 0.0, np.nan
        if len(text) > _DAY_ENDS:
            seconds, offset = _clock(text)
        column = first_column + at
        figures[0, column] = np.nan if np.isnan(seconds) else day
        # Midnight is how programs write a bare day, so it is no time.
        figures[1, column] = seconds if seconds else np.nan
        figures[2, column] = offset if seconds else np.nan


@kernel
def _day(text: Array) -> float:
    """The days since 1970, or NaN if the text does not begin with a day of the calendar."""
    year = 100 * _two_digits(text, 0) + _two_digits(text, 2)
    month, day = _two_digits(text, 5), _two_digits(text, 8)
    has_dashes = text[4] == _DASH and text[7] == _DASH
    if not (has_dashes and _FIRST_YEAR <= year <= _LAST_YEAR and 1 <= month <= 12):
        return np.nan
    place = 12 * (year - _FIRST_YEAR) + month - 1
    days = _FIRST_DAYS[place] + day - 1
    return float(days) if _FIRST_DAYS[place] <= days < _FIRST_DAYS[place + 1] else np.nan


@kernel
def _clock(text: Array) -> tuple[float, float]:
    """The seconds since midnight and the zone's offset. The first is NaN if there is no time."""
    if len(text) < _MINUTE_ENDS or text[_DAY_ENDS] not in (_T, _SPACE) or text[13] != _COLON:
        return np.nan, np.nan
    hour, minute, second = _two_digits(text, 11), _two_digits(text, 14), 0
    end = _MINUTE_ENDS
    if len(text) >= _SECOND_ENDS and text[end] == _COLON:
        second = _two_digits(text, end + 1)
        end = _SECOND_ENDS
        if len(text) > end + 1 and text[end] == _POINT and _ZERO <= text[end + 1] <= _NINE:
            end += 1
            while end < min(len(text), _FRACTION_ENDS) and _ZERO <= text[end] <= _NINE:
                end += 1
    has_a_zone = end < len(text)
    offset = _offset(text[end:]) if has_a_zone else np.nan
    if hour > 23 or minute > 59 or second > 59 or (has_a_zone and np.isnan(offset)):
        return np.nan, np.nan
    return float(3600 * hour + 60 * minute + second), offset


@kernel
def _offset(zone: Array) -> float:
    """The seconds by which `Z`, `+01:00` or `+0100` is ahead of UTC. Anything else gives NaN."""
    if len(zone) == 1 and zone[0] == _Z:
        return 0.0
    has_a_colon = len(zone) == _ZONE_LENGTH and zone[3] == _COLON
    if zone[0] not in (_PLUS, _DASH) or not (has_a_colon or len(zone) == _SHORT_ZONE_LENGTH):
        return np.nan
    hours, minutes = _two_digits(zone, 1), _two_digits(zone, len(zone) - 2)
    if hours > 23 or minutes > 59:
        return np.nan
    seconds = 3600 * hours + 60 * minutes
    return float(seconds if zone[0] == _PLUS else -seconds)


@kernel
def _two_digits(text: Array, place: int) -> int:
    tens, ones = int(text[place]) - _ZERO, int(text[place + 1]) - _ZERO
    return 10 * tens + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else _NO_NUMBER
