"""The test rows, read and screened as the service would read and screen them."""

from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import UnusableData
from loanscore.messages import Option
from loanscore.tables.sheet import Sheet
from loanscore.version.audit_summary import DroppedRows
from loanscore.version.screen import Screen, Screened
from loanscore_training.audit.audit import Audit
from loanscore_training.data.applied import values_in
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans

_WHY_DROPPED = "They are test rows of the kind that gives its outcome away, so they prove nothing."


@dataclass(frozen=True)
class TestRows:
    sheet: Sheet
    loans: Loans
    screened: Screened
    dropped: list[DroppedRows]
    """The test rows that were left out, and why."""


def screened_test_rows(book: Book, audited: Audit) -> TestRows:
    """Parse and screen the test rows. An unreadable cell counts as a gap, as in training."""
    schema = audited.schema
    test = book.split.test
    X = schema.parse(test.sheet).X

    # Rows in an unfunded segment stay, and are referred. Rows in any other segment are left out.
    unfunded = [segment for segment in audited.segments if segment.unfunded]
    is_kept = ~audited.gives_outcome_away(X)
    y = test.y[is_kept]
    _require_both_outcomes(y)

    screened = Screen(schema, unfunded).apply(X[is_kept])
    sheet = test.sheet.take(np.flatnonzero(is_kept))
    business = book.settings.business
    amounts = values_in(sheet, book.closed.columns[business.amount]) if business else None
    loans = Loans(
        schema=schema,
        X=screened.X,
        y=y,
        groups=np.arange(len(y)),
        amounts=amounts,
        weight=None if test.weight is None else test.weight[is_kept],
    )

    dropped_count = len(X) - len(y)
    dropped = [DroppedRows(dropped_count, _WHY_DROPPED)] if dropped_count else []
    return TestRows(sheet=sheet, loans=loans, screened=screened, dropped=dropped)


def _require_both_outcomes(y: Array) -> None:
    defaults = y.sum()
    good_loans = len(y) - defaults
    if not defaults or not good_loans:
        raise UnusableData(
            f"The {len(y):,} test rows hold {defaults} defaults and {good_loans} good loans, "
            "and at least 1 of each is needed. Give other rows with ",
            Option("test"),
            ".",
        )
