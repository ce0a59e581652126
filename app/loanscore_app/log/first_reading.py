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
from loanscore.values.numbers import is_blank, read_number

_DAYS_OR_MONTHS = {"days": 1, "weeks": 7, "months": 1, "years": 12}


def first_reading(schema: Schema, inputs: Inputs, notations: Sequence[Notation]) -> list[float]:
    """`notations` are those of a table's columns. JSON has none."""
    row = []
    for at, field in enumerate(schema.fields):
        value = inputs[field.name]
        gap = value is None or (notations and is_blank(str(value)))
        notation = notations[at] if notations else UNKNOWN_NOTATION
        row.append(math.nan if gap else _value(field, value, notation))
    parsed: list[float] = schema.stack([row])[0].tolist()
    return parsed


def _value(field: Field, value: str | float, notation: Notation) -> float:
    if isinstance(field, NumberField):
        return _number(field, value, notation.decimal) if isinstance(value, str) else float(value)
    if isinstance(field, DateField):
        readings = read_date(str(value), digits=True)
        day_first = field.day_first if notation.day_first is None else notation.day_first
        return readings.get(bool(day_first), next(iter(readings.values()), math.nan))
    try:
        field.parse(value)
    except ValueError:
        return NEW_CATEGORY
    # Words that were joined in another way than in training were a new category.
    return field.code_of_key(category_key(str(value)))


def _number(field: NumberField, text: str, mark: str | None) -> float:
    if fold(text) in field.reading.strays:
        return math.nan
    if not (written := read_number(text)):
        return {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan)
    if not written.ambiguous:
        mark = next(iter(written.readings))
    elif not mark:
        mark = (
            field.reading.decimal
            if field.reading.grouped
            else ","
            if "," in written.digits
            else "."
        )
    number = written.readings[mark]
    fractions = (
        not field.reading.unit
        and field.seen.low < field.seen.high
        and field.seen.largest_size <= 1.5
    )
    if written.unit == "%" and fractions:
        return float(f"{number / 100:.15g}")
    if written.unit and field.reading.unit and written.unit != field.reading.unit:
        return number * _DAYS_OR_MONTHS[written.unit] / _DAYS_OR_MONTHS[field.reading.unit]
    return number
