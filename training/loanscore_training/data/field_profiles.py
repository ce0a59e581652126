"""Learn from the training rows what each field usually holds."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField, Field

RARE_BELOW = 10
MOST_CATEGORIES = 250


def least_rows(rows: int) -> int:
    """How often a category or a word must come, in a table of this size, to stand by itself."""
    return min(RARE_BELOW, max(2, rows // 100))


def pool_rare(field: CategoryField, values: Floats) -> tuple[CategoryField, Floats]:
    """Keep the categories that `values` holds, pooling the rare. Also maps old codes to new."""
    counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=field.levels)
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
    common = common[counts[common] >= least_rows(len(values))]
    common = np.union1d(common, np.arange(field.ordered))  # Each has its neighbours to go by.
    rare = np.setdiff1d(np.flatnonzero(counts), common)
    codes = np.full(field.levels, float(len(common)))
    codes[common] = np.arange(len(common))
    categories, pooled = (tuple(field.categories[at] for at in part) for part in (common, rare))
    return replace(field, categories=categories, rare=pooled), codes


def with_ranges(field: Field, values: Floats, *, required: bool) -> Field:
    """The field, with the statistics of its values and any codes that stand apart from them."""
    present = values[~np.isnan(values)]
    seen = replace(field.seen, gaps=len(present) < len(values))
    field = replace(field, seen=seen, referral=replace(field.referral, required=required))
    if not len(present):
        return field
    if isinstance(field, CategoryField):
        counts = np.bincount(present.astype(int))[: max(len(field.categories), 1)]
        return replace(field, seen=replace(seen, typical=float(counts.argmax())))
    if not isinstance(field, DateField):
        codes = field.reading.codes
        present = present[~np.isin(present, codes)]
        if not len(present):
            return field
        for find in (_bureau_codes, _distant_codes):
            codes = tuple(sorted({*codes, *find(present)}))
            present = present[~np.isin(present, codes)]
        field = replace(field, reading=replace(field.reading, codes=codes))
        sizes = np.abs(present[present != 0]) if present.any() else np.ones(1)
        least, most = (float(f"{size:.3g}") for size in np.quantile(sizes, [0.01, 0.99]))
        seen = replace(seen, sizes=(least, most), whole=not (present % 1).any())
    # The median is rounded, so that it is no one borrower's figure.
    median = float(f"{np.quantile(present, 0.5, method='lower'):.3g}")
    low, high = float(present.min()), float(present.max())
    typical = min(max(median, low), high)
    return replace(field, seen=replace(seen, low=low, high=high, typical=typical))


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


def _distant_codes(present: Floats) -> tuple[float, ...]:
    """A frequent value at either end that is far from all the others, as 365243 is among days."""
    levels, counts = np.unique(present, return_counts=True)
    if len(levels) < 12:
        return ()
    frequent, codes = counts >= max(5, len(present) / 500), []
    # Zero is an amount, however far the others are from it.
    if frequent[-1] and levels[-1] and levels[-1] - levels[-2] > 3 * (levels[-2] - levels[1]):
        codes.append(float(levels[-1]))
    if frequent[0] and levels[0] and levels[1] - levels[0] > 3 * (levels[-2] - levels[1]):
        codes.append(float(levels[0]))
    return tuple(codes)
