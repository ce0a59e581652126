"""Choose the trees whose Shapley values are worth tabulating, and work out their tables.

`leaf_tables` describes the tables, and `tree_shapley` gives the formula that fills them.
"""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.scoring.lanes import Lanes
from loanscore.scoring.leaf_tables import BLOCK, LEAF, SPLIT, LeafTables
from loanscore.scoring.tree_kernels import is_leaf, lane_of, left_child_of

MOST_CELLS = 8_000_000
"""The most cells in all of one model's tables. A cell takes eight bytes."""
_MOST_WIDTH = 14
"""A tree is never tabulated if one of its paths has more columns than this."""
_CELLS_IN_A_BLOCK = 1 << 16
_NO_PARENT = -1


class _Paths(NamedTuple):
    """The way from its root to each node. Each array has one entry for each node."""

    parent: Array
    place: Array
    """The place of a split's column among the columns of its path, in the order of first use."""
    width: Array
    """The number of different columns that the splits above the node use."""


def trees_to_tabulate(nodes: Array, roots: Array, lanes: Lanes) -> Bools:
    """Choose as many trees as fit, beginning with those whose tables are smallest for their size.

    No tree is chosen if half of the nodes or more would still have to be walked.
    """
    paths = _find_paths(nodes, lanes.columns)
    cells_of_tree = np.add.reduceat(_table_sizes(nodes, paths), roots)
    nodes_of_tree = np.diff(roots, append=len(nodes))

    cheapest_first = np.argsort(cells_of_tree / nodes_of_tree, kind="stable")
    fits = cells_of_tree[cheapest_first].cumsum() <= MOST_CELLS
    is_chosen = np.zeros(len(roots), bool)
    is_chosen[cheapest_first[fits]] = True

    if nodes_of_tree[is_chosen].sum() <= len(nodes) / 2:
        return np.zeros(len(roots), bool)
    return is_chosen


def tabulate(
    *,
    nodes: Array,
    values: Floats,
    roots: Array,
    is_tabulated: Bools,
    lanes: Lanes,
    reference: Floats,
    weights: Floats,
) -> LeafTables:
    """Make the tables of the trees that `is_tabulated` marks. It must mark at least one."""
    paths = _find_paths(nodes, lanes.columns)
    table_sizes = _table_sizes(nodes, paths)

    tree_of_node = np.arange(len(roots)).repeat(np.diff(roots, append=len(nodes)))
    cells_of_tree = np.where(is_tabulated, np.add.reduceat(table_sizes, roots), 0)
    block_of_tree = cells_of_tree.cumsum() // _CELLS_IN_A_BLOCK
    block_of_node = block_of_tree[tree_of_node]

    # These two arrays hold places among the nodes.
    splits = np.flatnonzero(is_tabulated[tree_of_node] & ~is_leaf(nodes))
    leaves = np.flatnonzero(is_tabulated[tree_of_node] & is_leaf(nodes))
    # Within a block, leaves go by width, so that the processor can predict the loops over them.
    leaves = leaves[np.lexsort((paths.width[leaves], block_of_node[leaves]))]

    first_cells = np.append(0, table_sizes[leaves].cumsum())
    first_columns = np.append(0, paths.width[leaves].cumsum())
    blocks = _block_records(block_of_node[splits], block_of_node[leaves], first_columns)
    slot_of_node = _slots(nodes, splits, blocks)

    split_records = np.empty(len(splits), SPLIT)
    split_records["node"] = nodes[splits]
    split_records["slot"] = slot_of_node[splits]
    split_records["bit"] = 1 << paths.place[splits]

    leaf_records = np.empty(len(leaves), LEAF)
    leaf_records["slot"] = slot_of_node[leaves]
    leaf_records["width"] = paths.width[leaves]
    leaf_records["first_cell"] = first_cells[:-1]

    tables = LeafTables(
        blocks=blocks,
        splits=split_records,
        leaves=leaf_records,
        columns=_columns_on_paths(leaves, first_columns, paths, nodes, lanes.columns),
        cells=np.zeros(first_cells[-1]),
    )
    _fill_cells(tables, values[leaves], lanes.of(reference), weights)
    return tables


def _table_sizes(nodes: Array, paths: _Paths) -> Array:
    """Count the cells in each node's table. A split has none, and too wide a leaf has too many."""
    pattern_counts = 1 << np.minimum(paths.width, _MOST_WIDTH)
    sizes = np.where(paths.width > _MOST_WIDTH, MOST_CELLS + 1, pattern_counts * paths.width)
    return np.where(is_leaf(nodes), sizes, 0)


def _block_records(block_of_split: Array, block_of_leaf: Array, first_columns: Array) -> Array:
    """Find where each block begins. The blocks' numbers ascend, but some numbers are unused."""
    past_the_last = block_of_leaf[-1] + 1
    numbers = np.append(np.unique(block_of_leaf), past_the_last)
    first_leaves = block_of_leaf.searchsorted(numbers)

    blocks = np.empty(len(numbers), BLOCK)
    blocks["first_split"] = block_of_split.searchsorted(numbers)
    blocks["first_leaf"] = first_leaves
    blocks["first_column"] = first_columns[first_leaves]
    return blocks


def _slots(nodes: Array, splits: Array, blocks: Array) -> Array:
    """Give each node the slot in which its block keeps its pattern."""
    first_splits = blocks["first_split"].astype(np.int64)
    first_in_own_block = first_splits[:-1].repeat(np.diff(first_splits))
    place_in_block = np.arange(len(splits)) - first_in_own_block

    left_children = left_child_of(nodes[splits]).astype(np.int64)
    slot_of_node = np.zeros(len(nodes), np.int64)
    slot_of_node[left_children] = 2 * place_in_block + 1
    slot_of_node[left_children + 1] = 2 * place_in_block + 2
    return slot_of_node


@kernel
def _find_paths(nodes: Array, lane_columns: Array) -> _Paths:
    """Trace every path in one pass over `nodes`, in which a child always follows its parent."""
    parent = np.full(len(nodes), _NO_PARENT)
    place = np.zeros(len(nodes), np.int64)
    width = np.zeros(len(nodes), np.int64)
    for split, node in enumerate(nodes):
        if is_leaf(node):
            continue
        column = lane_columns[lane_of(node)]
        ancestor = parent[split]
        while ancestor != _NO_PARENT and lane_columns[lane_of(nodes[ancestor])] != column:
            ancestor = parent[ancestor]

        is_first_use = ancestor == _NO_PARENT
        place[split] = width[split] if is_first_use else place[ancestor]
        left_child = np.int64(left_child_of(node))
        for child in (left_child, left_child + 1):
            parent[child] = split
            width[child] = width[split] + 1 if is_first_use else width[split]
    return _Paths(parent, place, width)


@kernel
def _columns_on_paths(
    leaves: Array, first_columns: Array, paths: _Paths, nodes: Array, lane_columns: Array
) -> Array:
    """List the columns on each leaf's path. Those of `leaves[n]` begin at `first_columns[n]`."""
    columns = np.zeros(first_columns[-1], np.uint16)
    for number, leaf in enumerate(leaves):
        ancestor = paths.parent[leaf]
        while ancestor != _NO_PARENT:
            column = lane_columns[lane_of(nodes[ancestor])]
            columns[first_columns[number] + paths.place[ancestor]] = column
            ancestor = paths.parent[ancestor]
    return columns


@kernel
def _fill_cells(
    tables: LeafTables, leaf_values: Floats, reference_lanes: Array, weights: Floats
) -> None:
    """Fill `tables.cells`, which must hold zeros.

    `leaf_values` has an entry for each of `tables.leaves`, and `reference_lanes` has the shape
    (lanes, reference rows).
    """
    bit_counts = np.zeros(1 << _MOST_WIDTH, np.int64)
    for pattern in range(1, len(bit_counts)):
        bit_counts[pattern] = bit_counts[pattern >> 1] + (pattern & 1)

    for block in range(len(tables.blocks) - 1):
        start = tables.blocks[block]
        end = tables.blocks[block + 1]
        splits = tables.splits[start.first_split : end.first_split]
        patterns = _reference_patterns(splits, reference_lanes)
        for number in range(start.first_leaf, end.first_leaf):
            leaf = tables.leaves[number]
            _fill_table(
                table=tables.cells[leaf.first_cell :],
                width=leaf.width,
                value=leaf_values[number],
                reference_patterns=patterns[leaf.slot],
                weights=weights,
                bit_counts=bit_counts,
            )


@kernel
def _reference_patterns(splits: Array, reference_lanes: Array) -> Array:
    """Find every reference row's pattern at each node of a block, in the shape (slots, rows)."""
    row_count = reference_lanes.shape[1]
    patterns = np.zeros((2 * len(splits) + 1, row_count), np.uint16)
    for number, split in enumerate(splits):
        node = split.node
        bit = split.bit
        lane = reference_lanes[lane_of(node)]
        at_split = patterns[split.slot]
        at_left_child = patterns[2 * number + 1]
        at_right_child = patterns[2 * number + 2]
        for row in range(row_count):
            goes_right = lane[row] > node
            at_left_child[row] = at_split[row] | (bit if goes_right else 0)
            at_right_child[row] = at_split[row] | (0 if goes_right else bit)
    return patterns


@kernel
def _fill_table(
    table: Floats,
    width: int,
    value: float,
    reference_patterns: Array,
    weights: Floats,
    bit_counts: Array,
) -> None:
    """Fill one leaf's table. `table[pattern * width + place]` is for the column at that place.

    The columns in which a reference row fails the path are the set A, and those in which the
    application fails it are B. If the two sets overlap, no coalition reaches the leaf.
    """
    pattern_count = 1 << width
    all_columns = pattern_count - 1
    rows_with_pattern = np.zeros(pattern_count)
    for pattern in reference_patterns:
        rows_with_pattern[pattern] += 1

    # Every column of B loses the same, so the losses are first added up for each B.
    lost = np.zeros(pattern_count)
    for set_a in range(pattern_count):
        if rows_with_pattern[set_a] == 0:
            continue
        worth = value * rows_with_pattern[set_a]
        outside_a = all_columns - set_a
        set_b = outside_a
        while True:
            lost[set_b] += worth * weights[bit_counts[set_b], bit_counts[set_a]]
            earned = worth * weights[bit_counts[set_a], bit_counts[set_b]]
            for place in range(width):
                table[set_b * width + place] += earned * _bit_at(set_a, place)
            if set_b == 0:
                break
            # This steps down through every subset of the columns outside A.
            set_b = (set_b - 1) & outside_a

    for set_b in range(pattern_count):
        for place in range(width):
            table[set_b * width + place] -= lost[set_b] * _bit_at(set_b, place)


@kernel
def _bit_at(pattern: int, place: int) -> int:
    """Return 1 or 0. Multiplying by that is quicker than a branch which cannot be predicted."""
    return (pattern >> place) & 1
