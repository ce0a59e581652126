"""What a model says of applications, before any strategy is applied.

Models learn what a gap meant among honest past borrowers. An applicant who leaves out a bad figure
is not one of those. So an application is also tried with ordinary values in each gap, one gap at a
time, and with each known category in place of an unknown one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.schema.field_parts import GapRule
from loanscore.schema.fields import CategoryField, Field
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model
from loanscore.version.screen import Flag, Screen, Screened, Segment

_MOST_CELLS = 1 << 22
"""The size of the filled-in copies that are held at one time."""
_TRIED_FLAGS = (Flag.GAP, Flag.POOLED)


class Assessment(NamedTuple):
    """Each array has one entry, or one row, for each application."""

    X: Floats
    """The inputs, as the model took them."""
    flags: Array
    """What the screen found in each input."""
    unjudged: Bools
    """Whether the application is so unlike the training rows that its score cannot be trusted."""
    raw: Floats
    """The model's output before calibration."""
    log_odds: Floats
    probability: Floats
    gap_risks: Floats | None
    """For each input, the highest probability that filling it in gave, or 0 if it was not tried.

    It is None if nothing was tried in any application.
    """

    @property
    def worst(self) -> Floats:
        """The highest probability, as the application stands or with one of its gaps filled in."""
        return _worst(self.probability, self.gap_risks)

    def take(self, rows: Array) -> "Assessment":
        return Assessment._make(None if array is None else array[rows] for array in self)


class Assessor:
    def __init__(self, schema: Schema, segments: Sequence[Segment], model: Model) -> None:
        self.screen = Screen(schema, segments)
        self._model = model
        scored_columns = set(model.encoding.columns.tolist())
        stand_ins = [
            _stand_ins(field, flag, bound=model.bound) if column in scored_columns else ()
            for column, field in enumerate(schema.fields)
            for flag in _TRIED_FLAGS
        ]
        self._stand_ins = np.array([value for own in stand_ins for value in own], np.float64)
        self._starts = np.cumsum([0, *map(len, stand_ins)])

    def assess(
        self,
        X: Floats,
        *,
        try_gaps_below: float,
        raw: Floats | None = None,
        unfounded: Bools | None = None,
    ) -> Assessment:
        """`raw` is the model's output, if that is known already.

        `unfounded` marks the inputs that rest on a list which cannot be relied on.
        Gaps are tried only where the probability is below `try_gaps_below`. Trying them is slow,
        and matters only to an application that would otherwise be approved.
        """
        screened = self.screen.apply(X)
        if unfounded is not None:
            screened.flags[unfounded] = Flag.UNFOUNDED.value
            screened.referred[unfounded.any(axis=1)] = True
        if raw is None:
            raw = self._model.raw(screened.X)
        calibrated = self._model.calibration.apply(raw)
        probability = calibrated[1]
        gap_risks = None
        if np.count_nonzero(screened.flags):
            chosen = ~screened.referred & (probability < try_gaps_below)
            gap_risks = self._gap_risks(screened, chosen)
        return Assessment(
            X=screened.X,
            flags=screened.flags,
            unjudged=screened.referred,
            raw=raw,
            log_odds=calibrated[0],
            probability=probability,
            gap_risks=gap_risks,
        )

    def worst(self, screened: Screened, probability: Floats) -> Floats:
        """Like `Assessment.worst`, with the gaps of every application that can be judged tried."""
        return _worst(probability, self._gap_risks(screened, ~screened.referred))

    def _gap_risks(self, screened: Screened, chosen: Bools) -> Floats | None:
        gap_risks = None
        next_row = 0
        while next_row < len(chosen):
            copies, rows, columns, next_row = _filled_in(
                screened.X, screened.flags, chosen, self._starts, self._stand_ins, next_row
            )
            if len(copies):
                if gap_risks is None:
                    gap_risks = np.zeros(screened.X.shape)
                np.maximum.at(gap_risks, (rows, columns), self._model.probability(copies))
        return gap_risks


def _worst(probability: Floats, gap_risks: Floats | None) -> Floats:
    if gap_risks is None:
        return probability
    return np.asarray(np.maximum(probability, gap_risks.max(axis=1)))


def _stand_ins(field: Field, flag: Flag, *, bound: bool) -> Sequence[float]:
    """The values to try in place of one that has this flag.

    `bound` is whether the model follows the inputs' directions.
    """
    if flag is Flag.POOLED:
        # Versions of format 1, whose rule for gaps is "scored", try nothing.
        if (
            isinstance(field, CategoryField)
            and field.rare
            and field.referral.gap_rule is not GapRule.SCORED
        ):
            return range(len(field.categories))
        return ()
    if field.referral.gap_rule is not GapRule.PROBED:
        return ()
    if not (bound and field.direction):
        return field.referral.probes
    # Risk runs one way along the ordered values, so of those only the worse end need be tried.
    end_of_order = field.ordered if isinstance(field, CategoryField) else np.inf
    ordered = [value for value in field.referral.probes if value < end_of_order]
    unordered = [value for value in field.referral.probes if value >= end_of_order]
    worse_end = ordered[-1:] if field.direction > 0 else ordered[:1]
    return worse_end + unordered


@kernel
def _filled_in(
    X: Floats, flags: Array, chosen: Bools, starts: Array, stand_ins: Floats, first_row: int
) -> tuple[Floats, Array, Array, int]:
    """Copies of the chosen rows from `first_row` on, each with one flagged value replaced.

    It also returns each copy's row and replaced column, and the first row that was not reached.
    """
    width = X.shape[1]
    count = 0
    end_row = first_row
    while end_row < len(X) and count * width < _MOST_CELLS:
        if chosen[end_row]:
            for column in range(width):
                start, end = _span_of_stand_ins(starts, column, flags[end_row, column])
                count += end - start
        end_row += 1

    copies = np.empty((count, width))
    rows = np.empty(count, np.int64)
    columns = np.empty(count, np.int64)
    made = 0
    for row in range(first_row, end_row):
        if chosen[row]:
            for column in range(width):
                start, end = _span_of_stand_ins(starts, column, flags[row, column])
                for at in range(start, end):
                    copies[made] = X[row]
                    copies[made, column] = stand_ins[at]
                    rows[made] = row
                    columns[made] = column
                    made += 1
    return copies, rows, columns, end_row


@kernel
def _span_of_stand_ins(starts: Array, column: int, flag: int) -> tuple[int, int]:
    """Where a value's stand-ins lie. Each column has those for a gap, then those for a category."""
    if flag == Flag.GAP.value:
        return starts[2 * column], starts[2 * column + 1]
    if flag == Flag.POOLED.value:
        return starts[2 * column + 1], starts[2 * column + 2]
    return 0, 0
