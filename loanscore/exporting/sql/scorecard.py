"""The steps that take a scorecard's inputs to the log-odds of default, and to its reasons.

A factor is the inputs that share one reason. Its cost is how far their points fall short of usual.
"""

from loanscore.deciding.explanations import MOST_REASONS
from loanscore.exporting.card import Card, Line
from loanscore.exporting.sql.syntax import (
    Dialect,
    Step,
    When,
    as_double,
    case,
    exact,
    real,
    sum_of,
    text,
)
from loanscore.version.scale import Scale

_LEAST_COST = "1e-9"
"""A smaller cost is only rounding, and gives no reason."""


def card_steps(card: Card, scale: Scale, dialect: Dialect) -> list[Step]:
    """Steps from the columns `x0`, `x1` and so on, to `odds` and what `reason_columns` reads."""
    return [_inputs_step(card, dialect), _factors_step(card, scale), _places_step(card)]


def reason_columns(card: Card) -> list[str]:
    """The answer's columns for the code and the text of each reason, the costliest first."""
    factors = range(len(card.factors))
    columns = []
    for place in range(1, MOST_REASONS + 1):
        for part in ("code", "text"):
            branches = [When(f"place{factor} = {place}", f"{part}{factor}") for factor in factors]
            columns.append(f"{case(branches, otherwise='NULL')} AS reason_{place}_{part}")
    return columns


def _inputs_step(card: Card, dialect: Dialect) -> Step:
    """For each input, the points and the reason of the line that holds."""
    step = {}
    for column, lines in card.lines.items():
        values_of = {"points": [real(line.points) for line in lines]}
        if card.has_blameless_line(column):
            values_of["blamed"] = [real(card.blamed(column, line)) for line in lines]
        values_of["code"] = [text(line.reason["code"]) for line in lines]
        values_of["text"] = [text(line.reason["text"]) for line in lines]

        conditions = [_holds(column, line, dialect) for line in lines[:-1]]
        for name, values in values_of.items():
            branches = map(When, conditions, values[:-1])
            step[f"{name}{column}"] = case(branches, otherwise=values[-1], multiline=True)
    return step


def _holds(column: int, line: Line, dialect: Dialect) -> str:
    if line.equals:
        codes = ", ".join(exact(float(code), dialect) for code in line.equals)
        return f"x{column} IN ({codes})"
    if line.up_to is None:
        return f"x{column} IS NULL"
    return f"x{column} <= {exact(line.up_to, dialect)}"


def _factors_step(card: Card, scale: Scale) -> Step:
    """The log-odds, and for each factor its cost and the reason of its costliest input."""
    points = sum_of([real(card.base), *(f"points{column}" for column in card.lines)])
    points_over_even_odds = f"{as_double(points)} - {real(scale.points(0.0))}"
    step = {"odds": f"({points_over_even_odds}) / {real(scale.factor)}"}
    for factor, columns in enumerate(card.factors):
        step[f"cost{factor}"] = " + ".join(_cost(card, column) for column in columns)
        step[f"code{factor}"] = _of_costliest_input(card, columns, part="code")
        step[f"text{factor}"] = _of_costliest_input(card, columns, part="text")
    return step


def _cost(card: Card, column: int) -> str:
    points = f"blamed{column}" if card.has_blameless_line(column) else f"points{column}"
    return f"({real(card.usual[column])} - {points})"


def _of_costliest_input(card: Card, columns: list[int], *, part: str) -> str:
    """The code or the text of the reason of whichever input costs the most."""
    branches = []
    for position, column in enumerate(columns[:-1]):
        later_columns = columns[position + 1 :]
        comparisons = [f"{_cost(card, column)} >= {_cost(card, later)}" for later in later_columns]
        branches.append(When(" AND ".join(comparisons), f"{part}{column}"))
    return case(branches, otherwise=f"{part}{columns[-1]}")


def _places_step(card: Card) -> Step:
    """Each factor's place among the costs, from 1. The log-odds and the reasons are passed on."""
    factors = range(len(card.factors))
    step = {"odds": "odds"}
    for factor in factors:
        step[f"code{factor}"] = f"code{factor}"
        step[f"text{factor}"] = f"text{factor}"
    for factor in factors:
        others_ahead = [_is_ahead(other, of=factor) for other in factors if other != factor]
        place = " + ".join(["1", *others_ahead])
        step[f"place{factor}"] = f"CASE WHEN cost{factor} > {_LEAST_COST} THEN {place} END"
    return step


def _is_ahead(factor: int, *, of: int) -> str:
    """1 if one factor ranks before another, and otherwise 0. The earlier factor wins a tie."""
    operator = ">=" if factor < of else ">"
    return f"CAST(cost{factor} {operator} cost{of} AS INTEGER)"
