"""The test rows, read and screened as the service would read and screen them."""

from dataclasses import dataclass

import numpy as np

from loanscore.errors import UnusableData
from loanscore.tables.sheet import Sheet
from loanscore.version.screen import Screen, Screened
from loanscore.version.summary import DroppedRows
from loanscore_training.audit.audit import Audit
from loanscore_training.data.applied import values_in
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans


@dataclass(frozen=True)
class TestRows:
    sheet: Sheet
    loans: Loans
    screened: Screened
    dropped: list[DroppedRows]


def screened_test_rows(book: Book, audited: Audit) -> TestRows:
    """An unreadable cell counts as a gap, as it does in the training rows."""
    schema, X = audited.schema, audited.schema.parse(book.split.test.sheet).X
    kept = np.ones(len(X), dtype=bool)
    unfunded = [segment for segment in audited.segments if segment.unfunded]
    for segment in set(audited.segments).difference(unfunded):
        kept &= ~segment.holds(X[:, schema.names.index(segment.column)])
    X, y = X[kept], book.split.test.y[kept]
    if (rarer := min(y.sum(), len(y) - y.sum())) < 1:
        raise UnusableData(
            f"The {len(y):,} test rows hold {y.sum()} defaults and {len(y) - y.sum()} good loans, "
            f"and at least {rarer + 1} of each is needed. Give other rows with --test."
        )
    screened, sheet = (
        Screen(schema, unfunded).apply(X),
        book.split.test.sheet.take(np.flatnonzero(kept)),
    )
    business = book.settings.business
    amounts = values_in(sheet, book.closed.columns[business.amount]) if business else None
    weight = None if book.split.test.weight is None else book.split.test.weight[kept]
    loans = Loans(schema, screened.X, y, np.arange(len(y)), book.earnings(y, amounts), weight)
    why = "They are test rows of the kind that gives its outcome away, so they prove nothing."
    dropped = [DroppedRows(int((~kept).sum()), why)] * (not kept.all())
    return TestRows(sheet, loans, screened, dropped)
