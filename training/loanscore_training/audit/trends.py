"""Measure how defaults move with each input in the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.stats import rankdata
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import Field
from loanscore.schema.schema import Schema
from loanscore_training.data.default_rates import steadied_rates
from loanscore_training.data.field_profiles import ordinary

_BINS = 10
_REJECTS = 0.001
"""Below this p-value, the rows reject a one-way trend."""
_MATERIAL = 0.25
"""With enough rows any bump is significant. It must also be this share of what an input tells."""
_RIDGE = 0.05
_PRIOR_LOANS = 20
"""So many average loans are added to a gap, a code or a category before its rate is taken."""
_LEAST_DEVIATION = 1e-9
_LEAST_VARIANCE = 1e-18


@dataclass(frozen=True, kw_only=True)
class Trend:
    """Both trends are z-scores, which are positive if more of the input goes with more defaults."""

    alone: float
    beside_others: float
    is_one_way: bool
    """Whether the default rate may well only rise, or only fall."""


def trend_of(field: Field, values: Floats, y: Array, *, beside_others: float) -> Trend:
    """The trend among an input's ordinary values."""
    is_ordinary = ordinary(field, values)
    values = values[is_ordinary]
    y = y[is_ordinary]
    if len(np.unique(values)) < 2 or len(np.unique(y)) < 2:
        return Trend(alone=0.0, beside_others=beside_others, is_one_way=True)
    ranks = rankdata(values)
    alone = float(np.corrcoef(ranks, y)[0, 1] * np.sqrt(len(y)))
    return Trend(alone=alone, beside_others=beside_others, is_one_way=_is_one_way(ranks, y))


def _is_one_way(ranks: Floats, y: Array) -> bool:
    """Test the best steps in one direction against a free rate for each tenth of the rows."""
    tenths = (ranks - 0.5) * _BINS // len(y)
    _, bin_of_row = np.unique(tenths, return_inverse=True)
    loans = np.bincount(bin_of_row)
    defaults = np.bincount(bin_of_row, y)

    def fit_of(rates: Floats | float) -> float:
        """Twice the log-likelihood of these default rates."""
        of_defaults = special.xlogy(defaults, rates)
        of_good_loans = special.xlogy(loans - defaults, 1 - rates)
        return float(2 * (of_defaults + of_good_loans).sum())

    free_rates = defaults / loans
    rising = isotonic_regression(free_rates, sample_weight=loans, increasing=True)
    falling = isotonic_regression(free_rates, sample_weight=loans, increasing=False)
    steps = max(rising, falling, key=fit_of)

    lost_by_steps = fit_of(free_rates) - fit_of(steps)
    told_by_the_input = fit_of(free_rates) - fit_of(y.mean())
    degrees_of_freedom = max(len(loans) - len(np.unique(steps)), 1)
    p_value = special.chdtrc(degrees_of_freedom, max(lost_by_steps, 0))
    is_rejected = p_value < _REJECTS and lost_by_steps > _MATERIAL * told_by_the_input
    return not is_rejected


def trends_beside_others(schema: Schema, X: Floats, y: Array) -> Floats:
    """Each input's z-score in one ridge regression on all inputs' ranks, gaps and categories."""
    terms = _terms(schema, X, y)
    terms = (terms - terms.mean(axis=0)) / np.maximum(terms.std(axis=0), _LEAST_DEVIATION)
    moments = terms.T @ terms
    inverse = np.linalg.inv(moments + _RIDGE * len(y) * np.eye(len(moments)))
    coefficients = inverse @ terms.T @ (y - y.mean())

    # This is the diagonal of the product of the three matrices.
    variances = np.einsum("ij,ji->i", inverse @ moments, inverse)
    errors = np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) * y.std()
    z_scores = coefficients / errors
    return np.asarray(z_scores[: len(schema.fields)])


def _terms(schema: Schema, X: Floats, y: Array) -> Floats:
    """A column of centred ranks for each input, and then one for each that has unordered values."""
    ranks = np.zeros(X.shape)
    unordered = []
    for column, field in enumerate(schema.fields):
        values = X[:, column]
        is_ordinary = ordinary(field, values)
        if is_ordinary.any():
            middle_rank = (is_ordinary.sum() + 1) / 2
            ranks[is_ordinary, column] = rankdata(values[is_ordinary]) - middle_rank
        if not is_ordinary.all():
            # Each value that has no order stands for its own default rate. The rest are one group.
            unordered.append(_default_rates(np.where(is_ordinary, np.inf, values), y))
    return np.column_stack([ranks, *unordered])


def _default_rates(values: Floats, y: Array) -> Floats:
    """For each row, the smoothed default rate of the rows that have its value."""
    _, group_of_row = np.unique(values, return_inverse=True)
    rates = steadied_rates(group_of_row, y, prior_loans=_PRIOR_LOANS, prior_rate=y.mean())
    return rates[group_of_row]
