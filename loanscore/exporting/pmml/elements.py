"""Short ways to make PMML's elements: its expressions, predicates and derived fields."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

NUMBER = {"optype": "continuous", "dataType": "double"}
TEXT = {"optype": "categorical", "dataType": "string"}
Term = Element | float | str
"""An expression, a constant, or the name of a field."""


def tag(kind: str, /, *children: Element, text: object = None, **attributes: object) -> Element:
    element = Element(kind, {name: str(value) for name, value in attributes.items()})
    element.extend(children)
    if text is not None:
        element.text = str(text)
    return element


def internal(name: str | int) -> str:
    """The name of a field that the document works out. No table is likely to have such a column.

    Each input, once it is read as a number, is in the internal field of its column's position.
    """
    return f"loanscore:{name}"


def expression(term: Term) -> Element:
    if isinstance(term, Element):
        return term
    if isinstance(term, str):
        return tag("FieldRef", field=term)
    return tag("Constant", text=term, dataType="double")


def apply(function: str, *terms: Term) -> Element:
    return tag("Apply", *map(expression, terms), function=function)


def derived_number(name: str, value: Term) -> Element:
    return tag("DerivedField", expression(value), name=name, **NUMBER)


def comparison(field: str, operator: str, value: float) -> Element:
    return tag("SimplePredicate", field=field, operator=operator, value=value)


def is_among(field: str, values: Iterable[float]) -> Element:
    listed = " ".join(str(float(value)) for value in values)
    array = tag("Array", text=listed, type="real")
    return tag("SimpleSetPredicate", array, field=field, booleanOperator="isIn")
