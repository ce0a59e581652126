"""Find the numbers in a column that are codes and no amounts, though nobody declared them."""

import numpy as np

from loanscore.arrays import Array, Floats

_FEWEST_ROWS = 3
_MOST_NEGATIVE_CODES = 4
_MOST_HIGH_CODES = 3
_FEWEST_OTHER_LEVELS = 3
_LOWEST_OF_NINES = 95
"""A high code is over this, and is all nines but for its last digit: 96, 998 or 9999."""

_FEWEST_LEVELS_FOR_DISTANCE = 12
_FEWEST_DISTANT_ROWS = 5
_ROWS_TO_A_DISTANT_ROW = 500
_DISTANT = 3
"""A value is distant if it is this many times further from the others than they are wide."""


def bureau_codes(amounts: Floats) -> list[float]:
    """Repeated values that stand apart from the rest and read as codes: -9, -999, 9999."""
    levels, counts = np.unique(amounts, return_counts=True)
    return _negative_codes(levels, counts) + _codes_of_nines(levels, counts)


def _negative_codes(levels: Floats, counts: Array) -> list[float]:
    """A few whole negative numbers, in a column that is otherwise not negative."""
    is_negative = levels < 0
    negative = levels[is_negative]
    if not 1 <= len(negative) <= _MOST_NEGATIVE_CODES:
        return []
    # Several that run up to -1 are more likely the low end of a scale.
    stand_apart = len(negative) == 1 or negative.max() < -1
    other_levels = len(levels) - len(negative)
    are_few = other_levels >= len(negative) + _FEWEST_OTHER_LEVELS
    are_whole = not (negative % 1).any()
    are_repeated = counts[is_negative].min() >= _FEWEST_ROWS
    if stand_apart and are_few and are_whole and are_repeated:
        return list(negative.tolist())
    return []


def _codes_of_nines(levels: Floats, counts: Array) -> list[float]:
    """The few highest values, if they are nines and are over twice as high as all the others."""
    most = min(_MOST_HIGH_CODES, len(levels) - _FEWEST_OTHER_LEVELS)
    for how_many in range(1, most + 1):
        highest = levels[-how_many:]
        highest_other = levels[-how_many - 1]
        stand_apart = highest[0] > 2 * highest_other
        are_repeated = counts[-how_many:].sum() >= _FEWEST_ROWS
        if stand_apart and are_repeated and all(_is_nines(level) for level in highest):
            return list(highest.tolist())
    return []


def _is_nines(value: float) -> bool:
    but_the_last_digit = f"{value:.0f}"[:-1]
    return value > _LOWEST_OF_NINES and set(but_the_last_digit) <= {"9"}


def distant_codes(amounts: Floats) -> list[float]:
    """A frequent value at either end that is far from all the others, as 365243 is among days."""
    levels, counts = np.unique(amounts, return_counts=True)
    if len(levels) < _FEWEST_LEVELS_FOR_DISTANCE:
        return []
    fewest_rows = max(_FEWEST_DISTANT_ROWS, len(amounts) / _ROWS_TO_A_DISTANT_ROW)
    inner_width = levels[-2] - levels[1]
    codes = []
    for end, neighbour in ((-1, -2), (0, 1)):
        is_frequent = counts[end] >= fewest_rows
        is_distant = abs(levels[end] - levels[neighbour]) > _DISTANT * inner_width
        # Zero is an amount, however far the others are from it.
        if is_frequent and is_distant and levels[end] != 0:
            codes.append(float(levels[end]))
    return codes
