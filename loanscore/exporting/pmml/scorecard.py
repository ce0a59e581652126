"""A card, as PMML's Scorecard.

PMML ranks its *characteristics* by how far each falls below its baseline, and gives the worst as
reasons. So each factor of the card, which is the inputs that share a reason, is one characteristic.
"""

from xml.etree.ElementTree import Element

from loanscore.deciding.explanations import MOST_REASONS
from loanscore.exporting.card import Card, Line
from loanscore.exporting.pmml.elements import (
    TEXT,
    Term,
    apply,
    comparison,
    derived_number,
    internal,
    is_among,
    tag,
)
from loanscore.exporting.pmml.fields import TOTAL, derived_inputs, mining_schema, outputs
from loanscore.exporting.unpacked import Unpacked

_BASELINE_OF_NO_REASON = -1e6
"""No points fall below this, so a characteristic with this baseline is never a reason."""


def scorecard(model: Unpacked, card: Card) -> Element:
    derived = derived_inputs(model)
    for columns in card.factors:
        if len(columns) > 1:
            derived += _fields_of_shared_factor(card, columns)

    characteristics = [_characteristic(card, columns) for columns in card.factors]
    for column in card.lines:
        if card.has_blameless_line(column):
            characteristics.append(_correction(card, column))

    scale = model.decider.version.scale
    log_odds = apply("/", apply("-", TOTAL, scale.points(0.0)), scale.factor)
    reasons = [
        tag("OutputField", name=f"reason_{rank}_code", feature="reasonCode", rank=rank, **TEXT)
        for rank in range(1, MOST_REASONS + 1)
    ]
    return tag(
        "Scorecard",
        mining_schema(model),
        outputs(model, log_odds, reasons),
        tag("LocalTransformations", *derived),
        tag("Characteristics", *characteristics),
        functionName="regression",
        initialScore=card.base,
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="mean",
    )


def _characteristic(card: Card, columns: list[int]) -> Element:
    attributes = []
    for column in columns:
        for line in card.lines[column]:
            if len(columns) == 1:
                attributes.append(_attribute(card, column, line))
            else:
                attributes.append(_shared_attribute(columns, column, line))
    usual_points = sum(card.usual[column] for column in columns)
    return tag("Characteristic", *attributes, baselineScore=usual_points)


def _attribute(card: Card, column: int, line: Line) -> Element:
    return tag(
        "Attribute",
        _predicate(column, line),
        partialScore=card.blamed(column, line),
        reasonCode=line.reason["code"],
    )


def _shared_attribute(columns: list[int], column: int, line: Line) -> Element:
    """It holds if this line's input is the worst of its factor, and scores the whole factor."""
    is_worst = comparison(_lead_field(column), "lessOrEqual", 0)
    predicate = tag("CompoundPredicate", is_worst, _predicate(column, line), booleanOperator="and")
    points = tag("ComplexPartialScore", apply("sum", *map(_points_field, columns)))
    return tag("Attribute", predicate, points, reasonCode=line.reason["code"])


def _correction(card: Card, column: int) -> Element:
    """Take back the points that were added to keep a blameless line from being a reason."""
    attributes = []
    for line in card.lines[column]:
        points = line.points - card.blamed(column, line)
        attributes.append(tag("Attribute", _predicate(column, line), partialScore=points))
    return tag(
        "Characteristic", *attributes, baselineScore=_BASELINE_OF_NO_REASON, reasonCode="NONE"
    )


def _points_field(column: int) -> str:
    return internal(f"points{column}")


def _lead_field(column: int) -> str:
    return internal(f"lead{column}")


def _fields_of_shared_factor(card: Card, columns: list[int]) -> list[Element]:
    """Each input's points, and then its lead over the factor's worst input, whose lead is 0."""
    points = [derived_number(_points_field(column), _points(card, column)) for column in columns]
    gains = {column: apply("-", _points_field(column), card.usual[column]) for column in columns}
    least_gain = apply("min", *gains.values())
    leads = [
        derived_number(_lead_field(column), apply("-", gain, least_gain))
        for column, gain in gains.items()
    ]
    return points + leads


def _points(card: Card, column: int) -> Term:
    """An input's points, as nested `if`s. They are built from the innermost, its last line."""
    *earlier_lines, last_line = card.lines[column]
    points: Term = card.blamed(column, last_line)
    for line in reversed(earlier_lines):
        points = apply("if", _condition(column, line), card.blamed(column, line), points)
    return points


def _predicate(column: int, line: Line) -> Element:
    """Whether a line holds, in the form that an attribute takes."""
    field = internal(column)
    if line.equals:
        return is_among(field, line.equals)
    if line.up_to is None:
        return tag("SimplePredicate", field=field, operator="isMissing")
    return comparison(field, "lessOrEqual", line.up_to)


def _condition(column: int, line: Line) -> Element:
    """Whether a line holds, in the form that an expression takes."""
    field = internal(column)
    if line.equals:
        return apply("isIn", field, *map(float, line.equals))
    if line.up_to is None:
        return apply("isMissing", field)
    return apply("lessOrEqual", field, line.up_to)
