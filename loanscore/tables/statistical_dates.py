"""SAS and Stata store a date as a count from 1960. Only its display format says of what."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial

_EPOCH = datetime(1960, 1, 1)


def _day(days: float) -> str:
    return (_EPOCH + timedelta(days=days)).date().isoformat()


def _moment(seconds: float) -> str:
    return str(_EPOCH + timedelta(seconds=seconds))


def _time_of_day(seconds: float) -> str:
    return str((_EPOCH + timedelta(seconds=seconds)).time())


def _week(weeks: float) -> str:
    """Each of Stata's years has 52 weeks, and the first begins on 1 January."""
    years, week = divmod(math.floor(weeks), 52)
    return (date(_EPOCH.year + years, 1, 1) + timedelta(weeks=week)).isoformat()


def _month(months: float) -> str:
    years, month = divmod(math.floor(months), 12)
    return date(_EPOCH.year + years, month + 1, 1).isoformat()


_STATA: dict[str, Callable[[float], str]] = {
    r"t[cC][Hh][HhMmSsAaPp:._]*": lambda milliseconds: _time_of_day(milliseconds / 1000),
    r"t[cC].*": lambda milliseconds: _moment(milliseconds / 1000),
    r"t?d.*": _day,
    r"tw.*": _week,
    r"tm.*": _month,
    r"tq.*": lambda quarters: _month(3 * math.floor(quarters)),
    r"th.*": lambda halves: _month(6 * math.floor(halves)),
    r"ty.*": lambda year: _month(12 * (math.floor(year) - _EPOCH.year)),
}
"""The writer for each of Stata's formats, less its `%`. A period counts as its first day."""

_SAS: dict[str, Callable[[float], str]] = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)"
    r"|NLDATM[A-Z]*|[A-Z]{3}DFDT": _moment,
    r"TIME|TIMEAMPM|TOD|HHMM|(B|E|IS)8601TM": _time_of_day,
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WORD|WEEK)DAT[EX]"
    r"|DAY|DOWNAME|WEEKDAY|(YY)?WEEK[UVW]|MONTH|MONNAME|QTRR?|YEAR|JULIAN|JULDAY|MINGUO|NENGO"
    r"|(B|E|IS)8601DA|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)": _day,
}
"""The writer for each of SAS's formats, by the format's name without its width."""


def date_writer(display_format: str) -> Callable[[float], str] | None:
    """The function that writes a stored number as a date or a time, if the format shows one."""
    if display_format.startswith("%"):
        name = display_format.lstrip("%-")
        writers = _STATA
    else:
        name = display_format.upper().rstrip("0123456789.")
        writers = _SAS
    for form, write in writers.items():
        if re.fullmatch(form, name):
            return partial(_written, write)
    return None


def _written(write: Callable[[float], str], number: float) -> str:
    try:
        return write(float(number))
    except (OverflowError, ValueError):
        # No field can read this text, so only its own row fails.
        return f"{number} (outside the calendar)"
