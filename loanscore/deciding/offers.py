"""Counter-offers: the largest smaller amount that the whole strategy would approve."""

from collections.abc import Callable

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Floats
from loanscore.deciding.assessor import Scores
from loanscore.deciding.rulebook import Checks, Rulebook
from loanscore.deciding.strategy import APPROVE, DECLINE, OfferTerms

MOST_AMOUNTS = 64
_ROWS = 512


class Offer(TypedDict):
    amount: float
    probability: float
    grade: str | None
    rate: float | None


def amounts_to_try(asked: Floats, limit: Floats, terms: OfferTerms) -> Floats:
    """For each row, MOST_AMOUNTS that ascend in steps from the least. Repeats are NaN.

    If there are more steps than that they are spread evenly, and one is moved up to the limit.
    """
    last = (np.ceil((asked - terms.least) / terms.step - 1e-9) - 1)[:, None]
    steps = np.rint(np.linspace(0, 1, MOST_AMOUNTS) * last)
    at_limit = np.minimum(np.floor((limit[:, None] - terms.least) / terms.step + 1e-9), last)
    within = steps <= at_limit
    highest = within & ~np.pad(within[:, 1:], ((0, 0), (0, 1))) & (steps > 0)
    steps = np.where(highest, at_limit, steps)
    steps[:, 1:][steps[:, 1:] == steps[:, :-1]] = np.nan
    return np.asarray(np.round(terms.least + terms.step * steps, 6))


class Offers:
    def __init__(self, rulebook: Rulebook, terms: OfferTerms, score: Callable[[Floats], Scores]):
        self._terms, self._score, self._grades = terms, score, rulebook.strategy.grades
        layout, amount = rulebook.layout, rulebook.scope.spelt(str(rulebook.strategy.amount))
        self._amount = layout.column(amount)
        self._recomputed = [
            (layout.column(name), layout.program([formula]))
            for name, formula in rulebook.recomputed.items()
        ]
        moving = {amount, *rulebook.recomputed}
        conditions = list(rulebook.formulas.values())[: len(rulebook.strategy.rules)]
        self._final = [
            at
            for at, condition in enumerate(conditions)
            if moving.isdisjoint(condition.names) and not condition.uses_given
        ]
        """The rules that no other amount could satisfy."""

    def of(self, X: Floats, decision: Array, checks: Checks) -> list[Offer | None]:
        offers: list[Offer | None] = [None] * len(X)
        if not (declined := decision == DECLINE).any():
            return offers
        barred = checks.results[:, self._final].any(axis=1)
        rows = np.flatnonzero(declined & ~barred & (checks.amount > self._terms.least))
        for start in range(0, len(rows), _ROWS):
            some = rows[start : start + _ROWS]
            amounts = amounts_to_try(checks.amount[some], checks.limit[some], self._terms)
            owners, places = np.nonzero(~np.isnan(amounts))
            tried = self._with_amounts(X[some[owners]], amounts[owners, places])
            scores = self._score(tried)
            approved = np.flatnonzero(scores.decision == APPROVE).tolist()
            # Each row's amounts ascend, so its last approval is the one that stays.
            for row, at in dict(
                zip(some[owners[approved]].tolist(), approved, strict=True)
            ).items():
                offers[row] = self._offer(float(tried[at, self._amount]), scores, at)
        return offers

    def _with_amounts(self, X: Floats, amounts: Floats) -> Floats:
        X[:, self._amount], unknown = amounts, np.full((2, len(X)), np.nan)
        for column, program in self._recomputed:
            X[:, column] = program.run(X, unknown)[:, 0]
        return X

    def _offer(self, amount: float, scores: Scores, at: int) -> Offer:
        place = scores.checks.grade[at] if scores.checks else len(self._grades)
        grade = self._grades[place] if place < len(self._grades) else None
        return {
            "amount": amount,
            "probability": float(scores.probability[at]),
            "grade": grade.name if grade else None,
            "rate": grade.rate if grade else None,
        }
