"""Logistic regression on counts of loan-months, with smooth effects of age."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from loanscore.arrays import Array, Floats

_KNOT_STEP = 0.25
_KNOT_SHIFT = 2
"""Knots are about a step apart in the logarithm of the age plus this, so young ages have more."""
_MOST_STEPS = 100
_LONGEST_STEP = 2.0
_TOLERANCE = 1e-7


class Estimate(NamedTuple):
    weights: Floats
    information: Floats
    """The inverse of the weights' covariance."""
    evidence: float
    """The logarithm of the chance of these endings under this penalty, by Laplace's method."""


def age_basis(age: Array, oldest: int) -> Floats:
    """Each age as a blend of the two knots around it, in the shape (ages, knots).

    An age past `oldest` is taken for that one.
    """
    first, last = np.log(1 + _KNOT_SHIFT), np.log(max(oldest, 2) + _KNOT_SHIFT)
    steps = int(np.ceil((last - first) / _KNOT_STEP))
    place = steps * (np.log(np.minimum(age, oldest) + _KNOT_SHIFT) - first) / (last - first)
    return np.asarray((1 - np.abs(place[:, None] - np.arange(steps + 1))).clip(0))


def smoothness(knots: int, *, level: float, slope: float, bend: float = np.inf) -> Floats:
    """The penalty on an effect's values at its knots.

    Each figure is how large that is thought to be before any loan is seen, as a standard deviation:
    the effect's mean, its change from one knot to the next, and the change in that change.
    """
    values = np.eye(knots)
    doubts = np.vstack(
        [
            values.mean(axis=0) / level,
            np.diff(values, axis=0) / slope,
            np.diff(values, n=2, axis=0) / bend,
        ]
    )
    return np.asarray(doubts.T @ doubts)


def penalised_logit(
    design: Floats, *, offset: Floats, endings: Floats, at_risk: Floats, penalty: Floats
) -> Estimate:
    """Newton's method. Each row is so many loan-months `at_risk`, with so many `endings`."""
    weights = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        chance = expit(offset + design @ weights)
        slope = design.T @ (endings - at_risk * chance) - penalty @ weights
        information = (design.T * (at_risk * chance * (1 - chance))) @ design + penalty
        step = np.linalg.solve(information, slope)
        largest_move = np.abs(design @ step).max()
        if largest_move < _TOLERANCE:
            break
        weights += step * min(_LONGEST_STEP / largest_move, 1)

    log_odds = offset + design @ weights
    likelihood = endings @ log_odds - at_risk @ np.logaddexp(0, log_odds)
    narrowing = np.linalg.slogdet(information).logabsdet - np.linalg.slogdet(penalty).logabsdet
    evidence = likelihood - (weights @ penalty @ weights + narrowing) / 2
    return Estimate(weights, information, float(evidence))
