"""Dates as people write them, as days since 1970."""

import re
from collections.abc import Iterable
from datetime import date

from loanscore.names import fold

DAYS_IN_MONTH = 365.25 / 12
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_TIME = re.compile(
    r"[t ,:]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR, _SEP = r"(?P<y>\d{4}|\d\d)", r"[-/., ]*"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})[-/.] ?(?P<m>\d\d?)[-/.] ?(?P<d>\d\d?)\.?",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월](?: ?(?P<d>\d\d?) ?[日일])?",
        r"(?P<y>\d{4})[-/](?P<m>\d\d?)",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",
        rf"(?P<name>[a-z]+){_SEP}{_YEAR}",
        rf"(?P<y>\d{{4}}){_SEP}(?P<name>[a-z]{{3,}})(?:{_SEP}(?P<d>\d\d?))?",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th)?{_SEP}(?P<name>[a-z]+){_SEP}{_YEAR}",
        rf"(?P<name>[a-z]+){_SEP}(?P<d>\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}",
        rf"q(?P<q>[1-4])[-/ ]*{_YEAR}",
        r"(?P<y>\d{4})[-/ ]*q(?P<q>[1-4])",
    )
]
_EITHER_WAY = re.compile(rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{_YEAR}")
_COMPACT = re.compile(r"(?P<y>(?:19|20)\d\d)(?:(?P<m>\d\d)(?P<d>\d\d)?)?(?:\.0)?")


def read_date(text: str, *, digits: bool = False) -> dict[bool, int]:
    """Read a date both ways: `{day_first: days}`, with only the readings that exist.

    With `digits`, the column is known to hold dates, so `20170801`, `2017` and a spreadsheet's
    day number count too.
    """
    text = _WEEKDAY.sub("", _TIME.sub("", fold(text[:64])))
    if match := _EITHER_WAY.fullmatch(text):
        a, b = int(match["a"]), int(match["b"])
        both = {True: _days(match["y"], b, a), False: _days(match["y"], a, b)}
        return {order: days for order, days in both.items() if days is not None}
    for form in [*_FORMS, _COMPACT] if digits else _FORMS:
        if match := form.fullmatch(text):
            part = match.groupdict()
            if "name" in part:
                month = _MONTHS.get(part["name"], 0)
            else:
                month = 3 * int(part["q"]) - 2 if "q" in part else int(part["m"] or 1)
            days = _days(part["y"], month, int(part.get("d") or 1))
            if days is not None:
                return {True: days, False: days}
    if digits and re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text):
        return dict.fromkeys((True, False), int(text[:5]) + _SPREADSHEET_EPOCH - _EPOCH)
    return {}


def may_begin_with_years(texts: Iterable[str]) -> bool:
    """Whether a column of dates like `23/08/10` ends in numbers that are spread as days are."""
    found = [re.fullmatch(r"(\d\d)[-/.]\d\d[-/.](\d\d)", text.strip()) for text in texts]
    firsts, lasts = ({int(match[part]) for match in found if match} for part in (1, 2))
    return len(lasts) > max(len(firsts), 12) and min(lasts) >= 1 and 29 <= max(lasts) <= 31


def iso_date(days: float) -> str:
    return date.fromordinal(int(days) + _EPOCH).isoformat()


def _days(year: str, month: int, day: int) -> int | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    try:
        return date(century + int(year), month, day).toordinal() - _EPOCH
    except ValueError:
        return None
