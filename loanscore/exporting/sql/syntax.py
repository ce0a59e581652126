"""Names, constants and expressions, written so that every dialect reads them alike."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

Dialect = Literal["postgresql", "sqlite", "duckdb"]
Step = dict[str, str]
"""One step of the query: the name of each of its columns, with that column's expression."""

_MOST_TERMS_IN_BRACKETS = 30
"""Parsers limit how deep an expression may be, and a long sum counts as deep."""
_SHORT_DECIMAL_PLACES = 4
_LARGEST_SHORT_NUMBER = 1e11
_BITS_IN_A_FLOAT = 53
_LEAST_EXPONENT = -1074


class When(NamedTuple):
    condition: str
    then: str


def identifier(name: str) -> str:
    escaped = name.replace('"', '""')
    return f'"{escaped}"'


def text(value: str) -> str:
    escaped = value.replace("'", "''")
    return f"'{escaped}'"


def real(number: float) -> str:
    """A float with an exponent. Without one, DuckDB would take it for a decimal of few digits."""
    written = repr(float(number))
    return written if "e" in written else f"{written}e0"


def exact(number: float, dialect: Dialect) -> str:
    """A number that values are compared with, and so must be read right to its last bit."""
    has_few_places = round(number, _SHORT_DECIMAL_PLACES) == number
    if has_few_places and abs(number) < _LARGEST_SHORT_NUMBER:
        return str(int(number)) if number % 1 == 0 else f"{number!r}e0"
    if dialect != "sqlite":
        return real(number)
    # SQLite may misread the last bit of a long decimal, so it gets a whole number and a power of 2.
    fraction, exponent = math.frexp(number)
    # The smallest floats have fewer bits than the rest.
    bits = min(_BITS_IN_A_FLOAT, exponent - _LEAST_EXPONENT)
    return f"{int(fraction * 2**bits)} * pow(2, {exponent - bits})"


def as_double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def case(branches: Iterable[When], otherwise: str, *, multiline: bool = False) -> str:
    """A CASE expression. With no branches, it is just the value of `otherwise`."""
    whens = [f"WHEN {branch.condition} THEN {branch.then}" for branch in branches]
    if not whens:
        return otherwise
    separator = "\n    " if multiline else " "
    return separator.join(["CASE", *whens, f"ELSE {otherwise} END"])


def sum_of(terms: list[str]) -> str:
    """The sum of any number of terms, with brackets around groups of them if there are many."""
    size = _MOST_TERMS_IN_BRACKETS
    while len(terms) > size:
        groups = [terms[first : first + size] for first in range(0, len(terms), size)]
        terms = [f"({sum_of(group)})" for group in groups]
    return "\n  + ".join(terms)


def greatest(terms: list[str], dialect: Dialect) -> str:
    """The greatest of any number of terms, none of which is NULL."""
    if len(terms) == 1:
        return terms[0]
    size = _MOST_TERMS_IN_BRACKETS
    if len(terms) > size:
        groups = [terms[first : first + size] for first in range(0, len(terms), size)]
        return greatest([greatest(group, dialect) for group in groups], dialect)
    function = "max" if dialect == "sqlite" else "greatest"
    return f"{function}({', '.join(terms)})"
