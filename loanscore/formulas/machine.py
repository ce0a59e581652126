"""Run linked formulas: a stack machine over rows of floats.

Each operation is done for a block of rows at once. A condition is 1 or 0. NaN is a gap, or a
condition that a gap leaves undecided.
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
_ROWS_IN_A_BLOCK = 256
_NOTHING_GIVEN = np.empty((0, 0))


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


_OF_ONE_VALUE = (
    Op.NEGATE,
    Op.ABS,
    Op.NOT,
    Op.IS_GAP,
    Op.GAP_IF_EQUAL,
    Op.GAP_IF_INFINITE,
    Op.WHOLE_YEARS,
)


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
        self._most_levels = max(map(len, formulas), default=0)
        self._operations = np.array([one.operation for one in instructions], np.int64)
        self._arguments = np.array([one.argument for one in instructions], np.float64)

    def run(self, X: Floats, given: Floats = _NOTHING_GIVEN) -> Floats:
        """The results, of shape (rows, formulas). `given` has the shape (given values, rows)."""
        return np.ascontiguousarray(self.by_formula(X, given).T)

    def by_formula(self, X: Floats, given: Floats = _NOTHING_GIVEN) -> Floats:
        """The same results, in the shape (formulas, rows)."""
        return _run(
            self._operations, self._arguments, self.formula_count, self._most_levels, X, given
        )


@kernel
def _run(
    operations: Ints,
    arguments: Floats,
    formula_count: int,
    most_levels: int,
    X: Floats,
    given: Floats,
) -> Floats:
    """Each level of `stack` has a value for each row of a block. The highest in use is `top`."""
    results = np.empty((formula_count, len(X)))
    stack = np.empty((most_levels, min(len(X), _ROWS_IN_A_BLOCK)))
    for start in range(0, len(X), _ROWS_IN_A_BLOCK):
        count = min(_ROWS_IN_A_BLOCK, len(X) - start)
        block = X[start : start + count]
        top = -1
        place = 0
        while place < len(operations):
            operation = operations[place]
            argument = arguments[place]
            place += 1
            if operation == Op.CONSTANT:
                top += 1
                for row in range(count):
                    stack[top, row] = argument
            elif operation == Op.COLUMN:
                top += 1
                for row in range(count):
                    stack[top, row] = block[row, int(argument)]
            elif operation == Op.GIVEN:
                top += 1
                for row in range(count):
                    stack[top, row] = given[int(argument), start + row]
            elif operation == Op.ONE_OF:
                listed = arguments[place : place + int(argument)]
                _one_of(stack[top, :count], listed, stack[top + 1, :count])
                place += len(listed)
            elif operation == Op.RESULT:
                own_results = results[int(argument), start:]
                for row in range(count):
                    own_results[row] = stack[top, row]
                top = -1
            elif operation in _OF_ONE_VALUE:
                _change(operation, argument, stack[top, :count])
            else:
                top -= 1
                _combine(operation, stack[top, :count], stack[top + 1, :count])
    return results


@kernel
def _change(operation: int, argument: float, values: Floats) -> None:
    """Apply one of the operations that take one value, in place."""
    rows = range(len(values))
    if operation == Op.NEGATE:
        for row in rows:
            values[row] = -values[row]
    elif operation == Op.ABS:
        for row in rows:
            values[row] = abs(values[row])
    elif operation == Op.NOT:
        for row in rows:
            values[row] = 1 - values[row]
    elif operation == Op.IS_GAP:
        for row in rows:
            values[row] = np.isnan(values[row])
    elif operation == Op.GAP_IF_EQUAL:
        for row in rows:
            values[row] = np.nan if values[row] == argument else values[row]
    elif operation == Op.GAP_IF_INFINITE:
        for row in rows:
            values[row] = np.nan if np.isinf(values[row]) else values[row]
    elif operation == Op.WHOLE_YEARS:
        for row in rows:
            months = values[row]
            values[row] = np.floor(months / 12) if 0 <= months < 12 * _LONGEST_LIFE else np.nan


@kernel
def _combine(operation: int, left: Floats, right: Floats) -> None:
    """Apply one of the operations that take two values. The results replace `left`."""
    rows = range(len(left))
    # One side can settle `and` and `or`, even if the other is undecided.
    if operation == Op.AND:
        for row in rows:
            is_settled = (left[row] == 0) | (right[row] == 0)
            left[row] = 0.0 if is_settled else _unless_a_gap(1.0, left[row], right[row])
    elif operation == Op.OR:
        for row in rows:
            is_settled = (left[row] == 1) | (right[row] == 1)
            left[row] = 1.0 if is_settled else _unless_a_gap(0.0, left[row], right[row])
    elif operation == Op.ADD:
        for row in rows:
            left[row] += right[row]
    elif operation == Op.SUBTRACT:
        for row in rows:
            left[row] -= right[row]
    elif operation == Op.MULTIPLY:
        for row in rows:
            left[row] *= right[row]
    # Adding 0.0 turns -0.0 into 0.0, so that the sign of a zero never decides anything.
    elif operation == Op.DIVIDE:
        for row in rows:
            left[row] /= right[row] + 0.0
    elif operation == Op.POWER:
        for row in rows:
            left[row] = _unless_a_gap(np.power(left[row] + 0.0, right[row]), left[row], right[row])
    elif operation == Op.MIN:
        for row in rows:
            left[row] = _unless_a_gap(min(left[row], right[row]), left[row], right[row])
    elif operation == Op.MAX:
        for row in rows:
            left[row] = _unless_a_gap(max(left[row], right[row]), left[row], right[row])
    elif operation == Op.DAYS_BETWEEN:
        for row in rows:
            left[row] = right[row] - left[row]
    elif operation == Op.MONTHS_BETWEEN:
        for row in rows:
            left[row] = np.floor(_months(right[row]) - _months(left[row]) + 1e-6)
    else:
        _compare(operation, left, right)


@kernel
def _compare(comparison: int, left: Floats, right: Floats) -> None:
    """The results replace `left`."""
    if_less = 1.0 if comparison in (Op.LESS, Op.AT_MOST) else 0.0
    if_equal = 1.0 if comparison in (Op.AT_MOST, Op.EQUAL, Op.AT_LEAST) else 0.0
    if_more = 1.0 if comparison in (Op.MORE, Op.AT_LEAST) else 0.0
    for row in range(len(left)):
        if_unequal = if_less if left[row] < right[row] else if_more
        holds = if_equal if _equal(left[row], right[row]) else if_unequal
        left[row] = _unless_a_gap(holds, left[row], right[row])


@kernel
def _unless_a_gap(result: float, left: float, right: float) -> float:
    return np.nan if np.isnan(left) | np.isnan(right) else result


@kernel
def _equal(left: float, right: float) -> bool:
    is_close = abs(left - right) < _ROUNDING * min(abs(left), abs(right))
    return (left == right) | is_close


@kernel
def _one_of(values: Floats, listed: Floats, is_found: Floats) -> None:
    """Replace each value with whether it is listed. `is_found` is only room to work in."""
    is_found[:] = 0.0
    for wanted in listed:
        for row in range(len(values)):
            is_found[row] = 1.0 if _equal(values[row], wanted) else is_found[row]
    for row in range(len(values)):
        values[row] = np.nan if np.isnan(values[row]) else is_found[row]


@kernel
def _months(days: float) -> float:
    """From days since 1970 to months since March of the year 0, plus the day in hundredths.

    Years that begin in March have their leap day last, and repeat in eras of 400 years.
    """
    if np.isnan(days):
        return np.nan
    era, day_of_era = divmod(int(days) + 719_468, 146_097)
    leap_days = day_of_era // 1460 - day_of_era // 36_524 + day_of_era // 146_096
    year = (day_of_era - leap_days) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    day_of_month = day_of_year - (153 * month + 2) // 5
    return 12 * (400 * era + year) + month + day_of_month / 100
