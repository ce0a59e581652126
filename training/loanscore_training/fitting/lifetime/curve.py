"""Fit a `LifeCurve`: each ending's log-odds against going on, by age, risk and term."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, logit

from loanscore.arrays import Array, Floats
from loanscore.lifetime.curve import REFERENCE_TERM, LifeCurve, features_of
from loanscore_training.data.lives import Lives
from loanscore_training.fitting.lifetime.loan_months import Tally, count_months, repaid_early
from loanscore_training.fitting.lifetime.regression import age_basis, penalised_logit, smoothness

FEWEST_ENDINGS = 30
"""With fewer of an ending, its chances are not learnt."""
LEAST_AT_RISK = 1e-6
"""A smaller sum of weights is what rounding has left of no loans."""
_RISK_BANDS = 16
_MOST_TERM_BANDS = 8


class Kinds(NamedTuple):
    """Loans of like risk and term are counted together, so that no fit grows with the table."""

    of_loan: Array
    probability: Floats
    term: Floats
    """These two are each kind's means. The term is in whole months."""
    share: Floats
    """Of all the loans' weight."""


def kinds_of(lives: Lives, probability: Floats) -> Kinds:
    term, weight = lives.term, lives.weight
    band = _bands(probability, _RISK_BANDS) * _MOST_TERM_BANDS + _bands(term, _MOST_TERM_BANDS)
    _, kind = np.unique(band, return_inverse=True)
    loans = np.bincount(kind, weight)
    return Kinds(
        of_loan=kind,
        probability=expit(np.bincount(kind, weight * logit(probability)) / loans),
        term=np.rint(np.bincount(kind, weight * term) / loans),
        share=loans / loans.sum(),
    )


def _bands(values: Floats, most: int) -> Array:
    edges = np.unique(values)[:-1]
    if len(edges) >= most:
        edges = np.quantile(values, np.arange(1, most) / most)
    return edges.searchsorted(values)


def fitted_curve(lives: Lives, kinds: Kinds, *, oldest_age: int, usual_term: int) -> LifeCurve:
    """Each ending is fitted against going on, which gives the multinomial model's log-odds."""
    months = count_months(lives, kinds.of_loan)
    features = features_of(kinds.probability, kinds.term)
    repayment = None
    if repaid_early(lives).sum() >= FEWEST_ENDINGS:
        repayment = _table(months.repayment, features, oldest_age, follows_risk=False)
    return LifeCurve(
        default=_table(months.default, features, oldest_age, follows_risk=True),
        repayment=repayment,
        oldest_age=oldest_age,
        usual_term=usual_term,
    )


def _table(tally: Tally, features: Floats, oldest: int, *, follows_risk: bool) -> list[list[float]]:
    """With few endings, the log-odds are alike at all ages and terms.

    With `follows_risk`, they then rise one for one with those of the served probability.
    """
    # Centred features have no effect where the loans do not differ in them.
    centre = np.average(features, axis=0, weights=tally.at_risk.sum(axis=1)) * [0, 1, 1, 1]
    kind, column = np.nonzero(tally.at_risk > LEAST_AT_RISK)
    _, risk, log_term, per_term = (features - centre)[kind].T
    ages = np.arange(1, oldest + 1)
    basis = age_basis(column + 1, oldest)
    knots = basis.shape[1]
    passed = np.minimum(column + 1, oldest) * per_term / REFERENCE_TERM
    design = np.column_stack([basis, basis * risk[:, None], basis * log_term[:, None], passed])
    penalty = block_diag(
        smoothness(knots, level=10, slope=0.5, bend=0.15),
        smoothness(knots, level=0.5, slope=0.06),
        smoothness(knots, level=0.5, slope=0.15),
        1.0,
    )
    mean_log_odds = np.log(tally.endings.sum() / tally.at_risk.sum())
    weights = penalised_logit(
        design,
        offset=mean_log_odds + follows_risk * risk,
        endings=tally.endings[kind, column],
        at_risk=tally.at_risk[kind, column],
        penalty=penalty,
    ).weights

    by_age = age_basis(ages, oldest) @ weights[:-1].reshape(3, knots).T
    table = np.column_stack([by_age, weights[-1] * ages / REFERENCE_TERM])
    table += [mean_log_odds, follows_risk, 0, 0]
    table[:, 0] -= table @ centre
    rows: list[list[float]] = table.tolist()
    return rows
