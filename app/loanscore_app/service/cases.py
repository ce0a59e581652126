"""Logged decisions as people read them: with labels, a currency, and their causes in words."""

import math
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from loanscore.deciding.answers import Record
from loanscore.deciding.causes import Cause, Causes
from loanscore.deciding.decider import Decider
from loanscore.deciding.field_labels import labels_of, money_fields_of
from loanscore.errors import InvalidApplication, LoanscoreError
from loanscore.schema.applications import Inputs
from loanscore.strategy.strategy import Strategy
from loanscore_app.log.logged import Logged, MadeBy
from loanscore_app.served_models import ServedModels


class Legend(TypedDict):
    """What it takes to show an application to a person."""

    labels: dict[str, str]
    """By the name of each field and list. A record's field is named as `list.field`."""
    currency: str
    money: list[str]
    """The fields that hold sums of money."""
    amount: str | None
    """The field that holds the amount asked for, if the strategy names one."""
    term: str | None
    formulas: dict[str, str]
    """The formula of each derived input."""


class Case(TypedDict):
    why: list[Cause]
    derived: dict[str, float | None]
    """The value that each derived input had."""
    legend: Legend


class Interpreter(NamedTuple):
    """What can still be said of the decisions of one version and strategy."""

    causes: Causes
    legend: Legend
    decider: Decider | None
    """It is None if its files are lost."""

    def why(self, answer: Record, inputs: Inputs) -> list[Cause]:
        """The causes of an answer, and a note on any of its records that could not count."""
        causes = self.causes.of(answer, inputs)
        if self.decider and self.decider.schema.lists:
            # A value from a table may not be readable without the table's other rows.
            with suppress(InvalidApplication):
                schema = self.decider.schema
                causes += self.causes.about_later_records(schema, schema.parse_one(inputs))
        return causes


def legend_of(deciders: list[Decider], currency: str) -> Legend:
    """Where the deciders differ, the first has its way."""
    legend = Legend(labels={}, currency=currency, money=[], amount=None, term=None, formulas={})
    for decider in reversed(deciders):
        rulebook = decider.judge.rulebook
        legend["labels"] |= labels_of(decider.schema)
        legend["money"] = list(dict.fromkeys([*money_fields_of(decider), *legend["money"]]))
        legend["amount"] = rulebook.amount_name
        legend["term"] = rulebook.term_name
        legend["formulas"] |= decider.schema.derived
    return legend


def causes_under_the_strategy(served: ServedModels, made_by: MadeBy) -> Causes:
    """This loads no version. A referral must stay in the queue even if its strategy is lost."""
    with suppress(LoanscoreError):
        return Causes(served.strategy_of(made_by))
    return Causes(Strategy(made_by.cutoff))


def interpreter_of(served: ServedModels, made_by: MadeBy) -> Interpreter:
    try:
        decider = served.decider_of(made_by)
    except LoanscoreError:
        causes = causes_under_the_strategy(served, made_by)
        return Interpreter(causes, legend_of([], served.currency), decider=None)
    return Interpreter(Causes.under(decider), legend_of([decider], served.currency), decider)


def case_of(served: ServedModels, logged: Logged) -> Case:
    interpreter = interpreter_of(served, logged.made_by)
    decider = interpreter.decider
    derived = {}
    if decider and decider.schema.derived:
        facts = dict(zip(decider.schema.names, logged.parsed(decider.schema), strict=False))
        derived = {name: _none_for_a_gap(facts[name]) for name in decider.schema.derived}
    why = interpreter.why(logged.record, logged.record["inputs"])
    return Case(why=why, derived=derived, legend=interpreter.legend)


def _none_for_a_gap(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value
