"""What each side of a back-test takes its loans to earn and to lose."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.offline.rerun import Rerun


@dataclass(frozen=True)
class Money:
    """A term is None where nothing gives it."""

    amount: Floats | None
    loss_given_default: float | None
    margin: float | None

    def amounts(self, side: Rerun) -> Floats:
        """This and the next two give NaN where a term that they need is not known."""
        return np.full(len(side.X), np.nan) if self.amount is None else self.amount

    def lost_if_defaulted(self, side: Rerun) -> Floats:
        share = np.nan if self.loss_given_default is None else self.loss_given_default
        return self.amounts(side) * share

    def earned_if_repaid(self, side: Rerun) -> Floats:
        if self.margin is not None:
            return self.amounts(side) * self.margin
        # The last rate is for applications that are past the last grade.
        rates = [*(grade.rate for grade in side.decider.strategy.grades), None]
        return np.asarray(self.amounts(side) * np.array(rates, np.float64)[side.grade])

    @property
    def earning(self) -> str:
        if self.margin is None:
            return "its grade's rate once, on its amount"
        return f"{self.margin:.1%}, as [business] says"


def money_of(side: Rerun, other: Rerun, name: str) -> tuple[Money, list[str]]:
    """A side's own terms. It borrows from the other only what it lacks, and a note says so."""
    own = _own_terms(side)
    others_terms = vars(_own_terms(other))
    lacking = [term for term, value in vars(own).items() if value is None]
    if side.decider.strategy.has_rates:
        lacking = [term for term in lacking if term != "margin"]
    borrowed = {term: others_terms[term] for term in lacking if others_terms[term] is not None}
    if not borrowed:
        return own, []
    note = f"The {name} side gives no {' or '.join(borrowed)}, and so takes the other side's."
    return replace(own, **borrowed), [note]


def _own_terms(side: Rerun) -> Money:
    """The terms in a side's strategy, or else those that its version was trained with."""
    strategy, version = side.decider.strategy, side.decider.version
    business = version.summary.settings.business
    amount = None
    if strategy.amount:
        amount = np.nan_to_num(side.amount)
    elif business and business.amount in version.schema.names:
        amount = np.nan_to_num(side.X[:, version.schema.names.index(business.amount)])
    loss = strategy.loss_given_default
    if loss is None and business:
        loss = business.loss_given_default
    margin = business.margin if business else None
    return Money(amount=amount, loss_given_default=loss, margin=margin)


def assumptions(live: Money, proposed: Money) -> list[str]:
    """Notes that say what the figures for loss and profit rest on."""
    if live.amount is None or live.loss_given_default is None:
        return ["For loss and profit, give amount and loss_given_default."]
    notes = [f"A repaid loan is taken to earn {live.earning}."]
    if proposed.margin != live.margin:
        notes.append(f"On the proposed side it earns {proposed.earning}.")
    if proposed.loss_given_default != live.loss_given_default:
        notes.append(
            f"A default loses {live.loss_given_default:.1%} of its amount on the live side, "
            f"and {proposed.loss_given_default:.1%} on the proposed side."
        )
    return notes
