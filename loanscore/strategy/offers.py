"""Counter-offers: the largest amount that the whole strategy would approve, at the closest term."""

import math
from typing import NamedTuple, NotRequired

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Floats
from loanscore.formulas.facts import Facts
from loanscore.strategy.judge import Judge, Judgement
from loanscore.strategy.offer_steps import FIRST_TRIES, MOST_TRIES, first_steps, steps_between
from loanscore.strategy.rulebook import PASSED
from loanscore.strategy.strategy import APPROVE, DECLINE, OfferTerms

_TRIES_AT_ONCE = 1 << 15
_ROUNDING = 1e-9
"""It keeps an amount that lies exactly on a step from being counted a step off."""


class Offer(TypedDict):
    amount: float
    probability: float
    grade: str | None
    rate: float | None
    limit: NotRequired[float]
    """That of the offer's own grade, which may be better than the application's."""
    term: NotRequired[int]
    payment: NotRequired[float]


class _Searches(NamedTuple):
    """Each is of one application at one term. Amounts are counted in steps up from the least."""

    row: Array
    asked: Floats
    term: Floats
    """In months. It is NaN where the term stays as it was asked for."""
    last_step: Floats


class _Found(NamedTuple):
    """For each search, the largest amount that has passed so far and its figures, or else NaN."""

    amount: Floats
    probability: Floats
    grade: Floats
    limit: Floats
    term: Floats
    payment: Floats


class Offers:
    def __init__(self, judge: Judge, terms: OfferTerms, *, is_bound: bool) -> None:
        """`is_bound` is whether the model follows its inputs' directions."""
        rulebook = judge.rulebook
        self._judge = judge
        self._terms = terms
        self._amount_column = rulebook.layout.column(str(rulebook.amount_name))
        self._schema = rulebook.layout.schema
        self._changed = set(rulebook.changed_by_an_offer)
        moves_with_amount = self._changed | {
            name
            for name, formula in rulebook.layout.derived.items()
            if not self._changed.isdisjoint(formula.names)
        }
        self._unmovable_rules = [
            place
            for place, condition in enumerate(rulebook.conditions)
            if moves_with_amount.isdisjoint(condition.names) and not condition.uses_given
        ]
        """The rules that come to the same for every offer."""

        # Where more money may lower the risk, a larger amount can pass above some that fail.
        moving = moves_with_amount - {rulebook.term_name}
        directions = [field.direction for field in self._schema.inputs if field.name in moving]
        risk_only_rises = not directions or (is_bound and all(directions))
        self._first_tries = FIRST_TRIES if risk_only_rises else MOST_TRIES

    @property
    def need_lists(self) -> bool:
        """Whether an offer changes any reduction, so that the records are needed again."""
        return self._schema.reduces_with(self._changed)

    def warm(self) -> None:
        """Compile the search's kernels, which an example that is approved would not reach."""
        ones = np.ones(1)
        first_steps(ones, ones, FIRST_TRIES)
        steps_between(ones, ones)

    def of(self, facts: Facts, judgement: Judgement) -> list[Offer | None]:
        """Each application's offer. Only a decline can have one."""
        offers: list[Offer | None] = [None] * len(judgement.decision)
        is_declined = judgement.decision == DECLINE
        if not is_declined.any():
            return offers
        checks = judgement.checks
        could_pass = (checks.results[:, self._unmovable_rules] == PASSED).all(axis=1)
        hopeful = np.flatnonzero(is_declined & could_pass & (checks.amount >= self._terms.least))
        rows_at_once = _TRIES_AT_ONCE // (self._first_tries * (1 + len(self._terms.terms)))
        for start in range(0, len(hopeful), rows_at_once):
            searches = self._searches(hopeful[start : start + rows_at_once], judgement)
            found = self._search(facts, searches, checks.limit[searches.row])
            # An application's searches begin with its closest term, which so wins a tie.
            for row, figures in zip(searches.row.tolist(), found.T.tolist(), strict=True):
                best, amount = offers[row], figures[0]
                if amount > (best["amount"] if best else 0):
                    offers[row] = self._offer(*figures)
        return offers

    def _searches(self, rows: Array, judgement: Judgement) -> _Searches:
        """At its own term, an offer is for less than was asked. At another, it may be for all."""
        terms, checks = self._terms, judgement.checks
        asked = checks.amount[rows]
        steps_to_asked = np.ceil((asked - terms.least) / terms.step - _ROUNDING)
        own = _Searches(rows, asked, np.full(len(rows), np.nan), steps_to_asked - 1)
        if not terms.terms or checks.term is None:
            return own
        other_terms = np.array(sorted(set(terms.terms)), np.float64)
        distances = np.abs(other_terms - np.nan_to_num(checks.term[rows])[:, None])
        places, columns = np.nonzero(distances > 0)
        closest_first = distances[places, columns].argsort(kind="stable")
        places, columns = places[closest_first], columns[closest_first]
        others = _Searches(
            rows[places], asked[places], other_terms[columns], steps_to_asked[places]
        )
        return _Searches._make(np.concatenate(pair) for pair in zip(own, others, strict=True))

    def _search(self, facts: Facts, searches: _Searches, limit: Floats) -> Floats:
        """Gives the members of `_Found`, as the rows of one array.

        It tries steps all over the range, and then closes in on the highest one that passed.
        """
        found = np.full((len(_Found._fields), len(searches.row)), np.nan)
        step_at_limit = np.floor((limit - self._terms.least) / self._terms.step + _ROUNDING)
        steps = first_steps(searches.last_step, step_at_limit, self._first_tries)
        passed, failed = np.full(len(steps), np.nan), searches.last_step + 1
        while True:
            tried, _ = np.nonzero(~np.isnan(steps))
            if not len(tried):
                return found
            tried_steps = steps[~np.isnan(steps)]
            approved, figures = self._try(facts, searches, tried, tried_steps)
            # A search's steps ascend, so its last approved one is the one that stays.
            is_last = np.append(np.diff(tried[approved]) != 0, True)[: len(approved)]
            best = approved[is_last]
            found[:, tried[best]] = figures[:, best]
            passed[tried[best]] = tried_steps[best]
            failed = np.minimum(
                failed, np.where(steps > passed[:, None], steps, np.inf).min(axis=1)
            )
            steps = steps_between(passed, failed)

    def _try(
        self, facts: Facts, searches: _Searches, tried: Array, steps: Floats
    ) -> tuple[Array, Floats]:
        """Judge a step for each of the searches `tried`. Gives which pass, and the figures."""
        rulebook, terms = self._judge.rulebook, self._terms
        amounts = np.minimum(np.round(terms.least + terms.step * steps, 6), searches.asked[tried])
        candidates = facts.take(searches.row[tried])
        candidates.values[:, self._amount_column] = amounts
        if terms.terms:
            periods = searches.term[tried] / rulebook.months_in_a_period
            column = candidates.values[:, rulebook.layout.column(str(rulebook.term_name))]
            np.copyto(column, np.round(periods, 6), where=~np.isnan(periods))
        rulebook.follow_changes(candidates, self._changed)
        judgement = self._judge.judge(candidates)
        checks, unknown = judgement.checks, np.full(len(tried), np.nan)
        figures = _Found(
            amount=amounts,
            probability=judgement.assessment.probability,
            grade=checks.grade,
            limit=checks.limit,
            term=unknown if checks.term is None else checks.term,
            payment=unknown if checks.payment is None else checks.payment,
        )
        return np.flatnonzero(judgement.decision == APPROVE), np.array(figures)

    def _offer(
        self,
        amount: float,
        probability: float,
        place_of_grade: float,
        limit: float,
        term: float,
        payment: float,
    ) -> Offer:
        grades = self._judge.strategy.grades
        grade = grades[int(place_of_grade)] if place_of_grade < len(grades) else None
        offer: Offer = {
            "amount": amount,
            "probability": probability,
            "grade": grade.name if grade else None,
            "rate": grade.rate if grade else None,
        }
        if math.isfinite(limit):
            offer["limit"] = limit
        if math.isfinite(term):
            offer["term"] = int(term)
        if math.isfinite(payment):
            offer["payment"] = payment
        return offer
