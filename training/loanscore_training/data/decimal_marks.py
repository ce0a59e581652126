"""Learn which decimal mark a column of numbers has, and whether it groups its thousands."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from loanscore.errors import UnreadableTable
from loanscore.messages import Option
from loanscore.schema.fields import NumberField
from loanscore.schema.notation import TableNotation
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.numbers import Written, read_number
from loanscore.words.vocabulary import Vocabulary

_MANY_IN_DOUBT = 10


def with_marks(
    field: NumberField,
    column: Column,
    notation: TableNotation,
    sheet: Sheet,
    vocabulary: Vocabulary,
) -> NumberField:
    """Record the decimal mark, and whether the other mark groups thousands."""
    if column.plain is not None and notation.takes_points(field):
        return field
    found = notation.of(field)
    mark = found.decimal or found.decimal_elsewhere

    texts, positions = column.written_cells.distinct
    numbers = {}
    for place, text in enumerate(texts):
        if text and (written := read_number(text)):
            numbers[place] = written

    in_doubt = [place for place, written in numbers.items() if written.ambiguous]
    if not mark and in_doubt and _points_may_group(field.name, numbers.values(), sheet, vocabulary):
        row = int(np.argmax(positions == in_doubt[0]))
        raise UnreadableTable(
            f"{sheet.place(row)}, column {field.name}: {texts[in_doubt[0]]!r} could have a decimal "
            f"mark or a thousands mark. Pass ",
            Option("decimal", "point"),
            " or ",
            Option("decimal", "comma"),
            ".",
        )

    grouped = _groups_thousands(numbers.values(), mark) if mark else False
    return replace(field, reading=replace(field.reading, decimal=mark or ".", grouped=grouped))


def _points_may_group(
    name: str, numbers: Collection[Written], sheet: Sheet, vocabulary: Vocabulary
) -> bool:
    """Whether there is any sign that the point in `7.939` is not a decimal point."""
    if sheet.notation.semicolons or any("." not in written.readings for written in numbers):
        return True
    if sum(written.ambiguous for written in numbers) < _MANY_IN_DOUBT:
        return False
    # A program that writes three decimals puts `992.000` beside `7.939`. A bare `992` is a sign.
    has_bare_numbers = any(
        written.digits.isdigit() and float(written.digits) for written in numbers
    )
    return has_bare_numbers or vocabulary.is_about(vocabulary.money, name)


def _groups_thousands(numbers: Collection[Written], decimal_mark: str) -> bool:
    other_mark = "." if decimal_mark == "," else ","
    return any(
        other_mark in written.digits and decimal_mark in written.readings for written in numbers
    )
