"""Past applications, decided again under one version and strategy."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.strategy.offers import Offer
from loanscore.strategy.strategy import APPROVE

_ROWS_AT_ONCE = 100_000


class Rerun(NamedTuple):
    """What a back-test needs of a judgement. Each array has one entry for each application."""

    decider: Decider
    X: Floats
    raw: Floats
    probability: Floats
    found: Bools
    """Whether each of the policy's findings holds, in the shape (findings, rows)."""
    decision: Array
    grade: Array
    amount: Floats
    term: Floats
    """In months. It is NaN unless the strategy has a term."""
    offers: dict[int, Offer]
    """By the applications' rows. They are sought only if the strategy says how many are taken."""

    @property
    def approved(self) -> Bools:
        return np.asarray(self.decision == APPROVE)


def rerun(decider: Decider, X: Floats, raw: Floats | None = None) -> Rerun:
    """`raw` is the model's output, if that is known already."""
    row_count = len(X)
    whole = Rerun(
        decider,
        X,
        raw=np.empty(row_count),
        probability=np.empty(row_count),
        found=np.empty((len(decider.judge.policy.findings), row_count), bool),
        decision=np.empty(row_count, np.int64),
        grade=np.empty(row_count, np.int64),
        amount=np.empty(row_count),
        term=np.full(row_count, np.nan),
        offers={},
    )
    # A judgement holds several copies of its rows, so they are judged a part at a time.
    for start in range(0, row_count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        judgement = decider.score(X[rows], None if raw is None else raw[rows])
        whole.raw[rows] = judgement.assessment.raw
        whole.probability[rows] = judgement.assessment.probability
        whole.found[:, rows] = judgement.found
        whole.decision[rows] = judgement.decision
        whole.grade[rows] = judgement.checks.grade
        whole.amount[rows] = judgement.checks.amount
        if judgement.checks.term is not None:
            whole.term[rows] = judgement.checks.term
        if decider.offers and take_up_of(decider):
            offers = decider.offers.of(decider.schema.facts(X[rows]), judgement)
            whole.offers.update((row, offer) for row, offer in enumerate(offers, start) if offer)
    return whole


def take_up_of(decider: Decider) -> float | None:
    """The share of offers that a back-test counts. It has no records to work some out from."""
    economics = decider.strategy.economics
    return economics.take_up if economics and not decider.needs_records else None
