"""Set, for each input, which gaps and values an approval may not rest on."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.schema.field_parts import GapRule
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.screen import wide_range
from loanscore.version.settings import FieldSettings
from loanscore_training.audit.directions import counts_backwards, ordinary
from loanscore_training.data.unusable import MONEY
from loanscore_training.words.vocabulary import Vocabulary

PROBED_SHARES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
"""The percentiles that count as ordinary values. Wider ones refer more honest applicants."""
_COMMON_CATEGORY = 0.02
_TENURES = ("employment", "residence", "relationship", "credit_history")
_NO = ("n", "no", "none", "false", "non", "nein", "não", "нет", "否", "无")


def means_never(
    at: int, schema: Schema, X: Floats, declared: FieldSettings, vocabulary: Vocabulary
) -> str | None:
    """Why a gap in an input says that there is no such thing, or None if it may hide one."""
    if declared.empty:
        return "The lender declared it." if declared.empty == "none" else None
    field, gaps = schema.fields[at], np.isnan(X[:, at])
    if field.referral.required or not 0.05 <= gaps.mean() < 1:
        return None
    if vocabulary.never.within(*vocabulary.readings(field.name)):
        return "By its name, it is empty where there is nothing to record."
    for other, values in zip(schema.fields, X.T, strict=True):
        known = ~np.isnan(values)
        if (gaps & known).sum() >= 20 and (none := _none_in(other)):
            mismatched = ((values == none[0]) != gaps)[known].sum()
            if mismatched <= 0.02 * min((gaps & known).sum(), (~gaps & known).sum()):
                return f"It is empty just where {other.name} is {none[1]}."
    return None


def _none_in(field: Field) -> tuple[int, str] | None:
    """The value by which a count or a flag says that there is none, and its label."""
    if isinstance(field, CategoryField):
        noes = (pair for pair in enumerate(field.categories) if pair[1].lower() in _NO)
        return next(noes, None)
    return (0, "0") if isinstance(field, NumberField) else None


def guarded(
    field: Field, values: Floats, declared: FieldSettings, vocabulary: Vocabulary, *, never: bool
) -> Field:
    gaps = np.isnan(values)
    seldom = np.clip(len(values) / 200, 20, 100)
    if never:
        gap_rule = GapRule.NEVER
    elif gaps.sum() < seldom:
        gap_rule = GapRule.RARE
    else:
        gap_rule = GapRule.PROBED
    referral = replace(field.referral, gap_rule=gap_rule)
    if isinstance(field, CategoryField):
        if declared.min is not None or declared.max is not None:
            raise InvalidSetting(f"fields.{field.name}: it holds categories, so has no min or max.")
        counts = np.bincount(values[~gaps].astype(int), minlength=1)
        common = np.flatnonzero(counts >= min(_COMMON_CATEGORY * counts.sum(), counts.max()))
        return replace(field, referral=replace(referral, probes=tuple(map(float, common))))
    amounts = values[ordinary(field, values)]
    probes = (
        np.unique(np.quantile(amounts, PROBED_SHARES, method="lower")) if len(amounts) else amounts
    )
    least, most = _limits(field, amounts, vocabulary)
    limits = (
        least if declared.min is None else declared.min,
        most if declared.max is None else declared.max,
    )
    referral = replace(referral, probes=tuple(probes.tolist()), limits=limits)
    if isinstance(field, NumberField):
        referral = replace(
            referral,
            rare_codes=tuple(
                code for code in field.reading.codes if (values == code).sum() < seldom
            ),
            least_size=_least_size(field, amounts) if declared.min is None else 0.0,
        )
        field = replace(field, wording=replace(field.wording, backwards=counts_backwards(field)))
    return replace(field, referral=referral)


def _least_size(field: NumberField, amounts: Floats) -> float:
    """A rent is either none or some hundreds. In between, it has been given in thousands."""
    sizes = np.abs(amounts[amounts != 0])
    if not field.seen.sizes or len(sizes) < 100 or field.seen.low < 0 or field.seen.sizes[0] < 10:
        return 0.0
    return float(min(sizes.min() / 2, field.seen.sizes[0] / 10))


def _limits(
    field: NumberField | DateField, amounts: Floats, vocabulary: Vocabulary
) -> tuple[float, float]:
    """Training's extremes may be slips themselves, so sizes are judged by its percentiles too."""
    least, most = wide_range(field.seen.low, field.seen.high)
    if isinstance(field, DateField) or not field.seen.sizes:
        return least, most
    small, large = field.seen.sizes
    # A score on a fixed scale has no long tail, so little lies beyond what training saw of it.
    low_tail, high_tail = np.quantile(amounts, [0.05, 0.95])
    margin = (field.seen.high - field.seen.low) / 10
    if len(np.unique(amounts)) > 20:
        least = max(least, field.seen.low - max(low_tail - field.seen.low, margin))
        most = min(most, field.seen.high + max(field.seen.high - high_tail, margin))
    least, most = max(least, -20 * large), min(most, 20 * large)
    kind, known = vocabulary.known_input(field.name)
    if kind in _TENURES and np.mean(amounts == field.seen.high) >= 0.05:
        most = max(most, 6 * field.seen.high, 60)  # The table stops counting, as with "10+ years".
    nothing = float(np.mean(amounts <= 0))
    # A share or a count runs all the way down to zero. An income or a price keeps away from it.
    keeps_away = small >= np.median(amounts) / 20 and (small >= 6 or len(np.unique(amounts)) > 20)
    if known and known.positive:
        positive = nothing < 0.05
    elif known and known.direction == "raises" and nothing:
        positive = False  # Few owe nothing, but some past borrowers did.
    else:
        positive = nothing < 0.001 and (keeps_away or bool(MONEY.search(field.name)))
    if positive:
        least = max(least, small / 10, field.seen.low / 2)
    return float(least), float(most)
