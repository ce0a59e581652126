"""Notice a column of a file or batch that is, as a whole, unlike the one that training saw."""

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array
from loanscore.deciding.decisions import Decisions
from loanscore.registry.baseline import count_bins
from loanscore.registry.version import Version
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field

_FAR = 0.6
"""The share of rows that would have to change bins. Real populations seldom move half as far."""
_LEAST_ROWS = 20
_SAMPLE = 2000


class ColumnShift(TypedDict):
    column: str
    detail: str


class ColumnShifts:
    def __init__(self, version: Version) -> None:
        self._schema, self._baseline = version.schema, version.baseline
        self._counts = np.zeros_like(version.baseline.counts)
        self._unknown = np.zeros(len(self._counts), np.int64)

    def add(self, decisions: Decisions) -> None:
        applications = decisions.applications
        rows = np.flatnonzero(~applications.failed)
        X = applications.X[rows[:: len(rows) // _SAMPLE + 1]]
        self._counts += count_bins(X, self._baseline.edges)
        self._unknown += (X == NEW_CATEGORY).sum(axis=0)

    def found(self) -> list[ColumnShift]:
        columns = zip(
            self._schema.fields, self._baseline.counts, self._counts, self._unknown, strict=True
        )
        return [
            {"column": field.name, "detail": detail}
            for field, trained, sent, unknown in columns
            if field.name != self._schema.loan_date
            and (detail := _shift(field, trained, sent, int(unknown)))
        ]


def _shift(field: Field, trained: Array, sent: Array, unknown: int) -> str | None:
    """`trained` and `sent` are counts by bin, with gaps in the last."""
    if (rows := int(sent.sum())) < (3 if sent[-1] == sent.sum() else _LEAST_ROWS):
        return None
    before, now = trained / trained.sum(), sent / rows
    if now[-1] - before[-1] >= _FAR or (now[-1] == 1 and before[-1] < 0.7):
        return f"It is empty in {now[-1]:.0%} of the rows, and was in {before[-1]:.0%} in training."
    if isinstance(field, CategoryField):
        if unknown >= _FAR * rows:
            return f"{unknown / rows:.0%} of the rows have a category that training never saw."
        return None
    if sent[:-1].sum() < _LEAST_ROWS:
        return None
    before, now = (counts[:-1].cumsum() / max(counts[:-1].sum(), 1) for counts in (trained, sent))
    # A column of one ordinary value, such as a product's only term, is a choice and no fault.
    one_bin = np.count_nonzero(sent[:-1]) == 1 and trained[sent[:-1].argmax()] > trained.sum() / 5
    if np.abs(gap := now - before).max() < _FAR or one_bin:
        return None
    way = "lower" if gap[np.abs(gap).argmax()] > 0 else "higher"
    return f"Its values are far {way} than in training. Check that they are in the same units."
