"""Sheets from sources whose cells have types: data frames, Parquet, JSON and workbooks.

Parsing knows only numbers and text, so anything else becomes the text that a person would see.
"""

from __future__ import annotations

import json
import math
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Bools, Ints
from loanscore.tables import decimals
from loanscore.tables.cells import LARGEST_WHOLE_NUMBER
from loanscore.tables.sheet import Sheet, column_names
from loanscore.values.notation import UNKNOWN_NOTATION, Notation

if TYPE_CHECKING:
    import pandas as pd

_EXTENSION_NAME = b"ARROW:extension:name"
_EXTENSION_METADATA = b"ARROW:extension:metadata"
_NO_PERIOD = np.iinfo(np.int64).min
"""The ordinal by which pandas marks a gap among periods."""
_GAPS_OF_PANDAS = ("NaT", "<NA>")


@dataclass(frozen=True)
class Percentage:
    """A number that is formatted to show a hundred times as much, with a percent sign."""

    fraction: float


_NUMBER_TYPES = (Real, Decimal, Percentage, timedelta)


def from_arrow(
    table: pa.Table,
    *,
    source: str,
    notation: Notation,
    first_line: int = 1,
    long_decimals: Container[str] = (),
) -> Sheet:
    """`long_decimals` names the columns of decimals that would lose digits as floats."""
    names = column_names(table.column_names, source)
    columns = []
    stored_numbers = {}
    categories = set()
    for name, field, cells in zip(names, table.schema, table.columns, strict=True):
        is_long = field.name in long_decimals
        columns.append(decimals.every_digit(cells) if is_long else _numbers_or_text(field, cells))
        if is_long or pa.types.is_duration(field.type):
            stored_numbers[name] = np.ones(len(table), bool)
        if pa.types.is_dictionary(field.type):
            categories.add(name)
    return Sheet(
        table=pa.table(columns, names=names),
        lines=np.arange(first_line, first_line + len(table)),
        source=source,
        notation=notation,
        stored_numbers=stored_numbers,
        categories=frozenset(categories),
    )


def from_frame(
    frame: pd.DataFrame,
    *,
    source: str = "the data frame",
    notation: Notation = UNKNOWN_NOTATION,
) -> Sheet:
    names = column_names(list(map(str, frame.columns)), source)
    columns = []
    stored_numbers: dict[str, Bools] = {}
    categories = set()
    for name, (_, series) in zip(names, frame.items(), strict=True):
        if series.dtype == "category":
            categories.add(name)
        if _holds_python_objects(series):
            cells = series.astype(object).where(series.notna(), None).tolist()
            columns.append(_texts(cells))
            stored_numbers |= _stored_numbers({name: cells})
        else:
            columns.append(pa.array(series, from_pandas=True))

    table = pa.table(columns, names=names)
    long_decimals = [
        name for name, cells in zip(names, table.columns, strict=True) if decimals.needs_text(cells)
    ]
    sheet = from_arrow(table, source=source, notation=notation, long_decimals=long_decimals)
    return replace(
        sheet,
        stored_numbers=sheet.stored_numbers | stored_numbers,
        categories=frozenset(categories),
    )


def _holds_python_objects(series: pd.Series) -> bool:
    """Whether a column must be read a cell at a time, since Arrow has no plain type for it."""
    if series.dtype == "category":
        return series.cat.categories.dtype.kind not in "iuf"
    return series.dtype == object or series.dtype.name.startswith(("interval", "Sparse"))


def from_cells(
    columns: Mapping[str, Sequence[object]], lines: Ints, source: str, notation: Notation
) -> Sheet:
    """Make a sheet from columns of Python objects, in which numbers and text may be mixed."""
    return Sheet(
        table=pa.table({name: _texts(cells) for name, cells in columns.items()}),
        lines=lines,
        source=source,
        notation=notation,
        stored_numbers=_stored_numbers(columns),
    )


def cell_text(cell: object) -> str | None:
    """The text that a person would see in a cell, or None if the cell is empty."""
    if cell is None:
        return None
    if isinstance(cell, str):
        # Arrow refuses half of a character, which encoding replaces.
        whole_characters = cell if cell.isascii() else cell.encode(errors="replace").decode()
        return whole_characters or None
    if isinstance(cell, float):
        is_whole = cell.is_integer() and abs(cell) < LARGEST_WHOLE_NUMBER
        return f"{cell:.0f}" if is_whole else str(cell)
    if isinstance(cell, Percentage):
        return f"{100 * cell.fraction:.15g}%"
    if isinstance(cell, timedelta):
        return f"{cell / timedelta(days=1):.15g} days"
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(_as_json(cell), ensure_ascii=False).encode(errors="replace").decode()
    # A pandas period counts as its first day.
    return str(getattr(cell, "start_time", cell))


def _as_json(value: object) -> object:
    """A list of records, or a part of one, in the types that JSON has."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, dict):
        return {str(name): _as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_json(item) for item in value]
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, Real | Decimal):
        # A short float goes by way of its text, so that 0.1 stays 0.1.
        number = float(str(value) if isinstance(value, np.floating) else value)
        return None if math.isnan(number) else number
    text = cell_text(value)
    return None if text in _GAPS_OF_PANDAS else text


def _texts(cells: Sequence[object]) -> pa.Array:
    return pa.array(list(map(cell_text, cells)), pa.string())


def _stored_numbers(columns: Mapping[str, Sequence[object]]) -> dict[str, Bools]:
    """For each column that holds any numbers, which of its cells they are."""
    stored = {}
    for name, cells in columns.items():
        kinds = set(map(type, cells))
        numeric_kinds = {kind for kind in kinds if issubclass(kind, _NUMBER_TYPES)}
        if numeric_kinds:
            stored[name] = np.array([type(cell) in numeric_kinds for cell in cells], bool)
    return stored


def _numbers_or_text(field: pa.Field, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a column of any type to integers, to 64-bit floats or to text."""
    if pa.types.is_dictionary(cells.type) and not pa.types.is_binary(cells.type.value_type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if frequency := _period_frequency(field):
        return _first_days(cells, frequency)
    if pa.types.is_integer(kind) or kind == pa.float64():
        return cells
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0):
        # These go by way of their text, so that 0.1 stays 0.1.
        return cells.cast(pa.string()).cast(pa.float64())
    if not pa.types.is_duration(kind):
        # Arrow cannot make text of lists, nor of all raw bytes.
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return cells.cast(pa.string())
    if pa.types.is_nested(kind):
        # Short floats within lists go by way of their text too.
        cells = cells.cast(_with_floats_as(kind, pa.string())).cast(
            _with_floats_as(kind, pa.float64())
        )
    return pa.chunked_array([_texts(cells.to_pylist())])


def _with_floats_as(kind: pa.DataType, other: pa.DataType) -> pa.DataType:
    """A nested type, with another type in the place of each 32-bit float."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_with_floats_as(kind.value_type, other))
    if pa.types.is_struct(kind):
        return pa.struct([one.with_type(_with_floats_as(one.type, other)) for one in kind])
    return other if kind == pa.float32() else kind


def _period_frequency(field: pa.Field) -> str | None:
    """The frequency of a column of pandas' periods, or None for any other column."""
    # Arrow knows these periods as a type only once pandas has told it of them.
    metadata = field.metadata or {}
    if metadata.get(_EXTENSION_NAME) == b"pandas.period":
        return str(json.loads(metadata[_EXTENSION_METADATA])["freq"])
    return getattr(field.type, "freq", None)


def _first_days(periods: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    import pandas as pd

    ordinals = pc.fill_null(periods.cast(pa.int64()), _NO_PERIOD).to_numpy()
    starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time
    return pa.chunked_array([pa.array(starts)]).cast(pa.date32()).cast(pa.string())
