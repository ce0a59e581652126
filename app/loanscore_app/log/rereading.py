"""Read again, from a logged application as it was sent, what only formulas need.

The model's inputs are always taken as they were parsed. The logged values that follow them are laid
out for one strategy and one edition, and no other can tell which is which.
"""

import math
from collections.abc import Collection

from loanscore.schema.fields import Field
from loanscore.values.notation import UNKNOWN_NOTATION, Notation
from loanscore.values.numbers import is_blank

_NOTATIONS = (UNKNOWN_NOTATION, Notation(".", day_first=False), Notation(",", day_first=True))


def reread(field: Field, sent: object, logged_values: Collection[float | None]) -> float:
    """Raises ValueError if the value cannot be read.

    The log does not say how a table wrote its numbers and dates. So of the readings that a text
    such as `1.200` has, this takes the one that is among the values which were logged as parsed.
    """
    readings = {}
    for notation in _NOTATIONS:
        try:
            readings[notation] = field.parse(sent, notation)
        except ValueError:
            continue
        if not isinstance(sent, str) or readings[notation] in logged_values:
            return readings[notation]
    if isinstance(sent, str) and is_blank(sent):
        return math.nan
    if UNKNOWN_NOTATION in readings:
        return readings[UNKNOWN_NOTATION]
    raise ValueError(f"{field.name} cannot be read.")
