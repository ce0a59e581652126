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
"""As a share of the input's range. So only an input with few levels has any stretch."""
_NARROWEST_REFERRED = 0.35
"""Four or more even levels may be a rounded measure, and a value between them is then ordinary."""
_MOST_STRAYS = 0.01
"""The rows that may lie inside a stretch, as a share of those at its rarer end."""


class Stretch(NamedTuple):
    """Many loans have `low` and many have `high`, and next to none has a value between."""

    low: float
    high: float
    share_of_range: float


def unseen_stretches(field: Field, values: Floats) -> Iterator[Stretch]:
    if not isinstance(field, NumberField):
        return
    amounts = values[~np.isnan(values) & ~np.isin(values, field.reading.codes)]
    levels, counts = np.unique(amounts, return_counts=True)
    common = np.flatnonzero(counts >= RARE_BELOW)
    if len(common) < 2:
        return
    usual_range = float(np.ptp(np.quantile(amounts, [0.01, 0.99])))
    for lower, upper in pairwise(common):
        low, high = float(levels[lower]), float(levels[upper])
        share = (high - low) / max(usual_range, high - low)
        if share < _NARROWEST or (field.seen.whole and high - low <= 1):
            continue
        strays = counts[lower + 1 : upper].sum()
        if strays <= _MOST_STRAYS * min(counts[lower], counts[upper]):
            yield Stretch(low, high, share)


def cautious_cuts(field: Field, stretches: list[Stretch], cuts: Floats) -> Floats:
    """The cuts, moved so that each stretch goes with the end that the direction says is worse.

    A value that is at most a cut lies on its lower side.
    """
    moved = cuts.copy()
    for low, high, _ in stretches if field.direction else ():
        whole = isinstance(field, NumberField) and field.seen.whole
        just_under_high = high - 1 if whole else float(f"{high - (high - low) / 1000:.12g}")
        moved[(low <= cuts) & (cuts < high)] = low if field.direction > 0 else just_under_high
    return moved


def stretches_to_refer(loans: Loans, *, bound: bool) -> Iterator[Segment]:
    """Wide stretches of which no end is known to be worse. `bound` is said of the champion."""
    X = np.vstack([loans.X, loans.applicants.X]) if loans.applicants else loans.X
    for field, values in zip(loans.schema.fields, X.T, strict=True):
        if bound and field.direction:
            continue
        for low, high, share in unseen_stretches(field, values):
            if share >= _NARROWEST_REFERRED:
                rounding = (high - low) / 100
                yield Segment(field.name, low + rounding, high - rounding, unfunded=True)
