"""A block of a batch may be decided in shares, one by each arm of a test, and is logged as one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array
from loanscore.deciding.answers import FIELDS, Held
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Decisions
from loanscore_app.log.arms import Arm
from loanscore_app.log.encodings import Answers

_ORDER_OF_COLUMNS = [*FIELDS, "error", "inputs", "parsed", "addressee", "request_id"]


class Share(NamedTuple):
    """Those of a block's rows that one decider has decided."""

    decider: Decider
    decisions: Decisions
    arm: Arm | None = None
    rows: Array | None = None
    """Their ascending positions in the block. With None, they are the whole block."""

    @property
    def positions(self) -> Array:
        return np.arange(len(self.decisions)) if self.rows is None else self.rows

    @property
    def test_and_arm(self) -> tuple[str, str]:
        """Both are empty unless it takes part in a test."""
        return (self.arm.test, self.arm.name) if self.arm and self.arm.test else ("", "")

    def under_holds(self, holds: Mapping[int, Held]) -> "Share":
        """`holds` are by position in the block, and may be for other shares' rows too."""
        rows = enumerate(self.positions.tolist())
        own_holds = {row: holds[position] for row, position in rows if position in holds}
        return self._replace(decisions=self.decisions.under_holds(own_holds))

    def part_within(self, span: slice) -> slice:
        """Which of its decisions lie in a span of the block."""
        if self.rows is None:
            return span
        start, end = self.rows.searchsorted([span.start, span.stop]).tolist()
        return slice(start, end)


def in_block_order(parts: Sequence[Answers], positions: Sequence[Array]) -> Answers:
    """Join lists or tables of rows, each row to its position."""
    order = np.concatenate(positions).argsort()
    if isinstance(parts[0], list):
        records = [record for part in parts for record in part]
        return [records[place] for place in order.tolist()]
    return joined_answers(parts).take(order).combine_chunks()


def joined_answers(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of answers. A column that only one arm has is null in the other's rows."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    joined = pa.concat_tables(tables, promote_options="permissive")
    return joined.select(sorted(joined.column_names, key=_ORDER_OF_COLUMNS.index))
