"""The steps that take a scorecard's inputs to the log-odds of default, and to its reasons.

An input's *loss* is how far its points fall short of usual. Inputs that share a factor give one
reason, whose *cost* is the sum of their losses. It is given under the input that lost most.
"""

from loanscore.deciding.factors import MOST_REASONS
from loanscore.exporting.card import Card, Line
from loanscore.exporting.sql.inputs import is_undated
from loanscore.exporting.sql.sentences import sent_columns, sentence, value_text
from loanscore.exporting.sql.syntax import (
    Dialect,
    Step,
    When,
    as_double,
    case,
    exact,
    greatest,
    real,
    sum_of,
    text,
)
from loanscore.exporting.unpacked import Unpacked


def card_inputs(model: Unpacked, card: Card, dialect: Dialect) -> Step:
    """What the reasons need of the lender's table, besides the inputs `x0`, `x1` and so on."""
    step = sent_columns(model)
    if any(line.is_undated for lines in card.lines.values() for line in lines):
        step["undated"] = case([When(is_undated(model, dialect), "1")], otherwise="0")
    return step


def card_steps(model: Unpacked, card: Card, dialect: Dialect) -> list[Step]:
    """Steps from the inputs to `odds` and what `reason_columns` reads."""
    scale = model.decider.version.scale
    points = sum_of([real(card.base), *(f"points{column}" for column in card.lines)])
    points_over_even_odds = f"{as_double(points)} - {real(scale.points(0.0))}"
    odds = f"({points_over_even_odds}) / {real(scale.factor)}"

    reasons = _passed_on(card, "code", "text")
    costs = {f"cost{column}": _cost(card, column) for column in card.lines}
    places = {f"place{column}": _place(card, column) for column in card.lines}
    trifle = {"trifle": _trifle(card, dialect)}
    return [
        _lines_step(model, card, dialect),
        {"odds": odds} | reasons | costs,
        {"odds": "odds"} | reasons | _passed_on(card, "cost") | trifle,
        {"odds": "odds"} | reasons | places,
    ]


def reason_columns(card: Card) -> list[str]:
    """The answer's columns for the code and the text of each reason, the costliest first."""
    columns = []
    for place in range(1, MOST_REASONS + 1):
        for part in ("code", "text"):
            branches = [When(f"place{at} = {place}", f"{part}{at}") for at in card.lines]
            columns.append(f"{case(branches, otherwise='NULL')} AS reason_{place}_{part}")
    return columns


def _passed_on(card: Card, *parts: str) -> Step:
    return {f"{part}{column}": f"{part}{column}" for column in card.lines for part in parts}


def _lines_step(model: Unpacked, card: Card, dialect: Dialect) -> Step:
    """For each input, the points and the reason of the line that holds."""
    step = {}
    for column, lines in card.lines.items():
        values_of = {
            "points": [real(line.points) for line in lines],
            "loss": [real(card.loss(column, line)) for line in lines],
            "code": [text(line.reason["code"]) for line in lines],
            "text": [sentence(model, column, line) for line in lines],
        }
        if card.sharing_with(column):
            values_of["factor"] = [str(line.factor) for line in lines]

        conditions = [_holds(column, line, dialect) for line in lines[:-1]]
        for name, values in values_of.items():
            branches = map(When, conditions, values[:-1])
            step[f"{name}{column}"] = case(branches, otherwise=values[-1], multiline=True)
        step[f"text{column}"] = value_text(model, column, step[f"text{column}"], dialect)
    return step


def _holds(column: int, line: Line, dialect: Dialect) -> str:
    if line.is_undated:
        return "undated = 1"
    if line.equals:
        codes = ", ".join(exact(float(code), dialect) for code in line.equals)
        return f"x{column} IN ({codes})"
    if line.up_to is None:
        return f"x{column} IS NULL"
    return f"x{column} <= {exact(line.up_to, dialect)}"


def _cost(card: Card, column: int) -> str:
    """The cost of an input's factor, or 0 if another of the factor's inputs lost more."""
    lost_more = []
    losses = [f"loss{column}"]
    for other in card.sharing_with(column):
        shares = f"factor{other} = factor{column}"
        lost_more.append(When(f"{shares} AND {_is_ahead('loss', other, of=column)}", real(0)))
        losses.append(case([When(shares, f"loss{other}")], otherwise=real(0)))
    return case(lost_more, otherwise=" + ".join(losses))


def _trifle(card: Card, dialect: Dialect) -> str:
    """The least cost that gives a reason."""
    share, least, most = map(real, card.trifles)
    largest = greatest([f"cost{column}" for column in card.lines], dialect)
    at_least = greatest([f"{share} * {largest}", least], dialect)
    return case([When(f"{at_least} > {most}", most)], otherwise=at_least)


def _place(card: Card, column: int) -> str:
    """An input's place among the reasons, from 1, or NULL if it gives none."""
    others_ahead = [
        f"CAST({_is_ahead('cost', other, of=column)} AS INTEGER)"
        for other in card.lines
        if other != column
    ]
    return f"CASE WHEN cost{column} >= trifle THEN {sum_of(['1', *others_ahead])} END"


def _is_ahead(figure: str, column: int, *, of: int) -> str:
    """Whether one input's figure ranks before another's. The earlier input wins a tie."""
    operator = ">=" if column < of else ">"
    return f"{figure}{column} {operator} {figure}{of}"
