"""A simulated book of loans whose true chances and cash flows are known, with no product code.

Months are counted from `FIRST_MONTH`. A loan that is booked in month 3 reaches age 1 in month 4.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FIRST_MONTH = pd.Period("2010-01")
TERMS = (24, 36, 48, 60)
AGES = np.arange(1, max(TERMS) + 1)
INPUTS = ["income", "debt_ratio", "late_payments", "amount", "term"]
LOSS_GIVEN_DEFAULT = 0.6

USUAL_UNEMPLOYMENT = 5.0
PER_POINT_OF_UNEMPLOYMENT = 0.12
"""What a point of unemployment adds to the logarithm of the monthly chance of default."""
PER_RISE_IN_HOUSE_PRICES = -1.5
"""The same, for the logarithm of house prices over those of the month of booking."""
REPAYMENT_PER_POINT_OF_UNEMPLOYMENT = -0.08


def dates(months, day=1):
    return [f"{FIRST_MONTH + int(month)}-{day:02}" for month in months]


def simulated_economy(recessions=(40,), months=300, seed=0):
    """A row for each month. Unemployment peaks in each month of `recessions`.

    House prices fall later and for longer, and both series also wander on their own.
    """
    rng = np.random.default_rng(seed)
    month = np.arange(months)
    unemployment = USUAL_UNEMPLOYMENT + 0.4 * np.sin(month / 5 + rng.uniform(0, 6))
    growth = 0.002 + 0.003 * np.sin(month / 8 + rng.uniform(0, 6))
    for peak in recessions:
        unemployment += 4.5 * np.exp(-(((month - peak) / np.where(month < peak, 7, 12)) ** 2))
        growth -= 0.016 * np.exp(-(((month - peak - 3) / 9) ** 2))
    return pd.DataFrame(
        {
            "date": dates(month),
            "unemployment": unemployment.round(2),
            "house_prices": (100 * np.exp(growth.cumsum())).round(2),
        }
    )


@dataclass(frozen=True)
class SimulatedBook:
    """Each array has a row for each loan. Those with columns have one for each of `AGES`."""

    loans: pd.DataFrame
    """`id`, `booked_on`, `rate` and the `INPUTS`."""
    booked: np.ndarray
    default: np.ndarray
    """The true chance of defaulting at each age, for a loan that has lasted until then."""
    repayment: np.ndarray
    """The same for an early repayment."""
    ends_at: np.ndarray
    """The age at which the loan really ends, even if that is after `last_month`."""
    defaults: np.ndarray
    """Whether it ends in a default."""
    last_month: int

    @property
    def seen_for(self):
        return np.minimum(self.ends_at, self.last_month - self.booked)

    @property
    def is_open(self):
        return self.seen_for < self.ends_at

    def table(self):
        """For `--target status --bad default --good repaid --months months`, with no `rate`."""
        status = np.select([self.is_open, self.defaults], ["current", "default"], "repaid")
        return self.applications().assign(months=self.seen_for, status=status)

    def applications(self):
        """For `--history`, beside the tape."""
        return self.loans.drop(columns="rate")

    def tape(self):
        """A row for each loan and month, from age 0. A default is written off at once."""
        rows_of_loan = self.seen_for + 1
        loan = np.repeat(np.arange(len(self.loans)), rows_of_loan)
        age = np.arange(len(loan)) - np.repeat(rows_of_loan.cumsum() - rows_of_loan, rows_of_loan)
        ends = age == self.ends_at[loan]
        defaults = ends & self.defaults[loan]
        balances = np.column_stack([self.balances(), np.zeros(len(self.loans))])
        lost = LOSS_GIVEN_DEFAULT * balances[loan, age - 1]
        terms = self.loans[["id", "booked_on", "amount", "rate", "term"]]
        return (
            terms.iloc[loan]
            .assign(
                as_of=np.array(dates(range(self.last_month + 1), day=28))[self.booked[loan] + age],
                balance=np.where(ends, 0, balances[loan, age]).round(2),
                days_past_due=np.where(defaults, 90, 0),
                status=np.select([defaults, ends], ["written off", "repaid"], "open"),
                loss=np.where(defaults, lost, 0).round(2),
            )
            .reset_index(drop=True)
        )

    def balances(self, rate=None):
        """What is owed at the start of each month, if every payment was made."""
        growth = 1 + self._rates(rate) / 12
        term = self.loans.term.to_numpy()[:, None]
        share_left = (growth**term - growth ** (AGES - 1)) / (growth**term - 1)
        return self.loans.amount.to_numpy()[:, None] * share_left.clip(0)

    def lasting(self):
        """The true chance of still running at the start of each month."""
        after = np.cumprod(1 - self.default - self.repayment, axis=1)
        return np.column_stack([np.ones(len(after)), after[:, :-1]])

    def probability(self, within=None):
        """The true chance of defaulting within so many months, or else in the whole life."""
        return (self.lasting() * self.default)[:, :within].sum(axis=1)

    def cash_flows(self, funding_rate=0.0, cost=0.0, lost=LOSS_GIVEN_DEFAULT, rate=None):
        """What each loan is truly expected to come to, at its own rate or else at `rate`."""
        running = self.lasting() * self.balances(rate)
        interest = (running * (1 - self.default) * self._rates(rate) / 12).sum(axis=1)
        funding = running.sum(axis=1) * funding_rate / 12
        loss = lost * (running * self.default).sum(axis=1)
        profit = interest - funding - loss - cost
        return pd.DataFrame(
            {"interest": interest, "funding": funding, "loss": loss, "profit": profit}
        )

    def still_to_come(self, within=None):
        """Each open loan's true chance of default and expected loss after `last_month`."""
        months_ahead = AGES - self.seen_for[:, None]
        counts = self.is_open[:, None] & (months_ahead > 0) & (months_ahead <= (within or np.inf))
        lasting = self.lasting()
        lasted = lasting[np.arange(len(lasting)), np.minimum(self.seen_for, AGES[-1] - 1)]
        defaults = counts * lasting * self.default / lasted[:, None]
        loss = LOSS_GIVEN_DEFAULT * (defaults * self.balances()).sum(axis=1)
        return pd.DataFrame({"defaults": defaults.sum(axis=1), "loss": loss})

    def _rates(self, rate):
        rates = self.loans.rate.to_numpy() if rate is None else np.asarray(rate, float)
        return rates.reshape(-1, 1)


def simulated_book(count=20_000, *, seed=0, booked=(0, 84), last_month=84, economy=None, risk=1.0):
    """Loans made in the months of `range(*booked)`, and seen until `last_month`.

    `economy` is a `simulated_economy`. `risk` multiplies every chance of default.
    """
    rng = np.random.default_rng(seed)
    month = rng.integers(*booked, count)
    term = rng.choice(TERMS, count)
    income = np.exp(rng.normal(10.8, 0.45, count)).round(-2)
    debt_ratio = rng.beta(2.5, 5, count).round(3)
    late_payments = rng.poisson(0.6, count)
    riskiness = (
        3.2 * (debt_ratio - 0.33)
        - 0.9 * (np.log(income) - 10.8)
        + 0.4 * (np.minimum(late_payments, 4) - 0.6)
    )
    loans = pd.DataFrame(
        {
            "id": [f"L{seed}-{number:06}" for number in range(count)],
            "booked_on": np.array(dates(range(booked[1]), day=15))[month],
            "income": income,
            "debt_ratio": debt_ratio,
            "late_payments": late_payments,
            "amount": 500 * rng.integers(4, 60, count),
            "term": term,
            "rate": (0.12 + 0.02 * riskiness + rng.normal(0, 0.015, count)).clip(0.04).round(3),
        }
    )

    default, repayment = _chances(riskiness[:, None], term[:, None])
    default *= risk
    if economy is not None:
        now = month[:, None] + AGES
        excess = economy.unemployment.to_numpy()[now] - USUAL_UNEMPLOYMENT
        prices = np.log(economy.house_prices.to_numpy())
        rise = prices[now] - prices[month, None]
        default *= np.exp(PER_POINT_OF_UNEMPLOYMENT * excess + PER_RISE_IN_HOUSE_PRICES * rise)
        repayment *= np.exp(REPAYMENT_PER_POINT_OF_UNEMPLOYMENT * excess)
    default = default.clip(max=0.5)

    draws = rng.random(default.shape)
    ends_at = ((draws < default + repayment) | (term[:, None] <= AGES)).argmax(axis=1) + 1
    defaults = (draws < default)[np.arange(count), ends_at - 1]
    return SimulatedBook(loans, month, default, repayment, ends_at, defaults, last_month)


def _chances(riskiness, term):
    """Defaults peak sooner for risky loans and short terms. Safe loans are repaid early more."""
    peak = (7 + term / 6) * np.exp(-0.12 * riskiness)
    hump = (AGES / peak) ** 1.4 * np.exp(1.4 * (1 - AGES / peak))
    default = 0.006 * np.exp(riskiness) * (term / 36) ** 0.3 * (0.2 + 0.8 * hump)
    seasoning = 1 - np.exp(-AGES / 7)
    repayment = (0.008 + 0.014 * (AGES / term) ** 2) * seasoning * (1 - 0.3 * np.tanh(riskiness))
    return default * (term >= AGES), repayment * (term > AGES)
