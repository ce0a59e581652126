"""What a table of answers gains on its way to a person: lines, carried columns and reasons."""

from collections.abc import Container, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from loanscore.deciding.answers import FIELDS
from loanscore.deciding.factors import MOST_REASONS
from loanscore.messages import Option
from loanscore.names import find_column
from loanscore.schema.applications import Applications
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import Sheet

_REASON_COLUMNS = {
    f"reason_{place + 1}_{part}": (place, part)
    for place in range(MOST_REASONS)
    for part in ("code", "text")
}
"""For each column of reasons, which reason of a row it shows, and which part of that reason."""
_LIST_OF_REASONS = pa.list_(pa.struct([("code", pa.string()), ("text", pa.string())]))
_BLOCK_SIZE = 1 << 20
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


def with_derived_columns(table: pa.Table, schema: Schema, applications: Applications) -> pa.Table:
    """Add each derived input's values. A row that has an error has none."""
    for name in schema.derived:
        values = applications.X[:, schema.names.index(name)]
        cells = pa.array(values, mask=np.isnan(values) | applications.failed)
        is_taken = name in _OWN_COLUMNS or name in table.column_names
        table = table.append_column(f"derived_{name}" if is_taken else name, cells)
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
    lists = _parsed_reasons(answers["reasons"])
    for name, (place, part) in _REASON_COLUMNS.items():
        # A slice of fixed size has null where a list is too short.
        reason = pc.list_slice(lists, place, place + 1, return_fixed_size_list=True)
        cells = pc.struct_field(pc.list_element(reason, 0), part)
        answers = answers.append_column(name, cells)
    return answers


def _parsed_reasons(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read each row's JSON text as a list of codes and texts. It is one library call for all."""
    if not len(texts):
        return pa.chunked_array([], _LIST_OF_REASONS)
    lines = pc.binary_join_element_wise('{"reasons":', texts.fill_null("[]"), "}\n", "")
    content = b"".join(lines.cast(pa.binary()).to_pylist())
    options = pyarrow.json.ParseOptions(
        explicit_schema=pa.schema([("reasons", _LIST_OF_REASONS)]),
        unexpected_field_behavior="ignore",
    )
    # No line may be longer than a block.
    block_size = max(_BLOCK_SIZE, pc.max(pc.binary_length(lines)).as_py())
    blocks = pyarrow.json.ReadOptions(block_size=block_size)
    return pyarrow.json.read_json(pa.BufferReader(content), blocks, options)["reasons"]
