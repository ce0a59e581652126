"""Columns that only say again when the loan was made, such as its age or its fiscal year."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.version.audit_summary import Finding

_FEWEST_ROWS = 50
_MOST_ROWS = 5000
_NEARLY_CONSTANT = 0.95
_FEWEST_ROWS_TO_A_CATEGORY = 10
_MOST_UNEXPLAINED = 0.14
"""A column repeats the date if the date explains all but this share of its standard deviation."""
_MOST_UNEXPLAINED_DAYS = 16
"""Another date tells something by its distance from the loan's, however long the book is."""


def same_date(field: Field, values: Floats, days: Floats, loan_date: str) -> Finding | None:
    """Find a column that rises or falls in step with `days`, which are the loans' own dates."""
    filled = np.flatnonzero(~np.isnan(values) & ~np.isnan(days))
    sampled = filled[:: len(filled) // _MOST_ROWS + 1]
    values = values[sampled]
    days = days[sampled]
    if len(sampled) < _FEWEST_ROWS or not np.ptp(days):
        return None
    levels, level_of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.max() > _NEARLY_CONSTANT * len(sampled):
        return None
    if isinstance(field, CategoryField):
        if len(levels) > len(sampled) / _FEWEST_ROWS_TO_A_CATEGORY:
            return None
        mean_days = np.bincount(level_of_row, days) / counts
        values = mean_days[level_of_row]

    rises = not np.ptp(values) or bool(np.corrcoef(days, values)[0, 1] > 0)
    explained = IsotonicRegression(increasing=rises).fit_transform(days, values)
    if isinstance(field, DateField):
        most_unexplained: float = _MOST_UNEXPLAINED_DAYS
    else:
        most_unexplained = _MOST_UNEXPLAINED * values.std()
    if (values - explained).std() >= most_unexplained:
        return None

    if rises:
        return Finding(field.name, "unusable", f"It is the loan's own date, {loan_date}, again.")
    why = f"It is the loan's own date, {loan_date}, again, counted from some later day."
    return Finding(field.name, "leak", why)
