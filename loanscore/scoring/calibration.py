"""Turn a model's raw output into a probability, by a curve that rises and never reaches 0 or 1."""

import math
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats, kernel

MARGIN = 0.01
"""It keeps the curve's logarithms finite when all votes go one way."""
MOST_LOG_ODDS = 36.0
"""Beyond these log-odds, a probability would round to 1."""
_SHORTEST_CHORD = 1e-7
"""The slope between two raw outputs that are closer than this would be mostly rounding."""

# These are the rows of the array that `Calibration.apply` gives.
LOG_ODDS = 0
PROBABILITY = 1


@dataclass(frozen=True)
class Calibration:
    """The curve from a raw output r to the log-odds of default:

        intercept + slope * r + low * ln(r + MARGIN) - high * ln(1 - r + MARGIN)

    `slope` is positive. `low` and `high` bend the two ends of the curve. They are never negative,
    and are 0 unless r is a share of votes.
    """

    intercept: float
    slope: float
    low: float = 0.0
    high: float = 0.0

    def apply(self, raw: Floats) -> Floats:
        """Work out the LOG_ODDS and the PROBABILITY of each row, in the shape (2, rows).

        They share one array because, for one application, a second would cost more than the work.
        """
        return _calibrate(raw, self.intercept, self.slope, self.low, self.high)

    def log_odds(self, raw: Floats) -> Floats:
        return np.asarray(self.apply(raw)[LOG_ODDS])

    def chord(self, start: float, raw: Floats) -> Floats:
        """The slope of the straight line that joins the curve at `start` and at each raw output.

        Where the two points meet, it is the slope of the curve itself.
        """
        slopes = np.full(len(raw), self.slope)
        is_straight = not self.low and not self.high
        if is_straight:
            return slopes

        # The curve's own slope comes first, and the chord's replaces it where there is a chord.
        middle = (raw + start) / 2
        slopes += self.low / (middle + MARGIN) + self.high / (1 - middle + MARGIN)
        rise = self.log_odds(raw) - self.log_odds(np.array([start]))
        run = raw - start
        np.divide(rise, run, out=slopes, where=np.abs(run) > _SHORTEST_CHORD)
        return slopes


@kernel
def _calibrate(raw: Floats, intercept: float, slope: float, low: float, high: float) -> Floats:
    """Follow the curve from `raw`, of shape (rows,), to an array of shape (2, rows)."""
    calibrated = np.empty((2, len(raw)))
    for row, value in enumerate(raw):
        log_odds = intercept + slope * value
        if low or high:
            log_odds += low * math.log(value + MARGIN) - high * math.log(1 - value + MARGIN)
        calibrated[LOG_ODDS, row] = log_odds
        clipped = min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS)
        calibrated[PROBABILITY, row] = 1 / (1 + math.exp(-clipped))
    return calibrated
