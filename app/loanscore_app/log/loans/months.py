"""A loan's rows of a tape, packed so that they are stored and read together."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from loanscore.arrays import Array, Floats, Ints
from loanscore.tape.histories import Histories, sum_up
from loanscore.tape.rows import Figures
from loanscore.tape.settings import TapeSettings

ROW = np.dtype(
    [
        *((name, "<f4") for name in ("day", "month_count", "booked_on")),
        *((name, "<f8") for name in ("amount", "rate", "term", "balance", "days_past_due", "loss")),
        ("status", "i1"),
        ("in_default", "?"),
        ("definition", "<u4"),
    ]
)
"""What one row says, and the `definition_of` a default under which it was read.

Logs hold these bytes, so the layout must never change.
"""
_STORED_MONTH = struct.Struct(f"<iq{ROW.itemsize}s")

Months = dict[int, tuple[int, bytes]]
"""For each period: the time at which its row was loaded, and the bytes of that `ROW`."""


def definition_of(settings: TapeSettings) -> int:
    """A checksum of `default_when`. It is never 0, and spaces do not change it."""
    return zlib.crc32("".join(settings.default_when.split()).encode()) or 1


def rows_of(figures: Figures, definition: int) -> Array:
    rows = np.zeros(len(figures), ROW)
    for field in fields(Figures):
        values = getattr(figures, field.name)
        # NaN has many forms, and rows that say the same must have the same bytes.
        rows[field.name] = np.where(np.isnan(values), np.nan, values)
    rows["definition"] = definition
    return rows


def packed(months: Months) -> bytes:
    return b"".join(_STORED_MONTH.pack(period, *months[period]) for period in sorted(months))


def unpacked(stored: bytes) -> Months:
    return {period: (at, row) for period, at, row in _STORED_MONTH.iter_unpack(stored)}


def restated(held: Months, rows: dict[int, bytes], at: int) -> Months:
    """The months after a load of these rows. A row that says nothing new keeps its time."""
    months = dict(held)
    for period, row in rows.items():
        loaded_at, old_row = held.get(period, (0, b""))
        if row != old_row:
            # A correction must be the later of the two, even if the clock has gone back.
            months[period] = max(at, loaded_at + 1), row
    return months


def merged(first: Months, second: Months) -> Months:
    """All the months of two copies of a loan. Of two rows for one month, the later load's stays."""
    in_both = first.keys() & second.keys()
    return first | second | {period: max(first[period], second[period]) for period in in_both}


def rows_in(months: Sequence[Months]) -> tuple[Ints, Array]:
    """Several loans' rows in the order of their loading, after the position of each row's loan."""
    loan = np.repeat(np.arange(len(months)), [len(own) for own in months])
    joined = b"".join(row for own in months for _, row in sorted(own.values()))
    return loan, np.frombuffer(joined, ROW)


def summed_up(loan: Ints, rows: Array, applied_on: Floats) -> Histories:
    """The histories of the loans whose rows `rows_in` has given."""
    columns = {field.name: rows[field.name] for field in fields(Figures)}
    for name in ("day", "month_count", "booked_on"):
        columns[name] = columns[name].astype(np.float64)
    return sum_up(loan, Figures(**columns), applied_on=applied_on)
