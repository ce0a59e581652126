"""Exact Shapley values of a sum of trees, against up to 1,024 reference rows at once.

For one reference row, a leaf is reached by the coalitions that hold every column in a set A
(where only the application passes the leaf's splits) and none in a set B (where only the reference
row does). With a = |A| and b = |B|, each column of A earns `value (a - 1)! b! / (a + b)!` and each
of B loses `value a! (b - 1)! / (a + b)!`. Reference rows that share A and B travel down the tree
together, as one bit set.
"""

from math import comb

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.scoring.tree_kernels import LANE_MASK, LEFT_MASK, LEFT_SHIFT, RANK_SHIFT, TOP_RANK
from loanscore.scoring.vectors import WORDS, divide

REFERENCE_ROWS = 64 * WORDS


def bit_sets(members: Array) -> Array:
    """Booleans of shape (sets, reference rows) as uint64 of shape (sets, WORDS)."""
    padded = np.zeros((len(members), REFERENCE_ROWS), dtype=bool)
    padded[:, : members.shape[1]] = members
    return np.packbits(padded, axis=1).view(np.uint64)


def coalition_weights(depth: int) -> Floats:
    """`weights[a, b] = (a - 1)! b! / (a + b)!`, and 0 where a is 0."""
    sizes = range(depth + 2)
    return np.array([[1 / (a * comb(a + b, a)) if a else 0.0 for b in sizes] for a in sizes])


@kernel
def tree_shapley(
    lanes: Array,
    nodes: Array,
    values: Floats,
    roots: Array,
    lane_columns: Array,
    lane_starts: Array,
    mask_of: Array,
    masks: Array,
    references: int,
    weights: Floats,
    out: Floats,
) -> None:
    """Add one application's Shapley values, summed over the reference rows, to `out`.

    `masks[mask_of[lane_starts[lane] + rank]]` is the set of reference rows that go right at a
    node, and `masks[0]` the set of them all.

    Each time that a column joins A or B, a *claim* is opened under the current one. Leaves credit
    only their innermost claim, and a claim passes its sums to its parent when it closes. Claims,
    bit sets and waiting walks all live on stacks, because the walk is depth first.
    """
    room = 2 * len(weights) + 4
    sets = np.empty((room, WORDS), np.uint64)
    sets[0] = masks[0]
    waiting = np.empty((room, 8), np.int64)  # node, set, its size, a, b, column, side, free set
    claimed = np.zeros(room, np.int64)  # each open claim's column
    sums = np.zeros((room, 2))  # earned by each column of A, lost by each of B
    side = np.zeros(len(out), np.int8)  # 1 in A, -1 in B
    for root in roots:
        at, held, count, a, b = np.int64(root), np.int64(0), references, 0, 0
        claim, top, pending = 0, 1, 0
        while True:
            node = nodes[np.uint64(at)]
            rank = node >> RANK_SHIFT
            if rank != TOP_RANK:
                lane = node & LANE_MASK
                column = np.int64(lane_columns[lane])
                left = np.int64(node >> LEFT_SHIFT & LEFT_MASK)
                turn = np.int64(lanes[lane] > node)
                at = left + turn
                if side[column] > 0:
                    continue
                mask = mask_of[np.uint64(lane_starts[lane]) + rank]
                rightwards = divide(sets, held, top, masks, mask)
                parting = count - rightwards if turn else rightwards
                if parting == 0:
                    continue
                other, parted = left + 1 - turn, top + 1 - turn
                if side[column] < 0:
                    if parting == count:
                        at = other
                        continue
                    waiting[pending] = (other, parted, parting, a, b, column, 0, top + 2)
                    pending += 1
                else:
                    waiting[pending] = (other, parted, parting, a, b, column, -1, top + 2)
                    waiting[pending + 1] = (at, parted, parting, a, b, column, 1, top + 2)
                    pending += 2
                if parting < count:
                    held, count, top = top + turn, count - parting, top + 2
                    continue
            else:
                value = values[np.uint64(at)] * count
                sums[claim, 0] += value * weights[a, b]
                sums[claim, 1] += value * weights[b, a]
            under = waiting[pending - 1, 3] + waiting[pending - 1, 4] if pending else 0
            while claim > under:
                column = claimed[claim]
                out[column] += sums[claim, 0] if side[column] > 0 else -sums[claim, 1]
                side[column] = 0
                sums[claim - 1, 0] += sums[claim, 0]
                sums[claim - 1, 1] += sums[claim, 1]
                claim -= 1
            if not pending:
                break
            pending -= 1
            at, held, count = waiting[pending, 0], waiting[pending, 1], waiting[pending, 2]
            a, b, top = waiting[pending, 3], waiting[pending, 4], waiting[pending, 7]
            column, joins = waiting[pending, 5], waiting[pending, 6]
            if joins:
                a, b, claim = a + (joins > 0), b + (joins < 0), claim + 1
                side[column], claimed[claim] = joins, column
                sums[claim, 0] = sums[claim, 1] = 0.0
