"""Find the rows of a scored file that are remarks, such as `Prepared by Risk`, and nobody's.

They get an error in place of a decision. They are not skipped, in case one is an applicant's.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from loanscore.arrays import Bools, Floats
from loanscore.errors import quoted
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field
from loanscore.schema.identifiers import looks_like_id
from loanscore.tables.clutter import CLOSING_ROWS, TOTAL
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import read_date
from loanscore.values.numbers import is_blank

_CAPTION = re.compile(
    r"(?i)average|mean|median|count|date|page|(number of |total )?(rows|records|applications)"
    r"|(exported|printed|generated|prepared)\b.*|.*:"
)
"""What stands before a figure or a date at the foot of a table."""


def remarks(sheet: Sheet, fields: Sequence[Field], X: Floats, ids: pa.Array) -> dict[int, str]:
    """The error of each remark, by row. `X` has the shape (fields, rows).

    Within the table, a row with an id is an applicant's, however little it holds. At the foot, a
    remark may stand in the column of ids.
    """
    if not sheet.may_hold_remarks or len(fields) < 2:
        return {}
    rows = np.flatnonzero(ids.is_null().to_numpy(zero_copy_only=False))
    for field, values in zip(fields, X, strict=True):
        rows = rows[~_is_value(field, values[rows])]
    filled = _filled_cells(sheet, rows.tolist())
    found = {row: cells[0] for row, cells in filled.items() if _is_lone_remark(cells, sheet)}
    if sheet.ends_file:
        found |= dict(_closing_lines(sheet, fields, X, ids))
    return {
        row: f"{quoted(text)} looks like a remark, and not like an application. Remove the row."
        for row, text in found.items()
    }


def _closing_lines(
    sheet: Sheet, fields: Sequence[Field], X: Floats, ids: pa.Array
) -> Iterator[tuple[int, str]]:
    """Each row below the last application, with its first cell."""
    for row in reversed(range(len(sheet))[-CLOSING_ROWS:]):
        cells = _filled_cells(sheet, [row])[row]
        if not cells or row in sheet.faults:
            continue
        values = sum(bool(_is_value(field, X[at, row])) for at, field in enumerate(fields))
        if values:
            is_remark = _is_caption(cells[0]) and (
                cells[0] == ids[row].as_py() or values < len(fields) / 2
            )
        else:
            is_remark = _is_lone_remark(cells, sheet)
        if not is_remark:
            return
        yield row, cells[0]


def _is_value(field: Field, values: Floats) -> Bools:
    """Whether each is something that the field knows. Any text at all is a new category."""
    is_new = (values == NEW_CATEGORY) & isinstance(field, CategoryField)
    return np.asarray(~np.isnan(values) & ~is_new)


def _filled_cells(sheet: Sheet, rows: list[int]) -> dict[int, list[str]]:
    if not rows:
        return {}
    if len(rows) == 1:  # This is asked of every file, and is much quicker than `take`.
        columns = [[column[rows[0]].as_py()] for column in sheet.table.columns]
    else:
        columns = [column.to_pylist() for column in sheet.table.take(rows).columns]
    return {
        row: [cell for cell in cells if not is_blank(cell)]
        for row, *cells in zip(rows, *columns, strict=True)
    }


def _is_lone_remark(cells: list[str], sheet: Sheet) -> bool:
    """Whether most of the row is empty, and it begins with words or a date and not with a code."""
    if not 0 < len(cells) <= sheet.table.num_columns / 2:
        return False
    first = cells[0].strip()
    is_code = looks_like_id(first) or (" " not in first and any(map(str.isdigit, first)))
    return not is_code or bool(read_date(first))


def _is_caption(cell: str) -> bool:
    return bool(_CAPTION.fullmatch(cell.strip()) or re.search(TOTAL, cell))
