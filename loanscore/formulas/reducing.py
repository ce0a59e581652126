"""Work out reductions over a list, such as a sum or the last value, for many applications.

The stack machine runs each distinct value and condition once for each record. One pass over those
results then gives every reduction.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats, Ints, across_cores, kernel
from loanscore.formulas.machine import Instruction, Program
from loanscore.schema.lists import ListSchema
from loanscore.schema.records import Records, is_past

_MOST_CELLS = 1 << 17
"""The records' values that are held at one time. So few stay in the processor's cache."""
_LEAST_ROWS_FOR_A_CORE = 2000


class Reduce(IntEnum):
    """Each passes over gaps. Of no values, the first three give 0, and the next four a gap."""

    COUNT = 0
    SUM = auto()
    ANY = auto()
    MEAN = auto()
    MIN = auto()
    MAX = auto()
    LAST = auto()
    UNKNOWN = auto()
    """Whether the list itself is unknown. If it is, every other reduction is a gap."""


_REDUCTION_COUNT = len(Reduce)


class LinkedReduction(NamedTuple):
    operation: Reduce
    value: tuple[Instruction, ...]
    condition: tuple[Instruction, ...]


class Reducer:
    """Some reductions over one list.

    Their formulas run on a row that has a record's fields, and then the application's `columns`.
    """

    def __init__(
        self, schema: ListSchema, columns: Sequence[int], reductions: Sequence[LinkedReduction]
    ) -> None:
        self.schema = schema
        self._columns = np.array(columns, np.int64)

        terms: dict[tuple[Instruction, ...], int] = {}
        pairs: dict[tuple[int, int], int] = {}
        places = []
        for reduction in reductions:
            value = terms.setdefault(reduction.value, len(terms))
            condition = terms.setdefault(reduction.condition, len(terms))
            pair = pairs.setdefault((value, condition), len(pairs))
            places.append(pair * _REDUCTION_COUNT + reduction.operation)
        self._program = Program(list(terms))
        self._pairs = np.array(list(pairs), np.int64)
        self._places = np.array(places, np.int64)
        widest = max(len(terms), len(schema.fields) + len(columns))
        self._records_at_once = max(_MOST_CELLS // widest, 1)

    def run(self, X: Floats, records: Records) -> Floats:
        """The results for rows of facts, in the shape (rows, reductions)."""
        own_values = X.take(self._columns, axis=1)
        if len(X) == 1:
            return self._of_part(own_values, records)
        return across_cores(
            lambda rows: self._in_parts(own_values[rows], records.take(rows)),
            np.arange(len(X)),
            least=_LEAST_ROWS_FOR_A_CORE,
        )

    def _in_parts(self, own_values: Floats, records: Records) -> Floats:
        results = np.empty((len(own_values), len(self._places)))
        records_so_far = (records.ends - records.starts).cumsum()
        start = 0
        while start < len(results):
            most = records_so_far[start] + self._records_at_once
            rows = slice(start, int(records_so_far.searchsorted(most, side="right")))
            results[rows] = self._of_part(own_values[rows], records.take(rows))
            start = rows.stop
        return results

    def _of_part(self, own_values: Floats, records: Records) -> Floats:
        terms = self._program.by_formula(as_known(self.schema, records, own_values))
        lengths = records.ends - records.starts
        return _reduce(terms, lengths, records.is_unknown, self._pairs, self._places)


def as_known(schema: ListSchema, records: Records, own_values: Floats) -> Floats:
    """A row for each known record: its fields, and then its application's `own_values`.

    A date that had not come when the application was made is a gap.
    """
    # A known record's own date has always come.
    later_dates = [name for name in schema.timed if name != schema.date]
    places = [(schema.names.index(name), schema.timed.index(name)) for name in later_dates]
    return _as_known(
        records.parsed.values,
        records.parsed.times,
        np.array(places, np.int64).reshape(-1, 2),
        records.known,
        records.starts,
        records.ends,
        records.made_at,
        own_values,
    )


@kernel
def _as_known(
    values: Floats,
    times: Floats,
    later_dates: Ints,
    known: Ints,
    starts: Ints,
    ends: Ints,
    made_at: Floats,
    own_values: Floats,
) -> Floats:
    """Each row of `later_dates` has a date's place among the fields, and among the timed dates.

    The other arrays are those of `Records`. A file's records lie all over the memory, and only in a
    very short loop can the processor fetch many of them at once.
    """
    field_count = values.shape[1]
    rows = np.empty(((ends - starts).sum(), field_count + own_values.shape[1]))
    first = 0
    for owner in range(len(starts)):
        records = known[starts[owner] : ends[owner]]
        for column in range(field_count):
            for at in range(len(records)):
                rows[first + at, column] = values[records[at], column]
        for column in range(own_values.shape[1]):
            for at in range(len(records)):
                rows[first + at, field_count + column] = own_values[owner, column]
        for date in range(len(later_dates)):
            column, timed = later_dates[date, 0], later_dates[date, 1]
            for at in range(len(records)):
                moment, offset = times[records[at], 2 * timed], times[records[at], 2 * timed + 1]
                if not is_past(moment, offset, made_at[owner, 0], made_at[owner, 1]):
                    rows[first + at, column] = np.nan
        first += len(records)
    return rows


@kernel
def _reduce(terms: Floats, lengths: Ints, is_unknown: Bools, pairs: Ints, places: Ints) -> Floats:
    """`terms` is (terms, records), and each of `pairs` names a value's term and a condition's.

    Every reduction is worked out for every pair, and `places` picks the wanted ones out of those.
    """
    results = np.empty((len(lengths), len(places)))
    figures = np.empty(len(pairs) * _REDUCTION_COUNT)
    start = 0
    for row in range(len(lengths)):
        end = start + lengths[row]
        for pair in range(len(pairs)):
            values = terms[pairs[pair, 0], start:end]
            conditions = terms[pairs[pair, 1], start:end]
            count = 0
            total = 0.0
            least, most, last = np.inf, -np.inf, np.nan
            # A branch here would often be guessed wrongly, and cost more than all the arithmetic.
            for record in range(len(values)):
                value = values[record]
                counts = (conditions[record] == 1) & (not np.isnan(value))
                count += counts
                total += value if counts else 0.0
                least = min(least, value if counts else np.inf)
                most = max(most, value if counts else -np.inf)
                last = value if counts else last
            first = pair * _REDUCTION_COUNT
            figures[first + Reduce.COUNT.value] = count
            figures[first + Reduce.SUM.value] = total
            figures[first + Reduce.ANY.value] = most > 0
            figures[first + Reduce.MEAN.value] = total / count if count else np.nan
            figures[first + Reduce.MIN.value] = least if count else np.nan
            figures[first + Reduce.MAX.value] = most if count else np.nan
            figures[first + Reduce.LAST.value] = last
        if is_unknown[row]:
            figures[:] = np.nan
        figures[Reduce.UNKNOWN.value :: _REDUCTION_COUNT] = is_unknown[row]
        for at, place in enumerate(places):
            results[row, at] = figures[place]
        start = end
    return results
