"""One fitted tree, in the one form that the recipes use, whichever library fitted it."""

from dataclasses import dataclass, field, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats

NO_CHILD = -1


@dataclass(frozen=True, kw_only=True)
class Tree:
    """Each array has one entry for each node, and the root is first.

    At most splits, a row goes left if its value in `column` is at most `threshold`.
    """

    left: Array
    """The place of each node's left child. A leaf has NO_CHILD."""
    right: Array
    column: Array
    threshold: Floats
    gap_left: Bools
    """Whether a row that has a gap in the column goes left."""
    value: Floats
    """What each leaf adds to the raw output."""
    categories: dict[int, frozenset[int]] = field(default_factory=dict)
    """The codes that go left, for each node that splits by categories and not by its threshold."""

    def times(self, weight: float) -> "Tree":
        return replace(self, value=self.value * weight)

    @property
    def is_split(self) -> Bools:
        return np.asarray(self.left != NO_CHILD)

    def splits_on(self, column: int) -> Array:
        """Find the places of the nodes that split on this column."""
        return np.flatnonzero(self.is_split & (self.column == column))

    @property
    def threshold_splits(self) -> Array:
        """The places of the nodes that split by their thresholds."""
        uses_threshold = self.is_split
        uses_threshold[list(self.categories)] = False
        return np.flatnonzero(uses_threshold)

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        is_split = self.is_split
        depth = 0
        level = np.array([0])
        while True:
            splits = level[is_split[level]]
            if not len(splits):
                return depth
            level = np.concatenate([self.left[splits], self.right[splits]])
            depth += 1
