"""Read the trees out of scikit-learn's forests and LightGBM's boosters."""

from typing import Any

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore_training.recipes.tree import NO_CHILD, Tree

# LightGBM packs these into each split's `decision_type`.
_SPLITS_CATEGORIES = 0b0001
_DEFAULT_IS_LEFT = 0b0010
_KIND_OF_GAP = 0b1100
_GAP_IS_NAN = 0b1000


def from_forest(forest: Any) -> list[Tree]:
    """Read a scikit-learn forest as trees that add up to the probability of class 1."""
    trees = []
    for estimator in forest.estimators_:
        fitted = estimator.tree_
        # scikit-learn's values have the shape (nodes, outputs, classes).
        probability = fitted.value[:, 0, 1]
        tree = Tree(
            left=fitted.children_left,
            right=fitted.children_right,
            column=fitted.feature,
            threshold=_for_float64(fitted.threshold),
            gap_left=fitted.missing_go_to_left.astype(bool),
            value=probability / len(forest.estimators_),
        )
        trees.append(tree)
    return trees


def _for_float64(threshold: Floats) -> Floats:
    """Find the largest float64 that goes left at each of scikit-learn's thresholds.

    scikit-learn rounds a value to float32 before it compares, and the kernels do not.
    """
    nearest = threshold.astype(np.float32)
    one_lower = np.nextafter(nearest, np.float32(-np.inf))
    last_left = np.where(nearest > threshold, one_lower, nearest)
    first_right = np.nextafter(last_left, np.float32(np.inf))

    # Values below the halfway point round down. The halfway point itself may round either way.
    halfway = (last_left.astype(np.float64) + first_right) / 2
    halfway_goes_left = halfway.astype(np.float32) == last_left
    return np.where(halfway_goes_left, halfway, np.nextafter(halfway, -np.inf))


def from_booster(booster: Any) -> list[Tree]:
    """Read a LightGBM model as trees that add up to its raw score."""
    # Of the forms in which LightGBM gives a model, its text is the quickest to read.
    text, _, _ = booster.model_to_string().partition("end of trees")
    _heading, *sections = text.split("\nTree=")
    return [_TreeText(section).tree() for section in sections]


class _TreeText:
    """One tree of LightGBM's text, which has a line such as `threshold=0.5 7.5` for each array.

    LightGBM numbers splits and leaves apart. In a `Tree`, the leaves follow the splits.
    """

    def __init__(self, section: str) -> None:
        self._lines = dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        self._decision_types = self._read("decision_type")
        self._thresholds = self._read("threshold", float)
        self._leaf_values = self._read("leaf_value", float)
        self._split_count = len(self._decision_types)
        self._splits_categories = (self._decision_types & _SPLITS_CATEGORIES) != 0

    def tree(self) -> Tree:
        return Tree(
            left=self._children("left_child"),
            right=self._children("right_child"),
            column=self._padded_for_leaves(self._read("split_feature")),
            threshold=self._padded_for_leaves(self._thresholds),
            gap_left=self._padded_for_leaves(self._gap_left()),
            value=np.concatenate([np.zeros(self._split_count), self._leaf_values]),
            categories=self._categories(),
        )

    def _read(self, name: str, kind: type = np.int64) -> Array:
        return np.array(self._lines.get(name, "").split(), dtype=kind)

    def _padded_for_leaves(self, of_splits: Array) -> Array:
        return np.pad(of_splits, (0, len(self._leaf_values)))

    def _children(self, name: str) -> Array:
        children = self._read(name)
        # A child that is leaf n is written as ~n, which is negative.
        of_splits = np.where(children < 0, self._split_count + ~children, children)
        of_leaves = np.full(len(self._leaf_values), NO_CHILD)
        return np.concatenate([of_splits, of_leaves])

    def _gap_left(self) -> Bools:
        saw_gaps = (self._decision_types & _KIND_OF_GAP) == _GAP_IS_NAN
        default_is_left = (self._decision_types & _DEFAULT_IS_LEFT) != 0
        # Where training had no gaps, LightGBM scores a gap as 0.
        zero_goes_left = self._thresholds >= 0
        at_thresholds = np.where(saw_gaps, default_is_left, zero_goes_left)
        # A gap is among no set of categories, so at such a split it always goes right.
        return np.asarray(at_thresholds & ~self._splits_categories)

    def _categories(self) -> dict[int, frozenset[int]]:
        """Read the codes that go left. Such a split's threshold is the number of a bit set."""
        starts = self._read("cat_boundaries")
        words = self._read("cat_threshold").astype("<u4")
        categories = {}
        for node in np.flatnonzero(self._splits_categories).tolist():
            number = int(self._thresholds[node])
            bit_set = words[starts[number] : starts[number + 1]]
            goes_left = np.unpackbits(bit_set.view(np.uint8), bitorder="little")
            categories[node] = frozenset(np.flatnonzero(goes_left).tolist())
        return categories
