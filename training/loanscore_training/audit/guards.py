"""Set, for each input, which gaps and values an approval may not rest on."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.schema.field_parts import GapRule, ReferralRules
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.version.settings import FieldSettings
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.limits import credible_range, least_size
from loanscore_training.data.field_profiles import ordinary

_PROBED_SHARES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
"""The percentiles that count as ordinary values. Wider ones refer more honest applicants."""
_COMMON_CATEGORY = 0.02

# A gap or a code is too rare to learn from below one row in so many, within these bounds.
_ROWS_TO_A_RARE_ONE = 200
_ALWAYS_RARE_BELOW = 20
_NEVER_RARE_FROM = 100


def referral_rules(
    field: Field,
    values: Floats,
    declared: FieldSettings,
    vocabulary: Vocabulary,
    *,
    gaps_mean_never: bool,
) -> ReferralRules:
    """The rules by which an application is referred for its value of this input."""
    rare_below = np.clip(len(values) / _ROWS_TO_A_RARE_ONE, _ALWAYS_RARE_BELOW, _NEVER_RARE_FROM)
    if gaps_mean_never:
        gap_rule = GapRule.NEVER
    elif np.isnan(values).sum() < rare_below:
        gap_rule = GapRule.RARE
    else:
        gap_rule = GapRule.PROBED
    rules = replace(field.referral, gap_rule=gap_rule)

    if isinstance(field, CategoryField):
        if declared.min is not None or declared.max is not None:
            raise InvalidSetting(f"fields.{field.name}: it holds categories, so has no min or max.")
        return replace(rules, probes=_common_categories(values))

    amounts = values[ordinary(field, values)]
    least, most = credible_range(field, amounts, vocabulary)
    if declared.min is not None:
        least = declared.min
    if declared.max is not None:
        most = declared.max
    rules = replace(rules, probes=_ordinary_amounts(amounts), limits=(least, most))
    if not isinstance(field, NumberField):
        return rules

    rare_codes = [code for code in field.reading.codes if (values == code).sum() < rare_below]
    return replace(
        rules,
        rare_codes=tuple(rare_codes),
        least_size=least_size(field, amounts) if declared.min is None else 0.0,
    )


def _common_categories(values: Floats) -> tuple[float, ...]:
    """The codes of the common categories. The commonest is always among them."""
    counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=1)
    fewest = min(_COMMON_CATEGORY * counts.sum(), counts.max())
    return tuple(float(code) for code in np.flatnonzero(counts >= fewest))


def _ordinary_amounts(amounts: Floats) -> tuple[float, ...]:
    if not len(amounts):
        return ()
    percentiles = np.quantile(amounts, _PROBED_SHARES, method="lower")
    return tuple(np.unique(percentiles).tolist())
