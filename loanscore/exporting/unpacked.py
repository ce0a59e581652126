"""A stored model as plain trees over the table's own values. Every export is made from this."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting, LimitExceeded
from loanscore.schema.fields import (
    NEW_CATEGORY,
    NO,
    YES,
    CategoryField,
    DateField,
    Field,
    category_key,
)
from loanscore.scoring.scorer import Scorer, WeightedSum
from loanscore.scoring.tree_kernels import LANE_MASK, LEFT_MASK, LEFT_SHIFT, RANK_SHIFT, TOP_RANK
from loanscore.scoring.trees import Trees
from loanscore.values.numbers import BLANK_WORDS
from loanscore.values.spellings import usual_joinings

BEYOND = 1e31
"""Past every value that is accepted. It stands for infinity, which few formats can write."""


class Threshold(NamedTuple):
    """A number, or a date's months before the loan, passes if it is at most `value`."""

    column: int
    value: float
    gap_passes: bool


class Among(NamedTuple):
    """A category passes if it has one of these codes. A gap's code is the field's `levels`."""

    column: int
    codes: tuple[int, ...]


Test = Threshold | Among


class Split(NamedTuple):
    test: Test
    passed: "Split | float"
    failed: "Split | float"
    leaves: int


Node = Split | float


class Codebook(NamedTuple):
    """How a category's text, trimmed and in lower case, becomes its code."""

    codes: dict[str, int]
    unknown: int
    gap: int


@dataclass(frozen=True)
class Unpacked:
    decider: Decider
    trees: list[Node]
    """Their leaves add up to the raw output."""
    tests: list[Test]

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.decider.version.schema.fields

    @cached_property
    def columns(self) -> list[int]:
        """Those that a tree tests."""
        return sorted({test.column for test in self.tests})

    @property
    def loan_date(self) -> str:
        return self.decider.version.schema.loan_date or ""

    @cached_property
    def inputs(self) -> list[Field]:
        """What an export reads: dates are counted back from the loan's own, so that too."""
        dated = any(isinstance(self.fields[at], DateField) for at in self.columns)
        return [
            field
            for at, field in enumerate(self.fields)
            if at in self.columns or (dated and field.name == self.loan_date)
        ]

    def thresholds(self, column: int) -> list[float]:
        own = (test for test in self.tests if test.column == column)
        return sorted({test.value for test in own if isinstance(test, Threshold)})


def leaves_of(node: Node) -> int:
    return node.leaves if isinstance(node, Split) else 1


def codebook(field: CategoryField) -> Codebook:
    """The service's own parser says what each spelling means."""
    unknown = len(field.categories) if field.rare else field.levels
    labels = [*field.categories, *field.rare]
    labels += [*map(category_key, labels), *(YES + NO) * field.yes_or_no]
    labels += [joined for label in labels for joined in usual_joinings(category_key(label))]
    # A column of codes such as 02 is often loaded as numbers.
    labels += [f"{label}.0" for label in labels if label.lstrip("-").isdecimal()]
    codes: dict[str, int] = {}
    for text in [*labels, *sorted(BLANK_WORDS)]:
        code = field.parse(text)
        code = field.levels if math.isnan(code) else unknown if code == NEW_CATEGORY else int(code)
        if code != unknown:
            codes.setdefault(text.strip().lower(), code)
    return Codebook(codes, unknown, field.levels)


def unpack(decider: Decider, form: str, most_nodes: int) -> Unpacked:
    parts = list(_parts(decider.model.scorer, 1.0, decider.name, form))
    if (size := sum(len(trees.nodes) for trees, _ in parts)) > most_nodes:
        raise LimitExceeded(
            f"{decider.name} has {size:,} nodes, and {form} can hold {most_nodes:,}. Choose a "
            "smaller model with --model, or another --format."
        )
    found: dict[Test, Test] = {}
    trees = [tree for part in parts for tree in _plain_trees(decider, *part, found)]
    if not found:
        raise InvalidSetting(
            f"{decider.name} gives everyone one score. There is nothing to export."
        )
    return Unpacked(decider, trees, list(found))


def _parts(scorer: Scorer, weight: float, name: str, form: str) -> Iterator[tuple[Trees, float]]:
    if isinstance(scorer, Trees):
        yield scorer, weight
    elif isinstance(scorer, WeightedSum):
        for part, share in zip(scorer.parts, scorer.weights, strict=True):
            yield from _parts(part, weight * share, name, form)
    else:
        raise InvalidSetting(
            f"{name} looks up past borrowers, which {form} cannot hold. Choose scorecard, boosted, "
            "blend or forest with --model."
        )


def _plain_trees(
    decider: Decider, trees: Trees, weight: float, found: dict[Test, Test]
) -> list[Node]:
    """See `tree_kernels` for the layout. The model's fills and scales go into the tests."""
    encoding, fields = decider.model.encoding, decider.version.schema.fields
    width = len(encoding.columns)
    owners = np.arange(width).repeat(np.diff(trees.starts))
    in_own_units = _largest_passing(trees.cuts, encoding.centres[owners], encoding.scales[owners])

    @cache
    def test_of(lane: int, rank: int) -> Test:
        at = lane // 2 if lane < 2 * width else int(trees.sets[lane - 2 * width, 0])
        column, fill = int(encoding.columns[at]), float(encoding.fills[at])
        field, test = fields[column], None
        if lane < 2 * width:
            value = float(in_own_units[trees.starts[at] + rank])
            test = Threshold(column, value, lane % 2 == 0 if math.isnan(fill) else fill <= value)
        if isinstance(field, CategoryField):
            codes = np.arange(field.levels)
            if test:
                passes = np.append(codes <= test.value, test.gap_passes)
            else:
                rightwards = trees.sets[lane - 2 * width]
                slots = np.append(codes, -1 if math.isnan(fill) else int(fill)) + 2
                passes = rightwards[np.minimum(slots, len(rightwards) - 1)] == 0
            among = Among(column, tuple(np.flatnonzero(passes).tolist()))
            return found.setdefault(among, among)
        assert test, "Only categories are split by sets."
        return found.setdefault(test, test)

    lanes, ranks = (trees.nodes & LANE_MASK).tolist(), (trees.nodes >> RANK_SHIFT).tolist()
    lefts, values = (trees.nodes >> LEFT_SHIFT & LEFT_MASK).tolist(), trees.values.tolist()
    leaf = int(TOP_RANK)

    def grow(at: int) -> Node:
        if ranks[at] == leaf:
            return float(weight * values[at])
        passed, failed = grow(lefts[at]), grow(lefts[at] + 1)
        test = test_of(lanes[at], ranks[at])
        return Split(test, passed, failed, leaves_of(passed) + leaves_of(failed))

    return list(map(grow, trees.roots.tolist()))


def _largest_passing(cuts: Floats, centres: Floats, scales: Floats) -> Floats:
    """The largest x with `(x - centre) / scale <= cut`, as floats round it. Found by halving."""

    def number(order: Array) -> Floats:
        return np.asarray(np.copysign(np.abs(order).view(np.float64), order))

    high = np.full(len(cuts), BEYOND).view(np.int64) + 1  # Floats are ordered as their bits are.
    low = 1 - high
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        passes = (number(middle) - centres) / scales <= cuts
        low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    return number(low)
