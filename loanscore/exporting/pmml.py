"""PMML 4.4: a Scorecard with reason codes, or a MiningModel that sums trees."""

from collections.abc import Iterable, Iterator
from functools import reduce
from xml.etree.ElementTree import Element, tostring

from loanscore.deciding.explanations import MOST_REASONS
from loanscore.errors import InvalidSetting
from loanscore.exporting.card import Card, Line
from loanscore.exporting.unpacked import Among, Node, Split, Test, Unpacked, codebook
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.scoring.calibration import MARGIN, MOST_LOG_ODDS
from loanscore.values.dates import DAYS_IN_MONTH

_NUMBER = {"optype": "continuous", "dataType": "double"}
_TEXT = {"optype": "categorical", "dataType": "string"}
_Term = Element | float | str
"""An expression, a constant, or the name of a field."""


def _tag(tag: str, /, *children: Element, text: object = None, **attributes: object) -> Element:
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.extend(children)
    element.text = None if text is None else str(text)
    return element


def _term(term: _Term) -> Element:
    if isinstance(term, str):
        return _tag("FieldRef", field=term)
    return term if isinstance(term, Element) else _tag("Constant", text=term, dataType="double")


def _apply(function: str, *terms: _Term) -> Element:
    return _tag("Apply", *map(_term, terms), function=function)


def _own(name: object) -> str:
    """The name of a field that is worked out, which no table's column is likely to have."""
    return f"loanscore:{name}"


def as_pmml(model: Unpacked, card: Card | None) -> bytes:
    names = [field.name for field in model.inputs]
    if "probability" in names:
        raise InvalidSetting("An input is named probability, as PMML's output is. Rename it.")
    derived = [day for own in model.inputs if isinstance(own, DateField) for day in _days(own.name)]
    derived += [field for column in model.columns for field in _derived(model, column)]
    target = _tag("MiningField", name=_own("target"), usageType="target")
    schema = _tag("MiningSchema", *(_tag("MiningField", name=name) for name in names), target)
    decider = model.decider
    document = _tag(
        "PMML",
        _tag(
            "Header",
            _tag("Application", name="loanscore"),
            description=f"{decider.name} of version {decider.version.name}",
        ),
        _tag(
            "DataDictionary",
            *map(_declared, model.inputs),
            _tag("DataField", name=_own("target"), **_NUMBER),
        ),
        _scorecard(model, card, schema, derived) if card else _trees(model, schema, derived),
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    return bytes(tostring(document, "utf-8", xml_declaration=True))


def _days(name: str) -> Iterator[Element]:
    """A day's number, from ISO text. Not every evaluator has PMML's own dates."""
    # Empty text would be too short to cut. Padded, it has the month 0.
    padded = _apply("concat", name, _tag("Constant", text="0000-00-00", dataType="string"))
    year, month, day = (_own(f"{part} of {name}") for part in ("year", "month", "day"))
    for part, *span in ((year, 1, 4), (month, 6, 2), (day, 9, 2)):
        bounds = (_tag("Constant", text=n, dataType="integer") for n in span)
        digits = _apply("substring", padded, *bounds)
        yield _tag("DerivedField", digits, name=part, **_NUMBER)
    # Years are counted from March, so that a leap day comes last.
    early = _apply("if", _apply("lessThan", month, 3), 1, 0)
    years, months = (
        _apply("-", year, early),
        _apply("+", _apply("+", month, 1), _apply("*", early, 12)),
    )
    terms: list[_Term] = [_apply("*", years, 365), _apply("floor", _apply("*", months, 30.6001))]
    for every, sign in ((4, 1), (100, -1), (400, 1)):
        terms.append(_apply("*", sign, _apply("floor", _apply("/", years, every))))
    total = _apply("if", _apply("greaterThan", month, 0), _apply("sum", day, *terms))
    yield _tag("DerivedField", total, name=_own(f"days of {name}"), **_NUMBER)


def _declared(field: Field) -> Element:
    if isinstance(field, CategoryField | DateField):
        return _tag("DataField", name=field.name, **_TEXT)
    return _tag("DataField", name=field.name, **_NUMBER)


def _derived(model: Unpacked, column: int) -> Iterator[Element]:
    """A number, a date's months before the loan, or a category's code."""
    field = model.fields[column]
    value: _Term = field.name
    if isinstance(field, CategoryField):
        book, folded = codebook(field), _own(f"text{column}")
        text = _apply("lowercase", _apply("trimBlanks", field.name))
        yield _tag("DerivedField", text, name=folded, **_TEXT)
        # At most one term is not 0. Labels stand in attributes, since some evaluators misread an
        # escaped character in an element's text.
        terms = [
            _apply("*", code - book.unknown, _tag("NormDiscrete", field=folded, value=label))
            for label, code in book.codes.items()
        ]
        known = _apply("sum", book.unknown, *terms)
        value = _apply("if", _apply("isMissing", field.name), book.gap, known)
    elif isinstance(field, DateField):
        days = (_own(f"days of {name}") for name in (model.loan_date, field.name))
        value = _apply("/", _apply("-", *days), DAYS_IN_MONTH)
    else:
        for number, special in field.reading.moved:
            value = _apply("if", _apply("equal", field.name, number), special, value)
    yield _tag("DerivedField", _term(value), name=_own(column), **_NUMBER)


def _compare(name: object, operator: str, value: float) -> Element:
    return _tag("SimplePredicate", field=_own(name), operator=operator, value=value)


def _among(column: int, values: Iterable[float], operator: str = "isIn") -> Element:
    listed = _tag("Array", text=" ".join(map(str, map(float, values))), type="real")
    return _tag("SimpleSetPredicate", listed, field=_own(column), booleanOperator=operator)


def _outputs(model: Unpacked, odds: _Term, *more: Element) -> Element:
    scale = model.decider.version.scale
    bounded = _apply("max", _apply("min", _own("odds"), MOST_LOG_ODDS), -MOST_LOG_ODDS)
    points = _apply("+", scale.points(0.0), _apply("*", scale.factor, _own("odds")))
    worked_out = {
        _own("odds"): odds,
        "probability": _apply("/", 1, _apply("+", 1, _apply("exp", _apply("*", -1, bounded)))),
        "score": _apply("round", points),
    }
    return _tag(
        "Output",
        _tag("OutputField", name=_own("total"), feature="predictedValue", **_NUMBER),
        *(
            _tag("OutputField", _term(value), name=name, feature="transformedValue", **_NUMBER)
            for name, value in worked_out.items()
            if all(field.name != name for field in model.inputs)
        ),
        *more,
    )


def _trees(model: Unpacked, schema: Element, derived: list[Element]) -> Element:
    def first_branch(test: Test) -> tuple[Element, bool]:
        """The side that a gap does not take, and whether that is the side which passes."""
        if isinstance(test, Among):
            return _among(test.column, test.codes or [-1]), True
        operator = "greaterThan" if test.gap_passes else "lessOrEqual"
        return _compare(test.column, operator, test.value), not test.gap_passes

    branches, always = {test: first_branch(test) for test in model.tests}, _tag("True")

    def grown(node: Node, predicate: Element, used: set[int]) -> Element:
        if not isinstance(node, Split):
            return _tag("Node", predicate, score=node)
        used.add(node.test.column)
        condition, passes = branches[node.test]
        first, other = (node.passed, node.failed) if passes else (node.failed, node.passed)
        return _tag("Node", predicate, grown(first, condition, used), grown(other, always, used))

    def segment(root: Node) -> Element:
        top = grown(root, always, used := set[int]())
        fields = _tag("MiningSchema", *(_tag("MiningField", name=_own(at)) for at in sorted(used)))
        return _tag("Segment", always, _tag("TreeModel", fields, top, functionName="regression"))

    curve, total = model.decider.model.calibration, _own("total")
    terms: list[_Term] = [curve.intercept, _apply("*", curve.slope, total)]
    if curve.low or curve.high:
        terms.append(_apply("*", curve.low, _apply("ln", _apply("+", total, MARGIN))))
        terms.append(_apply("*", -curve.high, _apply("ln", _apply("-", 1 + MARGIN, total))))
    return _tag(
        "MiningModel",
        schema,
        _outputs(model, _apply("sum", *terms)),
        _tag("LocalTransformations", *derived),
        _tag("Segmentation", *map(segment, model.trees), multipleModelMethod="sum"),
        functionName="regression",
    )


def _holds(column: int, line: Line) -> Element:
    if line.equals:
        return _among(column, line.equals)
    if line.up_to is None:
        return _tag("SimplePredicate", field=_own(column), operator="isMissing")
    return _compare(column, "lessOrEqual", line.up_to)


def _points(card: Card, column: int) -> _Term:
    def chosen(otherwise: _Term, line: Line) -> _Term:
        if line.equals:
            condition = _apply("isIn", _own(column), *map(float, line.equals))
        elif line.up_to is None:
            condition = _apply("isMissing", _own(column))
        else:
            condition = _apply("lessOrEqual", _own(column), line.up_to)
        return _apply("if", condition, card.blamed(column, line), otherwise)

    lines = card.lines[column]
    last: _Term = card.blamed(column, lines[-1])
    return reduce(chosen, reversed(lines[:-1]), last)


def _characteristic(card: Card, members: list[int], derived: list[Element]) -> Element:
    """Several inputs that share a reason are one characteristic, worded for the worst of them."""

    def attribute(column: int, line: Line) -> Element:
        code, holds = line.reason["code"], _holds(column, line)
        if len(members) == 1:
            return _tag("Attribute", holds, partialScore=card.blamed(column, line), reasonCode=code)
        worst = _compare(f"lead{column}", "lessOrEqual", 0)
        total = _apply("sum", *(_own(f"points{at}") for at in members))
        both = _tag("CompoundPredicate", worst, holds, booleanOperator="and")
        return _tag("Attribute", both, _tag("ComplexPartialScore", total), reasonCode=code)

    if len(members) > 1:
        gains = {at: _apply("-", _own(f"points{at}"), card.usual[at]) for at in members}
        values = {f"points{at}": _points(card, at) for at in members}
        values |= {
            f"lead{at}": _apply("-", gains[at], _apply("min", *gains.values())) for at in members
        }
        derived += [
            _tag("DerivedField", _term(v), name=_own(n), **_NUMBER) for n, v in values.items()
        ]
    attributes = [attribute(column, line) for column in members for line in card.lines[column]]
    return _tag("Characteristic", *attributes, baselineScore=sum(card.usual[at] for at in members))


def _balance(card: Card, column: int) -> Element:
    """Takes back the points that keep a blameless line from being a reason. It is never one."""
    attributes = [
        _tag(
            "Attribute", _holds(column, line), partialScore=line.points - card.blamed(column, line)
        )
        for line in card.lines[column]
    ]
    return _tag("Characteristic", *attributes, baselineScore=-1e6, reasonCode="NONE")


def _scorecard(model: Unpacked, card: Card, schema: Element, derived: list[Element]) -> Element:
    scale = model.decider.version.scale
    characteristics = [_characteristic(card, members, derived) for members in card.groups]
    characteristics += [
        _balance(card, at) for at, lines in card.lines.items() if any(n.blameless for n in lines)
    ]
    reasons = [
        _tag("OutputField", name=f"reason_{rank}_code", feature="reasonCode", rank=rank, **_TEXT)
        for rank in range(1, MOST_REASONS + 1)
    ]
    odds = _apply("/", _apply("-", _own("total"), scale.points(0.0)), scale.factor)
    return _tag(
        "Scorecard",
        schema,
        _outputs(model, odds, *reasons),
        _tag("LocalTransformations", *derived),
        _tag("Characteristics", *characteristics),
        functionName="regression",
        initialScore=card.base,
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="mean",
    )
