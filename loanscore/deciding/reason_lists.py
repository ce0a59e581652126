"""The reasons of many answers, as a column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Array, Bools
from loanscore.deciding.answer_columns import LazyColumn
from loanscore.deciding.phrasebook import NOTHING, Reason
from loanscore.tables.json_cells import as_json


class ReasonLists(LazyColumn):
    """Many answers have the same reason, so each distinct one is held and written only once."""

    def __init__(self, reasons: list[Reason], positions: Array, has_reasons: Bools) -> None:
        """`positions` has a row for each answer: its places in `reasons`, padded with NOTHING.

        An answer that `has_reasons` leaves out has no such field at all.
        """
        self._reasons = reasons
        self._positions = positions
        self._has_reasons = has_reasons

    def tolist(self) -> list[list[Reason] | None]:
        reasons = self._reasons
        return [
            [reasons[at] for at in positions if at != NOTHING] if has_reasons else None
            for positions, has_reasons in zip(
                self._positions.tolist(), self._has_reasons.tolist(), strict=True
            )
        ]

    def only(self) -> list[Reason]:
        """The reasons of a column that has one answer."""
        (reasons,) = self.tolist()
        return reasons or []

    def arrow(self) -> pa.Array:
        """Tables have no lists, so each is given as JSON text."""
        texts = pa.array([as_json(reason) for reason in self._reasons], pa.string())
        is_used = self._positions != NOTHING
        starts = np.concatenate([[0], np.cumsum(is_used.sum(axis=1))]).astype(np.int32)
        lists = pa.ListArray.from_arrays(
            starts, texts.take(self._positions[is_used]), mask=pa.array(~self._has_reasons)
        )
        return pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")

    def take(self, rows: Array) -> "ReasonLists":
        return ReasonLists(self._reasons, self._positions[rows], self._has_reasons[rows])
