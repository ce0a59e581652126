"""How each of a tape's columns of numbers and dates is read."""

import math
import re
from dataclasses import dataclass

from loanscore.errors import quoted
from loanscore.names import fold
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import DateField, NumberField
from loanscore.values.dates import days_spanned
from loanscore.values.notation import UNKNOWN_NOTATION, Notation

_DAYS_OF_THE_LONGEST_QUARTER = 92
_MONTH_COUNT = re.compile(r"(?P<count>[-+]?[0-9]{1,3})([.,]0+)?( ?months?)?")
_BAND_OF_DAYS = re.compile(r"(?P<least>[0-9]{1,4}) ?(-|\u2013|to) ?[0-9]{1,4}( ?(days|dpd))?")


@dataclass(frozen=True, kw_only=True)
class _MonthCount(NumberField):
    """Reads the cells of `as_of` that are numbers of months. Any other cell is a gap."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        match = _MONTH_COUNT.fullmatch(fold(str(value)).replace("\N{MINUS SIGN}", "-"))
        return float(match["count"]) if match else math.nan


@dataclass(frozen=True, kw_only=True)
class _AsOfDay(DateField):
    """Reads the cells of `as_of` that are dates. A month or a quarter stands for its last day."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if value is None or not math.isnan(MONTH_COUNT.parse(value)):
            return math.nan
        first_day = super().parse(value, notation)
        days = days_spanned(str(value))
        if days > _DAYS_OF_THE_LONGEST_QUARTER:
            raise ValueError(f"{quoted(value)} is a whole year; write its month too, as in 2024-03")
        return first_day + days - 1


@dataclass(frozen=True, kw_only=True)
class _DaysPastDue(NumberField):
    """A band such as `30-59` stands for its lower end."""

    def parse(self, value: object, notation: Notation = UNKNOWN_NOTATION) -> float:
        if isinstance(value, str) and (band := _BAND_OF_DAYS.fullmatch(fold(value))):
            return float(band["least"])
        return super().parse(value, notation)


MONTH_COUNT = _MonthCount(name="as_of")
AS_OF_DAY = _AsOfDay(name="as_of")
BOOKED_ON = DateField(name="booked_on")


def number_fields(decimal: str = ".") -> dict[str, NumberField]:
    """The field of each column of numbers.

    The usual sizes settle most texts like `12,500`. `decimal` is the mark to assume in a sum of
    money, if neither its size nor any other cell settles that.
    """
    money = ReadingRules(decimal=decimal, grouped=True)
    any_size = TrainingStatistics(sizes=(0.001, 1e14))
    sum_lent = TrainingStatistics(sizes=(1000, 1e14), whole=True)
    days = ReadingRules(unit="days", words=(("current", 0.0),))
    fields = [
        NumberField(name="amount", reading=money, seen=sum_lent),
        NumberField(name="rate", seen=TrainingStatistics(sizes=(0.001, 90))),
        NumberField(name="term", reading=ReadingRules(unit="months")),
        NumberField(name="balance", reading=money, seen=any_size),
        _DaysPastDue(
            name="days_past_due", reading=days, seen=TrainingStatistics(sizes=(1, 1000), whole=True)
        ),
        NumberField(name="loss", reading=money, seen=any_size),
    ]
    return {field.name: field for field in fields}
