"""The lender's policy. No other code turns a probability into a decision."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats

DECISIONS = ("approve", "decline", "refer")
APPROVE, DECLINE, REFER = range(len(DECISIONS))


@dataclass(frozen=True)
class Strategy:
    cutoff: float
    """An application is declined at or above this probability of default."""

    def too_risky(self, probability: Floats) -> Bools:
        """What the cutoff alone says of each probability, before any referral."""
        return probability >= self.cutoff

    def decide(self, probability: Floats, referred: Bools) -> Array:
        """Positions in DECISIONS. `referred` marks the applications that the model cannot judge."""
        return np.where(referred, REFER, self.too_risky(probability))

    def approves(self, probability: Floats, referred: Bools) -> Bools:
        return np.asarray(self.decide(probability, referred) == APPROVE)
