"""An application's own id: under which name it is found, and when two ids are the same."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from loanscore.names import name_key

Identifier = str | int | float | None
FORM = r"[^\x00-\x1f]{0,200}[\t\r\n ]{0,9}"
FAULT = "must be one line of text or a number, of at most 200 characters"
_USUAL_NAMES = ["id"] + [
    subject + ending
    for subject in ("application", "app", "loan", "applicant", "customer", "client", "borrower")
    for ending in ("id", "no", "number", "ref", "reference")
]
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
