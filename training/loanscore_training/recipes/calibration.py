"""Fit calibrations, and the logistic regression with no negative weight that they rest on."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from loanscore.arrays import Array, Floats
from loanscore.scoring.calibration import MARGIN, Calibration
from loanscore.statistics import log_loss, or_ones
from loanscore_training.data.loans import for_fitting

_LEAST_SLOPE = 1e-3


def logistic_fit(
    X: Floats, y: Array, weight: Floats | None, *, penalty: float, prior: float = 0.0
) -> Floats:
    """An intercept, then weights of 0 or more, pulled towards `prior` by a ridge penalty."""
    centre, weight = X.mean(axis=0), or_ones(for_fitting(y, weight), len(y))
    X, rows = X - centre, weight.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, away = weights[0] + X @ weights[1:], weights[1:] - prior
        residual = weight * (expit(odds) - y)
        gradient = np.concatenate([[residual.sum()], residual @ X + penalty * away])
        return log_loss(y, odds, weight) + penalty * float(away @ away) / 2 / rows, gradient / rows

    start = np.concatenate([[logit(weight @ y / rows)], np.full(X.shape[1], prior)])
    bounds = [(None, None)] + [(0, None)] * X.shape[1]
    options = {"ftol": 1e-12, "gtol": 1e-7}
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    weights[0] -= centre @ weights[1:]
    return np.asarray(weights)


def calibrate(raw: Floats, y: Array, weight: Floats | None = None, *, share: bool) -> Calibration:
    """Platt's line for log-odds. For a share of votes, a curve with a bend at each end."""
    if not share:
        intercept, slope = logistic_fit(raw[:, None], y, weight, penalty=1.0, prior=1.0).tolist()
        return Calibration(intercept, max(slope, _LEAST_SLOPE))
    terms = np.column_stack([raw, np.log(raw + MARGIN), -np.log(1 - raw + MARGIN)])
    intercept, slope, low, high = logistic_fit(terms, y, weight, penalty=0.1).tolist()
    return Calibration(intercept, max(slope, _LEAST_SLOPE), low, high)
