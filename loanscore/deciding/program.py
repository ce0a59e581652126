"""Run compiled expressions: a stack machine over rows of floats.

A condition is 1 or 0. NaN is a gap, or a condition that a gap leaves undecided.
"""

from collections.abc import Sequence

import numpy as np

from loanscore.arrays import Floats, kernel

NUMBER, COLUMN, PROBABILITY, SCORE, RESULT = range(5)
NEGATE, ABS, NOT, MISSING, DROP_CODE, YEARS = range(5, 11)
AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX, POWER, MONTHS = range(11, 21)
LESS, AT_MOST, MORE, AT_LEAST, EQUAL = range(21, 26)
_LONGEST_LIFE = 115
"""More years than this, or fewer than none, come of a placeholder or of a two-digit year."""

Steps = list[tuple[int, float]]
"""Each is an operation and its argument, in postfix order."""


class Program:
    def __init__(self, expressions: Sequence[Steps]) -> None:
        steps = [step for at, own in enumerate(expressions) for step in (*own, (RESULT, at))]
        self._steps = np.array(steps, np.float64).reshape(-1, 2)
        self._count = len(expressions)

    def run(self, X: Floats, probability: Floats, score: Floats) -> Floats:
        """Of shape (rows, expressions)."""
        return _run(self._steps, self._count, X, probability, score)


@kernel
def _months(days: float) -> float:
    """Months since March of the year 0, plus the day of the month in hundredths."""
    era, day = divmod(int(days) + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return 12 * (400 * era + year) + month + (day - (153 * month + 2) // 5) / 100


@kernel
def _of_two(operation: int, a: float, b: float) -> float:
    # One side can settle these, whatever the other is.
    if operation == AND and (a == 0 or b == 0):
        return 0.0
    if operation == OR and (a == 1 or b == 1):
        return 1.0
    if a != a or b != b:
        return np.nan
    if operation >= LESS:
        # 0.35 * 22000 is 7700, though as floats it falls just short.
        if a == b or abs(a - b) < 1e-13 * min(abs(a), abs(b)):
            return 1.0 * (operation in (AT_MOST, AT_LEAST, EQUAL))
        return 1.0 * (operation != EQUAL and (a < b) == (operation <= AT_MOST))
    if operation <= OR:
        return a
    if operation <= SUBTRACT:
        return a + b if operation == ADD else a - b
    if operation <= DIVIDE:
        return a * b if operation == MULTIPLY else a / b
    if operation <= MAX:
        return min(a, b) if operation == MIN else max(a, b)
    if operation == POWER:
        return float(np.power(a, b))
    return float(np.floor(_months(b) - _months(a) + 1e-6))


@kernel
def _run(steps: Floats, count: int, X: Floats, probability: Floats, score: Floats) -> Floats:
    results, stack = np.empty((len(X), count)), np.empty(len(steps) + 1)
    for row in range(len(X)):
        top, value = 0, 0.0
        for at in range(len(steps)):
            operation, argument = int(steps[at, 0]), steps[at, 1]
            if operation <= SCORE:
                stack[top], top = value, top + 1
                if operation <= COLUMN:
                    value = argument if operation == NUMBER else X[row, int(argument)]
                else:
                    value = probability[row] if operation == PROBABILITY else score[row]
            elif operation >= AND:
                top -= 1
                value = _of_two(operation, stack[top], value)
            elif operation == RESULT:
                results[row, int(argument)], top = value, 0
            elif operation == DROP_CODE:
                value = np.nan if value == argument else value
            elif operation <= ABS:
                value = -value if operation == NEGATE else abs(value)
            elif operation <= MISSING:
                value = 1 - value if operation == NOT else 1.0 * (value != value)
            else:
                value = np.floor(value / 12) if 0 <= value < 12 * _LONGEST_LIFE else np.nan
    return results
