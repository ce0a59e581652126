"""Logged applications at the amount and the term that were lent.

A loan that was made on an offer, or on an underwriter's own terms, has the risk of those terms.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.formulas.facts import Facts
from loanscore.schema.fields import NumberField
from loanscore.strategy.loan_terms import has_doubtful_unit, in_periods_of
from loanscore.words.asked_terms import likely_amounts, likely_terms
from loanscore.words.loading import load_vocabulary
from loanscore_app.log.database import Database
from loanscore_app.log.loans.reading import ShownLoan, loans_of
from loanscore_app.log.logged import Logged, MadeBy
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import ExportedRecord, records_in

_DECISIONS_AT_ONCE = 5000
_LEAST_SHARE = 0.02
_MOST_SHARE = 10.0
"""A figure outside these shares of what was asked for is in another unit, such as cents."""


class AsLent(NamedTuple):
    """A decision, and how its application differs at the terms that were lent."""

    decision: Logged
    changes: Mapping[str, float | None]
    """The amount and the term if they differ, and then the fields that follow from them."""
    facts: list[float | None]
    """The whole row of facts, if anything differs."""

    def exported(self) -> ExportedRecord:
        record = cast("ExportedRecord", self.decision.shown())
        if self.changes:
            record["as_lent"] = dict(self.changes)
        return record

    def as_if_asked_for(self) -> Logged:
        """The decision with the application that would have asked for those terms."""
        if not self.changes:
            return self.decision
        record = self.decision.record.copy()
        record["inputs"] = {**record["inputs"], **self.changes}
        record["parsed"] = self.facts
        return replace(self.decision, record=record)


def as_lent(
    database: Database, found: Iterator[Logged], decider_of: Callable[[MadeBy], Decider | None]
) -> Iterator[AsLent]:
    """Every decision, in the order given. One that has no loan, or no decider, has no changes."""

    @cache
    def lending_of(made_by: MadeBy) -> _Lending | None:
        decider = decider_of(made_by)
        return _Lending(decider) if decider else None

    pages = in_portions(found, lambda one: records_in(one.record), most_items=_DECISIONS_AT_ONCE)
    for page in pages:
        decision_ids = [one.record["decision_id"] for one in page]
        with database.reading() as connection:
            loans = loans_of(database, connection, decision_ids)
        lent_by: defaultdict[MadeBy, list[Logged]] = defaultdict(list)
        for decision_id, decision in zip(decision_ids, page, strict=True):
            if decision_id in loans:
                lent_by[decision.made_by].append(decision)

        changed: dict[str, AsLent] = {}
        for made_by, decisions in lent_by.items():
            if lending := lending_of(made_by):
                changed |= lending.changed(decisions, loans)
        for decision_id, decision in zip(decision_ids, page, strict=True):
            yield changed.get(decision_id) or AsLent(decision, changes={}, facts=[])


class _Lending:
    """Moves the applications that one decider decided to other terms, as its offers do."""

    def __init__(self, decider: Decider) -> None:
        self._schema = decider.schema
        self._rulebook = decider.judge.rulebook
        settings = decider.version.summary.settings
        vocabulary = load_vocabulary().with_descriptions(settings.all_descriptions())
        numbers = {
            one.name: one for one in self._schema.sent_fields if isinstance(one, NumberField)
        }
        declared = self._rulebook.amount_name
        if settings.business and not declared:
            declared = settings.business.amount
        amounts = likely_amounts(list(numbers), vocabulary, declared=declared)
        term_name = self._rulebook.term_name
        terms = [term_name] if term_name and term_name in numbers else likely_terms(list(numbers))
        self._amount = numbers[amounts[0]] if len(amounts) == 1 else None
        self._term = numbers[terms[0]] if len(terms) == 1 else None

    def changed(self, decisions: list[Logged], loans: Mapping[str, ShownLoan]) -> dict[str, AsLent]:
        """Those of the decisions whose loans have other terms than were asked for, by their ids."""
        lent = self._lent([loans[one.record["decision_id"]] for one in decisions])
        asked = np.array([one.parsed(self._schema) for one in decisions], np.float64)
        X = asked.copy()
        column_of = self._rulebook.layout.column
        for name, values in lent.items():
            X[:, column_of(name)] = _where_credible(values, asked=asked[:, column_of(name)])

        rows = np.flatnonzero(_differs(X, asked).any(axis=1))
        if not len(rows):
            return {}
        decisions = [decisions[row] for row in rows]
        asked, X = asked[rows], X[rows]
        lists = self._schema.reread_lists(X, [one.record["inputs"] for one in decisions]).lists
        self._rulebook.follow_changes(Facts(X, self._schema.input_count, lists), lent)

        columns = {name: column_of(name) for name in (*lent, *self._rulebook.recomputed)}
        changed = {}
        for decision, values, differs in zip(decisions, X, _differs(X, asked), strict=True):
            facts = [None if np.isnan(value) else value for value in values.tolist()]
            changes = {name: facts[column] for name, column in columns.items() if differs[column]}
            changed[decision.record["decision_id"]] = AsLent(decision, changes, facts)
        return changed

    def _lent(self, loans: list[ShownLoan]) -> dict[str, Floats]:
        """The loans' terms, under the names of the fields that ask for them."""
        lent = {}
        if self._amount:
            lent[self._amount.name] = np.array([loan["amount"] for loan in loans], np.float64)
        if self._term and not has_doubtful_unit(self._term):
            months = np.array([loan["term"] for loan in loans], np.float64)
            lent[self._term.name] = in_periods_of(self._term, months)
        return lent


def _where_credible(lent: Floats, *, asked: Floats) -> Floats:
    """What was lent, or else what was asked for. A gap in the application stays a gap."""
    is_credible = (lent >= _LEAST_SHARE * asked) & (lent <= _MOST_SHARE * asked)
    return np.where(is_credible, lent, asked)


def _differs(new: Floats, old: Floats) -> Bools:
    return ~np.isclose(new, old, rtol=1e-12, atol=0, equal_nan=True)
