"""Recent loans as a stored version sees them."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.offline.known import Known
from loanscore.version.assessment import Assessor
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.fitting.cutoffs import ScoredLoans


@dataclass(frozen=True, eq=False)
class RecentLoans:
    X: Floats
    """Parsed rows of the version's own inputs, with those that have no outcome."""
    known: Known
    source: str

    def under(self, version: Version) -> ScoredLoans:
        """The loans that have an outcome, scored by the version's champion."""
        closed = self.known.outcome_weight > 0
        y = self.known.y[closed].astype(np.int64)
        weight = self.known.outcome_weight[closed]
        # Weighted loans already stand for the whole book. Others leave out those who were declined.
        arriving = None
        if (weight == 1).all():
            arriving = _scored(version, self.X, np.zeros(len(self.X), np.int64), None, None)
        return _scored(version, self.X[closed], y, weight, arriving)


def _scored(
    version: Version, X: Floats, y: Array, weight: Floats | None, arriving: ScoredLoans | None
) -> ScoredLoans:
    model = version.models[version.champion]
    assessor = Assessor(version.schema, version.segments, model)
    screened = assessor.screen.apply(X)
    probability = model.probability(screened.X)
    loans = Loans(version.schema, screened.X, y, groups=np.arange(len(y)), weight=weight)
    worst = assessor.worst(screened, probability)
    return ScoredLoans(loans, probability, screened.referred, worst, arriving)
