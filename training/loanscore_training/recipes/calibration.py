"""Fit calibrations, and the logistic regression with no negative weight on which they rest."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from loanscore.arrays import Array, Floats
from loanscore.scoring.calibration import MARGIN, Calibration
from loanscore.statistics import log_loss, or_ones
from loanscore_training.data.loans import for_fitting

_LEAST_SLOPE = 1e-3
"""A calibration must rise strictly, even for a model that has learnt nothing."""
_PENALTY_FOR_A_LINE = 1.0
_PENALTY_FOR_A_CURVE = 0.1

_ANY_VALUE = (None, None)
_NOT_NEGATIVE = (0, None)


class Regression(NamedTuple):
    intercept: float
    weights: Floats
    """There is one for each column, and none is negative."""

    def log_odds(self, X: Floats) -> Floats:
        return self.intercept + X @ self.weights


def logistic_fit(
    X: Floats, y: Array, weight: Floats | None, *, penalty: float, prior: float = 0.0
) -> Regression:
    """Fit a logistic regression whose weights a ridge penalty pulls towards `prior`.

    `weight` says how many loans each row stands for.
    """
    row_weight = or_ones(for_fitting(y, weight), len(y))
    total_weight = row_weight.sum()
    # On centred columns the intercept hardly depends on the weights, so the search is quicker.
    centres = X.mean(axis=0)
    centred = X - centres

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        candidate = _from_parameters(parameters)
        log_odds = candidate.log_odds(centred)
        from_prior = candidate.weights - prior
        ridge = penalty * float(from_prior @ from_prior) / 2 / total_weight
        loss = log_loss(y, log_odds, row_weight) + ridge

        residuals = row_weight * (expit(log_odds) - y)
        by_intercept = residuals.sum()
        by_weights = residuals @ centred + penalty * from_prior
        return loss, np.append(by_intercept, by_weights) / total_weight

    column_count = X.shape[1]
    default_rate = row_weight @ y / total_weight
    result = minimize(
        loss_and_gradient,
        x0=np.append(logit(default_rate), np.full(column_count, prior)),
        jac=True,
        method="L-BFGS-B",
        bounds=[_ANY_VALUE] + [_NOT_NEGATIVE] * column_count,
        options={"ftol": 1e-12, "gtol": 1e-7},
    )
    best = _from_parameters(result.x)
    return Regression(float(best.intercept - centres @ best.weights), best.weights)


def _from_parameters(parameters: Floats) -> Regression:
    """The optimiser works on one flat array, which has the intercept first."""
    return Regression(intercept=parameters[0], weights=parameters[1:])


def calibrate(raw: Floats, y: Array, weight: Floats | None = None, *, share: bool) -> Calibration:
    """Fit Platt's line to raw log-odds. To a `share` of votes, fit a curve that bends at each end.

    The line's slope is pulled towards 1, which would leave the log-odds as they are.
    """
    if not share:
        line = logistic_fit(raw[:, None], y, weight, penalty=_PENALTY_FOR_A_LINE, prior=1.0)
        (slope,) = line.weights.tolist()
        return Calibration(intercept=line.intercept, slope=max(slope, _LEAST_SLOPE))

    terms = np.column_stack([raw, np.log(raw + MARGIN), -np.log(1 - raw + MARGIN)])
    curve = logistic_fit(terms, y, weight, penalty=_PENALTY_FOR_A_CURVE)
    slope, low, high = curve.weights.tolist()
    return Calibration(curve.intercept, slope=max(slope, _LEAST_SLOPE), low=low, high=high)
