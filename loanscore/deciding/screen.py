"""The score scale, and the rules that warn of an application or refer it to a person."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, NumberField
from loanscore.schema.schema import Schema

DECISIONS = ("approve", "decline", "refer")
_Odds = TypeVar("_Odds", float, Floats)

_GAP, _POOLED, _NEW_GAP, _REQUIRED, _UNSEEN, _FAR, _SEGMENT = range(1, 8)
_WARNINGS = {
    _GAP: ("missing", None),
    _POOLED: ("new_category", None),
    _NEW_GAP: ("missing", "The model never saw a gap here."),
    _REQUIRED: ("missing", "The lender requires this input."),
    _UNSEEN: ("new_category", "The model never saw this category."),
    _FAR: ("out_of_range", "This is far outside the range that the model saw."),
    _SEGMENT: (
        "excluded_segment",
        "Past loans like this gave their outcome away, and were left out.",
    ),
}


@dataclass(frozen=True)
class Scale:
    """`score` points at odds of `odds` good loans to one default, and `doubling` to double them."""

    score: float = 600.0
    odds: float = 50.0
    doubling: float = 20.0

    @cached_property
    def factor(self) -> float:
        """Points for each unit of log-odds of default."""
        return -self.doubling / math.log(2)

    def points(self, log_odds: _Odds) -> _Odds:
        return self.score + self.factor * (log_odds + math.log(self.odds))


@dataclass(frozen=True)
class Segment:
    """The rows whose value in a column lies from `low` to `high`, or is a gap if `gap`."""

    column: str
    low: float = 1.0
    high: float = 0.0
    gap: bool = False

    def holds(self, values: Floats) -> Bools:
        return (values >= self.low) & (values <= self.high) | (np.isnan(values) & self.gap)


@dataclass(frozen=True)
class Policy:
    scale: Scale = Scale()
    segments: tuple[Segment, ...] = ()
    """Applications that the audit kept out of training, and that are therefore referred."""


class Screen:
    """Compares applications with what training saw."""

    def __init__(self, schema: Schema, policy: Policy) -> None:
        self._names = schema.names
        codes = [field.codes if isinstance(field, NumberField) else () for field in schema.fields]
        self._rules = np.full((len(codes), 4 + max(map(len, codes))), np.nan)
        for rule, field, known in zip(self._rules, schema.fields, codes, strict=True):
            rule[0] = _REQUIRED if field.required else _GAP if field.gaps else _NEW_GAP
            if isinstance(field, CategoryField):
                rule[1] = len(field.categories) if field.rare else NEW_CATEGORY
            else:
                margin = (field.high - field.low) / 2
                lowest = max(field.low - margin, 0) if field.low >= 0 else field.low - margin
                rule[2 : 4 + len(known)] = lowest, field.high + margin, *known
        segments = [(schema.names.index(s.column), s.low, s.high, s.gap) for s in policy.segments]
        self._segments = np.array(segments, dtype=np.float64).reshape(-1, 4)
        self.warnings = lru_cache(maxsize=4096)(self._warnings)

    def apply(self, X: Floats) -> Array:
        """Flag each cell, and pool or blank new categories in place. The last column refers."""
        return _screen(X, self._rules, self._segments)

    def _warnings(self, flags: bytes) -> list[dict[str, Any]]:
        """What one row of flags says. The list is shared, so it must not be changed."""
        warnings = []
        for name, flag in zip(self._names, flags, strict=False):
            if flag:
                code, why = _WARNINGS[flag]
                warnings.append({"code": code, "feature": name} | ({"refer": why} if why else {}))
        return warnings


@kernel
def _screen(X: Floats, rules: Floats, segments: Floats) -> Array:
    """`rules[c]`: the flag for a gap; a category's pool; a number's limits; its bureau codes."""
    flags = np.zeros((len(X), X.shape[1] + 1), np.uint8)
    for row in range(len(X)):
        worst = 0
        for column in range(X.shape[1]):
            value, pool, flag = X[row, column], rules[column, 1], 0
            if value != value:
                flag = int(rules[column, 0])
            elif value == NEW_CATEGORY and pool == pool:
                flag = _UNSEEN if pool == NEW_CATEGORY else _POOLED
                X[row, column] = np.nan if pool == NEW_CATEGORY else pool
            elif value < rules[column, 2] or value > rules[column, 3]:
                flag = _FAR
                for code in range(4, rules.shape[1]):
                    if value == rules[column, code]:
                        flag = 0
            flags[row, column] = flag
            worst = max(worst, flag)
        for at in range(len(segments)):
            column = int(segments[at, 0])
            value = X[row, column]
            if segments[at, 1] <= value <= segments[at, 2] or (value != value and segments[at, 3]):
                flags[row, column] = worst = _SEGMENT
        flags[row, -1] = worst > _POOLED
    return flags
