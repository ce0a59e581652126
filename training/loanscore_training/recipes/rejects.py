"""Reject inference: stand-in loans for the applicants who were not lent to.

Each is added twice, as a default and as a good loan, weighted by the chance of either. That chance
comes from the loans in hand alone, so no fold learns from the rows that it is tested on.
"""

from dataclasses import replace

import lightgbm
import numpy as np
from scipy.special import expit

from loanscore.statistics import or_ones
from loanscore_training.audit.probe import QUICK
from loanscore_training.data.loans import Loans

_LEAST_CHANCE = 0.1


def with_rejects(loans: Loans, odds: float) -> Loans:
    """`odds` is how many times worse theirs are than those of a like borrower."""
    if not (applicants := loans.applicants):
        return loans
    rows = np.flatnonzero(applicants.rejected >= _LEAST_CHANCE)
    if not len(rows):
        return loans
    rejected, weight = applicants.rejected[rows].sum(), or_ones(loans.weight, len(loans))
    # However strict the old policy was, assumed outcomes never outweigh the real ones.
    total = weight.sum() * min(rejected / (len(applicants.X) - rejected), 1)
    rows = np.random.default_rng(0).permutation(rows)[: len(loans) // 2]
    X, each = (
        applicants.X[rows],
        applicants.rejected[rows] * total / applicants.rejected[rows].sum(),
    )
    categories = [
        at for at, kind in enumerate(loans.categorical) if kind and not loans.directions[at]
    ]
    data = lightgbm.Dataset(
        loans.scored, loans.y, weight=loans.fit_weight, categorical_feature=categories
    )
    steady = {"num_leaves": 4, "learning_rate": 0.08, "monotone_constraints": loans.directions}
    like = lightgbm.train(QUICK | steady, data, 100).predict(
        loans.encoding.apply(X), raw_score=True, num_threads=1
    )
    risk = expit(np.asarray(like) + np.log(odds))
    return replace(
        loans,
        X=np.concatenate([loans.X, X, X]),
        y=np.concatenate([loans.y, np.repeat([1, 0], len(X))]),
        groups=np.concatenate([loans.groups, -1 - rows, -1 - rows]),
        earnings=None,
        weight=np.concatenate([weight, each * risk, each * (1 - risk)]),
        applicants=None,
    )
