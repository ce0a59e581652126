"""Mutual information between each feature and the class.

This is the estimator of Ross (2014), with the jitter of scikit-learn's `mutual_info_classif`, and a
test holds the two equal. In one dimension a sort finds the neighbours, and no tree is needed.
"""

import numpy as np
from scipy.special import digamma

from loanscore.arrays import Array, Floats, kernel

_NEIGHBOURS = 3


def mutual_information(X: Floats, y: Array, seed: int) -> Floats:
    """In nats, for each column of `X` (rows, features). A class of one row is left out."""
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    jitter = np.random.RandomState(seed).standard_normal(X.shape)
    counted, wanted = np.flatnonzero(sizes[labels] > 1), np.minimum(sizes - 1, _NEIGHBOURS)
    labels, of_count = labels[counted], digamma(np.arange(1, len(counted) + 1))
    ceiling = of_count[-1] + (of_count[wanted[labels] - 1] - of_count[sizes[labels] - 1]).mean()
    scores = np.empty(X.shape[1])
    for at, column in enumerate(X.T):
        values = np.array(column, np.float64)
        values /= values.std() if np.ptp(values) else 1.0
        values = (values + 1e-10 * max(np.abs(values).mean(), 1) * jitter[:, at])[counted]
        order = values.argsort()
        scores[at] = ceiling - of_count[_nearer(values[order], labels[order], wanted) - 1].mean()
    return np.maximum(scores, 0)


@kernel
def _nearer(values: Floats, labels: Array, wanted: Array) -> Array:
    """For each sorted value, how many are nearer than its `wanted[label]`th neighbour in its class.

    The walks pass any one value at most 2 x `wanted` times for each class, so the work is linear.
    """
    size = len(values)
    counts = np.empty(size, np.int64)
    for at, own in enumerate(values):
        left, right, found, reach = at - 1, at + 1, 0, 0.0
        while found < wanted[labels[at]]:
            if right == size or (left >= 0 and own - values[left] < values[right] - own):
                found, reach = found + (labels[left] == labels[at]), own - values[left]
                left -= 1
            else:
                found, reach = found + (labels[right] == labels[at]), values[right] - own
                right += 1
        reach, left, right = np.nextafter(reach, 0.0), at, at + 1
        while left > 0 and own - values[left - 1] <= reach:
            left -= 1
        while right < size and values[right] - own <= reach:
            right += 1
        counts[at] = right - left
    return counts
