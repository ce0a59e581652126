"""Columns from which nothing can be learnt: identifiers, prose and constants."""

import re

import numpy as np

from loanscore.arrays import Floats
from loanscore.names import words
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.version.summary import Finding

_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "reference", "ssn", "iban", "unnamed"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "code", "row", "serial", "index"}
MONEY = re.compile(r"(?i)income|salary|wage|amount|amt|price|value|balance|revenue|limit|debt|cost")


def unusable(field: Field, values: Floats) -> Finding | None:
    present = values[~np.isnan(values)]
    distinct = len(np.unique(present))
    if not distinct:
        return Finding(field.name, "unusable", "It is empty.")
    if distinct == 1 and len(present) == len(values):
        return Finding(field.name, "unusable", "It has the same value in every row.")
    named = words(field.name) or [""]
    count = f"{distinct:,} different values in {len(present):,} rows"
    called_id = named[-1] in _ID_WORDS or named[0] in ("id", "unnamed")
    varied = distinct > max(20, len(present) / 2)
    if isinstance(field, CategoryField):
        if not varied and not (called_id and distinct > 50):
            return None
        if np.mean([" " in label for label in field.categories]) > 0.3 and not called_id:
            return Finding(field.name, "unusable", f"It is free text, with {count}.")
        return Finding(field.name, "identifier", f"It has {count}.")
    if isinstance(field, DateField) or (present % 1).any():
        return None
    called_id |= bool(re.fullmatch(r".*(loan|cust|customer|user|client|member|app)id", named[-1]))
    numbered = named[-1] in _NUMBER_WORDS and distinct > max(100, len(present) / 2)
    if (called_id and distinct > 20) or numbered:
        return Finding(field.name, "identifier", f"Its name says so, and it has {count}.")
    if distinct >= max(20, 0.9 * len(present)):
        steps = np.diff(np.unique(present))
        if np.mean(steps == 1) > 0.75:
            return Finding(field.name, "identifier", f"It is a running number, with {count}.")
        # Large, unrounded and evenly spread numbers are ids. Sums of money are not like that.
        middle, unrounded = np.median(present), np.mean(present % 10 != 0) > 0.8
        even = present.min() >= 1e4 and middle >= 1e6 and present.max() < 3 * middle
        if unrounded and even and not MONEY.search(field.name):
            return Finding(field.name, "identifier", f"It has {count}, long and evenly spread.")
    return None
