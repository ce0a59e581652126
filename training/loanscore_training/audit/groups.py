"""The groups into which a protected column sorts people."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.schema.fields import CategoryField, DateField
from loanscore.values.dates import iso_date
from loanscore_training.audit.protected import ages_in_years
from loanscore_training.data.recognition import Recognised
from loanscore_training.words.vocabulary import Vocabulary

EMPTY = "(empty)"
_AGES = (24, 39, 61)
"""The last band begins at 62, from which Regulation B calls an applicant elderly."""
_MOST_GROUPS = 40


def members(
    column: Recognised, loan_date: Recognised | None, vocabulary: Vocabulary
) -> dict[str, Bools]:
    """Groups that between them hold every row."""
    field, values, gaps = column.field, column.values, np.isnan(column.values)
    ages = ages_in_years(column, vocabulary, loan_date.values if loan_date else None)
    if ages is not None:
        gaps |= np.isnan(ages)
    levels, counts = np.unique(values[~gaps], return_counts=True)
    if ages is not None:
        groups = _bands(ages, _AGES, "{:g}".format)
    elif isinstance(field, CategoryField) or len(levels) <= 12:
        common = np.sort(levels[np.argsort(-counts, kind="stable")[:_MOST_GROUPS]])
        label = field.code_label if isinstance(field, CategoryField) else "{:g}".format
        groups = {
            label(level) if level >= 0 or field.kind != "category" else "(new)": values == level
            for level in common
        }
        groups["(all others)"] = ~gaps & ~np.isin(values, common)
    else:
        edges = np.unique(np.quantile(values[~gaps], [0.25, 0.5, 0.75], method="lower")).tolist()
        groups = _bands(values, edges, iso_date if isinstance(field, DateField) else "{:g}".format)
    return groups | {EMPTY: gaps}


def _bands(
    values: Floats, edges: Sequence[float], show: Callable[[float], str]
) -> dict[str, Bools]:
    groups = {f"up to {show(edges[0])}": values <= edges[0]}
    groups |= {
        f"over {show(a)}, up to {show(b)}": (values > a) & (values <= b) for a, b in pairwise(edges)
    }
    return groups | {f"over {show(edges[-1])}": values > edges[-1]}
