"""Columns from which nothing can be learnt: identifiers, prose and constants."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.version.audit_summary import Finding
from loanscore.words.sayings import Saying
from loanscore.words.vocabulary import Vocabulary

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


def unusable(field: Field, values: Floats, vocabulary: Vocabulary) -> Finding | None:
    """Why no model can use a column, or None if one can."""
    present = values[~np.isnan(values)]
    variety = _Variety(distinct=len(np.unique(present)), rows=len(present))
    if variety.distinct == 0:
        return Finding(field.name, "unusable", "It is empty.")
    if variety.distinct == 1 and len(present) == len(values):
        return Finding(field.name, "unusable", "It has the same value in every row.")
    if isinstance(field, CategoryField):
        return _too_many_labels(field, variety, vocabulary)
    if isinstance(field, DateField) or (present % 1).any():
        return None
    why = _why_numbers_identify(field.name, present, variety, vocabulary)
    return Finding(field.name, "identifier", why) if why else None


def _too_many_labels(
    field: CategoryField, variety: _Variety, vocabulary: Vocabulary
) -> Finding | None:
    is_called_id = vocabulary.names(vocabulary.identifiers["sure"], field.name)
    is_named_and_varied = is_called_id and variety.distinct > _FEW_LABELS_CALLED_ID
    if not is_named_and_varied and not variety.differs_in_most_rows(over=_FEW_VALUES):
        return None
    share_with_spaces = np.mean([" " in label for label in field.categories])
    if share_with_spaces > _LEAST_WITH_SPACES and not is_called_id:
        return Finding(field.name, "unusable", f"It is free text, with {variety}.")
    return Finding(field.name, "identifier", f"It has {variety}.")


def _why_numbers_identify(
    name: str, present: Floats, variety: _Variety, vocabulary: Vocabulary
) -> str | None:
    """Why a column of whole numbers is an identifier, or None if it is not."""
    if saying := _saying_of_an_identifier(name, variety, vocabulary):
        return f"Its {saying.source} says so, and it has {variety}."
    if variety.distinct < max(_FEW_VALUES, _NEARLY_ALL * variety.rows):
        return None
    steps = np.diff(np.unique(present))
    if np.mean(steps == 1) > _LEAST_CONSECUTIVE:
        return f"It is a running number, with {variety}."
    if _are_long_and_even(present) and not vocabulary.is_about(vocabulary.money, name):
        return f"It has {variety}, long and evenly spread."
    return None


def _saying_of_an_identifier(name: str, variety: _Variety, vocabulary: Vocabulary) -> Saying | None:
    """The name or the description that calls a column an identifier, if its values fit that."""
    if variety.distinct <= _FEW_VALUES:
        return None
    if saying := vocabulary.saying_that_names(vocabulary.identifiers["sure"], name):
        return saying
    is_varied = variety.differs_in_most_rows(over=_FEW_VALUES_CALLED_NUMBER)
    if not is_varied or vocabulary.is_about(vocabulary.money, name):
        return None
    return vocabulary.saying_that_names(vocabulary.identifiers["likely"], name)


def are_long_and_unrounded(present: Floats) -> bool:
    """Ids are large and unrounded. Sums of money are not like that."""
    are_unrounded = np.mean(present % 10 != 0) > _LEAST_UNROUNDED
    are_long = present.min() >= _LEAST_LONG_NUMBER and np.median(present) >= _LEAST_LONG_MEDIAN
    return bool(are_unrounded and are_long)


def _are_long_and_even(present: Floats) -> bool:
    has_no_tail = present.max() < _MOST_OVER_THE_MEDIAN * np.median(present)
    return are_long_and_unrounded(present) and bool(has_no_tail)
