"""Write an application or a data frame as the body of a request."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from loanscore.errors import UnreadableTable, quoted

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

JSON = "application/json"
PARQUET = "application/vnd.apache.parquet"
_DIGITS_IN_A_FLOAT = 15
_DIGITS_IN_AN_ID = 200


def as_json(application: Mapping[str, Any]) -> bytes:
    values = {str(name): plain(value) for name, value in application.items()}
    return json.dumps(values, default=str).encode()


def as_parquet(frame: pd.DataFrame) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    names = []
    columns = []
    for name, values in frame.items():
        try:
            # Encoding the name here finds any half of a character while its column is known.
            names.append(str(name).encode())
            columns.append(_column(values))
        except UnicodeEncodeError:
            raise UnreadableTable(
                f"The column {quoted(name)} has half of a character, as text that was cut short "
                "may. Mend it."
            ) from None
    file = io.BytesIO()
    parquet.write_table(pa.table(columns, names), file)
    return file.getvalue()


def _column(values: pd.Series) -> pa.Array:
    """Convert a column. One that mixes numbers and text goes as text, since it has one type."""
    import pyarrow as pa

    if holds_lists(values):
        return pa.array(map(_list_as_text, values), pa.string())
    try:
        cells = pa.array(values, from_pandas=True)
        if _holds_long_decimals(cells):
            # The service reads decimals with places as floats, which would round a long id.
            return pa.array([plain(value) for value in values])
        return cells
    except (pa.ArrowException, OverflowError, TypeError):
        texts = [None if value is None else str(value) for value in map(plain, values)]
        return pa.array(texts, pa.string())


def holds_lists(values: pd.Series) -> bool:
    return bool(values.dtype == object) and any(map(is_a_list, values))


def is_a_list(value: object) -> bool:
    """Whether a value holds records: a list, a tuple, an array or a data frame."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _list_as_text(value: object) -> str | None:
    """As JSON text, a list can hold just what it could in one application."""
    records = plain(value)
    if records is None or isinstance(records, str):
        return records
    return json.dumps(records, default=str, separators=(",", ":"))


def _holds_long_decimals(cells: pa.Array) -> bool:
    import pyarrow as pa

    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not pa.types.is_decimal(kind):
        return False
    return bool(kind.scale != 0 and kind.precision > _DIGITS_IN_A_FLOAT)


def plain(value: Any) -> Any:
    """Turn a value of NumPy, of pandas or of a database's driver into one that JSON has."""
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if hasattr(value, "columns"):
        return _records_of(value)
    # Types are known by their names, so that one application needs neither NumPy nor pandas.
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind == "float32":
        # It is read as it prints, with no digits added.
        value = float(str(value))
    elif kind == "datetime64":
        # The time of day says whether a record of the application's own day was earlier.
        day = value.astype("datetime64[D]")
        value = (day if day == value else value.astype("datetime64[s]")).item()
    elif isinstance(value, Decimal):
        value = _number(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
        if isinstance(value, list):
            return plain(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and math.isnan(value):
        return None
    return value


def _records_of(frame: pd.DataFrame) -> list[dict[str, Any]]:
    names = list(map(str, frame.columns))
    # A column's own array keeps each value's type, where going by rows would widen a float32.
    columns = [list(map(plain, values.array)) for _, values in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _number(value: Decimal) -> int | float:
    """Convert a decimal. A whole number keeps every digit, since it may be an id."""
    if value.is_nan():
        return math.nan
    is_whole = value.is_finite() and value == value.to_integral_value()
    if is_whole and value.adjusted() < _DIGITS_IN_AN_ID:
        return int(value)
    return float(value)
