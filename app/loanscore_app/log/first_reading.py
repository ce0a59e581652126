"""Read an application as release 0.1 did, for the decisions that it logged.

Later entries hold each application's parsed values too, so no later reading needs to be kept. Only
values that were accepted were logged, so this need not refuse any.
"""

import math
from collections.abc import Sequence

from loanscore.names import fold
from loanscore.schema.applications import Inputs
from loanscore.schema.fields import NEW_CATEGORY, DateField, Field, NumberField, category_key
from loanscore.schema.schema import Schema
from loanscore.values.dates import read_date
from loanscore.values.notation import UNKNOWN_NOTATION, Notation
from loanscore.values.numbers import Written, is_blank, read_number

_IN_DAYS_OR_MONTHS = {"days": 1, "weeks": 7, "months": 1, "years": 12}
"""That release converted only between days and weeks, and between months and years."""
_LARGEST_FRACTION = 1.5


def first_reading(schema: Schema, inputs: Inputs, notations: Sequence[Notation]) -> list[float]:
    """`notations` are those of a table's columns. JSON has none."""
    came_in_a_table = bool(notations)
    row = []
    for at, field in enumerate(schema.fields):
        value = inputs[field.name]
        is_gap = value is None or (came_in_a_table and is_blank(str(value)))
        notation = notations[at] if came_in_a_table else UNKNOWN_NOTATION
        row.append(math.nan if is_gap else _value(field, value, notation))
    parsed: list[float] = schema.stack([row])[0].tolist()
    return parsed


def _value(field: Field, value: str | float, notation: Notation) -> float:
    if isinstance(field, NumberField):
        return _number(field, value, notation.decimal) if isinstance(value, str) else float(value)
    if isinstance(field, DateField):
        readings = read_date(str(value), digits=True)
        day_first = field.day_first if notation.day_first is None else notation.day_first
        only_reading = next(iter(readings.values()), math.nan)
        return readings.get(bool(day_first), only_reading)
    try:
        field.parse(value)
    except ValueError:
        return NEW_CATEGORY
    # Words that were joined in another way than in training were a new category.
    return field.code_of_key(category_key(str(value)))


def _number(field: NumberField, text: str, mark: str | None) -> float:
    if fold(text) in field.reading.strays:
        return math.nan
    written = read_number(text)
    if not written:
        return {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan)
    number = written.readings[_decimal_mark(field, written, mark)]
    unit, seen = field.reading.unit, field.seen
    holds_fractions = not unit and seen.low < seen.high and seen.largest_size <= _LARGEST_FRACTION
    if written.unit == "%" and holds_fractions:
        return float(f"{number / 100:.15g}")
    if written.unit and unit and written.unit != unit:
        return number * _IN_DAYS_OR_MONTHS[written.unit] / _IN_DAYS_OR_MONTHS[unit]
    return number


def _decimal_mark(field: NumberField, written: Written, of_column: str | None) -> str:
    if not written.ambiguous:
        return next(iter(written.readings))
    if of_column:
        return of_column
    if field.reading.grouped:
        return field.reading.decimal
    return "," if "," in written.digits else "."
