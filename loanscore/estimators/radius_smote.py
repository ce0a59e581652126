"""The radius paper's oversampler."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state

from loanscore.arrays import Array, Floats


class NoSafeRowWarning(UserWarning):
    """A class in which every row is outvoted by its neighbours."""


class RadiusSMOTE(BaseOverSampler):
    """Grow a class from its safe rows, within the radius to the nearest row of another class.

    A row p is safe if its class wins the vote of its `k_neighbors` nearest other rows outright.
    With t the nearest row of any other class, a new row is p + u (t - p), for u uniform in (-1, 1).

    If no row of a class is safe, it warns and grows from those that have the most neighbours of
    their own class, so the classes still come out at the sizes asked for.
    """

    def __init__(
        self, *, sampling_strategy: Any = "auto", random_state: Any = None, k_neighbors: int = 5
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy)
        self.random_state = random_state
        self.k_neighbors = k_neighbors

    def _fit_resample(self, X: Any, y: Array) -> tuple[Any, Array]:
        if not isinstance(self.k_neighbors, Integral) or self.k_neighbors < 1:
            raise ValueError(
                f"k_neighbors must be a positive whole number, not {self.k_neighbors!r}"
            )
        random = check_random_state(self.random_state)
        dense = X.toarray() if sparse.issparse(X) else X
        rows, labels = [dense], [y]
        for label, count in self.sampling_strategy_.items():
            if count:
                safe = dense[self._safe_rows(dense, y, label)].astype(np.float64)
                others = dense[y != label]
                nearest = NearestNeighbors(n_neighbors=1).fit(others).kneighbors(safe)[1][:, 0]
                radii = others[nearest] - safe
                picks = random.randint(len(safe), size=count)
                grown = safe[picks] + random.uniform(-1, 1, (count, 1)) * radii[picks]
                rows.append(grown.astype(X.dtype if X.dtype.kind == "f" else np.float64))
                labels.append(np.full(count, label, dtype=y.dtype))
        stacked = np.vstack(rows)
        return type(X)(stacked) if sparse.issparse(X) else stacked, np.concatenate(labels)

    def _safe_rows(self, X: Floats, y: Array, label: Any) -> Array:
        members = np.flatnonzero(y == label)
        k = min(self.k_neighbors, len(X) - 1)
        found = NearestNeighbors(n_neighbors=k + 1).fit(X).kneighbors(X[members])[1]
        # Among equal rows a row may not be its own first neighbour, so it is moved last and cut.
        order = (found == members[:, None]).argsort(axis=1, kind="stable")[:, :k]
        around = y[np.take_along_axis(found, order, axis=1)]
        own = (around == label).sum(axis=1)
        rivals = [(around == other).sum(axis=1) for other in np.unique(y) if other != label]
        safe = own > np.max(rivals, axis=0)
        if not safe.any():
            warnings.warn(
                f"No row of class {label} is safe; growing from the least outvoted.",
                NoSafeRowWarning,
                stacklevel=2,
            )
            safe = own == own.max()
        return np.asarray(members[safe])
