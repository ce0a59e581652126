"""One model of a version: from a schema's rows to raw outputs and their Shapley values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loanscore.arrays import Floats
from loanscore.scoring.calibration import PROBABILITY, Calibration
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Explainer, Scorer


@dataclass(frozen=True, eq=False)
class Model:
    """A row is encoded, then given a raw output by the scorer, and that output is calibrated."""

    encoding: Encoding
    scorer: Scorer
    calibration: Calibration
    reference: Floats
    """Real training rows, which explanations compare an application with."""
    keeps_directions: bool = True
    """Whether the model is sure to follow every direction that the lender declared."""
    bound: bool = False
    """Whether it is sure to follow every direction in the schema, also those training chose."""

    def raw(self, X: Floats) -> Floats:
        return self.scorer.raw(self.encoding.apply(X))

    def probability(self, X: Floats) -> Floats:
        return np.asarray(self.calibration.apply(self.raw(X))[PROBABILITY])

    @cached_property
    def log_odds_bounds(self) -> Floats:
        """A lower and an upper bound, between which every possible row's log-odds lie."""
        return self.calibration.log_odds(np.array(self.scorer.bounds))

    @cached_property
    def base(self) -> float:
        """The mean raw output of the reference rows."""
        return float(self.raw(self._writeable_reference()).mean())

    @cached_property
    def shapley(self) -> Explainer:
        """The explainer against the model's own reference rows."""
        return self.explainer(self._writeable_reference(), often=True)

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Prepare Shapley values of the raw output, for every input of the schema.

        An input that the model does not score gets 0. See `Scorer.explainer` for `often`.
        """
        explain_encoded = self.scorer.explainer(self.encoding.apply(reference), often=often)

        def explain(X: Floats) -> Floats:
            values = np.zeros(X.shape)
            values[:, self.encoding.columns] = explain_encoded(self.encoding.apply(X))
            return values

        return explain

    def _writeable_reference(self) -> Floats:
        # Stored arrays are read-only, and Numba would compile a kernel again for read-only rows.
        return np.array(self.reference)
