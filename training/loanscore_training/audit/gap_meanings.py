"""Tell a gap that says "there is no such thing" from one that may hide something."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.settings import FieldSettings
from loanscore.words.vocabulary import Vocabulary

_LEAST_GAPS = 0.05
"""Gaps that mean "never" are common. Rarer ones than this are more likely missing values."""
_FEWEST_GAPS_COMPARED = 20
_MOST_MISMATCHED = 0.02
_NO = ("n", "no", "none", "false", "non", "nein", "não", "нет", "否", "无")


class _Nothing(NamedTuple):
    """The value by which a count or a flag says that there is none."""

    value: int
    label: str


def means_never(
    column: int, schema: Schema, X: Floats, declared: FieldSettings, vocabulary: Vocabulary
) -> str | None:
    """Why a gap in an input says that there is no such thing, or None if it may hide one."""
    if declared.empty:
        return "The lender declared it." if declared.empty == "none" else None
    field = schema.fields[column]
    gaps = np.isnan(X[:, column])
    if field.referral.required or gaps.all() or gaps.mean() < _LEAST_GAPS:
        return None
    for saying in reversed(vocabulary.sayings(field.name)):
        if saying.is_about(vocabulary.never):
            return f"By its {saying.source}, it is empty where there is nothing to record."

    for other, values in zip(schema.fields, X.T, strict=True):
        nothing = _nothing_in(other)
        if nothing and _gaps_coincide_with(nothing, values, gaps):
            return f"It is empty just where {other.name} is {nothing.label}."
    return None


def _nothing_in(field: Field) -> _Nothing | None:
    if isinstance(field, NumberField):
        return _Nothing(0, "0")
    if isinstance(field, CategoryField):
        for code, label in enumerate(field.categories):
            if label.lower() in _NO:
                return _Nothing(code, label)
    return None


def _gaps_coincide_with(nothing: _Nothing, other_values: Floats, gaps: Bools) -> bool:
    """Whether an input has its gaps just where another says that there is none."""
    is_compared = ~np.isnan(other_values)
    gaps = gaps[is_compared]
    if gaps.sum() < _FEWEST_GAPS_COMPARED:
        return False
    says_none = other_values[is_compared] == nothing.value
    mismatched = (says_none != gaps).sum()
    return bool(mismatched <= _MOST_MISMATCHED * min(gaps.sum(), (~gaps).sum()))
