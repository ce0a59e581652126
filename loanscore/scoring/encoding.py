"""Fitted fills, scales and selection, held as data and applied by one kernel."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats, freeze, kernel


@dataclass(frozen=True, eq=False)
class Encoding:
    """Takes `columns` from a schema's row, fills their gaps and standardises them."""

    columns: Array
    fills: Floats
    """NaN leaves a gap as it is."""
    centres: Floats
    scales: Floats

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    @classmethod
    def unchanged(cls, columns: Array) -> "Encoding":
        size = len(columns)
        return cls(
            np.array(columns, np.int64), np.full(size, np.nan), np.zeros(size), np.ones(size)
        )

    def select(self, kept: Array) -> "Encoding":
        return Encoding(*(array[kept] for array in vars(self).values()))

    def apply(self, X: Floats) -> Floats:
        return _encode(X, self.columns, self.fills, self.centres, self.scales)


@kernel
def _encode(X: Floats, columns: Array, fills: Floats, centres: Floats, scales: Floats) -> Floats:
    out = np.empty((len(X), len(columns)))
    for row in range(len(X)):
        for at, column in enumerate(columns):
            value = X[row, column]
            out[row, at] = ((value if value == value else fills[at]) - centres[at]) / scales[at]
    return out
