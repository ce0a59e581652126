"""Nearest-neighbour models: the one implementation behind the search, pipelines and service."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from loanscore.arrays import Array, Floats, across_cores, freeze
from loanscore.scoring.coalitions import MOST_ENUMERATED, enumerated, sampled
from loanscore.scoring.neighbour_kernels import fan_out, vote
from loanscore.scoring.scorer import Explainer
from loanscore.scoring.vectors import LEAF


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The share of defaults among the k nearest rows, with each column multiplied by `stretch`."""

    boxes: Floats
    points: Floats
    counts: Floats
    stretch: Floats
    k: int

    reference_rows = 64

    def __post_init__(self) -> None:
        freeze(self.boxes, self.points, self.counts)

    @classmethod
    def index(cls, X: Floats, y: Array, *, k: int, stretch: Floats | None = None) -> "Neighbours":
        """Index rows `X` (n, columns), whose `y` is 1 for a default."""
        stretch = np.ones(X.shape[1]) if stretch is None else stretch
        distinct, which = _distinct_rows(X * stretch + 0.0)
        tallies = np.column_stack([np.bincount(which), np.bincount(which, weights=y)])
        groups = [np.arange(len(distinct))]
        boxes = []
        while True:
            spans = [
                (part.min(axis=0), part.max(axis=0)) for part in map(distinct.__getitem__, groups)
            ]
            boxes += spans
            if max(map(len, groups)) <= LEAF:
                break
            halves = []
            for group, (low, high) in zip(groups, spans, strict=True):
                order = np.argsort(distinct[group, np.argmax(high - low)], kind="stable")
                halves += [group[order[: len(group) // 2]], group[order[len(group) // 2 :]]]
            groups = halves
        points = np.full((len(groups), X.shape[1], LEAF), np.inf)
        counts = np.zeros((len(groups), LEAF, 2))
        for leaf, group in enumerate(groups):
            points[leaf, :, : len(group)] = distinct[group].T
            counts[leaf, : len(group)] = tallies[group]
        return cls(np.array(boxes), points, counts, stretch, k)

    def votes(self, X: Floats, ks: Sequence[int]) -> Floats:
        """The output for several ascending k from one query, of shape (rows, len(ks))."""
        sizes = np.array(ks, dtype=np.int64)
        return across_cores(
            lambda part: vote(part, *self._fans, self.points, self.counts, sizes),
            np.multiply(X, self.stretch, order="C"),
            least=512,
        )

    @cached_property
    def _fans(self) -> tuple[Floats, Array]:
        return fan_out(self.boxes)

    def raw(self, X: Floats) -> Floats:
        return self.votes(X, (self.k,)).ravel()

    @property
    def exact(self) -> bool:
        return len(self.stretch) <= MOST_ENUMERATED

    quick = False

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        explain = partial(enumerated if self.exact else sampled, self.raw, reference)
        return lambda X: np.array([explain(row) for row in X]).reshape(X.shape)


def _distinct_rows(X: Floats) -> tuple[Floats, Array]:
    whole = np.ascontiguousarray(X).view(np.dtype((np.void, 8 * X.shape[1]))).ravel()
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    return X[first], which
