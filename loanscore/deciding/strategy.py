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

    def withholds_approval(self, probability: Floats) -> Bools:
        return self.too_risky(probability)

    def decide(self, probability: Floats, referred: Bools, worst: Floats) -> Array:
        """Positions in DECISIONS.

        `referred` marks the applications that the model cannot judge. `worst` is the highest
        probability that each could have if one of its gaps were filled in.
        """
        declined = self.too_risky(probability)
        return np.where(referred | (self.withholds_approval(worst) > declined), REFER, declined)

    def approves(self, probability: Floats, referred: Bools, worst: Floats | None = None) -> Bools:
        return ~(referred | self.withholds_approval(probability if worst is None else worst))
