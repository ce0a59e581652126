"""Walk sums of trees without a branch.

A row is first turned into *lanes*. Column c has two, both holding the number of that column's
thresholds which the value exceeds: in lane 2c a gap counts as below them all, and in lane 2c + 1
as above. After those comes one lane for each set of categories that a split sends right, holding
0 or 1. Every kind of split is then one comparison of integers.

A node is one uint64: `rank << 42 | left << 16 | lane`. Lanes are stored shifted by 42 bits too,
so `lane value > node` exactly when the row goes right. The right child is `left + 1`. A leaf has
the highest rank and is its own left child, so a walk that reaches it stays there.
"""

import numpy as np

from loanscore.arrays import Array, Floats, kernel

RANK_SHIFT = np.uint64(42)
LEFT_SHIFT = np.uint64(16)
LEFT_MASK = np.uint64((1 << 26) - 1)
LANE_MASK = np.uint64((1 << 16) - 1)
TOP_RANK = np.uint64((1 << 22) - 1)
_ONE = np.uint64(1)
_GROUP = 16
"""Walks stepped together, so that the processor overlaps their loads."""
_SHALLOW = 12
"""Below this depth, a group checks whether all its walks have ended."""


@kernel
def fill_lanes(X: Floats, cuts: Floats, starts: Array, sets: Array, lanes: Array) -> None:
    """Write the lanes of `X` (rows, columns) into `lanes` (lanes, at least as many rows).

    `cuts[starts[c]:starts[c + 1]]` are column c's sorted thresholds. `sets[s]` is a column
    followed by a 0 or 1 for a gap, for each category code, and last for all higher codes.
    """
    rows, columns = X.shape
    for column in range(columns):
        start, below = np.uint64(starts[column]), np.uint64(2 * column)
        size = np.uint64(starts[column + 1]) - start
        if size == 0:
            continue
        for row in range(rows):
            lanes[below, row] = start
        while size > 1:  # One halving for all rows at a time, for the same reason as _GROUP.
            half = size >> _ONE
            for row in range(rows):
                lanes[below, row] += half * np.uint64(
                    X[row, column] > cuts[lanes[below, row] + half - _ONE]
                )
            size -= half
        for row in range(rows):
            value = X[row, column]
            rank = lanes[below, row] - start + np.uint64(value > cuts[lanes[below, row]])
            lanes[below, row] = rank << RANK_SHIFT
            lanes[below + _ONE, row] = (rank if value == value else TOP_RANK) << RANK_SHIFT
    for at in range(len(sets)):
        column = sets[at, 0]
        for row in range(rows):
            code = X[row, column]
            slot = min(int(code) + 2, sets.shape[1] - 1) if code >= 0 else 1
            lanes[2 * columns + at, row] = np.uint64(sets[at, slot]) << RANK_SHIFT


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
    """Each row's leaves, added in the order of the trees whichever way they were reached."""
    rows = len(X)
    out = np.zeros(rows)
    lane_count = 2 * X.shape[1] + len(sets)
    if rows < _GROUP // 2:
        lanes = np.zeros((lane_count, 1), np.uint64)
        for row in range(rows):
            fill_lanes(X[row : row + 1], cuts, starts, sets, lanes)
            out[row] = _walk_one(lanes.ravel(), nodes, values, roots, depths)
        return out
    # Large trees are fetched from memory once for a block, so they want many rows in it. Small
    # ones stay in the cache, and so should the block's lanes.
    block = 2048 + _GROUP if len(nodes) > 4096 * len(roots) else 128 + _GROUP
    lanes = np.zeros((lane_count, block), np.uint64)
    for start in range(0, rows, block):
        fill_lanes(X[start : start + block], cuts, starts, sets, lanes)
        _walk_block(lanes, nodes, values, roots, depths, out[start : start + block])
    return out


@kernel
def _walk_one(lanes: Array, nodes: Array, values: Floats, roots: Array, depths: Array) -> float:
    """Step many trees together. They are sorted by depth, so the last of a group is deepest."""
    group, total = np.empty(2 * _GROUP, np.uint64), 0.0
    for first in range(0, len(roots), 2 * _GROUP):
        size = min(2 * _GROUP, len(roots) - first)
        for tree in range(size):
            group[tree] = roots[np.uint64(first + tree)]
        for level in range(depths[first + size - 1]):
            moved = np.uint64(0)
            for tree in range(size):
                node = nodes[group[tree]]
                step = (node >> LEFT_SHIFT & LEFT_MASK) + np.uint64(lanes[node & LANE_MASK] > node)
                moved |= step ^ group[tree]
                group[tree] = step
            if level >= _SHALLOW and not moved:
                break
        for tree in range(size):
            total += values[group[tree]]
    return total


@kernel
def _walk_block(
    lanes: Array, nodes: Array, values: Floats, roots: Array, depths: Array, out: Floats
) -> None:
    """Step all of a block's rows together through one tree after another."""
    rows, stride = len(out), np.uint64(lanes.shape[1])
    flat = lanes.ravel()
    at = np.empty(rows, np.uint64)
    walking = np.empty(rows, np.uint64)
    for tree in range(len(roots)):
        node = nodes[roots[tree]]
        left, first = node >> LEFT_SHIFT & LEFT_MASK, lanes[node & LANE_MASK]
        for row in range(rows):
            at[row] = left + np.uint64(first[row] > node)
        for _ in range(1, min(depths[tree], _SHALLOW)):
            for row in range(rows):
                node = nodes[at[row]]
                lane = flat[(node & LANE_MASK) * stride + np.uint64(row)]
                at[row] = (node >> LEFT_SHIFT & LEFT_MASK) + np.uint64(lane > node)
        if depths[tree] > _SHALLOW:  # Only the rows that are not yet at a leaf go on.
            count = np.uint64(rows)
            for row in range(rows):
                walking[row] = row
            while count:
                kept = np.uint64(0)
                for turn in range(count):
                    which = walking[np.uint64(turn)]
                    node = nodes[at[which]]
                    lane = flat[(node & LANE_MASK) * stride + which]
                    at[which] = (node >> LEFT_SHIFT & LEFT_MASK) + np.uint64(lane > node)
                    walking[kept] = which
                    kept += np.uint64(node >> RANK_SHIFT != TOP_RANK)
                count = kept
        for row in range(rows):
            out[row] += values[at[row]]
