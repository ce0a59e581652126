"""Whether a harmful value is high, low, missing, a category or a bureau code."""

import math
from functools import cache, cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, NumberField
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model

_ROWS = 1 << 15


class ValueKinds:
    """An input with a direction can harm only in that direction. Of other inputs, a middling value
    is "high" if the model prefers lower ones, and "low" if it does not.

    By the median alone, one inquiry where most applicants have one could read as too few.
    """

    def __init__(self, schema: Schema, model: Model) -> None:
        self._fields = schema.fields
        self._model = model
        self._middle = cache(self._find_middle)

    def of(self, column: int, value: float) -> str:
        field = self._fields[column]
        if math.isnan(value):
            return "missing"
        if isinstance(field, CategoryField):
            return "category"
        if isinstance(field, NumberField) and value in field.codes:
            return "special"
        if self._model.bound and field.direction:
            return "high" if field.direction > 0 else "low"
        low, high, rising = self._middle(column)
        if value < low or value <= field.low:
            return "low"
        return "high" if value > high or value >= field.high or rising else "low"

    def at_best(self, X: Floats, raw: Floats, suspected: Bools) -> Bools:
        """Of the suspected cells, those that no better amount would improve.

        They can lose points only to past borrowers with a gap or a code, and are not "too high".
        """
        found, (columns, best, codes) = np.zeros(X.shape, bool), self._best
        if len(columns):
            values = X[:, columns]
            ordinary = ~np.isnan(values) & (values[:, :, None] != codes).all(axis=2)
            rows, places = np.nonzero(suspected[:, columns] & ordinary)
            for start in range(0, len(rows), _ROWS):
                some, which = rows[start : start + _ROWS], places[start : start + _ROWS]
                tried = X[some]
                tried[np.arange(len(some)), columns[which]] = best[which]
                found[some, columns[which]] = self._model.raw(tried) >= raw[some] - 1e-12
        return found

    @cached_property
    def _best(self) -> tuple[Array, Floats, Floats]:
        """Directed inputs that some reference row has no amount for; their best; their codes."""
        found = []
        for at, field in enumerate(self._fields if self._model.bound else ()):
            if field.direction and not isinstance(field, CategoryField):
                values, codes = self._model.reference[:, at], getattr(field, "codes", ())
                if np.isnan(values).any() or np.isin(values, codes).any():
                    found.append((at, field.low if field.direction > 0 else field.high, codes))
        padded = np.full((len(found), max((len(c) for *_, c in found), default=0)), np.nan)
        for row, (*_, codes) in zip(padded, found, strict=True):
            row[: len(codes)] = codes
        return np.array([f[0] for f in found], np.int64), np.array([f[1] for f in found]), padded

    def borders(self, column: int) -> list[float]:
        """Among numbers that are no codes, the kind can change only just above one of these."""
        field = self._fields[column]
        if isinstance(field, CategoryField):
            return []
        low, high, _ = self._middle(column)
        return [*np.nextafter([low, field.high], -np.inf).tolist(), field.low, high]

    def _find_middle(self, column: int) -> tuple[float, float, bool]:
        """The quartiles, and whether the risk rises across them."""
        field, reference = self._fields[column], self._model.reference
        codes = field.codes if isinstance(field, NumberField) else ()
        values = reference[:, column]
        values = values[~np.isnan(values) & ~np.isin(values, codes)]
        if not len(values):
            return field.typical, field.typical, True
        lowest, low, high, highest = np.quantile(values, [0.1, 0.25, 0.75, 0.9]).tolist()
        rows, risks = np.array(reference[:: -(-len(reference) // 64)]), []
        for value in (lowest, highest):
            rows[:, column] = value
            risks.append(self._model.raw(rows).mean())
        return low, high, bool(risks[1] >= risks[0])
