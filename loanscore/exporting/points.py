"""A scorecard as a table of points, which a person or a spreadsheet can add up."""

import json
from collections.abc import Iterator

import pyarrow as pa

from loanscore.exporting.card import Card, Line
from loanscore.exporting.unpacked import BEYOND, Unpacked, codebook
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField

_COLUMNS = (
    "input",
    "when",
    "values",
    "over",
    "up_to",
    "points",
    "usual_points",
    "reason_code",
    "reason",
)
_Cells = dict[str, object]


def points_table(model: Unpacked, card: Card) -> pa.Table:
    rows: list[_Cells] = []
    for column, lines in card.lines.items():
        rows += _rows_of_input(model.fields[column], lines, card.usual[column])
    rows.append({"when": "always", "points": card.base})
    return pa.table({name: [row.get(name) for row in rows] for name in _COLUMNS})


def _rows_of_input(field: Field, lines: list[Line], usual_points: float) -> Iterator[_Cells]:
    end_of_last_range = None
    for line in lines:
        cells: _Cells = {"input": field.name, "points": line.points, "usual_points": usual_points}
        cells["reason_code"] = line.reason["code"]
        cells["reason"] = line.reason["text"]

        if line.is_undated:
            # The points are those of the next line, which is for an empty date.
            continue
        if isinstance(field, CategoryField):
            for condition in _category_conditions(field, line):
                yield cells | condition
        elif line.equals:
            yield cells | _one_of(_codes_as_written(field, line))
        elif line.up_to is None:
            yield cells | {"when": "empty"}
        else:
            when = "months before the loan" if isinstance(field, DateField) else "range"
            up_to = None if line.up_to == BEYOND else line.up_to
            yield cells | {"when": when, "over": end_of_last_range, "up_to": up_to}
            end_of_last_range = up_to


def _category_conditions(field: CategoryField, line: Line) -> Iterator[_Cells]:
    """One line may hold listed categories, a gap and unknown categories. Each gets its own row."""
    book = codebook(field)
    labels = [
        label for label in (*field.categories, *field.rare) if field.parse(label) in line.equals
    ]
    if labels:
        yield _one_of(labels)
    if book.gap in line.equals:
        yield {"when": "empty"}
    if book.unknown in line.equals:
        yield {"when": "not listed"}


def _codes_as_written(field: Field, line: Line) -> list[float]:
    """A line's codes as users send them, which for a code that was moved is another number."""
    moved = field.reading.moved if isinstance(field, NumberField) else ()
    written = {code: number for number, code in moved}
    return [written.get(code, code) for code in line.equals]


def _one_of(values: list[str] | list[float]) -> _Cells:
    return {"when": "one of", "values": json.dumps(values, ensure_ascii=False)}
