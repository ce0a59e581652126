"""Read each column of a training table, and learn how it writes its values."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.interface import option
from loanscore.registry.summary import Finding
from loanscore.schema.columns import ParsedColumn, parse_column
from loanscore.schema.fields import AmbiguousValue, DateField, Field, NumberField, word_key
from loanscore.schema.notation import TableNotation
from loanscore.schema.numbers import read_number
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore_training.data.category_order import in_order
from loanscore_training.data.column_kinds import blank_field
from loanscore_training.data.field_profiles import least_rows
from loanscore_training.data.unusable import MONEY, unusable
from loanscore_training.settings import FieldSettings

_MOST_STRAYS = 50
_MOST_WORDS = 8
_UNDECLARED = FieldSettings()


@dataclass(frozen=True)
class Recognised:
    field: Field
    values: Floats
    finding: Finding | None = None
    """Why no model can use it, or a warning about how it was read."""


def recognise(
    sheet: Sheet, names: Sequence[str], declared: Mapping[str, FieldSettings] | None = None
) -> list[Recognised]:
    said = [(declared or {}).get(name, _UNDECLARED) for name in names]
    columns = list(map(sheet.column, names))
    fields = [
        blank_field(name, column, kind=own.declared_kind, typed_category=name in sheet.categories)
        for name, column, own in zip(names, columns, said, strict=True)
    ]
    notation = TableNotation(zip(fields, columns, strict=True), sheet.notation)
    return [_read(*each, notation, sheet) for each in zip(fields, columns, said, strict=True)]


def _read(
    field: Field, column: Column, declared: FieldSettings, notation: TableNotation, sheet: Sheet
) -> Recognised:
    field = replace(field, label=declared.label)
    if isinstance(field, NumberField):
        field = _with_marks(field, column, notation, sheet)
    elif isinstance(field, DateField):
        field = replace(field, day_first=notation.of(field).day_first)
    elif declared.order:
        field = in_order(field, declared.order)
    parsed = parse_column(field, column, notation)
    for row, fault in parsed.faults.items():
        if isinstance(fault, AmbiguousValue):
            raise UnreadableTable(f"{sheet.place(row)}, column {field.name}: {fault}.")
    if declared.declared_kind and parsed.faults and np.isnan(parsed.values).all():
        raise InvalidSetting(f"fields.{field.name}: none of its cells is a {field.kind}.")
    if isinstance(field, NumberField) and (parsed.faults or declared.codes):
        field, parsed = _with_codes(field, column, parsed, declared.codes)
    finding = unusable(field, parsed.values)
    column.forget()
    if parsed.faults and not finding:
        why = (
            f"{len(parsed.faults):,} of its cells could not be read as a {field.kind} and count "
            f"as gaps; the first is on line {sheet.lines[min(parsed.faults)]}."
        )
        finding = Finding(field.name, "warning", why)
    return Recognised(field, parsed.values, finding)


def _with_codes(
    field: NumberField, column: Column, parsed: ParsedColumn, declared: tuple[float, ...]
) -> tuple[NumberField, ParsedColumn]:
    """Give each frequent word a value of its own, and move declared codes out of the amounts.

    These placeholders lie so far below the range that a real value there would be referred.
    """
    texts, positions = column.distinct
    unread = {row: texts[positions[row]] or "" for row in parsed.faults}
    said = {row: word_key(text) for row, text in unread.items() if not read_number(text)}
    counted = Counter(said.values()).most_common()
    frequent = [
        word for word, rows in counted[:_MOST_WORDS] if rows >= max(least_rows(len(positions)), 3)
    ]
    values = parsed.values.copy()
    amounts = values[~np.isnan(values) & ~np.isin(values, declared)]
    low, high = (amounts.min(), amounts.max()) if len(amounts) else (0.0, 0.0)
    among = [code for code in declared if low < code < high]
    lowest = min([low, *declared])
    spare = [
        math.floor(lowest - (high - low + 1) * (1 + n / 4)) - 0.5 - n
        for n in range(len(frequent) + len(among))
    ]
    words, moved = (
        dict(zip(frequent, spare, strict=False)),
        dict(zip(among, spare[::-1], strict=False)),
    )
    for number, code in moved.items():
        values[values == number] = code
    worded = {row: words[word] for row, word in said.items() if word in words}
    values[list(worded)] = list(worded.values())
    field = replace(
        field,
        codes=tuple(sorted({*declared, *spare} - moved.keys())),
        words=tuple(words.items()),
        moved=tuple(moved.items()),
        strays=tuple(sorted([word for word, _ in counted if word not in words][:_MOST_STRAYS])),
    )
    faults = {row: fault for row, fault in parsed.faults.items() if row not in worded}
    return field, ParsedColumn(values, faults)


def _with_marks(
    field: NumberField, column: Column, notation: TableNotation, sheet: Sheet
) -> NumberField:
    """Record the decimal mark, and whether the other mark groups thousands."""
    if column.plain is not None and notation.takes_points(field):
        return field
    found = notation.of(field)
    mark = found.decimal or found.decimal_elsewhere
    texts, positions = column.written_cells.distinct
    numbers = {
        at: written for at, text in enumerate(texts) if text and (written := read_number(text))
    }
    doubtful = [at for at, written in numbers.items() if written.ambiguous]
    commas = any("." not in written.readings for written in numbers.values())
    # A program writes `992.000` beside `7.939`, or else some number with fewer decimals.
    by_hand = len(doubtful) >= 10 and (
        MONEY.search(field.name)
        or any(w.digits.isdigit() and float(w.digits) for w in numbers.values())
    )
    if not mark and doubtful and (sheet.semicolons or commas or by_hand):
        row = int(np.argmax(positions == doubtful[0]))
        raise UnreadableTable(
            f"{sheet.place(row)}, column {field.name}: {texts[doubtful[0]]!r} could have a decimal "
            f"mark or a thousands mark. Pass {option('decimal', 'point')} or "
            f"{option('decimal', 'comma')}."
        )
    other = "." if mark == "," else ","
    grouped = bool(mark) and any(
        other in written.digits and mark in written.readings for written in numbers.values()
    )
    return replace(field, decimal=mark or ".", grouped=grouped)
