"""The fields of an answer that are about the loan's whole life. They need a strategy's `term`."""

from typing import Any

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.answer_columns import Figures, Patterns
from loanscore.lifetime.assumptions import assumptions_of
from loanscore.lifetime.curve import LONGEST_TERM, Life
from loanscore.lifetime.prospects import prospects
from loanscore.strategy.judge import Judgement
from loanscore.strategy.strategy import Strategy
from loanscore.version.version import Version


class LifetimeFigures:
    def __init__(self, version: Version, strategy: Strategy) -> None:
        self._life = version.life
        self._rates = strategy.rates
        self._has_rates = strategy.has_rates
        self._states_its_loss = strategy.loss_given_default is not None
        loss = loss_given_default(version, strategy)
        self._costs = strategy.costs(1.0 if loss is None else loss)
        also_assumed = ["whole_balance_lost"] if loss is None and strategy.has_rates else []
        self._lists, self._list_of_term = _assumed_by_term(version.life, also_assumed)

    def of(self, judgement: Judgement, term: Floats, payment: Floats) -> dict[str, Any]:
        checks = judgement.checks
        is_no_loan = checks.amount < 0
        expected = prospects(
            self._life,
            judgement.assessment.probability,
            amount=np.where(is_no_loan, np.nan, checks.amount),
            rate=self._rates[checks.grade],
            term=np.where(np.isnan(term), self._life.usual_term, term),
            costs=self._costs,
        )
        places = self._list_of_term[np.fmax(term, 0).astype(np.int64)]
        figures = {
            "lifetime_probability": Figures(expected.lifetime_probability),
            "assumes": Patterns(self._assumed, places.reshape(-1, 1)),
        }
        if self._has_rates:
            figures["payment"] = Figures(np.where(is_no_loan, np.nan, payment))
            figures["expected_profit"] = Figures(expected.profit)
            if self._states_its_loss:
                figures["expected_loss"] = Figures(expected.loss)
        return figures

    def _assumed(self, place: bytes) -> list[str] | None:
        return self._lists[place[0]] or None


def loss_given_default(version: Version, strategy: Strategy) -> float | None:
    """The strategy's own, or else the one that the version was trained with."""
    business = version.summary.settings.business
    if strategy.loss_given_default is None and business:
        return business.loss_given_default
    return strategy.loss_given_default


def _assumed_by_term(life: Life, also: list[str]) -> tuple[list[list[str]], Array]:
    """The distinct lists of codes, and for each term the place of its own. Term 0 is a gap."""
    lists = [["usual_term", *assumptions_of(life, life.usual_term), *also]]
    places = np.zeros(LONGEST_TERM + 1, np.uint8)
    for term in range(1, LONGEST_TERM + 1):
        codes = [*assumptions_of(life, term), *also]
        if codes not in lists:
            lists.append(codes)
        places[term] = lists.index(codes)
    return lists, places
