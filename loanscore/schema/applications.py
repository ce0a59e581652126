"""Applications once they are parsed. From here on, it does not matter how they were sent."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loanscore.arrays import Bools, Floats
from loanscore.schema.identifiers import Identifier

Inputs = dict[str, Any]
"""One application's values as they were sent, under the schema's names."""


class Application(NamedTuple):
    row: list[float]
    id: Identifier
    inputs: Inputs


class Applications(NamedTuple):
    X: Floats
    """Of shape (rows, inputs)."""
    ids: list[Identifier] | pa.Array
    inputs: list[Inputs] | pa.Table
    errors: dict[int, str]
    """By row. Such a row has gaps in `X`, and must not be given a decision."""
    ambiguous: int | None = None
    """A row whose error is shared by much of a column, and which an option would settle."""

    def pick(self, rows: list[int]) -> "Applications":
        """Some of those that came as JSON, and have no error."""
        return Applications(
            self.X[rows], [self.ids[r] for r in rows], [self.inputs[r] for r in rows], {}
        )

    @property
    def failed(self) -> Bools:
        failed = np.zeros(len(self.X), dtype=bool)
        failed[list(self.errors)] = True
        return failed
