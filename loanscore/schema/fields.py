"""A field turns one value into one float. A gap becomes NaN; a bad value raises ValueError."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from loanscore.errors import quoted
from loanscore.names import fold
from loanscore.schema.dates import iso_date, read_date
from loanscore.schema.numbers import BLANK_WORDS, BLANKS, LARGEST, Written, read_number

NEW_CATEGORY = -1.0
LONGEST_VALUE = 1000


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes numbers and dates."""

    decimal: str | None = None
    day_first: bool | None = None


UNKNOWN_NOTATION = Notation()


class AmbiguousValue(ValueError):
    """Text with two readings, and nothing to choose between them."""


@dataclass(frozen=True, kw_only=True)
class _Field:
    name: str
    gaps: bool = False
    """Whether training saw a gap here."""
    required: bool = False
    """Whether the lender wants every gap here referred."""
    typical: float = 0.0
    direction: int = 0
    """1 if more of it may only raise the risk, -1 if it may only lower it, and else 0."""


@dataclass(frozen=True, kw_only=True)
class NumberField(_Field):
    kind: Literal["number"] = "number"
    low: float = 0.0
    high: float = 0.0
    unit: str = ""
    decimal: str = "."
    grouped: bool = False
    """Whether training wrote thousands with the other mark."""
    codes: tuple[float, ...] = ()
    """Bureau codes such as -9, which lie outside `low` and `high`."""
    strays: tuple[str, ...] = ()
    """Words that training read as gaps."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if type(value) is float or type(value) is int:
            if -LARGEST < value < LARGEST:
                return value
            raise ValueError("must be a finite number, smaller than 1e30")
        if value is None:
            return math.nan
        if isinstance(value, str) and len(value) <= LONGEST_VALUE:
            if written := read_number(value):
                return self.parse(self._choose(written, value, notation))
            # A program that sends "NaN" has failed at a sum. Tables spell gaps so, and their
            # reader has removed those already.
            if (word := fold(value)) != "nan" and (word in BLANK_WORDS or word in self.strays):
                return math.nan
        if (self.low, self.high) == (0, 1) and (word := str(value).lower()) in ("false", "true"):
            return float(word == "true")
        raise ValueError(f"{quoted(value)} is not a number; send a number, or null for a gap")

    def _choose(self, written: Written, text: str, notation: Notation) -> float:
        mark = next(iter(written.readings))
        if written.ambiguous:
            if notation.decimal or self.grouped:
                mark = notation.decimal or self.decimal
            elif "," in written.digits:
                if self.decimal != ",":
                    raise AmbiguousValue(
                        f"{quoted(text)} could have a decimal comma or a thousands comma; write a "
                        "plain number, or pass --decimal point or --decimal comma (?decimal= in "
                        "a batch request)"
                    )
                mark = ","
        number = written.readings[mark]
        if written.unit == "%" and not self.unit and self.low < self.high:
            if max(-self.low, self.high) <= 1.5:  # The column was trained on fractions.
                return float(f"{number / 100:.15g}")
            if 0 < abs(self.typical) < 1:
                raise ValueError(
                    f"{quoted(text)} could be {number:g} or {number / 100:g} in this field; send a "
                    "plain number, on the training table's scale"
                )
        if written.unit and self.unit and written.unit != self.unit:
            for periods in ({"months": 1, "years": 12}, {"days": 1, "weeks": 7}):
                if {written.unit, self.unit} == periods.keys():
                    return number * periods[written.unit] / periods[self.unit]
            raise ValueError(f"{quoted(text)} is not in this field's unit, which is {self.unit}")
        return number

    def example(self) -> float | int:
        return int(self.typical) if float(self.typical).is_integer() else self.typical


@dataclass(frozen=True, kw_only=True)
class CategoryField(_Field):
    """Categories are coded by position. The pool of rare ones, if any, comes last."""

    kind: Literal["category"] = "category"
    categories: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = dict.fromkeys(map(category_key, self.rare), float(len(self.categories)))
        for code, label in enumerate(self.categories):
            codes[label] = codes[category_key(label)] = float(code)
        for spellings in (("yes", "y", "true", "t", "1"), ("no", "n", "false", "f", "0")):
            known = [codes[word] for word in spellings if word in codes]
            if self._yes_or_no and known:
                codes = dict.fromkeys(spellings, known[0]) | codes
        return codes

    @cached_property
    def _yes_or_no(self) -> bool:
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
            not isinstance(value, str | int | float)
            or (isinstance(value, float) and not math.isfinite(value))
            or (isinstance(value, bool) and not self._yes_or_no)
            or len(str(value)) > LONGEST_VALUE
        ):
            raise ValueError(f"{quoted(value)} is not a category; send text, or null for a gap")
        key = category_key(str(value))
        return self._codes.get(key, math.nan if key in BLANK_WORDS else NEW_CATEGORY)

    def label(self, code: float) -> str:
        return self.categories[int(code)] if code < len(self.categories) else "(rare)"

    def example(self) -> str | None:
        return self.label(self.typical) if self.typical < len(self.categories) else None


@dataclass(frozen=True, kw_only=True)
class DateField(_Field):
    """Parsed to days. Models see only the months from it to the loan's own date.

    `low` and `high` are in those months, and `typical` too, except for the loan's own date.
    """

    kind: Literal["date"] = "date"
    low: float = 0.0
    high: float = 0.0
    day_first: bool | None = None

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if value is None or (isinstance(value, str) and fold(value) in BLANK_WORDS):
            return math.nan
        readings = read_date(str(value), digits=True)
        if not readings:
            raise ValueError(f"{quoted(value)} is not a date; send one like 2024-01-31, or null")
        if len(set(readings.values())) == 1:
            return float(next(iter(readings.values())))
        day_first = self.day_first if notation.day_first is None else notation.day_first
        if day_first is None:
            raise AmbiguousValue(
                f"{quoted(value)} could be {iso_date(readings[True])} or "
                f"{iso_date(readings[False])}; write it so, or pass --dates day-first or "
                "--dates month-first (?dates= in a batch request)"
            )
        return float(readings[day_first])


Field = NumberField | CategoryField | DateField


def category_key(text: str) -> str:
    """The form under which `Rent`, ` RENT`, or `3`, `3.0` and `03`, are one category."""
    key = fold(text)
    key = key.removesuffix(".") if key[-2:-1].isalpha() else key
    whole = re.fullmatch(r"([-+]?[0-9]{1,30})([.,]0{1,2})?", key)
    return str(int(whole[1])) if whole else key


def is_blank(text: str | None) -> bool:
    return text is None or fold(text) in BLANKS
