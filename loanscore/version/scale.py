"""The score: a probability of default on the scale that lenders read."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from loanscore.arrays import Floats

_LARGEST_EXPONENT = 700
"""Past this, `math.exp` overflows."""
_Odds = TypeVar("_Odds", float, Floats)


@dataclass(frozen=True)
class Scale:
    """`score` points at odds of `odds` good loans to one default, and `doubling` to double them."""

    score: float = 600.0
    odds: float = 50.0
    doubling: float = 20.0

    @cached_property
    def factor(self) -> float:
        """Points for each unit of log-odds of default."""
        return -self.doubling / math.log(2)

    def points(self, log_odds: _Odds) -> _Odds:
        return self.score + self.factor * (log_odds + math.log(self.odds))

    def cutoff(self, least_score: float) -> float:
        """The probability from which a rounded score is below this one."""
        # Scores are rounded, so the least that passes is half a point below the whole number.
        border = math.ceil(least_score) - 0.5
        log_odds = (border - self.score) / self.factor - math.log(self.odds)
        return 1 / (1 + math.exp(min(-log_odds, _LARGEST_EXPONENT)))
