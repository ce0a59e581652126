"""Whole numbers that are no amounts: the codes of categories, and dates written as digits."""

import re

import numpy as np

from loanscore.arrays import Floats
from loanscore.names import words
from loanscore.tables.cells import Column
from loanscore.values.dates import read_date, read_short_digits
from loanscore.words.vocabulary import Vocabulary

MOST_LEVELS = 250
"""A column with more different values is not read as codes, nor put in order."""

_CODE_WORDS = set(
    words("code cd cod codigo código kod kode type typ tipo id category cat categoria kategorie")
    + words("sic naics mcc")
)
_UNORDERED_THINGS = set(
    words("purpose product region state province county city branch channel sector industry")
    + words("occupation profession dealer segment")
)
_COUNT_WORDS = set(words("num n count cnt nb months years days of in at per to from since"))

_DATE_WORDS = {"date", "dt", "dob", "vintage", "yyyymm", "yyyymmdd", "timestamp", "period"}
_YEAR_WORDS = {"year", "yr", "fy"}
_EVENT_WORDS = set(
    words("opened issued applied approved originated joined started born created registered")
    + words("closed since earliest datum fecha")
)
_DATE_ENDINGS = {"on", "at", "d"}

_YEARS = (1900, 2100)
_SPREADSHEET_DAYS = (10_000, 69_999)
_YYYYMMDD = (19000101, 21001231)
_YYYYMM = (190001, 210012)
_MANY_DATES = 10
"""More different numbers than this do not all read as dates by chance."""
_DATES_EXAMINED = 500


def are_codes(
    name: str, column: Column, values: Floats, vocabulary: Vocabulary, *, typed_category: bool
) -> bool:
    """Whether numbers only name categories, by the file's word, their name or their form."""
    is_a_count = bool(_COUNT_WORDS.intersection(words(name)))
    is_named_a_code = any(_name_a_code(named, vocabulary) for named in _subjects(name, vocabulary))
    # Only a column that was stored as text can show its codes by their form.
    if column.typed and not typed_category and not is_named_a_code:
        return False
    if (values % 1).any():
        return False
    # Two numbers do as well as two categories, so only the file's own word changes them.
    fewest_levels = 2 if typed_category else 3
    if not fewest_levels <= len(np.unique(values)) <= MOST_LEVELS:
        return False

    if typed_category or is_named_a_code:
        return True
    has_leading_zeros = any(re.match(r"0\d", text) for text in column.counts)
    return has_leading_zeros and not is_a_count and not vocabulary.is_about(vocabulary.money, name)


def _subjects(name: str, vocabulary: Vocabulary) -> list[list[str]]:
    """The words of a column's name, and those of the subject of each description."""
    descriptions = [saying for saying in vocabulary.sayings(name) if saying.is_a_description]
    subjects = [saying.readings[0].subject.split() for saying in descriptions]
    return [named for named in (words(name), *subjects) if named]


def _name_a_code(named: list[str], vocabulary: Vocabulary) -> bool:
    is_a_kind_of = named[0] in _CODE_WORDS | _UNORDERED_THINGS and named[1:2] == ["of"]
    if vocabulary.money.equal(named[-1]) or _COUNT_WORDS.intersection(
        named[2:] if is_a_kind_of else named
    ):
        return False
    return is_a_kind_of or named[0] in _CODE_WORDS or named[-1] in _CODE_WORDS | _UNORDERED_THINGS


def are_dates(name: str, values: Floats, vocabulary: Vocabulary) -> bool:
    """Whether numbers are years, a spreadsheet's day numbers, or dates such as 20240131."""
    if not len(values) or (values % 1).any():
        return False
    named = [word for subject in _subjects(name, vocabulary) for word in subject]
    is_named_a_date = bool(_DATE_WORDS.intersection(named))
    if (is_named_a_date or _YEAR_WORDS.intersection(named)) and _within(values, _YEARS):
        return True

    ends_as_a_date = bool(_DATE_ENDINGS.intersection(words(name)[-1:]))
    is_named_an_event = bool(_EVENT_WORDS.intersection(named)) or ends_as_a_date
    is_money = vocabulary.is_about(vocabulary.money, name)
    is_named_a_time = (is_named_a_date or is_named_an_event) and not is_money
    if is_named_a_time and _within(values, _SPREADSHEET_DAYS):
        return True

    if not _within(values, _YYYYMMDD) and not _within(values, _YYYYMM):
        return False
    distinct = np.unique(values)
    if len(distinct) <= _MANY_DATES and not is_named_a_date and "month" not in named:
        return False
    return all(read_date(f"{value:.0f}", digits=True) for value in distinct[:_DATES_EXAMINED])


def are_short_dates(name: str, values: Floats, vocabulary: Vocabulary) -> bool:
    """Whether numbers are dates such as 970103, which begin with two digits of the year."""
    named = [word for subject in _subjects(name, vocabulary) for word in subject]
    is_named_a_time = bool((_DATE_WORDS | _EVENT_WORDS).intersection(named))
    distinct = np.unique(values)
    if not is_named_a_time or len(distinct) <= _MANY_DATES or (distinct % 1).any():
        return False
    # With the day first, they might be dates as well. But a table has fewer years than days.
    has_few_years = len(np.unique(distinct // 10_000)) < len(np.unique(distinct % 100))
    is_a_month_of_a_year = _within(distinct, _YYYYMM) and (distinct % 100 <= 12).all()
    if not has_few_years or is_a_month_of_a_year:
        return False
    return all(read_short_digits(f"{value:.0f}") is not None for value in distinct)


def _within(values: Floats, bounds: tuple[int, int]) -> bool:
    least, most = bounds
    return bool(values.min() >= least and values.max() <= most)
