"""Rank the factors that cost an application points, and find what is true of their values.

A factor's cost is the sum of its inputs' losses. A gain in one input never hides a loss in another.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.deciding.explanations import Explanations
from loanscore.deciding.phrasebook import NOTHING, Phrasebook
from loanscore.deciding.value_kinds import Kind, ValueKinds
from loanscore.scoring.model import Model
from loanscore.strategy.strategy import Strategy
from loanscore.version.assessment import Assessment
from loanscore.version.version import Version

MOST_REASONS = 4
ROUNDING = 1e-9
_ROUNDING_OF_RAW = 1e-12
_MOST_CELLS = 1 << 22
"""The size of the altered copies of applications that are held at one time."""


class Trifles(NamedTuple):
    """A cost is a trifle if it is under `share` of the largest, kept within `least` and `most`."""

    share: float
    least: float
    most: float


_NO_TRIFLES = Trifles(0.0, 0.0, 0.0)


class Ranking(NamedTuple):
    """Each application's factors, the most harmful first. An unused place has NOTHING."""

    columns: Array
    """The inputs that lost points, the worst first, in the shape (rows, places, inputs)."""
    kinds: Array
    """The `Kind` of the worst input's value, in the shape (rows, places)."""


class Factors:
    def __init__(
        self,
        version: Version,
        model: Model,
        strategy: Strategy,
        explanations: Explanations,
        phrasebook: Phrasebook,
    ) -> None:
        self._schema = version.schema
        self._model = model
        self._strategy = strategy
        self._explanations = explanations
        self._factor_of = phrasebook.factor_of
        self.width = _most_inputs_in_a_factor(phrasebook.factor_of)
        # On the usual scale, under 2 points is always a trifle, and 5 or more never is.
        doubling = version.scale.doubling
        self.trifles = Trifles(share=0.1, least=doubling / 10, most=doubling / 4)

    @cached_property
    def kinds(self) -> ValueKinds:
        return ValueKinds(self._schema, self._explanations.approved_applicants())

    def principal(
        self, assessment: Assessment, points: Floats | None = None, *, places: int = MOST_REASONS
    ) -> Ranking:
        """The costliest factors that are no trifles. `points` are worked out unless they are given.

        An application that fails the cutoff has at least one.
        """
        if points is None:
            points = self._explanations.points(assessment)
        ranking = self._ranked(assessment, -points, self.trifles, places)

        # Under a strict cutoff, an applicant can match the typical borrower and yet be declined.
        is_too_risky = self._strategy.too_risky(assessment.probability)
        is_unexplained = is_too_risky & (ranking.kinds[:, 0] == NOTHING)
        if is_unexplained.any():
            rows = np.flatnonzero(is_unexplained)
            ranking.columns[rows], ranking.kinds[rows] = self._against_the_approved(
                assessment.take(rows), places
            )
        return ranking

    def finds_only_trifles(self, assessment: Assessment, points: Floats) -> Bools:
        """Whether no factor of each application costs more than a trifle."""
        ranking = self._ranked(assessment, -points, self.trifles, MOST_REASONS)
        return np.asarray(ranking.kinds[:, 0] == NOTHING)

    def first(self, assessment: Assessment, losses: Floats) -> Array:
        """The number of each application's costliest factor, by any measure of its losses."""
        ranking = self._ranked(assessment, losses, _NO_TRIFLES, places=1)
        factors = self._factor_of[ranking.columns[:, 0, 0], ranking.kinds[:, 0]]
        return np.where(ranking.kinds[:, 0] == NOTHING, NOTHING, factors)

    def every(self, assessment: Assessment, points: Floats) -> Ranking:
        """All the factors that the model scores, also those that cost nothing."""
        losses = np.maximum(-points, 2 * ROUNDING)
        return self._ranked(assessment, self._if_scored(losses), _NO_TRIFLES, losses.shape[1])

    def true_kinds(self, X: Floats, raw: Floats, column: int) -> Array:
        """The `Kind` that a reason would give to each row's value of one input."""
        kinds = self.kinds.of(X)
        is_untried = np.zeros(X.shape, np.bool_)
        is_untried[:, column] = True
        every_row = np.full((len(X), 1, 1), column, np.int32)
        self._try_the_median(X, raw, every_row, kinds, is_untried)
        return kinds[:, column]

    def _against_the_approved(self, assessment: Assessment, places: int) -> Ranking:
        """Rank by how each input compares with borrowers who would pass."""
        losses = -self._explanations.points_against_the_approved(assessment)
        # If no input is worse than theirs either, the one that helped least is all there is to say.
        rows = np.arange(len(losses))
        scored = self._model.encoding.columns
        worst = scored[losses[:, scored].argmax(axis=1)]
        losses[rows, worst] = np.maximum(losses[rows, worst], self.trifles.least)
        return self._ranked(assessment, losses, self.trifles, places)

    def _if_scored(self, losses: Floats) -> Floats:
        is_scored = np.zeros(losses.shape[1], np.bool_)
        is_scored[self._model.encoding.columns] = True
        if self._schema.loan_date:
            is_scored[self._schema.names.index(self._schema.loan_date)] = False
        return np.where(is_scored, losses, 0.0)

    def _ranked(
        self, assessment: Assessment, losses: Floats, trifles: Trifles, places: int
    ) -> Ranking:
        """Rank the factors, and try only those values as high or low that the ranking names.

        A value that proves to be neither gets another sentence, and so may leave its factor. The
        factors are then ranked again.
        """
        kinds = self.kinds.of(assessment.X)
        is_untried = np.ones(kinds.shape, np.bool_)
        while True:
            ranking = Ranking(*_rank(losses, kinds, self._factor_of, *trifles, places, self.width))
            any_changed = self._try_the_median(
                assessment.X, assessment.raw, ranking.columns, kinds, is_untried
            )
            if not any_changed:
                return ranking

    def _try_the_median(
        self, X: Floats, raw: Floats, named: Array, kinds: Array, is_untried: Bools
    ) -> bool:
        """Turn each named high or low value into a plain one, if the median would not have helped.

        This changes `kinds` and `is_untried`, and says whether any kind was changed.
        """
        any_changed = False
        next_row = 0
        while next_row < len(X):
            copies, rows, columns, next_row = _at_the_median(
                X, named, kinds, is_untried, self.kinds.medians, next_row
            )
            if len(copies):
                is_no_safer = self._model.raw(copies) >= raw[rows] - _ROUNDING_OF_RAW
                if is_no_safer.any():
                    kinds[rows[is_no_safer], columns[is_no_safer]] = Kind.VALUE
                    any_changed = True
        return any_changed


def _most_inputs_in_a_factor(factor_of: Array) -> int:
    each_inputs_factors = [np.unique(own[own != NOTHING]) for own in factor_of]
    return int(np.bincount(np.concatenate(each_inputs_factors)).max())


@kernel
def _rank(
    losses: Floats,
    kinds: Array,
    factor_of: Array,
    trifling_share: float,
    least_cost: float,
    most_trifle: float,
    places: int,
    width: int,
) -> tuple[Array, Array]:
    """The members of `Ranking`. `losses` and `kinds` have the shape (rows, inputs).

    Of two equal costs or losses, the one of the earlier input ranks first.
    """
    row_count, input_count = losses.shape
    columns = np.full((row_count, places, width), NOTHING, np.int32)
    worst_kinds = np.full((row_count, places), NOTHING, np.int32)
    cost_of_factor = np.zeros(factor_of.max() + 1)
    # This has the factor of each input that lost points and is not ranked yet, or else NOTHING.
    waiting = np.empty(input_count, np.int32)
    for row in range(row_count):
        for column in range(input_count):
            has_lost = losses[row, column] > ROUNDING
            waiting[column] = factor_of[column, kinds[row, column]] if has_lost else NOTHING
            if has_lost:
                cost_of_factor[waiting[column]] = 0.0
        for column in range(input_count):
            if waiting[column] != NOTHING:
                cost_of_factor[waiting[column]] += losses[row, column]

        trifle = least_cost
        for place in range(places):
            costliest = NOTHING
            for factor in waiting:
                if factor == NOTHING:
                    continue
                if costliest == NOTHING or cost_of_factor[factor] > cost_of_factor[costliest]:
                    costliest = int(factor)
            if costliest == NOTHING or cost_of_factor[costliest] < trifle:
                break
            if place == 0:
                share_of_largest = trifling_share * cost_of_factor[costliest]
                trifle = min(max(share_of_largest, least_cost), most_trifle)

            for position in range(width):
                worst = NOTHING
                for column in range(input_count):
                    if waiting[column] != costliest:
                        continue
                    if worst == NOTHING or losses[row, column] > losses[row, worst]:
                        worst = column
                if worst == NOTHING:
                    break
                columns[row, place, position] = worst
                waiting[worst] = NOTHING
            worst_kinds[row, place] = kinds[row, columns[row, place, 0]]
    return columns, worst_kinds


@kernel
def _at_the_median(
    X: Floats, named: Array, kinds: Array, is_untried: Bools, medians: Floats, first_row: int
) -> tuple[Floats, Array, Array, int]:
    """Copies of the rows from `first_row` on, each with one high or low value put at its median.

    It takes the untried values of the inputs that `named` has, which is shaped like a ranking's
    columns, and marks them as tried. It also returns each copy's row and column, and the first
    row that was not reached.
    """
    most_for_a_row = named.shape[1] * named.shape[2]
    most_copies = min(_MOST_CELLS // X.shape[1], (len(X) - first_row) * most_for_a_row)
    rows = np.empty(most_copies + most_for_a_row, np.int64)
    columns = np.empty_like(rows)
    count = 0
    row = first_row
    while row < len(X) and count <= most_copies:
        for column in named[row].ravel():
            if column == NOTHING or not is_untried[row, column]:
                continue
            is_untried[row, column] = False
            if kinds[row, column] == Kind.HIGH.value or kinds[row, column] == Kind.LOW.value:
                rows[count] = row
                columns[count] = column
                count += 1
        row += 1

    copies = np.empty((count, X.shape[1]))
    for copy in range(count):
        copies[copy] = X[rows[copy]]
        copies[copy, columns[copy]] = medians[columns[copy]]
    return copies, rows[:count], columns[:count], row
