"""A strategy's rules, grades and limits, compiled against one version's inputs."""

from collections.abc import Iterator
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.deciding.reasons import Reason
from loanscore.deciding.strategy import OVER_LIMIT, Strategy, Verdicts
from loanscore.errors import InvalidSetting
from loanscore.formulas.formula import Formula, Kind, Scope
from loanscore.formulas.layout import Layout
from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.parsing import parse_formula
from loanscore.registry.version import Version

FIRED, UNDECIDED = 1, 2
_GIVEN = ("probability", "score")
_MOST_VALUES = 1 << 22
"""The formulas' results that are held at one time, however many rows and rules there are."""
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
        self.scope = Scope(
            version.schema,
            other_columns=[finding.column for finding in version.summary.withheld],
            given=_GIVEN,
            codes=[*version.summary.codes_of_other_columns.items(), *strategy.codes.items()],
        )
        self.formulas: dict[str, Formula] = {}
        """By their place in the file."""
        rules = [
            self._parsed(f"rule {r.code}, when", r.when, Kind.CONDITION) for r in strategy.rules
        ]
        no_limit = _constant(np.inf)
        limits = [
            self._parsed(f"grade {grade.name}, limit", str(grade.limit), Kind.FINITE_NUMBER)
            if grade.limit
            else no_limit
            for grade in strategy.grades
        ]
        amount = _constant(np.nan)
        if strategy.amount:
            amount = self._parsed("amount", f"`{strategy.amount}`", Kind.NUMBER)
        recomputed = {
            self.scope.spelt(name): self._parsed(f"offer, recompute, {name}", text, Kind.NUMBER)
            for name, text in (strategy.offer.recompute if strategy.offer else ())
        }
        self.recomputed = self._in_working_order(recomputed)
        targets = [
            parse_formula(f"`{name}`", Kind.NUMBER, self.scope, f"{source}, offer, recompute")
            for name in recomputed
        ]
        self.layout = Layout(self.scope, [*self.formulas.values(), *targets])
        self.schema = self.layout.schema
        self._program = self.layout.program([*rules, *limits, no_limit, amount])
        self.follows_risk = any(grade.limit for grade in strategy.grades) or any(
            rule.uses_given for rule in rules
        )
        self.codes = [*(rule.code for rule in strategy.rules), OVER_LIMIT]
        self._declines = np.array([rule.then == "decline" for rule in strategy.rules], np.bool_)
        self._belows = np.array([grade.below for grade in strategy.grades], np.float64)
        self._reasons = [
            Reason(code=rule.code, text=rule.text, features=compiled.names)
            for rule, compiled in zip(strategy.rules, rules, strict=True)
        ]
        features = [self.scope.spelt(strategy.amount)] if strategy.amount else []
        self._reasons.append(
            Reason(code=OVER_LIMIT, text=strategy.limit_text or _LIMIT_TEXT, features=features)
        )
        self.fired = lru_cache(4096)(lambda row: [*self._codes(row, FIRED)])
        self.undecided = lru_cache(4096)(lambda row: [*self._codes(row, UNDECIDED)] or None)

    def _parsed(self, place: str, text: str, kind: Kind) -> Formula:
        self.formulas[place] = parse_formula(text, kind, self.scope, f"{self._source}, {place}")
        return self.formulas[place]

    def _in_working_order(self, recomputed: dict[str, Formula]) -> dict[str, Formula]:
        """Each after those that it is worked out from."""
        needs = {
            name: [other for other in formula.names if other != name and other in recomputed]
            for name, formula in recomputed.items()
        }
        try:
            return {name: recomputed[name] for name in TopologicalSorter(needs).static_order()}
        except CycleError:
            raise InvalidSetting(
                f"{self._source}, offer, recompute: some need each other."
            ) from None

    def _codes(self, row: bytes, result: int) -> Iterator[str]:
        return (code for code, own in zip(self.codes, row, strict=True) if own == result)

    def check(self, X: Floats, probability: Floats, log_odds: Floats) -> tuple[Checks, Verdicts]:
        given = np.array([probability, np.rint(self._scale.points(log_odds))])
        step = max(_MOST_VALUES // self._program.formula_count, 1)
        parts = []
        for start in range(0, len(X) or 1, step):
            rows = slice(start, start + step)
            values = self._program.run(X[rows], np.ascontiguousarray(given[:, rows]))
            parts.append(_judge(values, self._declines, self._belows, probability[rows]))
        *checks, verdicts = parts[0]
        if len(parts) > 1:
            *columns, verdict_parts = zip(*parts, strict=True)
            checks = [np.concatenate(column) for column in columns]
            verdicts = np.concatenate(verdict_parts, axis=1)
        return Checks(*checks), Verdicts(verdicts[0], verdicts[1], verdicts[2])

    def length_of_codes(self, results: Array) -> int:
        """The characters that these applications' lists of `rules` and `undecided` would take."""
        lengths = np.array([len(code) + len('"",') for code in self.codes])
        return int(np.count_nonzero(results, axis=0) @ lengths)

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


def _constant(value: float) -> Formula:
    return Formula((Instruction(Op.CONSTANT, value),))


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
