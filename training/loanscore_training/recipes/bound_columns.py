"""The columns that boosted trees are grown on, such that gaps and codes stand outside directions.

LightGBM binds a whole column, with its codes and gaps. So a directed input that has any gets a
second, free column, which says only which of them a row has. Afterwards each cut of that column is
turned into a cut of the input itself, and the trees take a schema's rows like any others.
"""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.compiling import Tree


class BoundColumns:
    def __init__(self, loans: Loans, *, bound: bool) -> None:
        fields = [loans.schema.fields[at] for at in loans.columns]
        signs = [field.direction * bound for field in fields]
        self.categorical = [
            at for at, f in enumerate(fields) if f.kind == "category" and not signs[at]
        ]
        self._borders = {
            at: borders
            for at, field in enumerate(fields)
            if signs[at] and (len(borders := _borders(field)) > 1 or field.seen.gaps)
        }
        self.directions = signs + [0] * len(self._borders)

    def of(self, loans: Loans) -> Floats:
        """A gap sorts after every border, and so has the highest level."""
        X = loans.scored
        levels = [np.searchsorted(borders, X[:, at]) for at, borders in self._borders.items()]
        return np.column_stack([X, *levels]) if levels else X

    def on_inputs(self, tree: Tree) -> Tree:
        first = len(self.directions) - len(self._borders)
        column, threshold, gap_left = (
            tree.column.copy(),
            tree.threshold.copy(),
            tree.gap_left.copy(),
        )
        for extra, (at, borders) in enumerate(self._borders.items(), first):
            nodes = (tree.left >= 0) & (tree.column == extra)
            column[nodes], gap_left[nodes] = at, False
            threshold[nodes] = borders[tree.threshold[nodes].astype(int)]
        return replace(tree, column=column, threshold=threshold, gap_left=gap_left)


def special_borders(field: Field) -> Floats:
    """Upper bounds that set each code, or category outside the order, apart from all else."""
    if isinstance(field, CategoryField):
        return np.arange(field.ordered, field.levels, dtype=np.float64) - 0.5
    codes = np.array(field.reading.codes if isinstance(field, NumberField) else ())
    return np.sort(np.where(codes < field.seen.low, codes, np.nextafter(codes, -np.inf)))


def _borders(field: Field) -> Floats:
    return np.append(special_borders(field), np.inf)
