"""How a sum of trees is laid out in arrays, and the kernels that walk it without a branch.

A row is first turned into *lanes*, so that every kind of split is one comparison of integers:

- Column c has the lanes 2c and 2c + 1. Both hold the value's *rank*, which is the number of the
  column's thresholds that the value exceeds. They differ only for a gap, which ranks below every
  threshold in the first lane, and above every threshold in the second.
- After those comes one lane for each split of a column's categories into two sets. It holds 1 if
  the row goes right, and 0 if it goes left.

These arrays say how to make the lanes:

- `cuts[starts[c] : starts[c + 1]]` are column c's thresholds, in ascending order.
- `sets` has a row for each split of categories. The row holds the column, and then the lane's
  value for a gap, for each category's code in turn, and last for all higher codes.

These arrays hold the trees, which are sorted by depth:

- `nodes` has one uint64 for each node: `rank << 42 | left child << 16 | lane`. A row goes right if
  its rank in that lane is higher than the node's. The right child is always next after the left.
  A leaf has TOP_RANK and is its own left child, so a walk that reaches a leaf stays there.
- `values` has an entry for each node. A leaf's entry is what it adds to the sum.
- `roots` and `depths` have an entry for each tree: the place of its first node, and its depth.

Lanes hold their ranks shifted by 42 bits, as nodes do. So a lane is compared with a whole node,
and the node need not be taken apart first.

The kernels index with uint64 wherever speed matters, since Numba tests every signed index for
being negative. Their constants are uint64 too, or sums with them would be signed again.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from loanscore.arrays import Array, Floats, kernel

RANK_SHIFT = np.uint64(42)
LEFT_SHIFT = np.uint64(16)
LEFT_MASK = np.uint64((1 << 26) - 1)
LANE_MASK = np.uint64((1 << 16) - 1)
TOP_RANK = np.uint64((1 << 22) - 1)

# These are the places in a row of `sets`.
SET_COLUMN = 0
SET_GAP = 1
SET_FIRST_CODE = 2

_ONE = np.uint64(1)
_TREES_IN_A_GROUP = 32
"""One row's walks down this many trees are stepped together, so that their loads overlap."""
_LEAST_ROWS_FOR_A_BLOCK = 8
_NODES_IN_A_LARGE_TREE = 4096
# Neither size of block is a power of two, whose lanes would compete for one part of the cache.
_BLOCK_FOR_LARGE_TREES = 2048 + 16
"""A large tree is fetched from memory once for each block, so the block should have many rows."""
_BLOCK_FOR_SMALL_TREES = 128 + 16
"""Small trees stay in the cache, and the block's lanes should stay there with them."""
_SHALLOW_LEVELS = 12
"""Down to this depth, stepping a walk that has ended costs less than checking if it has."""


# These four functions take a node apart. Kernels call them on one node, and NumPy code on arrays.


@register_jitable  # type: ignore[untyped-decorator]
def lane_of(node: Any) -> Any:
    return node & LANE_MASK


@register_jitable  # type: ignore[untyped-decorator]
def left_child_of(node: Any) -> Any:
    return (node >> LEFT_SHIFT) & LEFT_MASK


@register_jitable  # type: ignore[untyped-decorator]
def rank_of(node: Any) -> Any:
    return node >> RANK_SHIFT


@register_jitable  # type: ignore[untyped-decorator]
def is_leaf(node: Any) -> Any:
    return rank_of(node) == TOP_RANK


@kernel
def fill_lanes(X: Floats, cuts: Floats, starts: Array, sets: Array, lanes: Array) -> None:
    """Write the lanes of the rows `X`, which has the shape (rows, columns).

    `lanes` has the shape (lanes, rows), and may have rows to spare. The lanes of a column that has
    no thresholds are left as they are.
    """
    _fill_rank_lanes(X, cuts, starts, lanes)
    _fill_set_lanes(X, sets, lanes)


@kernel
def _fill_rank_lanes(X: Floats, cuts: Floats, starts: Array, lanes: Array) -> None:
    """Rank each value among its column's thresholds, by a binary search with no branch."""
    row_count, column_count = X.shape
    for column in range(column_count):
        first_cut = np.uint64(starts[column])
        cuts_left = np.uint64(starts[column + 1]) - first_cut
        if cuts_left == 0:
            continue
        low_gap_lane = np.uint64(2 * column)
        high_gap_lane = low_gap_lane + _ONE

        # During the search, the first lane holds the lowest cut that is still in question.
        for row in range(row_count):
            lanes[low_gap_lane, row] = first_cut
        # Each halving is done for all rows at once, so that the processor overlaps their loads.
        while cuts_left > 1:
            half = cuts_left >> _ONE
            for row in range(row_count):
                middle_cut = lanes[low_gap_lane, row] + half - _ONE
                is_above = X[row, column] > cuts[middle_cut]
                lanes[low_gap_lane, row] += half * np.uint64(is_above)
            cuts_left -= half

        for row in range(row_count):
            value = X[row, column]
            last_cut = lanes[low_gap_lane, row]
            # A gap exceeds no threshold, so its rank is 0.
            rank = last_cut - first_cut + np.uint64(value > cuts[last_cut])
            lanes[low_gap_lane, row] = rank << RANK_SHIFT
            lanes[high_gap_lane, row] = (TOP_RANK if np.isnan(value) else rank) << RANK_SHIFT


@kernel
def _fill_set_lanes(X: Floats, sets: Array, lanes: Array) -> None:
    """Look up which way each row goes at each split of categories."""
    row_count, column_count = X.shape
    last_slot = sets.shape[1] - 1
    for split in range(len(sets)):
        column = sets[split, SET_COLUMN]
        lane = 2 * column_count + split
        for row in range(row_count):
            code = X[row, column]
            # A gap fails this test, and so does a negative code.
            slot = min(SET_FIRST_CODE + int(code), last_slot) if code >= 0 else SET_GAP
            lanes[lane, row] = np.uint64(sets[split, slot]) << RANK_SHIFT


@kernel
def sum_trees(
    cuts: Floats,
    starts: Array,
    sets: Array,
    nodes: Array,
    values: Floats,
    roots: Array,
    depths: Array,
    X: Floats,
) -> Floats:
    """Add up the leaves that each row of `X`, of shape (rows, columns), reaches.

    A few rows are walked one at a time, and more are walked in blocks. Both ways add the leaves in
    the order of the trees, so a row's sum is the same to the last bit.
    """
    row_count, column_count = X.shape
    lane_count = 2 * column_count + len(sets)
    sums = np.zeros(row_count)

    if row_count < _LEAST_ROWS_FOR_A_BLOCK:
        lanes = np.zeros((lane_count, 1), np.uint64)
        for row in range(row_count):
            fill_lanes(X[row : row + 1], cuts, starts, sets, lanes)
            sums[row] = _walk_one_row(lanes.ravel(), nodes, values, roots, depths)
        return sums

    trees_are_large = len(nodes) > _NODES_IN_A_LARGE_TREE * len(roots)
    block_size = _BLOCK_FOR_LARGE_TREES if trees_are_large else _BLOCK_FOR_SMALL_TREES
    lanes = np.zeros((lane_count, block_size), np.uint64)
    for start in range(0, row_count, block_size):
        block = X[start : start + block_size]
        fill_lanes(block, cuts, starts, sets, lanes)
        walker_of_row = _merge_repeats(lanes, len(block))
        sums_of_walkers = np.zeros(walker_of_row[-1] + 1)
        _walk_block(lanes, nodes, values, roots, depths, sums_of_walkers)
        for row in range(len(block)):
            sums[start + row] = sums_of_walkers[walker_of_row[row]]
    return sums


@kernel
def _merge_repeats(lanes: Array, row_count: int) -> Array:
    """Keep one row of each run that has equal lanes, and give the place of each row's own.

    `lanes` has the shape (lanes, rows), and the kept rows are moved to its front. A search for an
    offer tries hundreds of amounts in a row, and most lie between the same two thresholds.
    """
    changed_bits = np.zeros(row_count - 1, np.uint64)
    for lane in range(len(lanes)):
        earlier, later = lanes[lane, : row_count - 1], lanes[lane, 1:row_count]
        for row in range(row_count - 1):
            changed_bits[row] |= earlier[row] ^ later[row]

    places = np.zeros(row_count, np.int64)
    for row in range(1, row_count):
        places[row] = places[row - 1]
        if changed_bits[row - 1]:
            places[row] += 1
            if places[row] != row:
                for lane in range(len(lanes)):
                    lanes[lane, places[row]] = lanes[lane, row]
    return places


@kernel
def _step(node: np.uint64, lane_value: np.uint64) -> np.uint64:
    """Return the place of the child that a row goes to, given its value in the node's lane."""
    child: np.uint64 = left_child_of(node) + np.uint64(lane_value > node)
    return child


@kernel
def _walk_one_row(lanes: Array, nodes: Array, values: Floats, roots: Array, depths: Array) -> float:
    """Add up one row's leaves, going down a group of trees at a time. `lanes` is a flat array."""
    positions = np.empty(_TREES_IN_A_GROUP, np.uint64)
    total = 0.0
    for first_tree in range(0, len(roots), _TREES_IN_A_GROUP):
        group_size = min(_TREES_IN_A_GROUP, len(roots) - first_tree)
        for tree in range(group_size):
            positions[tree] = roots[np.uint64(first_tree + tree)]

        # The trees are sorted by depth, so the last of a group is its deepest.
        for level in range(depths[first_tree + group_size - 1]):
            changed_bits = np.uint64(0)
            for tree in range(group_size):
                node = nodes[positions[tree]]
                child = _step(node, lanes[lane_of(node)])
                changed_bits |= child ^ positions[tree]
                positions[tree] = child
            if level >= _SHALLOW_LEVELS and not changed_bits:
                break

        for tree in range(group_size):
            total += values[positions[tree]]
    return total


@kernel
def _walk_block(
    lanes: Array, nodes: Array, values: Floats, roots: Array, depths: Array, sums: Floats
) -> None:
    """Add the leaves of a block of rows to `sums`, taking all rows down one tree at a time.

    `lanes` has the shape (lanes, rows), and may have more rows than `sums` has.
    """
    row_count = len(sums)
    lane_length = np.uint64(lanes.shape[1])
    flat_lanes = lanes.ravel()
    positions = np.empty(row_count, np.uint64)
    unfinished = np.empty(row_count, np.uint64)
    for tree in range(len(roots)):
        # All rows are at the same node for the first step, so that step needs no look-ups.
        root = nodes[roots[tree]]
        root_lane = lanes[lane_of(root)]
        for row in range(row_count):
            positions[row] = _step(root, root_lane[row])

        for _ in range(1, min(depths[tree], _SHALLOW_LEVELS)):
            for row in range(row_count):
                node = nodes[positions[row]]
                lane_value = flat_lanes[lane_of(node) * lane_length + np.uint64(row)]
                positions[row] = _step(node, lane_value)
        if depths[tree] > _SHALLOW_LEVELS:
            _finish_deep_walks(flat_lanes, lane_length, nodes, positions, unfinished)

        for row in range(row_count):
            sums[row] += values[positions[row]]


@kernel
def _finish_deep_walks(
    flat_lanes: Array, lane_length: np.uint64, nodes: Array, positions: Array, unfinished: Array
) -> None:
    """Move each row's position on to a leaf, stepping only the rows that have not reached one.

    `unfinished` is working space for the list of those rows. It has the shape of `positions`.
    """
    for row in range(len(positions)):
        unfinished[row] = row
    unfinished_count = np.uint64(len(positions))
    while unfinished_count:
        kept_count = np.uint64(0)
        for place in range(unfinished_count):
            walker = unfinished[np.uint64(place)]
            node = nodes[positions[walker]]
            lane_value = flat_lanes[lane_of(node) * lane_length + walker]
            positions[walker] = _step(node, lane_value)
            # To avoid a branch, every row is listed again. The next overwrites one that is done.
            unfinished[kept_count] = walker
            kept_count += np.uint64(not is_leaf(node))
        unfinished_count = kept_count
