"""A small version that has a list and derived inputs, and applications for it."""

import loanscore
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore_training.data.simulated_lists import carried, earlier_loans
from loanscore_training.data.simulation import DATE, ID, TARGET, simulate
from tests.books import records

DERIVED = {
    "share_of_income": "loan_amount / income",
    "late_loans": "count(e for e in earlier if days_between(e.due, e.repaid) > 0)",
    "larger_loans": "count(e for e in earlier if 10 * e.amount > loan_amount)",
}
"""The last of these changes with the amount, so an offer needs the records again."""
STRATEGY = """
cutoff = 0.2
amount = "loan_amount"
offer = {least = 1000, step = 1000}
"""
_COLUMNS = [ID, DATE, "income", "loan_amount", "debt_to_income"]


def train_with_lists(models):
    book = simulate(2000).table
    trained = loanscore.train(
        book[[*_COLUMNS, TARGET]],
        target=TARGET,
        id=ID,
        search="none",
        only=["boosted"],
        lists={"earlier": earlier_loans(book)},
        list_settings={"earlier": {"date": "opened", "search": 0}},
        derived=DERIVED,
    )
    trained.save(models)
    (file := models / "offers.toml").write_text(STRATEGY)
    promote(Registry(models), None, strategy_file=file)
    return models


def applicants(count, *, seed):
    """A frame of applications, a frame of their records, the two as JSON, and the outcomes."""
    book = simulate(count, seed=seed).table
    loans = earlier_loans(book, seed=seed)
    pairs = zip(records(book[_COLUMNS]), carried(book, loans), strict=True)
    as_json = [application | {"earlier": own} for application, own in pairs]
    return book[_COLUMNS], loans, as_json, book[TARGET].tolist()
