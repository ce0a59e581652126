"""Exact Shapley values of a sum of trees, found by walking them with all reference rows at once.

Take the application, one reference row and one leaf. The columns on the leaf's path may fall into
two sets: A, where only the application passes the path's splits, and B, where only the reference
row does. A coalition reaches the leaf if it holds every column of A and none of B. So if A has a
columns and B has b:

- each column of A earns `value * (a - 1)! * b! / (a + b)!`, and
- each column of B loses `value * a! * (b - 1)! / (a + b)!`.

Reference rows that have the same A and B so far go down a tree together, as one bit set.
"""

from functools import partial
from math import comb
from typing import Any, NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, across_cores, kernel
from loanscore.scoring.lanes import Lanes
from loanscore.scoring.tree_kernels import RANK_SHIFT, is_leaf, lane_of, left_child_of, rank_of
from loanscore.scoring.vectors import WORDS, divide

REFERENCE_ROWS = 64 * WORDS
"""The most reference rows that one bit set can hold."""

_MANY_NODES = 50_000
_PARTS_OF_MANY_NODES = 8
"""Trees that have many nodes in all are dealt into parts, so one application can use many cores."""
_LEAST_JOBS_FOR_A_CORE = 2

# These are the sides that a column can be on.
_NEITHER = 0
_IN_A = 1
_IN_B = -1

_WALK = np.dtype(
    [
        ("position", np.int64),
        ("slot", np.int64),
        ("row_count", np.int64),
        ("free_slot", np.int64),
        ("column", np.int64),
        ("joins", np.int64),
        ("size_of_a", np.int64),
        ("size_of_b", np.int64),
    ]
)
"""Some reference rows that wait to go on down a tree, from the node at `position`.

They are the bit set in `slot`, and their walk may overwrite the bit sets from `free_slot` on. When
the walk starts, `column` joins the side that `joins` names, unless that is _NEITHER. The sizes of A
and B do not yet count that column.
"""

_CLAIM = np.dtype([("column", np.int64), ("earned", np.float64), ("lost", np.float64)])
"""The account of a column that has joined A or B, on the leaves that were reached since.

Those leaves have given `earned` to each column of A, and taken `lost` from each column of B.
"""


def coalition_weights(depth: int) -> Floats:
    """Tabulate `weights[a, b] = (a - 1)! * b! / (a + b)!` for trees of this depth.

    The weight is 0 where a is 0.
    """
    size = depth + 2
    weights = np.zeros((size, size))
    for a in range(1, size):
        for b in range(size):
            weights[a, b] = 1 / (a * comb(a + b, a))
    return weights


class WalkingExplainer:
    """Gives the Shapley values of the chosen trees, summed over the reference rows."""

    def __init__(
        self,
        *,
        nodes: Array,
        values: Floats,
        roots: Array,
        is_walked: Bools,
        lanes: Lanes,
        reference: Floats,
        weights: Floats,
    ) -> None:
        self._nodes = nodes
        self._values = values
        self._lanes = lanes
        self._weights = weights
        self._reference_count = len(reference)
        self._masks = _reference_masks(lanes, reference)

        walked_roots = roots[is_walked]
        # This estimate takes the walked trees to be of the average size.
        walked_nodes = len(nodes) * len(walked_roots) / len(roots)
        part_count = _PARTS_OF_MANY_NODES if walked_nodes > _MANY_NODES else 1
        self._roots_of_part = [walked_roots[part::part_count].copy() for part in range(part_count)]

    def __call__(self, X: Floats) -> Floats:
        row_count, column_count = X.shape
        part_count = len(self._roots_of_part)
        jobs = np.arange(row_count * part_count)
        by_job = across_cores(partial(self._do_jobs, X), jobs, least=_LEAST_JOBS_FOR_A_CORE)
        return np.asarray(by_job.reshape(row_count, part_count, column_count).sum(axis=1))

    def _do_jobs(self, X: Floats, jobs: Array) -> Floats:
        """Each job explains one row of `X` under one part of the trees."""
        by_job = np.zeros((len(jobs), X.shape[1]))
        for job, sums in zip(jobs.tolist(), by_job, strict=True):
            row, part = divmod(job, len(self._roots_of_part))
            _walk_trees(
                application=self._lanes.of(X[row : row + 1]).ravel(),
                nodes=self._nodes,
                values=self._values,
                roots=self._roots_of_part[part],
                lane_columns=self._lanes.columns,
                masks=self._masks,
                reference_count=self._reference_count,
                weights=self._weights,
                sums=sums,
            )
        return by_job


class _Masks(NamedTuple):
    """The reference rows that go right at a node, for every lane and rank that a node can have.

    They are `bit_sets[mask_of_rank[lane_starts[lane] + rank]]`.
    """

    bit_sets: Array
    """It has the shape (masks, WORDS). The first mask holds all the reference rows."""
    mask_of_rank: Array
    lane_starts: Array


def _reference_masks(lanes: Lanes, reference: Floats) -> _Masks:
    everyone = np.ones((1, len(reference)), dtype=bool)
    nobody = ~everyone
    bit_sets = [_as_bit_sets(everyone)]
    mask_count = 1
    mask_of_rank = []
    ranks_by_lane = lanes.of(reference) >> RANK_SHIFT
    for ranks, rank_count in zip(ranks_by_lane, lanes.rank_counts, strict=True):
        # A lane needs a mask only for each rank that some reference row has, and an empty mask for
        # the nodes above them all. A node uses the mask of the next such rank above its own.
        held_ranks = np.unique(ranks)
        members = np.vstack([ranks >= held_ranks[:, None], nobody])
        next_above = np.searchsorted(held_ranks, np.arange(rank_count), side="right")
        bit_sets.append(_as_bit_sets(members))
        mask_of_rank.append(mask_count + next_above)
        mask_count += len(members)
    return _Masks(
        bit_sets=np.concatenate(bit_sets),
        mask_of_rank=np.concatenate(mask_of_rank).astype(np.uint32),
        lane_starts=np.cumsum([0, *lanes.rank_counts], dtype=np.int64),
    )


def _as_bit_sets(members: Bools) -> Array:
    """Pack booleans of shape (sets, reference rows) into uint64 of shape (sets, WORDS)."""
    padded = np.zeros((len(members), REFERENCE_ROWS), dtype=bool)
    padded[:, : members.shape[1]] = members
    return np.packbits(padded, axis=1).view(np.uint64)


@kernel
def _walk_trees(
    application: Array,
    nodes: Array,
    values: Floats,
    roots: Array,
    lane_columns: Array,
    masks: _Masks,
    reference_count: int,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add one application's Shapley values, summed over the reference rows, to `sums`.

    `application` holds the application's lanes, and `sums` has an entry for each column.

    A walk follows the application. Reference rows that would go the other way at a split part from
    the walk there, and wait to go on in walks of their own.

    Each time that a column joins A or B, a claim is opened inside the current one, so claim number
    a + b is the innermost. A leaf credits only that claim, which passes its sums outwards when it
    closes. The search is depth first, so walks, bit sets and claims are all kept on stacks.
    """
    # Each level of a tree adds at most two entries to a stack.
    stack_size = 2 * len(weights) + 4
    waiting = np.empty(stack_size, _WALK)
    bit_sets = np.empty((stack_size, WORDS), np.uint64)
    bit_sets[0] = masks.bit_sets[0]
    # Claim 0 belongs to no column, and is never closed.
    claims = np.zeros(stack_size, _CLAIM)
    side_of_column = np.full(len(sums), _NEITHER, np.int8)

    for root in roots:
        _start_at_root(waiting[0], root, reference_count)
        waiting_count = 1
        a = 0
        b = 0
        while waiting_count:
            waiting_count -= 1
            walk = waiting[waiting_count]

            # The claims that were opened since this walk began to wait have no more leaves to come.
            last_kept = walk.size_of_a + walk.size_of_b
            for number in range(a + b, last_kept, -1):
                _close_claim(claims, number, side_of_column, sums)
            a = walk.size_of_a + (walk.joins == _IN_A)
            b = walk.size_of_b + (walk.joins == _IN_B)
            claim = claims[a + b]
            if walk.joins != _NEITHER:
                side_of_column[walk.column] = walk.joins
                claim.column = walk.column
                claim.earned = 0.0
                claim.lost = 0.0

            position = walk.position
            slot = walk.slot
            row_count = walk.row_count
            free_slot = walk.free_slot
            while row_count:
                node = nodes[np.uint64(position)]
                if is_leaf(node):
                    value = values[np.uint64(position)] * row_count
                    claim.earned += value * weights[a, b]
                    claim.lost += value * weights[b, a]
                    break

                lane = lane_of(node)
                column = np.int64(lane_columns[lane])
                side = side_of_column[column]
                left_child = np.int64(left_child_of(node))
                # A turn is 0 to the left and 1 to the right.
                turn = int(application[lane] > node)
                position = left_child + turn
                if side == _IN_A:
                    # The application's value is used in this column, so no row can part here.
                    continue

                mask = masks.mask_of_rank[np.uint64(masks.lane_starts[lane]) + rank_of(node)]
                right_count = divide(bit_sets, slot, free_slot, masks.bit_sets, mask)
                parting_count = row_count - right_count if turn else right_count
                if parting_count == 0:
                    continue
                other_child = left_child + 1 - turn
                if side == _IN_B and parting_count == row_count:
                    # The reference rows' values are used in this column, and they all go one way.
                    position = other_child
                    continue

                # `divide` has put the rows that go left in the free slot, and the others next.
                slot = free_slot + turn
                parting_slot = free_slot + 1 - turn
                free_slot += 2
                row_count -= parting_count

                # With the column in B, the parting rows go their own way.
                _set_walk(
                    waiting[waiting_count],
                    position=other_child,
                    slot=parting_slot,
                    row_count=parting_count,
                    free_slot=free_slot,
                    column=column,
                    joins=_IN_B if side == _NEITHER else _NEITHER,
                    size_of_a=a,
                    size_of_b=b,
                )
                waiting_count += 1
                if side == _NEITHER:
                    # With the column in A, the same rows go the application's way.
                    _set_walk(
                        waiting[waiting_count],
                        position=position,
                        slot=parting_slot,
                        row_count=parting_count,
                        free_slot=free_slot,
                        column=column,
                        joins=_IN_A,
                        size_of_a=a,
                        size_of_b=b,
                    )
                    waiting_count += 1

        for number in range(a + b, 0, -1):
            _close_claim(claims, number, side_of_column, sums)


@kernel
def _start_at_root(walk: Any, root: int, reference_count: int) -> None:
    """Make this _WALK take all the reference rows, whose bit set is in slot 0, down from a root."""
    _set_walk(
        walk,
        position=root,
        slot=0,
        row_count=reference_count,
        free_slot=1,
        column=0,
        joins=_NEITHER,
        size_of_a=0,
        size_of_b=0,
    )


@kernel
def _set_walk(
    walk: Any,
    position: int | np.int64,
    slot: int,
    row_count: int,
    free_slot: int,
    column: int | np.int64,
    joins: int,
    size_of_a: int,
    size_of_b: int,
) -> None:
    """Fill in a _WALK where it lies on its stack."""
    walk.position = position
    walk.slot = slot
    walk.row_count = row_count
    walk.free_slot = free_slot
    walk.column = column
    walk.joins = joins
    walk.size_of_a = size_of_a
    walk.size_of_b = size_of_b


@kernel
def _close_claim(claims: Array, number: int, side_of_column: Array, sums: Floats) -> None:
    """Pay the innermost claim into its column's sum, and pass its own sums to the next claim."""
    claim = claims[number]
    is_in_a = side_of_column[claim.column] == _IN_A
    sums[claim.column] += claim.earned if is_in_a else -claim.lost
    side_of_column[claim.column] = _NEITHER
    claims[number - 1].earned += claim.earned
    claims[number - 1].lost += claim.lost
