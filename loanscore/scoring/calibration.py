"""Raw output to probability: strictly increasing, and never 0 or 1."""

import math
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats, kernel

MARGIN = 0.01
"""Keeps the logarithms finite when all votes go one way."""
MOST_LOG_ODDS = 36.0
"""Beyond this a probability would round to 1."""


@dataclass(frozen=True)
class Calibration:
    """log-odds = intercept + slope r + low ln(r + MARGIN) - high ln(1 - r + MARGIN), of raw r.

    `slope` is positive. `low` and `high` are never negative, and are 0 unless r is a share.
    """

    intercept: float
    slope: float
    low: float = 0.0
    high: float = 0.0

    def apply(self, raw: Floats) -> Floats:
        """Log-odds and probabilities, of shape (2, rows)."""
        return _calibrate(raw, self.intercept, self.slope, self.low, self.high)

    def chord(self, start: float, raw: Floats) -> Floats:
        """The slope of log-odds from `start` to each raw output; the derivative if they meet."""
        middle = (raw + start) / 2
        slope = np.full(len(raw), self.slope)
        if self.low or self.high:
            slope += self.low / (middle + MARGIN) + self.high / (1 - middle + MARGIN)
            rise = self.apply(raw)[0] - self.apply(np.array([start]))[0]
            np.divide(rise, raw - start, out=slope, where=np.abs(raw - start) > 1e-7)
        return slope


@kernel
def _calibrate(raw: Floats, intercept: float, slope: float, low: float, high: float) -> Floats:
    out = np.empty((2, len(raw)))
    for row, value in enumerate(raw):
        odds = intercept + slope * value
        if low or high:
            odds += low * math.log(value + MARGIN) - high * math.log(1 - value + MARGIN)
        out[0, row] = odds
        out[1, row] = 1 / (1 + math.exp(-min(max(odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)))
    return out
