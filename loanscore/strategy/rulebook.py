"""A strategy's formulas, parsed against one version, and what they come to for applications."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.errors import InvalidSetting, SettingPath
from loanscore.formulas.facts import Facts
from loanscore.formulas.formula import Formula, Kind, Scope
from loanscore.formulas.layout import Layout
from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.parsing import parse_formula
from loanscore.lifetime.cash_flows import level_payment
from loanscore.lifetime.prospects import in_whole_months
from loanscore.strategy.loan_terms import months_in_a_period_of
from loanscore.strategy.strategy import OVER_LIMIT, Mistake, Rule, Strategy
from loanscore.version.version import Version

PASSED, FIRED, UNDECIDED = 0, 1, 2
"""What a rule or a limit comes to. It is undecided if it turns on a gap."""
_GIVEN = ("probability", "score")
"""The model's figures, which formulas may name as if they were fields."""
PAYMENT = "payment"
"""Under a strategy that has a term, formulas may name this too."""
_RECOMPUTE = ("offer", "recompute")
_MOST_VALUES = 1 << 22
"""The formulas' results that are held at one time, however many rows and rules there are."""


class Checks(NamedTuple):
    """Each array has one entry, or one row, for each application."""

    results: Array
    """PASSED, FIRED or UNDECIDED: a column for each rule, and a last one for the limit."""
    grade: Array
    """The position among the grades. It is their number if the application is past the last."""
    limit: Floats
    """It is infinite where no limit applies, and NaN where the limit turns on a gap."""
    amount: Floats
    term: Floats | None = None
    """In whole months. This and the next are None unless the strategy has a term."""
    payment: Floats | None = None
    """Each month's, at the rate of the application's grade."""

    @classmethod
    def of_no_rules(cls, rows: int) -> "Checks":
        """What a bare cutoff comes to: nothing fires, and no grade, limit or amount is known."""
        return _ONE_WITH_NO_RULES if rows == 1 else _with_no_rules(rows)

    @property
    def result_of_limit(self) -> Array:
        return self.results[:, -1]

    def take(self, rows: Array) -> "Checks":
        return Checks._make(None if array is None else array[rows] for array in self)


def _with_no_rules(rows: int) -> Checks:
    return Checks(
        results=np.zeros((rows, 1), np.uint8),
        grade=np.zeros(rows, np.int64),
        limit=np.full(rows, np.inf),
        amount=np.full(rows, np.nan),
    )


_ONE_WITH_NO_RULES = _with_no_rules(1)
"""Single applications are so common that they share this one."""


class PlacedFormula(NamedTuple):
    place: str
    """Where it stands in the file, for messages."""
    path: SettingPath
    formula: Formula
    rule: Rule | None = None
    """The rule whose condition it is, if it is one."""

    def mistake(self, text: str) -> Mistake:
        return Mistake(self.path, f"{self.place}: {text}")


class Rulebook:
    def __init__(self, strategy: Strategy, version: Version, source: str = "The strategy") -> None:
        """`source` names the strategy's file in messages."""
        self.strategy = strategy
        self._scale = version.scale
        self._source = source
        self.scope = Scope(
            version.schema,
            other_columns=[finding.column for finding in version.summary.withheld],
            given=(*_GIVEN, PAYMENT) if strategy.term else _GIVEN,
            codes=[*version.summary.codes_of_other_columns.items(), *strategy.bureau_codes.items()],
            term=strategy.term,
        )
        self.formulas: list[PlacedFormula] = []
        """All that the file has."""
        # `missing(accounts)` means a list even if only a later formula shows that there is one.
        for text in (
            *(rule.when for rule in strategy.rules),
            *(one.limit for one in strategy.grades),
        ):
            with suppress(InvalidSetting):
                parse_formula(str(text), Kind.INPUT, self.scope, source)
        self.conditions = [
            self._parse(
                f"rule {rule.code}, when", ("rules", at, "when"), rule.when, Kind.CONDITION, rule
            )
            for at, rule in enumerate(strategy.rules)
        ]
        self._limits = self._parse_limits()
        amount = _constant(np.nan)
        if strategy.amount:
            amount = self._parse("amount", ("amount",), f"`{strategy.amount}`", Kind.NUMBER)
        self.amount_name = self.scope.spelt(strategy.amount) if strategy.amount else None
        term = None
        if strategy.term:
            term = self._parse("term", ("term",), f"`{strategy.term}`", Kind.NUMBER)
        self.term_name = self.scope.spelt(strategy.term) if strategy.term else None
        self.recomputed = self._parse_recomputed()
        """Each field that an offer works out anew, after any that its formula needs."""

        # An offer writes into the recomputed fields, so each needs a column, and must be a number.
        targets = [
            self._formula("offer, recompute", (*_RECOMPUTE, name), f"`{name}`", Kind.NUMBER)
            for name in self.recomputed
        ]
        for name in self.changed_by_an_offer:
            if name in self.scope.derived_texts:
                raise InvalidSetting(
                    f"{source}, offer: {name} is a derived input, so an offer cannot set it. It "
                    "is worked out anew by itself, from the fields that its formula names.",
                    path=(*_RECOMPUTE, name),
                )
        self.layout = Layout(self.scope, [*(one.formula for one in self.formulas), *targets])
        self._program = self.layout.program([*self.conditions, *self._limits, amount])
        self._loan_program = self.layout.program([amount, term]) if term else None
        self._rates = strategy.rates
        term_field = next(
            (one for one in self.layout.schema.fields if one.name == self.term_name), None
        )
        self.months_in_a_period = months_in_a_period_of(term_field)
        """A field for the term may count years or days."""
        self._recomputations = [self.recompute(name) for name in self.recomputed]
        self._grade_bounds = np.array([grade.below for grade in strategy.grades], np.float64)

        self.follows_risk = strategy.has_limits or any(one.uses_given for one in self.conditions)
        """Whether a higher probability could make a rule fire, or bring a lower limit."""
        self._rule_codes = [*(rule.code for rule in strategy.rules), OVER_LIMIT]
        self.fired = lru_cache(4096)(self._fired)
        self.undecided = lru_cache(4096)(self._undecided)

    @property
    def changed_by_an_offer(self) -> list[str]:
        offer = self.strategy.offer
        if not offer:
            return []
        terms = [str(self.term_name)] if offer.terms else []
        return [str(self.amount_name), *terms, *self.recomputed]

    def _parse(
        self, place: str, path: SettingPath, text: str, kind: Kind, rule: Rule | None = None
    ) -> Formula:
        """Parse one of the file's formulas, and add it to `formulas`."""
        formula = self._formula(place, path, text, kind)
        self.formulas.append(PlacedFormula(place, path, formula, rule))
        return formula

    def _formula(self, place: str, path: SettingPath, text: str, kind: Kind) -> Formula:
        try:
            return parse_formula(text, kind, self.scope, f"{self._source}, {place}")
        except InvalidSetting as error:
            raise InvalidSetting(error.message, path=path) from None

    def _parse_limits(self) -> list[Formula]:
        """Each grade's limit, and then that of applications past the last grade, which is none."""
        no_limit = _constant(np.inf)
        limits = []
        for at, grade in enumerate(self.strategy.grades):
            limit = no_limit
            if grade.limit:
                place, path = f"grade {grade.name}, limit", ("grades", at, "limit")
                limit = self._parse(place, path, str(grade.limit), Kind.FINITE_NUMBER)
            limits.append(limit)
        return [*limits, no_limit]

    def _parse_recomputed(self) -> dict[str, Formula]:
        written = self.strategy.offer.recompute if self.strategy.offer else ()
        formulas = {
            self.scope.spelt(name): self._parse(
                f"offer, recompute, {name}", (*_RECOMPUTE, name), text, Kind.NUMBER
            )
            for name, text in written
        }
        needs = {
            name: [other for other in formula.names if other != name and other in formulas]
            for name, formula in formulas.items()
        }
        try:
            return {name: formulas[name] for name in TopologicalSorter(needs).static_order()}
        except CycleError:
            raise InvalidSetting(
                f"{self._source}, offer, recompute: some of its formulas need each other's "
                "results. Write each from the amount and the other inputs.",
                path=_RECOMPUTE,
            ) from None

    def reads_as(self, other: "Rulebook") -> bool:
        """Whether two rulebooks of one version make the same row of facts of any application."""
        return self._needs == other._needs

    @property
    def _needs(self) -> tuple[object, ...]:
        """All that its layout follows from, besides the version."""
        of_formulas = [(one.formula.uses, one.formula.reductions) for one in self.formulas]
        return of_formulas, self.strategy.fields, self.term_name, list(self.recomputed)

    def fields_behind(self) -> dict[str, list[str]]:
        """The fields and lists that each rule names, and the limit's field, by their codes."""
        names = [[*condition.names, *condition.list_names] for condition in self.conditions]
        names.append([self.amount_name] if self.amount_name else [])
        return dict(zip(self._rule_codes, names, strict=True))

    def fields_of_limit(self, grade: str | None) -> list[str]:
        """The amount's field, and the fields and lists that a grade's limit names."""
        names = [self.amount_name] if self.amount_name else []
        for one, limit in zip(self.strategy.grades, self._limits, strict=False):
            if one.name == grade:
                names += [*limit.names, *limit.list_names]
        return list(dict.fromkeys(names))

    def check(self, facts: Facts, probability: Floats, log_odds: Floats) -> Checks:
        """Work out every rule and limit. The two figures are the same risk, in two forms."""
        if self.strategy.bare:
            return Checks.of_no_rules(len(probability))
        given = [probability, np.rint(self._scale.points(log_odds))]
        term, payment = None, None
        if self._loan_program:
            amount, periods = self._loan_program.run(facts.values, _no_figures(len(probability))).T
            term = in_whole_months(periods * self.months_in_a_period)
            rate = self._rates[self._grade_bounds.searchsorted(probability, side="right")]
            payment = level_payment(np.ascontiguousarray(amount), rate, term)
            given.append(payment)
        rows_at_once = max(_MOST_VALUES // self._program.formula_count, 1)
        parts = []
        for start in range(0, len(probability) or 1, rows_at_once):
            rows = slice(start, start + rows_at_once)
            values = self._program.run(facts.values[rows], np.array([one[rows] for one in given]))
            checks = _checks(values, len(self.conditions), self._grade_bounds, probability[rows])
            parts.append(checks)
        if len(parts) == 1:
            return Checks(*parts[0], term, payment)
        joined = [np.concatenate(member) for member in zip(*parts, strict=True)]
        return Checks._make([*joined, term, payment])

    def recompute(self, name: str) -> "Recomputation":
        return Recomputation(self.layout, name, self.recomputed[name])

    def follow_changes(self, facts: Facts, changed: Collection[str]) -> None:
        """Work out anew, in place, all that follows from some fields that have been changed."""
        schema = self.layout.schema
        changed = {*changed, *self.recomputed}
        # A recomputed field may rest on a derived input, and a derived input on such a field.
        schema.derive(facts.values, facts.lists, changed)
        for recomputation in self._recomputations:
            facts.values[:, recomputation.column] = recomputation.values(facts.values)
            schema.derive(facts.values, facts.lists, changed)

    def _fired(self, results: bytes) -> list[str]:
        """The codes that fired, from one row of `Checks.results`."""
        return self._codes_with(results, FIRED)

    def _undecided(self, results: bytes) -> list[str] | None:
        return self._codes_with(results, UNDECIDED) or None

    def _codes_with(self, results: bytes, wanted: int) -> list[str]:
        return [
            code for code, result in zip(self._rule_codes, results, strict=True) if result == wanted
        ]

    def length_of_codes(self, checks: Checks) -> int:
        """The characters that these applications' lists of `rules` and `undecided` would take."""
        lengths = np.array([len(code) + len('"",') for code in self._rule_codes])
        times_listed = np.count_nonzero(checks.results != PASSED, axis=0)
        return int(times_listed @ lengths)


class Recomputation:
    """Works out one field that follows from the amount."""

    def __init__(self, layout: Layout, name: str, formula: Formula) -> None:
        self.column = layout.column(name)
        self._program = layout.program([formula])

    def values(self, rows: Floats) -> Floats:
        """The field's value in each row of facts. The model has not scored these rows yet."""
        return self._program.run(rows, _no_figures(len(rows)))[:, 0]


def _no_figures(row_count: int) -> Floats:
    """The given values of rows that have not been scored."""
    return np.full((len(_GIVEN) + 1, row_count), np.nan)


def _constant(value: float) -> Formula:
    return Formula((Instruction(Op.CONSTANT, value),))


@kernel
def _checks(
    values: Floats, rule_count: int, grade_bounds: Floats, probability: Floats
) -> tuple[Array, Array, Floats, Floats]:
    """The members of `Checks`.

    A row of `values` has each rule's condition, each grade's limit, the limit past the last grade,
    and last the amount.
    """
    row_count = len(values)
    results = np.full((row_count, rule_count + 1), PASSED, np.uint8)
    grades = np.zeros(row_count, np.int64)
    limits = np.empty(row_count)
    amounts = values[:, -1].copy()
    for row in range(row_count):
        for rule in range(rule_count):
            if np.isnan(values[row, rule]):
                results[row, rule] = UNDECIDED
            elif values[row, rule] == 1:
                results[row, rule] = FIRED
        for bound in grade_bounds:
            if probability[row] >= bound:
                grades[row] += 1
        # Six decimals are kept, so that 0.35 * 22000 is a limit of 7700 and not a hair less.
        limit = np.rint(1e6 * values[row, rule_count + grades[row]]) / 1e6
        limits[row] = limit
        if amounts[row] > limit:
            results[row, rule_count] = FIRED
        elif limit != np.inf and (np.isnan(limit) or np.isnan(amounts[row])):
            results[row, rule_count] = UNDECIDED
    return results, grades, limits, amounts
