"""Slices of one column in which the outcome is all but certain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.values.numbers import LARGEST
from loanscore.version.screen import Segment

PURITY = 0.97
"""A slice is all but certain if this share of its rows defaulted."""
_MOST_ODDS_RATIO = 100
_LEAST_SHARE_OF_DEFAULTS = 0.1
_BEYOND_CHANCE = 1e-7
_FEWEST_IN_A_CATEGORY = 10
_PREFERENCE_FOR_ONE_VALUE = 1.1
"""A cut may swallow a few more rows than the one value that is the real cause."""

# A flag that marks good loans holds this share of the rows, in which at least so many defaults
# would be expected, and there are so many times fewer.
_LEAST_MARKED_GOOD = 0.2
_FEWEST_EXPECTED = 50
_TIMES_FEWER = 200


@dataclass(frozen=True, kw_only=True)
class Slice:
    segment: Segment
    where: str
    """What its rows have in common, such as "is empty"."""
    rows: int
    defaults: int
    all_defaults: int
    """The defaults in the slice and outside it."""
    may_mark_a_batch: bool = False
    """A gap or one value may mark a batch of loans. A range may not."""

    @property
    def share_of_defaults(self) -> float:
        return self.defaults / self.all_defaults

    @property
    def evidence(self) -> str:
        return (
            f"Of the {self.rows:,} training rows where {self.segment.column} {self.where}, "
            f"{self.defaults:,} defaulted: {self.share_of_defaults:.0%} of all defaults."
        )


def telling_slice(field: Field, values: Floats, y: Array) -> Slice | None:
    """The largest slice that is nearly all defaults and holds a tenth of them."""
    rate = y.mean()
    # In a book that is half defaults, an honest input can reach 97%.
    odds_of_good = (1 - rate) / rate
    purity = max(PURITY, 1 - odds_of_good / _MOST_ODDS_RATIO)
    telling = [
        found
        for found in _candidates(field, values, y, purity)
        if found.defaults >= purity * found.rows
        and found.share_of_defaults >= _LEAST_SHARE_OF_DEFAULTS
        and _is_beyond_chance(found.defaults, found.rows, rate)
    ]
    return max(telling, key=_size, default=None)


def _size(found: Slice) -> float:
    return found.defaults * _PREFERENCE_FOR_ONE_VALUE if found.may_mark_a_batch else found.defaults


def _is_beyond_chance(defaults: int, rows: int, rate: float) -> bool:
    chance_of_as_many = special.bdtrc(defaults - 1, rows, rate)
    return bool(chance_of_as_many < _BEYOND_CHANCE)


def certain_flag(values: Floats, y: Array) -> str | None:
    """Evidence that a column is a flag, however rare, which is only ever set for one outcome."""
    levels, counts = np.unique(values, return_counts=True)
    usual = levels[counts.argmax()]
    gaps = np.isnan(values)
    is_unusual = ~gaps if np.isnan(usual) else values != usual
    if why := _marks_defaults(is_unusual, y):
        return why

    is_a_flag = len(levels) == 2 or gaps.any() or usual == 0
    if not is_a_flag:
        return None
    for is_marked in (is_unusual, ~is_unusual, gaps, ~gaps):
        if why := _marks_good_loans(is_marked, y):
            return why
    return None


def _marks_defaults(is_unusual: Bools, y: Array) -> str | None:
    rows = int(is_unusual.sum())
    defaults = int(y[is_unusual].sum())
    if rows and defaults >= PURITY * rows and _is_beyond_chance(defaults, rows, y.mean()):
        return (
            f"It departs from its usual value in {rows:,} training rows, and {defaults:,} "
            "defaulted."
        )
    return None


def _marks_good_loans(is_marked: Bools, y: Array) -> str | None:
    rows = int(is_marked.sum())
    defaults = int(y[is_marked].sum())
    expected = rows * y.mean()
    is_large = rows >= _LEAST_MARKED_GOOD * len(y) and expected >= _FEWEST_EXPECTED
    if is_large and defaults <= expected / _TIMES_FEWER:
        return (
            f"It marks out {rows:,} training rows with {defaults:,} defaults, where "
            f"{expected:,.0f} would be expected."
        )
    return None


def _candidates(field: Field, values: Floats, y: Array, purity: float) -> Iterator[Slice]:
    """The slices that are worth testing: gaps, filled cells, single values, and pure ends."""
    name = field.name
    all_defaults = int(y.sum())

    def made(
        segment: Segment, where: str, rows: float, defaults: float, *, is_one_value: bool = False
    ) -> Slice:
        return Slice(
            segment=segment,
            where=where,
            rows=int(rows),
            defaults=int(defaults),
            all_defaults=all_defaults,
            may_mark_a_batch=is_one_value,
        )

    gaps = np.isnan(values)
    yield made(Segment(name, gap=True), "is empty", gaps.sum(), y[gaps].sum(), is_one_value=True)
    yield made(Segment(name, -LARGEST, LARGEST), "is filled in", (~gaps).sum(), y[~gaps].sum())

    levels, level_of_row = np.unique(values[~gaps], return_inverse=True)
    rows = np.bincount(level_of_row)
    defaults = np.bincount(level_of_row, weights=y[~gaps])
    is_pure = defaults >= purity * rows
    is_large = defaults >= _LEAST_SHARE_OF_DEFAULTS * all_defaults
    for place in np.flatnonzero(is_pure & is_large):
        level = float(levels[place])
        shown = repr(field.code_label(level)) if isinstance(field, CategoryField) else f"{level:g}"
        segment = Segment(name, level, level)
        yield made(segment, f"is {shown}", rows[place], defaults[place], is_one_value=True)

    if isinstance(field, CategoryField):
        chosen = is_pure & (rows >= _FEWEST_IN_A_CATEGORY)
        if chosen.sum() > 1:
            where = f"is one of {chosen.sum()} categories"
            yield made(Segment(name), where, rows[chosen].sum(), defaults[chosen].sum())
        return

    if count := _pure_levels_at_the_start(rows, defaults, purity):
        cut = float(levels[count - 1])
        segment = Segment(name, -LARGEST, cut)
        yield made(segment, f"is at most {cut:g}", rows[:count].sum(), defaults[:count].sum())
    if count := _pure_levels_at_the_start(rows[::-1], defaults[::-1], purity):
        cut = float(levels[-count])
        segment = Segment(name, cut, LARGEST)
        yield made(segment, f"is at least {cut:g}", rows[-count:].sum(), defaults[-count:].sum())


def _pure_levels_at_the_start(rows: Array, defaults: Array, purity: float) -> int:
    """The length of the longest first run of levels that is pure, and ends in a pure level."""
    is_pure = defaults >= purity * rows
    is_pure_so_far = defaults.cumsum() >= purity * rows.cumsum()
    ends = np.flatnonzero(is_pure & is_pure_so_far)
    return int(ends[-1]) + 1 if len(ends) else 0
