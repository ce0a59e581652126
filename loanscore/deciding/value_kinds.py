"""What kind of value cost an application points: a high one, a low one, a gap and so on."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats, kernel, padded
from loanscore.schema.fields import CategoryField, DateField
from loanscore.schema.schema import Schema
from loanscore.version.profiles import codes_of

_STANDARD_ERRORS = 3
"""A value must be so far past a sample's median that it is surely past the true one."""


class Kind(IntEnum):
    """A reason's code ends in its kind's name, and its sentence is under that name in a wording."""

    LOW = 0
    HIGH = 1
    VALUE = 2
    """An amount that is neither high nor low."""
    SPECIAL = 3
    """A bureau's code."""
    CATEGORY = 4
    MISSING = 5
    UNDATED = 6
    """A date that could not be counted back from the loan's own, since that one is empty."""


class _Middle(NamedTuple):
    """The median of an input's amounts, and the range in which the true median surely lies."""

    least: float
    median: float
    most: float


_NO_MIDDLE = _Middle(-math.inf, math.nan, math.inf)


class ValueKinds:
    """Sorts values by the median of approved applicants, of whom gaps and codes are left out.

    Lying beyond the median only makes a value a suspect. `Factors` also asks the model whether the
    median would have helped, before it lets a reason say "high" or "low".
    """

    def __init__(self, schema: Schema, approved: Floats) -> None:
        fields = schema.fields
        codes = [codes_of(field) for field in fields]
        middles = [
            _NO_MIDDLE if isinstance(field, CategoryField) else _middle_of(values, own_codes)
            for field, values, own_codes in zip(fields, approved.T, codes, strict=True)
        ]
        self._codes = padded(codes, np.nan)
        self._least, self.medians, self._most = map(np.array, zip(*middles, strict=True))
        self._is_category = np.array([isinstance(field, CategoryField) for field in fields])
        self._is_date = np.array([isinstance(field, DateField) for field in fields])
        self._loan_date = schema.names.index(schema.loan_date) if schema.loan_date else -1

    def of(self, X: Floats) -> Array:
        """The `Kind` of every value."""
        return _kinds(
            X,
            self._least,
            self._most,
            self._codes,
            self._is_category,
            self._is_date,
            self._loan_date,
        )

    def borders(self, column: int) -> list[float]:
        """The greatest amount that is low, and the greatest that is not high."""
        if math.isnan(self.medians[column]):
            return []
        return [math.nextafter(self._least[column], -math.inf), float(self._most[column])]


def _middle_of(values: Floats, codes: tuple[float, ...]) -> _Middle:
    amounts = values[~np.isnan(values) & ~np.isin(values, codes)]
    if not len(amounts):
        return _NO_MIDDLE
    # The share of a sample that lies below the true median has this standard error.
    standard_error = 0.5 / math.sqrt(len(amounts))
    margin = min(_STANDARD_ERRORS * standard_error, 0.5)
    return _Middle(
        least=float(np.quantile(amounts, 0.5 - margin, method="lower")),
        median=float(np.quantile(amounts, 0.5, method="lower")),
        most=float(np.quantile(amounts, 0.5 + margin, method="higher")),
    )


@kernel
def _kinds(
    X: Floats,
    least: Floats,
    most: Floats,
    codes: Floats,
    is_category: Array,
    is_date: Array,
    loan_date: int,
) -> Array:
    """Each array but `X` has an entry for each input. `codes` has a row, padded with NaN."""
    kinds = np.empty(X.shape, np.int8)
    for row in range(len(X)):
        is_undated = loan_date >= 0 and np.isnan(X[row, loan_date])
        for column in range(X.shape[1]):
            value = X[row, column]
            if is_undated and is_date[column]:
                kind = Kind.UNDATED.value
            elif np.isnan(value):
                kind = Kind.MISSING.value
            elif is_category[column]:
                kind = Kind.CATEGORY.value
            elif value > most[column]:
                kind = Kind.HIGH.value
            elif value < least[column]:
                kind = Kind.LOW.value
            else:
                kind = Kind.VALUE.value
            for at in range(codes.shape[1]):
                if value == codes[column, at]:
                    kind = Kind.SPECIAL.value
            kinds[row, column] = kind
    return kinds
