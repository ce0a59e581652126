"""Find slices, of any size, that are far purer than anything else would lead one to expect.

The best bureau scores may honestly have no default, but then the next best have very few. So a
slice is compared with its neighbours, and with what the other inputs say of its loans.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.schema.schema import Schema
from loanscore_training.audit.expectations import neighbours, odds_ratio_by_the_inputs
from loanscore_training.audit.slices import (
    BEYOND_CHANCE,
    LARGE_SHARE,
    Batch,
    Slice,
    chance_of_as_many,
    pure_slices,
    purity_of_defaults,
    purity_of_good_loans,
)
from loanscore_training.data.field_profiles import with_ranges

_FALSE_ALARMS = 0.01
"""The most that the chances of all the slices tried in a table may add up to."""
_HONEST_STEP = 2
"""An honest slice may have so many times better odds than is expected of it."""
_TIMES_FEWER_THAN_EXPECTED = 20
_FEWEST_ALIKE = 5

# A break in a column's values is wider than this share of their interquartile range, and than so
# many of their usual steps.
_BREAK_IN_SPREADS = 0.5
_BREAK_IN_STEPS = 3


@dataclass(frozen=True, kw_only=True)
class Surprise:
    slice: Slice
    expected_exceptions: float
    """How many of the slice's loans should have had the other outcome."""

    @property
    def evidence(self) -> str:
        to_do = "be good" if self.slice.outcome else "default"
        return (
            f"{self.slice.evidence} Going by similar loans, about "
            f"{self.expected_exceptions:,.0f} of them should {to_do}."
        )


class Surprises:
    """Some columns of the training rows, each of which can be searched for such slices."""

    def __init__(
        self, fields: Sequence[Field], columns: Sequence[Floats], *, y: Array, groups: Array
    ) -> None:
        self._fields = {field.name: field for field in fields}
        self._columns = dict(zip(self._fields, columns, strict=True))
        self._y = y
        self._groups = groups

    def in_column(self, name: str, *, spoiling: bool) -> list[Surprise]:
        """A column's surprising slices: either those that spoil the column, or the others.

        Gaps and single values come first, and then the largest.
        """
        field = self._fields[name]
        values = self._columns[name]
        default_rate = float(self._y.mean())
        rates = {0: 1 - default_rate, 1: default_rate}
        purities = {0: purity_of_good_loans(self._y), 1: purity_of_defaults(default_rate)}

        surprises = []
        for outcome, purity in purities.items():
            pure = pure_slices(
                field, values, self._y, outcome=outcome, purity=purity, fewest=_FEWEST_ALIKE
            )
            # Most slices are no surprise even beside the whole book, which is quick to tell.
            unlikely = [
                found
                for found in pure
                if chance_of_as_many(found, rates[outcome]) < _FALSE_ALARMS / len(self._fields)
            ]
            for found in unlikely:
                if _spoils_its_column(found, values) != spoiling:
                    continue
                if surprise := self._judged(found, unlikely):
                    surprises.append(surprise)
        return sorted(surprises, key=lambda one: (not one.slice.may_mark_a_batch, -one.slice.rows))

    def _judged(self, found: Slice, unlikely: list[Slice]) -> Surprise | None:
        """`unlikely` are all of the column's slices that are as suspect as this one."""
        name = found.segment.column
        values = self._columns[name]
        is_inside = found.holds(values)
        # Several categories were put together for being pure, so their purity proves nothing.
        if not is_inside.any() or is_inside.all():
            return None
        if _is_an_unbroken_end(found, values, is_inside):
            return None

        # What is recorded after a default is rare, and its loans often looked risky beforehand.
        default_rate = float(self._y.mean())
        marks_defaults = found.outcome == 1 and _is_all_that_it_tells(found, values)
        if marks_defaults and chance_of_as_many(found, default_rate) < BEYOND_CHANCE:
            return Surprise(slice=found, expected_exceptions=found.rows * (1 - default_rate))

        # Two leaking codes must not vouch for each other.
        is_free = ~is_inside
        if isinstance(self._fields[name], CategoryField):
            for other in unlikely:
                if other.may_mark_a_batch:
                    is_free &= ~other.holds(values)

        is_exception = self._y != found.outcome
        field = with_ranges(self._fields[name], values, required=False)
        is_near = neighbours(field, values, found, is_free, is_exception)
        if self._expected(found, is_inside, is_near, odds_ratio=1) is None:
            return None

        odds_ratio = odds_ratio_by_the_inputs(
            list((self._fields | {name: field}).values()),
            list(self._columns.values()),
            is_inside=is_inside,
            is_near=is_near,
            is_exception=is_exception,
        )
        expected = self._expected(found, is_inside, is_near, odds_ratio=min(odds_ratio, 1))
        return None if expected is None else Surprise(slice=found, expected_exceptions=expected)

    def _expected(
        self, found: Slice, is_inside: Bools, is_near: Bools, *, odds_ratio: float
    ) -> float | None:
        """The exceptions that a slice should have, or None if what it has is no surprise.

        Its odds of an exception are taken to be its neighbours', times `odds_ratio`.
        """
        exceptions = found.rows - found.alike
        exceptions_nearby = int((self._y[is_near] != found.outcome).sum())
        alike_nearby = (is_near.sum() - exceptions_nearby + 1) / odds_ratio
        expected = found.rows * exceptions_nearby / (exceptions_nearby + alike_nearby)
        if exceptions * _TIMES_FEWER_THAN_EXPECTED >= expected:
            return None

        # Related rows, such as one borrower's, are one piece of evidence between them.
        independent_rows = len(np.unique(self._groups[is_inside]))
        chance = stats.betabinom.cdf(
            round(exceptions * independent_rows / found.rows),
            independent_rows,
            exceptions_nearby,
            alike_nearby * _HONEST_STEP,
        )
        is_beyond_chance = chance * self._slices_tried(found) < _FALSE_ALARMS
        return float(expected) if is_beyond_chance else None

    def _slices_tried(self, found: Slice) -> int:
        """Each column's two ends and its gaps, and every value that is half as common as this."""
        as_common = int((self._value_counts >= found.rows / 2).sum())
        return 2 * (3 * len(self._fields) + as_common)

    @cached_property
    def _value_counts(self) -> Array:
        counts = [np.unique(values, return_counts=True)[1] for values in self._columns.values()]
        return np.concatenate([count[count > 1] for count in counts])


def _is_an_unbroken_end(found: Slice, values: Floats, is_inside: Bools) -> bool:
    """Whether a slice is a range that runs on from the column's other values, with no break.

    The risk may honestly jump there, as it does where debts outgrow an income.
    """
    others = values[~is_inside & ~np.isnan(values)]
    if found.may_mark_a_batch or found.is_the_rest or not len(others):
        return False

    # The range may begin with a few ordinary values, whose loans had its outcome by chance.
    edge = others.max() if found.segment.low > others.max() else others.min()
    distances = np.sort(np.abs(values[is_inside] - edge))
    widest_step = np.diff(distances[: len(distances) // 4 + 1], prepend=0).max()

    levels = np.unique(others)
    usual_step = np.median(np.diff(levels)) if len(levels) > 1 else 0
    least_break = max(_BREAK_IN_SPREADS * stats.iqr(others), _BREAK_IN_STEPS * usual_step)
    return bool(widest_step <= least_break)


def _spoils_its_column(found: Slice, values: Floats) -> bool:
    """Whether leaving out a slice's rows would bend the default rate, or leave nothing to tell."""
    return found.share >= LARGE_SHARE or _is_all_that_it_tells(found, values)


def _is_all_that_it_tells(found: Slice, values: Floats) -> bool:
    """Whether a column has only one value outside a slice, as a flag has."""
    if found.is_the_rest:
        return True
    others = values[~found.holds(values) & ~np.isnan(values)]
    return not len(others) or others.min() == others.max()


def stray_batches(
    schema: Schema, X: Floats, *, y: Array, groups: Array, keep: Collection[str]
) -> tuple[list[Batch], Bools]:
    """The surprising slices that are so small that their rows can go, and their columns stay.

    It also gives whether each row lies outside all of them.
    """
    surprises = Surprises(schema.fields, list(X.T), y=y, groups=groups)
    batches = []
    is_kept = np.ones(len(y), dtype=bool)
    for name, values in zip(schema.names, X.T, strict=True):
        if name in keep or name == schema.loan_date:
            continue
        for surprise in surprises.in_column(name, spoiling=False):
            is_inside = surprise.slice.holds(values)
            rows = int((is_inside & is_kept).sum())
            # A code is found again as the end of its column, with a few honest rows beside it.
            if rows > surprise.slice.rows / 2:
                segment = surprise.slice.segment
                batches.append(Batch(segment=segment, rows=rows, evidence=surprise.evidence))
                is_kept &= ~is_inside
    return batches, is_kept
