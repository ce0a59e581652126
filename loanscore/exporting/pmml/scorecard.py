"""A card, as PMML's Scorecard.

PMML gives as reasons the *characteristics* that fall furthest below their baselines. It cannot
drop a trifle, nor join the inputs that share a sentence. So each input has two characteristics: one
with its points, and one that falls short by the cost of the reason that the input gives. A last one
takes those shortfalls back.
"""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from loanscore.deciding.factors import MOST_REASONS
from loanscore.exporting.card import Card, Line
from loanscore.exporting.pmml.elements import (
    TEXT,
    Term,
    apply,
    comparison,
    derived_number,
    expression,
    internal,
    is_among,
    tag,
)
from loanscore.exporting.pmml.fields import TOTAL, derived_inputs, mining_schema, outputs
from loanscore.exporting.unpacked import Unpacked

_NEVER_A_REASON = {"baselineScore": -1e6, "reasonCode": "NONE"}
"""No points fall below this baseline."""
_JUST_ABOVE = 1e-9
"""This is no reason. It is tiny, since evaluators add up the shortfalls that have one code."""
_TRIFLE = internal("trifle")


def scorecard(model: Unpacked, card: Card) -> Element:
    characteristics = [_points(model, card, column) for column in card.lines]
    characteristics += [_reason(model, card, column) for column in card.lines]
    characteristics.append(_taken_back(card))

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
        tag("LocalTransformations", *derived_inputs(model), *_fields_of_reasons(model, card)),
        tag("Characteristics", *characteristics),
        functionName="regression",
        initialScore=card.base,
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="other",
    )


def _points(model: Unpacked, card: Card, column: int) -> Element:
    attributes = [
        tag("Attribute", _predicate(model, column, line), partialScore=line.points)
        for line in card.lines[column]
    ]
    return tag("Characteristic", *attributes, **_NEVER_A_REASON)


def _reason(model: Unpacked, card: Card, column: int) -> Element:
    attributes = [
        tag(
            "Attribute",
            _predicate(model, column, line),
            tag("ComplexPartialScore", expression(_field("shortfall", column))),
            reasonCode=line.reason["code"],
        )
        for line in card.lines[column]
    ]
    return tag("Characteristic", *attributes, baselineScore=0)


def _taken_back(card: Card) -> Element:
    shortfalls = apply("sum", *(_field("shortfall", column) for column in card.lines))
    points = tag("ComplexPartialScore", apply("-", 0, shortfalls))
    return tag("Characteristic", tag("Attribute", tag("True"), points), **_NEVER_A_REASON)


def _field(figure: str, column: int) -> str:
    return internal(f"{figure}{column}")


def _fields_of_reasons(model: Unpacked, card: Card) -> list[Element]:
    """The same figures as in the exported SQL, and then each input's shortfall."""
    fields: dict[str, Term] = {}
    for column in card.lines:
        fields[_field("loss", column)] = _of_its_line(model, card, column, card.loss)
        if card.sharing_with(column):
            factor = _of_its_line(model, card, column, lambda _, line: line.factor)
            fields[_field("factor", column)] = factor
    for column in card.lines:
        fields[_field("cost", column)] = _cost(card, column)

    largest = apply("max", *(_field("cost", column) for column in card.lines))
    share, least, most = card.trifles
    fields[_TRIFLE] = apply("min", apply("max", apply("*", share, largest), least), most)
    for column in card.lines:
        cost = _field("cost", column)
        gives_a_reason = apply("greaterOrEqual", cost, _TRIFLE)
        shortfall = apply("if", gives_a_reason, apply("-", 0, cost), _JUST_ABOVE)
        fields[_field("shortfall", column)] = shortfall
    return [derived_number(name, value) for name, value in fields.items()]


def _cost(card: Card, column: int) -> Term:
    """The cost of an input's factor, or 0 if another of the factor's inputs lost more."""
    own_loss = _field("loss", column)
    shared_losses = {}
    for other in card.sharing_with(column):
        shares = apply("equal", _field("factor", other), _field("factor", column))
        shared_losses[other] = apply("if", shares, _field("loss", other), 0)

    cost: Term = apply("sum", own_loss, *shared_losses.values())
    for other, loss in shared_losses.items():
        lost_more = apply("greaterOrEqual" if other < column else "greaterThan", loss, own_loss)
        cost = apply("if", lost_more, 0, cost)
    return cost


def _of_its_line(
    model: Unpacked, card: Card, column: int, figure: Callable[[int, Line], float]
) -> Term:
    """A figure of the line that holds, as nested `if`s. They are built from the innermost."""
    *earlier_lines, last_line = card.lines[column]
    nested: Term = figure(column, last_line)
    for line in reversed(earlier_lines):
        nested = apply("if", _condition(model, column, line), figure(column, line), nested)
    return nested


def _predicate(model: Unpacked, column: int, line: Line) -> Element:
    """Whether a line holds, in the form that an attribute takes."""
    field = model.loan_date if line.is_undated else internal(column)
    if line.equals:
        return is_among(field, line.equals)
    if line.up_to is None:
        return tag("SimplePredicate", field=field, operator="isMissing")
    return comparison(field, "lessOrEqual", line.up_to)


def _condition(model: Unpacked, column: int, line: Line) -> Element:
    """Whether a line holds, in the form that an expression takes."""
    field = model.loan_date if line.is_undated else internal(column)
    if line.equals:
        return apply("isIn", field, *map(float, line.equals))
    if line.up_to is None:
        return apply("isMissing", field)
    return apply("lessOrEqual", field, line.up_to)
