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
    """Every row of a class is outvoted by its neighbours."""


class RadiusSMOTE(BaseOverSampler):
    """Grow a class from its safe rows, within the radius to the nearest row of another class.

    A row p is safe if its class wins the vote of its `k_neighbors` nearest other rows outright.
    With t the nearest row of any other class, a new row is p + u (t - p), for u uniform in (-1, 1).

    If no row of a class is safe, the sampler warns, and grows from the rows that have the most
    neighbours of their own class. So the classes still come out at the sizes asked for.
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
        grown_type = X.dtype if X.dtype.kind == "f" else np.float64
        rows = [dense]
        labels = [y]
        for label, count in self.sampling_strategy_.items():
            if not count:
                continue
            safe = dense[self._safe_rows(dense, y, label)].astype(np.float64)
            grown = _grow(safe, others=dense[y != label], count=count, random=random)
            rows.append(grown.astype(grown_type))
            labels.append(np.full(count, label, dtype=y.dtype))

        resampled = np.vstack(rows)
        if sparse.issparse(X):
            resampled = type(X)(resampled)
        return resampled, np.concatenate(labels)

    def _safe_rows(self, X: Floats, y: Array, label: Any) -> Array:
        """Find the places of the class's safe rows."""
        members = np.flatnonzero(y == label)
        votes = y[self._nearest_other_rows(X, members)]
        own_votes = (votes == label).sum(axis=1)
        rival_votes = [(votes == rival).sum(axis=1) for rival in np.unique(y) if rival != label]
        is_safe = own_votes > np.max(rival_votes, axis=0)
        if not is_safe.any():
            warnings.warn(
                f"No row of class {label} is safe; growing from the least outvoted.",
                NoSafeRowWarning,
                stacklevel=2,
            )
            is_safe = own_votes == own_votes.max()
        return np.asarray(members[is_safe])

    def _nearest_other_rows(self, X: Floats, rows: Array) -> Array:
        """Find the neighbours of each of these rows, in the shape (rows, neighbours)."""
        k = min(self.k_neighbors, len(X) - 1)
        search = NearestNeighbors(n_neighbors=k + 1).fit(X)
        _, nearest = search.kneighbors(X[rows])
        # Among equal rows, a row need not be its own first neighbour. So the row itself is moved to
        # the end from wherever it stands, and the last neighbour is then cut off.
        is_itself = nearest == rows[:, None]
        itself_last = is_itself.argsort(axis=1, kind="stable")
        return np.take_along_axis(nearest, itself_last[:, :k], axis=1)


def _grow(safe: Floats, *, others: Floats, count: int, random: np.random.RandomState) -> Floats:
    """Make new rows, each on the line through a safe row and the nearest of the `others`."""
    _, nearest = NearestNeighbors(n_neighbors=1).fit(others).kneighbors(safe)
    radii = others[nearest.ravel()] - safe
    parents = random.randint(len(safe), size=count)
    steps = random.uniform(-1, 1, size=(count, 1))
    return np.asarray(safe[parents] + steps * radii[parents])
