"""Recent loans as a stored version sees them."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.formulas.facts import FactSchema
from loanscore.offline.known import Known
from loanscore.version.assessment import Assessment, Assessor
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.fitting.cutoffs import ScoredLoans


@dataclass(frozen=True, eq=False)
class RecentLoans:
    X: Floats
    """Parsed rows of the version's own inputs, including the rows that have no outcome."""
    known: Known
    source: str
    unfounded: Bools | None = None
    """Which inputs of each row rest on a list that cannot be relied on."""

    @classmethod
    def of(cls, schema: FactSchema, facts: Floats, known: Known, source: str) -> "RecentLoans":
        """From rows that a decider's schema has parsed."""
        return cls(schema.facts(facts).model_inputs, known, source, schema.unfounded(facts))

    def assessed(self, version: Version, rows: Bools) -> Assessment:
        """What the version's champion makes of these rows, as the service would assess them."""
        assessor = Assessor(version.schema, version.segments, version.models[version.champion])
        unfounded = None if self.unfounded is None else self.unfounded[rows]
        return assessor.assess(self.X[rows], try_gaps_below=np.inf, unfounded=unfounded)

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
            every_row = np.ones(len(self.X), np.bool_)
            applicants = _scored(version, self.assessed(version, every_row), no_outcomes)
        return _scored(
            version, self.assessed(version, has_outcome), y, weight=weight, applicants=applicants
        )


def _scored(
    version: Version,
    assessed: Assessment,
    y: Array,
    *,
    weight: Floats | None = None,
    applicants: ScoredLoans | None = None,
) -> ScoredLoans:
    return ScoredLoans(
        loans=Loans(version.schema, assessed.X, y, groups=np.arange(len(y)), weight=weight),
        probability=assessed.probability,
        referred=assessed.unjudged,
        worst=assessed.worst,
        arriving=applicants,
    )
