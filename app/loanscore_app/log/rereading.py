"""Read again, from a logged application as it was sent, what only formulas need.

The model's inputs are always taken as they were parsed. The logged values that follow them are laid
out for one strategy and one edition, and no other can tell which is which.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.errors import InvalidApplication
from loanscore.formulas.deriving import DerivingSchema
from loanscore.formulas.facts import FactSchema
from loanscore.schema.applications import Inputs
from loanscore.schema.carried_records import CarriedList, CarriedReader
from loanscore.schema.clocks import clock_of
from loanscore.schema.fields import Field
from loanscore.schema.records import Records, made_at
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


class RereadLists(NamedTuple):
    lists: dict[str, Records]
    failed: Bools
    """Whether each application has a record that cannot be read. Its list is then unknown."""


def reread_lists(schema: FactSchema, X: Floats, sent: Sequence[Inputs]) -> RereadLists:
    """The records behind rows of facts, from the lists of the applications as they were sent.

    An application's day is taken from its row, since a table's notation may have settled it.
    """
    lists = {}
    failed = np.zeros(len(X), bool)
    for plan in schema.plans if isinstance(schema, DerivingSchema) else ():
        own = plan.reducer.schema
        reader = CarriedReader(own)
        carried: list[CarriedList | None] = []
        for row, inputs in enumerate(sent):
            try:
                carried.append(reader.read(inputs.get(own.name), inputs))
            except InvalidApplication:
                carried.append(None)
                failed[row] = True
        days = np.full(len(X), np.nan) if plan.as_of_column is None else X[:, plan.as_of_column]
        clocks = np.array([clock_of(inputs.get(own.as_of or "")) for inputs in sent], np.float64)
        lists[own.name] = reader.gather(carried, made_at(days, clocks))
    return RereadLists(lists, failed)
