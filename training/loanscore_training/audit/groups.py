"""The groups into which a protected column sorts people."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.values.dates import iso_date
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.ages import ages_in_years
from loanscore_training.data.recognition import Recognised

EMPTY = "(empty)"
_AGE_EDGES = (24, 39, 61)
"""The last band begins at 62, from which Regulation B calls an applicant elderly."""
_QUARTILES = (0.25, 0.5, 0.75)
_MOST_UNBANDED_NUMBERS = 12
_MOST_GROUPS = 40


def members(
    column: Recognised, loan_date: Recognised | None, vocabulary: Vocabulary
) -> dict[str, Bools]:
    """The rows in each group, by the group's label. Between them, the groups hold every row."""
    field = column.field
    values = column.values
    gaps = np.isnan(values)

    ages = ages_in_years(column, vocabulary, loan_date.values if loan_date else None)
    if ages is not None:
        return _bands(ages, _AGE_EDGES, _number_label) | {EMPTY: gaps | np.isnan(ages)}

    present = values[~gaps]
    if isinstance(field, CategoryField) or len(np.unique(present)) <= _MOST_UNBANDED_NUMBERS:
        return _one_for_each_value(field, values) | {EMPTY: gaps}

    edges = np.unique(np.quantile(present, _QUARTILES, method="lower")).tolist()
    label = iso_date if isinstance(field, DateField) else _number_label
    return _bands(values, edges, label) | {EMPTY: gaps}


def _one_for_each_value(field: Field, values: Floats) -> dict[str, Bools]:
    is_filled = ~np.isnan(values)
    levels, counts = np.unique(values[is_filled], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_GROUPS]
    common = np.sort(levels[commonest])
    groups = {_value_label(field, level): values == level for level in common}
    groups["(all others)"] = is_filled & ~np.isin(values, common)
    return groups


def _value_label(field: Field, value: float) -> str:
    if not isinstance(field, CategoryField):
        return _number_label(value)
    return field.code_label(value) if value >= 0 else "(new)"


def _number_label(value: float) -> str:
    return f"{value:g}"


def _bands(
    values: Floats, edges: Sequence[float], label: Callable[[float], str]
) -> dict[str, Bools]:
    bands = {f"up to {label(edges[0])}": values <= edges[0]}
    for low, high in pairwise(edges):
        bands[f"over {label(low)}, up to {label(high)}"] = (values > low) & (values <= high)
    bands[f"over {label(edges[-1])}"] = values > edges[-1]
    return bands
