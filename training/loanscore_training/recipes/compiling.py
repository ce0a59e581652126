"""Turn fitted trees into the arrays that the kernels walk. `tree_kernels` describes those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import LimitExceeded
from loanscore.messages import Option
from loanscore.scoring.tree_kernels import (
    LANE_MASK,
    LEFT_MASK,
    LEFT_SHIFT,
    RANK_SHIFT,
    SET_COLUMN,
    SET_FIRST_CODE,
    SET_GAP,
    TOP_RANK,
)
from loanscore.scoring.trees import Trees
from loanscore_training.recipes.tree import Tree


class _Thresholds(NamedTuple):
    cuts_by_column: list[Floats]
    """Each column's distinct thresholds, in ascending order."""
    ranks_by_tree: list[Array]
    """For each of a tree's `threshold_splits`, the place of its threshold among those."""


class _CategorySplit(NamedTuple):
    """All nodes that split categories in this same way share one lane."""

    column: int
    gap_left: bool
    left_codes: frozenset[int]


def compile_trees(trees: Sequence[Tree], column_count: int) -> Trees:
    depths = np.array([tree.depth for tree in trees])
    shallowest_first = np.argsort(depths, kind="stable")
    trees = [trees[place] for place in shallowest_first]

    thresholds = _rank_thresholds(trees, column_count)
    lane_of_split = _lanes_for_categories(trees, first_lane=2 * column_count)
    tree_starts = np.cumsum([0, *(len(tree.left) for tree in trees)])
    roots = tree_starts[:-1]
    node_count = tree_starts[-1]
    _require_packable(
        node_count=node_count,
        lane_count=2 * column_count + len(lane_of_split),
        most_cuts=max(map(len, thresholds.cuts_by_column)),
    )

    nodes = np.empty(node_count, np.uint64)
    values = np.empty(node_count)
    for tree, root, ranks in zip(trees, roots, thresholds.ranks_by_tree, strict=True):
        places = root + _places_within(tree)
        nodes[places] = _packed_nodes(tree, places, ranks, lane_of_split)
        values[places] = tree.value

    return Trees(
        cuts=np.concatenate(thresholds.cuts_by_column),
        starts=np.cumsum([0, *map(len, thresholds.cuts_by_column)]),
        sets=_set_table(list(lane_of_split)),
        nodes=nodes,
        values=values,
        roots=roots,
        depths=depths[shallowest_first],
    )


def _require_packable(*, node_count: int, lane_count: int, most_cuts: int) -> None:
    """Refuse a model whose numbers would overflow their bits in a node."""
    if node_count > LEFT_MASK or lane_count > LANE_MASK or most_cuts >= TOP_RANK:
        raise LimitExceeded(
            f"A model of {node_count:,} nodes is too large to serve. Leave it out with ",
            Option("only"),
            ".",
        )


def _rank_thresholds(trees: Sequence[Tree], column_count: int) -> _Thresholds:
    columns_by_tree = []
    thresholds_by_tree = []
    for tree in trees:
        splits = tree.threshold_splits
        columns_by_tree.append(tree.column[splits])
        thresholds_by_tree.append(tree.threshold[splits])
    columns = np.concatenate(columns_by_tree)
    thresholds = np.concatenate(thresholds_by_tree)

    cuts_by_column = []
    ranks = np.empty(len(columns), np.uint64)
    for column in range(column_count):
        is_in_column = columns == column
        cuts, own_ranks = np.unique(thresholds[is_in_column], return_inverse=True)
        cuts_by_column.append(cuts)
        ranks[is_in_column] = own_ranks

    tree_ends = np.cumsum([len(own) for own in columns_by_tree])
    return _Thresholds(cuts_by_column, ranks_by_tree=np.split(ranks, tree_ends[:-1]))


def _lanes_for_categories(trees: Sequence[Tree], *, first_lane: int) -> dict[_CategorySplit, int]:
    """Give a lane to each distinct split of categories, in the order in which they appear."""
    lanes: dict[_CategorySplit, int] = {}
    for tree in trees:
        for node in tree.categories:
            lanes.setdefault(_category_split(tree, node), first_lane + len(lanes))
    return lanes


def _category_split(tree: Tree, node: int) -> _CategorySplit:
    return _CategorySplit(int(tree.column[node]), bool(tree.gap_left[node]), tree.categories[node])


def _places_within(tree: Tree) -> Array:
    """Number the nodes anew, with the root first and each right child next after its left."""
    splits = np.flatnonzero(tree.is_split)
    places_of_left = 1 + 2 * np.arange(len(splits))
    places = np.zeros(len(tree.left), np.int64)
    places[tree.left[splits]] = places_of_left
    places[tree.right[splits]] = places_of_left + 1
    return places


def _packed_nodes(
    tree: Tree, places: Array, threshold_ranks: Array, lane_of_split: dict[_CategorySplit, int]
) -> Array:
    """Pack each of a tree's nodes into one integer. `places` says where each will be stored."""
    is_split = tree.is_split
    # A leaf is its own left child, and has the top rank.
    left_child = np.where(is_split, places[tree.left], places)
    rank = np.full(len(places), TOP_RANK)
    rank[tree.threshold_splits] = threshold_ranks

    # A gap goes left in a column's first lane, and right in its second.
    lane_for_threshold = 2 * tree.column + np.where(tree.gap_left, 0, 1)
    lane = np.where(is_split, lane_for_threshold, 0)
    for node in tree.categories:
        lane[node] = lane_of_split[_category_split(tree, node)]
        rank[node] = 0

    rank_bits = rank << RANK_SHIFT
    left_bits = left_child.astype(np.uint64) << LEFT_SHIFT
    return np.asarray(rank_bits | left_bits | lane.astype(np.uint64))


def _set_table(splits: list[_CategorySplit]) -> Array:
    """Make the kernels' `sets`, in which 0 means left and 1 means right."""
    highest_code = max((max(split.left_codes, default=0) for split in splits), default=0)
    slot_for_higher_codes = SET_FIRST_CODE + highest_code + 1
    table = np.ones((len(splits), slot_for_higher_codes + 1), dtype=np.uint16)
    for row, split in zip(table, splits, strict=True):
        row[SET_COLUMN] = split.column
        row[SET_GAP] = 0 if split.gap_left else 1
        row[[SET_FIRST_CODE + code for code in split.left_codes]] = 0
    return table
