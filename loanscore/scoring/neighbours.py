"""Nearest-neighbour models: the one implementation behind the search, pipelines and service."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Floats, across_cores, freeze
from loanscore.scoring.coalitions import MOST_ENUMERATED, enumerated, sampled
from loanscore.scoring.neighbour_kernels import DEFAULTS, HIGH, LOW, ROWS, fan_out, vote
from loanscore.scoring.scorer import Explainer
from loanscore.scoring.vectors import LEAF

_LEAST_ROWS_FOR_A_CORE = 512


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A scorer whose raw output is the share of defaults among the k nearest training rows.

    `boxes`, `points` and `counts` are a k-d tree, which `neighbour_kernels` describes.
    """

    boxes: Floats
    points: Floats
    counts: Floats
    stretch: Floats
    """Each column is multiplied by its entry here before distances are measured."""
    k: int

    reference_rows = 64
    quick = False
    bounds = (0.0, 1.0)

    def __post_init__(self) -> None:
        freeze(self.boxes, self.points, self.counts)

    @classmethod
    def index(cls, X: Floats, y: Array, *, k: int, stretch: Floats | None = None) -> "Neighbours":
        """Build the tree over the rows `X`, of shape (rows, columns). `y` is 1 for a default."""
        column_count = X.shape[1]
        if stretch is None:
            stretch = np.ones(column_count)
        # Adding 0.0 turns -0.0 into 0.0, so that equal rows have equal bytes.
        distinct, point_of_row = _distinct_rows(X * stretch + 0.0)
        rows_at_point = np.bincount(point_of_row)
        defaults_at_point = np.bincount(point_of_row, weights=y)

        boxes, leaves = _grow_tree(distinct)
        points = np.full((len(leaves), column_count, LEAF), np.inf)
        counts = np.zeros((len(leaves), LEAF, 2))
        for leaf, members in enumerate(leaves):
            points[leaf, :, : len(members)] = distinct[members].T
            counts[leaf, : len(members), ROWS] = rows_at_point[members]
            counts[leaf, : len(members), DEFAULTS] = defaults_at_point[members]
        return cls(boxes=boxes, points=points, counts=counts, stretch=stretch, k=k)

    def raw(self, X: Floats) -> Floats:
        return self.votes(X, (self.k,)).ravel()

    def votes(self, X: Floats, ks: Sequence[int]) -> Floats:
        """Answer several ascending values of k from one search, in the shape (rows, len(ks))."""
        k_values = np.array(ks, dtype=np.int64)
        fans, first_fans = self._fans

        def vote_on(queries: Floats) -> Floats:
            return vote(queries, fans, first_fans, self.points, self.counts, k_values)

        stretched = np.multiply(X, self.stretch, order="C")
        return across_cores(vote_on, stretched, least=_LEAST_ROWS_FOR_A_CORE)

    @cached_property
    def _fans(self) -> tuple[Floats, Array]:
        # Saved pipelines hold this pair under this name, so it must keep its form.
        return fan_out(self.boxes)

    @property
    def exact(self) -> bool:
        return len(self.stretch) <= MOST_ENUMERATED

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        shapley_values = enumerated if self.exact else sampled

        def explain(X: Floats) -> Floats:
            values = [shapley_values(self.raw, reference, application) for application in X]
            return np.array(values).reshape(X.shape)

        return explain


def _distinct_rows(X: Floats) -> tuple[Floats, Array]:
    """Find the distinct rows of `X`, and the place of each row among them."""
    # Comparing each row as one run of bytes is far quicker than comparing it column by column.
    whole_row = np.dtype((np.void, X.itemsize * X.shape[1]))
    rows_as_bytes = np.ascontiguousarray(X).view(whole_row).ravel()
    _, first_rows, place_of_row = np.unique(rows_as_bytes, return_index=True, return_inverse=True)
    return X[first_rows], place_of_row


def _grow_tree(points: Floats) -> tuple[Floats, list[Array]]:
    """Halve the points, a level at a time, until every group fits in a leaf.

    Returns every node's box, and the places of each leaf's points.
    """
    groups = [np.arange(len(points))]
    boxes = []
    while True:
        level = [_box_around(points[group]) for group in groups]
        boxes += level
        if max(map(len, groups)) <= LEAF:
            return np.array(boxes), groups
        halves = []
        for group, box in zip(groups, level, strict=True):
            widest_column = np.argmax(box[HIGH] - box[LOW])
            in_order = group[np.argsort(points[group, widest_column], kind="stable")]
            middle = len(group) // 2
            halves += [in_order[:middle], in_order[middle:]]
        groups = halves


def _box_around(points: Floats) -> tuple[Floats, Floats]:
    return points.min(axis=0), points.max(axis=0)
