"""Look up the Shapley values that `tree_shapley` finds by walking. The idea is Woodelf's.

A leaf's *width* is the number of different columns on its path. The leaf sees a row only as a
*pattern* with a bit for each of those columns, which is set if the row fails the path there. So the
leaf's share of each column's value can be worked out beforehand, for all 2 ** width patterns.
`tabulating` does that.

The trees are taken in *blocks*, whose tables are small enough to stay in the cache. A row's pattern
at each node of a block is kept in a *slot*. Slot 0 is for the roots, and is always empty. The
block's split s puts its left child's pattern in slot 2s + 1, and its right child's in 2s + 2.
"""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats, across_cores, kernel
from loanscore.scoring.lanes import Lanes
from loanscore.scoring.tree_kernels import lane_of

BLOCK = np.dtype(
    [("first_split", np.uint64), ("first_leaf", np.uint64), ("first_column", np.uint64)]
)
"""Where a block's entries begin in `splits`, `leaves` and `columns`."""
SPLIT = np.dtype([("node", np.uint64), ("slot", np.uint32), ("bit", np.uint32)], align=True)
"""A split's packed node, the slot of its own pattern, and its column's bit in that pattern."""
LEAF = np.dtype([("slot", np.uint32), ("width", np.uint32), ("first_cell", np.uint32)], align=True)
"""The slot of a leaf's pattern, its width, and where its table begins in `cells`."""

_LEAST_ROWS_FOR_A_CORE = 64
_ROWS_MADE_INTO_LANES_AT_ONCE = 2048
_ROWS_THROUGH_A_BLOCK_AT_ONCE = 256
_ONE = np.uint64(1)
_TWO = np.uint64(2)


class LeafTables(NamedTuple):
    blocks: Array
    """A BLOCK for each block, and one more that says where the last ends."""
    splits: Array
    """A SPLIT for each split. A parent comes before its children."""
    leaves: Array
    """A LEAF for each leaf."""
    columns: Array
    """The columns on each leaf's path in the order of their bits, one leaf after another."""
    cells: Floats
    """Each leaf's table, of shape (patterns, width), one leaf after another."""


class TableExplainer:
    """Gives the Shapley values of the tabulated trees, summed over the reference rows."""

    def __init__(self, tables: LeafTables, lanes: Lanes) -> None:
        self._tables = tables
        self._lanes = lanes

    def __call__(self, X: Floats) -> Floats:
        return across_cores(self._explain, X, least=_LEAST_ROWS_FOR_A_CORE)

    def _explain(self, X: Floats) -> Floats:
        blocks, splits, leaves, columns, cells = self._tables
        sums = np.zeros(X.shape)
        for start in range(0, len(X), _ROWS_MADE_INTO_LANES_AT_ONCE):
            rows = slice(start, start + _ROWS_MADE_INTO_LANES_AT_ONCE)
            lanes_by_row = np.ascontiguousarray(self._lanes.of(X[rows]).T)
            _look_up(blocks, splits, leaves, columns, cells, lanes_by_row, sums[rows])
        return sums


@kernel
def _look_up(
    blocks: Array,
    splits: Array,
    leaves: Array,
    columns: Array,
    cells: Floats,
    lanes_by_row: Array,
    sums: Floats,
) -> None:
    """Add each row's Shapley values, summed over the reference rows, to `sums`.

    `lanes_by_row` has the shape (rows, lanes), and `sums` has the shape (rows, columns).
    `LeafTables` describes the other arrays.
    """
    block_count = len(blocks) - 1
    most_splits = np.int64(0)
    for block in range(block_count):
        split_count = blocks[block + 1].first_split - blocks[block].first_split
        most_splits = np.maximum(most_splits, np.int64(split_count))
    patterns = np.zeros(2 * most_splits + 1, np.uint32)

    for first_row in range(0, len(sums), _ROWS_THROUGH_A_BLOCK_AT_ONCE):
        end_row = min(first_row + _ROWS_THROUGH_A_BLOCK_AT_ONCE, len(sums))
        for block in range(block_count):
            start = blocks[block]
            end = blocks[block + 1]
            own_splits = splits[start.first_split : end.first_split]
            own_leaves = leaves[start.first_leaf : end.first_leaf]
            own_columns = columns[start.first_column : end.first_column]
            for row in range(first_row, end_row):
                _find_patterns(own_splits, lanes_by_row[row], patterns)
                _add_cells(own_leaves, own_columns, cells, patterns, sums[row])


@kernel
def _find_patterns(splits: Array, lanes: Array, patterns: Array) -> None:
    """Put one row's pattern at each node of a block in that node's slot of `patterns`."""
    left_slot = _ONE
    for split in splits:
        pattern = patterns[split.slot]
        # A turn is 0 to the left and 1 to the right. The row fails the child that it does not take.
        turn = np.uint64(lanes[lane_of(split.node)] > split.node)
        failing_pattern = pattern | split.bit
        patterns[left_slot + turn] = pattern
        patterns[left_slot + _ONE - turn] = failing_pattern
        left_slot += _TWO


@kernel
def _add_cells(leaves: Array, columns: Array, cells: Floats, patterns: Array, sums: Floats) -> None:
    """Add what each leaf of a block has for one row's pattern to `sums`, which is by column."""
    first_column = np.uint64(0)
    for leaf in leaves:
        width = np.uint64(leaf.width)
        first_cell = np.uint64(leaf.first_cell) + patterns[leaf.slot] * width
        for place in range(width):
            sums[columns[first_column + place]] += cells[first_cell + place]
        first_column += width
