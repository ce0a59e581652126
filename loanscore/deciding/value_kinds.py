"""Whether a harmful value is high, low, missing, a category or a bureau's code."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, padded
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model

KINDS = ("low", "high", "special", "category", "missing")
"""A bureau's code is `special`."""
_LOW, _HIGH, _SPECIAL, _CATEGORY, _MISSING = range(len(KINDS))
_TRIALS_AT_ONCE = 1 << 15
_ROWS_TO_SEE_A_TREND = 64
_ROUNDING = 1e-12


class _Middle(NamedTuple):
    """The middle half of an input's quantities among the model's reference rows."""

    lower_quartile: float
    upper_quartile: float
    risk_rises: bool


class ValueKinds:
    """An input with a direction can harm only in that direction, so it has only that kind.

    Of any other input, the bottom quarter is low and the top quarter high. A value between is high
    if the model prefers lower ones, and low if it does not. By the median alone, one inquiry where
    most applicants have one could read as too few.
    """

    def __init__(self, schema: Schema, model: Model) -> None:
        self._fields = schema.fields
        self._model = model
        self._is_category = np.array([isinstance(field, CategoryField) for field in self._fields])
        codes = [
            field.reading.codes if isinstance(field, NumberField) else () for field in self._fields
        ]
        self._codes = padded(codes, np.nan)

    def of(self, columns: Array, values: Floats) -> Array:
        """Each value's place in KINDS. `columns` has the input of each value."""
        kinds = np.where(values >= self._least_high[columns], _HIGH, _LOW)
        kinds[self._is_code(columns, values)] = _SPECIAL
        kinds[self._is_category[columns]] = _CATEGORY
        kinds[np.isnan(values)] = _MISSING
        return kinds

    def at_best(self, X: Floats, raw: Floats, suspected: Bools) -> Bools:
        """Of the suspected values, those that no better quantity would improve.

        Such a value loses points only to past borrowers who had a gap or a code in its place. It
        would be untrue to call it too high or too low.
        """
        is_at_best = np.zeros(X.shape, bool)
        columns, best_quantities = self._best_quantities
        if not len(columns):
            return is_at_best
        values = X[:, columns]
        is_quantity = ~np.isnan(values) & ~self._is_code(columns, values)
        all_rows, all_places = np.nonzero(suspected[:, columns] & is_quantity)
        for start in range(0, len(all_rows), _TRIALS_AT_ONCE):
            rows = all_rows[start : start + _TRIALS_AT_ONCE]
            places = all_places[start : start + _TRIALS_AT_ONCE]
            trials = X[rows]
            trials[np.arange(len(rows)), columns[places]] = best_quantities[places]
            is_no_safer = self._model.raw(trials) >= raw[rows] - _ROUNDING
            is_at_best[rows, columns[places]] = is_no_safer
        return is_at_best

    def borders(self, column: int) -> list[float]:
        """The highest quantity that is low, if the input has both low and high quantities."""
        least_high = self._least_high[column]
        return [float(np.nextafter(least_high, -np.inf))] if np.isfinite(least_high) else []

    def _is_code(self, columns: Array, values: Floats) -> Bools:
        return np.asarray((values[..., None] == self._codes[columns]).any(axis=-1))

    @cached_property
    def _best_quantities(self) -> tuple[Array, Floats]:
        """The inputs to which `at_best` can apply, and the safest quantity of each.

        They are those with a direction, for which some reference row has a gap or a code.
        """
        best = {}
        for column, field in enumerate(self._fields):
            if isinstance(field, CategoryField) or not (self._model.bound and field.direction):
                continue
            if len(self._reference_quantities(column)) < len(self._model.reference):
                best[column] = field.seen.low if field.direction > 0 else field.seen.high
        return np.array(list(best), np.int64), np.array(list(best.values()))

    @cached_property
    def _least_high(self) -> Floats:
        """For each input, the least value that counts as high."""
        return np.array(
            [
                np.inf if isinstance(field, CategoryField) else self._least_high_of(column, field)
                for column, field in enumerate(self._fields)
            ]
        )

    def _least_high_of(self, column: int, field: NumberField | DateField) -> float:
        if self._model.bound and field.direction:
            return -math.inf if field.direction > 0 else math.inf
        middle = self._middle(column)
        # Training's least value is never high, even where a quarter of the rows have it.
        least_high = max(middle.lower_quartile, math.nextafter(field.seen.low, math.inf))
        if middle.risk_rises:
            return least_high
        past_the_middle = min(math.nextafter(middle.upper_quartile, math.inf), field.seen.high)
        return max(least_high, past_the_middle)

    def _reference_quantities(self, column: int) -> Floats:
        values = self._model.reference[:, column]
        return values[~np.isnan(values) & ~np.isin(values, self._codes[column])]

    def _middle(self, column: int) -> _Middle:
        quantities = self._reference_quantities(column)
        if not len(quantities):
            typical = self._fields[column].seen.typical
            return _Middle(typical, typical, risk_rises=True)
        low, lower_quartile, upper_quartile, high = np.quantile(quantities, [0.1, 0.25, 0.75, 0.9])
        is_scored = column in self._model.encoding.columns
        rises = not is_scored or self._mean_risk(column, high) >= self._mean_risk(column, low)
        return _Middle(float(lower_quartile), float(upper_quartile), risk_rises=rises)

    def _mean_risk(self, column: int, value: float) -> float:
        """The mean raw output of some reference rows, if they all had this value."""
        reference = self._model.reference
        spacing = math.ceil(len(reference) / _ROWS_TO_SEE_A_TREND)
        rows = np.array(reference[::spacing])
        rows[:, column] = value
        return float(self._model.raw(rows).mean())
