"""Forests, boosted trees and scorecards, in one array layout. See `tree_kernels` for it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np

from loanscore.arrays import Array, Bools, Floats, across_cores, bound, freeze
from loanscore.scoring.leaf_tables import fitting_trees, look_up, tabulate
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

    @cached_property
    def quick(self) -> bool:
        return bool(self._fitting.all())

    @cached_property
    def _lane_columns(self) -> Array:
        own = np.arange(len(self.starts) - 1).repeat(2)
        return np.concatenate([own, self.sets[:, 0]]).astype(np.uint32)

    @cached_property
    def _fitting(self) -> Bools:
        return fitting_trees(self.nodes, self.roots, self._lane_columns)

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Trees are looked up in tables where those pay and fit, and are otherwise walked."""
        weights, parts = coalition_weights(int(self.depths.max())), []
        fitting = self._fitting if often else np.zeros(len(self.roots), bool)
        if fitting.any():
            parts.append(self._looker(reference, weights))
        if not fitting.all():
            parts.append(self._walker(reference, self.roots[~fitting], weights))
        return lambda X: np.asarray(sum(part(X) for part in parts)) / len(reference)

    def _looker(self, reference: Floats, weights: Floats) -> Explainer:
        arrays = self.nodes, self.values, self.roots, self._fitting, self._lane_columns
        tables = tabulate(*arrays, self._lanes(reference), weights)

        def explain(X: Floats) -> Floats:
            out = np.zeros(X.shape)
            for at in range(0, len(X), _LEAST_SHARED):
                rows = slice(at, at + _LEAST_SHARED)
                look_up(*tables, np.ascontiguousarray(self._lanes(X[rows]).T), out[rows])
            return out

        return partial(across_cores, explain, least=64)

    def _walker(self, reference: Floats, roots: Array, weights: Floats) -> Explainer:
        """For the trees at `roots`, summed over the reference rows."""
        columns, (lane_starts, mask_of, masks) = (
            reference.shape[1],
            self._reference_masks(reference),
        )
        # Large trees are explained in shares, so that one application can use several cores.
        count = _SHARES if len(self.nodes) * len(roots) > _MANY_NODES * len(self.roots) else 1
        shares = [roots[at::count].copy() for at in range(count)]

        def explain(X: Floats, jobs: Array) -> Floats:
            out = np.zeros((len(jobs), columns))
            for job, values in zip(jobs.tolist(), out, strict=True):
                row, share = divmod(job, count)
                tree_shapley(
                    self._lanes(X[row : row + 1]).ravel(),
                    *(self.nodes, self.values, shares[share]),
                    *(self._lane_columns, lane_starts, mask_of, masks),
                    *(len(reference), weights, values),
                )
            return out

        def explain_all(X: Floats) -> Floats:
            parts = across_cores(partial(explain, X), np.arange(len(X) * count), least=2)
            return np.asarray(parts.reshape(len(X), count, columns).sum(axis=1))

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
