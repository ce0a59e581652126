"""Learn from the training rows what each field usually holds."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore_training.data.hidden_codes import bureau_codes, distant_codes

RARE_BELOW = 10
MOST_CATEGORIES = 250
_USUAL_SIZES = (0.01, 0.99)


def least_rows(rows: int) -> int:
    """How often a category or a word must come, in a table of this size, to stand by itself."""
    one_in_a_hundred = max(2, rows // 100)
    return min(RARE_BELOW, one_in_a_hundred)


def ordinary(field: Field, values: Floats) -> Bools:
    """The values that have an order: no gaps, no codes, and no categories outside the order."""
    if isinstance(field, CategoryField):
        return values < field.ordered
    codes = field.reading.codes if isinstance(field, NumberField) else ()
    return ~np.isnan(values) & ~np.isin(values, codes)


def pool_rare(field: CategoryField, values: Floats) -> tuple[CategoryField, Floats]:
    """Keep the categories that `values` holds, and pool the rare. Also gives the new values."""
    is_filled = ~np.isnan(values)
    old_codes = values[is_filled].astype(int)
    counts = np.bincount(old_codes, minlength=field.levels)
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    common = commonest[counts[commonest] >= least_rows(len(values))]
    # An ordered category is kept however rare it is, since it has its neighbours to go by.
    kept = np.union1d(common, np.arange(field.ordered))
    rare = np.setdiff1d(np.flatnonzero(counts), kept)

    pool_code = float(len(kept))
    new_codes = np.full(field.levels, pool_code)
    new_codes[kept] = np.arange(len(kept))
    new_values = np.full(len(values), np.nan)
    new_values[is_filled] = new_codes[old_codes]

    pooled = replace(
        field,
        categories=tuple(field.categories[code] for code in kept),
        rare=tuple(field.categories[code] for code in rare),
    )
    return pooled, new_values


def with_ranges(
    field: Field, values: Floats, *, required: bool, may_have_codes: bool = True
) -> Field:
    """The field, with the statistics of its values and any codes that stand apart from them."""
    present = values[~np.isnan(values)]
    field = replace(
        field,
        seen=replace(field.seen, gaps=len(present) < len(values)),
        referral=replace(field.referral, required=required),
    )
    if isinstance(field, NumberField):
        present = present[~np.isin(present, field.reading.codes)]
    if not len(present):
        return field
    if isinstance(field, CategoryField):
        return _with_commonest(field, present)
    if isinstance(field, NumberField):
        if may_have_codes:
            field, present = _with_hidden_codes(field, present)
        field = _with_sizes(field, present)

    low = float(present.min())
    high = float(present.max())
    # The median is rounded, so that it is no one borrower's figure.
    median = _rounded(np.quantile(present, 0.5, method="lower"))
    typical = min(max(median, low), high)
    return replace(field, seen=replace(field.seen, low=low, high=high, typical=typical))


def _with_commonest(field: CategoryField, present: Floats) -> CategoryField:
    """The pool of rare categories is typical only if there is no other category."""
    counts = np.bincount(present.astype(int))
    without_the_pool = counts[: max(len(field.categories), 1)]
    return replace(field, seen=replace(field.seen, typical=float(without_the_pool.argmax())))


def _with_hidden_codes(field: NumberField, amounts: Floats) -> tuple[NumberField, Floats]:
    """The field with the codes that nobody declared, and the amounts without those codes."""
    codes = set(field.reading.codes)
    for find_codes in (bureau_codes, distant_codes):
        found = find_codes(amounts)
        codes.update(found)
        amounts = amounts[~np.isin(amounts, found)]
    reading = replace(field.reading, codes=tuple(sorted(codes)))
    return replace(field, reading=reading), amounts


def _with_sizes(field: NumberField, amounts: Floats) -> NumberField:
    sizes = np.abs(amounts[amounts != 0]) if amounts.any() else np.ones(1)
    small, large = np.quantile(sizes, _USUAL_SIZES)
    seen = replace(
        field.seen, sizes=(_rounded(small), _rounded(large)), whole=not (amounts % 1).any()
    )
    return replace(field, seen=seen)


def _rounded(value: float) -> float:
    """Round to three significant figures."""
    return float(f"{value:.3g}")
