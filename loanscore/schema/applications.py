"""Applications once they are parsed. From here on, it does not matter how they were sent."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.identifiers import Identifier

Inputs = dict[str, Any]
"""One application's values as they were sent, under the schema's names."""


class Application(NamedTuple):
    row: list[float]
    id: Identifier
    inputs: Inputs


class Applications(NamedTuple):
    X: Floats
    """The parsed values, in the shape (rows, inputs)."""
    ids: list[Identifier] | pa.Array
    inputs: list[Inputs] | pa.Table
    errors: dict[int, str]
    """The error of each row that has one. Such a row has gaps, and must not be given a decision."""
    ambiguous: int | None = None
    """A row whose error is shared by much of a column, and which an option would settle."""

    def pick(self, rows: list[int]) -> "Applications":
        """Take some rows of applications that came as JSON and have no error."""
        return Applications(
            X=self.X[rows],
            ids=[self.ids[row] for row in rows],
            inputs=[self.inputs[row] for row in rows],
            errors={},
        )

    def sent(self, name: str, rows: Array) -> list[Any]:
        """One field's values in these rows, as they were sent."""
        if isinstance(self.inputs, pa.Table):
            values: list[Any] = self.inputs[name].take(rows).to_pylist()
            return values
        return [self.inputs[row].get(name) for row in rows.tolist()]

    @property
    def failed(self) -> Bools:
        """Whether each row has an error."""
        failed = np.zeros(len(self.X), dtype=bool)
        failed[list(self.errors)] = True
        return failed
