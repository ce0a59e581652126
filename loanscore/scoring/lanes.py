"""The lanes of a sum of trees, as its explainers need them. `tree_kernels` says what lanes are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.scoring.tree_kernels import SET_COLUMN, fill_lanes


@dataclass(frozen=True, eq=False)
class Lanes:
    cuts: Floats
    starts: Array
    sets: Array

    def of(self, X: Floats) -> Array:
        """Turn rows into lanes, of shape (lanes, rows)."""
        lanes = np.zeros((len(self.columns), len(X)), dtype=np.uint64)
        fill_lanes(X, self.cuts, self.starts, self.sets, lanes)
        return lanes

    @cached_property
    def columns(self) -> Array:
        """The column that each lane is made from."""
        column_count = len(self.starts) - 1
        of_rank_lanes = np.arange(column_count).repeat(2)
        of_set_lanes = self.sets[:, SET_COLUMN]
        return np.concatenate([of_rank_lanes, of_set_lanes]).astype(np.uint32)

    @property
    def rank_counts(self) -> Array:
        """How many different ranks the nodes can have in each lane."""
        of_rank_lanes = np.diff(self.starts).repeat(2)
        of_set_lanes = np.ones(len(self.sets), np.int64)
        return np.concatenate([of_rank_lanes, of_set_lanes])
