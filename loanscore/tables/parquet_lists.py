"""Read a Parquet file's lists of records as JSON text, within limits on memory."""

from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from loanscore.errors import UnreadableTable, quoted
from loanscore.tables.list_limits import check_records
from loanscore.tables.sheet import Limits, damaged_table
from loanscore.tables.typed import cell_text

_ROWS_AT_ONCE = 4096
_VALUES_AT_ONCE = 10_000
"""No other thread runs while Arrow turns values into Python's objects."""
_BYTES_IN_A_NUMBER = 8
_BYTES_AROUND_A_NAME = 6
_STEPS_TO_A_FIELD = 3
"""The path of a record's field is like `earlier.list.element.amount`."""


def is_a_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


class ListReader:
    """The limits hold for all the lists that it reads, together."""

    def __init__(self, file: IO[bytes], source: str, limits: Limits, *, bytes_taken: int) -> None:
        """`bytes_taken` is what the file's other columns have used of the limit."""
        self._file = file
        self._source = source
        self._limits = limits
        self._bytes = bytes_taken
        self._records = 0

    def read(self, name: str) -> pa.ChunkedArray | None:
        """Each row's list. What is nested within a record is no field, and is left out.

        It gives None if that leaves nothing.
        """
        reader = parquet.ParquetFile(self._file)
        columns = enumerate(map(reader.schema.column, range(reader.metadata.num_columns)))
        paths = {place: column.path for place, column in columns if _is_a_field(column, name)}
        if not paths:
            return None

        parts = []
        for group in range(reader.num_row_groups):
            chunks = [reader.metadata.row_group(group).column(place) for place in paths]
            # Each record has a value in every chunk, and so has each list that has no record.
            row_count = reader.metadata.row_group(group).num_rows
            least_records = max(chunk.num_values for chunk in chunks) - row_count
            check_records(self._limits, self._source, self._records + least_records)
            # One long text may stand in every record, so it stays a dictionary until it is sized.
            dictionaries = [one.path_in_schema for one in chunks if not self._is_delta(one, name)]
            sized = parquet.ParquetFile(
                self._file, metadata=reader.metadata, read_dictionary=dictionaries
            )
            for batch in sized.iter_batches(_ROWS_AT_ONCE, [group], list(paths.values())):
                parts.append(self._as_texts(batch.column(name)))
        return pa.chunked_array(parts, pa.string())

    def _is_delta(self, chunk: parquet.ColumnChunkMetaData, name: str) -> bool:
        """Whether a chunk is text that cannot be read as a dictionary. If so, it must be small."""
        encodings = "".join(chunk.encodings)
        if chunk.physical_type != "BYTE_ARRAY" or "DELTA" not in encodings:
            return False
        may_repeat = "DELTA_BYTE_ARRAY" in encodings or "DICTIONARY" in encodings
        if may_repeat:
            most_bytes = chunk.num_values * chunk.total_uncompressed_size
            if self._bytes + most_bytes > self._limits.bytes:
                raise UnreadableTable(
                    f"{self._source} has delta-encoded text in the list {quoted(name)}, whose size "
                    "cannot be told. Write it with plain or dictionary encoding."
                )
        return True

    def _as_texts(self, lists: pa.Array) -> pa.Array:
        records = lists.flatten()
        self._records += len(records)
        self._bytes += _bytes_as_text(records)
        check_records(self._limits, self._source, self._records)
        self._limits.check(self._source, bytes=self._bytes)

        step = max(_VALUES_AT_ONCE // max(records.type.num_fields, 1), 1)
        texts: list[str] = []
        try:
            for start in range(0, len(records), step):
                texts += map(_as_json, records.slice(start, step).to_pylist())
        except (OverflowError, ValueError) as error:
            raise damaged_table(self._source, error) from None

        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        spans = zip(lengths.cumsum() - lengths, lengths.cumsum(), strict=True)
        cells = [f"[{','.join(texts[start:end])}]" for start, end in spans]
        return pa.array(cells, pa.string(), mask=np.asarray(lists.is_null()))


def _is_a_field(column: parquet.ColumnSchema, list_name: str) -> bool:
    """Whether a stored column holds single values of this list's records."""
    if not column.path.startswith(f"{list_name}.") or column.max_repetition_level != 1:
        return False
    steps: int = column.path.removeprefix(list_name).removesuffix(column.name).count(".")
    return steps <= _STEPS_TO_A_FIELD


def _as_json(record: object) -> str:
    """Whatever stands in a list is written as it would be within the list's own text."""
    return str(cell_text([record]))[1:-1]


def _bytes_as_text(values: pa.Array) -> int:
    """About how long the values are as JSON, in which every record repeats its fields' names."""
    if pa.types.is_struct(values.type):
        names = sum(len(field.name) + _BYTES_AROUND_A_NAME for field in values.type)
        return names * len(values) + sum(map(_bytes_as_text, values.flatten()))
    return unpacked_bytes(values)


def unpacked_bytes(cells: pa.Array) -> int:
    """The size of a column, once any dictionary has been spelt out."""
    if not pa.types.is_dictionary(cells.type):
        return int(cells.nbytes)
    try:
        lengths = pc.binary_length(cells.dictionary)
    except pa.ArrowNotImplementedError:
        # The dictionary holds numbers, which have no length.
        return _BYTES_IN_A_NUMBER * len(cells)
    return int(pc.sum(lengths.take(cells.indices)).as_py() or 0)
