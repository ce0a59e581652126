"""How the demo's loans are repaid, month by month."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array

HORIZON_MONTHS = 12
"""In the simulated book, `defaulted` says whether a loan defaults within so many months."""
_MONTHS_TO_FALL_INTO_DEFAULT = 3
_MONTHS_TO_A_WRITE_OFF = 2
_DAYS_IN_A_MONTH = 30
_CHANCE_OF_A_SLIP = 0.02
"""That a loan which does not default misses one month's payment."""
_CHANCE_OF_REPAYING = 0.01
_CHANCE_OF_A_LATER_DEFAULT = 0.002
_SHARE_LOST = 0.6


class Loan(NamedTuple):
    decision_id: str
    booked_on: np.datetime64
    amount: float
    rate: float
    term: int
    defaults: bool
    """Whether it defaults within the horizon."""


def months_until_an_end(defaulted: Array, random: np.random.Generator) -> Array:
    """Each loan's age at its default or, if it has none, the horizon that it has reached."""
    ages = random.integers(_MONTHS_TO_FALL_INTO_DEFAULT, HORIZON_MONTHS + 1, len(defaulted))
    return np.where(defaulted == 1, ages, HORIZON_MONTHS)


def rows_of(
    loan: Loan, last_month: np.datetime64, random: np.random.Generator
) -> Iterator[dict[str, object]]:
    """The loan's rows on a tape that ends with `last_month`."""
    (default_age,) = months_until_an_end(np.array([loan.defaults]), random)
    if not loan.defaults:
        default_age += random.geometric(_CHANCE_OF_A_LATER_DEFAULT)
    last_paid_age = default_age - _MONTHS_TO_FALL_INTO_DEFAULT
    first_month = loan.booked_on.astype("datetime64[M]")

    for age, month in enumerate(np.arange(first_month, last_month + 1)):
        months_behind = max(age - last_paid_age, 0)
        balance = _balance(loan, payments=age - months_behind)
        status, loss = "open", 0.0
        if age == default_age + _MONTHS_TO_A_WRITE_OFF:
            status, loss, balance = "written off", round(_SHARE_LOST * balance, 2), 0.0
        elif age and not (loan.defaults or months_behind):
            if random.random() < _CHANCE_OF_REPAYING:
                status, balance = "repaid", 0.0
            elif age < last_paid_age and random.random() < _CHANCE_OF_A_SLIP:
                months_behind = 1
        yield {
            "decision_id": loan.decision_id,
            "as_of": str(month),
            "booked_on": str(loan.booked_on),
            "amount": loan.amount,
            "rate": loan.rate,
            "term": loan.term,
            "balance": balance,
            "days_past_due": int(_DAYS_IN_A_MONTH * months_behind),
            "status": status,
            "loss": loss,
        }
        if status != "open":
            return


def _balance(loan: Loan, *, payments: int) -> float:
    """What is owed after so many level payments."""
    growth = 1 + loan.rate / 12
    share_owed = (growth**loan.term - growth**payments) / (growth**loan.term - 1)
    return round(float(loan.amount * share_owed), 2)
