"""Whether a harmful value is high, low, missing, a category or a bureau code."""

from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats, padded
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model

_ROWS = 1 << 15
KINDS = ("low", "high", "special", "category", "missing")


class ValueKinds:
    """An input with a direction can harm only in that direction. Of other inputs, a middling value
    is "high" if the model prefers lower ones, and "low" if it does not.

    By the median alone, one inquiry where most applicants have one could read as too few.
    """

    def __init__(self, schema: Schema, model: Model) -> None:
        self._fields = schema.fields
        self._model = model
        self._categorical = np.array([isinstance(f, CategoryField) for f in self._fields])
        self._codes = padded([getattr(field, "codes", ()) for field in self._fields], np.nan)

    def of(self, columns: Array, values: Floats) -> Array:
        """Each value's place in KINDS. `columns` has each one's input."""
        kinds = (values >= self._least_high[columns]).astype(np.int32)  # "low" or "high"
        kinds[(values[..., None] == self._codes[columns]).any(axis=-1)] = KINDS.index("special")
        kinds[self._categorical[columns]] = KINDS.index("category")
        kinds[np.isnan(values)] = KINDS.index("missing")
        return kinds

    def at_best(self, X: Floats, raw: Floats, suspected: Bools) -> Bools:
        """Of the suspected cells, those that no better amount would improve.

        They can lose points only to past borrowers with a gap or a code, and are not "too high".
        """
        found, (columns, best) = np.zeros(X.shape, bool), self._best
        if len(columns):
            values = X[:, columns]
            ordinary = ~np.isnan(values) & (values[:, :, None] != self._codes[columns]).all(axis=2)
            rows, places = np.nonzero(suspected[:, columns] & ordinary)
            for start in range(0, len(rows), _ROWS):
                some, which = rows[start : start + _ROWS], places[start : start + _ROWS]
                tried = X[some]
                tried[np.arange(len(some)), columns[which]] = best[which]
                found[some, columns[which]] = self._model.raw(tried) >= raw[some] - 1e-12
        return found

    @cached_property
    def _best(self) -> tuple[Array, Floats]:
        """Directed inputs that some reference row has no amount for, and their best amounts."""
        found = {
            at: field.low if field.direction > 0 else field.high
            for at, field in enumerate(self._fields if self._model.bound else ())
            if field.direction
            and not isinstance(field, CategoryField)
            and len(self._amounts(at)) < len(self._model.reference)
        }
        return np.array(list(found), np.int64), np.array(list(found.values()))

    def borders(self, column: int) -> list[float]:
        """Among numbers that are no codes, the kind can change only just above one of these."""
        least = self._least_high[column]
        return [float(np.nextafter(least, -np.inf))] if np.isfinite(least) else []

    @cached_property
    def _least_high(self) -> Floats:
        """For each input, the least value that counts as high."""
        least = np.full(len(self._fields), np.inf)
        for at, field in enumerate(self._fields):
            if isinstance(field, CategoryField):
                continue
            if self._model.bound and field.direction:
                least[at] = -field.direction * np.inf
                continue
            low, high, rising = self._middle(at)
            past_middle = -np.inf if rising else min(np.nextafter(high, np.inf), field.high)
            least[at] = max(low, np.nextafter(field.low, np.inf), past_middle)
        return least

    def _amounts(self, column: int) -> Floats:
        values = self._model.reference[:, column]
        return values[~np.isnan(values) & ~np.isin(values, self._codes[column])]

    def _middle(self, column: int) -> tuple[float, float, bool]:
        """The quartiles, and whether the risk rises across them."""
        if not len(values := self._amounts(column)):
            return self._fields[column].typical, self._fields[column].typical, True
        lowest, low, high, highest = np.quantile(values, [0.1, 0.25, 0.75, 0.9]).tolist()
        if column not in self._model.encoding.columns:
            return low, high, True
        reference = self._model.reference
        rows, risks = np.array(reference[:: -(-len(reference) // 64)]), []
        for value in (lowest, highest):
            rows[:, column] = value
            risks.append(self._model.raw(rows).mean())
        return low, high, bool(risks[1] >= risks[0])
