"""Categories that run from least to most: bands of a number, or the usual words for degrees."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from loanscore.errors import InvalidSetting
from loanscore.names import fold
from loanscore.schema.fields import CategoryField, category_key
from loanscore.values.numbers import read_number
from loanscore.values.spellings import loose_key

_SCALES = [
    scale.split(", ")
    for scale in (
        "none, very low, low, lower, moderate, medium, middle, mid, average, high, very high",
        "very bad, very poor, bad, poor, fair, average, standard, good, very good, excellent",
        "none, little, small, moderate, medium, large, very large",
        "never, rarely, sometimes, often, always",
        "muy bajo, bajo, baja, baixo, baixa, medio, media, médio, média, alto, alta, muy alto",
        "sehr niedrig, niedrig, gering, mittel, hoch, sehr hoch",
        "faible, moyen, moyenne, élevé, élevée",
        "低, 中, 高",
    )
]
_FEWEST_ORDERED = 3
_MOST_UNORDERED = 2
"""So many categories, such as `unknown`, may stand outside an order that was not declared."""

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_IN_THOUSANDS = re.compile(r"\dk\b")
_LETTER = re.compile(r"[^\W\d]")
_MINUS = re.compile(r"^\W*-$")
_BELOW = re.compile(r"^[\s.]*(<|\u2264|lt|less|under|below|up to|menos|bis|unter|moins)")
_ABOVE = re.compile(r"^[\s.]*(>|\u2265|gt|more|over|above|mas|m\u00e1s|mais|ab|\u00fcber|plus)")
_BAND = re.compile(
    r"""
    [<>\u2264\u2265+]                               # <5, 10+
    | \d \s* k? \s* (-|\u2013|to|a|bis) \s* \D? \d  # 10k - 20k
    | \d .* [ ]or[ ]                                # 5 or more
    | ^ [\[(] .* , .* [\])] $                       # (10, 20]
    """,
    re.VERBOSE,
)


class _Side(IntEnum):
    BELOW = -1
    AT = 0
    ABOVE = 1


class _Place(NamedTuple):
    """Where a band lies. These sort as bands do: `<10`, then `10-20`, then `>20`."""

    first_number: float
    side: _Side


def in_order(field: CategoryField, declared: Sequence[str]) -> CategoryField:
    """The field with its ordered categories first. Others, such as `unknown`, follow."""
    labels = {_key(label): label for label in field.categories}
    if declared:
        order = _declared_order(field.name, labels, declared)
    else:
        order = _order_of_bands(field.categories) or _order_of_degrees(labels)
        if len(order) < max(_FEWEST_ORDERED, len(labels) - _MOST_UNORDERED):
            return field
    others = [label for label in field.categories if label not in order]
    return replace(field, categories=(*order, *others), ordered=len(order))


def _key(label: str) -> str:
    return loose_key(category_key(label))


def _declared_order(name: str, labels: dict[str, str], declared: Sequence[str]) -> list[str]:
    """The declared categories, once each, as the table spells those that it has."""
    if not any(_key(label) in labels for label in declared):
        raise InvalidSetting(f"fields.{name}: the table has none of the categories in order.")
    spelt = [labels.get(_key(label), label) for label in declared]
    return list(dict.fromkeys(spelt))


def _order_of_degrees(labels: dict[str, str]) -> list[str]:
    """The labels that are on a scale, in its order. The scale that has the most of them counts."""
    orders = []
    for scale in _SCALES:
        keys = [_key(word) for word in scale]
        orders.append([labels[key] for key in keys if key in labels])
    return max(orders, key=len)


def _order_of_bands(labels: Sequence[str]) -> list[str]:
    """The labels that begin with a number, in its order, if some are bands and none is a tie."""
    places = {label: place for label in labels if (place := _place_of(fold(label)))}
    has_a_band = any(
        place.side is not _Side.AT or _BAND.search(fold(label)) for label, place in places.items()
    )
    has_a_tie = len(set(places.values())) < len(places)
    if not has_a_band or has_a_tie:
        return []
    return sorted(places, key=lambda label: places[label])


def _place_of(text: str) -> _Place | None:
    number = _NUMBER.search(text)
    if not number:
        return None
    before_the_number = text[: number.start()]
    side = _side_of(text)
    # A number after letters, as in `type2`, is only a name.
    if side is _Side.AT and _LETTER.search(before_the_number):
        return None
    written = read_number(number[0])
    if not written:
        return None

    size = max(written.readings.values())
    if _IN_THOUSANDS.search(text):
        size *= 1000
    if _MINUS.search(before_the_number):
        size = -size
    return _Place(size, side)


def _side_of(text: str) -> _Side:
    if _BELOW.match(text):
        return _Side.BELOW
    if _ABOVE.match(text):
        return _Side.ABOVE
    return _Side.AT
