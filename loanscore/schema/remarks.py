"""Find the rows of a scored file that are remarks, such as `Prepared by Risk`, and nobody's.

They get an error in place of a decision. They are not skipped, in case one is an applicant's.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from loanscore.arrays import Bools, Floats
from loanscore.errors import quoted
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field
from loanscore.schema.identifiers import looks_like_id
from loanscore.tables.clutter import TOTAL, closing_rows
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import read_date
from loanscore.values.numbers import is_blank

_CAPTION = re.compile(
    r"(?i)average|mean|median|count|date|page|(number of |total )?(rows|records|applications)"
    r"|(exported|printed|generated|prepared)\b.*|.*:"
)
"""What stands before a figure or a date at the foot of a table."""


def find_remarks(
    sheet: Sheet, fields: Sequence[Field], values: Floats, ids: pa.Array
) -> dict[int, str]:
    """The error of each remark, by row. `values` has the shape (fields, rows).

    Within the table, a row with an id is an applicant's, however little it holds. At the foot, a
    remark may stand in the column of ids.
    """
    if not sheet.may_hold_remarks or len(fields) < 2:
        return {}
    remarks = _remarks_between_rows(sheet, fields, values, ids)
    if sheet.ends_file:
        remarks |= _remarks_at_the_foot(sheet, fields, values, ids)
    return {
        row: f"{quoted(text)} looks like a remark, and not like an application. Remove the row."
        for row, text in remarks.items()
    }


def _remarks_between_rows(
    sheet: Sheet, fields: Sequence[Field], values: Floats, ids: pa.Array
) -> dict[int, str]:
    """The first cell of each remark that has no id, and no value that a field knows."""
    suspects = np.flatnonzero(ids.is_null().to_numpy(zero_copy_only=False))
    for field, own_values in zip(fields, values, strict=True):
        suspects = suspects[~_is_known(field, own_values[suspects])]
    if not len(suspects):
        return {}
    columns = [column.to_pylist() for column in sheet.table.take(suspects).columns]
    remarks = {}
    for row, *all_cells in zip(suspects.tolist(), *columns, strict=True):
        cells = _filled(all_cells)
        if _is_lone_remark(cells, sheet):
            remarks[row] = cells[0]
    return remarks


def _remarks_at_the_foot(
    sheet: Sheet, fields: Sequence[Field], values: Floats, ids: pa.Array
) -> dict[int, str]:
    """The first cell of each row below the last application."""
    remarks = {}
    for row in closing_rows(sheet):
        cells = _filled(sheet.cells_of(row))
        if not cells or row in sheet.faults:
            continue
        known_values = sum(map(bool, map(_is_known, fields, values[:, row])))
        if known_values:
            begins_with_its_id = cells[0] == ids[row].as_py()
            is_mostly_unknown = known_values < len(fields) / 2
            is_remark = _is_caption(cells[0]) and (begins_with_its_id or is_mostly_unknown)
        else:
            is_remark = _is_lone_remark(cells, sheet)
        if not is_remark:
            break
        remarks[row] = cells[0]
    return remarks


def _is_known(field: Field, values: Floats) -> Bools:
    """Whether each value is something that the field knows."""
    is_present = ~np.isnan(values)
    if isinstance(field, CategoryField):
        # Any text at all is a new category, so that shows nothing.
        return np.asarray(is_present & (values != NEW_CATEGORY))
    return np.asarray(is_present)


def _filled(cells: Sequence[str | None]) -> list[str]:
    return [cell for cell in cells if cell and not is_blank(cell)]


def _is_lone_remark(cells: list[str], sheet: Sheet) -> bool:
    """Whether most of the row is empty, and it begins with words or a date and not with a code."""
    if not 0 < len(cells) <= sheet.table.num_columns / 2:
        return False
    first = cells[0].strip()
    is_one_word_with_digits = " " not in first and any(map(str.isdigit, first))
    is_code = looks_like_id(first) or is_one_word_with_digits
    return not is_code or bool(read_date(first))


def _is_caption(cell: str) -> bool:
    return bool(_CAPTION.fullmatch(cell.strip()) or re.search(TOTAL, cell))
