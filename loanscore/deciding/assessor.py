"""From parsed rows to probabilities and decisions, such that no approval rests on a gap.

Models learn what a gap meant among honest past borrowers. An applicant who leaves out a bad figure
is not one of those. So an approval is tried again with ordinary values in each gap, one gap at a
time, and with each known category in place of an unknown one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.deciding.rulebook import Checks, Rulebook
from loanscore.deciding.screen import (
    DECISIVE_GAP,
    DECISIVE_NEW,
    GAP,
    POOLED,
    Screen,
    Screened,
    Segment,
)
from loanscore.deciding.strategy import APPROVE, REFER, Strategy
from loanscore.schema.fields import CategoryField, Field
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model

_MOST_CELLS = 1 << 22
"""In the rows that are tried at one time."""


class Scores(NamedTuple):
    """What a model and a strategy make of some rows, as arrays."""

    X: Floats
    """As the model took them."""
    flags: Array
    raw: Floats
    log_odds: Floats
    probability: Floats
    decision: Array
    """Positions in DECISIONS."""
    checks: Checks | None = None
    """Unless the strategy is a bare cutoff."""

    def take(self, rows: Array) -> "Scores":
        X, flags, raw, log_odds, probability, decision = (array[rows] for array in self[:6])
        checks = self.checks.take(rows) if self.checks else None
        return Scores(X, flags, raw, log_odds, probability, decision, checks)


class Assessor:
    def __init__(self, schema: Schema, segments: Sequence[Segment], model: Model) -> None:
        self.screen, self._model = Screen(schema, segments), model
        self._inputs = len(schema.fields)
        scored = set(model.encoding.columns.tolist())
        tried = [
            _tried(field, flag, bound=model.bound) if at in scored else ()
            for at, field in enumerate(schema.fields)
            for flag in (GAP, POOLED)
        ]
        self._values = np.array([value for values in tried for value in values], np.float64)
        self._starts = np.cumsum([0, *map(len, tried)])

    def score(
        self,
        X: Floats,
        strategy: Strategy,
        rulebook: Rulebook | None = None,
        raw: Floats | None = None,
    ) -> Scores:
        """With a rulebook, `X` has its fields too. `raw` is the model's output, if it is known."""
        own = X if X.shape[1] == self._inputs else np.ascontiguousarray(X[:, : self._inputs])
        screened = self.screen.apply(own)
        raw = self._model.raw(screened.X) if raw is None else raw
        calibrated = self._model.calibration.apply(raw)
        log_odds, probability = calibrated[0], calibrated[1]
        worst = probability
        if len(self._values) and np.count_nonzero(screened.flags):
            approved = strategy.approves(probability, screened.referred)
            worst = self._worst(screened, probability, approved, strategy)
        checks, verdicts = rulebook.check(X, probability, log_odds) if rulebook else (None, None)
        decision = strategy.decide(probability, screened.referred, worst, verdicts)
        if rulebook and rulebook.follows_risk and worst is not probability:
            rows = np.flatnonzero((decision == APPROVE) & (worst > probability))
            self._refer_if_ruled_out(rulebook, X, worst, rows, screened.flags, decision)
        return Scores(screened.X, screened.flags, raw, log_odds, probability, decision, checks)

    def _refer_if_ruled_out(
        self,
        rulebook: Rulebook,
        X: Floats,
        worst: Floats,
        rows: Array,
        flags: Array,
        decision: Array,
    ) -> None:
        """A gap must not win a better grade's limit either, or pass a rule on the score."""
        if len(rows):
            risk = worst[rows]
            rows = rows[np.any(rulebook.check(X[rows], risk, np.log(risk / (1 - risk)))[1], axis=0)]
            decision[rows], own = REFER, flags[rows]
            flags[rows] = np.where(own == GAP, DECISIVE_GAP, np.where(own, DECISIVE_NEW, 0))

    def worst(self, screened: Screened, probability: Floats) -> Floats:
        """Each row's highest probability, as it stands or with one gap filled in."""
        return self._worst(screened, probability, ~screened.referred, None)

    def _worst(
        self, screened: Screened, probability: Floats, chosen: Bools, strategy: Strategy | None
    ) -> Floats:
        """Of the chosen rows. With a strategy, it flags the cells that could overturn approval."""
        worst, start = probability.copy(), 0
        while start < len(worst):
            tried, cells, start = _filled_in(
                screened.X, screened.flags, chosen, self._starts, self._values, start, _MOST_CELLS
            )
            if not len(tried):
                break
            risks = self._model.probability(tried)
            np.maximum.at(worst, cells[:, 0], risks)
            if strategy and len(decisive := cells[strategy.withholds_approval(risks)]):
                rows, columns, flags = decisive.T
                screened.flags[rows, columns] = np.where(flags == GAP, DECISIVE_GAP, DECISIVE_NEW)
        return worst


def _tried(field: Field, flag: int, *, bound: bool) -> Sequence[float]:
    """The values to try in a cell with this flag."""
    if flag == POOLED:
        if isinstance(field, CategoryField) and field.rare and field.gap_rule != "scored":
            return range(len(field.categories))
        return ()
    if field.gap_rule != "probed" or not (bound and field.direction):
        return field.probes * (field.gap_rule == "probed")
    # Risk runs one way along the ordered values, so of those only the worse end matters.
    end = field.ordered if isinstance(field, CategoryField) else np.inf
    ordered = [value for value in field.probes if value < end][:: -field.direction]
    return ordered[:1] + [value for value in field.probes if value >= end]


@kernel
def _filled_in(
    X: Floats, flags: Array, chosen: Bools, starts: Array, values: Floats, first: int, most: int
) -> tuple[Floats, Array, int]:
    """Copies of the chosen rows from `first` on, each with one flagged cell replaced.

    A cell of column c with flag f takes each of `values[starts[n]:starts[n + 1]]`, where
    n = 2c + f - 1. Also returns each copy's row, column and flag, and the first row not reached.
    """
    width, count, end = X.shape[1], 0, first
    while end < len(X) and count * width < most:
        for column in range(width if chosen[end] else 0):
            if GAP <= flags[end, column] <= POOLED:
                at = 2 * column + flags[end, column] - GAP
                count += starts[at + 1] - starts[at]
        end += 1
    tried, cells, count = np.empty((count, width)), np.empty((count, 3), np.int64), 0
    for row in range(first, end):
        for column in range(width if chosen[row] else 0):
            if GAP <= flags[row, column] <= POOLED:
                at = 2 * column + flags[row, column] - GAP
                for value in values[starts[at] : starts[at + 1]]:
                    tried[count] = X[row]
                    tried[count, column] = value
                    cells[count, 0], cells[count, 1], cells[count, 2] = (
                        row,
                        column,
                        flags[row, column],
                    )
                    count += 1
    return tried, cells, end
