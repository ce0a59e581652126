"""A simulated loan book, whose true probabilities are known. No row is a real person's.

The numbers here are made up to look like a consumer lender's, and mean nothing more. The book of
a seed depends on the order of the random draws.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from loanscore.arrays import Array, Bools, Floats

TARGET = "defaulted"
ID = "application_id"
DATE = "applied_on"
_NO_FILE = -9
_ADULT = 18
_DAYS_IN_A_MONTH = 30.4


class _Category(NamedTuple):
    share: float
    log_odds: float


_PURPOSES = {
    "debt consolidation": _Category(share=0.38, log_odds=0.1),
    "car": _Category(share=0.22, log_odds=-0.3),
    "home improvement": _Category(share=0.18, log_odds=-0.1),
    "medical": _Category(share=0.1, log_odds=0.2),
    "small business": _Category(share=0.116, log_odds=0.7),
    "wedding": _Category(share=0.002, log_odds=0.0),
    "moving": _Category(share=0.002, log_odds=0.0),
}
_HOMES = {
    "rent": _Category(share=0.45, log_odds=0.25),
    "mortgage": _Category(share=0.42, log_odds=-0.15),
    "own": _Category(share=0.13, log_odds=-0.3),
}


@dataclass(frozen=True)
class SimulatedBook:
    table: pd.DataFrame
    probability: Floats
    """Each loan's true probability of default."""


@dataclass(frozen=True, kw_only=True)
class _Borrowers:
    """The truth about each borrower, of which the table leaves some out."""

    age: Array
    income: Floats
    amount: Floats
    bureau_score: Floats
    debt_to_income: Floats
    utilisation: Floats
    inquiries: Array
    years_employed: Floats
    months_of_history: Floats
    term: Array
    purpose: Array
    home: Array
    has_no_file: Bools
    has_no_job: Bools
    gave_no_income: Bools


def simulate(rows: int, *, seed: int = 0, stress: float = 0.0) -> SimulatedBook:
    """Make closed loans. `stress` is added to the log-odds of default, as a recession would be.

    `bureau_score` is -9 where there is no file. `sex` and `age` play no part in the outcome, and
    `recoveries` is filled in after it, so that the audit has something to find.
    """
    random = np.random.default_rng(seed)
    borrowers = _draw_borrowers(random, rows)
    probability = expit(_log_odds(borrowers, stress))
    defaulted = random.random(rows) < probability

    applied_on = np.datetime64("2021-01-01") + random.integers(0, 3 * 365, rows)
    first_credit_line = applied_on - (borrowers.months_of_history * _DAYS_IN_A_MONTH).astype(int)
    has_recoveries = defaulted & (random.random(rows) < 0.6)
    recovered_share = random.uniform(0.02, 0.3, rows)
    recoveries = np.where(has_recoveries, borrowers.amount * recovered_share, 0.0)

    table = pd.DataFrame(
        {
            ID: [f"SIM{seed}-{number:06d}" for number in range(1, rows + 1)],
            DATE: applied_on.astype(str),
            "loan_amount": borrowers.amount,
            "term": [f"{months} months" for months in borrowers.term],
            "purpose": borrowers.purpose,
            "income": np.where(borrowers.gave_no_income, np.nan, borrowers.income),
            "years_employed": np.where(borrowers.has_no_job, np.nan, borrowers.years_employed),
            "home": borrowers.home,
            "debt_to_income": borrowers.debt_to_income,
            "card_utilisation": borrowers.utilisation,
            "bureau_score": np.where(borrowers.has_no_file, _NO_FILE, borrowers.bureau_score),
            "recent_inquiries": borrowers.inquiries,
            "first_credit_line": first_credit_line.astype(str),
            "sex": random.choice(["female", "male"], rows),
            "age": borrowers.age,
            "recoveries": recoveries.round(2),
            TARGET: defaulted.astype(int),
        }
    )
    return SimulatedBook(table, probability)


def _draw_borrowers(random: np.random.Generator, rows: int) -> _Borrowers:
    # A borrower's standing is never seen, and makes the inputs go together.
    standing = random.normal(size=rows)
    age = random.integers(21, 76, rows)
    adult_years = age - _ADULT
    income = np.exp(10.9 + 0.15 * standing + 0.45 * random.normal(size=rows)).round(-2)
    amount = income * random.lognormal(-1.7, 0.55, rows)
    bureau_score = 690 + 42 * standing + 25 * random.normal(size=rows)
    debt_to_income = random.gamma(6, 4, rows) - 2 * standing
    utilisation = 100 * expit(-0.3 - 0.5 * standing + random.normal(size=rows))
    return _Borrowers(
        age=age,
        income=income,
        amount=amount.clip(1000, 60_000).round(-2),
        bureau_score=bureau_score.clip(450, 850).round(),
        debt_to_income=debt_to_income.clip(0, 75).round(1),
        utilisation=utilisation.round(1),
        inquiries=random.poisson(np.exp(-0.1 - 0.25 * standing)),
        years_employed=np.minimum(random.exponential(6, rows), adult_years).round(),
        months_of_history=np.minimum(random.gamma(3, 45, rows) + 6, adult_years * 12),
        term=random.choice([36, 60], rows, p=[0.7, 0.3]),
        purpose=_draw_category(random, _PURPOSES, rows),
        home=_draw_category(random, _HOMES, rows),
        has_no_file=random.random(rows) < 0.03,
        has_no_job=random.random(rows) < 0.07,
        gave_no_income=random.random(rows) < 0.04,
    )


def _draw_category(
    random: np.random.Generator, categories: dict[str, _Category], rows: int
) -> Array:
    shares = [category.share for category in categories.values()]
    return random.choice(list(categories), rows, p=shares)


def _log_odds(borrowers: _Borrowers, stress: float) -> Floats:
    is_overstretched = (borrowers.debt_to_income > 32) & (borrowers.utilisation > 60)
    years_that_count = np.minimum(borrowers.years_employed, 12)
    loan_to_income = borrowers.amount / borrowers.income
    return np.asarray(
        stress
        - 2.45
        + np.where(borrowers.has_no_file, 3.6, (690 - borrowers.bureau_score) / 75)
        + 0.035 * (borrowers.debt_to_income - 24)
        + 0.012 * (borrowers.utilisation - 43)
        + np.where(is_overstretched, 0.9, 0.0)
        + 0.17 * borrowers.inquiries
        + np.where(borrowers.has_no_job, 0.7, -0.04 * years_that_count)
        + np.where(borrowers.gave_no_income, 0.4, 1.6 * (loan_to_income - 0.2))
        - 0.3 * np.log(borrowers.months_of_history / 120)
        + np.where(borrowers.term == 60, 0.35, 0.0)
        + np.array([_PURPOSES[purpose].log_odds for purpose in borrowers.purpose])
        + np.array([_HOMES[home].log_odds for home in borrowers.home])
    )
