"""The same Shapley values as `tree_shapley` gives, looked up. The idea is Woodelf's.

A leaf with d columns on its path sees a row only as a *pattern* of d bits: the columns in which the
row fails that path. So its share of each column's value is worked out once, for all 2^d patterns.
"""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.scoring.tree_kernels import LANE_MASK, LEFT_MASK, LEFT_SHIFT, RANK_SHIFT, TOP_RANK

MOST_CELLS = 8_000_000
"""In all of a model's tables, at eight bytes each."""
_WIDEST = 14
_BLOCK_CELLS, _BLOCK_ROWS = 1 << 16, 256
"""Rows go through a block of trees together, so that its tables stay in the cache."""


class LeafTables(NamedTuple):
    """Within a block, patterns are numbered: 0 is a root's, and split s makes 2s + 1 and 2s + 2."""

    blocks: Array
    """Where each block's splits, leaves and columns begin, and last where all end."""
    nodes: Array
    """Of each split, as `tree_kernels` packs it."""
    splits: Array
    """Each one's own pattern, and the bit of its column."""
    leaves: Array
    """Each one's pattern, its number of columns, and where its table begins in `cells`."""
    columns: Array
    cells: Floats


def fitting_trees(nodes: Array, roots: Array, lane_columns: Array) -> Bools:
    """Those with the smallest tables for their size. None, if that would leave most of the work."""
    counts, fitting = np.diff(roots, append=len(nodes)), np.zeros(len(roots), bool)
    cells = np.add.reduceat(_table_sizes(nodes, _paths(nodes, lane_columns)[2]), roots)
    cheapest = np.argsort(cells / counts, kind="stable")
    fitting[cheapest[cells[cheapest].cumsum() <= MOST_CELLS]] = True
    return np.asarray(fitting & (counts @ fitting > len(nodes) / 2))


def _table_sizes(nodes: Array, width: Array) -> Array:
    sizes = np.where(width > _WIDEST, MOST_CELLS + 1, width << np.minimum(width, _WIDEST))
    return np.where(nodes >> RANK_SHIFT == TOP_RANK, sizes, 0)


def tabulate(
    nodes: Array,
    values: Floats,
    roots: Array,
    fitting: Bools,
    lane_columns: Array,
    lanes: Array,
    weights: Floats,
) -> LeafTables:
    """For the `fitting` trees, of which there must be one. `lanes` are the reference rows'."""
    parent, bit, width = _paths(nodes, lane_columns)
    is_leaf, ends = nodes >> RANK_SHIFT == TOP_RANK, np.append(roots[1:], len(nodes))
    cells = np.add.reduceat(sizes := _table_sizes(nodes, width), roots)
    block = np.repeat((cells * fitting).cumsum() // _BLOCK_CELLS, ends - roots)
    kept = np.repeat(fitting, ends - roots)
    splits, leaves = np.flatnonzero(kept & ~is_leaf), np.flatnonzero(kept & is_leaf)
    leaves = leaves[np.lexsort((width[leaves], block[leaves]))]  # Like loops follow one another.
    marks = np.append(np.unique(block[leaves]), block[-1] + 1)
    first_split, first_leaf = (block[own].searchsorted(marks) for own in (splits, leaves))
    pattern = np.zeros(len(nodes), np.int64)
    within = np.arange(len(splits)) - first_split[marks.searchsorted(block[splits])]
    lefts = (nodes[splits] >> LEFT_SHIFT & LEFT_MASK).astype(np.int64)
    pattern[lefts], pattern[lefts + 1] = 2 * within + 1, 2 * within + 2
    starts, first_column = (np.append(0, each[leaves].cumsum()) for each in (sizes, width))
    tables = LeafTables(
        np.column_stack([first_split, first_leaf, first_column[first_leaf]]).astype(np.uint64),
        nodes[splits],
        np.column_stack([pattern[splits], 1 << bit[splits]]).astype(np.uint32),
        np.column_stack([pattern[leaves], width[leaves], starts[:-1]]).astype(np.uint32),
        _columns_of(leaves, parent, bit, first_column, nodes, lane_columns),
        np.zeros(starts[-1]),
    )
    _fill(*tables[:4], tables.cells, values[leaves], lanes, weights)
    return tables


@kernel
def _paths(nodes: Array, lane_columns: Array) -> tuple[Array, Array, Array]:
    """Each node's parent, the place of its column on its path, and how many columns lie above it.

    A child always comes after its parent.
    """
    parent, bit = np.full(len(nodes), -1), np.zeros(len(nodes), np.int64)
    width = np.zeros(len(nodes), np.int64)
    for at, node in enumerate(nodes):
        if node >> RANK_SHIFT != TOP_RANK:
            column, above = lane_columns[node & LANE_MASK], parent[at]
            while above >= 0 and lane_columns[nodes[above] & LANE_MASK] != column:
                above = parent[above]
            bit[at] = width[at] if above < 0 else bit[above]
            left = np.int64(node >> LEFT_SHIFT & LEFT_MASK)
            parent[left : left + 2], width[left : left + 2] = at, width[at] + (above < 0)
    return parent, bit, width


@kernel
def _columns_of(
    leaves: Array, parent: Array, bit: Array, starts: Array, nodes: Array, lane_columns: Array
) -> Array:
    columns = np.zeros(starts[-1], np.uint16)
    for at, leaf in enumerate(leaves):
        above = parent[leaf]
        while above >= 0:
            columns[starts[at] + bit[above]] = lane_columns[nodes[above] & LANE_MASK]
            above = parent[above]
    return columns


@kernel
def _fill(
    blocks: Array,
    nodes: Array,
    splits: Array,
    leaves: Array,
    cells: Floats,
    values: Floats,
    lanes: Array,
    weights: Floats,
) -> None:
    """A reference row's pattern is its set A, and an application's is B. They must not overlap."""
    rows = lanes.shape[1]
    ones = np.zeros(1 << _WIDEST, np.int64)
    for pattern in range(1, len(ones)):
        ones[pattern] = ones[pattern >> 1] + (pattern & 1)
    for block in range(len(blocks) - 1):
        first, count = np.int64(blocks[block, 0]), np.int64(blocks[block + 1, 0] - blocks[block, 0])
        patterns = np.zeros((2 * count + 1, rows), np.uint16)
        for at in range(count):
            node, own, bit = nodes[first + at], splits[first + at, 0], splits[first + at, 1]
            lane, above = lanes[node & LANE_MASK], patterns[own]
            left, right = patterns[2 * at + 1], patterns[2 * at + 2]
            for row in range(rows):
                left[row] = above[row] | (bit if lane[row] > node else 0)
                right[row] = above[row] | (0 if lane[row] > node else bit)
        for leaf in range(np.int64(blocks[block, 1]), np.int64(blocks[block + 1, 1])):
            width, start = np.int64(leaves[leaf, 1]), np.int64(leaves[leaf, 2])
            counts, lost = np.zeros(1 << width), np.zeros(1 << width)
            for pattern in patterns[leaves[leaf, 0]]:
                counts[pattern] += 1
            for a in np.flatnonzero(counts):
                value, free = values[leaf] * counts[a], (1 << width) - 1 - a
                b = free
                while True:  # Through every subset of the free columns.
                    lost[b] += value * weights[ones[b], ones[a]]
                    earned = value * weights[ones[a], ones[b]]
                    for place in range(width):
                        cells[start + b * width + place] += earned * (a >> place & 1)
                    if not b:
                        break
                    b = (b - 1) & free
            for own in range(1 << width):
                for place in range(width):
                    cells[start + own * width + place] -= lost[own] * (own >> place & 1)


@kernel
def look_up(
    blocks: Array,
    nodes: Array,
    splits: Array,
    leaves: Array,
    columns: Array,
    cells: Floats,
    lanes: Array,
    out: Floats,
) -> None:
    """Add each row's values, summed over the reference rows, to `out`. `lanes` is (rows, lanes)."""
    most = np.int64((blocks[1:, 0] - blocks[:-1, 0]).max())
    patterns, one = np.zeros(2 * most + 1, np.uint32), np.uint64(1)
    for start in range(0, len(out), _BLOCK_ROWS):
        for block in range(len(blocks) - 1):
            for row in range(start, min(start + _BLOCK_ROWS, len(out))):
                own, total, made = lanes[row], out[row], one
                for at in range(blocks[block, 0], blocks[block + 1, 0]):
                    node, above, bit = nodes[at], patterns[splits[at, 0]], splits[at, 1]
                    turn = np.uint64(own[node & LANE_MASK] > node)
                    patterns[made + turn], patterns[made + one - turn] = above, above | bit
                    made += one + one
                column = blocks[block, 2]
                for leaf in range(blocks[block, 1], blocks[block + 1, 1]):
                    width = np.uint64(leaves[leaf, 1])
                    cell = np.uint64(leaves[leaf, 2]) + patterns[leaves[leaf, 0]] * width
                    for place in range(width):
                        total[columns[column + place]] += cells[cell + place]
                    column += width
