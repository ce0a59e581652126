"""What every compiled model can do, and the weighted sum of several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from loanscore.arrays import Floats

Explainer = Callable[[Floats], Floats]
"""A function that gives the Shapley values of some rows. Both have the shape (rows, columns)."""


class Scorer(Protocol):
    def raw(self, X: Floats) -> Floats:
        """Work out the model's own output for each row of a C-contiguous array."""

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Prepare Shapley values of `raw` against these reference rows.

        `often` says that the explainer will get many rows. The scorer may then spend time and
        memory now, to make each row cheaper.
        """

    @property
    def bounds(self) -> tuple[float, float]:
        """A lower and an upper bound, between which `raw` lies for every possible row."""

    @property
    def exact(self) -> bool:
        """Whether the Shapley values are exact. If not, they are estimated from a sample."""

    @property
    def quick(self) -> bool:
        """Whether an explainer that is used `often` takes well under a millisecond a row."""

    @property
    def reference_rows(self) -> int:
        """How many reference rows an explanation can afford."""


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """A scorer that adds up the raw outputs of other scorers, each times its weight."""

    parts: tuple[Scorer, ...]
    weights: tuple[float, ...]

    def raw(self, X: Floats) -> Floats:
        total = np.zeros(len(X))
        for part, weight in zip(self.parts, self.weights, strict=True):
            total += weight * part.raw(X)
        return total

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        explainers = [part.explainer(reference, often=often) for part in self.parts]

        def explain(X: Floats) -> Floats:
            # Shapley values are linear, so the values of a sum are the sum of its parts' values.
            values_of_parts = [explain_part(X) for explain_part in explainers]
            return np.tensordot(self.weights, values_of_parts, axes=1)

        return explain

    @property
    def bounds(self) -> tuple[float, float]:
        weighted = np.array([part.bounds for part in self.parts]) * np.c_[list(self.weights)]
        return float(weighted.min(axis=1).sum()), float(weighted.max(axis=1).sum())

    @property
    def exact(self) -> bool:
        return all(part.exact for part in self.parts)

    @property
    def quick(self) -> bool:
        return all(part.quick for part in self.parts)

    @property
    def reference_rows(self) -> int:
        return min(part.reference_rows for part in self.parts)
