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


class _NeighbourClassifier(ClassifierMixin, BaseEstimator):
    X_: Floats
    y_: Array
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

    Where nothing ties it equals `KNeighborsClassifier`. Where rows do tie, it does not depend on
    their order.
    """

    def _fit(self) -> None:
        stretch = self._stretch()
        self.indexes_ = [
            Neighbours.index(self.X_, self.y_ == label, k=int(self.n_neighbors), stretch=stretch)
            # With two classes, the first has the votes that the second does not.
            for label in range(len(self.classes_) == 2, len(self.classes_))
        ]

    def _stretch(self) -> Floats:
        return np.ones(self.X_.shape[1])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the votes, of shape (rows, classes)."""
        X = self._checked(X)
        shares = [index.raw(X) for index in self.indexes_]
        return np.column_stack([1 - shares[0], *shares] if len(self.classes_) == 2 else shares)

    def predict(self, X: Any) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class WFVANNClassifier(KNNClassifier):
    """KNN under the distance sqrt(sum w (x - y)^2), with w each feature's min-max scaled ANOVA F.

    A feature that alone separates the classes has an infinite F, and takes all the weight. If all
    F are equal, so are all weights.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # Of just two features, the scaling discards one.
        return tags

    def _stretch(self) -> Floats:
        self.weights_ = anova_weights(self.X_, self.y_)
        return np.sqrt(self.weights_)


def anova_weights(X: Floats, y: Array) -> Floats:
    groups = [X[y == label] for label in np.unique(y)]
    between = sum(len(group) * (group.mean(axis=0) - X.mean(axis=0)) ** 2 for group in groups)
    within = sum(len(group) * group.var(axis=0) for group in groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        # F's degrees of freedom are common to all features, and cancel in the scaling.
        ratio = np.where(np.ptp(X, axis=0) > 0, np.divide(between, within), 0.0)
    if np.isinf(ratio).any():
        return np.isinf(ratio).astype(np.float64)
    spread = np.ptp(ratio)
    return np.asarray((ratio - ratio.min()) / spread) if spread else np.ones(X.shape[1])


class LMKNNClassifier(_NeighbourClassifier):
    """Picks the class whose k nearest rows (or all, if it has fewer) have the closest mean."""

    def predict(self, X: Any) -> Array:
        X = self._checked(X)
        gaps = np.empty((len(X), len(self.classes_)))
        for label in range(len(self.classes_)):
            members = self.X_[self.y_ == label]
            for start in range(0, len(X), 256):
                block = X[start : start + 256]
                nearest = cdist(block, members).argsort(axis=1, kind="stable")[
                    :, : self.n_neighbors
                ]
                means = members[nearest].mean(axis=1)
                gaps[start : start + 256, label] = np.linalg.norm(block - means, axis=1)
        return np.asarray(self.classes_[gaps.argmin(axis=1)])
