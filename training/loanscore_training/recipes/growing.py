"""Grow scikit-learn's forests several times as fast as their own `fit` would.

scikit-learn sorts raw values again at every node. Here each column is sorted once for all the
trees. The rules for drawing rows, trying columns and cutting are the same, so the forests differ
only as those of two seeds do. They are handed back as ordinary, fitted scikit-learn forests.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED
from sklearn.tree._tree import Tree as LibraryTree

from loanscore.arrays import Array, Floats
from loanscore.statistics import or_ones
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.bins import BAD, GOOD
from loanscore_training.recipes.growing_kernels import GAP, NODE, Rules, grow_tree
from loanscore_training.recipes.tree import NO_CHILD

LibraryForest: TypeAlias = RandomForestClassifier | ExtraTreesClassifier

_CLASSES = np.array([0, 1])


class Grower:
    """Grows the trees of an unfitted `forest` on `X`, of shape (rows, columns).

    An `ExtraTreesClassifier` draws its cuts evenly among the ranks, and not along the range of the
    values. Only it may have gaps in `X`, or a least size for its leaves.
    """

    def __init__(
        self, forest: LibraryForest, X: Array, y: Array, weight: Floats | None = None
    ) -> None:
        self._forest = forest
        self._outcomes = np.empty((len(y), 2))
        self._outcomes[:, GOOD] = y == 0
        self._outcomes[:, BAD] = y == 1
        self._weight = weight
        self._rules = Rules(
            most_depth=forest.max_depth or len(y),
            columns_to_try=_columns_to_try(forest.max_features, X.shape[1]),
            cuts_at_random=isinstance(forest, ExtraTreesClassifier),
            least_leaf=forest.min_samples_leaf,
        )

        self._ranks = np.empty(X.T.shape, np.int32)
        self._order = np.empty(X.T.shape, np.uint32)
        values_by_column = []
        for column, exact_values in enumerate(X.T):
            # scikit-learn's trees compare values as float32.
            values = exact_values.astype(np.float32)
            distinct, ranks = np.unique(values, return_inverse=True)
            self._ranks[column] = np.where(np.isnan(values), GAP, ranks)
            self._order[column] = self._ranks[column].argsort(kind="stable")
            # The highest value is repeated, for the cut that parts only the gaps from the rest.
            present = distinct[~np.isnan(distinct)]
            values_by_column.append(np.append(present, present[-1:]))
        self._values = np.concatenate(values_by_column, dtype=np.float64)
        self._column_starts = np.cumsum([0, *map(len, values_by_column)])

    def fitted_forest(self) -> LibraryForest:
        """Grow all the forest's trees, and give a fitted copy of the forest."""
        forest = clone(self._forest)
        with parallel_config("threading"):
            trees = in_parallel(self._tree, [(n,) for n in range(forest.n_estimators)])

        settings = {name: getattr(forest, name) for name in forest.estimator_params}
        forest.estimator_ = forest.estimator
        forest.estimators_ = [type(forest.estimator)(**settings) for _ in trees]
        for estimator, tree in zip(forest.estimators_, trees, strict=True):
            estimator.tree_ = tree
            estimator.max_features_ = self._rules.columns_to_try
        for model in (forest, *forest.estimators_):
            model.n_features_in_ = len(self._ranks)
            model.n_outputs_ = 1
            model.classes_ = _CLASSES
            model.n_classes_ = len(_CLASSES)
        return forest

    def shares_by_depth(self, number: int, X: Array, depths: Sequence[int | None]) -> Floats:
        """Grow one tree, and score the float32 rows `X` as if it had stopped at each depth.

        The result has the shape (depths, rows). A depth of None sets no limit.
        """
        nodes = self._grow(number)
        leaves = self._library_tree(nodes).apply(X)
        # At any depth, a row scores as does the first training row of its leaf.
        places = nodes["start"][leaves]
        return np.array([_training_shares(nodes, depth)[places] for depth in depths])

    def _tree(self, number: int) -> LibraryTree:
        return self._library_tree(self._grow(number))

    def _grow(self, number: int) -> Array:
        """Grow one tree's nodes. Its seed is its own, so it is the same in a forest of any size."""
        random = np.random.default_rng([self._forest.random_state, number])
        weight = self._weights_for_a_tree(random)
        weights = self._outcomes * weight[:, None]
        nodes = np.zeros(2 * np.count_nonzero(weight), NODE)
        node_count = grow_tree(self._ranks, self._order, weights, self._rules, random, nodes)
        return nodes[:node_count]

    def _weights_for_a_tree(self, random: np.random.Generator) -> Floats:
        """Under a bootstrap, a row weighs as much as the number of times that it was drawn."""
        row_count = len(self._outcomes)
        if not self._forest.bootstrap:
            return or_ones(self._weight, row_count)
        chances = None if self._weight is None else self._weight / self._weight.sum()
        drawn = random.choice(row_count, self._forest.max_samples or row_count, p=chances)
        return np.bincount(drawn, minlength=row_count).astype(np.float64)

    def _library_tree(self, nodes: Array) -> LibraryTree:
        left = nodes["left"]
        is_split = left != NO_CHILD
        splits = np.flatnonzero(is_split)
        column_starts = self._column_starts[nodes["column"][splits]]
        last_left = self._values[column_starts + nodes["last_left_rank"][splits]]
        first_right = self._values[column_starts + nodes["first_right_rank"][splits]]
        weight = nodes["good"] + nodes["bad"]
        share_good = nodes["good"] / weight
        share_bad = nodes["bad"] / weight

        described = np.zeros(len(nodes), NODE_DTYPE)
        described["left_child"] = np.where(is_split, left, NO_CHILD)
        described["right_child"] = np.where(is_split, left + 1, NO_CHILD)
        described["feature"] = np.where(is_split, nodes["column"], TREE_UNDEFINED)
        described["threshold"] = TREE_UNDEFINED
        described["threshold"][splits] = (last_left + first_right) / 2
        described["missing_go_to_left"] = nodes["gap_left"] * is_split
        described["impurity"] = 2 * share_good * share_bad
        described["n_node_samples"] = nodes["end"] - nodes["start"]
        described["weighted_n_node_samples"] = weight

        # A tree can be given its nodes only as it is when a saved one is loaded.
        tree = LibraryTree(len(self._ranks), np.array([len(_CLASSES)], np.intp), 1)
        state = {
            "max_depth": int(nodes["depth"][-1]),
            "node_count": len(nodes),
            "nodes": described,
            "values": np.column_stack([share_good, share_bad]).reshape(-1, 1, len(_CLASSES)),
        }
        tree.__setstate__(state)
        return tree


def _training_shares(nodes: Array, depth: int | None) -> Floats:
    """Score a tree's own rows, in the order of its nodes' ranges, if it stopped at this depth."""
    depths = nodes["depth"]
    last_depth = depth or depths[-1]
    is_earlier_leaf = (depths < last_depth) & (nodes["left"] == NO_CHILD)
    leaves = np.flatnonzero(is_earlier_leaf | (depths == last_depth))
    leaves = leaves[nodes["start"][leaves].argsort()]
    good, bad = nodes["good"][leaves], nodes["bad"][leaves]
    return np.repeat(bad / (good + bad), nodes["end"][leaves] - nodes["start"][leaves])


def _columns_to_try(max_features: str | float, column_count: int) -> int:
    """Read scikit-learn's `max_features`, which is "sqrt" or a share."""
    if isinstance(max_features, str):
        return math.isqrt(column_count)
    return max(1, int(max_features * column_count))
