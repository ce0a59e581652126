"""Dates as people write them, as days since 1970."""

import math
import re
from collections.abc import Iterable
from datetime import date

import numpy as np

from loanscore.names import fold

DAYS_IN_MONTH = 365.25 / 12
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
_LONGEST_DATE = 64
_FIRST_YEAR_OF_LAST_CENTURY = 50
"""A year of two digits is one from 1950 to 2049."""
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}

CLOCK_PATTERN = (
    r"[t ,:]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
"""The time of day that may follow a date. Arrow reads this pattern too."""
NO_CLOCK = (math.nan, math.nan)
_TIME_OF_DAY = re.compile(rf"{CLOCK_PATTERN}\s*$", re.IGNORECASE)
_PARTS_OF_A_CLOCK = re.compile(
    r"(?P<hour>\d+):(?P<minute>\d\d)(:(?P<second>\d\d)[.,\d]*)? ?(?P<half>[ap]m)? ?"
    r"((?P<utc>z|utc|gmt)|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")

_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>\d{4})"
_QUARTER = r"q(?P<quarter>[1-4])"
_MONTH = r"(?P<month>\d\d?)"
_MONTH_NAME = r"(?P<month_name>[a-z]+)"
_DAY = r"(?P<day>\d\d?)"
_ORDINAL_DAY = rf"{_DAY}(?:st|nd|rd|th)?"
_SEPARATOR = r"[-/., ]*"
_FORMS = [
    # 2012-07-01
    re.compile(rf"{_FULL_YEAR}[-/.] ?{_MONTH}[-/.] ?{_DAY}\.?"),
    # 2012年7月1日
    re.compile(rf"{_FULL_YEAR} ?[年년] ?{_MONTH} ?[月월](?: ?{_DAY} ?[日일])?"),
    # 2012-07
    re.compile(rf"{_FULL_YEAR}[-/]{_MONTH}"),
    # 07/2012
    re.compile(rf"{_MONTH}[-/]{_FULL_YEAR}"),
    # 1.7.2012
    re.compile(rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}"),
    # Jul-12
    re.compile(rf"{_MONTH_NAME}{_SEPARATOR}{_YEAR}"),
    # 2012 Jul 1
    re.compile(rf"{_FULL_YEAR}{_SEPARATOR}(?P<month_name>[a-z]{{3,}})(?:{_SEPARATOR}{_DAY})?"),
    # 1st July 2012
    re.compile(rf"{_ORDINAL_DAY}{_SEPARATOR}{_MONTH_NAME}{_SEPARATOR}{_YEAR}"),
    # July 1st, 2012
    re.compile(rf"{_MONTH_NAME}{_SEPARATOR}{_ORDINAL_DAY}[-/, ]+{_YEAR}"),
    # Q3 2012
    re.compile(rf"{_QUARTER}[-/ ]*{_YEAR}"),
    # 2012Q3
    re.compile(rf"{_FULL_YEAR}[-/ ]*{_QUARTER}"),
]
"""The forms that can be read in only one way. They are tried in this order."""
_ONLY_DIGITS = re.compile(r"(?P<year>(?:19|20)\d\d)(?:(?P<month>\d\d)(?P<day>\d\d)?)?(?:\.0)?")
_FORMS_WITH_DIGITS = [*_FORMS, _ONLY_DIGITS]
_EITHER_ORDER = re.compile(rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}")
_SPREADSHEET_DAY = re.compile(r"(?P<day>[1-6]\d{4})(\.\d+)?")
_SHORT_DIGITS = re.compile(r"(?P<digits>\d{3,6})(\.0)?")
_THREE_PAIRS = re.compile(r"(?P<first>\d\d)[-/.]\d\d[-/.](?P<last>\d\d)")


def read_date(text: str, *, digits: bool = False) -> dict[bool, int]:
    """Read a date both ways: `{day_first: days}`, with only the readings that exist.

    With `digits`, the column is known to hold dates, so `20170801`, `2017` and a spreadsheet's
    day number count too.
    """
    text = fold(text[:_LONGEST_DATE])
    text = _WEEKDAY.sub("", _TIME_OF_DAY.sub("", text))
    if match := _EITHER_ORDER.fullmatch(text):
        first = int(match["first"])
        second = int(match["second"])
        readings = {
            True: _days(match["year"], month=second, day=first),
            False: _days(match["year"], month=first, day=second),
        }
        return {day_first: days for day_first, days in readings.items() if days is not None}

    for form in _FORMS_WITH_DIGITS if digits else _FORMS:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            days = _days(parts["year"], month=_month(parts), day=int(parts.get("day") or 1))
            if days is not None:
                return {True: days, False: days}
    if digits and (match := _SPREADSHEET_DAY.fullmatch(text)):
        days = int(match["day"]) + _SPREADSHEET_EPOCH - _EPOCH
        return {True: days, False: days}
    return {}


def split_clock(text: str) -> tuple[str, tuple[float, float]]:
    """A date's day as text, and what `read_clock` makes of the time that follows it."""
    if ":" not in text or len(text) > _LONGEST_DATE:
        return text, NO_CLOCK
    found = _TIME_OF_DAY.search(text)
    return (text[: found.start()], read_clock(found[0])) if found else (text, NO_CLOCK)


def read_clock(text: str) -> tuple[float, float]:
    """The whole seconds since midnight, and those by which the time zone is ahead of UTC.

    Either is NaN if it is not given. Midnight is how programs write a bare day, so it is no time.
    """
    parts = _PARTS_OF_A_CLOCK.search(text.lower())
    if not parts:
        return NO_CLOCK
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    seconds = 3600 * hour + 60 * int(parts["minute"]) + int(parts["second"] or 0)
    if not seconds:
        return NO_CLOCK
    if not parts["sign"]:
        return seconds, 0.0 if parts["utc"] else math.nan
    offset = 3600 * int(parts["zone_hour"]) + 60 * int(parts["zone_minute"] or 0)
    return seconds, offset if parts["sign"] == "+" else -offset


def days_spanned(text: str) -> int:
    """How many days a date stands for: 1, or all those of a month, a quarter or a year."""
    text = fold(text[:_LONGEST_DATE])
    for form in _FORMS_WITH_DIGITS:
        parts = match.groupdict() if (match := form.fullmatch(text)) else None
        if not parts or (first := _days(parts["year"], month=_month(parts), day=1)) is None:
            continue
        if parts.get("day"):
            return 1
        has_a_month = parts.get("month") or parts.get("month_name")
        months = 3 if "quarter" in parts else 1 if has_a_month else 12
        next_first = np.datetime64(first, "D").astype("datetime64[M]") + months
        return int(next_first.astype("datetime64[D]").astype(int)) - first
    return 1


def read_short_digits(text: str) -> int | None:
    """Read `970103` as the 3rd of January 1997. As a number, it may have lost leading zeros."""
    match = _SHORT_DIGITS.fullmatch(text.strip())
    if not match:
        return None
    digits = match["digits"].zfill(6)
    return _days(digits[:2], month=int(digits[2:4]), day=int(digits[4:]))


def may_begin_with_years(texts: Iterable[str]) -> bool:
    """Whether a column of dates like `23/08/10` ends in numbers that are spread as days are."""
    matches = [match for text in texts if (match := _THREE_PAIRS.fullmatch(text.strip()))]
    first_numbers = {int(match["first"]) for match in matches}
    last_numbers = {int(match["last"]) for match in matches}
    if len(last_numbers) <= max(len(first_numbers), 12):
        return False
    reach_a_months_end = 29 <= max(last_numbers) <= 31
    return min(last_numbers) >= 1 and reach_a_months_end


def iso_date(days: float) -> str:
    return date.fromordinal(int(days) + _EPOCH).isoformat()


def _month(parts: dict[str, str]) -> int:
    """A quarter or a year counts as its first month. A name that is no month's gives 0."""
    if "month_name" in parts:
        return _MONTHS.get(parts["month_name"], 0)
    if "quarter" in parts:
        return 3 * (int(parts["quarter"]) - 1) + 1
    return int(parts["month"] or 1)


def _days(year: str, *, month: int, day: int) -> int | None:
    """The days since 1970, or None if the calendar has no such date."""
    full_year = int(year)
    if len(year) == 2:
        full_year += 1900 if full_year >= _FIRST_YEAR_OF_LAST_CENTURY else 2000
    try:
        return date(full_year, month, day).toordinal() - _EPOCH
    except ValueError:
        return None
