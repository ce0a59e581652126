"""The fields of a PMML model: those that it is sent, those that it derives, and its outputs."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from loanscore.exporting.pmml.elements import (
    NUMBER,
    TEXT,
    Term,
    apply,
    derived_number,
    expression,
    internal,
    tag,
)
from loanscore.exporting.unpacked import Unpacked, codebook
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.scoring.calibration import MOST_LOG_ODDS
from loanscore.values.dates import DAYS_IN_MONTH

TOTAL = internal("total")
"""The field that holds the sum of the trees, or of a scorecard's points."""
_TARGET = internal("target")
_LOG_ODDS = internal("odds")
_MARCH = 3
_DAYS_BY_MONTH = 30.6001
"""With March as 4 and February as 15, the floor of this times a month rises by months' lengths."""


def data_dictionary(model: Unpacked) -> Element:
    declared = []
    for field in model.inputs:
        kind = NUMBER if isinstance(field, NumberField) else TEXT
        declared.append(tag("DataField", name=field.name, **kind))
    return tag("DataDictionary", *declared, tag("DataField", name=_TARGET, **NUMBER))


def mining_schema(model: Unpacked) -> Element:
    inputs = [tag("MiningField", name=field.name) for field in model.inputs]
    return tag("MiningSchema", *inputs, tag("MiningField", name=_TARGET, usageType="target"))


def derived_inputs(model: Unpacked) -> list[Element]:
    """Fields that hold each input as a number, a date's months before the loan, or a code."""
    derived = []
    for field in model.inputs:
        if isinstance(field, DateField):
            derived += _day_fields(field.name)
    for column in model.columns:
        field = model.fields[column]
        if isinstance(field, CategoryField):
            derived += _category_fields(field, column)
        elif isinstance(field, DateField):
            days = apply("-", _days_of(model.loan_date), _days_of(field.name))
            derived.append(derived_number(internal(column), apply("/", days, DAYS_IN_MONTH)))
        else:
            derived.append(derived_number(internal(column), _with_codes_moved(field)))
    return derived


def outputs(model: Unpacked, log_odds: Term, reasons: Sequence[Element] = ()) -> Element:
    """The probability, the score and any reasons. `log_odds` is an expression of TOTAL."""
    scale = model.decider.version.scale
    bounded = apply("max", apply("min", _LOG_ODDS, MOST_LOG_ODDS), -MOST_LOG_ODDS)
    odds_of_repaying = apply("exp", apply("*", -1, bounded))
    points = apply("+", scale.points(0.0), apply("*", scale.factor, _LOG_ODDS))
    values = {
        _LOG_ODDS: log_odds,
        "probability": apply("/", 1, apply("+", 1, odds_of_repaying)),
        "score": apply("round", points),
    }
    input_names = {field.name for field in model.inputs}
    worked_out = [
        tag("OutputField", expression(value), name=name, feature="transformedValue", **NUMBER)
        for name, value in values.items()
        if name not in input_names
    ]
    total = tag("OutputField", name=TOTAL, feature="predictedValue", **NUMBER)
    return tag("Output", total, *worked_out, *reasons)


def _with_codes_moved(field: NumberField) -> Term:
    value: Term = field.name
    for number, code in field.reading.moved:
        value = apply("if", apply("equal", field.name, number), code, value)
    return value


def _category_fields(field: CategoryField, column: int) -> list[Element]:
    """A field for the category's text, trimmed and in lower case, and then one for its code."""
    book = codebook(field)
    folded = internal(f"text{column}")
    folded_text = apply("lowercase", apply("trimBlanks", field.name))
    # The code is that of an unknown category, plus a correction for the one label that matches.
    # Labels stand in attributes, as some evaluators misread an escape in an element's text.
    corrections = [
        apply("*", code - book.unknown, tag("NormDiscrete", field=folded, value=label))
        for label, code in book.codes.items()
    ]
    code_of_text = apply("sum", book.unknown, *corrections)
    code = apply("if", apply("isMissing", field.name), book.gap, code_of_text)
    return [
        tag("DerivedField", folded_text, name=folded, **TEXT),
        derived_number(internal(column), code),
    ]


def _days_of(name: str) -> str:
    return internal(f"days of {name}")


def _day_fields(name: str) -> list[Element]:
    """Fields that turn ISO text into a day's number. Not every evaluator has PMML's own dates."""
    year = internal(f"year of {name}")
    month = internal(f"month of {name}")
    day = internal(f"day of {name}")
    # Empty text would be too short to cut. Once padded it has the month 0, and stays a gap.
    padded = apply("concat", name, tag("Constant", text="0000-00-00", dataType="string"))
    is_a_date = apply("greaterThan", month, 0)
    return [
        derived_number(year, _substring(padded, start=1, length=4)),
        derived_number(month, _substring(padded, start=6, length=2)),
        derived_number(day, _substring(padded, start=9, length=2)),
        derived_number(_days_of(name), apply("if", is_a_date, _day_number(year, month, day))),
    ]


def _substring(whole: Element, *, start: int, length: int) -> Element:
    bounds = [tag("Constant", text=bound, dataType="integer") for bound in (start, length)]
    return apply("substring", whole, *bounds)


def _day_number(year: str, month: str, day: str) -> Element:
    """The days since a fixed origin. Years are counted from March, so a leap day comes last."""
    is_before_march = apply("if", apply("lessThan", month, _MARCH), 1, 0)
    years = apply("-", year, is_before_march)
    months = apply("+", apply("+", month, 1), apply("*", is_before_march, 12))
    days_of_years = apply("*", years, 365)
    days_of_months = apply("floor", apply("*", months, _DAYS_BY_MONTH))

    def leap_days(days: int, *, every: int) -> Element:
        return apply("*", days, apply("floor", apply("/", years, every)))

    leaps = [leap_days(1, every=4), leap_days(-1, every=100), leap_days(1, every=400)]
    return apply("sum", day, days_of_years, days_of_months, *leaps)
