"""Turn fitted trees, whoever fitted them, into the arrays that the kernels walk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import LimitExceeded
from loanscore.scoring.tree_kernels import LANE_MASK, LEFT_MASK, LEFT_SHIFT, RANK_SHIFT, TOP_RANK
from loanscore.scoring.trees import Trees


@dataclass(frozen=True)
class Tree:
    """Arrays over nodes, with the root first. A leaf's `left` is -1.

    A row goes left if its value is at most `threshold`, or, at a node listed in `categories`,
    if its code is among those given.
    """

    left: Array
    right: Array
    column: Array
    threshold: Floats
    gap_left: Bools
    value: Floats
    categories: dict[int, frozenset[int]] = field(default_factory=dict)

    def times(self, weight: float) -> "Tree":
        return replace(self, value=self.value * weight)

    @property
    def cut_nodes(self) -> Array:
        inner = self.left >= 0
        inner[list(self.categories)] = False
        return np.flatnonzero(inner)

    @property
    def depth(self) -> int:
        depth, level = 0, np.array([0])
        while len(level := level[self.left[level] >= 0]):
            depth, level = depth + 1, np.concatenate([self.left[level], self.right[level]])
        return depth


def from_forest(forest: Any) -> list[Tree]:
    """A scikit-learn forest, whose trees sum to the probability of class 1."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return [
        Tree(
            tree.children_left,
            tree.children_right,
            tree.feature,
            _for_float64(tree.threshold),
            tree.missing_go_to_left.astype(bool),
            tree.value[:, 0, 1] / len(trees),
        )
        for tree in trees
    ]


def _for_float64(threshold: Floats) -> Floats:
    """scikit-learn rounds a value to float32 first. This is the largest that then goes left."""
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


def from_booster(booster: Any) -> list[Tree]:
    """A LightGBM model, whose trees sum to its raw score. Its text form is the quickest to read."""
    text = booster.model_to_string().split("end of trees")[0]
    return [_lightgbm_tree(block) for block in text.split("\nTree=")[1:]]


def _lightgbm_tree(block: str) -> Tree:
    lines = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)

    def read(name: str, kind: type = np.int64) -> Array:
        return np.array(lines.get(name, "").split(), dtype=kind)

    leaves, kinds = read("leaf_value", float), read("decision_type")
    threshold, inner = read("threshold", float), len(kinds)
    categorical, default_left, saw_gaps = kinds & 1 > 0, kinds & 2 > 0, kinds >> 2 == 2
    bounds, bits = read("cat_boundaries"), read("cat_threshold").astype("<u4")
    categories = {}
    for node in np.flatnonzero(categorical).tolist():
        words = bits[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]]
        codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        categories[node] = frozenset(codes.tolist())
    # Where training had no gaps, LightGBM scores one as 0.
    gap_left = np.where(saw_gaps, default_left, threshold >= 0) & ~categorical

    def children(name: str) -> Array:
        child = read(name)
        return np.concatenate(
            [np.where(child < 0, inner + ~child, child), np.full(len(leaves), -1)]
        )

    splits: list[Array] = [
        np.pad(part, (0, len(leaves))) for part in (read("split_feature"), threshold, gap_left)
    ]
    value = np.concatenate([np.zeros(inner), leaves])
    left, right = children("left_child"), children("right_child")
    return Tree(left, right, splits[0], splits[1], splits[2], value, categories)


def compile_trees(trees: Sequence[Tree], columns: int) -> Trees:
    depths = np.array([tree.depth for tree in trees])
    order = np.argsort(depths, kind="stable")
    trees = [trees[at] for at in order]
    roots = np.cumsum([0, *(len(tree.left) for tree in trees)])
    cuts, ranks = _ranked_thresholds(trees, columns)
    sets: dict[tuple[int, bool, frozenset[int]], int] = {}
    nodes, values = np.empty(roots[-1], np.uint64), np.empty(roots[-1])
    for tree, root, cut_ranks in zip(trees, roots, ranks, strict=False):
        inner = np.flatnonzero(tree.left >= 0)
        place = np.full(len(tree.left), root)
        place[tree.left[inner]] = root + 1 + 2 * np.arange(len(inner))
        place[tree.right[inner]] = place[tree.left[inner]] + 1
        left, rank = place.copy(), np.full(len(place), TOP_RANK)
        left[inner], rank[tree.cut_nodes] = place[tree.left[inner]], cut_ranks
        lane = np.where(tree.left >= 0, 2 * tree.column + ~tree.gap_left, 0)
        for node, codes in tree.categories.items():
            key = (int(tree.column[node]), bool(tree.gap_left[node]), codes)
            lane[node], rank[node] = 2 * columns + sets.setdefault(key, len(sets)), 0
        nodes[place] = (
            rank << RANK_SHIFT | left.astype(np.uint64) << LEFT_SHIFT | lane.astype(np.uint64)
        )
        values[place] = tree.value
    if (
        roots[-1] > LEFT_MASK
        or 2 * columns + len(sets) > LANE_MASK
        or max(map(len, cuts)) >= TOP_RANK
    ):
        raise LimitExceeded(
            f"A model of {roots[-1]:,} nodes is too large to serve. Leave it out with --only."
        )
    starts = np.cumsum([0, *map(len, cuts)])
    return Trees(
        np.concatenate(cuts), starts, _set_table(sets), nodes, values, roots[:-1], depths[order]
    )


def _ranked_thresholds(trees: Sequence[Tree], columns: int) -> tuple[list[Floats], Iterator[Array]]:
    """Each column's sorted thresholds, and for each tree its splits' positions among them."""
    splits = [tree.cut_nodes for tree in trees]
    column = np.concatenate([tree.column[at] for tree, at in zip(trees, splits, strict=True)])
    threshold = np.concatenate([tree.threshold[at] for tree, at in zip(trees, splits, strict=True)])
    cuts, ranks = [], np.empty(len(column), np.uint64)
    for at in range(columns):
        levels, ranks[column == at] = np.unique(threshold[column == at], return_inverse=True)
        cuts.append(levels)
    return cuts, iter(np.split(ranks, np.cumsum([len(at) for at in splits])))


def _set_table(sets: dict[tuple[int, bool, frozenset[int]], int]) -> Array:
    width = 3 + max((max(codes, default=0) for _, _, codes in sets), default=0)
    table = np.ones((len(sets), width + 1), dtype=np.uint16)
    for row, (column, gap_left, codes) in zip(table, sets, strict=True):
        row[:2] = column, not gap_left
        row[[code + 2 for code in codes]] = 0
    return table
