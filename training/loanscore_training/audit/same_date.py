"""Columns that only say again when the loan was made, such as its age or its fiscal year."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.version.summary import Finding

_MOST_ROWS = 5000


def same_date(field: Field, values: Floats, days: Floats, loan_date: str) -> Finding | None:
    """`days` are the loans' own dates."""
    known = np.flatnonzero(~np.isnan(values) & ~np.isnan(days))
    known = known[:: len(known) // _MOST_ROWS + 1]
    values, days = values[known], days[known]
    levels, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) < 2 or counts.max() > 0.95 * len(known) or len(known) < 50 or not np.ptp(days):
        return None
    if isinstance(field, CategoryField):
        if len(levels) > len(known) / 10:
            return None
        values = (np.bincount(which, days) / counts)[which]
    rising = bool(np.corrcoef(days, values)[0, 1] > 0) if np.ptp(values) else True
    unexplained = (values - IsotonicRegression(increasing=rising).fit_transform(days, values)).std()
    # Another date tells something by its distance from the loan's, however long the book is.
    if unexplained >= (16 if isinstance(field, DateField) else 0.14 * values.std()):
        return None
    if rising:
        return Finding(field.name, "unusable", f"It is the loan's own date, {loan_date}, again.")
    why = f"It is the loan's own date, {loan_date}, again, counted from some later day."
    return Finding(field.name, "leak", why)
