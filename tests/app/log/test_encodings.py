"""An entry's table is compressed, so a search of the log's file would not find what it holds."""

import pyarrow as pa
import pytest

from loanscore.tables.json_cells import JsonColumn
from loanscore_app.log.encodings import JSON_IN_COLUMNS, TableRows, decode


def table_of(names):
    cells = JsonColumn(names).cells()
    inputs = pa.table({"name": cells}).to_struct_array()
    errors = pa.nulls(len(names), pa.string())
    return pa.table({"id": cells, "decision_id": cells, "error": errors, "inputs": inputs})


def unpacked_bytes(rows):
    columns = decode(*rows.encode()).table.columns
    return b"".join(filter(None, (part for one in columns for part in one.chunk(0).buffers())))


def test_an_entry_holds_no_byte_of_the_rows_that_follow_it():
    """Those rows lie in the next entry, so erasing them does not rewrite this one."""
    table = table_of(["first", "second", "x" * 200])
    stored = unpacked_bytes(TableRows(table[:1], JSON_IN_COLUMNS))
    assert (b"first" in stored, b"sec" in stored) == (True, False)


@pytest.mark.parametrize("last", ["third", 3], ids=["text", "mixed"])
def test_an_erased_row_leaves_no_byte(last):
    rows = TableRows(table_of(["first", "second", last]), JSON_IN_COLUMNS).without({1})
    assert b"second" not in unpacked_bytes(rows)
    assert decode(*rows.encode()).column("id") == ["first", None, last]
