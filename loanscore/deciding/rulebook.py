"""A strategy's rules, grades and limits, compiled against one version's inputs."""

from collections.abc import Iterator
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.deciding import program as op
from loanscore.deciding.expressions import Expression, compile_expression
from loanscore.deciding.program import Program
from loanscore.deciding.reasons import Reason
from loanscore.deciding.rule_fields import RuleFields
from loanscore.deciding.strategy import OVER_LIMIT, Strategy, Verdicts
from loanscore.errors import InvalidSetting
from loanscore.registry.version import Version

FIRED, UNDECIDED = 1, 2
_LIMIT_TEXT = "The amount requested is more than we can lend on this application"


class Checks(NamedTuple):
    results: Array
    """Of shape (rows, rules + 1): 0, FIRED or UNDECIDED. The last column is the limit's."""
    grade: Array
    """Positions among the grades, or their number if none applies."""
    limit: Floats
    amount: Floats

    def take(self, rows: Array) -> "Checks":
        return Checks(*(array[rows] for array in self))


class Rulebook:
    def __init__(self, strategy: Strategy, version: Version, source: str = "The strategy") -> None:
        self.strategy, self._scale, self._source = strategy, version.scale, source
        self.fields = RuleFields(version.schema, [f.column for f in version.summary.withheld])
        self.expressions: dict[str, Expression] = {}
        """By their place in the file."""
        rules = [self._compiled(f"rule {r.code}, when", r.when, True) for r in strategy.rules]
        limits = [
            self._compiled(f"grade {grade.name}, limit", str(grade.limit)).steps
            if grade.limit
            else [(op.NUMBER, np.inf)]
            for grade in strategy.grades
        ]
        amount: op.Steps = [(op.NUMBER, np.nan)]
        if strategy.amount:
            amount = self._compiled("amount", f"`{strategy.amount}`").steps
        self._program = Program([*(r.steps for r in rules), *limits, [(op.NUMBER, np.inf)], amount])
        self.recomputed = [
            (self._own_column(name), self._compiled(f"offer, recompute, {name}", text))
            for name, text in (strategy.offer.recompute if strategy.offer else ())
        ]
        self.recomputed = self._in_working_order(self.recomputed)
        self.schema = self.fields.schema
        self.follows_risk = any(grade.limit for grade in strategy.grades) or any(
            step in (op.PROBABILITY, op.SCORE) for rule in rules for step, _ in rule.steps
        )
        self.codes = [*(rule.code for rule in strategy.rules), OVER_LIMIT]
        self._declines = np.array([rule.then == "decline" for rule in strategy.rules], np.bool_)
        self._belows = np.array([grade.below for grade in strategy.grades], np.float64)
        self._reasons = [
            Reason(code=rule.code, text=rule.text, features=compiled.names)
            for rule, compiled in zip(strategy.rules, rules, strict=True)
        ]
        features = [self.fields.spelt(strategy.amount)] if strategy.amount else []
        self._reasons.append(
            Reason(code=OVER_LIMIT, text=strategy.limit_text or _LIMIT_TEXT, features=features)
        )
        self.fired = lru_cache(4096)(lambda row: [*self._codes(row, FIRED)])
        self.undecided = lru_cache(4096)(lambda row: [*self._codes(row, UNDECIDED)] or None)

    def _compiled(self, place: str, text: str, condition: bool = False) -> Expression:
        self.expressions[place] = compile_expression(
            text, self.fields, f"{self._source}, {place}", condition=condition
        )
        return self.expressions[place]

    def _own_column(self, name: str) -> int:
        if getattr(self.fields.input(name), "kind", "number") != "number":
            raise InvalidSetting(f"{self._source}, offer, recompute: {name} is not a number.")
        return self.fields.value(name)

    def _in_working_order(
        self, found: list[tuple[int, Expression]]
    ) -> list[tuple[int, Expression]]:
        """Each after those that it is worked out from."""
        made = dict(found)
        needs = {
            at: [other for other in made if other != at and (op.COLUMN, other) in own.steps]
            for at, own in found
        }
        try:
            return [(at, made[at]) for at in TopologicalSorter(needs).static_order()]
        except CycleError:
            raise InvalidSetting(
                f"{self._source}, offer, recompute: some need each other."
            ) from None

    def _codes(self, row: bytes, result: int) -> Iterator[str]:
        return (code for code, own in zip(self.codes, row, strict=True) if own == result)

    def check(self, X: Floats, probability: Floats, log_odds: Floats) -> tuple[Checks, Verdicts]:
        values = self._program.run(X, probability, np.rint(self._scale.points(log_odds)))
        *checks, verdicts = _judge(values, self._declines, self._belows, probability)
        return Checks(*checks), Verdicts(verdicts[0], verdicts[1], verdicts[2])

    def reasons(self, results: Array, *, declined: bool) -> list[Reason]:
        """Of one application: the rules that declined it, or else those that referred it."""
        declining = [*self._declines.tolist(), True]
        return [
            reason
            for reason, result, declines in zip(
                self._reasons, results.tolist(), declining, strict=True
            )
            if result == FIRED and declines == declined
        ]


@kernel
def _judge(
    values: Floats, declines: Array, belows: Floats, probability: Floats
) -> tuple[Array, Array, Floats, Floats, Array]:
    """`values` are those of the rules, of each grade's limit, of no limit, and of the amount."""
    rows, rules = len(values), len(declines)
    results, verdicts = np.zeros((rows, rules + 1), np.uint8), np.zeros((3, rows), np.bool_)
    grade, limit = np.zeros(rows, np.int64), np.empty(rows)
    for row in range(rows):
        for rule in range(rules):
            value = values[row, rule]
            if value != 0:
                results[row, rule] = FIRED if value == 1 else UNDECIDED
                verdicts[0 if value == 1 and declines[rule] else 2, row] = True
        for below in belows:
            grade[row] += probability[row] >= below
        limit[row], amount = np.rint(1e6 * values[row, rules + grade[row]]) / 1e6, values[row, -1]
        if amount > limit[row]:
            results[row, rules], verdicts[1, row] = FIRED, True
        elif limit[row] != np.inf and not amount <= limit[row]:
            results[row, rules], verdicts[2, row] = UNDECIDED, True
    return results, grade, limit, values[:, -1].copy(), verdicts
