"""A scorecard as lines, each with its points and the reason that it would give."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.decider import Decider
from loanscore.deciding.factors import Trifles
from loanscore.deciding.phrasebook import Reason
from loanscore.deciding.value_kinds import Kind
from loanscore.exporting.unpacked import BEYOND, Unpacked
from loanscore.schema.fields import CategoryField, DateField
from loanscore.version.profiles import codes_of

_DECIMAL_PLACES = 10


@dataclass(frozen=True, kw_only=True)
class Line:
    """Some of an input's values, with their points. The first line that holds is the one to count.

    A line with neither `equals` nor `up_to` is for a gap. An input's last line takes what is left.
    """

    points: float
    reason: Reason
    """Its text may hold the placeholder for the applicant's value."""
    factor: int
    """Lines of several inputs that have one factor give one reason."""
    equals: tuple[float, ...]
    """A number's bureau codes, or the codes of some categories. A category's gap has a code too."""
    up_to: float | None
    is_undated: bool
    """Whether it is for a date that cannot be counted, since the loan's own date is empty."""


@dataclass(frozen=True, kw_only=True)
class Card:
    base: float
    """The points that every application gets, beside those of its lines."""
    lines: dict[int, list[Line]]
    """Each input's lines, by its column."""
    usual: dict[int, float]
    """Each input's mean points among past borrowers. To fall short of those is a reason."""
    trifles: Trifles

    def loss(self, column: int, line: Line) -> float:
        """How far a line's points fall short of usual, if they do."""
        return max(self.usual[column] - line.points, 0.0)

    def sharing_with(self, column: int) -> list[int]:
        """The other inputs that may give one reason together with this one."""
        own_factors = {line.factor for line in self.lines[column]}
        return [
            other
            for other, lines in self.lines.items()
            if other != column and any(line.factor in own_factors for line in lines)
        ]


class _Stretch(NamedTuple):
    """Values of one input that all get the same points and the same reason."""

    example: float
    equals: tuple[float, ...] = ()
    up_to: float | None = None


def card_of(model: Unpacked) -> Card:
    """Read a scorecard's points off the model itself, by varying one input of one past borrower."""
    decider = model.decider
    reference = np.array(decider.model.reference)
    borrower = reference[0]
    borrowers_score = float(_scores(decider, reference[:1])[0])

    base = borrowers_score
    lines = {}
    usual = {}
    for column in model.columns:
        stretches = _stretches(model, column)
        examples = _varied(borrower, column, np.array([each.example for each in stretches]))
        scores = _scores(decider, examples)
        # Only differences within an input matter, so its level is set to that of the report's card.
        shift = _least_printed_points(model, column) - scores.min()
        base = base - borrowers_score - shift

        past_values = _varied(borrower, column, reference[:, column])
        usual[column] = float(_scores(decider, past_values).mean() + shift)
        lines[column] = _merged(_lines(decider, column, stretches, examples, scores + shift))
    return Card(base=_tidy(base), lines=lines, usual=usual, trifles=decider.factors.trifles)


def _varied(row: Floats, column: int, values: Floats) -> Floats:
    """A copy of a row for each of `values`, with that value in one column."""
    rows = np.tile(row, (len(values), 1))
    rows[:, column] = values
    return rows


def _scores(decider: Decider, rows: Floats) -> Floats:
    """The rows' scores, before any rounding."""
    log_odds = decider.model.calibration.log_odds(decider.model.raw(rows))
    return np.asarray(decider.version.scale.points(log_odds))


def _least_printed_points(model: Unpacked, column: int) -> int:
    """The fewest points that the report's card gives for an input, or 0 if it does not list it."""
    printed = {part.input: part.lines for part in model.decider.version.summary.scorecard}
    lines = printed.get(model.fields[column].name, [])
    return min((line.points for line in lines), default=0)


def _stretches(model: Unpacked, column: int) -> list[_Stretch]:
    """Divide up all of an input's possible values, in the order in which its lines are tried."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        categories = [_Stretch(code, equals=(code,)) for code in range(field.levels)]
        return [*categories, _Stretch(np.nan, equals=(field.levels,))]

    codes = codes_of(field)
    stretches = [_Stretch(np.nan)]
    stretches += [_Stretch(code, equals=(code,)) for code in codes]

    borders_of_reasons = model.decider.factors.kinds.borders(column)
    edges = sorted({-BEYOND, *model.thresholds(column), *borders_of_reasons, BEYOND})
    for low, high in pairwise(edges):
        if high not in codes:
            stretches.append(_Stretch(high, up_to=high))
            continue
        # A code has a line of its own, so it cannot stand for the range that it ends.
        just_below = float(np.nextafter(high, low))
        if just_below != low:
            stretches.append(_Stretch(just_below, up_to=high))
    return stretches


def _lines(
    decider: Decider, column: int, stretches: list[_Stretch], examples: Floats, points: Floats
) -> list[Line]:
    """A line for each stretch. `examples` has a whole row for each, and `points` a figure."""

    def line_of(stretch: _Stretch, kind: Kind, own_points: float) -> Line:
        return Line(
            points=_tidy(own_points),
            reason=decider.phrasebook.reason([column], kind),
            factor=int(decider.phrasebook.factor_of[column, kind]),
            equals=stretch.equals,
            up_to=stretch.up_to,
            is_undated=kind is Kind.UNDATED,
        )

    schema = decider.version.schema
    dated = examples.copy()
    if schema.loan_date:
        dated[:, schema.names.index(schema.loan_date)] = 0.0
    kinds = decider.factors.true_kinds(dated, decider.model.raw(dated), column)
    lines = list(map(line_of, stretches, map(Kind, kinds), points))
    if isinstance(schema.fields[column], DateField):
        # A date's first stretch is its gap, which is also what the model sees with no loan date.
        lines.insert(0, line_of(stretches[0], Kind.UNDATED, points[0]))
    return lines


def _tidy(points: float) -> float:
    """Round away the noise of floating point. Adding 0.0 turns -0.0 into 0.0."""
    return round(float(points), _DECIMAL_PLACES) + 0.0


def _merged(lines: list[Line]) -> list[Line]:
    """Codes that score alike share a line, and so do neighbouring ranges."""
    kept: list[Line] = []
    for line in lines:
        first_alike = next((at for at, other in enumerate(kept) if _alike(line, other)), None)
        if line.equals and first_alike is not None and kept[first_alike].equals:
            kept[first_alike] = replace(line, equals=kept[first_alike].equals + line.equals)
        elif kept and _continues(line, kept[-1]):
            kept[-1] = line
        else:
            kept.append(line)
    return kept


def _alike(line: Line, other: Line) -> bool:
    return line.points == other.points and line.reason == other.reason


def _continues(line: Line, previous: Line) -> bool:
    both_are_ranges = line.up_to is not None and previous.up_to is not None
    return both_are_ranges and _alike(line, previous)
