"""The kernels that grow one tree of a forest, by the Gini index.

| Array | Shape | Holds |
|---|---|---|
| `ranks` | (columns, rows) | Each value's place among its column's distinct values, or GAP |
| `order` | (columns, rows) | The rows, in the order of each column's ranks |
| `weights` | (rows, 2) | Each row's weight under its own outcome, and 0 under the other |
| `nodes` | (nodes,) | Records of the type NODE |

A node's rows lie in one range of every column's order. A cut parts that range and keeps each side
in order, so nothing is ever sorted again.

Nodes are grown level by level. So the first nodes of a deep tree are the very tree that a lower
limit on depth would give.
"""

from typing import Any, NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore_training.recipes.bins import BAD, GOOD
from loanscore_training.recipes.tree import NO_CHILD

GAP = 2**31 - 1
"""The rank of a gap, which sorts after every value."""
NODE = np.dtype(
    [
        ("depth", np.int32),
        # The node's rows lie in this range of each column's order.
        ("start", np.int32),
        ("end", np.int32),
        # The right child stands next after the left.
        ("left", np.int32),
        ("column", np.int32),
        ("last_left_rank", np.int32),
        ("first_right_rank", np.int32),
        ("gap_left", np.int32),
        # These are the total weights of the node's good loans and of its defaults.
        ("good", np.float64),
        ("bad", np.float64),
    ]
)

_NO_GAIN = -1.0
# Numba checks every signed index for a negative value. Counts that index stay unsigned by these.
_ZERO = np.uint64(0)
_ONE = np.uint64(1)


class Rules(NamedTuple):
    most_depth: int
    columns_to_try: int
    cuts_at_random: bool
    """Whether a column offers one random cut. If not, it offers its best, and may have no gaps."""
    least_leaf: int
    """The fewest rows that a random cut may leave on either side."""


class _Cut(NamedTuple):
    gain: float
    last_left_rank: int | np.int64
    first_right_rank: int | np.int64
    gap_left: bool


@kernel
def grow_tree(
    ranks: Array,
    order: Array,
    weights: Floats,
    rules: Rules,
    random: np.random.Generator,
    nodes: Array,
) -> int:
    """Grow a tree on the rows that have a weight. Fill in the first `nodes`, and count those.

    `nodes` begins as zeros, and has room for two nodes for each of those rows.
    """
    column_count, row_count = ranks.shape
    columns = np.empty(column_count, np.int64)
    goes_left = np.empty(row_count, np.bool_)
    for row in range(row_count):
        goes_left[row] = weights[row, GOOD] + weights[row, BAD] > 0
    # The tree gets an order of its own, of only those rows that have a weight.
    own_order = np.empty((column_count, len(nodes) // 2 + 1), np.uint32)
    spare = np.empty(row_count, np.uint32)
    for column in range(column_count):
        columns[column] = column
        nodes[0].end = _part(order[column], goes_left, own_order[column], spare)

    node_count = 1
    for number, node in enumerate(nodes):
        if number == node_count:
            break
        node.left = NO_CHILD
        start, end = node.start, node.end
        good = bad = 0.0
        for row in own_order[0, start:end]:
            good += weights[row, GOOD]
            bad += weights[row, BAD]
        node.good, node.bad = good, bad
        is_pure = good == 0 or bad == 0
        if is_pure or node.depth == rules.most_depth or end - start < 2 * rules.least_leaf:
            continue

        best = _Cut(_NO_GAIN, 0, 0, False)
        any_varied = False
        for tried in range(column_count):
            # Further columns are tried only if all so far have been constant.
            if tried >= rules.columns_to_try and any_varied:
                break
            drawn = tried + int(random.random() * (column_count - tried))
            columns[tried], columns[drawn] = columns[drawn], columns[tried]
            column = columns[tried]
            rows = own_order[column, start:end]
            if ranks[column, rows[0]] == ranks[column, rows[-1]]:
                continue
            any_varied = True
            if rules.cuts_at_random:
                share, gap_left = random.random(), random.random() < 0.5
                cut = _cut_at(node, rows, ranks[column], weights, share, gap_left, rules.least_leaf)
            else:
                cut = _best_cut(node, rows, ranks[column], weights)
            if cut.gain > best.gain:
                best = cut
                node.column = column
        if best.gain == _NO_GAIN:
            continue

        node.last_left_rank = best.last_left_rank
        node.first_right_rank = best.first_right_rank
        node.gap_left = best.gap_left
        split_ranks = ranks[node.column]
        for row in own_order[node.column, start:end]:
            rank = split_ranks[row]
            goes_left[row] = best.gap_left if rank == GAP else rank <= best.last_left_rank
        for column in range(column_count):
            rows = own_order[column, start:end]
            rows_left = _part(rows, goes_left, rows, spare)
            right_rows = rows[rows_left:]
            for place in range(len(right_rows)):
                right_rows[place] = spare[place]

        node.left = node_count
        left, right = nodes[node_count], nodes[node_count + 1]
        left.depth = right.depth = node.depth + 1
        left.start, left.end = start, start + rows_left
        right.start, right.end = start + rows_left, end
        node_count += 2
    return node_count


@kernel
def _part(rows: Array, goes_left: Bools, left: Array, right: Array) -> np.int64:
    """Deal the rows, in their order, to the starts of `left` and `right`. Count those on the left.

    `left` may be `rows` itself. If not, it needs one more place than it will keep.
    """
    rows_left = rows_right = _ZERO
    for place in range(len(rows)):
        row = rows[place]
        # The row is written to both sides and kept on one, since a branch here would be slow.
        left[rows_left] = right[rows_right] = row
        step = np.uint64(goes_left[row])
        rows_left += step
        rows_right += _ONE - step
    return np.int64(rows_left)


@kernel
def _gain(node: Any, good_left: float, bad_left: float) -> float:
    """Measure how far a cut lowers the Gini index, in units that suit only this one node."""
    left = good_left + bad_left
    right = node.good + node.bad - left
    imbalance = bad_left * node.good - good_left * node.bad
    return float(imbalance * imbalance / (left * right))


@kernel
def _best_cut(node: Any, rows: Array, ranks: Array, weights: Floats) -> _Cut:
    """Find the best cut of a node's rows, which are in the order of one column's `ranks`."""
    best_gain = _NO_GAIN
    best_rows_left = 0
    good_left = bad_left = 0.0
    last_rank = ranks[rows[0]]
    for rows_left in range(len(rows)):
        row = rows[rows_left]
        gain = _gain(node, good_left, bad_left)
        if gain > best_gain and ranks[row] != last_rank:
            best_gain = gain
            best_rows_left = rows_left
        last_rank = ranks[row]
        good_left += weights[row, GOOD]
        bad_left += weights[row, BAD]
    last_left = np.int64(ranks[rows[best_rows_left - 1]])
    first_right = np.int64(ranks[rows[best_rows_left]])
    # Where training has no gaps, a gap goes the way that most rows do.
    return _Cut(best_gain, last_left, first_right, 2 * best_rows_left > len(rows))


@kernel
def _cut_at(
    node: Any, rows: Array, ranks: Array, weights: Floats, share: float, gap_left: bool, least: int
) -> _Cut:
    """Judge the cut that lies this `share` of the way from the rows' lowest rank to their highest.

    It gains nothing if a side has fewer than `least` rows.
    """
    good_left = bad_left = 0.0
    present = len(rows)
    while ranks[rows[present - 1]] == GAP:
        present -= 1
        good_left += gap_left * weights[rows[present], GOOD]
        bad_left += gap_left * weights[rows[present], BAD]
    gaps = len(rows) - present

    low, high = ranks[rows[0]], ranks[rows[present - 1]]
    last_left = low + int(share * (high - low))
    rows_left = gaps if gap_left else 0
    for row in rows:
        if ranks[row] > last_left:
            break
        rows_left += 1
        good_left += weights[row, GOOD]
        bad_left += weights[row, BAD]

    rows_right = len(rows) - rows_left
    gain = _gain(node, good_left, bad_left) if min(rows_left, rows_right) >= least else _NO_GAIN
    return _Cut(gain, last_left, last_left + 1, gap_left if gaps else rows_left > rows_right)
