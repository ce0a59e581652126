"""The fields and lists that formulas are worked out from, as a version keeps them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from loanscore.formulas.formula import Scope
from loanscore.formulas.layout import Layout
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.schema.lists import Derivation, ListSchema
from loanscore.schema.schema import Schema
from loanscore_training.audit.derived.evaluating import Evaluator
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.audit.selection import Selection
from loanscore_training.data.book import Book
from loanscore_training.data.field_profiles import pool_rare, with_ranges

_NOT_LOGGED = ("protected", "identifier", "unusable")


def sources_of(book: Book, selection: Selection) -> tuple[Field, ...]:
    """The model's inputs, and the other columns that a formula or a list may need."""
    inputs = selection.inputs.schema
    dates = [book.closed.loan_date, *(schema.as_of for schema in book.lists.values())]
    others = [
        _profiled(book, name, selection)
        for name in book.closed.columns
        if name not in inputs.names and (name in book.formula_fields or name in dates)
    ]
    return (*inputs.fields, *others)


def _profiled(book: Book, name: str, selection: Selection) -> Field:
    column = book.closed.columns[name]
    field, values = column.field, column.values[selection.rows]
    if isinstance(field, CategoryField):
        # A formula tells apart the labels that it names. The rare ones may be people's own.
        field, values = pool_rare(field, values)
        field = replace(field, rare=())
    field = with_ranges(field, values, required=False)
    if isinstance(field, DateField) and name == book.closed.loan_date:
        return replace(field, seen=replace(field.seen, typical=float(np.nanmax(values))))
    return field


def stored_derivation(
    evaluator: Evaluator,
    formulas: Mapping[str, str],
    inputs: Schema,
    lists: Mapping[str, ExaminedList],
) -> Derivation:
    """Keep what the formulas need, and of each list all that a rule or a retraining could use."""
    layout = Layout(Scope(evaluator.schema(formulas)), ())
    used = {(use.list_name, use.name) for one in layout.derived.values() for use in one.record_uses}
    sources = [field for field in evaluator.derivation.sources if field.name not in inputs.names]
    return Derivation(
        formulas=tuple(formulas.items()),
        sources=tuple(sources),
        lists=tuple(_kept(examined, used) for examined in lists.values()),
    )


def _kept(examined: ExaminedList, used: set[tuple[str, str]]) -> ListSchema:
    schema = examined.schema
    unwanted = {name for name, finding in examined.findings.items() if finding.kind in _NOT_LOGGED}
    fields = [
        field
        for field in schema.fields
        if field.name not in unwanted or (schema.name, field.name) in used
    ]
    return replace(schema, fields=tuple(fields))
