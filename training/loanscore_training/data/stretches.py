"""Ranges of a number that no past loan has, such as the terms between 36 and 60 months.

Left alone, a tree cuts such a stretch in the middle, and half of it gets the better end's risk. So
under a direction the cut is moved to the better end. With no direction, a wide one is referred.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import Field, NumberField
from loanscore.version.screen import Segment
from loanscore_training.data.field_profiles import RARE_BELOW
from loanscore_training.data.loans import Loans

_NARROWEST = 1 / 12
"""A stretch is at least this share of the range. So only an input with few levels has any."""
_NARROWEST_REFERRED = 0.35
"""Four or more even levels may be a rounded measure, and a value between them is then ordinary."""
_MOST_STRAYS = 0.01
"""The rows that may lie inside a stretch, as a share of those at its rarer end."""
_USUAL_RANGE = (0.01, 0.99)


class Stretch(NamedTuple):
    """Many loans have `low` and many have `high`, and next to none has a value between."""

    low: float
    high: float
    share_of_range: float


def unseen_stretches(field: Field, values: Floats) -> Iterator[Stretch]:
    """The stretches between an input's common values. Only a number has any."""
    if not isinstance(field, NumberField):
        return
    amounts = values[~np.isnan(values) & ~np.isin(values, field.reading.codes)]
    levels, counts = np.unique(amounts, return_counts=True)
    common = np.flatnonzero(counts >= RARE_BELOW)
    if len(common) < 2:
        return
    usual_range = float(np.ptp(np.quantile(amounts, _USUAL_RANGE)))
    for lower, upper in pairwise(common):
        low = float(levels[lower])
        high = float(levels[upper])
        width = high - low
        share = width / max(usual_range, width)
        has_no_value_between = field.seen.whole and width <= 1
        if share < _NARROWEST or has_no_value_between:
            continue
        strays = counts[lower + 1 : upper].sum()
        if strays <= _MOST_STRAYS * min(counts[lower], counts[upper]):
            yield Stretch(low, high, share)


def cautious_cuts(field: Field, stretches: list[Stretch], cuts: Floats) -> Floats:
    """The cuts, moved so that each stretch goes with the end that the direction says is worse.

    A value that is at most a cut lies on its lower side.
    """
    moved = cuts.copy()
    if not field.direction:
        return moved
    for stretch in stretches:
        is_inside = (stretch.low <= cuts) & (cuts < stretch.high)
        moved[is_inside] = stretch.low if field.direction > 0 else _just_under_high(field, stretch)
    return moved


def _just_under_high(field: Field, stretch: Stretch) -> float:
    if isinstance(field, NumberField) and field.seen.whole:
        return stretch.high - 1
    a_thousandth = (stretch.high - stretch.low) / 1000
    # Rounding keeps the cut short where people read it, as in an exported scorecard.
    return float(f"{stretch.high - a_thousandth:.12g}")


def stretches_to_refer(loans: Loans, *, bound: bool) -> Iterator[Segment]:
    """The wide stretches of which no end is known to be worse.

    `bound` is whether the champion follows the inputs' directions.
    """
    X = np.vstack([loans.X, loans.applicants.X]) if loans.applicants else loans.X
    for field, values in zip(loans.schema.fields, X.T, strict=True):
        if bound and field.direction:
            continue
        for stretch in unseen_stretches(field, values):
            if stretch.share_of_range >= _NARROWEST_REFERRED:
                # A value that differs from an end only by rounding is not referred.
                rounding = (stretch.high - stretch.low) / 100
                low = stretch.low + rounding
                high = stretch.high - rounding
                yield Segment(field.name, low, high, unfunded=True)
