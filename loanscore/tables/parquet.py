"""Parquet. A few kilobytes of it can unpack to gigabytes, so under limits it is sized up first."""

from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from loanscore.tables.cells import LONG_NUMBER
from loanscore.tables.sheet import BLOCK_ROWS, NO_LIMITS, Limits, ReadOptions, Sheet
from loanscore.tables.typed import from_arrow


def read_parquet(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Sheet]:
    reader, first = parquet.ParquetFile(file), 1
    if options.limits == NO_LIMITS:
        wide = _wide_decimals(reader.schema_arrow)
        long = _with_long_numbers(reader.iter_batches(BLOCK_ROWS, columns=wide), wide)
        batches = reader.iter_batches(BLOCK_ROWS)
    else:
        batches = _within(options.limits, file, source).to_batches(BLOCK_ROWS)
        long = _with_long_numbers(batches, _wide_decimals(reader.schema_arrow))
    for batch in batches:
        table = pa.table(batch)
        yield from_arrow(table, source=source, notation=options.notation, first=first, as_text=long)
        first += len(batch)
    if first == 1:
        yield from_arrow(
            reader.schema_arrow.empty_table(), source=source, notation=options.notation
        )


def _wide_decimals(schema: pa.Schema) -> list[str]:
    """The columns of decimals that have room for a whole part which a float cannot hold."""
    return [
        field.name
        for field in schema
        if pa.types.is_decimal(field.type)
        and 10 ** (field.type.precision - field.type.scale) > LONG_NUMBER
    ]


def _with_long_numbers(batches: Iterable[pa.RecordBatch], names: list[str]) -> set[str]:
    """Those of the columns that hold such a number. Databases export long ids as decimals."""
    long = set[str]()
    for batch in batches if names else ():
        for name, cells in zip(batch.column_names, batch.columns, strict=True):
            if name in names and (pc.max(pc.abs(cells)).as_py() or 0) >= LONG_NUMBER:
                long.add(name)
    return long


def _within(limits: Limits, file: IO[bytes], source: str) -> pa.Table:
    """The columns that are not nested, unless they would take more memory than the limits allow."""
    reader = parquet.ParquetFile(file)
    groups = [reader.metadata.row_group(at) for at in range(reader.num_row_groups)]
    chunks = [
        (reader.schema.column(at), g.column(at)) for g in groups for at in range(g.num_columns)
    ]
    size = sum(max(kind.length, 0) * chunk.num_values for kind, chunk in chunks)
    limits.check(
        source,
        bytes=max(size, sum(chunk.total_uncompressed_size for _, chunk in chunks)),
        rows=max(reader.metadata.num_rows, sum(group.num_rows for group in groups)),
        cells=sum(chunk.num_values for _, chunk in chunks),
    )
    # One long text may stand in every row. So text stays a dictionary until its size is known, or,
    # where its encoding cannot be read as one, comes a few rows at a time.
    steps: dict[str, int] = {}
    for kind, chunk in chunks:
        if kind.physical_type == "BYTE_ARRAY" and "DELTA" in "".join(chunk.encodings):
            rows = max(limits.bytes // max(chunk.total_uncompressed_size, 1), 1)
            steps[kind.path] = min(rows, steps.get(kind.path, BLOCK_ROWS))
    flat = [field for field in reader.schema_arrow if not pa.types.is_nested(field.type)]
    coded = [field.name for field in flat if field.name not in steps]
    reader, columns = parquet.ParquetFile(file, read_dictionary=coded), []
    for field in flat:
        parts = []
        for batch in reader.iter_batches(steps.get(field.name, BLOCK_ROWS), columns=[field.name]):
            parts.append(batch[0])
            limits.check(source, bytes=(size := size + _text_bytes(batch[0])))
        cells = pa.chunked_array(parts, None if parts else field.type)
        columns.append(
            pa.chunked_array([pa.concat_arrays(parts)]) if field.name in steps and parts else cells
        )
    fields = [field.with_type(cells.type) for field, cells in zip(flat, columns, strict=True)]
    return pa.table(columns, schema=pa.schema(fields))


def _text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return int(cells.nbytes)
    try:
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    except pa.ArrowNotImplementedError:  # A dictionary of numbers.
        return 8 * len(cells)
