"""An application's own id: under which name it is found, and when two ids are the same."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.names import name_key

Identifier = str | int | float | None
FORM = r"[^\x00-\x1f]{0,200}[\t\r\n ]{0,9}"
FAULT = "must be one line of text or a number, of at most 200 characters"
HOW_TO_GIVE = "To give ids, name their column id."
_USUAL_NAMES = ["id"] + [
    subject + ending
    for subject in ("application", "app", "loan", "applicant", "customer", "client", "borrower")
    for ending in ("id", "no", "number", "ref", "reference")
]
_NUMBERED = ("#", "id", "no", "nr", "num", "number", "ref", "reference")
_POSSIBLE_NAMES = [
    *(
        subject + ending
        for subject in ("application", "app", "loan", "reference", "ref", "case")
        for ending in _NUMBERED
    ),
    *("application", "reference", "ref"),
    *(
        subject + ending
        for subject in ("agreement", "contract", "account", "acct", "acc")
        for ending in _NUMBERED
    ),
    *(
        subject + ending
        for subject in ("applicant", "customer", "client", "borrower", "member")
        for ending in (*_NUMBERED, "")
    ),
]
"""These may hold something else, such as a person's name. So each value must look like an id."""
_PREFIXES = {"application", "app", "appl", "applicant", "loan", "reference", "ref", "case", "id"}
_PREFIXES |= {"account", "acct", "acc", "customer", "cust", "client", "member", "no", "nr"}
_CODE = re.compile(r"[#A-Za-z0-9][-#A-Za-z0-9_/.: ]{0,63}")
_HEXADECIMAL = re.compile(r"[-0-9a-fA-F]{16,64}")
_FRACTION_OR_PHRASE = re.compile(r"^[0-9]+\.[0-9]+$|[A-Za-z] +[A-Za-z]")
_WORD = re.compile(r"(?<![A-Za-z0-9])[0-9]*([A-Za-z]{3,}|[A-Z][a-z])[0-9]*(?![A-Za-z0-9])")
_DIGITS_AS_ONES = np.frombuffer(bytes.maketrans(b"23456789", b"11111111"), np.uint8)
_has_form = re.compile(FORM).fullmatch
_as_float = re.compile(r"-?(0|[1-9]\d*)\.0+|-?[1-9](\.\d+)?[eE]\+[0-2]?\d", re.ASCII).fullmatch


def id_names(present: Iterable[str], trained: str | None, inputs: Sequence[str]) -> list[str]:
    """Those of `present` that may hold the id. In each row, the first that is filled in does.

    `trained` is the id's name in the training table. An input is never the id.
    """
    wanted = [name_key(trained or "id"), *_USUAL_NAMES]
    taken = set(map(name_key, inputs))
    keys = {name: key for name in present if (key := name_key(name)) in wanted and key not in taken}
    return sorted(keys, key=lambda name: (wanted.index(keys[name]), name not in (trained, "id")))


class IdNames(NamedTuple):
    """The names under which a row's id is looked for, in order."""

    certain: list[str]
    possible: list[str]
    """A value under one of these is passed over, with no error, unless it looks like an id."""


def find_id_names(present: Sequence[str], trained: str | None, inputs: Sequence[str]) -> IdNames:
    certain = id_names(present, trained, inputs)
    taken = set(map(name_key, [*inputs, *certain]))
    keys = {name: name_key(name) for name in present}
    possible = [name for name, key in keys.items() if key in _POSSIBLE_NAMES and key not in taken]
    possible.sort(key=lambda name: (_POSSIBLE_NAMES.index(keys[name]), name))
    return IdNames(certain, possible)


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
    return len(words) == 1 and words[0].isupper() and len(words[0]) <= 4 and " " not in text


def id_like_cells(cells: pa.StringArray) -> pa.StringArray:
    """The cells, with a gap for each that does not look like an id.

    `R-207` and `R-509` are judged alike, so each such shape is judged only once.
    """
    validity, offsets, text = cells.buffers()
    ones = pa.py_buffer(_DIGITS_AS_ONES[np.frombuffer(text or b"", np.uint8)])
    buffers = [validity, offsets, ones]
    shapes = pa.Array.from_buffers(pa.string(), len(cells), buffers, offset=cells.offset)
    distinct = shapes.dictionary_encode()
    verdicts = pa.array(map(looks_like_id, distinct.dictionary.to_pylist()), pa.bool_())
    return pc.if_else(verdicts.take(distinct.indices), cells, None)


def is_identifier(value: object) -> bool:
    finite = type(value) is float and math.isfinite(value)
    return (finite or type(value) in (str, int)) and bool(_has_form(str(value)))


def id_key(identifier: object) -> str | None:
    """The form under which an id is stored and looked up, or None if there is none.

    `4711`, `4711.0` and ` 4711 ` are one id. `007` and `7` are two, and so are `a1` and `A1`.
    """
    text = "" if identifier is None else str(identifier).strip()
    if text[:2] in ("'=", "'+", "'-", "'@"):  # As our own CSV writes it, to keep a spreadsheet off.
        text = text[1:]
    if ("." in text or "+" in text) and _as_float(text) and Decimal(text) == int(Decimal(text)):
        return str(int(Decimal(text)))
    return text or None
