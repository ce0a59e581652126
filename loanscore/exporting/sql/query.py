"""One SELECT over the table `applications`, as a chain of named steps.

Each step is materialised, or a planner would copy a whole sum of trees into each use of it.
"""

from collections.abc import Iterable, Sequence

from loanscore.exporting.card import Card
from loanscore.exporting.sql.inputs import input_value, sent
from loanscore.exporting.sql.scorecard import card_inputs, card_steps, reason_columns
from loanscore.exporting.sql.syntax import Dialect, Step, When, case, identifier, real
from loanscore.exporting.sql.trees import tree_steps
from loanscore.exporting.unpacked import Unpacked
from loanscore.scoring.calibration import MOST_LOG_ODDS
from loanscore.version.scale import Scale

_FEW_ROWS_HINT = """
-- Always true. The planner then expects few rows, and does not spend minutes compiling the trees.
WHERE one = 1 AND one + 1 = 2 AND one + 2 = 3"""


def as_sql(model: Unpacked, card: Card | None, dialect: Dialect, carry: Sequence[str]) -> str:
    """The query for a card, or else for the trees. It gives back the columns in `carry` too."""
    scale = model.decider.version.scale
    carried = {f"c{position}": name for position, name in enumerate(carry)}
    needs_hint = dialect == "postgresql" and not card

    first_step = {alias: sent(name) for alias, name in carried.items()}
    first_step |= {f"x{column}": input_value(model, column, dialect) for column in model.columns}
    if card:
        first_step |= card_inputs(model, card, dialect)
    if needs_hint:
        first_step["one"] = "1"
    selects = [_select(_columns(first_step), source="applications AS a")]

    later_steps = card_steps(model, card, dialect) if card else tree_steps(model, dialect)
    for previous, step in enumerate(later_steps, start=1):
        selects.append(_select([*carried, *_columns(step)], source=f"step{previous}"))
    if needs_hint:
        selects[1] += _FEW_ROWS_HINT

    answers = [f"{alias} AS {identifier(name)}" for alias, name in carried.items()]
    answers += _probability_and_score(scale)
    if card:
        answers += reason_columns(card)

    chain = ",\n".join(
        f"step{number} AS MATERIALIZED (\n{select}\n)"
        for number, select in enumerate(selects, start=1)
    )
    last_select = _select(answers, source=f"step{len(selects)}")
    return f"WITH {chain}\n{last_select}\n"


def _probability_and_score(scale: Scale) -> list[str]:
    too_far = When(f"abs(odds) > {MOST_LOG_ODDS}", f"{MOST_LOG_ODDS} * sign(odds)")
    bounded_odds = case([too_far], otherwise="odds")
    points = f"{real(scale.points(0.0))} + {real(scale.factor)} * odds"
    return [
        f"1 / (1 + exp(-({bounded_odds}))) AS probability",
        f"CAST(round({points}) AS INTEGER) AS score",
    ]


def _columns(step: Step) -> list[str]:
    return [name if name == value else f"{value} AS {name}" for name, value in step.items()]


def _select(columns: Iterable[str], *, source: str) -> str:
    listed = ",\n  ".join(columns)
    return f"SELECT\n  {listed}\nFROM {source}"
