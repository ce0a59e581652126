"""Notice a column of a file or batch that is, as a whole, unlike the one that training saw."""

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Floats
from loanscore.deciding.decisions import Decisions
from loanscore.registry.baseline import count_bins
from loanscore.registry.version import Version
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field

_FAR = 0.6
"""The share of rows that would have to change bins. Real populations seldom move half as far."""
_FEWEST_ROWS, _ENOUGH_ROWS = 5, 20
"""To see that a column is empty or out of range, and to see that it has moved within the range."""
_SAMPLE = 4000


class ColumnShift(TypedDict):
    column: str
    detail: str


class ColumnShifts:
    def __init__(self, version: Version) -> None:
        self._schema, self._baseline = version.schema, version.baseline
        self._sample = np.empty((0, len(version.schema.fields)))
        self._step = 1

    def add(self, decisions: Decisions) -> None:
        """Keeps every nth row, and doubles n whenever that comes to too many."""
        applications = decisions.applications
        rows = np.flatnonzero(~applications.failed)
        self._sample = np.concatenate(
            [self._sample, applications.X[rows[:: self._step], : self._sample.shape[1]]]
        )
        while len(self._sample) > _SAMPLE:
            self._sample, self._step = self._sample[::2], 2 * self._step

    def found(self) -> list[ColumnShift]:
        X = np.ascontiguousarray(self._sample)
        counts = self._baseline.counts, count_bins(X, self._baseline.edges)
        return [
            {"column": field.name, "detail": detail}
            for field, *each in zip(self._schema.fields, X.T, *counts, strict=True)
            if field.name != self._schema.loan_date and (detail := _shift(field, *each))
        ]


def _shift(field: Field, values: Floats, trained: Array, sent: Array) -> str | None:
    """`trained` and `sent` are counts by bin, with gaps in the last."""
    if len(values) < _FEWEST_ROWS:
        return None
    was_empty, empty = trained[-1] / trained.sum(), sent[-1] / len(values)
    if (empty == 1 and was_empty < 0.7) or (
        empty - was_empty >= _FAR and len(values) >= _ENOUGH_ROWS
    ):
        return f"It is empty in {empty:.0%} of the rows, and was in {was_empty:.0%} in training."
    if isinstance(field, CategoryField):
        if (unknown := np.mean(values == NEW_CATEGORY)) >= _FAR:
            return f"{unknown:.0%} of the rows have a category that training never saw."
        return None
    values = values[~np.isnan(values) & ~np.isin(values, getattr(field, "codes", ()))]
    if len(values) < _FEWEST_ROWS:
        return None
    lower = np.mean(values < field.low) - np.mean(values > field.high)
    # One ordinary value throughout, such as a product's only term, is not a mistake.
    if abs(lower) < _FAR and len(values) >= _ENOUGH_ROWS and np.ptp(values):
        before, now = (
            counts[:-1].cumsum() / max(counts[:-1].sum(), 1) for counts in (trained, sent)
        )
        lower = max(now - before, key=abs)
    if abs(lower) < _FAR:
        return None
    way = "lower" if lower > 0 else "higher"
    return f"Its values are far {way} than in training. Check that they are in the same units."
