"""What every compiled model can do, and the weighted sum of several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from loanscore.arrays import Floats

Explainer = Callable[[Floats], Floats]
"""Rows of shape (n, columns) to their Shapley values, of the same shape."""


class Scorer(Protocol):
    def raw(self, X: Floats) -> Floats:
        """The model's own output for each row of a C-contiguous array."""

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Prepare Shapley values of `raw` against these reference rows.

        With `often`, it may spend time and memory now to make each row cheaper.
        """

    @property
    def exact(self) -> bool:
        """False if the Shapley values are sampled."""

    @property
    def quick(self) -> bool:
        """Whether an explainer that is used `often` takes well under a millisecond a row."""

    @property
    def reference_rows(self) -> int:
        """How many reference rows an explanation can afford."""


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """Shapley values are linear, so a sum of scorers is explained by the sum of theirs."""

    parts: tuple[Scorer, ...]
    weights: tuple[float, ...]

    def raw(self, X: Floats) -> Floats:
        total = np.zeros(len(X))
        for part, weight in zip(self.parts, self.weights, strict=True):
            total += weight * part.raw(X)
        return total

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        explainers = [part.explainer(reference, often=often) for part in self.parts]
        return lambda X: np.tensordot(self.weights, [explain(X) for explain in explainers], 1)

    @property
    def exact(self) -> bool:
        return all(part.exact for part in self.parts)

    @property
    def quick(self) -> bool:
        return all(part.quick for part in self.parts)

    @property
    def reference_rows(self) -> int:
        return min(part.reference_rows for part in self.parts)
