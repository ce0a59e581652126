"""The steps before a model: choose its columns, fill their gaps and standardise them."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array, Floats, freeze, kernel


@dataclass(frozen=True, eq=False)
class Encoding:
    """Turns a schema's rows into a model's. Each array has one entry for each model column."""

    columns: Array
    """The place of each column in the schema."""
    fills: Floats
    """The value that takes the place of a gap. NaN leaves the gap as it is."""
    centres: Floats
    scales: Floats

    def __post_init__(self) -> None:
        freeze(self.columns, self.fills, self.centres, self.scales)

    @classmethod
    def unchanged(cls, columns: Array) -> "Encoding":
        """Make an encoding that takes these columns, and leaves their values as they are."""
        return cls(
            columns=np.array(columns, np.int64),
            fills=np.full(len(columns), np.nan),
            centres=np.zeros(len(columns)),
            scales=np.ones(len(columns)),
        )

    def select(self, kept: Array) -> "Encoding":
        """Narrow the encoding to the `kept` ones among its own columns."""
        return Encoding(
            columns=self.columns[kept],
            fills=self.fills[kept],
            centres=self.centres[kept],
            scales=self.scales[kept],
        )

    def apply(self, X: Floats) -> Floats:
        return _encode(X, self.columns, self.fills, self.centres, self.scales)


@kernel
def _encode(X: Floats, columns: Array, fills: Floats, centres: Floats, scales: Floats) -> Floats:
    """Encode `X`, of shape (rows, the schema's inputs), into the shape (rows, len(columns))."""
    encoded = np.empty((len(X), len(columns)))
    for row in range(len(X)):
        for place, column in enumerate(columns):
            value = X[row, column]
            filled = fills[place] if np.isnan(value) else value
            encoded[row, place] = (filled - centres[place]) / scales[place]
    return encoded
