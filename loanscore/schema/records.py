"""A list's records once they are parsed, and the choice of those that an application could know.

Records come in JSON or in a file of their own. Either way they become `ParsedRecords`, from which
`known_records` alone decides what is left out.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, Ints, across_cores, kernel
from loanscore.schema.fields import DateField
from loanscore.schema.lists import ListSchema
from loanscore.values.dates import days_spanned, iso_date

SECONDS_IN_DAY = 86_400.0
_FIRST_DAY_OF_1900 = -25_567
_FIRST_DAY_OF_2999 = 375_835
_LEAST_OWNERS_FOR_A_CORE = 2000
_KNOWN, _LATER, _UNDATED, _OWN = 0, 1, 2, 3
"""What a record can be to one application."""


class ParsedRecords(NamedTuple):
    """Records as they were sent. Each array has one row for each record."""

    values: Floats
    """A column for each of the list's fields. A date is in days."""
    times: Floats
    """For each of the list's `timed` dates, two columns: the second from which it lies in the
    past, and its time zone's offset."""
    ids: Floats
    """For each of the list's `own_ids`, a number that is equal where the ids are, or NaN."""

    @classmethod
    def blank(cls, schema: ListSchema, count: int) -> "ParsedRecords":
        """Room for so many records, which is still to be filled."""
        return cls(
            values=np.empty((count, len(schema.fields))),
            times=np.empty((count, 2 * len(schema.timed))),
            ids=np.empty((count, len(schema.own_ids))),
        )


class Owners(NamedTuple):
    """The applications that some records belong to. Each array has one row for each of them."""

    starts: Ints
    ends: Ints
    """An application's records lie between these places in an order of all the records."""
    is_unknown: Bools
    times: Floats
    """When it was made, as `made_at` gives that."""
    ids: Floats


class LeftOutRecords(NamedTuple):
    """A record that several applications share is counted for each."""

    later: int = 0
    undated: int = 0
    own: int = 0


class Records(NamedTuple):
    """The records of one list that some applications could know."""

    parsed: ParsedRecords
    known: Ints
    """Rows of `parsed`. Each application's lie together, with the oldest first."""
    starts: Ints
    ends: Ints
    """For each application, where its own lie in `known`."""
    is_unknown: Bools
    made_at: Floats
    left_out: LeftOutRecords

    def take(self, rows: Array | slice) -> "Records":
        """The records of some of the applications. No record is copied."""
        return self._replace(
            starts=self.starts[rows],
            ends=self.ends[rows],
            is_unknown=self.is_unknown[rows],
            made_at=self.made_at[rows],
        )


def real_days(days: Floats | float) -> Floats:
    """The days, with a gap for each that a database writes in the place of no date."""
    is_a_placeholder = (days <= _FIRST_DAY_OF_1900) | (days == 0) | (days >= _FIRST_DAY_OF_2999)
    return np.where(is_a_placeholder, np.nan, days)


@kernel
def set_known_from(times: Floats, place: int, dates: Floats) -> None:
    """Fill in the two columns of `ParsedRecords.times` that belong to the timed date at `place`.

    `dates` has three rows: the days, and the two figures of `read_clock`. With no time of day, the
    whole day must be over.
    """
    for record in range(len(times)):
        day, clock, offset = dates[0, record], dates[1, record], dates[2, record]
        seconds = SECONDS_IN_DAY if np.isnan(clock) else clock + 1
        times[record, 2 * place] = SECONDS_IN_DAY * day + seconds
        times[record, 2 * place + 1] = offset


def last_second_of(field: DateField, text: str) -> float:
    """For a date that is a whole month or more, its last second, as if that were a time of day.

    Such a record is known only once the month is over. For any other date, it gives NaN.
    """
    days = 1 if field.short_digits else days_spanned(text)
    if field.whole_months and days == 1:
        with suppress(ValueError):
            day = iso_date(field.parse(text))
            days = days_spanned(day.removesuffix("-01"))
    return SECONDS_IN_DAY * days - 1 if days > 1 else np.nan


def made_at(days: Floats, clocks: Floats) -> Floats:
    """Each application's second and time zone. With no time, it was made as its day began."""
    seconds = np.where(np.isnan(clocks[:, 0]), 0.0, clocks[:, 0])
    return np.column_stack([SECONDS_IN_DAY * days + seconds, clocks[:, 1]])


def in_order(schema: ListSchema, parsed: ParsedRecords, owner_of: Ints) -> Ints:
    """The records' rows by owner, and then by date. Records of one time stay as they were sent."""
    if not schema.date:
        return np.argsort(owner_of, kind="stable").astype(np.int32)
    # NumPy makes large arrays faster than a kernel does.
    order, moments = np.empty(len(owner_of), np.int32), np.empty(len(owner_of))
    bounds = _deal_out(owner_of, parsed.times, order, moments)
    spans = np.column_stack([bounds[:-1], bounds[1:]])
    sort = partial(_sorted_by_moment, order, moments)
    return np.asarray(across_cores(sort, spans, least=_LEAST_OWNERS_FOR_A_CORE), np.int32)


def known_records(
    schema: ListSchema, parsed: ParsedRecords, order: Ints, owners: Owners
) -> Records:
    """Leave out each record that is later than its application, undated, or the loan's own."""
    is_dated = bool(schema.as_of)
    known, bounds, counts = _known(
        order,
        owners.starts,
        owners.ends,
        is_dated,
        parsed.times,
        parsed.ids,
        owners.times,
        owners.ids,
    )
    is_unknown = owners.is_unknown
    if is_dated:
        # With no date of its own, an application cannot tell which records were earlier.
        is_unknown = is_unknown | (np.isnan(owners.times[:, 0]) & (owners.ends > owners.starts))
    return Records(
        parsed=parsed,
        known=known,
        starts=bounds[:-1],
        ends=bounds[1:],
        is_unknown=is_unknown,
        made_at=owners.times,
        left_out=LeftOutRecords(*counts[_LATER:].tolist()),
    )


@kernel
def is_past(known_from: float, offset: float, made_at: float, own_offset: float) -> bool:
    """Whether a date lay behind an application. Time zones count only if both state theirs."""
    if np.isnan(offset) or np.isnan(own_offset):
        return known_from <= made_at
    return known_from - offset <= made_at - own_offset


@kernel
def _deal_out(owner_of: Ints, times: Floats, order: Ints, moments: Floats) -> Ints:
    """Put the records and their moments in the order of their owners, of whom the least is -1.

    It gives the bounds of each owner's records. Many short sorts are then several times as fast as
    one long one.
    """
    if not len(owner_of):
        return np.zeros(1, np.int64)
    bounds = np.zeros(owner_of.max() + 3, np.int64)
    for owner in owner_of:
        bounds[owner + 2] += 1
    bounds = bounds.cumsum()
    next_place = bounds.copy()
    for record, owner in enumerate(owner_of):
        local_time, offset = times[record, 0], times[record, 1]
        moment = local_time if np.isnan(offset) else local_time - offset
        order[next_place[owner + 1]] = record
        moments[next_place[owner + 1]] = -np.inf if np.isnan(moment) else moment
        next_place[owner + 1] += 1
    return bounds


@kernel
def _sorted_by_moment(order: Ints, moments: Floats, spans: Ints) -> Array:
    """Some spans of `order`, one after another. Each is sorted by its `moments`."""
    result = np.empty((spans[:, 1] - spans[:, 0]).sum(), np.int32)
    filled = 0
    for span in range(len(spans)):
        start, end = spans[span, 0], spans[span, 1]
        for place in np.argsort(moments[start:end], kind="mergesort"):
            result[filled] = order[start + place]
            filled += 1
    return result


@kernel
def _known(
    order: Ints,
    starts: Ints,
    ends: Ints,
    is_dated: bool,
    record_times: Floats,
    record_ids: Floats,
    times: Floats,
    ids: Floats,
) -> tuple[Ints, Ints, Ints]:
    """The known records, the bounds of each application's, and a count of each kind of record."""
    # The pages of an empty array take no memory until they are written to.
    known = np.empty((ends - starts).sum(), np.int32)
    bounds = np.zeros(len(starts) + 1, np.int64)
    counts = np.zeros(_OWN + 1, np.int64)
    own_times = np.empty(((ends - starts).max() if len(starts) else 0, 2))
    for row in range(len(starts)):
        records = order[starts[row] : ends[row]]
        # In so short a loop, the processor fetches many records' times at once.
        for at in range(len(records) if is_dated else 0):
            own_times[at, 0] = record_times[records[at], 0]
            own_times[at, 1] = record_times[records[at], 1]
        for at, record in enumerate(records):
            kind = _KNOWN
            if is_dated:
                moment, offset = own_times[at, 0], own_times[at, 1]
                if np.isnan(moment):
                    kind = _UNDATED
                elif not is_past(moment, offset, times[row, 0], times[row, 1]):
                    kind = _LATER
            for pair in range(ids.shape[1]):
                if record_ids[record, pair] == ids[row, pair]:
                    kind = _OWN
            if kind == _KNOWN:
                known[counts[_KNOWN]] = record
            counts[kind] += 1
        bounds[row + 1] = counts[_KNOWN]
    return known[: counts[_KNOWN]], bounds, counts
