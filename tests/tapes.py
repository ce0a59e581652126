"""Simulated tapes, and what pandas makes of them with none of the product's code."""

import numpy as np
import pandas as pd


def simulated_tape(risks, seed=0, months=30, then=0):
    """A row for each loan and month, up to a last month that all share. Loan `n` is `L000n`.

    Loans are made for `months`, and the tape goes on for `then` more.
    """
    rng = np.random.default_rng(seed)
    first = pd.Period("2021-01")
    rows = []
    for number, risk in enumerate(risks):
        start = int(rng.integers(months))
        terms = {
            "id": f"L{number:04}",
            "booked_on": f"{first + start}-{rng.integers(1, 29):02}",
            "amount": 500 * int(rng.integers(2, 60)),
            "rate": int(rng.integers(40, 300)) / 1000,
            "term": int(rng.choice([24, 36, 60])),
        }
        days = 0
        for age in range(months + then - start):
            slips = rng.random() < (0.7 if days else risk)
            days = days + 30 if slips else 0
            status = "written off" if days >= 150 or rng.random() < risk / 20 else "open"
            if not days and rng.random() < 0.02:
                status = "repaid"
            month = {"as_of": str(first + start + age), "days_past_due": days, "status": status}
            loss = terms["amount"] / 2 if status == "written off" else 0
            rows.append(terms | month | {"loss": loss})
            if status != "open":
                break
    return pd.DataFrame(rows)


def ages(tape):
    as_of = pd.to_datetime(tape.as_of).dt
    booked = pd.to_datetime(tape.booked_on).dt
    return 12 * (as_of.year - booked.year) + as_of.month - booked.month


def outcomes_by_pandas(tape, horizon):
    """Each loan's outcome, by its id: 1, 0 or NaN."""
    tape = tape.drop_duplicates(["id", "as_of"], keep="last")
    age = ages(tape)
    in_default = (tape.days_past_due >= 90) | (tape.status == "written off")
    is_bad = (in_default & (age <= horizon)).groupby(tape.id).any()
    is_good = ((age >= horizon) | (tape.status == "repaid")).groupby(tape.id).any()
    return is_bad.astype(float).where(is_bad | is_good)
