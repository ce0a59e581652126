"""One model of a version: from a schema's rows to raw outputs and their Shapley values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loanscore.arrays import Floats
from loanscore.scoring.calibration import Calibration
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Explainer, Scorer


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    scorer: Scorer
    calibration: Calibration
    reference: Floats
    """Real training rows, which explanations compare an application with."""
    keeps_directions: bool = True
    """Whether it is bound to follow every direction that the lender declared."""
    bound: bool = False
    """Whether it also follows those that training chose, and so every one in the schema."""

    def raw(self, X: Floats) -> Floats:
        return self.scorer.raw(self.encoding.apply(X))

    def probability(self, X: Floats) -> Floats:
        return np.asarray(self.calibration.apply(self.raw(X))[1])

    @cached_property
    def base(self) -> float:
        """The reference rows' mean raw output."""
        return float(self.raw(np.array(self.reference)).mean())

    @cached_property
    def shapley(self) -> Explainer:
        return self.explainer(np.array(self.reference), often=True)

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Shapley values of the raw output for every input, and 0 for those that it ignores."""
        explain = self.scorer.explainer(self.encoding.apply(reference), often=often)

        def spread(X: Floats) -> Floats:
            values = np.zeros(X.shape)
            values[:, self.encoding.columns] = explain(self.encoding.apply(X))
            return values

        return spread
