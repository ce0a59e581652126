"""Compare each value of an application with what training saw, and flag what is unusual."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from typing import Literal, NamedTuple, NotRequired

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Bools, Floats, kernel, padded
from loanscore.schema.field_parts import GapRule
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field, NumberField
from loanscore.schema.schema import Schema

WarningCode = Literal["missing", "new_category", "out_of_range", "excluded_segment"]


class Flag(IntEnum):
    """What is unusual about one value. Every flag after POOLED refers the application."""

    NONE = 0
    GAP = auto()
    POOLED = auto()
    """A new category, which is scored as one of the rare ones."""

    UNSEEN_GAP = auto()
    RARE_GAP = auto()
    REQUIRED_GAP = auto()
    RARE_CODE = auto()
    UNSEEN_CATEGORY = auto()
    FAR = auto()
    BEYOND_LIMITS = auto()
    """A value that the input's limits rule out, though it is in or near training's range."""
    LEAKING_SEGMENT = auto()
    UNFUNDED_SEGMENT = auto()

    # The assessor sets this one, since the screen sees no lists.
    UNFOUNDED = auto()

    # The screen never sets these two. A strategy does, where an approval would rest on the value.
    DECISIVE_GAP = auto()
    DECISIVE_CATEGORY = auto()


_WARNINGS: dict[int, tuple[WarningCode, str | None]] = {
    Flag.GAP: ("missing", None),
    Flag.POOLED: ("new_category", None),
    Flag.UNSEEN_GAP: ("missing", "The model never saw a gap here."),
    Flag.RARE_GAP: ("missing", "The model saw too few gaps here to learn what one means."),
    Flag.REQUIRED_GAP: ("missing", "The lender requires this input."),
    Flag.RARE_CODE: ("missing", "The model saw this code too seldom to learn what it means."),
    Flag.UNSEEN_CATEGORY: ("new_category", "The model never saw this category."),
    Flag.FAR: ("out_of_range", "This is far outside the range that the model saw."),
    Flag.BEYOND_LIMITS: (
        "out_of_range",
        "This is not among the values that are accepted without a review.",
    ),
    Flag.LEAKING_SEGMENT: (
        "excluded_segment",
        "Past loans like this gave their outcome away, and were left out.",
    ),
    Flag.UNFUNDED_SEGMENT: (
        "excluded_segment",
        "The lender has seldom or never lent to applicants like this.",
    ),
    Flag.UNFOUNDED: (
        "missing",
        "It comes from a list that is unknown, or is unlike any that the model saw. Check the "
        "application's date, and the records' dates, gaps and categories.",
    ),
    Flag.DECISIVE_GAP: ("missing", "With an ordinary value here, it might have been declined."),
    Flag.DECISIVE_CATEGORY: (
        "new_category",
        "With a known category here, it might have been declined.",
    ),
}
"""Each flag's code, and why it refers the application if it does."""

_NEAR = 0.1
"""A value is near training's range if it is outside by at most this share of the range's width."""

_INPUT_RULE = np.dtype(
    [
        ("gap_flag", np.int64),
        ("is_category", np.bool_),
        ("pool", np.float64),
        ("least", np.float64),
        ("most", np.float64),
        ("least_size", np.float64),
        ("far_below", np.float64),
        ("far_above", np.float64),
    ],
    align=True,
)
"""How one input is screened. A number that does not apply to it is NaN."""
_SEGMENT_RULE = np.dtype(
    [
        ("column", np.int64),
        ("low", np.float64),
        ("high", np.float64),
        ("gap", np.bool_),
        ("flag", np.int64),
    ],
    align=True,
)


def refers(flags: Array) -> Bools:
    """Whether each flag refers its application."""
    return flags > Flag.POOLED.value


class Caution(TypedDict):
    """One of an answer's `warnings`."""

    code: WarningCode
    feature: str
    refer: NotRequired[str]
    """Present if this refers the application: why it does."""


class Screened(NamedTuple):
    X: Floats
    """The rows as models take them: a new category has joined the rare ones, or become a gap."""
    flags: Array
    """Each value's `Flag`, in the shape (rows, inputs)."""
    referred: Bools

    def take(self, rows: Array) -> "Screened":
        return Screened(self.X[rows], self.flags[rows], self.referred[rows])

    def main_causes(self, names: Sequence[str]) -> str:
        """The three inputs that refer the most rows, each with its count."""
        counts = refers(self.flags).sum(axis=0)
        most_first = np.argsort(-counts, kind="stable")
        return ", ".join(f"{names[at]} ({counts[at]:,})" for at in most_first[:3] if counts[at])


@dataclass(frozen=True)
class Segment:
    """The rows whose value in a column lies from `low` to `high`, or is a gap if `gap`.

    The default range is empty.
    """

    column: str
    low: float = 1.0
    high: float = 0.0
    gap: bool = False
    unfunded: bool = False
    """True if such applicants were not lent to. False if their loans gave the outcome away."""

    def holds(self, values: Floats) -> Bools:
        in_range = (values >= self.low) & (values <= self.high)
        return in_range | (np.isnan(values) & self.gap)


class Screen:
    def __init__(self, schema: Schema, segments: Sequence[Segment] = ()) -> None:
        """`segments` are the kinds of loan that the audit kept out of training."""
        self._names = schema.names
        self._rules = np.array([_rule_of(field) for field in schema.fields], _INPUT_RULE)
        numbers = [field if isinstance(field, NumberField) else None for field in schema.fields]
        self._codes = padded([field.reading.codes if field else () for field in numbers], np.nan)
        self._rare_codes = padded(
            [field.referral.rare_codes if field else () for field in numbers], np.nan
        )
        self._segments = np.array([self._segment_rule(one) for one in segments], _SEGMENT_RULE)
        self.warnings = lru_cache(maxsize=4096)(self._warnings)

    def _segment_rule(self, segment: Segment) -> tuple[int, float, float, bool, int]:
        flag = Flag.UNFUNDED_SEGMENT if segment.unfunded else Flag.LEAKING_SEGMENT
        return self._names.index(segment.column), segment.low, segment.high, segment.gap, flag

    def apply(self, X: Floats) -> Screened:
        return Screened(*_screen(X, self._rules, self._codes, self._rare_codes, self._segments))

    def _warnings(self, flags: bytes) -> list[Caution]:
        """What one row of flags says. Answers share the list, so it must not be changed."""
        warnings = []
        for name, flag in zip(self._names, flags, strict=True):
            if flag != Flag.NONE:
                code, why_it_refers = _WARNINGS[flag]
                warning = Caution(code=code, feature=name)
                if why_it_refers:
                    warning["refer"] = why_it_refers
                warnings.append(warning)
        return warnings


def _rule_of(field: Field) -> tuple[int, bool, float, float, float, float, float, float]:
    """An input's record of _INPUT_RULE."""
    if isinstance(field, CategoryField):
        pool = len(field.categories) if field.rare else np.nan
        return _gap_flag(field), True, pool, np.nan, np.nan, np.nan, np.nan, np.nan
    least, most = field.referral.limits or wide_range(field.seen.low, field.seen.high)
    least_size = field.referral.least_size if isinstance(field, NumberField) else np.nan
    far_below, far_above = _near_range(field.seen.low, field.seen.high)
    return _gap_flag(field), False, np.nan, least, most, least_size, far_below, far_above


def _near_range(low: float, high: float) -> tuple[float, float]:
    """The values that cannot be called far from training's. Under half of its least is far."""
    margin = (high - low) * _NEAR
    least = max(low - margin, low / 2) if low > 0 else low - margin
    return least, high + margin


def _gap_flag(field: Field) -> Flag:
    if field.referral.required:
        return Flag.REQUIRED_GAP
    if field.referral.gap_rule is GapRule.NEVER:
        return Flag.GAP
    if not field.seen.gaps:
        return Flag.UNSEEN_GAP
    return Flag.RARE_GAP if field.referral.gap_rule is GapRule.RARE else Flag.GAP


def wide_range(low: float, high: float) -> tuple[float, float]:
    """Training's range and half its width on each side, but not below zero if training was not."""
    margin = (high - low) / 2
    least = max(low - margin, 0) if low >= 0 else low - margin
    return least, high + margin


@kernel
def _screen(
    sent: Floats, rules: Array, codes: Floats, rare_codes: Floats, segments: Array
) -> tuple[Floats, Array, Bools]:
    """The members of `Screened`. Both kinds of code have a row for each input, padded with NaN."""
    X = sent.copy()
    flags = np.zeros(sent.shape, np.uint8)
    referred = np.zeros(len(X), np.bool_)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value = X[row, column]
            rule = rules[column]
            flag = Flag.NONE.value
            if np.isnan(value):
                flag = rule["gap_flag"]
            elif rule["is_category"] and value == NEW_CATEGORY:
                has_pool = not np.isnan(rule["pool"])
                flag = Flag.POOLED.value if has_pool else Flag.UNSEEN_CATEGORY.value
                X[row, column] = rule["pool"]
            else:
                if value < rule["least"] or value > rule["most"] or 0 < value < rule["least_size"]:
                    is_far = value < rule["far_below"] or value > rule["far_above"]
                    flag = Flag.FAR.value if is_far else Flag.BEYOND_LIMITS.value
                # A bureau's code lies outside the range of the amounts, and is not far for that.
                for at in range(codes.shape[1]):
                    if value == codes[column, at]:
                        flag = Flag.NONE.value
                for at in range(rare_codes.shape[1]):
                    if value == rare_codes[column, at]:
                        flag = Flag.RARE_CODE.value
            flags[row, column] = flag
            referred[row] |= flag > Flag.POOLED.value
        for segment in segments:
            value = X[row, segment["column"]]
            if segment["low"] <= value <= segment["high"] or (np.isnan(value) and segment["gap"]):
                flags[row, segment["column"]] = segment["flag"]
                referred[row] = True
    return X, flags, referred
