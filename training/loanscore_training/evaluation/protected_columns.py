"""The columns by whose groups a model's fairness is measured."""

import numpy as np

from loanscore.arrays import Floats
from loanscore_training.audit.audit import Audit
from loanscore_training.data.applied import values_in
from loanscore_training.data.book import Book
from loanscore_training.data.recognition import Recognised
from loanscore_training.fitting.held_out import TestRows


def protected_columns(book: Book, audited: Audit) -> list[Recognised]:
    """The table's protected columns, whether they were withheld or are scored."""
    findings = [*audited.withheld, *audited.overridden]
    names = [finding.column for finding in findings if finding.kind == "protected"]
    return [book.closed.columns[name] for name in names if name in book.closed.columns]


def values_in_test_rows(test: TestRows, column: Recognised) -> Floats:
    """A column's values in the test rows. They are all gaps if the test table lacks the column."""
    values = values_in(test.sheet, column)
    return np.full(len(test.loans), np.nan) if values is None else values
