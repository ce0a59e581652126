"""Rows of a tape that come as JSON objects, turned into a sheet like any other."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from loanscore.errors import quoted
from loanscore.json_text import RepeatedKeys
from loanscore.tables.sheet import Sheet
from loanscore.tape.default_rule import DefaultRule
from loanscore.tape.headings import headings_of
from loanscore.tape.settings import COLUMNS, TapeSettings

_TERMS_OF_A_LOAN = {"booked_on", "amount", "rate", "term"}


def sheet_of_objects(objects: Sequence[object], settings: TapeSettings, rule: DefaultRule) -> Sheet:
    """The sheet has every standard column under its standard name, and those that the rule names.

    A key that an object lacks is a null cell, and a null value is an empty text.
    """
    others = [name for name in rule.names if name not in COLUMNS]

    @cache
    def keys_of(present: tuple[str, ...]) -> dict[str, str]:
        return headings_of(settings, present, others)

    rows = []
    faults = {}
    for position, sent in enumerate(objects):
        row = {}
        if not isinstance(sent, dict):
            faults[position] = "must be a JSON object of named fields"
        elif isinstance(sent, RepeatedKeys):
            faults[position] = f"{quoted(sent.repeated[0])} is given more than once"
        else:
            row = {name: sent[key] for name, key in keys_of(tuple(sent)).items()}
        if fault := _fault_in(row, rule):
            faults.setdefault(position, fault)
        rows.append({name: value for name, value in row.items() if _is_a_cell(value)})

    columns = {}
    stored_numbers = {}
    for name in (*COLUMNS, *others):
        texts = [_as_text(row[name]) if name in row else None for row in rows]
        columns[name] = pa.array(texts, pa.string())
        is_number = [type(row.get(name)) in (int, float) for row in rows]
        stored_numbers[name] = np.array(is_number, bool)
    return Sheet(
        table=pa.table(columns),
        lines=np.arange(1, len(rows) + 1),
        source="the list",
        faults=faults,
        stored_numbers=stored_numbers,
    )


def _fault_in(row: dict[str, object], rule: DefaultRule) -> str | None:
    for name, value in row.items():
        if not _is_a_cell(value):
            return f"{name}: {quoted(value)} is neither text nor a finite number"
    # A row may only say what was lent. Any other would pass for a good month if it hid a default.
    lacking = rule.lacking(row)
    if lacking and not row.keys() & _TERMS_OF_A_LOAN:
        return f"it cannot show a default without {' or '.join(lacking)}; send null for a gap"
    return None


def _is_a_cell(value: object) -> bool:
    if isinstance(value, str):
        # JSON can spell half of a character, which no table can hold.
        return value.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int)


def _as_text(value: object) -> str:
    return "" if value is None else str(value)
