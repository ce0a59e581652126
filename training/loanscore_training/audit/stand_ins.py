"""Find the inputs through which a withheld column would reach the model after all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import LoanscoreError
from loanscore.version.audit_summary import Finding
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.ages import names_something_else
from loanscore_training.audit.first_sight import refuse_to_keep_protected
from loanscore_training.audit.input_values import InputValues
from loanscore_training.audit.priced import calculated_from
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.audit.proxies import as_protected
from loanscore_training.data.book import Book
from loanscore_training.data.recognition import Recognised, recognise

_MOST_ROWS = 10_000


def stand_ins(
    book: Book,
    inputs: InputValues,
    rows: Array,
    *,
    findings: Sequence[Finding],
    vocabulary: Vocabulary,
) -> dict[str, Finding]:
    """The inputs that are calculated from the lender's price, or give a protected column away.

    `rows` are the positions of the inputs' loans among the book's, and `findings` all that has
    been found so far, which may be several things of one column.
    """
    # One borrower's loans would vouch for each other, so only one of them is looked at.
    _, firsts = np.unique(book.split.groups[rows], return_index=True)
    sample = np.sort(firsts)[:: len(firsts) // _MOST_ROWS + 1]
    columns = [
        Recognised(field, values[sample])
        for field, values in zip(inputs.schema.fields, inputs.of_loans.T, strict=True)
        if field.name != inputs.schema.loan_date
    ]
    search = _Search(book, columns, rows[sample], findings, vocabulary)
    return {found.column: found for found in (*search.priced(), *search.proxies())}


class _Search:
    def __init__(
        self,
        book: Book,
        inputs: list[Recognised],
        rows: Array,
        findings: Sequence[Finding],
        vocabulary: Vocabulary,
    ) -> None:
        self._book = book
        self._settings = book.settings
        self._inputs = inputs
        self._rows = rows
        self._findings = findings
        self._vocabulary = vocabulary

    def priced(self) -> Iterator[Finding]:
        inputs = {column.field.name for column in self._inputs}
        names = self._book.closed.sheet.table.column_names
        # A derived input is in no column, and so is taken to stand after them all.
        places = dict.fromkeys(inputs, len(names)) | {name: at for at, name in enumerate(names)}
        # The amount that a payment is calculated from may itself be withheld, as the sum paid out.
        lenders = self._names_of_kind("lenders_own")
        withheld = [
            name for name in lenders + self._names_of_kind("excluded") if name not in inputs
        ]
        withheld_columns = self._columns(list(dict.fromkeys(withheld)), reading_excluded=False)

        prices = [name for name in lenders if name not in self._settings.keep]
        for price in self._columns(prices, reading_excluded=True):
            own_name = price.field.name
            others = [one for one in self._inputs + withheld_columns if one.field.name != own_name]
            others.sort(key=lambda one: abs(places[one.field.name] - places[own_name]))
            for name, why in calculated_from(price, others).items():
                if name in inputs:
                    yield Finding(name, "lenders_own", why)

    def proxies(self) -> Iterator[Finding]:
        known = self._names_of_kind("protected") + [
            name for name in self._names_of_kind("excluded") if self._is_protected_by_name(name)
        ]
        withheld = [name for name in known if name not in self._settings.use_protected]
        left = [column for column in self._inputs if column.field.name not in known]
        for source in self._columns(withheld, reading_excluded=True):
            protected = as_protected(source, self._vocabulary)
            if protected is None:
                continue
            is_a_guess = self._is_known_only_by_shape(source)
            for column in list(left):
                name = column.field.name
                why = protected.why_given_away(column.field, column.values)
                # An input that says what it is has more weight than a guess at its twin.
                if not why or (is_a_guess and names_something_else(name, self._vocabulary)):
                    continue
                refuse_to_keep_protected(name, why, self._settings)
                left = [other for other in left if other is not column]
                yield Finding(name, "protected", why)

    def _names_of_kind(self, kind: str) -> list[str]:
        return list(dict.fromkeys(found.column for found in self._findings if found.kind == kind))

    def _is_protected_by_name(self, name: str) -> bool:
        return protected_attribute(name, None, self._vocabulary) is not None

    def _is_known_only_by_shape(self, column: Recognised) -> bool:
        name = column.field.name
        is_named = name in self._settings.protected or self._is_protected_by_name(name)
        return not is_named and column.field.kind != "category"

    def _columns(self, names: list[str], *, reading_excluded: bool) -> list[Recognised]:
        """These columns in the sampled rows."""
        closed = self._book.closed
        columns = []
        for name in names:
            column = closed.columns.get(name)
            if column is None and reading_excluded:
                column = read_excluded(self._book, name)
            if column is not None:
                columns.append(replace(column, values=column.values[self._rows]))
        return columns


def read_excluded(book: Book, name: str) -> Recognised | None:
    """Read a column that the lender excluded. It gives None, and stops nothing, if it cannot."""
    try:
        (column,) = recognise(book.closed.sheet, [name], book.settings.fields)
    except LoanscoreError:
        return None
    return column
