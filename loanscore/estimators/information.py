"""The mutual information between each feature and the class, by Ross's estimator (2014).

The scores are those of scikit-learn's `mutual_info_classif`. It builds search trees to find each
row's neighbours, but along a single feature one sort is enough.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import digamma
from sklearn.preprocessing import scale
from sklearn.utils import check_random_state

from loanscore.arrays import Array, Floats

_NEIGHBOURS = 3
_NOISE = 1e-10


def mutual_information(X: Floats, y: Array, random_state: int) -> Floats:
    """Score each column of `X`, of shape (rows, features), in nats."""
    scaled = scale(X, with_mean=False)
    # The estimator needs distinct values, so a trace of noise parts those that tie.
    noise_sizes = _NOISE * np.maximum(1, np.abs(scaled).mean(axis=0))
    noisy = scaled + noise_sizes * check_random_state(random_state).standard_normal(X.shape)

    labels, counts = np.unique(y, return_counts=True)
    # A row that is alone in its class has no neighbour, and is left out.
    classes = [noisy[y == label] for label in labels[counts > 1]]
    return np.array([_of_feature([rows[:, n] for rows in classes]) for n in range(X.shape[1])])


def _of_feature(values_by_class: list[Floats]) -> float:
    """The fewer rows of other classes lie among a row's neighbours, the more a feature tells."""
    all_values = np.sort(np.concatenate(values_by_class))
    total = 0.0
    for values in map(np.sort, values_by_class):
        k = min(_NEIGHBOURS, len(values) - 1)
        nearer = _count_nearer(all_values, values, _distances_to_kth_nearest(values, k))
        total += (digamma(k) - digamma(len(values)) - digamma(nearer)).sum()
    return max(0.0, float(digamma(len(all_values)) + total / len(all_values)))


def _distances_to_kth_nearest(values: Floats, k: int) -> Floats:
    """Among sorted values, the k nearest are some just below and the rest just above."""
    padded = np.pad(values, k, constant_values=(-np.inf, np.inf))
    shifted = sliding_window_view(padded, len(values))
    lowest, highest = shifted[: k + 1], shifted[k:]
    return np.asarray(np.maximum(values - lowest, highest - values).min(axis=0))


def _count_nearer(all_values: Floats, centres: Floats, distances: Floats) -> Array:
    """Count the sorted values that are nearer to each centre than its distance, with the centre."""
    first = np.searchsorted(all_values, centres - distances, side="right")
    last = np.searchsorted(all_values, centres + distances, side="left") - 1
    # Rounding can let in the very neighbour that set the distance.
    first += centres - all_values.take(first, mode="clip") >= distances
    last -= all_values.take(last, mode="clip") - centres >= distances
    return np.asarray(np.maximum(last - first + 1, 1))
