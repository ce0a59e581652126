"""Tell from a column's cells whether it holds numbers, categories, dates, identifiers or prose."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import UnreadableTable
from loanscore.names import fold, words
from loanscore.registry.summary import Finding
from loanscore.schema.columns import Column, parse_column, table_notation
from loanscore.schema.dates import read_date
from loanscore.schema.fields import (
    AmbiguousValue,
    CategoryField,
    DateField,
    Field,
    Notation,
    NumberField,
    category_key,
)
from loanscore.schema.numbers import BLANK_WORDS, LARGEST, read_number
from loanscore.tables.sheet import Sheet

_DATE_WORDS = {"date", "dt", "dob", "vintage", "yyyymm", "yyyymmdd", "timestamp", "period"}
_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "reference", "ssn", "iban", "unnamed"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "code", "row", "serial", "index"}
_MONEY = re.compile(
    r"(?i)income|salary|wage|amount|amt|price|value|balance|revenue|limit|debt|cost"
)
_MOST_STRAYS = 50


@dataclass(frozen=True)
class Recognised:
    field: Field
    values: Floats
    finding: Finding | None = None
    """Why no model can use it, or a warning about how it was read."""


def recognise(sheet: Sheet, names: Sequence[str], *, date: str | None) -> list[Recognised]:
    columns = [Column(sheet.table[name]) for name in names]
    fields = [
        _field(name, column, name == date) for name, column in zip(names, columns, strict=True)
    ]
    notation = table_notation(zip(fields, columns, strict=True), sheet.notation)
    # Each column's working copies are let go as soon as it is read.
    return [_read(field, columns.pop(0), notation, sheet) for field in fields]


def _field(name: str, column: Column, is_date: bool) -> Field:
    if is_date:
        return DateField(name=name)
    if column.plain is not None:
        dated = _digits_are_dates(name, column.plain[~np.isnan(column.plain)])
        return DateField(name=name) if dated else NumberField(name=name)
    texts, positions = column.distinct
    counts = Counter(
        {text: int(n) for text, n in zip(texts, np.bincount(positions), strict=True) if text}
    )
    filled = [text for text in counts if fold(text) not in BLANK_WORDS]
    probe = filled[:: max(len(filled) // 2000, 1)]
    rows = sum(counts[text] for text in probe)
    if probe and sum(counts[text] for text in probe if read_date(text)) >= 0.9 * rows:
        return DateField(name=name)
    numbers = {text: written for text in probe if (written := read_number(text))}
    others = {fold(text) for text in probe if text not in numbers}
    share = sum(counts[text] for text in numbers) / max(rows, 1)
    # Among a few whole numbers, `3+` or `<1` is one more level and no slip of the hand.
    banded = len(numbers) <= 20 and any(re.search(r"\d *\+|[<>] *=? *\d|\d-\d", t) for t in others)
    lone = sum(counts[text] for text in probe if text not in numbers) == 1 < len(numbers)
    wordy = len(others) <= (3 if len(numbers) > 100 else 1 if len(numbers) > 20 else 0)
    if numbers and not banded and (share >= 0.95 or lone or wordy):
        units: Counter[str] = Counter()
        for text, written in numbers.items():
            units[written.unit] += counts[text] * bool(written.unit)
        return NumberField(name=name, unit=units.most_common(1)[0][0])
    labels: dict[str, str] = {}
    for text, _ in counts.most_common():
        key = category_key(text)
        labels.setdefault(key, key if re.fullmatch(r"-?\d+\.0", text) else " ".join(text.split()))
    return CategoryField(name=name, categories=tuple(labels[key] for key in sorted(labels)))


def _digits_are_dates(name: str, values: Floats) -> bool:
    if not len(values) or (values % 1).any():
        return False
    named = set(words(name))
    low, high = values.min(), values.max()
    if named & (_DATE_WORDS | {"year", "yr", "fy"}) and low >= 1900 and high <= 2100:
        return True
    timed = named & _DATE_WORDS or words(name)[-1:] in (["on"], ["at"], ["d"])
    serial = low >= 10_000 and high < 70_000  # A spreadsheet's day numbers.
    if timed and serial and not _MONEY.search(name):
        return True
    distinct = np.unique(values)
    compact = (low >= 19000101 and high <= 21001231) or (low >= 190001 and high <= 210012)
    return bool(
        compact
        and (len(distinct) > 10 or named & (_DATE_WORDS | {"month"}))
        and all(read_date(f"{value:.0f}", digits=True) for value in distinct[:500])
    )


def _read(field: Field, column: Column, notation: Notation, sheet: Sheet) -> Recognised:
    if isinstance(field, NumberField):
        field = _with_marks(field, column, notation, sheet)
    elif isinstance(field, DateField):
        own = column.day_first
        field = replace(field, day_first=notation.day_first if own is None else own)
    parsed = parse_column(field, column, notation)
    for row, fault in parsed.faults.items():
        if isinstance(fault, AmbiguousValue):
            raise UnreadableTable(f"{sheet.place(row)}, column {field.name}: {fault}.")
    finding = _unusable(field, parsed.values)
    if parsed.faults:
        texts, positions = column.distinct
        strays = sorted({fold(texts[positions[row]] or "") for row in parsed.faults})
        if isinstance(field, NumberField):
            remembered = [word for word in strays if not _infinite(word)]
            field = replace(field, strays=tuple(remembered[:_MOST_STRAYS]))
        row = min(parsed.faults)
        finding = finding or Finding(
            field.name,
            "warning",
            f"{len(parsed.faults):,} of its cells could not be read as a {field.kind} and count "
            f"as gaps; the first is on line {sheet.lines[row]}.",
        )
    return Recognised(field, parsed.values, finding)


def _infinite(word: str) -> bool:
    try:
        return not abs(float(word)) < LARGEST
    except ValueError:
        return False


def _with_marks(
    field: NumberField, column: Column, notation: Notation, sheet: Sheet
) -> NumberField:
    """Record the decimal mark, and whether the other mark groups thousands."""
    mark = "." if column.typed else column.decimal or notation.decimal
    if column.typed or (column.plain is not None and mark == "."):
        return field
    if column.plain is not None and not mark and not sheet.semicolons:
        return field
    texts, positions = column.distinct
    numbers = [read_number(text) if text else None for text in texts]
    doubtful = [at for at, number in enumerate(numbers) if number and number.ambiguous]
    if not mark and sheet.semicolons and doubtful:
        row = int(np.argmax(positions == doubtful[0]))
        raise UnreadableTable(
            f"{sheet.place(row)}, column {field.name}: {texts[doubtful[0]]!r} could have a decimal "
            "mark or a thousands mark. Pass --decimal point or --decimal comma."
        )
    other = "." if mark == "," else ","
    grouped = bool(mark) and any(number and other in number.digits for number in numbers)
    return replace(field, decimal=mark or ".", grouped=grouped)


def _unusable(field: Field, values: Floats) -> Finding | None:
    present = values[~np.isnan(values)]
    distinct = len(np.unique(present))
    if not distinct:
        return Finding(field.name, "unusable", "It is empty.")
    if distinct == 1 and len(present) == len(values):
        return Finding(field.name, "unusable", "It has the same value in every row.")
    named = words(field.name) or [""]
    count = f"{distinct:,} different values in {len(present):,} rows"
    called_id = named[-1] in _ID_WORDS or named[0] in ("id", "unnamed")
    varied = distinct > max(20, len(present) / 2)
    if isinstance(field, CategoryField):
        if not varied and not (called_id and distinct > 50):
            return None
        if np.mean([" " in label for label in field.categories]) > 0.3 and not called_id:
            return Finding(field.name, "unusable", f"It is free text, with {count}.")
        return Finding(field.name, "identifier", f"It has {count}.")
    if isinstance(field, DateField) or (present % 1).any():
        return None
    called_id |= bool(re.fullmatch(r".*(loan|cust|customer|user|client|member|app)id", named[-1]))
    numbered = named[-1] in _NUMBER_WORDS and distinct > max(100, len(present) / 2)
    if (called_id and distinct > 20) or numbered:
        return Finding(field.name, "identifier", f"Its name says so, and it has {count}.")
    if distinct >= max(20, 0.9 * len(present)):
        steps = np.diff(np.unique(present))
        if np.mean(steps == 1) > 0.75:
            return Finding(field.name, "identifier", f"It is a running number, with {count}.")
        # Sums of money this large are rounded, or have a long tail.
        middle, unrounded = np.median(present), np.mean(present % 10 != 0) > 0.8
        even = present.min() >= 1e4 and middle >= 1e6 and present.max() < 3 * middle
        if unrounded and even and not _MONEY.search(field.name):
            return Finding(field.name, "identifier", f"It has {count}, long and evenly spread.")
    return None
