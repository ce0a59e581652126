"""Forests, boosted trees and scorecards, in one array layout. See `tree_kernels` for it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np

from loanscore.arrays import Array, Floats, across_cores, bound, freeze
from loanscore.scoring.scorer import Explainer
from loanscore.scoring.tree_kernels import RANK_SHIFT, fill_lanes, sum_trees
from loanscore.scoring.tree_shapley import REFERENCE_ROWS, bit_sets, coalition_weights, tree_shapley

_DOUBLE = np.dtype(np.float64)
_LEAST_SHARED = 2048
_MANY_NODES, _SHARES = 50_000, 8


@dataclass(frozen=True, eq=False)
class Trees:
    """The sum of one leaf from each tree: a probability or log-odds, as the leaves have it."""

    cuts: Floats
    starts: Array
    sets: Array
    nodes: Array
    values: Floats
    roots: Array
    depths: Array

    exact = True
    reference_rows = REFERENCE_ROWS

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def raw(self, X: Floats) -> Floats:
        X = np.ascontiguousarray(X, _DOUBLE)
        if len(X) < _LEAST_SHARED:
            return self._walk(X)
        return across_cores(self._walk, X, least=_LEAST_SHARED)

    @cached_property
    def _walk(self) -> Callable[[Floats], Floats]:
        return bound(sum_trees, *(getattr(self, field.name) for field in fields(self)))

    def __getstate__(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def explainer(self, reference: Floats) -> Explainer:
        columns = reference.shape[1]
        lane_columns = np.concatenate([np.arange(columns).repeat(2), self.sets[:, 0]])
        lane_columns = lane_columns.astype(np.uint32)
        lane_starts, mask_of, masks = self._reference_masks(reference)
        weights = coalition_weights(int(self.depths.max()))

        # Large trees are explained in shares, so that one application can use several cores.
        count = _SHARES if len(self.nodes) > _MANY_NODES else 1
        shares = [self.roots[at::count].copy() for at in range(count)]

        def explain(X: Floats, jobs: Array) -> Floats:
            out = np.zeros((len(jobs), columns))
            for job, values in zip(jobs.tolist(), out, strict=True):
                row, share = divmod(job, count)
                tree_shapley(
                    self._lanes(X[row : row + 1]).ravel(),
                    *(self.nodes, self.values, shares[share]),
                    *(lane_columns, lane_starts, mask_of, masks),
                    *(len(reference), weights, values),
                )
            return out

        def explain_all(X: Floats) -> Floats:
            parts = across_cores(partial(explain, X), np.arange(len(X) * count), least=2)
            return np.asarray(parts.reshape(len(X), count, columns).sum(axis=1) / len(reference))

        return explain_all

    def _lanes(self, X: Floats) -> Array:
        lanes = np.zeros((2 * X.shape[1] + len(self.sets), len(X)), dtype=np.uint64)
        fill_lanes(X, self.cuts, self.starts, self.sets, lanes)
        return lanes

    def _reference_masks(self, reference: Floats) -> tuple[Array, Array, Array]:
        """For every lane and rank, which reference rows go right. Equal sets are kept once."""
        ranks = [*np.diff(self.starts).repeat(2), *[1] * len(self.sets)]
        masks = [bit_sets(np.ones((1, len(reference)), dtype=bool))]
        mask_of, count = [], 1
        for lane, size in zip(self._lanes(reference) >> RANK_SHIFT, ranks, strict=True):
            levels = np.unique(lane)
            masks.append(bit_sets(np.vstack([lane >= levels[:, None], np.zeros(len(lane), bool)])))
            mask_of.append(count + np.searchsorted(levels, np.arange(size), side="right"))
            count += len(levels) + 1
        starts = np.cumsum([0, *ranks], dtype=np.int64)
        return starts, np.concatenate(mask_of).astype(np.uint32), np.concatenate(masks)
