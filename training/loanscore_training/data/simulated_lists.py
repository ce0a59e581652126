"""A list of earlier loans for the simulated book. No record is a real person's."""

import json

import numpy as np
import pandas as pd

from loanscore_training.data.simulation import DATE, ID, TARGET

EARLIER_LOANS = "earlier_loans"
_LOANS_FOR_EACH = 2.5
_MOST_DAYS_BEFORE = 3 * 365
_MOST_DAYS_AFTER = 120
_TERMS_IN_DAYS = (30, 90, 180, 365)
_KINDS = ("personal loan", "instalment plan", "overdraft")
_SHARE_LATE = {"good": 0.15, "defaulted": 0.4}
_MEAN_DAYS_LATE = 25
_MOST_DAYS_EARLY = 10


def earlier_loans(book: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Other loans of a simulated book's borrowers, as a lender would export them much later.

    Those who went on to default were more often late before. Some of the loans were opened after
    the application, and more were repaid after it, so that training has something to leave out.
    """
    random = np.random.default_rng([seed, 1])
    owners = book.loc[book.index.repeat(random.poisson(_LOANS_FOR_EACH, len(book)))]
    count = len(owners)

    applied_on = owners[DATE].to_numpy().astype("datetime64[D]")
    opened = applied_on + random.integers(-_MOST_DAYS_BEFORE, _MOST_DAYS_AFTER, count)
    due = opened + random.choice(_TERMS_IN_DAYS, count)
    share_late = np.where(owners[TARGET] == 1, _SHARE_LATE["defaulted"], _SHARE_LATE["good"])
    days_late = 1 + random.exponential(_MEAN_DAYS_LATE, count).astype(int)
    days_early = random.integers(0, _MOST_DAYS_EARLY, count)
    repaid = due + np.where(random.random(count) < share_late, days_late, -days_early)
    return pd.DataFrame(
        {
            ID: owners[ID].to_numpy(),
            "kind": random.choice(_KINDS, count),
            "amount": random.lognormal(7, 0.7, count).round(-1),
            "opened": opened.astype(str),
            "due": due.astype(str),
            "repaid": repaid.astype(str),
        }
    )


def carried(book: pd.DataFrame, records: pd.DataFrame) -> list[list[dict[str, object]]]:
    """Each of the book's loans' records, as an application carries them."""
    lists: dict[str, list[dict[str, object]]] = {name: [] for name in book[ID]}
    for record in json.loads(records.to_json(orient="records")):
        lists[record.pop(ID)].append(record)
    return list(lists.values())
