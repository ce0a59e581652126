"""Decide, for each number and ordered category, what more of it may do to the risk."""

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.audit_summary import Direction
from loanscore.version.settings import DirectionName
from loanscore.words.entries import KnownInput
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.trends import Trend, trend_of, trends_beside_others
from loanscore_training.settings import Settings

SIGNS = {"raises": 1, "lowers": -1, "free": 0}
_SIGNIFICANT = 3.0
"""A trend is clear from this many standard errors."""
_STILL_OPPOSED = 1.5
"""A trend that opposes the trade's direction must keep this many beside the other inputs."""
_MOST_ROWS = 50_000
_TYPICAL_DAYS_BACK = -30


def counts_backwards(field: Field) -> bool:
    """Whether an input is days before the application, written as negative numbers.

    Such an input runs the other way from its name.
    """
    if not isinstance(field, NumberField):
        return False
    return field.seen.whole and field.seen.high <= 0 and field.seen.typical < _TYPICAL_DAYS_BACK


def trades_sign(field: Field, known: KnownInput | None) -> int:
    """The sign of the direction that the trade knows for an input, or 0 if it knows none."""
    if not known or not known.direction:
        return 0
    sign = SIGNS[known.direction]
    return -sign if counts_backwards(field) else sign


def debt_sign(field: Field, settings: Settings, vocabulary: Vocabulary) -> int:
    """1 if a higher value is more debt, -1 if a lower one is, and 0 if the input is no debt.

    The amount asked for is a debt, and so is a ratio with a debt on top.
    """
    is_the_amount = settings.business is not None and settings.business.amount == field.name
    if not is_the_amount and not vocabulary.names_a_debt(field.name):
        return 0
    if isinstance(field, CategoryField):
        return 1 if field.ordered else 0
    if not isinstance(field, NumberField):
        return 0
    # A flag such as `mortgage` says what kind of borrower this is, and not what is owed.
    if field.seen.whole and (field.seen.low, field.seen.high) == (0, 1):
        return 0
    is_written_as_negative = field.seen.low < 0 and field.seen.high <= 0
    return -1 if is_written_as_negative else 1


def choose_directions(
    schema: Schema, X: Floats, y: Array, settings: Settings, vocabulary: Vocabulary
) -> list[Direction]:
    """Give a direction to each input that can have one.

    docs/reference/training.md has the order of the rules.
    """
    sample = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    partial_trends = trends_beside_others(schema, X[sample], y[sample])
    directions = []
    for field, values, beside_others in zip(schema.fields, X.T, partial_trends, strict=True):
        declared = settings.directions.get(field.name)
        if isinstance(field, CategoryField) and not field.ordered:
            if declared in ("raises", "lowers"):
                raise InvalidSetting(
                    f"directions: {field.name} holds categories. Give their order under "
                    f"[fields.{field.name}]."
                )
        elif declared:
            directions.append(Direction(field.name, declared, "The lender declared it."))
        elif not settings.no_directions and field.name != schema.loan_date:
            trend = trend_of(field, values, y, beside_others=beside_others)
            directions.append(_undeclared_direction(field, trend, settings, vocabulary))
    return directions


def directions_of_found(signs: dict[str, int], settings: Settings) -> list[Direction]:
    """The directions under which a search of the lists chose its inputs."""
    if settings.no_directions:
        return []
    why = "The training rows lean this way."
    return [Direction(name, _direction_of(sign), why) for name, sign in signs.items()]


def _undeclared_direction(
    field: Field, trend: Trend, settings: Settings, vocabulary: Vocabulary
) -> Direction:
    name = field.name
    # Lenders lend more to their better customers, so in past loans more debt often looks safer.
    if sign := debt_sign(field, settings, vocabulary):
        return Direction(name, _direction_of(sign), "More debt never helps.")

    expected_sign = trades_sign(field, vocabulary.known_input(name))
    if expected_sign and not _opposes(trend, expected_sign):
        return Direction(name, _direction_of(expected_sign), "The trade knows this direction.")

    if not trend.alone and not trend.beside_others:
        return Direction(name, "free", "It does not vary among the loans.")
    if not trend.is_one_way:
        return Direction(
            name, "free", "In the training rows, the risk both rises and falls with it."
        )

    # A model is bound with the other inputs held still, so that trend counts if it is clear.
    is_clear = abs(trend.beside_others) > min(abs(trend.alone), _SIGNIFICANT)
    lean = trend.beside_others if is_clear else trend.alone
    against = ", against what its name suggests" if expected_sign else ""
    return Direction(name, _direction_of(lean), f"The training rows lean this way{against}.")


def _opposes(trend: Trend, sign: int) -> bool:
    """Whether the rows clearly run against a direction.

    Alone, an input can seem to run the wrong way for what it goes with, as debts do with income.
    So the trend beside the other inputs must oppose the direction too.
    """
    agrees_alone = sign * trend.alone > -_SIGNIFICANT
    agrees_beside_others = sign * trend.beside_others > -_STILL_OPPOSED
    return not agrees_alone and not agrees_beside_others


def _direction_of(sign: float) -> DirectionName:
    return "raises" if sign >= 0 else "lowers"
