"""Sheets from sources whose cells have types: data frames, Parquet, JSON and workbooks.

Parsing knows only numbers and text, so anything else becomes the text that a person would see.
"""

from __future__ import annotations

import json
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
from loanscore.tables.sheet import Sheet, column_names
from loanscore.values.notation import UNKNOWN_NOTATION, Notation

if TYPE_CHECKING:
    import pandas as pd

_EXTENSION = b"ARROW:extension:"


@dataclass(frozen=True)
class Percentage:
    """A number that is formatted to show a hundred times as much, with a percent sign."""

    fraction: float


def from_arrow(
    table: pa.Table,
    *,
    source: str,
    notation: Notation,
    first: int = 1,
    as_text: Container[str] = (),
) -> Sheet:
    """`as_text` names columns of decimals that would lose digits as floats."""
    names = column_names(table.column_names, source)
    named = list(zip(names, table.schema, table.columns, strict=True))
    columns = [
        _digits(cells) if field.name in as_text else _plain(field, cells)
        for _, field, cells in named
    ]
    return Sheet(
        pa.table(columns, names=names),
        np.arange(first, first + len(table)),
        source,
        notation,
        stored_numbers={
            name: np.ones(len(table), bool)
            for name, field, _ in named
            if pa.types.is_duration(field.type) or field.name in as_text
        },
        categories=frozenset(
            name for name, field, _ in named if pa.types.is_dictionary(field.type)
        ),
    )


def from_frame(
    frame: pd.DataFrame,
    *,
    source: str = "the data frame",
    notation: Notation = UNKNOWN_NOTATION,
) -> Sheet:
    names, columns, stored = column_names(list(map(str, frame.columns)), source), [], {}
    for name, (_, series) in zip(names, frame.items(), strict=True):
        if series.dtype == "category" and series.cat.categories.dtype.kind not in "iuf":
            series = series.astype(object)
        if series.dtype == object or series.dtype.name.startswith(("interval", "Sparse")):
            cells = series.astype(object).where(series.notna(), None).tolist()
            text, stored[name] = _texts(cells)
            columns.append(text)
        else:
            columns.append(pa.array(series, from_pandas=True))
    sheet = from_arrow(pa.table(columns, names=names), source=source, notation=notation)
    sheet.stored_numbers.update({name: cells for name, cells in stored.items() if cells.any()})
    declared = [n for n, kind in zip(names, frame.dtypes, strict=True) if kind == "category"]
    return replace(sheet, categories=frozenset(declared))


def from_cells(
    columns: Mapping[str, Sequence[object]], lines: Ints, source: str, notation: Notation
) -> Sheet:
    """Columns of Python objects, in which numbers and text may be mixed."""
    texts = {name: _texts(cells) for name, cells in columns.items()}
    table = pa.table({name: text for name, (text, _) in texts.items()})
    stored = {name: numbers for name, (_, numbers) in texts.items() if numbers.any()}
    return Sheet(table, lines, source, notation, stored_numbers=stored)


def cell_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return (
            cell
            if cell and cell.isascii()
            else (cell or "").encode(errors="replace").decode() or None
        )
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e18 else str(cell)
    if isinstance(cell, Percentage):
        return f"{100 * cell.fraction:.15g}%"
    if isinstance(cell, timedelta):
        return f"{cell / timedelta(days=1):.15g} days"
    return str(getattr(cell, "start_time", cell))  # A pandas period counts as its first day.


def _texts(cells: Sequence[object]) -> tuple[pa.Array, Bools]:
    """Each cell's text, and whether it was a number."""
    kinds = set(map(type, cells))
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal | Percentage | timedelta)}
    stored = np.array([type(cell) in numeric for cell in cells] if numeric else [], bool)
    return pa.array(list(map(cell_text, cells)), pa.string()), stored


def _digits(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """Every digit of each decimal, but for the zeros that end its fraction."""
    texts = [None if number is None else f"{number:f}" for number in decimals.to_pylist()]
    cells = pa.chunked_array([texts], pa.string())
    return pc.replace_substring_regex(cells, r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1")


def _plain(field: pa.Field, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type) and not pa.types.is_binary(cells.type.value_type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if frequency := _period_frequency(field):
        import pandas as pd

        ordinals = pc.fill_null(cells.cast(pa.int64()), np.iinfo(np.int64).min).to_numpy()
        starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time
        return pa.chunked_array([pa.array(starts)]).cast(pa.date32()).cast(pa.string())
    if pa.types.is_integer(kind) or kind == pa.float64():
        return cells
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0):
        return cells.cast(pa.string()).cast(pa.float64())  # By way of text, so 0.1 stays 0.1.
    if not pa.types.is_duration(kind):
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists and raw bytes.
            return cells.cast(pa.string())
    return pa.chunked_array([list(map(cell_text, cells.to_pylist()))], pa.string())


def _period_frequency(field: pa.Field) -> str | None:
    """Arrow knows pandas' periods as a type only once pandas has told it of them."""
    if (metadata := field.metadata or {}).get(_EXTENSION + b"name") == b"pandas.period":
        return str(json.loads(metadata[_EXTENSION + b"metadata"])["freq"])
    return getattr(field.type, "freq", None)
