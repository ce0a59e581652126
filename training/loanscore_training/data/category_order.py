"""Categories that run from least to most: bands of a number, or the usual words for degrees."""

import re
from collections.abc import Sequence
from dataclasses import replace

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
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)*)(k\b)?")
_BELOW = re.compile(r"^[\s.]*(<|\u2264|lt|less|under|below|up to|menos|bis|unter|moins)")
_ABOVE = re.compile(r"^[\s.]*(>|\u2265|gt|more|over|above|mas|m\u00e1s|mais|ab|\u00fcber|plus)")
_BAND = re.compile(
    r"[<>\u2264\u2265+]|\d\s*k?\s*(-|\u2013|to|a|bis)\s*\D?\d|\d.* or |^[\[(].*,.*[\])]$"
)


def in_order(field: CategoryField, declared: Sequence[str]) -> CategoryField:
    """The field with its ordered categories first. Others, such as `unknown`, follow."""
    labels = {_key(label): label for label in field.categories}
    if declared:
        if not labels.keys() & set(map(_key, declared)):
            raise InvalidSetting(
                f"fields.{field.name}: the table has none of the categories in order."
            )
        order = list(dict.fromkeys(labels.get(_key(label), label) for label in declared))
    elif len(order := _bands(field.categories) or _degrees(labels)) < max(3, len(labels) - 2):
        return field
    others = [label for label in field.categories if label not in order]
    return replace(field, categories=(*order, *others), ordered=len(order))


def _key(label: str) -> str:
    return loose_key(category_key(label))


def _degrees(labels: dict[str, str]) -> list[str]:
    found = ([labels[word] for word in map(_key, scale) if word in labels] for scale in _SCALES)
    return max(found, key=len)


def _bands(labels: Sequence[str]) -> list[str]:
    places = {}
    for label in labels:
        text = fold(label)
        number = _NUMBER.search(text)
        side = -1 if _BELOW.match(text) else 1 if _ABOVE.match(text) else 0
        # A number after letters, as in `type2`, is only a name.
        named = number and not side and re.search(r"[^\W\d]", text[: number.start()])
        if number and not named and (written := read_number(number[1])):
            sign = -1 if re.search(r"^\W*-$", text[: number.start()]) else 1
            size = max(written.readings.values()) * (1000 if re.search(r"\dk\b", text) else 1)
            places[label] = (sign * size, side)
    banded = any(side or _BAND.search(fold(label)) for label, (_, side) in places.items())
    order = sorted(places, key=places.__getitem__)
    return order if banded and len(set(places.values())) == len(order) else []
