"""Reject inference: stand-in loans for the applicants who were not lent to.

Each such applicant is added twice, once as a default and once as a good loan, and each copy is
weighted by the chance of its outcome. That chance comes from the loans in hand alone, so no fold
learns from the rows that it is tested on.
"""

from dataclasses import replace

import lightgbm
import numpy as np
from scipy.special import expit

from loanscore.arrays import Floats
from loanscore.statistics import or_ones
from loanscore_training.audit.probe import QUICK
from loanscore_training.data.loans import Loans

_LEAST_CHANCE_OF_REJECTION = 0.1
"""An applicant who is less likely than this to have been rejected gets no stand-in."""
_LOANS_FOR_EACH_APPLICANT = 2
"""An applicant makes two rows, so this keeps the stand-ins from outnumbering the loans."""
_ROUNDS = 100


def with_rejects(loans: Loans, odds: float) -> Loans:
    """Add the stand-ins, whose odds of default are `odds` times those of a like borrower."""
    applicants = loans.applicants
    if not applicants:
        return loans
    likely_rejected = np.flatnonzero(applicants.rejected >= _LEAST_CHANCE_OF_REJECTION)
    if not len(likely_rejected):
        return loans

    loan_weights = or_ones(loans.weight, len(loans))
    rejected_count = applicants.rejected[likely_rejected].sum()
    accepted_count = len(applicants.X) - rejected_count
    # However strict the old policy was, assumed outcomes never outweigh the real ones.
    total_weight = loan_weights.sum() * min(rejected_count / accepted_count, 1)

    shuffled = np.random.default_rng(0).permutation(likely_rejected)
    chosen = shuffled[: len(loans) // _LOANS_FOR_EACH_APPLICANT]
    X = applicants.X[chosen]
    chances = applicants.rejected[chosen]
    weights = chances * total_weight / chances.sum()
    risk = expit(_log_odds_of_like_borrowers(loans, X) + np.log(odds))

    # Real loans' groups are never negative. An applicant's two copies share a group.
    groups = -1 - chosen
    return replace(
        loans,
        X=np.concatenate([loans.X, X, X]),
        y=np.concatenate([loans.y, np.ones(len(X), np.int64), np.zeros(len(X), np.int64)]),
        groups=np.concatenate([loans.groups, groups, groups]),
        weight=np.concatenate([loan_weights, weights * risk, weights * (1 - risk)]),
        amounts=None,
        applicants=None,
        fold_choices=None,
    )


def _log_odds_of_like_borrowers(loans: Loans, X: Floats) -> Floats:
    """Score applicants under small trees that follow the directions, and so extrapolate calmly."""
    directions = loans.directions
    free_categories = [
        column
        for column, is_category in enumerate(loans.categorical)
        if is_category and not directions[column]
    ]
    data = lightgbm.Dataset(
        loans.scored, loans.y, weight=loans.fit_weight, categorical_feature=free_categories
    )
    steady = {"num_leaves": 4, "learning_rate": 0.08, "monotone_constraints": directions}
    booster = lightgbm.train(QUICK | steady, data, num_boost_round=_ROUNDS)
    return np.asarray(booster.predict(loans.encoding.apply(X), raw_score=True, num_threads=1))
