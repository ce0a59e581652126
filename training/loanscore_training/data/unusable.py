"""Columns from which nothing can be learnt: identifiers, prose and constants."""

import re
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.names import words
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.version.summary import Finding

MONEY = re.compile(r"(?i)income|salary|wage|amount|amt|price|value|balance|revenue|limit|debt|cost")
"""It finds a word for a sum of money in a column's name."""

_ID_ENDINGS = {"id", "uuid", "guid", "key", "ref", "reference", "ssn", "iban", "unnamed"}
_ID_BEGINNINGS = {"id", "unnamed"}
_ID_IN_ONE_WORD = re.compile(r".*(loan|cust|customer|user|client|member|app)id")
_NUMBER_ENDINGS = {"no", "nr", "num", "number", "code", "row", "serial", "index"}

# An identifier has more different values than these. The weaker the sign, the more it needs.
_FEW_VALUES = 20
_FEW_LABELS_CALLED_ID = 50
_FEW_VALUES_CALLED_NUMBER = 100

_LEAST_WITH_SPACES = 0.3
"""Labels are prose if a larger share of them than this has a space."""
_NEARLY_ALL = 0.9
_LEAST_CONSECUTIVE = 0.75
_LEAST_UNROUNDED = 0.8
_LEAST_LONG_NUMBER = 1e4
_LEAST_LONG_MEDIAN = 1e6
_MOST_OVER_THE_MEDIAN = 3


@dataclass(frozen=True)
class _Variety:
    """How many different values a column has, in how many filled rows."""

    distinct: int
    rows: int

    def __str__(self) -> str:
        return f"{self.distinct:,} different values in {self.rows:,} rows"

    def differs_in_most_rows(self, *, over: int) -> bool:
        return self.distinct > max(over, self.rows / 2)


def unusable(field: Field, values: Floats) -> Finding | None:
    """Why no model can use a column, or None if one can."""
    present = values[~np.isnan(values)]
    variety = _Variety(distinct=len(np.unique(present)), rows=len(present))
    if variety.distinct == 0:
        return Finding(field.name, "unusable", "It is empty.")
    if variety.distinct == 1 and len(present) == len(values):
        return Finding(field.name, "unusable", "It has the same value in every row.")
    if isinstance(field, CategoryField):
        return _too_many_labels(field, variety)
    if isinstance(field, DateField) or (present % 1).any():
        return None
    why = _why_numbers_identify(field.name, present, variety)
    return Finding(field.name, "identifier", why) if why else None


def _is_called_id(name: str) -> bool:
    named = words(name) or [""]
    return named[-1] in _ID_ENDINGS or named[0] in _ID_BEGINNINGS


def _too_many_labels(field: CategoryField, variety: _Variety) -> Finding | None:
    is_called_id = _is_called_id(field.name)
    is_named_and_varied = is_called_id and variety.distinct > _FEW_LABELS_CALLED_ID
    if not is_named_and_varied and not variety.differs_in_most_rows(over=_FEW_VALUES):
        return None
    share_with_spaces = np.mean([" " in label for label in field.categories])
    if share_with_spaces > _LEAST_WITH_SPACES and not is_called_id:
        return Finding(field.name, "unusable", f"It is free text, with {variety}.")
    return Finding(field.name, "identifier", f"It has {variety}.")


def _why_numbers_identify(name: str, present: Floats, variety: _Variety) -> str | None:
    """Why a column of whole numbers is an identifier, or None if it is not."""
    if _name_says_identifier(name, variety):
        return f"Its name says so, and it has {variety}."
    if variety.distinct < max(_FEW_VALUES, _NEARLY_ALL * variety.rows):
        return None
    steps = np.diff(np.unique(present))
    if np.mean(steps == 1) > _LEAST_CONSECUTIVE:
        return f"It is a running number, with {variety}."
    if _are_long_and_even(present) and not MONEY.search(name):
        return f"It has {variety}, long and evenly spread."
    return None


def _name_says_identifier(name: str, variety: _Variety) -> bool:
    last_word = (words(name) or [""])[-1]
    is_called_id = _is_called_id(name) or _ID_IN_ONE_WORD.fullmatch(last_word)
    if is_called_id and variety.distinct > _FEW_VALUES:
        return True
    is_called_number = last_word in _NUMBER_ENDINGS
    return is_called_number and variety.differs_in_most_rows(over=_FEW_VALUES_CALLED_NUMBER)


def _are_long_and_even(present: Floats) -> bool:
    """Ids are large, unrounded and evenly spread. Sums of money are not like that."""
    median = np.median(present)
    are_unrounded = np.mean(present % 10 != 0) > _LEAST_UNROUNDED
    are_long = present.min() >= _LEAST_LONG_NUMBER and median >= _LEAST_LONG_MEDIAN
    has_no_tail = present.max() < _MOST_OVER_THE_MEDIAN * median
    return bool(are_unrounded and are_long and has_no_tail)
