"""Learn from the training rows what each field usually holds."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField, Field

RARE_BELOW = 10
MOST_CATEGORIES = 250


def pool_rare(field: CategoryField, values: Floats) -> tuple[CategoryField, Floats]:
    """Keep the categories that `values` holds, pooling the rare. Also gives old codes' new ones."""
    counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=field.levels)
    least = min(RARE_BELOW, max(2, len(values) // 100))
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
    common = common[counts[common] >= least]
    rare = np.setdiff1d(np.flatnonzero(counts), common)
    codes = np.full(field.levels, float(len(common)))
    codes[common] = np.arange(len(common))
    categories, pooled = (tuple(field.categories[at] for at in part) for part in (common, rare))
    return replace(field, categories=categories, rare=pooled), codes


def with_ranges(field: Field, values: Floats, *, required: bool) -> Field:
    present = values[~np.isnan(values)]
    field = replace(field, gaps=len(present) < len(values), required=required)
    if not len(present):
        return field
    if isinstance(field, CategoryField):
        counts = np.bincount(present.astype(int))[: max(len(field.categories), 1)]
        return replace(field, typical=float(counts.argmax()))
    if not isinstance(field, DateField):
        field = replace(field, codes=_bureau_codes(present))
        present = present[~np.isin(present, field.codes)]
    # Rounded, so that it is no one borrower's figure.
    typical = float(f"{np.quantile(present, 0.5, method='lower'):.3g}")
    low, high = float(present.min()), float(present.max())
    return replace(field, low=low, high=high, typical=min(max(typical, low), high))


def _bureau_codes(present: Floats) -> tuple[float, ...]:
    """Repeated values that stand apart from the rest and read as codes: -9, -999, 9999."""
    levels, counts = np.unique(present, return_counts=True)
    codes = []
    negative = levels[levels < 0]
    apart = len(negative) == 1 or (len(negative) > 1 and negative.max() < -1)
    few = len(negative) <= 4 and len(levels) > 2 * len(negative) + 2
    if apart and few and not (negative % 1).any() and counts[: len(negative)].min() >= 3:
        codes = negative.tolist()
    for top in range(1, min(4, len(levels) - 2)):
        nines = all(f"{level:.0f}"[:-1].strip("9") == "" and level > 95 for level in levels[-top:])
        if nines and levels[-top] > 2 * levels[-top - 1] and counts[-top:].sum() >= 3:
            return (*codes, *levels[-top:].tolist())
    return tuple(codes)
