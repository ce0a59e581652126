"""Nearest-neighbour classifiers, for two or more classes."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from loanscore.arrays import Array, Floats
from loanscore.scoring.neighbours import Neighbours

_QUERIES_AT_ONCE = 256
"""LMKNN measures from each query to every training row, so this bounds its memory."""


class _NeighbourClassifier(ClassifierMixin, BaseEstimator):
    X_: Floats
    y_: Array
    """Each training row's class, as its place in `classes_`."""
    classes_: Array

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from `X` (rows, features) and `y` (rows,)."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        if not isinstance(self.n_neighbors, Integral) or not 1 <= self.n_neighbors <= len(X):
            raise ValueError(
                f"n_neighbors must be a whole number from 1 to n_samples = {len(X)}, "
                f"not {self.n_neighbors!r}"
            )
        self.classes_, self.y_ = np.unique(y, return_inverse=True)
        self.X_ = X
        self._fit()
        return self

    def _fit(self) -> None:
        """Prepare what prediction needs beyond the rows themselves."""

    def _checked(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))


class KNNClassifier(_NeighbourClassifier):
    """KNN in which all rows at the distance of the kth nearest share the remaining votes.

    Where no rows tie, it answers as `KNeighborsClassifier` does. Where rows do tie, its answer does
    not depend on their order.
    """

    def _fit(self) -> None:
        stretch = self._stretch()
        # Each index counts the votes for one class. Of two classes, the first needs no index,
        # since it gets the votes that the second does not.
        labels = [1] if self._is_binary else range(len(self.classes_))
        self.indexes_ = [
            Neighbours.index(self.X_, self.y_ == label, k=int(self.n_neighbors), stretch=stretch)
            for label in labels
        ]

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2

    def _stretch(self) -> Floats:
        """Give the factor by which each feature is multiplied before distances are measured."""
        return np.ones(self.X_.shape[1])

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's share of the votes, in the shape (rows, classes)."""
        X = self._checked(X)
        shares = [index.raw(X) for index in self.indexes_]
        if self._is_binary:
            (second_share,) = shares
            return np.column_stack([1 - second_share, second_share])
        return np.column_stack(shares)

    def predict(self, X: Any) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class WFVANNClassifier(KNNClassifier):
    """KNN in which a feature counts for more, the better it separates the classes.

    The distance is sqrt(sum(w * (x - y) ** 2)), where `anova_weights` gives each feature's w.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's checks use just two features, and the weaker one gets a weight of 0.
        tags.classifier_tags.poor_score = True
        return tags

    def _stretch(self) -> Floats:
        self.weights_ = anova_weights(self.X_, self.y_)
        return np.sqrt(self.weights_)


def anova_weights(X: Floats, y: Array) -> Floats:
    """Weigh each feature by its ANOVA F, scaled so that the lowest is 0 and the highest is 1.

    A feature that alone separates the classes has an infinite F, and takes all the weight. If all
    features have the same F, each has the weight 1.
    """
    classes = [X[y == label] for label in np.unique(y)]
    overall_mean = X.mean(axis=0)
    between = sum(len(rows) * (rows.mean(axis=0) - overall_mean) ** 2 for rows in classes)
    within = sum(len(rows) * rows.var(axis=0) for rows in classes)
    varies = np.ptp(X, axis=0) > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        # F's degrees of freedom are left out. They are the same for all features, and would cancel.
        ratio = np.where(varies, np.divide(between, within), 0.0)

    separates_alone = np.isinf(ratio)
    if separates_alone.any():
        return separates_alone.astype(np.float64)
    spread = np.ptp(ratio)
    if not spread:
        return np.ones(X.shape[1])
    return np.asarray((ratio - ratio.min()) / spread)


class LMKNNClassifier(_NeighbourClassifier):
    """Picks the class whose *local mean* is closest to the query.

    That is the mean of the class's k nearest rows, or of all its rows if it has fewer.
    """

    def predict(self, X: Any) -> Array:
        X = self._checked(X)
        distances = np.empty((len(X), len(self.classes_)))
        for label in range(len(self.classes_)):
            members = self.X_[self.y_ == label]
            for start in range(0, len(X), _QUERIES_AT_ONCE):
                rows = slice(start, start + _QUERIES_AT_ONCE)
                distances[rows, label] = self._distances_to_local_means(X[rows], members)
        return np.asarray(self.classes_[distances.argmin(axis=1)])

    def _distances_to_local_means(self, queries: Floats, members: Floats) -> Floats:
        nearest_first = cdist(queries, members).argsort(axis=1, kind="stable")
        nearest = nearest_first[:, : self.n_neighbors]
        local_means = members[nearest].mean(axis=1)
        return np.asarray(np.linalg.norm(queries - local_means, axis=1))
