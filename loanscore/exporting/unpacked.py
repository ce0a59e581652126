"""A stored model as plain trees over the table's own values. Every export is made from this."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
from loanscore.scoring.tree_kernels import is_leaf, lane_of, left_child_of, rank_of
from loanscore.scoring.trees import Trees
from loanscore.values.numbers import BLANK_WORDS
from loanscore.values.spellings import usual_joinings

BEYOND = 1e31
"""This is past every accepted value. It stands for infinity, which few formats can write."""
_NO_CODE = -1
_BITS_IN_A_FLOAT = 64


class Threshold(NamedTuple):
    """A number, or a date's months before the loan, passes if it is at most `value`."""

    column: int
    value: float
    gap_passes: bool


class Among(NamedTuple):
    """A category passes if it has one of these codes. A gap's code is the field's `levels`."""

    column: int
    codes: tuple[int, ...]

    @property
    def listed_codes(self) -> tuple[int, ...]:
        """The codes, for a format that allows no empty list. No category has the stand-in."""
        return self.codes or (_NO_CODE,)


Test = Threshold | Among


class Split(NamedTuple):
    test: Test
    passed: "Split | float"
    failed: "Split | float"
    leaves: int
    """The number of leaves below it."""


Node = Split | float
"""A leaf is just its value."""


class Codebook(NamedTuple):
    """How a category's text, trimmed and in lower case, becomes its code."""

    codes: dict[str, int]
    unknown: int
    gap: int


@dataclass(frozen=True)
class Unpacked:
    decider: Decider
    trees: list[Node]
    """The leaves that an application reaches add up to the model's raw output."""
    tests: list[Test]
    """The distinct tests in all of the trees."""

    @property
    def title(self) -> str:
        return f"{self.decider.name} of version {self.decider.version.name}"

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.decider.version.schema.fields

    @cached_property
    def columns(self) -> list[int]:
        """The positions of the fields that any tree tests."""
        return sorted({test.column for test in self.tests})

    @property
    def loan_date(self) -> str:
        return self.decider.version.schema.loan_date or ""

    @cached_property
    def inputs(self) -> list[Field]:
        """The fields that an export reads. If any date is tested, the loan's date is needed too."""
        tests_a_date = any(isinstance(self.fields[column], DateField) for column in self.columns)
        return [
            field
            for column, field in enumerate(self.fields)
            if column in self.columns or (tests_a_date and field.name == self.loan_date)
        ]

    def thresholds(self, column: int) -> list[float]:
        """The distinct values with which a column is compared, in ascending order."""
        own_tests = (test for test in self.tests if test.column == column)
        return sorted({test.value for test in own_tests if isinstance(test, Threshold)})


def leaves_of(node: Node) -> int:
    return node.leaves if isinstance(node, Split) else 1


def codebook(field: CategoryField) -> Codebook:
    """List a category's usual spellings, each with the code that the service's parser gives it."""
    gap = field.levels
    # An unknown category is scored with the rare ones, or as a gap if there are none.
    unknown = len(field.categories) if field.rare else gap
    codes: dict[str, int] = {}
    for spelling in _usual_spellings(field):
        parsed = field.parse(spelling)
        if parsed == NEW_CATEGORY:
            continue
        code = gap if math.isnan(parsed) else int(parsed)
        if code != unknown:
            codes.setdefault(spelling.strip().lower(), code)
    return Codebook(codes=codes, unknown=unknown, gap=gap)


def _usual_spellings(field: CategoryField) -> list[str]:
    spellings = [*field.categories, *field.rare]
    spellings += [category_key(label) for label in spellings]
    if field.yes_or_no:
        spellings += YES + NO
    spellings += [joined for label in spellings for joined in usual_joinings(category_key(label))]
    # A column of codes such as 02 is often loaded as numbers.
    spellings += [f"{label}.0" for label in spellings if label.lstrip("-").isdecimal()]
    return spellings + sorted(BLANK_WORDS)


class _Part(NamedTuple):
    """Some compiled trees, and their weight in the model's raw output."""

    trees: Trees
    weight: float


def unpack(decider: Decider, form: str, most_nodes: int) -> Unpacked:
    """Turn a decider's model into plain trees, or say why the format `form` cannot hold it."""
    parts = list(_parts(decider.model.scorer, weight=1.0, name=decider.name, form=form))
    nodes = sum(len(part.trees.nodes) for part in parts)
    if nodes > most_nodes:
        raise LimitExceeded(
            f"{decider.name} has {nodes:,} nodes, and {form} can hold {most_nodes:,}. Choose a "
            "smaller model with --model, or another --format."
        )
    trees: list[Node] = []
    tests: list[Test] = []
    for part in parts:
        reader = _TreeReader(decider, part)
        trees += reader.plain_trees()
        tests += reader.tests_met()
    if not tests:
        raise InvalidSetting(
            f"{decider.name} gives everyone one score. There is nothing to export."
        )
    return Unpacked(decider, trees, tests=list(dict.fromkeys(tests)))


def _parts(scorer: Scorer, *, weight: float, name: str, form: str) -> Iterator[_Part]:
    if isinstance(scorer, Trees):
        yield _Part(scorer, weight)
    elif isinstance(scorer, WeightedSum):
        for part, share in zip(scorer.parts, scorer.weights, strict=True):
            yield from _parts(part, weight=weight * share, name=name, form=form)
    else:
        raise InvalidSetting(
            f"{name} looks up past borrowers, which {form} cannot hold. Choose scorecard, boosted, "
            "blend or forest with --model."
        )


class _TreeReader:
    """Reads compiled trees, whose nodes and lanes are described in `scoring/tree_kernels.py`.

    Those trees see *features*: the inputs after the model's encoding has filled and scaled them.
    The tests that are made here take that encoding in, and so apply to the inputs themselves.
    """

    def __init__(self, decider: Decider, part: _Part) -> None:
        trees = part.trees
        encoding = decider.model.encoding
        self._trees = trees
        self._weight = part.weight
        self._encoding = encoding
        self._fields = decider.version.schema.fields
        self._first_lane_of_sets = 2 * len(encoding.columns)

        feature_of_cut = np.arange(len(encoding.columns)).repeat(np.diff(trees.starts))
        self._thresholds = _largest_passing(
            trees.cuts, encoding.centres[feature_of_cut], encoding.scales[feature_of_cut]
        )
        self._lanes = lane_of(trees.nodes).tolist()
        self._ranks = rank_of(trees.nodes).tolist()
        self._left_children = left_child_of(trees.nodes).tolist()
        self._leaf_values = trees.values.tolist()
        self._is_leaf = is_leaf(trees.nodes).tolist()
        self._tests: dict[tuple[int, int], Test] = {}

    def plain_trees(self) -> list[Node]:
        return [self._plain(root) for root in self._trees.roots.tolist()]

    def tests_met(self) -> list[Test]:
        """The tests in the trees that have been read so far."""
        return list(self._tests.values())

    def _plain(self, node: int) -> Node:
        if self._is_leaf[node]:
            return float(self._weight * self._leaf_values[node])
        left = self._left_children[node]
        passed = self._plain(left)
        failed = self._plain(left + 1)
        test = self._test(self._lanes[node], self._ranks[node])
        return Split(test, passed, failed, leaves=leaves_of(passed) + leaves_of(failed))

    def _test(self, lane: int, rank: int) -> Test:
        if (lane, rank) not in self._tests:
            if lane < self._first_lane_of_sets:
                self._tests[lane, rank] = self._test_of_cut(lane, rank)
            else:
                self._tests[lane, rank] = self._test_of_set(lane)
        return self._tests[lane, rank]

    def _test_of_cut(self, lane: int, rank: int) -> Test:
        feature, gap_is_above = divmod(lane, 2)
        column = int(self._encoding.columns[feature])
        fill = float(self._encoding.fills[feature])
        threshold = float(self._thresholds[self._trees.starts[feature] + rank])
        gap_passes = not gap_is_above if math.isnan(fill) else fill <= threshold

        field = self._fields[column]
        if not isinstance(field, CategoryField):
            return Threshold(column, threshold, gap_passes)
        codes = [code for code in range(field.levels) if code <= threshold]
        if gap_passes:
            codes.append(field.levels)
        return Among(column, tuple(codes))

    def _test_of_set(self, lane: int) -> Among:
        compiled_set = self._trees.sets[lane - self._first_lane_of_sets]
        feature, gap_goes_right, *code_goes_right = compiled_set.tolist()
        column = int(self._encoding.columns[feature])
        fill = float(self._encoding.fills[feature])
        field = self._fields[column]
        assert isinstance(field, CategoryField), "Only categories are split by sets."

        def passes(code: int) -> bool:
            # The set's last entry stands for all higher codes too.
            return not code_goes_right[min(code, len(code_goes_right) - 1)]

        codes = [code for code in range(field.levels) if passes(code)]
        gap_passes = not gap_goes_right if math.isnan(fill) else passes(int(fill))
        if gap_passes:
            codes.append(field.levels)
        return Among(column, tuple(codes))


def _largest_passing(cuts: Floats, centres: Floats, scales: Floats) -> Floats:
    """For each cut, the largest x for which `(x - centre) / scale <= cut`, as floats round it.

    Floats are in the same order as their bits, read as integers. So a search that halves a range
    of those integers ends at exactly the right float.
    """
    bits_of_beyond = np.full(len(cuts), BEYOND).view(np.int64)
    low = -bits_of_beyond
    high = bits_of_beyond + 1
    for _ in range(_BITS_IN_A_FLOAT):
        # This is (low + high) // 2, in a form that cannot overflow.
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        passes = (_float_of_bits(middle) - centres) / scales <= cuts
        low = np.where(passes, middle, low)
        high = np.where(passes, high, middle)
    return _float_of_bits(low)


def _float_of_bits(signed_bits: Array) -> Floats:
    """The floats whose sizes have these bits, and whose signs are those of the integers."""
    sizes = np.abs(signed_bits).view(np.float64)
    return np.asarray(np.copysign(sizes, signed_bits))
