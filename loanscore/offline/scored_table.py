"""What a table of answers gains on its way to a person: lines, carried columns and reasons."""

from collections.abc import Container, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from loanscore.deciding.answers import FIELDS
from loanscore.deciding.factors import MOST_REASONS
from loanscore.messages import Option
from loanscore.names import find_column
from loanscore.tables.sheet import Sheet

_REASON_COLUMNS = {
    f"reason_{place + 1}_{part}": (place, part)
    for place in range(MOST_REASONS)
    for part in ("code", "text")
}
"""For each column of reasons, which reason of a row it shows, and which part of that reason."""
_USUAL_FIELDS = [name for name, shown in FIELDS.items() if shown.when != "sometimes"]
_OWN_COLUMNS = {*_USUAL_FIELDS, *_REASON_COLUMNS, "error", "line"}


def carried_name(name: str, present: Container[str]) -> str:
    """Name a carried column, so that it hides no usual column of answers, nor a `present` one."""
    return f"carried_{name}" if name in _OWN_COLUMNS or name in present else name


def carried_columns(sheet: Sheet, carry: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    """The columns that `carry` names, under the sheet's own spellings of those names."""
    present = sheet.table.column_names
    names = [find_column(name, present, Option("carry")) for name in carry]
    return {name: sheet.table[name] for name in names}


def scored_table(answers: pa.Table, sheet: Sheet, carry: Sequence[str]) -> pa.Table:
    """Add the columns of reasons, each row's line in its file, and the carried columns."""
    table = with_reason_columns(answers)
    table = table.append_column("line", pa.array(sheet.lines, pa.int64()))
    for name, cells in carried_columns(sheet, carry).items():
        table = table.append_column(carried_name(name, answers.column_names), cells)
    return table


def rows_without_id(answers: pa.Table) -> int:
    """How many of the rows that were decided have no id."""
    if not answers["id"].null_count:
        return 0
    is_decided_without_id = pc.and_(answers["id"].is_null(), answers["decision"].is_valid())
    return int(pc.sum(is_decided_without_id).as_py())


def with_reason_columns(answers: pa.Table) -> pa.Table:
    """Give each reason's code and text a column of its own, as a mail merge needs them."""
    if "reasons" not in answers.column_names:
        return answers
    # Many rows have the same reasons, so each distinct list of them is parsed only once.
    distinct = pc.dictionary_encode(answers["reasons"].combine_chunks())
    lists = list(map(from_json, distinct.dictionary.to_pylist()))
    for name, (place, part) in _REASON_COLUMNS.items():
        cells = [reasons[place][part] if place < len(reasons) else None for reasons in lists]
        answers = answers.append_column(name, pa.array(cells, pa.string()).take(distinct.indices))
    return answers
