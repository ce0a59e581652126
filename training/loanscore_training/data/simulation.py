"""A simulated loan book, whose true probabilities are known. No row is a real person's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from loanscore.arrays import Floats

TARGET = "defaulted"
ID = "application_id"
DATE = "applied_on"
_PURPOSES = {
    "debt consolidation": (0.38, 0.1),
    "car": (0.22, -0.3),
    "home improvement": (0.18, -0.1),
    "medical": (0.1, 0.2),
    "small business": (0.116, 0.7),
    "wedding": (0.002, 0.0),
    "moving": (0.002, 0.0),
}
_HOMES = {"rent": (0.45, 0.25), "mortgage": (0.42, -0.15), "own": (0.13, -0.3)}


@dataclass(frozen=True)
class SimulatedBook:
    table: pd.DataFrame
    probability: Floats


def simulate(rows: int, *, seed: int = 0, stress: float = 0.0) -> SimulatedBook:
    """Closed loans. `stress` is added to the log-odds of default, as a recession would be.

    `bureau_score` is -9 where there is no file. `sex` and `age` play no part in the outcome, and
    `recoveries` is filled in after it, so that the audit has something to find.
    """
    random = np.random.default_rng(seed)
    standing = random.normal(size=rows)
    age = random.integers(21, 76, rows)
    income = np.round(np.exp(10.9 + 0.15 * standing + 0.45 * random.normal(size=rows)), -2)
    amount = np.round(np.clip(income * random.lognormal(-1.7, 0.55, rows), 1000, 60_000), -2)
    score = np.clip(690 + 42 * standing + 25 * random.normal(size=rows), 450, 850).round()
    debt = np.clip(random.gamma(6, 4, rows) - 2 * standing, 0, 75).round(1)
    utilisation = (100 * expit(-0.3 - 0.5 * standing + random.normal(size=rows))).round(1)
    inquiries = random.poisson(np.exp(-0.1 - 0.25 * standing))
    employed = np.minimum(random.exponential(6, rows), age - 18).round()
    history = np.minimum(random.gamma(3, 45, rows) + 6, (age - 18) * 12)
    term = random.choice([36, 60], rows, p=[0.7, 0.3])
    purpose, home = (
        random.choice(list(kinds), rows, p=[share for share, _ in kinds.values()])
        for kinds in (_PURPOSES, _HOMES)
    )
    no_file, no_job, no_income = (random.random(rows) < share for share in (0.03, 0.07, 0.04))
    probability = expit(
        stress
        - 2.45
        + np.where(no_file, 3.6, (690 - score) / 75)
        + 0.035 * (debt - 24)
        + 0.012 * (utilisation - 43)
        + 0.9 * ((debt > 32) & (utilisation > 60))
        + 0.17 * inquiries
        + np.where(no_job, 0.7, -0.04 * np.minimum(employed, 12))
        + np.where(no_income, 0.4, 1.6 * (amount / income - 0.2))
        - 0.3 * np.log(history / 120)
        + 0.35 * (term == 60)
        + np.array([_PURPOSES[kind][1] for kind in purpose])
        + np.array([_HOMES[kind][1] for kind in home])
    )
    defaulted = random.random(rows) < probability
    applied = np.datetime64("2021-01-01") + random.integers(0, 3 * 365, rows)
    recovered = defaulted * (random.random(rows) < 0.6) * amount * random.uniform(0.02, 0.3, rows)
    table = pd.DataFrame(
        {
            ID: [f"SIM{seed}-{number:06d}" for number in range(1, rows + 1)],
            DATE: applied.astype(str),
            "loan_amount": amount,
            "term": [f"{months} months" for months in term],
            "purpose": purpose,
            "income": np.where(no_income, np.nan, income),
            "years_employed": np.where(no_job, np.nan, employed),
            "home": home,
            "debt_to_income": debt,
            "card_utilisation": utilisation,
            "bureau_score": np.where(no_file, -9, score),
            "recent_inquiries": inquiries,
            "first_credit_line": (applied - (history * 30.4).astype(int)).astype(str),
            "sex": random.choice(["female", "male"], rows),
            "age": age,
            "recoveries": recovered.round(2),
            TARGET: defaulted.astype(int),
        }
    )
    return SimulatedBook(table, probability)
