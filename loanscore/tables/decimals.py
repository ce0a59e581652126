"""Columns of decimals. They are read as floats, unless a float would not show their digits.

Databases export long ids as decimals.
"""

import pyarrow as pa
import pyarrow.compute as pc

_DIGITS_IN_A_FLOAT = 15
_WHOLE_DIGITS_SHOWN = 10
"""Arrow writes a float that has a fraction, and a longer whole part than this, with an exponent."""
_TOO_MANY_DIGITS = rf"[1-9](\.?[0-9]){{{_DIGITS_IN_A_FLOAT}}}"
_LONG_WITH_A_FRACTION = rf"[0-9]{{{_WHOLE_DIGITS_SHOWN + 1}}}\."


def may_need_text(kind: pa.DataType) -> bool:
    """Whether a type is one of decimals, and has room for a number that `needs_text`."""
    return bool(pa.types.is_decimal(kind) and kind.precision - kind.scale > _safe_digits(kind))


def needs_text(cells: pa.ChunkedArray) -> bool:
    """Whether a column holds a decimal that would not come back from a float as it is."""
    if not may_need_text(cells.type):
        return False
    largest = pc.max(pc.abs(cells)).as_py() or 0
    if largest < 10.0 ** _safe_digits(cells.type):
        return False
    pattern = f"{_TOO_MANY_DIGITS}|{_LONG_WITH_A_FRACTION}"
    return bool(pc.any(pc.match_substring_regex(every_digit(cells), pattern)).as_py())


def every_digit(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write out every digit of each decimal, but for the zeros that end its fraction."""
    texts = decimals.cast(pa.string()).combine_chunks()
    # Arrow gives the smallest numbers an exponent, so Python writes those out.
    has_exponent = pc.fill_null(pc.match_substring(texts, "E"), False)
    written_out = [f"{number:f}" for number in decimals.filter(has_exponent).to_pylist()]
    texts = pc.replace_with_mask(texts, has_exponent, pa.array(written_out, pa.string()))
    trimmed = pc.replace_substring_regex(texts, r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1")
    return pa.chunked_array([trimmed])


def _safe_digits(kind: pa.DataType) -> int:
    """No decimal of this type needs text if its whole part has at most so many digits."""
    if kind.scale <= 0:
        return _DIGITS_IN_A_FLOAT
    return int(min(_DIGITS_IN_A_FLOAT - kind.scale, _WHOLE_DIGITS_SHOWN))
