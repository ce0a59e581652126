"""An application's own id: what may be one, and when two ids are the same."""

import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Identifier = str | int | float | None
_LONGEST_ID = 200
FORM = rf"[^\x00-\x1f]{{0,{_LONGEST_ID}}}[\t\r\n ]{{0,9}}"
"""One line of text, which white space may follow."""
FAULT = f"must be one line of text or a number, of at most {_LONGEST_ID} characters"
HOW_TO_GIVE = "To give ids, name their column id."

_HAS_FORM = re.compile(FORM)
_CODE = re.compile(r"[#A-Za-z0-9][-#A-Za-z0-9_/.: ]{0,63}")
_HEXADECIMAL = re.compile(r"[-0-9a-fA-F]{16,64}")
_FRACTION_OR_PHRASE = re.compile(r"^[0-9]+\.[0-9]+$|[A-Za-z] +[A-Za-z]")
_WORD = re.compile(r"(?<![A-Za-z0-9])[0-9]*([A-Za-z]{3,}|[A-Z][a-z])[0-9]*(?![A-Za-z0-9])")
_PREFIXES = {
    *("application", "app", "appl", "applicant", "loan", "reference", "ref", "case", "id"),
    *("account", "acct", "acc", "customer", "cust", "client", "member", "no", "nr"),
}
"""Words that are part of many ids, and of nobody's name."""
_LONGEST_ABBREVIATION = 4
_DIGITS_AS_ONES = np.frombuffer(bytes.maketrans(b"23456789", b"11111111"), np.uint8)
_WRITTEN_AS_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0+|-?[1-9](\.\d+)?[eE]\+[0-2]?\d", re.ASCII)
_GUARDED_FORMULAS = ("'=", "'+", "'-", "'@")
"""Our own CSV begins an id so, where a spreadsheet would take the id for a formula."""


def is_identifier(value: object) -> bool:
    is_finite_float = type(value) is float and math.isfinite(value)
    is_text_or_number = is_finite_float or type(value) in (str, int)
    return is_text_or_number and bool(_HAS_FORM.fullmatch(str(value)))


def as_json_value(value: Any) -> Any:
    """Turn a decimal or a value of NumPy into one that JSON has, and keep its every digit.

    Databases and data frames give ids in those types. Any other value is left as it is.
    """
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < _LONGEST_ID:
        is_whole = value == value.to_integral_value()
        return int(value) if is_whole else f"{value:f}".rstrip("0")
    if isinstance(value, np.integer | np.float64 | np.str_):
        return value.item()
    return value


def looks_like_id(value: object) -> bool:
    """Whether a value is a code such as `4711` or `APP-0017`, with no word that could be a name."""
    text = id_key(value) if is_identifier(value) else None
    if not text or not _CODE.fullmatch(text) or not any(map(str.isdigit, text)):
        return False
    if _HEXADECIMAL.fullmatch(text):
        return True
    if _FRACTION_OR_PHRASE.search(text):
        return False
    words = [word for word in _WORD.findall(text) if word.lower() not in _PREFIXES]
    if not words:
        return True
    # One abbreviation may be part of a code, as a branch is in `LON-0017`.
    is_abbreviation = words[0].isupper() and len(words[0]) <= _LONGEST_ABBREVIATION
    return len(words) == 1 and is_abbreviation and " " not in text


def id_like_cells(cells: pa.StringArray) -> pa.StringArray:
    """The cells, with a gap for each that does not look like an id.

    `R-207` and `R-509` are judged alike, so each such shape is judged only once.
    """
    validity, offsets, text = cells.buffers()
    text_with_ones = pa.py_buffer(_DIGITS_AS_ONES[np.frombuffer(text or b"", np.uint8)])
    shapes = pa.Array.from_buffers(
        pa.string(), len(cells), [validity, offsets, text_with_ones], offset=cells.offset
    )
    distinct = shapes.dictionary_encode()
    verdicts = pa.array(map(looks_like_id, distinct.dictionary.to_pylist()), pa.bool_())
    return pc.if_else(verdicts.take(distinct.indices), cells, None)


def id_key(identifier: object) -> str | None:
    """The form under which an id is stored and looked up, or None if there is none.

    `4711`, `4711.0` and ` 4711 ` are one id. `007` and `7` are two, and so are `a1` and `A1`.
    """
    if identifier is None:
        return None
    text = str(identifier).strip()
    if text.startswith(_GUARDED_FORMULAS):
        text = text[1:]
    # Most ids have neither of these marks, and that is quicker to see than to match.
    if ("." in text or "+" in text) and _WRITTEN_AS_FLOAT.fullmatch(text):
        number = Decimal(text)
        if number == int(number):
            return str(int(number))
    return text or None


def id_keys(texts: pa.ChunkedArray) -> pa.Array:
    """The `id_key` of each cell. Only the few that are not plainly their own key go one by one."""
    cells = texts.combine_chunks()
    is_plain = pc.match_substring_regex(cells, r"^[-\w]+$")
    is_unusual = pc.fill_null(pc.invert(is_plain), False)
    keys = [id_key(cell) for cell in cells.filter(is_unusual).to_pylist()]
    return pc.replace_with_mask(cells, is_unusual, pa.array(keys, cells.type))
