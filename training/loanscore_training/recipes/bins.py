"""The bins of one input of a scorecard: which bin a value is in, and how each bin is written."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore_training.recipes.bound_columns import special_borders
from loanscore_training.recipes.tree import NO_CHILD, Tree

# These are the columns of the array that `Bins.outcomes` gives.
GOOD = 0
BAD = 1


class _Node(NamedTuple):
    left: int
    right: int
    threshold: float
    value: float


@dataclass(frozen=True)
class Bins:
    """There is one more bin for values than there are edges, and last comes a bin for gaps."""

    field: Field
    edges: Floats
    """For a number or a date, bin b holds the values above the edge before, up to `edges[b]`."""
    bin_of_code: Array | None = None
    """For a category, this says which bin each code is in."""

    @property
    def gap_bin(self) -> int:
        return len(self.edges) + 1

    @property
    def count(self) -> int:
        return self.gap_bin + 1

    def of(self, values: Floats) -> Array:
        """Find the bin of each value."""
        without_gaps = np.nan_to_num(values)
        if self.bin_of_code is None:
            bins = np.searchsorted(self.edges, without_gaps)
        else:
            bins = self.bin_of_code[without_gaps.astype(int)]
        return np.where(np.isnan(values), self.gap_bin, bins)

    def outcomes(self, values: Floats, y: Array, weight: Floats | None) -> Array:
        """Count the GOOD and the BAD loans in each bin, in the shape (bins, 2)."""
        cell_of_loan = 2 * self.of(values) + y
        return np.bincount(cell_of_loan, weights=weight, minlength=2 * self.count).reshape(-1, 2)

    @property
    def declared(self) -> list[float] | list[list[str]]:
        """These bins as a lender would declare them under `[fields]`."""
        if isinstance(self.field, CategoryField):
            return self._categories_by_bin(self.field)
        return self._ordinary_edges()

    def labels(self) -> list[str]:
        """Describe each bin as the printed card does."""
        if isinstance(self.field, CategoryField):
            labels = [", ".join(categories) for categories in self._categories_by_bin(self.field)]
        else:
            codes = self._code_labels_by_bin()
            ranges = iter(self._range_labels())
            labels = [codes.get(number) or next(ranges) for number in range(self.gap_bin)]
        return [*labels, "(empty)"]

    def _categories_by_bin(self, field: CategoryField) -> list[list[str]]:
        by_bin = []
        for number in range(self.gap_bin):
            codes = np.flatnonzero(self.bin_of_code == number).tolist()
            by_bin.append([field.code_label(code) for code in codes])
        return by_bin

    def _ordinary_edges(self) -> list[float]:
        """List the edges, apart from those that only give a code a bin of its own."""
        edges: list[float] = np.setdiff1d(self.edges, special_borders(self.field)).tolist()
        return edges

    def _code_labels_by_bin(self) -> dict[int, str]:
        if not isinstance(self.field, NumberField):
            return {}
        codes = self.field.reading.codes
        bins = self.of(np.array(codes)).tolist()
        return dict(zip(bins, map(self.field.code_label, codes), strict=True))

    def _range_labels(self) -> list[str]:
        unit = " months" if isinstance(self.field, DateField) else ""
        edges = [f"{edge:,}".removesuffix(".0") + unit for edge in self._ordinary_edges()]
        if not edges:
            return ["any value"]
        between = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
        return [f"up to {edges[0]}", *between, f"over {edges[-1]}"]

    def tree(self, column: int, value_of_bin: Floats) -> Tree:
        """Make a tree that gives each row its bin's value.

        The root sends gaps to the right. On its left is a balanced search among the other bins.
        """
        root = 0
        nodes = {root: _Node(NO_CHILD, NO_CHILD, threshold=np.inf, value=0.0)}
        categories = {}

        def grow(first_bin: int, last_bin: int) -> int:
            """Add the nodes that choose among these bins, and return the place of the top one."""
            place = len(nodes)
            nodes[place] = _Node(NO_CHILD, NO_CHILD, threshold=0.0, value=value_of_bin[first_bin])
            if first_bin == last_bin:
                return place
            middle = (first_bin + last_bin) // 2
            left = grow(first_bin, middle)
            right = grow(middle + 1, last_bin)
            threshold = self.edges[middle]
            nodes[place] = nodes[place]._replace(left=left, right=right, threshold=threshold)
            if self.bin_of_code is not None:
                categories[place] = frozenset(np.flatnonzero(self.bin_of_code <= middle).tolist())
            return place

        for_values = grow(0, self.gap_bin - 1)
        for_gaps = grow(self.gap_bin, self.gap_bin)
        nodes[root] = nodes[root]._replace(left=for_values, right=for_gaps)
        return Tree(
            left=np.array([node.left for node in nodes.values()]),
            right=np.array([node.right for node in nodes.values()]),
            column=np.full(len(nodes), column),
            threshold=np.array([node.threshold for node in nodes.values()]),
            gap_left=np.zeros(len(nodes), bool),
            value=np.array([node.value for node in nodes.values()]),
            categories=categories,
        )
