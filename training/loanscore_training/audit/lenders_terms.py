"""What the lender sets with its decision, known by a column's name or description.

These are no outcomes, and follow honest inputs closely. So they never prove that another leaks.
"""

from collections.abc import Collection, Sequence

import pandas as pd

from loanscore.schema.fields import NumberField
from loanscore.version.audit_summary import Finding
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.book import Book

_LEAST_CORRELATION = 0.6
"""The amount granted follows the amount asked for at least this closely."""


def lenders_terms(
    names: Sequence[str], book: Book, withheld: Collection[str], vocabulary: Vocabulary
) -> dict[str, Finding]:
    """Find the lender's grades and prices, and what is set only once a loan is approved."""
    found = {}
    for name in names:
        if saying := vocabulary.saying_that_names(vocabulary.lenders_own, name):
            why = (
                f"By its {saying.source} it is the lender's own grade, price or estimate. A model "
                "that used it would repeat past decisions, and could not run before it is set."
            )
            found[name] = Finding(name, "lenders_own", why)
        elif saying := vocabulary.saying_that_names(vocabulary.after_approval, name):
            why = f"By its {saying.source} it is set only once a loan has been approved."
            found[name] = Finding(name, "leak", why)

    usable = [name for name in names if name not in withheld and name not in found]
    return found | _amounts_granted(usable, book, vocabulary)


def _amounts_granted(
    names: Sequence[str], book: Book, vocabulary: Vocabulary
) -> dict[str, Finding]:
    """The amounts that were granted, where the table also has the amount that was asked for.

    Where it has not, the amount granted is the only record of the request, and stays.
    """
    columns = book.closed.columns
    numbers = [name for name in names if isinstance(columns[name].field, NumberField)]
    granted = [name for name in numbers if vocabulary.names(vocabulary.amount_granted, name)]
    asked_for = [
        name
        for name in numbers
        if name not in granted and vocabulary.meaning_of(name) == "loan_amount"
    ]
    business = book.settings.business

    found = {}
    for name in granted:
        if business and business.amount == name:
            continue
        for request in asked_for:
            if _rank_correlation(book, name, request) >= _LEAST_CORRELATION:
                why = (
                    f"It is the amount granted, which the decision sets. {request} is the request."
                )
                found[name] = Finding(name, "leak", why)
                break
    return found


def _rank_correlation(book: Book, name: str, other: str) -> float:
    rows = book.split.training
    pair = pd.DataFrame({each: book.closed.columns[each].values[rows] for each in (name, other)})
    return float(pair.corr(method="spearman").to_numpy()[0, 1])
