"""The money that loans are expected to earn and to lose, month by month.

Payments are level, and a month's rate is a twelfth of the year's. Nothing is discounted.
"""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats, kernel
from loanscore.lifetime.curve import Chances


class CashFlows(NamedTuple):
    """What is expected in each month from now. All have the shape (loans, months)."""

    defaults: Floats
    """The chance that the loan defaults in that very month."""
    defaulted_balance: Floats
    """That chance, times the balance at the start of the month."""
    paying_balance: Floats
    """The chance that it is still running and pays that month, times the same balance."""
    balance: Floats
    """The balance at the start of the month, if every payment has been made."""

    def losses(self, loss_given_default: float) -> Floats:
        return loss_given_default * self.defaulted_balance

    def profits(self, rate: Floats, funding_rate: float, loss_given_default: float) -> Floats:
        """Interest, less funding and losses. No interest is paid in the month of a default."""
        interest = rate[:, None] / 12 * self.paying_balance
        funding = funding_rate / 12 * (self.paying_balance + self.defaulted_balance)
        return np.asarray(interest - funding - self.losses(loss_given_default))


@kernel
def level_payment(balance: Floats, rate: Floats, months: Floats) -> Floats:
    """The monthly payment that clears each balance. A gap in any of the three gives a gap."""
    payments = np.empty(len(balance))
    for loan in range(len(balance)):
        monthly_rate = rate[loan] / 12
        if monthly_rate == 0:
            payments[loan] = balance[loan] / months[loan]
        else:
            share_paid_for = 1 - (1 + monthly_rate) ** -months[loan]
            payments[loan] = balance[loan] * monthly_rate / share_paid_for
    return payments


def cash_flows(chances: Chances, balance: Floats, rate: Floats, months: Floats) -> CashFlows:
    """`chances` begins with the coming month, and each loan has so many `months` left to run."""
    payment = level_payment(balance, rate, months)
    return CashFlows(*_flows(chances.default, chances.repayment, balance, rate, payment, months))


@kernel
def _flows(
    default: Floats,
    repayment: Floats,
    first_balance: Floats,
    rate: Floats,
    payment: Floats,
    months: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The members of `CashFlows`. A loan that is repaid early pays that month's interest first."""
    defaults = np.zeros_like(default)
    defaulted_balance = np.zeros_like(default)
    paying_balance = np.zeros_like(default)
    balances = np.zeros_like(default)
    for loan in range(len(default)):
        balance, lasting = first_balance[loan], 1.0
        for month in range(min(int(months[loan]), default.shape[1])):
            defaults[loan, month] = lasting * default[loan, month]
            defaulted_balance[loan, month] = defaults[loan, month] * balance
            paying_balance[loan, month] = (lasting - defaults[loan, month]) * balance
            balances[loan, month] = balance
            lasting *= 1 - default[loan, month] - repayment[loan, month]
            balance += balance * rate[loan] / 12 - payment[loan]
    return defaults, defaulted_balance, paying_balance, balances
