"""Days, weeks from Monday, or calendar months, in UTC."""

from datetime import date

from loanscore.values.dates import iso_date


def period_start(day: int, period: str) -> int:
    """Both are days since 1970, which began on a Thursday."""
    if period == "month":
        return day - date.fromisoformat(iso_date(day)).day + 1
    return day - (day + 3) % 7 if period == "week" else day


def periods_back(day: int, period: str, count: int) -> int:
    """The start of the period that is `count` before the one that holds `day`."""
    start = period_start(day, period)
    for _ in range(count):
        start = period_start(start - 1, period)
    return start
