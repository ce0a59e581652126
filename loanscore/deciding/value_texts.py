"""An applicant's value, as a reason's sentence states it."""

import math
from typing import NamedTuple

from loanscore.schema.fields import CategoryField, DateField, Field, NumberField, category_key
from loanscore.values.numbers import DAYS_IN, read_amount, read_bound

LARGEST_IN_FULL = 1e15
"""A number of this size or more is written with an exponent."""
LEAST_GROUPED = 10_000
"""A smaller number has no comma, since it may be a year."""
_SIGNIFICANT_DIGITS = 4
_FEWEST_DECIMALS = 2
_MOST_DECIMALS = 8
_SIGNS_BEFORE_AN_AMOUNT = frozenset("$€£¥₹₦₩₱")
_LONGEST_VALUE = 60


class NumberStyle(NamedTuple):
    """How one input's numbers are written. The exported SQL writes them by this too."""

    decimals: int
    """At most so many. Zeros at the end are dropped."""
    before: str = ""
    after: str = ""
    period: str = ""
    """The period that is counted, in the singular, such as "month"."""
    minus: str = "-"
    after_a_negative: str | None = None


_MONTHS_FROM_THE_LOAN = NumberStyle(
    decimals=1,
    period="month",
    after=" before this application",
    minus="",
    after_a_negative=" after this application",
)


def number_style(field: NumberField | DateField) -> NumberStyle:
    if isinstance(field, DateField):
        return _MONTHS_FROM_THE_LOAN
    whole_digits = math.floor(math.log10(field.seen.largest_size or 1)) + 1
    decimals = min(max(_SIGNIFICANT_DIGITS - whole_digits, _FEWEST_DECIMALS), _MOST_DECIMALS)
    unit = field.reading.unit
    if unit in DAYS_IN:
        return NumberStyle(decimals, period=unit.removesuffix("s"))
    if unit in _SIGNS_BEFORE_AN_AMOUNT:
        return NumberStyle(decimals, before=unit)
    if unit in ("", "%"):
        return NumberStyle(decimals, after=unit)
    return NumberStyle(decimals, after=f" {unit.upper()}")


def written_number(number: float, style: NumberStyle) -> str:
    digits = _digits(abs(number), style.decimals)
    period = ""
    if style.period:
        period = f" {style.period}" if digits == "1" else f" {style.period}s"
    if number < 0:
        return f"{style.minus}{style.before}{digits}{period}{style.after_a_negative or style.after}"
    return f"{style.before}{digits}{period}{style.after}"


def _digits(size: float, decimals: int) -> str:
    """It rounds by steps that SQL can repeat to the last bit."""
    if size >= LARGEST_IN_FULL:
        return f"{size:.6g}"
    whole = math.floor(size)
    fraction = math.floor((size - whole) * 10**decimals + 0.5)
    if fraction == 10**decimals:
        whole, fraction = whole + 1, 0
    digits = f"{whole:,}" if whole >= LEAST_GROUPED else str(whole)
    return f"{digits}.{fraction:0{decimals}}".rstrip("0") if fraction else digits


class ValueText:
    """Writes the values of one input."""

    def __init__(self, field: Field) -> None:
        self._field = field
        self._style = None if isinstance(field, CategoryField) else number_style(field)

    def of(self, value: float) -> str:
        """A parsed value."""
        field = self._field
        if math.isnan(value):
            return "not given"
        if isinstance(field, CategoryField):
            return field.code_label(value)
        if isinstance(field, NumberField) and value in field.reading.codes:
            return field.code_label(value)
        assert self._style
        return written_number(value, self._style)

    def may_hide_the_value(self, value: float) -> bool:
        """Whether parsing may have lost something that the applicant said."""
        field = self._field
        if isinstance(field, CategoryField):
            # Rare and new categories share a code, or count as a gap.
            return not value < len(field.categories)
        # `10+ years` is parsed as 10, and `< 1 year` as a half.
        return isinstance(field, NumberField) and bool(field.counted_period)

    def as_sent(self, sent: str) -> str | None:
        """The value as it was sent, where that says more than the parsed one. Else None."""
        field = self._field
        text = " ".join(sent.split())[:_LONGEST_VALUE]
        if isinstance(field, CategoryField):
            is_a_gap = math.isnan(field.code_of_key(category_key(text)))
            return None if is_a_gap else text
        assert isinstance(field, NumberField)
        written = read_amount(text) or read_bound(text, field.counted_period)
        return text if written and written.open_ended else None
