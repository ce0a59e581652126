"""The values of a book's columns, in the form in which a model would see them."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.errors import InvalidSetting
from loanscore.messages import Option
from loanscore.schema.fields import CategoryField, DateField
from loanscore.schema.schema import Schema
from loanscore_training.data.book import Book
from loanscore_training.data.field_profiles import pool_rare, with_ranges


@dataclass(frozen=True, kw_only=True)
class InputValues:
    """Fields are profiled on loans and applicants together, and judged on the loans alone."""

    schema: Schema
    X: Floats
    """The training loans and then any applicants, in the shape (rows, inputs)."""
    loan_count: int

    @property
    def of_loans(self) -> Floats:
        return self.X[: self.loan_count]

    @property
    def of_applicants(self) -> Floats:
        return self.X[self.loan_count :]

    def keeping_loans(self, is_kept: Bools) -> "InputValues":
        """Some of the loans, beside all of the applicants."""
        every_applicant = np.ones(len(self.of_applicants), bool)
        X = self.X[np.append(is_kept, every_applicant)]
        return replace(self, X=X, loan_count=int(is_kept.sum()))

    def only(self, names: list[str]) -> "InputValues":
        columns = [self.schema.names.index(name) for name in names]
        X = np.ascontiguousarray(self.X[:, columns])
        return replace(self, schema=self.schema.only(names), X=X)


def input_values(book: Book, names: list[str]) -> InputValues:
    """Gather these columns. Rare categories are pooled, and dates become durations."""
    training = book.split.training
    loan_date = book.closed.loan_date
    applicant_count = book.applicants.rows if book.applicants else 0
    fields = []
    X = np.empty((len(training) + applicant_count, len(names)), order="F")
    for place, name in enumerate(names):
        column = book.closed.columns[name]
        applied = book.applied(name)
        if applied is None:
            applied = np.full(applicant_count, np.nan)
        values = np.append(column.values[training], applied)

        field = column.field
        if isinstance(field, CategoryField):
            field, values = pool_rare(field, values)
        elif isinstance(field, DateField) and not loan_date:
            raise InvalidSetting(
                f"{name} is a date. To use it, name the loan's own with ", Option("date"), "."
            )
        fields.append(field)
        X[:, place] = values

    schema = Schema(tuple(fields), book.settings.id, loan_date if loan_date in names else None)
    return InputValues(schema=schema, X=schema.finished(X), loan_count=len(training))


def profiled(inputs: InputValues, book: Book) -> InputValues:
    """The same values, under fields that know their ranges and their codes."""
    fields = []
    for field, values in zip(inputs.schema.fields, inputs.X.T, strict=True):
        field = with_ranges(field, values, required=field.name in book.settings.required)
        if field.name == book.closed.loan_date:
            days = book.closed.columns[field.name].values[book.split.training]
            field = replace(field, seen=replace(field.seen, typical=float(np.nanmax(days))))
        fields.append(field)
    return replace(inputs, schema=replace(inputs.schema, fields=tuple(fields)))
