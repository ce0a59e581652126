"""A field turns one value into one float. A gap becomes NaN; a bad value raises ValueError."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import pairwise
from numbers import Real
from typing import Any, Literal

import numpy as np

from loanscore.errors import quoted
from loanscore.names import fold, words
from loanscore.values.dates import iso_date, read_date
from loanscore.values.notation import UNKNOWN_NOTATION, Notation
from loanscore.values.numbers import (
    BLANK_WORDS,
    DAYS_IN,
    LARGEST,
    Written,
    in_unit,
    period_of,
    read_amount,
    read_bound,
)
from loanscore.values.spellings import by_loose_key, loose_key

NEW_CATEGORY = -1.0
LONGEST_VALUE = 1000
_MOST_RECENT, _SHORT = 1024, 32
YES, NO = ("yes", "y", "true", "t", "1"), ("no", "n", "false", "f", "0")
GapRule = Literal["probed", "rare", "never", "scored"]
"""An approval with the gap is `probed`, unless the gap is so `rare` that it is always referred, or
means `never`. Versions of format 1 have only `scored`, under which nothing is probed.
"""


class AmbiguousValue(ValueError):
    """Text with two readings, and nothing to choose between them."""


@dataclass(frozen=True, kw_only=True)
class _Field:
    name: str
    label: str = ""
    """What the lender calls it, in reasons, the report and the console."""
    gaps: bool = False
    """Whether training saw a gap here."""
    required: bool = False
    """Whether the lender wants every gap here referred."""
    gap_rule: GapRule = "scored"
    probes: tuple[float, ...] = ()
    """Ordinary values, ascending. An approval must hold with each in place of a gap."""
    typical: float = 0.0
    direction: int = 0
    """1 if more of it may only raise the risk, -1 if it may only lower it, and else 0."""
    sentences: tuple[tuple[str, str], ...] = ()
    """The trade's wording of its reasons, by kind of value."""


@dataclass(frozen=True, kw_only=True)
class NumberField(_Field):
    kind: Literal["number"] = "number"
    low: float = 0.0
    high: float = 0.0
    sizes: tuple[float, float] | None = None
    """The 1st and 99th percentiles of its size, leaving out zeros and codes."""
    limits: tuple[float, float] | None = None
    """A value beyond these is referred."""
    whole: bool = False
    """Whether training saw only whole numbers."""
    unit: str = ""
    decimal: str = "."
    grouped: bool = False
    """Whether training wrote thousands with the other mark."""
    codes: tuple[float, ...] = ()
    """Values that are no amounts, such as a bureau's -9. They lie outside `low` and `high`."""
    rare_codes: tuple[float, ...] = ()
    """Those of `codes` that training saw too seldom to learn from, and that are referred."""
    least_size: float = 0.0
    """A value that is nearer to zero, but not zero, is referred."""
    backwards: bool = False
    """Whether it counts days as negative numbers, so that a higher value is less of the thing."""
    words: tuple[tuple[str, float], ...] = ()
    """Frequent words, each with the one of `codes` that stands for it."""
    moved: tuple[tuple[float, float], ...] = ()
    """Codes that lie among the amounts, each with the one of `codes` that stands for it."""
    strays: tuple[str, ...] = ()
    """Rare words, which training read as gaps."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if type(value) is float or type(value) is int:
            if -LARGEST < value < LARGEST:
                return dict(self.moved).get(value, value) if self.moved else value
            if type(value) is float and value == value and str(value) in self._word_values:
                return self._word_values[str(value)]
            raise ValueError("must be a finite number, smaller than 1e30")
        if value is None:
            return math.nan
        if type(value) is str and notation is UNKNOWN_NOTATION and len(value) <= _SHORT:
            if (number := self._recent.get(value)) is None:
                if len(self._recent) >= _MOST_RECENT:
                    self._recent.clear()
                number = self._recent[value] = self._parse_other(value, notation)
            return number
        return self._parse_other(value, notation)

    @cached_property
    def _recent(self) -> dict[str, float]:
        """Callers send texts such as "36 months" again and again."""
        return {}

    def _parse_other(self, value: object, notation: Notation) -> float:
        if isinstance(value, np.float16 | np.float32):
            return self.parse(float(str(value)))  # By way of text, so that 43.2 stays 43.2.
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):  # NumPy's, for one.
            return self.parse(float(value))
        if isinstance(value, str) and len(value) <= LONGEST_VALUE:
            word, written = _read_text(value)
            if (known := self._word_values.get(word)) is not None:
                return known
            if not written and self.counted_period:
                written = read_bound(value, self.counted_period)
            # A bound such as `< 1 year` is an amount only in a field that is known to count time.
            if written and (self.counted_period or not written.open_ended):
                number = written.readings[self._mark(written, value, notation)]
                return self.parse(self.in_own_unit(number, written.unit, value))
            if (known := self._loose_word_values.get(loose_key(word))) is not None:
                return known
            # "NaN" in JSON means that a calculation failed upstream, so it is refused. In a table
            # it is a gap, and has been removed already.
            if word != "nan" and word in BLANK_WORDS:
                return math.nan
        flag = (self.low, self.high) == (0, 1) or ("true", 1.0) in self.words
        if flag and (word := str(value).lower()) in ("false", "true"):
            return float(word == "true")
        raise ValueError(f"{quoted(value)} is not a number; send a number, or null for a gap")

    @cached_property
    def _word_values(self) -> dict[str, float]:
        return dict.fromkeys(self.strays, math.nan) | dict(self.words)

    @cached_property
    def _loose_word_values(self) -> dict[str, float]:
        return by_loose_key(self._word_values)

    def fits(self, number: Any) -> Any:
        """Whether a number, or each in an array, is of a size and kind that training saw."""
        if self.sizes:
            least, most = self.sizes
        else:
            least = self.low if self.low > 0 else abs(self.typical) / 10
            most = max(-self.low, self.high)
        size = abs(number)
        return (size >= least / 10) & (size <= most * 10) & ((size % 1 == 0) | (not self.whole))

    def _is_usual(self, number: float) -> bool:
        """Zero and the codes are usual too, though they are not of the amounts' size."""
        is_code = number in self.codes or number in dict(self.moved)
        return number == 0 or is_code or bool(self.fits(number))

    def _mark(self, written: Written, text: str, notation: Notation) -> str:
        """The decimal mark to read a number by: its column's, or else what training suggests."""
        readings = written.readings
        if notation.decimal:
            if notation.decimal not in readings:
                raise ValueError(
                    f"{quoted(text)} is not a number under the decimal "
                    f"{'point' if notation.decimal == '.' else 'comma'} that its column uses"
                )
            return notation.decimal
        if not written.ambiguous:
            if "." not in readings and self.whole and not self._is_usual(readings[","]):
                raise ValueError(f"{quoted(text)} looks mistyped; write it as a plain number")
            return next(iter(readings))
        sign = "," if "," in written.digits else "."
        trained = self.grouped or (sign == self.decimal and not self.whole)
        likely = notation.decimal_elsewhere or (self.decimal if trained else None)
        fitting = [mark for mark, number in readings.items() if self.fits(number)]
        if len(fitting) == 1 and likely in (None, fitting[0]):
            return fitting[0]
        if len(fitting) != 1 and likely:
            return likely
        if not fitting and sign == ".":
            return sign
        raise AmbiguousValue(
            f"{quoted(text)} could be {readings['.']:g} or {readings[',']:g}; write it so"
        )

    def in_own_unit(self, number: float, unit: str, text: str) -> float:
        if unit == "%" and not self.unit and self.low < self.high:
            most = self.sizes[1] if self.sizes else max(-self.low, self.high)
            if number / 100 < self.low / 2 and self.low <= number <= self.high:
                return number
            if most <= 1.5:  # The column was trained on fractions.
                return float(f"{number / 100:.15g}")
            if 0 < abs(self.typical) < 1:
                raise ValueError(
                    f"{quoted(text)} could be {number:g} or {number / 100:g} in this field; send a "
                    "plain number, on the training table's scale"
                )
        if unit in DAYS_IN and (period := self.unit or self._named_period) in DAYS_IN:
            return in_unit(number, unit, period)
        if unit in DAYS_IN and not self.unit and unit != self._likely_period:
            raise ValueError(
                f"{quoted(text)} may not be in this field's unit, which training did not state; "
                "send a plain number, on the training table's scale"
            )
        if not unit or not self.unit or unit == self.unit:
            return number
        raise ValueError(f"{quoted(text)} is not in this field's unit, which is {self.unit}")

    @cached_property
    def _named_period(self) -> str:
        found = filter(None, map(period_of, words(self.name)))
        return next(found, "")

    @cached_property
    def counted_period(self) -> str:
        """The period that it counts, if its unit or its name leaves no doubt of that."""
        if self.unit:
            return self.unit if self.unit in DAYS_IN else ""
        for before, word in pairwise(["", *words(self.name)]):
            # `inquiries_6_months` counts inquiries, and not months.
            if period_of(word) and not before.isdigit():
                return self._named_period
        return ""

    @property
    def _likely_period(self) -> str:
        """Of bare numbers, by their range. Terms in months come in threes."""
        in_threes = self.low > 0 and not self.low % 3 and not self.high % 3
        if self.high <= 50 and self.typical <= 15 and not in_threes:
            return "years"
        return "months" if self.high <= 1200 else "days"

    def code_label(self, code: float) -> str:
        """A code as users write it."""
        written = {code: word for word, code in self.words}
        written |= {code: f"{number:g}" for number, code in self.moved}
        return written.get(code, f"{code:.15g}")

    def example(self) -> float | int:
        return int(self.typical) if float(self.typical).is_integer() else self.typical


@dataclass(frozen=True, kw_only=True)
class CategoryField(_Field):
    """Categories are coded by position. The pool of rare ones, if any, comes last."""

    kind: Literal["category"] = "category"
    categories: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()
    ordered: int = 0
    """How many of the categories, from the first, run from least to most."""

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = dict.fromkeys(map(category_key, self.rare), float(len(self.categories)))
        for code, label in enumerate(self.categories):
            codes[label] = codes[category_key(label)] = float(code)
        for spellings in (YES, NO):
            known = [codes[word] for word in spellings if word in codes]
            if self.yes_or_no and known:
                codes = dict.fromkeys(spellings, known[0]) | codes
        return codes

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        return by_loose_key({category_key(label): code for label, code in self._codes.items()})

    @cached_property
    def yes_or_no(self) -> bool:
        keys = {category_key(label) for label in self.categories + self.rare}
        return keys - BLANK_WORDS <= {"yes", "no", "y", "n", "true", "false"}

    @property
    def levels(self) -> int:
        return len(self.categories) + bool(self.rare)

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if type(value) is str and (code := self._codes.get(value)) is not None:
            return code
        if value is None:
            return math.nan
        if (
            not isinstance(value, str | Real)
            or (isinstance(value, float) and not math.isfinite(value))
            or (isinstance(value, bool) and not self.yes_or_no)
            or len(str(value)) > LONGEST_VALUE
        ):
            raise ValueError(f"{quoted(value)} is not a category; send text, or null for a gap")
        key = category_key(str(value))
        if "\ufffd" in key and key not in self._codes:
            raise ValueError(f"{quoted(value)} has bytes that are not text in the file's encoding")
        if key not in self._codes and (code := self._loose_codes.get(loose_key(key))) is not None:
            return code
        return self.code_of_key(key)

    def code_of_key(self, key: str) -> float:
        """The code of the category that has just this `category_key`."""
        return self._codes.get(key, math.nan if key in BLANK_WORDS else NEW_CATEGORY)

    def code_label(self, code: float) -> str:
        return self.categories[int(code)] if code < len(self.categories) else "(rare)"

    def example(self) -> str | None:
        return self.code_label(self.typical) if self.typical < len(self.categories) else None


@dataclass(frozen=True, kw_only=True)
class DateField(_Field):
    """Parsed to days. Models see only the months from it to the loan's own date.

    `low` and `high` are in those months, and `typical` too, except for the loan's own date.
    """

    kind: Literal["date"] = "date"
    low: float = 0.0
    high: float = 0.0
    limits: tuple[float, float] | None = None
    day_first: bool | None = None

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if value is None or (isinstance(value, str) and fold(value) in BLANK_WORDS):
            return math.nan
        readings = read_date(str(value), digits=True)
        if not readings:
            raise ValueError(f"{quoted(value)} is not a date; send one like 2024-01-31, or null")
        day_first = self.day_first if notation.day_first is None else notation.day_first
        if day_first is None and len(set(readings.values())) > 1:
            raise AmbiguousValue(
                f"{quoted(value)} could be {iso_date(readings[True])} or "
                f"{iso_date(readings[False])}; write it so"
            )
        if day_first is not None and day_first not in readings:
            raise ValueError(
                f"{quoted(value)} does not have the {'day' if day_first else 'month'} first, as "
                "this field's dates do; write it like 2024-01-31"
            )
        return float(next(iter(readings.values())) if day_first is None else readings[day_first])


Field = NumberField | CategoryField | DateField


def category_key(text: str) -> str:
    """The form under which `Rent`, ` RENT`, or `3`, `3.0` and `03`, are one category."""
    key = fold(text)
    key = key.removesuffix(".") if key[-2:-1].isalpha() else key
    whole = re.fullmatch(r"([-+]?[0-9]{1,30})([.,]0{1,2})?", key)
    return str(int(whole[1])) if whole else key


def outcome_key(text: str) -> str:
    """Like `category_key`, but a whole number may have any number of decimals: `.000` is `0`."""
    whole = re.fullmatch(r"(-?[0-9]{0,9})[.,]0+", text.strip())
    return str(int(whole[1] + "0") // 10) if whole else category_key(text)


def word_key(text: str) -> str:
    """The form under which a word among numbers is known. Infinity has many spellings."""
    return re.sub(r"^\+?(-?)(infinity|inf|\u221e)$", r"\1inf", fold(text))


@lru_cache(maxsize=4096)
def _read_text(text: str) -> tuple[str, Written | None]:
    """Texts such as "36 months" come again and again."""
    return word_key(text), read_amount(text)
