"""The steps before the classifier in a saved pipeline. They run the service's own code."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_X_y

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidApplication
from loanscore.estimators.information import mutual_information
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding
from loanscore.tables.typed import from_frame
from loanscore.version.screen import Screen


class ApplicationReader(TransformerMixin, BaseEstimator):
    """Reads a data frame into floats of shape (rows, inputs).

    A category becomes its code, and a gap becomes NaN.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: pd.DataFrame) -> Floats:
        applications = self.schema.parse(from_frame(X))
        if applications.errors:
            first_row = min(applications.errors)
            raise InvalidApplication({f"row {X.index[first_row]}": applications.errors[first_row]})
        screened = Screen(self.schema).apply(applications.X)
        return screened.X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.schema.names, dtype=object)


class Encoder(TransformerMixin, BaseEstimator):
    """Takes `columns`, or else all columns, and fills their gaps and standardises them.

    A gap gets the column's mean. In the `categorical` columns, it gets the most frequent code.
    """

    def __init__(
        self, columns: tuple[int, ...] | None = None, categorical: tuple[int, ...] = ()
    ) -> None:
        self.columns = columns
        self.categorical = categorical

    def fit(self, X: Floats, y: Any = None) -> Self:
        columns = np.array(self.columns or range(X.shape[1]), dtype=np.int64)
        fills = np.zeros(len(columns))
        centres = np.zeros(len(columns))
        scales = np.ones(len(columns))
        for place, column in enumerate(columns):
            values = X[:, column]
            fills[place] = _usual_value(values, is_category=column in self.categorical)
            filled = np.where(np.isnan(values), fills[place], values)
            centres[place] = filled.mean()
            # A constant column keeps the scale 1, since its deviation is 0 or mere rounding.
            if np.ptp(filled):
                scales[place] = filled.std()
        self.encoding_ = Encoding(columns=columns, fills=fills, centres=centres, scales=scales)
        return self

    def transform(self, X: Floats) -> Floats:
        return self.encoding_.apply(np.ascontiguousarray(X, dtype=np.float64))

    def get_feature_names_out(self, input_features: Any) -> Array:
        names = np.asarray(input_features, dtype=object)
        return np.asarray(names[self.encoding_.columns])


def _usual_value(values: Floats, *, is_category: bool) -> float:
    """Find the value that fills a column's gaps. It is 0 if the column has nothing but gaps."""
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0
    if is_category:
        return float(np.bincount(present.astype(int)).argmax())
    return float(present.mean())


class InformationSelector(SelectorMixin, BaseEstimator):
    """Keeps the `k` features with the most mutual information with the class, or all if None."""

    def __init__(self, k: int | None = 7, random_state: int = 0) -> None:
        self.k = k
        self.random_state = random_state

    def fit(self, X: Floats, y: Array) -> Self:
        X, y = check_X_y(X, y, dtype=np.float64)
        self.n_features_in_ = X.shape[1]
        self.scores_ = mutual_information(X, y, self.random_state)
        return self

    def _get_support_mask(self) -> Array:
        best_first = np.argsort(self.scores_, kind="stable")[::-1]
        is_kept = np.zeros(len(self.scores_), dtype=bool)
        is_kept[best_first[: self.k]] = True
        return is_kept
