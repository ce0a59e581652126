import pyarrow as pa

from loanscore_app.log.encodings import TABLE, TableRows, decode


def test_an_entry_holds_no_byte_of_the_rows_that_follow_it():
    """Those rows lie in the next entry, so erasing them does not rewrite this one."""
    names = pa.array(["first", "second", "x" * 200])
    inputs = pa.table({"name": names})[:1].to_struct_array()
    table = pa.table({"id": names[:1], "decision_id": ["d"], "error": [None], "inputs": inputs})
    stored = decode(*TableRows(table, TABLE).encode()).table
    buffers = [
        buffer for column in stored.columns for buffer in column.chunk(0).buffers() if buffer
    ]
    assert stored.equals(table)
    assert not [buffer for buffer in buffers if b"sec" in buffer.to_pybytes()]
