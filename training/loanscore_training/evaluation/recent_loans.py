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
    """Parsed rows of the version's own inputs, including the rows that have no outcome."""
    known: Known
    source: str

    def under(self, version: Version) -> ScoredLoans:
        """The loans that have an outcome, scored by the version's champion."""
        has_outcome = self.known.outcome_weight > 0
        y = self.known.y[has_outcome].astype(np.int64)
        weight = self.known.outcome_weight[has_outcome]
        # Weighted loans already stand for the whole book. Unweighted loans leave out those who
        # were declined, so approval rates are then taken from all of the rows.
        applicants = None
        if (weight == 1).all():
            no_outcomes = np.zeros(len(self.X), np.int64)
            applicants = _scored(version, self.X, no_outcomes)
        return _scored(version, self.X[has_outcome], y, weight=weight, applicants=applicants)


def _scored(
    version: Version,
    X: Floats,
    y: Array,
    *,
    weight: Floats | None = None,
    applicants: ScoredLoans | None = None,
) -> ScoredLoans:
    model = version.models[version.champion]
    assessor = Assessor(version.schema, version.segments, model)
    screened = assessor.screen.apply(X)
    probability = model.probability(screened.X)
    return ScoredLoans(
        loans=Loans(version.schema, screened.X, y, groups=np.arange(len(y)), weight=weight),
        probability=probability,
        referred=screened.referred,
        worst=assessor.worst(screened, probability),
        arriving=applicants,
    )
