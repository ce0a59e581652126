"""Read Parquet. A few kilobytes can unpack to gigabytes, so under limits it is sized up first."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from loanscore.names import match_names
from loanscore.tables import decimals
from loanscore.tables.parquet_lists import ListReader, is_a_list, unpacked_bytes
from loanscore.tables.sheet import BLOCK_ROWS, NO_LIMITS, Limits, ReadOptions, Sheet
from loanscore.tables.typed import from_arrow


def read_parquet(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    reader = parquet.ParquetFile(file)
    # A column must have one type in every block, so its decimals are all looked at beforehand.
    wide_decimals = [
        field.name for field in reader.schema_arrow if decimals.may_need_text(field.type)
    ]
    if options.limits == NO_LIMITS:
        batches_of_decimals = reader.iter_batches(BLOCK_ROWS, columns=wide_decimals)
        batches = reader.iter_batches(BLOCK_ROWS)
    else:
        batches = _read_within(options, file, source).to_batches(BLOCK_ROWS)
        batches_of_decimals = batches
    long_decimals = _long_decimals(batches_of_decimals) if wide_decimals else set()

    rows_read = 0
    for batch in batches:
        yield from_arrow(
            pa.table(batch),
            source=source,
            notation=options.notation,
            first_line=rows_read + 1,
            long_decimals=long_decimals,
        )
        rows_read += len(batch)
    if not rows_read:
        no_rows = reader.schema_arrow.empty_table()
        yield from_arrow(no_rows, source=source, notation=options.notation)


def _long_decimals(batches: Iterable[pa.RecordBatch]) -> set[str]:
    """The columns of decimals that would lose digits as floats."""
    names = set()
    for batch in batches:
        for name, cells in zip(batch.column_names, batch.columns, strict=True):
            if name not in names and decimals.needs_text(pa.chunked_array([cells])):
                names.add(name)
    return names


class _Chunk(NamedTuple):
    """One column of one row group, as the file's metadata describes it."""

    column: parquet.ColumnSchema
    stored: parquet.ColumnChunkMetaData


def _read_within(options: ReadOptions, file: IO[bytes], source: str) -> pa.Table:
    """Read the file, unless it needs more memory than the limits allow.

    Of its nested columns only the expected lists are read, and they become JSON text.
    """
    limits = options.limits
    reader = parquet.ParquetFile(file)
    groups = [reader.metadata.row_group(group) for group in range(reader.num_row_groups)]
    chunks = [
        _Chunk(reader.schema.column(column), group.column(column))
        for group in groups
        for column in range(group.num_columns)
    ]
    # Only a column whose values have a fixed number of bytes states its `length`.
    size = sum(max(chunk.column.length, 0) * chunk.stored.num_values for chunk in chunks)
    limits.check(
        source,
        bytes=max(size, sum(chunk.stored.total_uncompressed_size for chunk in chunks)),
        rows=max(reader.metadata.num_rows, sum(group.num_rows for group in groups)),
        cells=sum(chunk.stored.num_values for chunk in chunks),
    )

    # One long text may stand in every row. So text stays a dictionary until its size is known, or,
    # where its encoding cannot be read as one, comes a few rows at a time.
    rows_at_once = _safe_rows_of_delta_text(chunks, limits)
    flat_fields = [field for field in reader.schema_arrow if not pa.types.is_nested(field.type)]
    dictionaries = [field.name for field in flat_fields if field.name not in rows_at_once]
    reader = parquet.ParquetFile(file, read_dictionary=dictionaries)
    fields = []
    columns = []
    for field in flat_fields:
        parts = []
        batch_rows = rows_at_once.get(field.name, BLOCK_ROWS)
        for batch in reader.iter_batches(batch_rows, columns=[field.name]):
            part = batch.column(0)
            parts.append(part)
            size += unpacked_bytes(part)
            limits.check(source, bytes=size)
        if parts and field.name in rows_at_once:
            parts = [pa.concat_arrays(parts)]
        cells = pa.chunked_array(parts, None if parts else field.type)
        fields.append(field.with_type(cells.type))
        columns.append(cells)

    list_names = [field.name for field in reader.schema_arrow if is_a_list(field.type)]
    lists = ListReader(file, source, limits, bytes_taken=size)
    for name in match_names(options.expected, list_names).values():
        if (texts := lists.read(name)) is not None:
            fields.append(pa.field(name, texts.type))
            columns.append(texts)
    return pa.table(columns, schema=pa.schema(fields))


def _safe_rows_of_delta_text(chunks: list[_Chunk], limits: Limits) -> dict[str, int]:
    """For each column of delta-encoded text, how many rows cannot unpack past the limit."""
    safe_rows: dict[str, int] = {}
    for column, stored in chunks:
        if column.physical_type == "BYTE_ARRAY" and "DELTA" in "".join(stored.encodings):
            longest_text = max(stored.total_uncompressed_size, 1)
            rows = max(limits.bytes // longest_text, 1)
            safe_rows[column.path] = min(rows, safe_rows.get(column.path, BLOCK_ROWS))
    return safe_rows
