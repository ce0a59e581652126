"""Series of the economy, such as unemployment, and the one reader of their tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import LimitExceeded, UnreadableTable, quoted
from loanscore.messages import Interface, Option
from loanscore.names import words
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tape.block import Block
from loanscore.tape.fields import MONTH_COUNT
from loanscore.tape.rows import month_of
from loanscore.values.dates import days_spanned, read_date
from loanscore.values.notation import Notation
from loanscore.values.numbers import read_number

MOST_SERIES = 100
MOST_YEARS = 300
_WORDS_FOR_DATES = {"date", "month", "quarter", "period", "year", "time"}
_DATE = DateField(name="date")


@dataclass(frozen=True, kw_only=True)
class Series:
    """A value for each month of an unbroken run. Months count from January 1970."""

    first_month: int
    values: list[float]

    @property
    def last_month(self) -> int:
        return self.first_month + len(self.values) - 1

    def at(self, months: Array) -> Floats:
        """Its value in each of these months. Before and after its run, the nearest value holds."""
        places = np.clip(months - self.first_month, 0, len(self.values) - 1)
        return np.asarray(np.take(self.values, places.astype(np.int64)), np.float64)

    def followed_by(self, later: "Series") -> "Series":
        """This series until `later` begins. A straight line joins the two across any gap."""
        own_months = np.arange(self.first_month, min(self.last_month + 1, later.first_month))
        later_months = np.arange(later.first_month, later.last_month + 1)
        months = np.concatenate([own_months, later_months])
        values = np.concatenate([self.at(own_months), later.values])
        return _joined_up(months, values, first=months[0], last=months[-1])


class _Periods(NamedTuple):
    """What each row of a table is about. All are NaN for a row with no date."""

    first_month: Floats
    last_month: Floats
    key: Floats
    """Two rows have the same key only if they have the same date."""


def read_series(
    path: Path, options: ReadOptions, *, month_zero: int | None = None
) -> dict[str, Series]:
    """Read a table with a column of dates, and a column for each series."""
    return series_of(read_table(path, options), month_zero=month_zero)


def series_of(sheet: Sheet, *, month_zero: int | None = None) -> dict[str, Series]:
    """Each column of numbers as a series, by its heading. Columns of words are passed over.

    A quarter's or a year's value stands at its middle, and straight lines fill the months between
    values. Several values in one month give their mean. With a `month_zero`, the months may be
    numbered from it, and the rows of a lone column are the months that follow it.
    """
    headings = sheet.table.column_names
    if not len(sheet):
        raise UnreadableTable(f"{sheet.source} has no rows. Give it one for each month or quarter.")
    if len(headings) > MOST_SERIES + 1:
        raise LimitExceeded(
            f"{sheet.source} has more than {MOST_SERIES} series. Give it one column of dates, and "
            "a column for each series that matters."
        )
    if month_zero is not None and len(headings) == 1 and not read_number(headings[0]):
        months = month_zero + np.arange(1.0, len(sheet) + 1)
        periods = _Periods(months, months, key=months)
    else:
        dates = _column_of_dates(sheet, may_count=month_zero is not None)
        periods = _periods(sheet, dates, month_zero)
        headings = [heading for heading in headings if heading != dates]

    columns = _columns_of_numbers(sheet, headings)
    if not columns:
        raise UnreadableTable(
            f"{sheet.source} has no series. Give it a column of numbers beside its dates."
        )
    values_in_row = np.isfinite(list(columns.values())).sum(axis=0)
    _check_periods(sheet, periods, has_a_value=values_in_row > 0)
    return {heading: _series(periods, values) for heading, values in columns.items()}


def _column_of_dates(sheet: Sheet, *, may_count: bool) -> str:
    """The first column of written dates. Bare digits are dates only if the heading says so."""
    headings: list[str] = sheet.table.column_names
    for heading in headings:
        texts = sheet.showing(sheet.labelled.keys() & {heading}).column(heading).counts
        if 2 * sum(bool(read_date(text)) for text in texts) > len(texts):
            return heading
    for heading in headings:
        texts = sheet.column(heading).counts
        are_dates = any(read_date(text, digits=True) for text in texts)
        are_counts = may_count and not all(np.isnan(MONTH_COUNT.parse(text)) for text in texts)
        heading_words = set(words(heading))
        if (are_dates and heading_words & _WORDS_FOR_DATES) or (
            are_counts and heading_words & {"month", "months"}
        ):
            return heading
    raise UnreadableTable(
        f"{sheet.source} has no column of dates. Add one named date, with a row for each month or "
        f"quarter, as in 2024-03 or 2024Q1. It has: {', '.join(headings)}"
    )


def _periods(sheet: Sheet, heading: str, month_zero: int | None) -> _Periods:
    shown = sheet.showing(sheet.labelled.keys() & {heading})
    texts, positions = shown.column(heading).distinct
    counts = np.array([MONTH_COUNT.parse(text) for text in texts])
    if month_zero is not None and np.isfinite(counts).sum() == sum(map(bool, texts)):
        months = month_zero + counts[positions]
        return _Periods(months, months, key=months)
    days = _days(sheet, [texts[position] for position in positions])
    lengths = np.array([days_spanned(text or "") for text in texts])[positions]
    return _Periods(month_of(days), month_of(days + lengths - 1), key=days)


def _days(sheet: Sheet, texts: list[str | None]) -> Floats:
    """Each row's date. `01/02/2024` is read in the order that gives the table the most months."""
    given = sheet.notation.day_first
    readings = []
    faults = {}
    for day_first in (True, False) if given is None else (given,):
        days = []
        try:
            for text in texts:
                days.append(_DATE.parse(text, Notation(day_first=day_first)))
            readings.append(np.array(days))
        except ValueError as fault:
            faults[len(days)] = fault
    if not readings:
        row = max(faults)
        raise UnreadableTable(f"{sheet.place(row)}: ", faults[row].args[0])

    months = [len(np.unique(month_of(days))) for days in readings]
    differs = np.abs(month_of(readings[0]) - month_of(readings[-1])) > 0
    if differs.any() and months[0] == months[-1]:
        row = int(differs.argmax())
        raise UnreadableTable(
            f"{sheet.place(row)}: {quoted(texts[row])} could have its day or its month first. "
            "Write dates like 2024-01-31, or pass ",
            Option("dates", "day-first"),
            " or ",
            Option("dates", "month-first"),
        )
    return readings[int(np.argmax(months))]


def _columns_of_numbers(sheet: Sheet, headings: list[str]) -> dict[str, Floats]:
    rules = ReadingRules(decimal="," if sheet.notation.semicolons else ".")
    fields: list[Field] = [
        NumberField(name=heading, reading=rules)
        for heading in headings
        if any(read_number(text) for text in sheet.column(heading).counts)
    ]
    block = Block(
        sheet, {field.name: field.name for field in fields}, fields, {}, Interface.COMMAND
    )
    columns = {field.name: block.values(field) for field in fields}
    if block.errors:
        row = min(block.errors)
        raise UnreadableTable(f"{sheet.place(row)}: {block.errors[row]}")
    return columns


def _check_periods(sheet: Sheet, periods: _Periods, *, has_a_value: Array) -> None:
    row_of_date: dict[float, int] = {}
    for row in np.flatnonzero(has_a_value).tolist():
        if np.isnan(periods.key[row]):
            raise UnreadableTable(f"{sheet.place(row)} has no date. Fill it in, or remove the row.")
        earlier = row_of_date.setdefault(periods.key[row], row)
        if earlier != row:
            raise UnreadableTable(
                f"{sheet.place(row)} has the same date as line {sheet.lines[earlier]}. Give each "
                "date one row, and each series a column."
            )
    if np.ptp(periods.first_month[has_a_value]) > 12 * MOST_YEARS:
        raise LimitExceeded(f"{sheet.source} spans more than {MOST_YEARS} years. Check its dates.")


def _series(periods: _Periods, values: Floats) -> Series:
    is_known = ~np.isnan(values)
    first_months, last_months = periods.first_month[is_known], periods.last_month[is_known]
    middles, place = np.unique((first_months + last_months) / 2, return_inverse=True)
    means = np.bincount(place, values[is_known]) / np.bincount(place)
    return _joined_up(middles, means, first=first_months.min(), last=last_months.max())


def _joined_up(months: Array, values: Floats, *, first: float, last: float) -> Series:
    every_month = np.arange(int(first), int(last) + 1)
    return Series(first_month=int(first), values=np.interp(every_month, months, values).tolist())
