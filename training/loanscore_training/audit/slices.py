"""Slices of one column in which the outcome is all but certain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.values.numbers import LARGEST
from loanscore.version.screen import Segment

PURITY = 0.97
SHARE_OF_DEFAULTS = 0.1


@dataclass(frozen=True)
class Slice:
    segment: Segment
    where: str
    rows: int
    defaults: int
    share: float
    """Of all defaults."""
    label: bool
    """True for a gap or one value, which may mark a batch of loans. False for a range."""

    @property
    def evidence(self) -> str:
        return (
            f"Of the {self.rows:,} training rows where {self.where}, {self.defaults:,} defaulted: "
            f"{self.share:.0%} of all defaults."
        )


def telling_slice(field: Field, values: Floats, y: Array) -> Slice | None:
    """The largest slice that is nearly all defaults and holds a tenth of them."""
    rate = y.mean()
    # In a book that is half defaults, an honest input can reach 97%.
    purity = max(PURITY, 1 - (1 - rate) / rate / 100)
    found = [
        part
        for part in _slices(field, values, y, purity)
        if part.defaults >= purity * part.rows
        and part.share >= SHARE_OF_DEFAULTS
        and special.bdtrc(part.defaults - 1, part.rows, rate) < 1e-7
    ]
    # A cut may swallow a few more rows than the one value that is the real cause.
    return max(found, key=lambda part: part.defaults * (1.1 if part.label else 1), default=None)


def certain_flag(field: Field, values: Floats, y: Array) -> str | None:
    """Evidence that a column is a flag, however rare, which is only ever set for one outcome."""
    levels, counts = np.unique(values, return_counts=True)
    usual = levels[counts.argmax()]
    unusual = ~np.isnan(values) if np.isnan(usual) else values != usual
    rate = y.mean()
    rows, defaults = int(unusual.sum()), int(y[unusual].sum())
    if rows and defaults >= PURITY * rows and special.bdtrc(defaults - 1, rows, rate) < 1e-7:
        return (
            f"It departs from its usual value in {rows:,} training rows, and {defaults:,} "
            "defaulted."
        )
    for chosen in (unusual, ~unusual, np.isnan(values), ~np.isnan(values)):
        rows, defaults = int(chosen.sum()), int(y[chosen].sum())
        flag = len(levels) == 2 or np.isnan(values).any() or usual == 0
        if flag and rows >= 0.2 * len(y) and rows * rate >= 50 and defaults <= rows * rate / 200:
            return (
                f"It marks out {rows:,} training rows with {defaults:,} defaults, where "
                f"{rows * rate:,.0f} would be expected."
            )
    return None


def _slices(field: Field, values: Floats, y: Array, purity: float) -> Iterator[Slice]:
    name, gaps, total = field.name, np.isnan(values), int(y.sum())

    def made(segment: Segment, where: str, rows: float, defaults: float, label: bool) -> Slice:
        return Slice(segment, f"{name} {where}", int(rows), int(defaults), defaults / total, label)

    yield made(Segment(name, gap=True), "is empty", gaps.sum(), y[gaps].sum(), True)
    yield made(
        Segment(name, -LARGEST, LARGEST), "is filled in", (~gaps).sum(), y[~gaps].sum(), False
    )
    levels, which = np.unique(values[~gaps], return_inverse=True)
    rows, defaults = np.bincount(which), np.bincount(which, weights=y[~gaps])
    pure = defaults >= purity * rows
    for at in np.flatnonzero(pure & (defaults >= SHARE_OF_DEFAULTS * total)):
        level = float(levels[at])
        shown = repr(field.code_label(level)) if isinstance(field, CategoryField) else f"{level:g}"
        yield made(Segment(name, level, level), f"is {shown}", rows[at], defaults[at], True)
    if isinstance(field, CategoryField):
        if (several := pure & (rows >= 10)).sum() > 1:
            where = f"is one of {several.sum()} categories"
            yield made(Segment(name), where, rows[several].sum(), defaults[several].sum(), False)
        return
    for step, side in ((1, "at most"), (-1, "at least")):
        held, bad = rows[::step].cumsum(), defaults[::step].cumsum()
        if len(ends := np.flatnonzero((bad >= purity * held) & pure[::step])):
            cut = float(levels[::step][ends[-1]])
            segment = Segment(name, *((-LARGEST, cut) if step == 1 else (cut, LARGEST)))
            yield made(segment, f"is {side} {cut:g}", held[ends[-1]], bad[ends[-1]], False)
