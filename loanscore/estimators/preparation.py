"""The steps before the classifier in a saved pipeline. They run the service's own code."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin, mutual_info_classif

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidApplication
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding
from loanscore.tables.typed import from_frame
from loanscore.version.screen import Screen


class ApplicationReader(TransformerMixin, BaseEstimator):
    """A data frame to floats of shape (rows, inputs): categories label-encoded, gaps as NaN."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: pd.DataFrame) -> Floats:
        applications = self.schema.parse(from_frame(X))
        if applications.errors:
            row = min(applications.errors)
            raise InvalidApplication({f"row {X.index[row]}": applications.errors[row]})
        return Screen(self.schema).apply(applications.X).X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.schema.names, dtype=object)


class Encoder(TransformerMixin, BaseEstimator):
    """Fills gaps with the mean, or the most frequent category, and standardises `columns`."""

    def __init__(
        self, columns: tuple[int, ...] | None = None, categorical: tuple[int, ...] = ()
    ) -> None:
        self.columns = columns
        self.categorical = categorical

    def fit(self, X: Floats, y: Any = None) -> Self:
        columns = np.array(self.columns or range(X.shape[1]), dtype=np.int64)
        fills, centres, scales = np.zeros((3, len(columns)))
        for at, column in enumerate(columns):
            values = X[:, column]
            if len(present := values[~np.isnan(values)]):
                category = column in self.categorical
                fills[at] = (
                    np.bincount(present.astype(int)).argmax() if category else present.mean()
                )
            filled = np.where(np.isnan(values), fills[at], values)
            centres[at], scales[at] = filled.mean(), filled.std() if np.ptp(filled) else 1.0
        self.encoding_ = Encoding(columns, fills, centres, scales)
        return self

    def transform(self, X: Floats) -> Floats:
        return self.encoding_.apply(np.ascontiguousarray(X, dtype=np.float64))

    def get_feature_names_out(self, input_features: Any) -> Array:
        return np.asarray(np.asarray(input_features, dtype=object)[self.encoding_.columns])


class InformationSelector(SelectorMixin, BaseEstimator):
    """Keeps the `k` features with the most mutual information with the class, or all if None."""

    def __init__(self, k: int | None = 7, random_state: int = 0) -> None:
        self.k = k
        self.random_state = random_state

    def fit(self, X: Floats, y: Array) -> Self:
        self.n_features_in_ = X.shape[1]
        self.scores_ = mutual_info_classif(X, y, random_state=self.random_state)
        return self

    def _get_support_mask(self) -> Array:
        kept = np.zeros(len(self.scores_), dtype=bool)
        kept[np.argsort(self.scores_, kind="stable")[::-1][: self.k]] = True
        return kept
