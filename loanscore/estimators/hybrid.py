"""The loan paper's hybrid of nearest neighbours and a random forest."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from loanscore.arrays import Array, Floats
from loanscore.estimators.neighbours import KNNClassifier


class HybridClassifier(ClassifierMixin, BaseEstimator):
    """Averages the probabilities of KNN (`knn_`) and a random forest (`forest_`)."""

    classes_: Array

    def __init__(
        self,
        n_neighbors: int = 5,
        n_estimators: int = 100,
        max_depth: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from `X` (rows, features) and `y` (rows,)."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        forest = RandomForestClassifier(
            n_estimators=self.n_estimators, max_depth=self.max_depth, random_state=self.random_state
        )
        self.knn_ = KNNClassifier(self.n_neighbors).fit(X, y)
        self.forest_ = forest.fit(X, y)
        self.classes_ = self.knn_.classes_
        return self

    @classmethod
    def of(cls, knn: KNNClassifier, forest: RandomForestClassifier) -> Self:
        """Join two models that were fitted on the same rows into a fitted hybrid."""
        hybrid = cls(
            n_neighbors=knn.n_neighbors,
            n_estimators=forest.n_estimators,
            max_depth=forest.max_depth,
            random_state=forest.random_state,
        )
        hybrid.knn_ = knn
        hybrid.forest_ = forest
        hybrid.classes_ = knn.classes_
        hybrid.n_features_in_ = knn.n_features_in_
        return hybrid

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's probability, in the shape (rows, classes)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        by_neighbours = self.knn_.predict_proba(X)
        by_forest = self.forest_.predict_proba(X)
        return np.asarray((by_neighbours + by_forest) / 2)

    def predict(self, X: Any) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])
