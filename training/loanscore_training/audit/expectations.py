"""What to expect of a slice's loans, going by its neighbours and by the other inputs.

An exception is a loan that did not have the outcome that nearly all of the slice's loans had.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore_training.audit.probe import MOST_ROWS
from loanscore_training.audit.slices import Slice
from loanscore_training.data.field_profiles import ordinary

_EXCEPTIONS_NEARBY = 10
"""A slice's neighbours reach out until so many of them had the other outcome."""
_ROWS_NEARBY = 200
"""They also reach until they are as many as the slice, or so many."""
_LEVELS_OF_AN_AMOUNT = 50
_LOANS_OF_PRIOR = 10
"""A category's rate is drawn towards the book's by so many average loans."""


def neighbours(
    field: Field, values: Floats, found: Slice, is_free: Bools, is_exception: Bools
) -> Bools:
    """The rows, among the free ones, that a slice should be most like.

    They are the nearest values of a number, or the categories that come nearest to being as pure.
    A gap or a bureau's code has no place in the order, so all rows are its neighbours.
    """
    segment = found.segment
    is_a_category = isinstance(field, CategoryField)
    has_a_place = ~np.isnan(values) if is_a_category else ordinary(field, values)
    is_eligible = is_free & has_a_place
    if not (has_a_place & found.holds(values)).any() or not is_eligible.any():
        return is_free

    if is_a_category:
        codes = np.where(is_eligible, values, 0).astype(int)
        rates = _shrunk_rates(codes[is_eligible], is_exception[is_eligible], levels=codes.max() + 1)
        return _nearest(rates[codes], is_eligible, is_exception)
    if found.is_the_rest:
        return is_free

    # One amount among many is a narrow slice, and no trend can run far within a few more rows.
    is_one_amount = found.may_mark_a_batch and len(np.unique(values)) > _LEVELS_OF_AN_AMOUNT
    fewest = _ROWS_NEARBY if is_one_amount else min(found.rows, _ROWS_NEARBY)
    above = _nearest(values, is_eligible & (values > segment.high), is_exception, fewest=fewest)
    below = _nearest(-values, is_eligible & (values < segment.low), is_exception, fewest=fewest)
    return above | below


def _nearest(
    distances: Floats, is_eligible: Bools, is_exception: Bools, *, fewest: int = 0
) -> Bools:
    """The nearest eligible rows that hold enough exceptions, and are at least `fewest`."""
    of_exceptions = np.sort(distances[is_eligible & is_exception])
    of_all = np.sort(distances[is_eligible])
    if len(of_exceptions) < _EXCEPTIONS_NEARBY or len(of_all) <= fewest:
        return is_eligible
    reach = max(of_exceptions[_EXCEPTIONS_NEARBY - 1], of_all[fewest])
    return np.asarray(is_eligible & (distances <= reach))


def odds_ratio_by_the_inputs(
    fields: Sequence[Field],
    columns: Sequence[Floats],
    *,
    is_inside: Bools,
    is_near: Bools,
    is_exception: Bools,
) -> float:
    """The odds of an exception in a slice over those nearby, by a model of all other rows.

    The model is a straight line, since it has to carry each input's trend on past its end.
    No trend runs on into a code that a field knows of.
    """
    outside = np.flatnonzero(~is_inside)
    exceptions = outside[is_exception[outside]]
    alike = outside[~is_exception[outside]]
    if not len(alike):
        return 1.0
    fitted_on = np.concatenate([_thinned(exceptions), _thinned(alike)])
    inside = _thinned(np.flatnonzero(is_inside))
    near = _thinned(np.flatnonzero(is_near))

    rows = np.concatenate([fitted_on, inside, near])
    terms = [
        _terms(field, values[rows], is_exception[fitted_on])
        for field, values in zip(fields, columns, strict=True)
    ]
    X = np.hstack(terms)
    model = LogisticRegression(solver="newton-cholesky", C=0.1)
    model.fit(X[: len(fitted_on)], is_exception[fitted_on])

    # This undoes the thinning, which kept more of the rarer outcome.
    kept_exceptions = len(_thinned(exceptions)) / len(exceptions)
    kept_alike = len(_thinned(alike)) / len(alike)
    log_odds = model.decision_function(X[len(fitted_on) :])
    rates = special.expit(log_odds - np.log(kept_exceptions / kept_alike))
    rate_inside = rates[: len(inside)].mean()
    rate_nearby = rates[len(inside) :].mean()
    return float(np.exp(special.logit(rate_inside) - special.logit(rate_nearby)))


def _thinned(rows: Array) -> Array:
    """Up to a third of MOST_ROWS of these rows, evenly spaced."""
    return rows[:: len(rows) // (MOST_ROWS // 3) + 1]


def _terms(field: Field, values: Floats, is_exception: Bools) -> Floats:
    """A column as terms of a linear model. `is_exception` is known only for the first rows."""
    if isinstance(field, CategoryField):
        codes = np.where(np.isnan(values), 0, values + 1).astype(int)
        rates = _shrunk_rates(codes[: len(is_exception)], is_exception, levels=codes.max() + 1)
        return np.asarray(special.logit(rates)[codes, None])

    gaps = ~ordinary(field, values)
    scores = np.zeros(len(values))
    ranks = stats.rankdata(values[~gaps])
    scores[~gaps] = special.ndtri(ranks / (len(ranks) + 1))
    return np.column_stack([scores, gaps]) if gaps.any() else scores[:, None]


def _shrunk_rates(codes: Array, is_exception: Bools, *, levels: int) -> Floats:
    rows = np.bincount(codes, minlength=levels)
    exceptions = np.bincount(codes, is_exception, minlength=levels)
    prior = _LOANS_OF_PRIOR * is_exception.mean()
    return np.asarray((exceptions + prior) / (rows + _LOANS_OF_PRIOR))
