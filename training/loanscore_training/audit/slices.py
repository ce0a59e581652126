"""Slices of one column in which the outcome is all but certain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.values.numbers import LARGEST
from loanscore.version.screen import Segment

PURITY = 0.97
"""A slice is all but certain if this share of its rows defaulted."""
_MOST_ODDS_RATIO = 100
LARGE_SHARE = 0.1
"""A slice is large if it holds this share of the loans that had its outcome."""
_ONE_PERCENT = 0.01
_TIMES_SAFER = 50
_FEWEST_OTHER_ROWS = 0.2
BEYOND_CHANCE = 1e-7
_FEWEST_IN_A_CATEGORY = 10
_PREFERENCE_FOR_ONE_VALUE = 1.1
"""A cut may swallow a few more rows than the one value that is the real cause."""

Purity = Callable[[Array | int], Floats | float]
"""The share of a slice's loans that must have the same outcome, given how many rows it has."""


@dataclass(frozen=True, kw_only=True)
class Slice:
    segment: Segment
    is_the_rest: bool = False
    """Whether the slice is all the rows that the segment does not hold."""
    where: str
    """What its rows have in common, such as "is empty"."""
    outcome: int
    """The outcome that nearly all of its loans had: 1 for a default, and 0 for a good loan."""
    rows: int
    alike: int
    """The loans in the slice that had that outcome."""
    all_alike: int
    """The loans that had that outcome, in the slice and outside it."""
    may_mark_a_batch: bool = False
    """A gap or one value may mark a batch of loans. A range may not."""

    def holds(self, values: Floats) -> Bools:
        return self.segment.holds(values) ^ self.is_the_rest

    @property
    def share(self) -> float:
        """The slice's share of all the loans that had its outcome."""
        return self.alike / self.all_alike

    @property
    def evidence(self) -> str:
        did, loans = ("defaulted", "defaults") if self.outcome else ("were good", "good loans")
        share = f"{self.share:.0%}" if self.share >= _ONE_PERCENT else "under 1%"
        return (
            f"Of the {self.rows:,} training rows where {self.segment.column} {self.where}, "
            f"{self.alike:,} {did}: {share} of all {loans}."
        )


@dataclass(frozen=True, kw_only=True)
class Batch:
    """A kind of loan that gives its outcome away, and is left out of training."""

    segment: Segment
    rows: int
    evidence: str


def purity_of_defaults(rate: float) -> Purity:
    """What it takes to be nearly all defaults, in a book with this default rate."""
    # In a book that is half defaults, an honest input can reach 97%.
    odds_of_good = (1 - rate) / rate
    share = max(PURITY, 1 - odds_of_good / _MOST_ODDS_RATIO)
    return lambda rows: share


def purity_of_good_loans(y: Array) -> Purity:
    """What it takes to be nearly all good: a default rate far below that of the other rows."""
    defaults = y.sum()

    def purity(rows: Array | int) -> Floats | float:
        other_rows = np.maximum(len(y) - rows, _FEWEST_OTHER_ROWS * len(y))
        rate_of_the_others = np.minimum(defaults / other_rows, 1)
        return np.asarray(1 - rate_of_the_others / _TIMES_SAFER)

    return purity


def telling_slice(field: Field, values: Floats, y: Array) -> Slice | None:
    """The largest slice that is nearly all defaults and holds a tenth of them."""
    rate = y.mean()
    large = pure_slices(
        field, values, y, outcome=1, purity=purity_of_defaults(rate), fewest=LARGE_SHARE * y.sum()
    )
    telling = [
        found
        for found in large
        if not found.is_the_rest and chance_of_as_many(found, rate) < BEYOND_CHANCE
    ]
    return max(telling, key=_size, default=None)


def _size(found: Slice) -> float:
    return found.alike * _PREFERENCE_FOR_ONE_VALUE if found.may_mark_a_batch else found.alike


def chance_of_as_many(found: Slice, rate: float) -> float:
    """The chance that a slice is so pure, if each of its loans has its outcome at this rate."""
    return float(special.bdtrc(found.alike - 1, found.rows, rate))


def pure_slices(
    field: Field, values: Floats, y: Array, *, outcome: int, purity: Purity, fewest: float
) -> list[Slice]:
    """The pure slices in which at least `fewest` loans had this outcome."""
    return [
        found
        for found in _candidates(field, values, y == outcome, outcome, purity, fewest)
        if found.alike >= fewest and found.alike >= purity(found.rows) * found.rows
    ]


def _candidates(
    field: Field, values: Floats, is_alike: Bools, outcome: int, purity: Purity, fewest: float
) -> Iterator[Slice]:
    """Gaps, filled cells, single values, all but the usual value, and pure ends."""
    name = field.name
    all_alike = int(is_alike.sum())

    def made(segment: Segment, where: str, rows: float, alike: float) -> Slice:
        return Slice(
            segment=segment,
            where=where,
            outcome=outcome,
            rows=int(rows),
            alike=int(alike),
            all_alike=all_alike,
        )

    gaps = np.isnan(values)
    empty = made(Segment(name, gap=True), "is empty", gaps.sum(), is_alike[gaps].sum())
    yield replace(empty, may_mark_a_batch=True)
    if gaps.all():
        return
    filled = Segment(name, -LARGEST, LARGEST)
    yield made(filled, "is filled in", len(values) - empty.rows, all_alike - empty.alike)

    levels, level_of_row = np.unique(values[~gaps], return_inverse=True)
    rows = np.bincount(level_of_row)
    alike = np.bincount(level_of_row, weights=is_alike[~gaps])
    is_pure = alike >= purity(rows) * rows
    for place in np.flatnonzero(is_pure & (alike >= fewest)):
        level = float(levels[place])
        where = f"is {_shown(field, level)}"
        one_value = made(Segment(name, level, level), where, rows[place], alike[place])
        yield replace(one_value, may_mark_a_batch=True)

    commonest = rows.argmax()
    usual = float(levels[commonest])
    where = f"is not {_shown(field, usual)}"
    other_rows = len(values) - rows[commonest]
    unusual = made(Segment(name, usual, usual), where, other_rows, all_alike - alike[commonest])
    yield replace(unusual, is_the_rest=True)

    if isinstance(field, CategoryField):
        chosen = is_pure & (rows >= _FEWEST_IN_A_CATEGORY)
        if chosen.sum() > 1:
            where = f"is one of {chosen.sum()} categories"
            yield made(Segment(name), where, rows[chosen].sum(), alike[chosen].sum())
        return

    if count := _pure_levels_at_the_start(rows, alike, purity):
        cut = float(levels[count - 1])
        segment = Segment(name, -LARGEST, cut)
        yield made(segment, f"is at most {cut:.10g}", rows[:count].sum(), alike[:count].sum())
    if count := _pure_levels_at_the_start(rows[::-1], alike[::-1], purity):
        cut = float(levels[-count])
        segment = Segment(name, cut, LARGEST)
        yield made(segment, f"is at least {cut:.10g}", rows[-count:].sum(), alike[-count:].sum())


def _shown(field: Field, value: float) -> str:
    return repr(field.code_label(value)) if isinstance(field, CategoryField) else f"{value:.10g}"


def _pure_levels_at_the_start(rows: Array, alike: Array, purity: Purity) -> int:
    """The length of the longest first run of levels that is pure, and ends in a pure level."""
    is_pure = alike >= purity(rows) * rows
    rows_so_far = rows.cumsum()
    is_pure_so_far = alike.cumsum() >= purity(rows_so_far) * rows_so_far
    ends = np.flatnonzero(is_pure & is_pure_so_far)
    return int(ends[-1]) + 1 if len(ends) else 0
