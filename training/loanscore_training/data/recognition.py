"""Read each column of a training table, and learn how it writes its values."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.interface import option
from loanscore.schema.columns import ParsedColumn, parse_column
from loanscore.schema.field_parts import FieldWording
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.labelled import column_for
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.notation import AmbiguousValue
from loanscore.values.numbers import read_amount, read_bound, read_number
from loanscore.values.spellings import word_key
from loanscore.version.settings import FieldSettings
from loanscore.version.summary import Finding
from loanscore_training.data.category_order import in_order
from loanscore_training.data.column_kinds import blank_field
from loanscore_training.data.field_profiles import least_rows
from loanscore_training.data.unusable import MONEY, unusable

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
    for at, field in enumerate(fields):
        if field.name in sheet.labelled:
            columns[at] = column_for(field, sheet, field.name)
    notation = TableNotation(zip(fields, columns, strict=True), sheet.notation)
    return [_read(*each, notation, sheet) for each in zip(fields, columns, said, strict=True)]


def _read(
    field: Field, column: Column, declared: FieldSettings, notation: TableNotation, sheet: Sheet
) -> Recognised:
    field = replace(field, wording=FieldWording(label=declared.label))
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
    if isinstance(field, NumberField):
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
    said = _words_among_numbers(field, column, parsed)
    if not (said or declared):
        return field, parsed
    counted = Counter(said.values()).most_common()
    frequent = [
        word
        for word, rows in counted[:_MOST_WORDS]
        if rows >= max(least_rows(len(parsed.values)), 3)
    ]
    unread = {word for row, word in said.items() if row in parsed.faults}
    strays = [word for word, _ in counted if word in unread and word not in frequent]
    values = parsed.values.copy()
    values[[row for row, word in said.items() if word in frequent]] = np.nan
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
    reading = replace(
        field.reading,
        codes=tuple(sorted({*declared, *spare} - moved.keys())),
        words=tuple(words.items()),
        moved=tuple(moved.items()),
        strays=tuple(sorted(strays[:_MOST_STRAYS])),
    )
    faults = {row: fault for row, fault in parsed.faults.items() if row not in worded}
    return replace(field, reading=reading), ParsedColumn(values, faults)


def _words_among_numbers(
    field: NumberField, column: Column, parsed: ParsedColumn
) -> dict[int, str]:
    """The key of each cell that is no amount, by row.

    Among bare numbers a bound such as `LT 1 year` is one too, since it may have a risk of its own.
    """
    may_hold_bounds = field.counted_period and not field.reading.unit and column.plain is None
    if not (parsed.faults or may_hold_bounds):
        return {}
    texts, positions = column.distinct
    places = {int(positions[row]) for row in parsed.faults}
    if may_hold_bounds:
        places |= {at for at, text in enumerate(texts) if text and _is_bound(text)}
    cells = {at: texts[at] or "" for at in places}
    keys = {at: word_key(text) for at, text in cells.items() if not read_number(text)}
    rows = np.flatnonzero(np.isin(positions, list(keys))).tolist()
    return {row: keys[positions[row]] for row in rows}


def _is_bound(text: str) -> bool:
    written = read_amount(text) or read_bound(text, "years")
    return written is not None and written.open_ended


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
    return replace(field, reading=replace(field.reading, decimal=mark or ".", grouped=grouped))
