"""What is still to come of loans that are running, each from its own age and balance."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.lifetime.cash_flows import CashFlows, cash_flows
from loanscore.lifetime.curve import Chances, Life
from loanscore.lifetime.economy import Economy, levels_and_changes, multiples
from loanscore.lifetime.scenario import Scenario


class RunningLoans(NamedTuple):
    """Each array has an entry for each loan, and no gap. Every age is under its term."""

    probability: Floats
    """As it was served."""
    term: Floats
    age: Floats
    rate: Floats
    balance: Floats

    def ages_to_come(self) -> Floats:
        """The age that each loan reaches in each month from now, in the shape (loans, months)."""
        months = int((self.term - self.age).max())
        return self.age[:, None] + np.arange(1, months + 1)


class Outlook(NamedTuple):
    """What some loans' chances are worked out from."""

    life: Life
    economy: Economy | None
    scenario: Scenario
    as_of: int
    """The month in which the loans have their ages."""

    def still_to_come(self, loans: RunningLoans) -> CashFlows:
        """Column 0 is the month after `as_of`."""
        ages = loans.ages_to_come()
        whole_life = self.life.chances(loans.probability, loans.term)
        chances = Chances(*(_at_ages(ending, ages) for ending in whole_life))
        if self.economy:
            paths = self.scenario.paths_for(self.economy)
            chances = multiples(self.economy, paths, self._booked(loans), ages).applied_to(chances)
        multiple = self.scenario.multiple_at(self.as_of + 1 + np.arange(ages.shape[1]))
        default = np.minimum(multiple * chances.default, 1 - chances.repayment)
        months_left = loans.term - loans.age
        return cash_flows(chances._replace(default=default), loans.balance, loans.rate, months_left)

    def at_unseen_ages(self, loans: RunningLoans) -> Bools:
        """Marks the months to come in which a loan is older than those that training saw."""
        oldest_age = self.life.curve.oldest_age if self.life.curve else 0
        return loans.ages_to_come() > oldest_age

    def in_an_unseen_economy(self, loans: RunningLoans) -> Bools:
        """Marks the months to come in which a level or a change is past all that training saw."""
        ages = loans.ages_to_come()
        is_unseen = np.zeros(ages.shape, bool)
        if not self.economy:
            return is_unseen
        for name, path in self.scenario.paths_for(self.economy).items():
            effect = self.economy.effects[name]
            level, change = levels_and_changes(
                path, self._booked(loans), ages, in_logs=effect.in_logs
            )
            if effect.default.level:
                is_unseen |= (level < effect.levels_seen[0]) | (level > effect.levels_seen[1])
            if effect.default.change:
                is_unseen |= (change < effect.changes_seen[0]) | (change > effect.changes_seen[1])
        return is_unseen

    def _booked(self, loans: RunningLoans) -> Floats:
        return self.as_of - loans.age[:, None]


def scheduled_balance(amount: Floats, rate: Floats, term: Floats, age: Floats) -> Floats:
    """What each loan owes at an age under its term, if every payment has been made."""
    never = np.zeros((len(amount), int(age.max(initial=0)) + 1))
    balances = cash_flows(Chances(never, never), amount, rate, term).balance
    return _at_ages(balances, age[:, None] + 1)[:, 0]


def _at_ages(by_age: Floats, ages: Array) -> Floats:
    """Pick from each loan's row, whose column 0 is age 1. Past the row's end, its last holds."""
    columns = np.minimum(ages - 1, by_age.shape[1] - 1).astype(np.int64)
    return np.take_along_axis(by_age, columns, axis=1)
