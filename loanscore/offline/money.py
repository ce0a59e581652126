"""What each side of a back-test takes its loans to earn and to lose."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.lifetime_figures import loss_given_default
from loanscore.lifetime.assumptions import assumptions_of
from loanscore.lifetime.prospects import (
    Costs,
    Prospects,
    prospects,
    prospects_at_a_margin,
)
from loanscore.offline.rerun import Rerun, take_up_of
from loanscore.strategy.loan_terms import months_among_inputs


class PossibleLoans(NamedTuple):
    """Loans that could be made. Each array has one entry for each."""

    row: Array
    """Its application's."""
    probability: Floats
    amount: Floats
    rate: Floats
    term: Floats
    """In months, or NaN where the application does not say."""

    def take(self, rows: Array) -> "PossibleLoans":
        return PossibleLoans._make(array[rows] for array in self)


@dataclass(frozen=True)
class _Terms:
    """A term is None where nothing gives it."""

    amount: Floats | None
    loss_given_default: float | None
    margin: float | None


class Money:
    """One side's terms. It borrows from the other side only what it lacks."""

    def __init__(self, side: Rerun, other: Rerun) -> None:
        self._side = side
        self._strategy, self._life = side.decider.strategy, side.decider.version.life
        own, others_terms = _own_terms(side), vars(_own_terms(other))
        lacking = [term for term, value in vars(own).items() if value is None]
        if self._strategy.has_rates:
            lacking = [term for term in lacking if term != "margin"]
        self.borrowed = [term for term in lacking if others_terms[term] is not None]
        self.terms = replace(own, **{term: others_terms[term] for term in self.borrowed})

        self._months = side.term
        if not self._strategy.term:
            self._months = months_among_inputs(side.decider.version.schema, side.X)
        has_terms = bool(self._strategy.term) or not np.isnan(self._months).all()
        uses_rates = self._strategy.has_rates and (has_terms or self.terms.margin is None)
        self._margin = None if uses_rates else self.terms.margin
        """With None, loans earn interest at their rates."""

    @property
    def is_known(self) -> bool:
        return self.terms.amount is not None and self.terms.loss_given_default is not None

    @property
    def loses_the_balance(self) -> bool:
        """Whether its expected loss is on the falling balance, and not on the whole amount."""
        return bool(self._strategy.term) and self._strategy.has_rates

    @property
    def as_asked(self) -> PossibleLoans:
        """A loan for every application, whatever its decision."""
        side, amount = self._side, self.terms.amount
        return PossibleLoans(
            row=np.arange(len(side.X)),
            probability=side.probability,
            amount=np.full(len(side.X), np.nan) if amount is None else amount,
            rate=self._strategy.rates[side.grade],
            term=self._months,
        )

    @property
    def as_offered(self) -> PossibleLoans:
        rows, offers = list(self._side.offers), list(self._side.offers.values())
        probability, amount, rate, term = (
            np.array([offer.get(name) for offer in offers], np.float64)
            for name in ("probability", "amount", "rate", "term")
        )
        term = np.where(np.isnan(term), self._months[rows], term)
        return PossibleLoans(np.array(rows, np.int64), probability, amount, rate, term)

    def expected(self, loans: PossibleLoans) -> Prospects:
        """A figure is NaN where a term that it needs is not known."""
        if self._margin is None:
            expected = self.at_their_rates(loans)
        else:
            expected = prospects_at_a_margin(
                self._life,
                loans.probability,
                amount=loans.amount,
                term=loans.term,
                margin=self._margin,
                costs=self._costs,
            )
        if self.loses_the_balance:
            return expected
        # The loss is the one that such a strategy's answers give.
        lost = self._costs.loss_given_default * loans.amount
        return expected._replace(loss=loans.probability * lost)

    def at_their_rates(self, loans: PossibleLoans) -> Prospects:
        return prospects(
            self._life,
            loans.probability,
            amount=loans.amount,
            rate=loans.rate,
            term=np.where(np.isnan(loans.term), self._life.usual_term, loans.term),
            costs=self._costs,
        )

    @property
    def _costs(self) -> Costs:
        loss = self.terms.loss_given_default
        return self._strategy.costs(np.nan if loss is None else loss)

    def assumptions(self) -> list[str]:
        """Sentences that say what the figures for profit rest on."""
        strategy, life = self._strategy, self._life
        if self._margin is None and not strategy.has_rates:
            return ["For profit, give each grade a rate, or train with [business]."]
        notes = [self._what_a_loan_earns()]
        if self._margin is None or life.horizon:
            without_a_term = int(np.isnan(self._months).sum())
            if without_a_term:
                notes.append(
                    f"{without_a_term:,} applications have no known term, and are taken to run for "
                    f"{life.usual_term} months."
                )
            months = np.where(np.isnan(self._months), life.usual_term, self._months)
            assumed = assumptions_of(life, months.max())
            # With a curve, the shortest term may rest on an assumption that the longest does not.
            if life.curve:
                assumed |= assumptions_of(life, months.min())
            notes += assumed.values()
            if not self.loses_the_balance:
                notes.append(
                    "The expected loss is the probability's share of the whole amount, as in this "
                    "strategy's answers. The profit counts a lifetime's losses in its place."
                )
        if strategy.offer:
            notes.append(self._how_offers_count())
        return notes

    def _what_a_loan_earns(self) -> str:
        if self._margin is None:
            costs = self._costs
            return (
                "A loan earns its grade's rate on its falling balance, less "
                f"{costs.funding_rate:.1%} a year for funding and a cost of {costs.cost:,g}."
            )
        sentence = f"A loan that never defaults earns {self._margin:.1%}, as [business] says."
        if self._strategy.has_rates:
            sentence += " To use the grades' rates, give the strategy a term."
        return sentence

    def _how_offers_count(self) -> str:
        decider = self._side.decider
        if (take_up := take_up_of(decider)) is not None:
            return f"{take_up:.0%} of offers are taken to be accepted."
        if decider.needs_records:
            return "Offers are not counted, since their amounts change reductions over lists."
        return "Offers are not counted. To count them, give take_up under [economics]."


def _own_terms(side: Rerun) -> _Terms:
    """The terms in a side's strategy, or else those that its version was trained with."""
    strategy, version = side.decider.strategy, side.decider.version
    business = version.summary.settings.business
    amount = None
    if strategy.amount:
        amount = np.nan_to_num(side.amount)
    elif business and business.amount in version.schema.names:
        amount = np.nan_to_num(side.X[:, version.schema.names.index(business.amount)])
    margin = business.margin if business else None
    return _Terms(amount, loss_given_default(version, strategy), margin)


def notes_on(live: Money, proposed: Money) -> list[str]:
    """What the figures for loss and profit rest on, and where the two sides differ in that."""
    if not live.is_known:
        return ["For loss and profit, give amount and loss_given_default."]
    of_live, of_proposed = live.assumptions(), proposed.assumptions()
    notes = [note for note in of_live if note in of_proposed]
    notes += [f"Live side: {note}" for note in of_live if note not in of_proposed]
    notes += [f"Proposed side: {note}" for note in of_proposed if note not in of_live]
    if proposed.terms.loss_given_default != live.terms.loss_given_default:
        notes.append(
            f"A default loses {live.terms.loss_given_default:.1%} of its amount on the live side, "
            f"and {proposed.terms.loss_given_default:.1%} on the proposed side."
        )
    if live.loses_the_balance != proposed.loses_the_balance:
        notes.append(
            "The two expected losses cannot be compared. With a term it is a lifetime's, on the "
            "falling balance. Without one it is the probability's share of the whole amount."
        )
    for name, money in (("live", live), ("proposed", proposed)):
        if money.borrowed:
            lacking = " or ".join(money.borrowed)
            notes.append(f"The {name} side gives no {lacking}, and so takes the other side's.")
    return notes
