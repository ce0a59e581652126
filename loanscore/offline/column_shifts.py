"""Notice a column of a file or batch that is, as a whole, unlike the one that training saw."""

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Floats
from loanscore.deciding.decisions import Decisions
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, DateField, Field, NumberField
from loanscore.version.baseline import count_bins
from loanscore.version.profiles import codes_of
from loanscore.version.version import Version

_FAR = 0.6
"""The share of rows that would have to change bins. Real populations seldom move half as far."""
_USUALLY_EMPTY = 0.7
"""A column that was this empty in training may well be wholly empty in a file."""
_FEWEST_ROWS = 5
"""It takes this many to see that a column is empty or out of range."""
_ENOUGH_ROWS = 20
"""It takes this many to see that a column has moved within its range."""
_LARGEST_SAMPLE = 4000


class ColumnShift(TypedDict):
    column: str
    detail: str


class ColumnShifts:
    """It is given a file's decisions block by block, and keeps a sample of their inputs."""

    def __init__(self, version: Version) -> None:
        self._schema = version.schema
        self._baseline = version.baseline
        self._sample = np.empty((0, len(version.schema.fields)))
        self._spacing = 1

    def add(self, decisions: Decisions) -> None:
        """Keep every nth row, and double n whenever that comes to too many."""
        applications = decisions.applications
        rows = np.flatnonzero(~applications.failed)[:: self._spacing]
        inputs = applications.X[rows, : len(self._schema.fields)]
        self._sample = np.concatenate([self._sample, inputs])
        while len(self._sample) > _LARGEST_SAMPLE:
            self._sample = self._sample[::2]
            self._spacing *= 2

    def found(self) -> list[ColumnShift]:
        X = np.ascontiguousarray(self._sample)
        sent_counts = count_bins(X, self._baseline.edges)
        shifts: list[ColumnShift] = []
        for column, field in enumerate(self._schema.fields):
            # Every application's own date is later than training's.
            if field.name == self._schema.loan_date:
                continue
            detail = _shift(field, X[:, column], self._baseline.counts[column], sent_counts[column])
            if detail:
                shifts.append({"column": field.name, "detail": detail})
        return shifts


def _shift(field: Field, values: Floats, trained: Array, sent: Array) -> str | None:
    """`trained` and `sent` are counts by bin, with the gaps in the last."""
    if len(values) < _FEWEST_ROWS:
        return None
    was_empty = trained[-1] / trained.sum()
    is_empty = sent[-1] / len(values)
    wholly_empty = is_empty == 1 and was_empty < _USUALLY_EMPTY
    far_emptier = is_empty - was_empty >= _FAR and len(values) >= _ENOUGH_ROWS
    if wholly_empty or far_emptier:
        return f"It is empty in {is_empty:.0%} of the rows, and was in {was_empty:.0%} in training."
    if isinstance(field, CategoryField):
        unknown = np.mean(values == NEW_CATEGORY)
        if unknown >= _FAR:
            return f"{unknown:.0%} of the rows have a category that training never saw."
        return None
    moved_down = _share_moved_down(field, values, trained[:-1], sent[:-1])
    if abs(moved_down) < _FAR:
        return None
    way = "lower" if moved_down > 0 else "higher"
    return f"Its values are far {way} than in training. Check that they are in the same units."


def _share_moved_down(
    field: NumberField | DateField, values: Floats, trained: Array, sent: Array
) -> float:
    """The share of the amounts that lie lower than training's. It is negative for higher."""
    codes = codes_of(field)
    amounts = values[~np.isnan(values) & ~np.isin(values, codes)]
    if len(amounts) < _FEWEST_ROWS:
        return 0.0
    out_of_range = float(np.mean(amounts < field.seen.low) - np.mean(amounts > field.seen.high))
    # One ordinary value throughout, such as a product's only term, is not a mistake.
    if abs(out_of_range) >= _FAR or len(amounts) < _ENOUGH_ROWS or np.ptp(amounts) == 0:
        return out_of_range
    share_below_then = trained.cumsum() / max(trained.sum(), 1)
    share_below_now = sent.cumsum() / max(sent.sum(), 1)
    return float(max(share_below_now - share_below_then, key=abs))
