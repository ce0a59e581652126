"""The periods of monitoring: days, weeks from Monday, or calendar months, all in UTC.

A day is given as the number of days since the start of 1970.
"""

from datetime import date

from loanscore.values.dates import iso_date


def period_start(day: int, period: str) -> int:
    """The first day of the period that holds `day`."""
    calendar_date = date.fromisoformat(iso_date(day))
    if period == "month":
        return day - (calendar_date.day - 1)
    if period == "week":
        return day - calendar_date.weekday()
    return day


def periods_back(day: int, period: str, count: int) -> int:
    """The first day of the period that is `count` periods before the one that holds `day`."""
    start = period_start(day, period)
    for _ in range(count):
        start = period_start(start - 1, period)
    return start
