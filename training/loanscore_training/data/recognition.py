"""Read each column of a training table, and learn how it writes its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.messages import message_of
from loanscore.schema.columns import ParsedColumn, parse_column
from loanscore.schema.field_parts import FieldWording
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.notation import AmbiguousValue
from loanscore.version.audit_summary import Finding
from loanscore.version.settings import FieldSettings
from loanscore.words.loading import load_vocabulary
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.category_order import in_order
from loanscore_training.data.column_kinds import blank_field
from loanscore_training.data.decimal_marks import with_marks
from loanscore_training.data.placeholders import with_placeholders
from loanscore_training.data.unusable import unusable

_UNDECLARED = FieldSettings()


@dataclass(frozen=True)
class Recognised:
    """A column, with the field that reads it and the values that the field gave."""

    field: Field
    values: Floats
    finding: Finding | None = None
    """Why no model can use the column, or a warning about how it was read."""


def recognise(
    sheet: Sheet,
    names: Sequence[str],
    declared: Mapping[str, FieldSettings] | None = None,
    vocabulary: Vocabulary | None = None,
) -> list[Recognised]:
    """Read these columns together, since one may show how another writes numbers or dates."""
    declared = declared or {}
    vocabulary = vocabulary or load_vocabulary()
    blanks = []
    for name in names:
        column = sheet.column(name)
        kind = declared.get(name, _UNDECLARED).declared_kind
        field = blank_field(
            name, column, vocabulary, kind=kind, typed_category=name in sheet.categories
        )
        if name in sheet.labelled:
            column = column_for(field, sheet, name)
        blanks.append((field, column))
    notation = TableNotation(blanks, sheet.notation)
    return [
        _read(field, column, declared.get(field.name, _UNDECLARED), notation, sheet, vocabulary)
        for field, column in blanks
    ]


def _read(
    field: Field,
    column: Column,
    declared: FieldSettings,
    notation: TableNotation,
    sheet: Sheet,
    vocabulary: Vocabulary,
) -> Recognised:
    field = replace(field, wording=FieldWording(label=declared.label))
    if isinstance(field, NumberField):
        field = with_marks(field, column, notation, sheet, vocabulary)
    elif isinstance(field, DateField):
        field = replace(field, day_first=notation.of(field).day_first)
    elif declared.order:
        field = in_order(field, declared.order)

    parsed = parse_column(field, column, notation)
    for row, fault in parsed.faults.items():
        if isinstance(fault, AmbiguousValue):
            raise UnreadableTable(
                f"{sheet.place(row)}, column {field.name}: ", message_of(fault), "."
            )
    if declared.declared_kind and parsed.faults and np.isnan(parsed.values).all():
        raise InvalidSetting(f"fields.{field.name}: none of its cells is a {field.kind}.")
    if isinstance(field, NumberField):
        field, parsed = with_placeholders(field, column, parsed, declared.codes)
    column.forget()

    finding = unusable(field, parsed.values, vocabulary) or _unread_cells(field, parsed, sheet)
    return Recognised(field, parsed.values, finding)


def _unread_cells(field: Field, parsed: ParsedColumn, sheet: Sheet) -> Finding | None:
    if not parsed.faults:
        return None
    first_line = sheet.lines[min(parsed.faults)]
    why = (
        f"{len(parsed.faults):,} of its cells could not be read as a {field.kind} and count "
        f"as gaps; the first is on line {first_line}."
    )
    return Finding(field.name, "warning", why)
