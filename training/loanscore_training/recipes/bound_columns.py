"""The columns that boosted trees are grown on, such that gaps and codes stand outside directions.

LightGBM binds a whole column to a direction, with its codes and gaps. So a directed input that has
any of those gets a second, free column, its *marker*, which says only which of them a row has.
Afterwards each cut of a marker is turned into a cut of the input itself, so that the trees take a
schema's rows as any others do.
"""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.tree import Tree


class BoundColumns:
    """The scored inputs, followed by their markers. Without `bound`, no input has a direction."""

    def __init__(self, loans: Loans, *, bound: bool) -> None:
        self._input_count = len(loans.columns)
        input_directions = loans.directions if bound else [0] * self._input_count

        self.categorical: list[int] = []
        """The columns that LightGBM may split into any two sets of categories."""
        self._borders: dict[int, Floats] = {}
        """For each column that has a marker, the highest value at each of the marker's levels."""
        for column, direction in enumerate(input_directions):
            field = loans.schema.fields[loans.columns[column]]
            if direction:
                borders = special_borders(field)
                if len(borders) or field.seen.gaps:
                    self._borders[column] = np.append(borders, np.inf)
            elif isinstance(field, CategoryField):
                self.categorical.append(column)

        marker_directions = [0] * len(self._borders)
        self.directions = input_directions + marker_directions

    def of(self, loans: Loans) -> Floats:
        """Give the loans' rows in these columns."""
        X = loans.scored
        if not self._borders:
            return X
        # A gap sorts after every border, so it has the marker's highest level.
        markers = [borders.searchsorted(X[:, column]) for column, borders in self._borders.items()]
        return np.column_stack([X, *markers])

    def on_inputs(self, tree: Tree) -> Tree:
        """Turn a tree's cuts of markers into cuts of their inputs."""
        columns = tree.column.copy()
        thresholds = tree.threshold.copy()
        gap_left = tree.gap_left.copy()
        for marker, (column, borders) in enumerate(self._borders.items(), start=self._input_count):
            nodes = tree.splits_on(marker)
            last_level_on_left = tree.threshold[nodes].astype(int)
            columns[nodes] = column
            thresholds[nodes] = borders[last_level_on_left]
            gap_left[nodes] = False
        return replace(tree, column=columns, threshold=thresholds, gap_left=gap_left)


def special_borders(field: Field) -> Floats:
    """Find the cuts that set apart each code, or each category outside the field's order.

    A value that is at most a cut lies on its lower side.
    """
    if isinstance(field, CategoryField):
        unordered_codes = np.arange(field.ordered, field.levels, dtype=np.float64)
        return unordered_codes - 0.5
    # A code that lies below the ordinary values needs a cut above it, and any other a cut below it.
    codes = special_codes(field)
    just_below = np.nextafter(codes, -np.inf)
    return np.sort(np.where(codes < field.seen.low, codes, just_below))


def special_codes(field: Field) -> Floats:
    """List a number's values that are no amounts, such as a bureau's -9."""
    return np.array(field.reading.codes if isinstance(field, NumberField) else ())
