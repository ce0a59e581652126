"""A field turns one value into one float. A gap becomes NaN; a bad value raises ValueError."""

import math
import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Real
from typing import Any, Literal

from loanscore.errors import quoted
from loanscore.messages import Message
from loanscore.names import fold
from loanscore.schema.field_parts import (
    FieldWording,
    ReadingRules,
    ReferralRules,
    TrainingStatistics,
)
from loanscore.schema.flat_form import PART_TYPES, flattened, nested
from loanscore.schema.number_parser import NumberParser
from loanscore.schema.remedies import SEND_A_DATE, SEND_TEXT, WRITE_ONE_READING
from loanscore.values.dates import iso_date, read_date, read_short_digits, split_clock
from loanscore.values.notation import UNKNOWN_NOTATION, AmbiguousValue, Notation
from loanscore.values.numbers import BLANK_WORDS, LARGEST
from loanscore.values.spellings import LONGEST_VALUE, by_loose_key, loose_key

NEW_CATEGORY = -1.0
YES = ("yes", "y", "true", "t", "1")
NO = ("no", "n", "false", "f", "0")
_WHOLE_NUMBER = re.compile(r"(?P<whole>[-+]?[0-9]{1,30})([.,]0{1,2})?")
_NUMBER_WITH_ZEROS = re.compile(r"(?P<whole>-?[0-9]{0,9})[.,]0+")
_FLAG_CATEGORIES = {"yes", "no", "y", "n", "true", "false"}


@dataclass(frozen=True, kw_only=True)
class _Field:
    name: str
    direction: int = 0
    """1 if more of the input may only raise the risk, -1 if it may only lower it, and else 0."""
    seen: TrainingStatistics = field(default_factory=TrainingStatistics)
    referral: ReferralRules = field(default_factory=ReferralRules)
    wording: FieldWording = field(default_factory=FieldWording)

    def __getstate__(self) -> dict[str, Any]:
        """A saved pipeline holds a field in its flat form, whichever release saved it."""
        own_names = [member.name for member in fields(self) if member.name not in PART_TYPES]
        return flattened(self) | {name: getattr(self, name) for name in own_names}

    def __setstate__(self, flat: dict[str, Any]) -> None:
        """Earlier releases also saved what a field had cached. That is left behind."""
        stored = flat | nested(flat)
        for name in stored.keys() & {member.name for member in fields(self)}:
            value = stored[name]
            vars(self)[name] = PART_TYPES[name](**value) if name in PART_TYPES else value


@dataclass(frozen=True, kw_only=True)
class NumberField(_Field):
    kind: Literal["number"] = "number"
    reading: ReadingRules = field(default_factory=ReadingRules)

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        # Nearly every value in JSON is a number that stands for itself, and needs no parser.
        if (
            (type(value) is float or type(value) is int)
            and -LARGEST < value < LARGEST
            and not self.reading.moved
        ):
            return value
        return self._parser.parse(value, notation)

    @cached_property
    def _parser(self) -> NumberParser:
        return NumberParser(self.name, self.reading, self.seen)

    @property
    def counted_period(self) -> str:
        """The period that the field counts, if its unit or its name leaves no doubt of that."""
        return self._parser.counted_period

    @property
    def likely_period(self) -> str:
        """The period that the range of its training values suggests, if it counts any."""
        return self._parser.likely_period()

    def code_label(self, code: float) -> str:
        """A code as users write it."""
        labels = {own_code: word for word, own_code in self.reading.words}
        labels |= {own_code: f"{number:g}" for number, own_code in self.reading.moved}
        return labels.get(code, f"{code:.15g}")

    def example(self) -> float | int:
        typical = self.seen.typical
        return int(typical) if float(typical).is_integer() else typical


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
        """Each category's code, under both its label and its key."""
        pool_code = float(len(self.categories))
        codes = {category_key(label): pool_code for label in self.rare}
        for code, label in enumerate(self.categories):
            codes[label] = float(code)
            codes[category_key(label)] = float(code)
        if self.yes_or_no:
            for spellings in (YES, NO):
                known_codes = [codes[word] for word in spellings if word in codes]
                if known_codes:
                    codes = dict.fromkeys(spellings, known_codes[0]) | codes
        return codes

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        return by_loose_key({category_key(label): code for label, code in self._codes.items()})

    @cached_property
    def yes_or_no(self) -> bool:
        keys = {category_key(label) for label in self.categories + self.rare}
        return keys - BLANK_WORDS <= _FLAG_CATEGORIES

    @property
    def levels(self) -> int:
        """How many codes there are. All the rare categories share one."""
        return len(self.categories) + (1 if self.rare else 0)

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if type(value) is str and (code := self._codes.get(value)) is not None:
            return code
        if value is None:
            return math.nan
        if not self._could_be_a_category(value):
            raise ValueError(Message(f"{quoted(value)} is not a category", SEND_TEXT))
        key = category_key(str(value))
        if key in self._codes:
            return self._codes[key]
        if "\N{REPLACEMENT CHARACTER}" in key:
            raise ValueError(f"{quoted(value)} has bytes that are not text in the file's encoding")
        if (code := self._loose_codes.get(loose_key(key))) is not None:
            return code
        return self.code_of_key(key)

    def _could_be_a_category(self, value: object) -> bool:
        if isinstance(value, bool):
            return self.yes_or_no
        if isinstance(value, float):
            return math.isfinite(value)
        return isinstance(value, str | Real) and len(str(value)) <= LONGEST_VALUE

    def code_of_key(self, key: str) -> float:
        """The code of the category that has just this `category_key`."""
        return self._codes.get(key, math.nan if key in BLANK_WORDS else NEW_CATEGORY)

    def code_label(self, code: float) -> str:
        return self.categories[int(code)] if code < len(self.categories) else "(rare)"

    def example(self) -> str | None:
        typical = self.seen.typical
        return self.code_label(typical) if typical < len(self.categories) else None


@dataclass(frozen=True, kw_only=True)
class DateField(_Field):
    """A date is parsed to days. Models see only the months from it to the loan's own date.

    The statistics and limits are in those months, but the loan's own typical date is in days.
    """

    kind: Literal["date"] = "date"
    day_first: bool | None = None
    short_digits: bool = False
    """Whether six digits are a year, a month and a day. Otherwise they are a year and a month."""
    blanks: tuple[str, ...] = ()
    """In a list, what training saw in the place of a date, such as `0000-00-00` or `open`."""
    whole_months: bool = False
    """Whether, in a list, the first day of a month stands for all of that month."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if value is None or (isinstance(value, str) and fold(value) in BLANK_WORDS):
            return math.nan
        if self.blanks and fold(split_clock(str(value))[0]) in self.blanks:
            return math.nan
        if self.short_digits and (day := read_short_digits(str(value))) is not None:
            return float(day)
        readings = read_date(str(value), digits=True)
        if not readings:
            raise ValueError(Message(f"{quoted(value)} is not a date", SEND_A_DATE))

        day_first = self.day_first if notation.day_first is None else notation.day_first
        if day_first is None:
            if len(set(readings.values())) > 1:
                both_dates = f"{iso_date(readings[True])} or {iso_date(readings[False])}"
                doubt = f"{quoted(value)} could be {both_dates}"
                raise AmbiguousValue(Message(doubt, WRITE_ONE_READING))
            return float(next(iter(readings.values())))
        if day_first not in readings:
            first_part = "day" if day_first else "month"
            raise ValueError(
                f"{quoted(value)} does not have the {first_part} first, as this field's dates do; "
                "write it like 2024-01-31"
            )
        return float(readings[day_first])


Field = NumberField | CategoryField | DateField


def category_key(text: str) -> str:
    """The form under which `Rent`, ` RENT`, or `3`, `3.0` and `03`, are one category."""
    key = fold(text)
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key.removesuffix(".")
    number = _WHOLE_NUMBER.fullmatch(key)
    return str(int(number["whole"])) if number else key


def outcome_key(text: str) -> str:
    """Like `category_key`, but a whole number may have any number of decimals: `.000` is `0`."""
    number = _NUMBER_WITH_ZEROS.fullmatch(text.strip())
    if not number:
        return category_key(text)
    has_digits = number["whole"] not in ("", "-")
    return str(int(number["whole"])) if has_digits else "0"
