"""Turn a table's cells into values that read the same without the rows that settled them."""

import math
from collections.abc import Mapping
from contextlib import suppress

from typing_extensions import TypedDict

from loanscore.errors import UnreadableTable
from loanscore.messages import Interface, worded
from loanscore.names import match_names
from loanscore.schema.applications import Inputs
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.schema.labelled import column_for
from loanscore.schema.lists import ListSchema
from loanscore.schema.notation import TableNotation
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import iso_date, split_clock

_MOST_FAULTS = 20


class BadCell(TypedDict):
    line: int
    field: str | None
    """It is null if the line cannot be split into cells."""
    error: str


class PlainRecords(TypedDict):
    records: list[Inputs]
    """It is empty if there is any error."""
    errors: list[BadCell]


def plain_value(field: Field, cell: object, value: float | None) -> object:
    """The cell itself if it needs no other row to be understood. `value` is what it was read as."""
    if isinstance(field, CategoryField) or not isinstance(cell, str):
        return cell
    if value is None or math.isnan(value):
        return None
    with suppress(ValueError):
        if field.parse(cell) == value:
            return cell
    if not isinstance(field, DateField):
        return value
    day_text, _ = split_clock(cell)
    return iso_date(value) + cell[len(day_text) :]


def plain_records(
    schema: ListSchema, sheet: Sheet, labels: Mapping[str, str], interface: Interface
) -> PlainRecords:
    """One applicant's records, as an application carries them. A heading may be a field's label."""
    headings = _headings(schema, sheet, labels)
    cells = {name: sheet.column(heading).text.to_pylist() for name, heading in headings.items()}
    columns = [(field, column_for(field, sheet, headings[field.name])) for field in schema.fields]
    notation = TableNotation(columns, sheet.notation)

    errors = [
        BadCell(line=int(sheet.lines[row]), field=None, error=worded(fault, interface))
        for row, fault in sheet.faults.items()
    ]
    for field, column in columns:
        parsed = parse_column(field, column, notation)
        for row, fault in parsed.worded_faults(interface).items():
            errors.append(BadCell(line=int(sheet.lines[row]), field=field.name, error=fault))
        pairs = zip(column.text.to_pylist(), parsed.values.tolist(), strict=True)
        cells[field.name] = [plain_value(field, cell, value) for cell, value in pairs]
    if errors:
        errors.sort(key=lambda error: error["line"])
        return PlainRecords(records=[], errors=errors[:_MOST_FAULTS])
    records = [{name: own[row] for name, own in cells.items()} for row in range(len(sheet))]
    return PlainRecords(records=records, errors=[])


def _headings(schema: ListSchema, sheet: Sheet, labels: Mapping[str, str]) -> dict[str, str]:
    """The sheet's heading for each field that the list needs or that the log would keep."""
    present = sheet.table.column_names
    wanted = [*schema.names, *(name for _, name in schema.own_ids), *schema.logged]
    label_of = {name: labels.get(f"{schema.name}.{name}", name) for name in wanted}
    headings = match_names(list(label_of), present)
    spare = [heading for heading in present if heading not in headings.values()]
    by_label = match_names(list(label_of.values()), spare)
    for name, label in label_of.items():
        if label in by_label:
            headings.setdefault(name, by_label[label])
    if lacking := [label_of[name] for name in schema.names if name not in headings]:
        raise UnreadableTable(
            f"{sheet.source} has no heading for {', '.join(lacking)}. Its first row must name the "
            "columns."
        )
    return headings
