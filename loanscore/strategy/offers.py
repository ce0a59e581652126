"""Counter-offers: of some smaller amounts, the largest that the whole strategy would approve."""

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Floats
from loanscore.formulas.facts import Facts
from loanscore.strategy.judge import Judge, Judgement
from loanscore.strategy.rulebook import PASSED
from loanscore.strategy.strategy import APPROVE, DECLINE, OfferTerms

MOST_AMOUNTS = 64
"""The most amounts that are tried for one application."""
_APPLICATIONS_AT_ONCE = 512
_ROUNDING = 1e-9
"""It keeps an amount that lies exactly on a step from being counted a step off."""


class Offer(TypedDict):
    amount: float
    probability: float
    grade: str | None
    rate: float | None


def amounts_to_try(asked: Floats, limit: Floats, terms: OfferTerms) -> Floats:
    """For each application, a row of MOST_AMOUNTS ascending amounts. A repeated one is NaN.

    The amounts go up in steps from the least that is lent, to just below what was asked for. If
    there are more steps than can be tried, the tried ones are spread evenly among them.
    """
    steps_to_asked = (asked - terms.least) / terms.step
    last_step = (np.ceil(steps_to_asked - _ROUNDING) - 1)[:, None]
    steps = np.rint(np.linspace(0, 1, MOST_AMOUNTS) * last_step)

    # The limit is the likeliest offer, so the highest step within it is moved right up to it.
    steps_to_limit = (limit[:, None] - terms.least) / terms.step
    step_at_limit = np.minimum(np.floor(steps_to_limit + _ROUNDING), last_step)
    is_within = steps <= step_at_limit
    next_is_within = np.pad(is_within[:, 1:], ((0, 0), (0, 1)))
    is_highest_within = is_within & ~next_is_within
    # The least amount is always tried, so it is never the one to be moved.
    steps = np.where(is_highest_within & (steps > 0), step_at_limit, steps)

    repeats_the_one_before = np.pad(steps[:, 1:] == steps[:, :-1], ((0, 0), (1, 0)))
    steps[repeats_the_one_before] = np.nan
    return np.asarray(np.round(terms.least + terms.step * steps, 6))


class Offers:
    def __init__(self, judge: Judge, terms: OfferTerms) -> None:
        rulebook = judge.rulebook
        self._judge = judge
        self._terms = terms
        self._amount_column = rulebook.layout.column(str(rulebook.amount_name))
        self._schema = rulebook.layout.schema
        self._changed = {str(rulebook.amount_name), *rulebook.recomputed}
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
        """The rules that come to the same at any amount."""

    @property
    def need_lists(self) -> bool:
        """Whether a smaller amount changes any reduction, so that the records are needed again."""
        return self._schema.reduces_with(self._changed)

    def of(self, facts: Facts, judgement: Judgement) -> list[Offer | None]:
        """Each application's offer. Only a decline can have one."""
        offers: list[Offer | None] = [None] * len(judgement.decision)
        is_declined = judgement.decision == DECLINE
        if not is_declined.any():
            return offers
        checks = judgement.checks
        could_pass = (checks.results[:, self._unmovable_rules] == PASSED).all(axis=1)
        hopeful = np.flatnonzero(is_declined & could_pass & (checks.amount > self._terms.least))
        for start in range(0, len(hopeful), _APPLICATIONS_AT_ONCE):
            rows = hopeful[start : start + _APPLICATIONS_AT_ONCE]
            amounts = amounts_to_try(checks.amount[rows], checks.limit[rows], self._terms)
            for row, offer in self._best_offers(facts, rows, amounts).items():
                offers[row] = offer
        return offers

    def _best_offers(self, facts: Facts, rows: Array, amounts: Floats) -> dict[int, Offer]:
        """`amounts` has a row for each of `rows`. All of them are judged in one call."""
        is_tried = ~np.isnan(amounts)
        row_of_candidate = np.repeat(rows, is_tried.sum(axis=1))
        amount_of_candidate = amounts[is_tried]
        candidates = facts.take(row_of_candidate)
        candidates.values[:, self._amount_column] = amount_of_candidate
        self._judge.rulebook.follow_changes(candidates, self._changed)
        judgement = self._judge.judge(candidates)

        # An application's amounts ascend, so its last approved candidate is the one that stays.
        approved = np.flatnonzero(judgement.decision == APPROVE)
        best_candidates = dict(
            zip(row_of_candidate[approved].tolist(), approved.tolist(), strict=True)
        )
        return {
            row: self._offer(float(amount_of_candidate[candidate]), judgement, candidate)
            for row, candidate in best_candidates.items()
        }

    def _offer(self, amount: float, judgement: Judgement, candidate: int) -> Offer:
        grades = self._judge.strategy.grades
        place = judgement.checks.grade[candidate]
        grade = grades[place] if place < len(grades) else None
        return {
            "amount": amount,
            "probability": float(judgement.assessment.probability[candidate]),
            "grade": grade.name if grade else None,
            "rate": grade.rate if grade else None,
        }
