"""Forests, boosted trees and scorecards, which are all scored as sums of trees."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Bools, Floats, across_cores, bound, freeze
from loanscore.scoring.lanes import Lanes
from loanscore.scoring.leaf_tables import TableExplainer
from loanscore.scoring.scorer import Explainer
from loanscore.scoring.tabulating import tabulate, trees_to_tabulate
from loanscore.scoring.tree_kernels import is_leaf, left_child_of, sum_trees
from loanscore.scoring.tree_shapley import REFERENCE_ROWS, WalkingExplainer, coalition_weights

_FLOAT64 = np.dtype(np.float64)
_LEAST_ROWS_FOR_A_CORE = 2048


@dataclass(frozen=True, eq=False)
class Trees:
    """A scorer whose raw output is the sum of one leaf from each tree.

    That sum is a probability or log-odds, according to what the leaves hold. `tree_kernels`
    describes the arrays.
    """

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

    def __getstate__(self) -> dict[str, Array]:
        """Pickle only the arrays. The cached properties hold a compiled kernel."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def raw(self, X: Floats) -> Floats:
        X = np.ascontiguousarray(X, _FLOAT64)
        if len(X) < _LEAST_ROWS_FOR_A_CORE:
            return self._sum_leaves(X)
        return across_cores(self._sum_leaves, X, least=_LEAST_ROWS_FOR_A_CORE)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The sum of each tree's lowest leaf, and the sum of each tree's highest."""
        lowest = np.full(len(self.roots), np.inf)
        highest = np.full(len(self.roots), -np.inf)
        # All the trees are gone through together, a level at a time.
        places = self.roots.astype(np.int64)
        tree_of_place = np.arange(len(places))
        while len(places):
            at_leaf = is_leaf(self.nodes[places])
            np.minimum.at(lowest, tree_of_place[at_leaf], self.values[places[at_leaf]])
            np.maximum.at(highest, tree_of_place[at_leaf], self.values[places[at_leaf]])
            left_children = left_child_of(self.nodes[places[~at_leaf]]).astype(np.int64)
            places = np.concatenate([left_children, left_children + 1])
            tree_of_place = np.tile(tree_of_place[~at_leaf], 2)
        return float(lowest.sum()), float(highest.sum())

    @cached_property
    def quick(self) -> bool:
        return bool(self._can_be_tabulated.all())

    def explainer(self, reference: Floats, *, often: bool = False) -> Explainer:
        """Prepare to look trees up in tables where those pay and fit, and to walk the others."""
        weights = coalition_weights(depth=int(self.depths.max()))
        is_tabulated = self._can_be_tabulated if often else np.zeros(len(self.roots), bool)

        parts: list[Explainer] = []
        if is_tabulated.any():
            tables = tabulate(
                nodes=self.nodes,
                values=self.values,
                roots=self.roots,
                is_tabulated=is_tabulated,
                lanes=self._lanes,
                reference=reference,
                weights=weights,
            )
            parts.append(TableExplainer(tables, self._lanes))
        if not is_tabulated.all():
            walking = WalkingExplainer(
                nodes=self.nodes,
                values=self.values,
                roots=self.roots,
                is_walked=~is_tabulated,
                lanes=self._lanes,
                reference=reference,
                weights=weights,
            )
            parts.append(walking)

        def explain(X: Floats) -> Floats:
            sums_over_reference_rows = sum(part(X) for part in parts)
            return np.asarray(sums_over_reference_rows / len(reference))

        return explain

    @cached_property
    def _sum_leaves(self) -> Callable[[Floats], Floats]:
        return bound(
            sum_trees,
            self.cuts,
            self.starts,
            self.sets,
            self.nodes,
            self.values,
            self.roots,
            self.depths,
        )

    @cached_property
    def _lanes(self) -> Lanes:
        return Lanes(self.cuts, self.starts, self.sets)

    @cached_property
    def _can_be_tabulated(self) -> Bools:
        return trees_to_tabulate(self.nodes, self.roots, self._lanes)
