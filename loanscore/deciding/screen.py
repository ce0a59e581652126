"""The rules that warn of an application or refer it to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, NotRequired

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field, NumberField
from loanscore.schema.schema import Schema

GAP, POOLED, _NEW_GAP, _RARE_GAP, _REQUIRED, _UNSEEN, _FAR, _SEGMENT = range(1, 9)
DECISIVE_GAP, DECISIVE_NEW, _RARE_CODE, _UNFUNDED = range(9, 13)
"""A cell's flags. All but the first two refer the application."""
_WARNINGS: dict[int, tuple[Any, str | None]] = {
    GAP: ("missing", None),
    POOLED: ("new_category", None),
    DECISIVE_GAP: ("missing", "With an ordinary value here, it might have been declined."),
    DECISIVE_NEW: ("new_category", "With a known category here, it might have been declined."),
    _RARE_GAP: ("missing", "The model saw too few gaps here to learn what one means."),
    _RARE_CODE: ("missing", "The model saw this code too seldom to learn what it means."),
    _NEW_GAP: ("missing", "The model never saw a gap here."),
    _REQUIRED: ("missing", "The lender requires this input."),
    _UNSEEN: ("new_category", "The model never saw this category."),
    _FAR: ("out_of_range", "This is far outside the range that the model saw."),
    _UNFUNDED: ("excluded_segment", "The lender has seldom or never lent to applicants like this."),
    _SEGMENT: (
        "excluded_segment",
        "Past loans like this gave their outcome away, and were left out.",
    ),
}


class Caution(TypedDict):
    """One of an answer's `warnings`."""

    code: Literal["missing", "new_category", "out_of_range", "excluded_segment"]
    feature: str
    refer: NotRequired[str]
    """Present if this refers the application: why it does."""


class Screened(NamedTuple):
    X: Floats
    """The rows as models take them: a new category has joined the rare ones, or become a gap."""
    flags: Array
    """Of shape (rows, inputs): 0, or which warning the cell gets."""
    referred: Bools

    def main_causes(self, names: Sequence[str]) -> str:
        """The inputs that refer the most rows, each with its count."""
        counts = (self.flags > POOLED).sum(axis=0)
        most = [at for at in np.argsort(-counts, kind="stable")[:3] if counts[at]]
        return ", ".join(f"{names[at]} ({counts[at]:,})" for at in most)


@dataclass(frozen=True)
class Segment:
    """The rows whose value in a column lies from `low` to `high`, or is a gap if `gap`."""

    column: str
    low: float = 1.0
    high: float = 0.0
    gap: bool = False
    unfunded: bool = False
    """True if such applicants were not lent to. False if their loans gave the outcome away."""

    def holds(self, values: Floats) -> Bools:
        return (values >= self.low) & (values <= self.high) | (np.isnan(values) & self.gap)


class Screen:
    """Compares applications with what training saw."""

    def __init__(self, schema: Schema, segments: Sequence[Segment] = ()) -> None:
        """`segments` are the kinds of loan that the audit kept out of training."""
        self._names = schema.names
        codes = [field.codes if isinstance(field, NumberField) else () for field in schema.fields]
        self._rules = np.full((len(codes), 5 + 2 * max(map(len, codes))), np.nan)
        for rule, field, known in zip(self._rules, schema.fields, codes, strict=True):
            rule[0] = _gap_flag(field)
            if isinstance(field, CategoryField):
                rule[1] = len(field.categories) if field.rare else NEW_CATEGORY
            else:
                rule[2:4] = field.limits or wide_range(field.low, field.high)
            if isinstance(field, NumberField):
                rule[4] = field.least_size
                for at, code in enumerate(known):
                    rule[5 + 2 * at : 7 + 2 * at] = code, _RARE_CODE * (code in field.rare_codes)
        bounds = [
            (
                schema.names.index(s.column),
                s.low,
                s.high,
                s.gap,
                _UNFUNDED if s.unfunded else _SEGMENT,
            )
            for s in segments
        ]
        self._segments = np.array(bounds, dtype=np.float64).reshape(-1, 5)
        self.warnings = lru_cache(maxsize=4096)(self._warnings)

    def apply(self, X: Floats) -> Screened:
        return Screened(*_screen(X, self._rules, self._segments))

    def _warnings(self, flags: bytes) -> list[Caution]:
        """What one row of flags says. The list is shared, so it must not be changed."""
        warnings = []
        for name, flag in zip(self._names, flags, strict=True):
            if flag:
                code, why = _WARNINGS[flag]
                warnings.append(Caution(code=code, feature=name))
                if why:
                    warnings[-1]["refer"] = why
        return warnings


def _gap_flag(field: Field) -> int:
    if field.required:
        return _REQUIRED
    if field.gap_rule == "never":
        return GAP
    return _NEW_GAP if not field.gaps else _RARE_GAP if field.gap_rule == "rare" else GAP


def wide_range(low: float, high: float) -> tuple[float, float]:
    """Training's range and half its width on each side, but not below zero if training was not."""
    margin = (high - low) / 2
    return max(low - margin, 0) if low >= 0 else low - margin, high + margin


@kernel
def _screen(sent: Floats, rules: Floats, segments: Floats) -> tuple[Floats, Array, Bools]:
    """`rules[c]`: a gap's flag; a category's pool; limits; the least size; codes with flags."""
    X, flags = sent.copy(), np.zeros(sent.shape, np.uint8)
    referred = np.empty(len(X), np.bool_)
    for row in range(len(X)):
        worst = 0
        for column in range(X.shape[1]):
            value, pool, flag = X[row, column], rules[column, 1], 0
            if value != value:
                flag = int(rules[column, 0])
            elif value == NEW_CATEGORY and pool == pool:
                flag = _UNSEEN if pool == NEW_CATEGORY else POOLED
                X[row, column] = np.nan if pool == NEW_CATEGORY else pool
            else:
                if (
                    value < rules[column, 2]
                    or value > rules[column, 3]
                    or 0 < value < rules[column, 4]
                ):
                    flag = _FAR
                for code in range(5, rules.shape[1], 2):
                    if value == rules[column, code]:
                        flag = int(rules[column, code + 1])
            flags[row, column] = flag
            worst = max(worst, flag)
        for at in range(len(segments)):
            column = int(segments[at, 0])
            value = X[row, column]
            if segments[at, 1] <= value <= segments[at, 2] or (value != value and segments[at, 3]):
                flags[row, column] = worst = int(segments[at, 4])
        referred[row] = worst > POOLED
    return X, flags, referred
