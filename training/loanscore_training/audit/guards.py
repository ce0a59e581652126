"""Set, for each input, which gaps and values an approval may not rest on."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.screen import wide_range
from loanscore.errors import InvalidSetting
from loanscore.schema.fields import CategoryField, DateField, Field, GapRule, NumberField
from loanscore.schema.schema import Schema
from loanscore_training.audit.directions import ordinary
from loanscore_training.audit.vocabulary import Vocabulary
from loanscore_training.data.unusable import MONEY
from loanscore_training.settings import FieldSettings

PROBED_SHARES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
"""The percentiles that count as ordinary values. Wider ones refer more honest applicants."""
_COMMON_CATEGORY = 0.02


def means_never(
    at: int, schema: Schema, X: Floats, declared: FieldSettings, vocabulary: Vocabulary
) -> str | None:
    """Why a gap in an input says that there is no such thing, or None if it may hide one."""
    if declared.empty:
        return "The lender declared it." if declared.empty == "none" else None
    field, gaps = schema.fields[at], np.isnan(X[:, at])
    if field.required or not 0.05 <= gaps.mean() < 1:
        return None
    if vocabulary.never.within(*vocabulary.readings(field.name)):
        return "By its name, it is empty where there is nothing to record."
    for other, values in zip(schema.fields, X.T, strict=True):
        known = ~np.isnan(values)
        if isinstance(other, NumberField) and (gaps & known).sum() >= 20:
            mismatched = ((values == 0) != gaps)[known].sum()
            if mismatched <= 0.02 * min((gaps & known).sum(), (~gaps & known).sum()):
                return f"It is empty just where {other.name} is 0."
    return None


def guarded(
    field: Field, values: Floats, declared: FieldSettings, vocabulary: Vocabulary, *, never: bool
) -> Field:
    gaps = np.isnan(values)
    seldom = gaps.sum() < np.clip(len(values) / 200, 20, 100)
    rule: GapRule = "never" if never else "rare" if seldom else "probed"
    if isinstance(field, CategoryField):
        if declared.min is not None or declared.max is not None:
            raise InvalidSetting(f"fields.{field.name}: it holds categories, so has no min or max.")
        counts = np.bincount(values[~gaps].astype(int), minlength=1)
        common = np.flatnonzero(counts >= min(_COMMON_CATEGORY * counts.sum(), counts.max()))
        return replace(field, gap_rule=rule, probes=tuple(map(float, common)))
    amounts = values[ordinary(field, values)]
    probes = (
        np.unique(np.quantile(amounts, PROBED_SHARES, method="lower")) if len(amounts) else amounts
    )
    least, most = _limits(field, amounts, vocabulary)
    limits = (
        least if declared.min is None else declared.min,
        most if declared.max is None else declared.max,
    )
    return replace(field, gap_rule=rule, probes=tuple(probes.tolist()), limits=limits)


def _limits(
    field: NumberField | DateField, amounts: Floats, vocabulary: Vocabulary
) -> tuple[float, float]:
    """Training's extremes may be slips themselves, so sizes are judged by its percentiles too."""
    least, most = wide_range(field.low, field.high)
    if isinstance(field, DateField) or not field.sizes:
        return least, most
    small, large = field.sizes
    least, most = max(least, -20 * large), min(most, 20 * large)
    known = vocabulary.known_input(field.name)[1]
    nothing = float(np.mean(amounts <= 0))
    # A share or a count runs all the way down to zero. An income or a price keeps away from it.
    keeps_away = small >= np.median(amounts) / 20 and (small >= 6 or len(np.unique(amounts)) > 20)
    if known and known.positive:
        positive = nothing < 0.05
    else:
        positive = nothing < 0.001 and (keeps_away or bool(MONEY.search(field.name)))
    if positive:
        least = max(least, small / 10, field.low / 2)
    return float(least), float(most)
