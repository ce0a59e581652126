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

JSON, PARQUET = "application/json", "application/vnd.apache.parquet"
_DIGITS_IN_A_FLOAT = 15
_DIGITS_IN_AN_ID = 200


def as_json(application: Mapping[str, Any]) -> bytes:
    values = {str(name): _plain(value) for name, value in application.items()}
    return json.dumps(values, default=str).encode()


def as_parquet(frame: pd.DataFrame) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    names, columns = [], []
    for name, values in frame.items():
        try:
            names.append(str(name).encode())  # Arrow takes a name as UTF-8 too.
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
    """A column of Parquet has one type, so one that mixes numbers and text goes as text."""
    import pyarrow as pa

    try:
        cells = pa.array(values, from_pandas=True)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if pa.types.is_decimal(kind) and kind.scale != 0 and kind.precision > _DIGITS_IN_A_FLOAT:
            # The service reads decimals with places as floats, which would round a long id.
            return pa.array(list(map(_plain, values)))
        return cells
    except (pa.ArrowException, OverflowError, TypeError):
        texts = [None if value is None else str(value) for value in map(_plain, values)]
        return pa.array(texts, pa.string())


def _plain(value: Any) -> Any:
    """Turn a value of NumPy, of pandas or of a database's driver into one that JSON has."""
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind == "float32":
        value = float(str(value))  # It is read as it prints, with no digits added.
    elif kind == "datetime64":
        value = value.astype("M8[D]").item()
    elif isinstance(value, Decimal):
        value = _number(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and math.isnan(value) else value


def _number(value: Decimal) -> int | float:
    """A whole number keeps every digit, since it may be an id."""
    if value.is_nan():
        return math.nan
    whole = value.is_finite() and value == value.to_integral_value()
    return int(value) if whole and value.adjusted() < _DIGITS_IN_AN_ID else float(value)
