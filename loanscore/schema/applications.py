"""Applications once they are parsed. From here on, it does not matter how they were sent."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.carried_records import CarriedList
from loanscore.schema.identifiers import Identifier
from loanscore.schema.json_columns import JsonColumns
from loanscore.schema.records import Records

Inputs = dict[str, Any]
"""One application's values as they were sent, under the schema's names."""
NO_LISTS: Mapping[str, Any] = MappingProxyType({})


class Application(NamedTuple):
    row: list[float]
    id: Identifier
    inputs: Inputs
    lists: Mapping[str, CarriedList | None] = NO_LISTS


class Applications(NamedTuple):
    X: Floats
    """The parsed values, in the shape (rows, inputs)."""
    ids: list[Identifier] | pa.Array
    inputs: list[Inputs] | JsonColumns | pa.Table
    errors: dict[int, str]
    """The error of each row that has one. Such a row has gaps, and must not be given a decision."""
    ambiguous: int | None = None
    """A row whose error is shared by much of a column, and which an option would settle."""
    lists: Mapping[str, Records] = NO_LISTS

    def pick(self, rows: list[int]) -> "Applications":
        """Take some of the rows."""
        positions = np.array(rows, int)
        errors = {new: self.errors[old] for new, old in enumerate(rows) if old in self.errors}
        return Applications(
            X=self.X[positions],
            ids=_taken(self.ids, positions),
            inputs=_taken(self.inputs, positions),
            errors=errors,
            lists={name: records.take(positions) for name, records in self.lists.items()},
        )

    def sent(self, name: str, rows: Array) -> list[Any]:
        """One field's values in these rows, as they were sent. A derived input's are None."""
        if isinstance(self.inputs, pa.Table):
            if name not in self.inputs.column_names:
                return [None] * len(rows)
            values: list[Any] = self.inputs[name].take(rows).to_pylist()
            return values
        if isinstance(self.inputs, JsonColumns):
            return self.inputs.values(name, rows.tolist())
        return [self.inputs[row].get(name) for row in rows.tolist()]

    @property
    def failed(self) -> Bools:
        """Whether each row has an error."""
        failed = np.zeros(len(self.X), dtype=bool)
        failed[list(self.errors)] = True
        return failed


def _taken(values: Any, positions: Array) -> Any:
    """Some rows of an Arrow array or table. Of anything else, it gives a list of some items."""
    if isinstance(values, list | JsonColumns):
        return [values[position] for position in positions.tolist()]
    return values.take(positions)
