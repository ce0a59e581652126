"""Run linked formulas: a stack machine over rows of floats.

A condition is 1 or 0. NaN is a gap, or a condition that a gap leaves undecided.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats, Ints, kernel

_LONGEST_LIFE = 115
"""More years than this, or fewer than none, come of a placeholder or of a two-digit year."""
_ROUNDING = 1e-13
"""Numbers this close, relative to their size, are equal: 0.35 * 22000 falls just short of 7700."""


class Op(IntEnum):
    """The machine's operations."""

    # These put a value on the stack.
    CONSTANT = auto()
    COLUMN = auto()
    GIVEN = auto()
    """Its argument is the place of a value that is no field, such as the model's score."""

    # These replace the value on top.
    NEGATE = auto()
    ABS = auto()
    NOT = auto()
    IS_GAP = auto()
    GAP_IF_EQUAL = auto()
    GAP_IF_INFINITE = auto()
    WHOLE_YEARS = auto()
    ONE_OF = auto()
    """Its argument is the number of CONSTANT instructions that follow it, and hold the list."""

    # These replace the two values on top with one.
    AND = auto()
    OR = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    POWER = auto()
    MIN = auto()
    MAX = auto()
    DAYS_BETWEEN = auto()
    MONTHS_BETWEEN = auto()
    LESS = auto()
    AT_MOST = auto()
    MORE = auto()
    AT_LEAST = auto()
    EQUAL = auto()

    RESULT = auto()
    """It ends a formula. Its argument is the formula's place among the results."""


class Instruction(NamedTuple):
    operation: Op
    argument: float = 0.0


class Program:
    """Some formulas that are run together. Each is a list of instructions in postfix order."""

    def __init__(self, formulas: Sequence[Sequence[Instruction]]) -> None:
        instructions: list[Instruction] = []
        for place, own in enumerate(formulas):
            instructions += [*own, Instruction(Op.RESULT, place)]
        self.formula_count = len(formulas)
        self._operations = np.array([one.operation for one in instructions], np.int64)
        self._arguments = np.array([one.argument for one in instructions], np.float64)

    def run(self, X: Floats, given: Floats) -> Floats:
        """The results, of shape (rows, formulas). `given` has the shape (given values, rows)."""
        return _run(self._operations, self._arguments, self.formula_count, X, given)


@kernel
def _run(
    operations: Ints, arguments: Floats, formula_count: int, X: Floats, given: Floats
) -> Floats:
    """The top of the stack is held in `value`, and the `depth` values below it in `stack`."""
    results = np.empty((len(X), formula_count))
    stack = np.empty(len(operations) + 1)
    for row in range(len(X)):
        depth = 0
        value = 0.0
        place = 0
        while place < len(operations):
            operation = operations[place]
            argument = arguments[place]
            place += 1
            if operation == Op.CONSTANT:
                stack[depth] = value
                depth += 1
                value = argument
            elif operation == Op.COLUMN:
                stack[depth] = value
                depth += 1
                value = X[row, int(argument)]
            elif operation == Op.GIVEN:
                stack[depth] = value
                depth += 1
                value = given[int(argument), row]
            elif operation == Op.NEGATE:
                value = -value
            elif operation == Op.ABS:
                value = abs(value)
            elif operation == Op.NOT:
                value = 1 - value
            elif operation == Op.IS_GAP:
                value = 1.0 if np.isnan(value) else 0.0
            elif operation == Op.GAP_IF_EQUAL:
                value = np.nan if value == argument else value
            elif operation == Op.GAP_IF_INFINITE:
                value = np.nan if np.isinf(value) else value
            elif operation == Op.WHOLE_YEARS:
                value = np.floor(value / 12) if 0 <= value < 12 * _LONGEST_LIFE else np.nan
            elif operation == Op.ONE_OF:
                end = place + int(argument)
                value = _one_of(value, arguments, place, end)
                place = end
            elif operation == Op.RESULT:
                results[row, int(argument)] = value
                depth = 0
            else:
                depth -= 1
                value = _combine(operation, stack[depth], value)
    return results


@kernel
def _combine(operation: int, left: float, right: float) -> float:
    """Apply one of the operations that take two values."""
    # One side can settle `and` and `or`, even if the other is undecided.
    if operation == Op.AND and (left == 0 or right == 0):
        return 0.0
    if operation == Op.OR and (left == 1 or right == 1):
        return 1.0
    if np.isnan(left) or np.isnan(right):
        return np.nan
    if operation == Op.AND:
        return 1.0
    if operation == Op.OR:
        return 0.0
    if operation == Op.ADD:
        return left + right
    if operation == Op.SUBTRACT:
        return left - right
    if operation == Op.MULTIPLY:
        return left * right
    # Adding 0.0 turns -0.0 into 0.0, so that the sign of a zero never decides anything.
    if operation == Op.DIVIDE:
        return left / (right + 0.0)
    if operation == Op.POWER:
        return float(np.power(left + 0.0, right))
    if operation == Op.MIN:
        return min(left, right)
    if operation == Op.MAX:
        return max(left, right)
    if operation == Op.DAYS_BETWEEN:
        return right - left
    if operation == Op.MONTHS_BETWEEN:
        return float(np.floor(_months(right) - _months(left) + 1e-6))
    return 1.0 if _holds(operation, left, right) else 0.0


@kernel
def _holds(comparison: int, left: float, right: float) -> bool:
    equal = _equal(left, right)
    if comparison == Op.LESS:
        return left < right and not equal
    if comparison == Op.AT_MOST:
        return left < right or equal
    if comparison == Op.MORE:
        return left > right and not equal
    if comparison == Op.AT_LEAST:
        return left > right or equal
    return equal


@kernel
def _equal(left: float, right: float) -> bool:
    return left == right or abs(left - right) < _ROUNDING * min(abs(left), abs(right))


@kernel
def _one_of(value: float, listed: Floats, start: int, end: int) -> float:
    if np.isnan(value):
        return np.nan
    for place in range(start, end):
        if _equal(value, listed[place]):
            return 1.0
    return 0.0


@kernel
def _months(days: float) -> float:
    """From days since 1970 to months since March of the year 0, plus the day in hundredths.

    Years that begin in March have their leap day last, and repeat in eras of 400 years.
    """
    era, day_of_era = divmod(int(days) + 719_468, 146_097)
    leap_days = day_of_era // 1460 - day_of_era // 36_524 + day_of_era // 146_096
    year = (day_of_era - leap_days) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    day_of_month = day_of_year - (153 * month + 2) // 5
    return 12 * (400 * era + year) + month + day_of_month / 100
