"""Turn a logged row of a table into an application that reads as that row did."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa

from loanscore.schema.applications import Inputs
from loanscore.schema.fields import DateField
from loanscore.schema.notation import TableNotation
from loanscore.schema.plain_values import plain_value
from loanscore.schema.schema import Schema
from loanscore.tables.cells import Column
from loanscore.values.dates import DAYS_IN_MONTH
from loanscore.values.notation import UNKNOWN_NOTATION, Notation


def plain_inputs(
    schema: Schema, cells: Inputs, facts: Sequence[float | None], table: Sequence[Inputs]
) -> Inputs:
    """`facts` is what the row's `cells` were parsed to, and `table` has rows of the same file."""
    values = {field.name: value for field, value in zip(schema.fields, facts, strict=False)}
    fields = {field.name: field for field in schema.fields if field.name in cells}
    if schema.loan_date:
        # The facts do not hold a date's day, but only the months from it to the loan's date.
        dates = [field for field in schema.inputs if isinstance(field, DateField)]
        days = _days_of(dates, schema.loan_date, cells, values, table)
        values |= days
        for name, day in days.items():
            if math.isnan(day):
                # It stays as it was written. If that is ambiguous, parsing it will say so.
                fields.pop(name, None)
    plain = {name: plain_value(field, cells[name], values[name]) for name, field in fields.items()}
    return cells | plain


def _days_of(
    dates: list[DateField],
    loan_date: str,
    cells: Inputs,
    months_before: Mapping[str, float | None],
    table: Sequence[Inputs],
) -> dict[str, float]:
    """The day that each date was read as. It is NaN for a gap, or if it is still ambiguous."""
    days = _days_by_their_columns(dates, cells, table)
    readings = {field.name: _readings(field, cells.get(field.name)) for field in dates}
    days_before = {
        name: round(months * DAYS_IN_MONTH)
        for name in readings
        if (months := months_before[name]) is not None and not math.isnan(months)
    }

    def explains_every_date(loan_day: float) -> bool:
        return all(loan_day - before in readings[name] for name, before in days_before.items())

    possible_loan_days = list(filter(explains_every_date, readings[loan_date]))
    loan_day = possible_loan_days[0] if len(possible_loan_days) == 1 else days[loan_date]
    return days | {name: loan_day - before for name, before in days_before.items()}


def _days_by_their_columns(
    dates: list[DateField], cells: Inputs, table: Sequence[Inputs]
) -> dict[str, float]:
    """Read each date in the order of day and month that the table's rows settle."""
    columns = []
    for field in dates:
        own_cells = (row.get(field.name) for row in table)
        texts = [cell if isinstance(cell, str) else None for cell in own_cells]
        columns.append((field, Column(pa.chunked_array([texts], pa.string()))))
    notation = TableNotation(columns, UNKNOWN_NOTATION)
    days = dict.fromkeys((field.name for field in dates), math.nan)
    for field in dates:
        with suppress(ValueError):
            days[field.name] = field.parse(cells.get(field.name), notation.of(field))
    return days


def _readings(field: DateField, cell: object) -> set[float]:
    """The days that a cell could stand for, with the day first or with the month first."""
    days = set()
    for day_first in (True, False):
        with suppress(ValueError):
            days.add(field.parse(cell, Notation(day_first=day_first)))
    return {day for day in days if not math.isnan(day)}
