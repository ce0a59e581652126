"""Decide, for each number and ordered category, what more of it may do to the risk."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special
from scipy.stats import rankdata
from sklearn.isotonic import isotonic_regression

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.summary import Direction
from loanscore_training.settings import Settings
from loanscore_training.words.vocabulary import KnownInput, Vocabulary

SIGNS = {"raises": 1, "lowers": -1, "free": 0}
_SIGNIFICANT = 3.0
"""In standard errors."""
_REJECTS = 0.001
_MATERIAL = 0.25
"""With enough rows any bump is significant. It must also be this share of what an input tells."""
_MOST_ROWS = 50_000


@dataclass(frozen=True)
class _Trend:
    alone: float
    """The z-score of its trend, positive if more of it goes with more defaults."""
    beside_others: float
    one_way: bool


def ordinary(field: Field, values: Floats) -> Bools:
    """The values that a direction applies to: no gaps, codes or categories outside the order."""
    if isinstance(field, CategoryField):
        return values < field.ordered
    return ~np.isnan(values) & ~np.isin(
        values, field.reading.codes if isinstance(field, NumberField) else ()
    )


def counts_backwards(field: Field) -> bool:
    """Days before the application, as negative numbers, run the other way from their name."""
    return (
        isinstance(field, NumberField)
        and field.seen.high <= 0
        and field.seen.whole
        and field.seen.typical < -30
    )


def trades_sign(field: Field, known: KnownInput | None) -> int:
    sign = SIGNS[known.direction] if known and known.direction else 0
    return -sign if counts_backwards(field) else sign


def debt_sign(field: Field, settings: Settings, vocabulary: Vocabulary) -> int:
    """1 if a higher value is more debt, -1 if a lower one is, and 0 if the input is no debt.

    The amount asked for is a debt, and so is a ratio with a debt on top.
    """
    is_the_amount = settings.business is not None and settings.business.amount == field.name
    if not (is_the_amount or vocabulary.names_a_debt(field.name)):
        return 0
    if isinstance(field, CategoryField):
        return 1 if field.ordered else 0
    if not isinstance(field, NumberField):
        return 0
    if field.seen.whole and (field.seen.low, field.seen.high) == (0, 1):
        return 0  # A flag such as `mortgage` says what kind of borrower this is, not what is owed.
    written_as_negative = field.seen.low < 0 and field.seen.high <= 0
    return -1 if written_as_negative else 1


def choose_directions(
    schema: Schema, X: Floats, y: Array, settings: Settings, vocabulary: Vocabulary
) -> list[Direction]:
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    partial, found = _partial_trends(schema, X[rows], y[rows]), []
    for field, values, beside_others in zip(schema.fields, X.T, partial, strict=True):
        declared = settings.directions.get(field.name)
        if isinstance(field, CategoryField) and not field.ordered:
            if declared in ("raises", "lowers"):
                raise InvalidSetting(
                    f"directions: {field.name} holds categories. Give their order under "
                    f"[fields.{field.name}]."
                )
        elif declared:
            found.append(Direction(field.name, declared, "The lender declared it."))
        elif not settings.no_directions and field.name != schema.loan_date:
            known = ordinary(field, values)
            trend = _trend(values[known], y[known], beside_others)
            found.append(Direction(field.name, *_chosen(field, trend, settings, vocabulary)))
    return found


def _chosen(
    field: Field, trend: _Trend, settings: Settings, vocabulary: Vocabulary
) -> tuple[Literal["raises", "lowers", "free"], str]:
    # Lenders lend more to their better customers, so in past loans more debt often looks safer.
    if sign := debt_sign(field, settings, vocabulary):
        return "raises" if sign > 0 else "lowers", "More debt never helps."
    known = vocabulary.known_input(field.name)[1]
    against = ""
    if sign := trades_sign(field, known):
        # Alone, an input can seem to run the wrong way for what it goes with, as debts with income.
        if sign * trend.alone > -_SIGNIFICANT or sign * trend.beside_others > -1.5:
            return "raises" if sign > 0 else "lowers", "The trade knows this direction."
        against = ", against what its name suggests"
    if not (trend.alone or trend.beside_others):
        return "free", "It does not vary among the loans."
    if not trend.one_way:
        return "free", "The training rows reject a one-way trend."
    # A model is bound with the other inputs held still, so that trend counts if it is clear.
    clearer = abs(trend.beside_others) > min(abs(trend.alone), _SIGNIFICANT)
    if (trend.beside_others if clearer else trend.alone) >= 0:
        return "raises", f"The training rows lean this way{against}."
    return "lowers", f"The training rows lean this way{against}."


def _trend(values: Floats, y: Array, beside_others: float) -> _Trend:
    if len(np.unique(values)) < 2 or len(np.unique(y)) < 2:
        return _Trend(0.0, beside_others, True)
    ranks = rankdata(values)
    alone = float(np.corrcoef(ranks, y)[0, 1] * np.sqrt(len(y)))
    bins = np.unique((ranks - 0.5) * 10 // len(y), return_inverse=True)[1]
    loans, defaults = np.bincount(bins), np.bincount(bins, y)

    def fit(rates: Floats | float) -> float:
        good = special.xlogy(loans - defaults, 1 - rates)
        return float(2 * (special.xlogy(defaults, rates) + good).sum())

    rates = defaults / loans
    steps = max(
        (isotonic_regression(rates, sample_weight=loans, increasing=up) for up in (True, False)),
        key=fit,
    )
    lost, told = fit(rates) - fit(steps), fit(rates) - fit(y.mean())
    rejected = special.chdtrc(max(len(loans) - len(np.unique(steps)), 1), max(lost, 0)) < _REJECTS
    return _Trend(alone, beside_others, not (rejected and lost > _MATERIAL * told))


def _partial_trends(schema: Schema, X: Floats, y: Array) -> Floats:
    """Each input's z-score in one ridge regression on all inputs' ranks, gaps and categories."""
    main, extra = np.zeros(X.shape), []
    for at, (field, values) in enumerate(zip(schema.fields, X.T, strict=True)):
        known = ordinary(field, values)
        if known.any():
            main[known, at] = rankdata(values[known]) - (known.sum() + 1) / 2
        if not known.all():  # Whatever has no order stands for its own default rate.
            groups = np.unique(np.where(known, np.inf, values), return_inverse=True)[1]
            extra.append(
                ((np.bincount(groups, y) + 20 * y.mean()) / (np.bincount(groups) + 20))[groups]
            )
    terms = np.column_stack([main, *extra])
    terms = (terms - terms.mean(axis=0)) / np.maximum(terms.std(axis=0), 1e-9)
    moments = terms.T @ terms
    inverse = np.linalg.inv(moments + 0.05 * len(y) * np.eye(len(moments)))
    errors = np.sqrt(np.maximum(np.einsum("ij,ji->i", inverse @ moments, inverse), 1e-18)) * y.std()
    return np.asarray((inverse @ terms.T @ (y - y.mean()) / errors)[: X.shape[1]])
