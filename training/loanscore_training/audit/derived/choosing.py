"""Rank candidates by what they add to the other inputs, and give each a direction."""

from typing import NamedTuple

import lightgbm
import numpy as np
from scipy.stats import rankdata

from loanscore.arrays import Array, Bools, Floats
from loanscore_training.audit.probe import QUICK

_SHORTLIST_FOR_EACH = 3
_WIDE = {"feature_fraction": 0.1, "learning_rate": 0.1, "num_leaves": 8}
_NARROW = {"feature_fraction": 0.3, "learning_rate": 0.05, "num_leaves": 8}
_ROUNDS = 150
_BOTH = {
    "max_bin": 63,
    "bin_construct_sample_cnt": 4000,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
}


class Contest(NamedTuple):
    """Some loans, with the candidates and with the inputs that are there anyway."""

    candidates: Array
    """In the shape (loans, candidates)."""
    others: Floats
    other_categories: list[int]
    y: Array
    list_of: Array
    """The number of each candidate's list."""
    trades_signs: Array
    is_bound: bool
    """Whether the candidates will have to follow their directions."""


class Ranking(NamedTuple):
    best_first: Array
    """The positions of the candidates that added anything."""
    signs: Array
    """For every candidate, 1 if more of it goes with more risk, and else -1."""


def rank(contest: Contest, rows: Bools, wanted: list[int]) -> Ranking:
    """Judge by these loans alone. `wanted` says how many each list may give.

    One model looks at all the candidates, a few in each tree. Gains are then spread among many
    that say the same, so a second model ranks just the best of them.
    """
    candidates, y = contest.candidates[rows], contest.y[rows]
    signs = np.array([_lean(values, y) for values in candidates.T])
    # Lenders lend more to their better customers, so in past loans more debt can look safer.
    is_sensible = signs * contest.trades_signs >= 0

    def by_gain(places: Array, parameters: dict[str, float]) -> Array:
        X = np.hstack([contest.others[rows].astype(np.float32), candidates[:, places]])
        directions = [0] * contest.others.shape[1] + (signs[places] * contest.is_bound).tolist()
        data = lightgbm.Dataset(X, y, categorical_feature=contest.other_categories)
        settings = QUICK | _BOTH | parameters | {"monotone_constraints": directions}
        gains = lightgbm.train(settings, data, _ROUNDS).feature_importance("gain")[-len(places) :]
        order = np.argsort(-gains, kind="stable")
        return np.asarray(places[order[gains[order] > 0]])

    ranked = np.flatnonzero(is_sensible)
    if len(ranked):
        shortlisted = [_SHORTLIST_FOR_EACH * count for count in wanted]
        ranked = first_of_each(by_gain(ranked, _WIDE), contest.list_of, shortlisted)
    if len(ranked):
        ranked = by_gain(ranked, _NARROW)
    return Ranking(ranked, signs)


def first_of_each(ranked: Array, list_of: Array, counts: list[int]) -> Array:
    """So many of the best from each list, one list after another."""
    own = [ranked[list_of[ranked] == number][:count] for number, count in enumerate(counts)]
    return np.concatenate(own)


def _lean(values: Array, y: Array) -> int:
    is_filled = ~np.isnan(values)
    if not is_filled.any():
        return 1
    outcomes = y[is_filled]
    return 1 if rankdata(values[is_filled]) @ (outcomes - outcomes.mean()) >= 0 else -1
