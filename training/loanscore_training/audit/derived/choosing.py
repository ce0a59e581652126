"""Rank candidates by what they add to the other inputs, and give each a direction."""

from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, norm

from loanscore.arrays import Array, Bools, Floats, Ints, kernel
from loanscore_training.audit.probe import QUICK
from loanscore_training.data.splitting import assign_folds
from loanscore_training.parallel import in_parallel

_FALSE_DISCOVERIES = 0.1
"""Of the candidates that are taken to tell something, this share may do so only by chance."""
_LEAST_LEAN_OF_A_KIND = 3.0
"""Kinds of record are many, so a few would ride in beside real discoveries."""
_INNER_FOLDS = 3
_SHORTLIST_FOR_EACH = 3
_MOST_ALIKE = 0.9
"""Of two candidates with a higher rank correlation than this, only the better is kept."""
_ROWS_CORRELATED = 5000

# The settings of the three models. Cuts at random favour no candidate for having many values.
_EVERY_MODEL = QUICK | {
    "max_bin": 63,
    "bin_construct_sample_cnt": 4000,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "extra_trees": True,
}
_OF_THE_OTHERS = {"feature_fraction": 0.5, "learning_rate": 0.06, "num_leaves": 6}
_WIDE = {"feature_fraction": 0.1, "learning_rate": 0.1, "num_leaves": 8}
_NARROW = {"feature_fraction": 0.3, "learning_rate": 0.05, "num_leaves": 8}
_ROUNDS = 150


class Contest(NamedTuple):
    """Some loans, with the candidates and with the inputs that are there anyway."""

    candidates: Array
    """In the shape (loans, candidates)."""
    others: Floats
    other_categories: list[int]
    y: Array
    groups: Array
    list_of: Array
    """The number of each candidate's list."""
    trades_signs: Array
    is_of_a_kind: Bools
    is_bound: bool
    """Whether the candidates will have to follow their directions."""

    def values_of(self, places: Array, rows: Bools) -> Array:
        """Some candidates' values, in the shape (loans, candidates)."""
        return np.asarray(self.candidates.T[places].compress(rows, axis=1).T)


class Ranking(NamedTuple):
    best_first: Array
    """The positions of the candidates that added anything."""
    signs: Array
    """For every candidate, 1 if more of it goes with more risk, and else -1."""


def rank(contest: Contest, row_sets: list[Bools], wanted: list[int]) -> list[Ranking]:
    """A ranking by each set of loans alone. `wanted` says how many each list may give."""
    expected = in_parallel(_expected_by_the_others, [(contest, rows) for rows in row_sets])
    leans = _leans(contest, np.array(expected))
    calls = [(contest, rows, own, wanted) for rows, own in zip(row_sets, leans, strict=True)]
    return in_parallel(_ranking, calls)


def _ranking(contest: Contest, rows: Bools, leans: Floats, wanted: list[int]) -> Ranking:
    """Rank the candidates by these loans.

    A candidate must first tell something, beyond chance, that the other inputs do not. Otherwise
    people would be declined for noise. One model then looks at all that do, a few in each tree.
    Its gains are spread among many that say the same, so a second ranks just the best of them.
    """
    y = contest.y[rows]
    signs = np.where(leans < 0, -1, 1)
    is_telling = false_discovery_control(2 * norm.sf(np.abs(leans))) < _FALSE_DISCOVERIES
    is_telling &= ~contest.is_of_a_kind | (np.abs(leans) >= _LEAST_LEAN_OF_A_KIND)
    # Lenders lend more to their better customers, so in past loans more debt can look safer.
    is_sensible = is_telling & (signs * contest.trades_signs >= 0)

    def by_gain(places: Array, parameters: dict[str, float]) -> Array:
        X = np.hstack([contest.others[rows].astype(np.float32), contest.values_of(places, rows)])
        directions = [0] * contest.others.shape[1] + (signs[places] * contest.is_bound).tolist()
        data = lightgbm.Dataset(X, y, categorical_feature=contest.other_categories)
        settings = _EVERY_MODEL | parameters | {"monotone_constraints": directions}
        gains = lightgbm.train(settings, data, _ROUNDS).feature_importance("gain")[-len(places) :]
        order = np.argsort(-gains, kind="stable")
        return np.asarray(places[order[gains[order] > 0]])

    ranked = np.flatnonzero(is_sensible)
    if len(ranked):
        shortlisted = [_SHORTLIST_FOR_EACH * count for count in wanted]
        ranked = first_of_each(by_gain(ranked, _WIDE), contest.list_of, shortlisted)
    if len(ranked):
        ranked = by_gain(ranked, _NARROW)
        ranked = ranked[_unlike_any_before(contest.values_of(ranked, rows))]
    return Ranking(ranked, signs)


def first_of_each(ranked: Array, list_of: Array, counts: list[int]) -> Array:
    """So many of the best from each list, one list after another."""
    own = [ranked[list_of[ranked] == number][:count] for number, count in enumerate(counts)]
    return np.concatenate(own)


def _unlike_any_before(values: Array) -> list[int]:
    """The columns that say something which no earlier one that is kept says."""
    some_rows = values[:: len(values) // _ROWS_CORRELATED + 1]
    # A gap is given the middle rank.
    ranks = pd.DataFrame(some_rows).rank(pct=True).fillna(0.5)
    is_alike = ranks.corr().abs().to_numpy() > _MOST_ALIKE
    kept: list[int] = []
    for column in range(values.shape[1]):
        if not is_alike[column, kept].any():
            kept.append(column)
    return kept


def _expected_by_the_others(contest: Contest, rows: Bools) -> Floats:
    """Each loan's probability from the other inputs, by a model that was fitted without it.

    It is NaN for the loans outside `rows`.
    """
    X, y = contest.others[rows], contest.y[rows]
    expected = np.full(len(y), y.mean())
    folds = assign_folds(y, contest.groups[rows], seed=0, folds=_INNER_FOLDS)
    for fold in np.unique(folds) if X.size and np.ptp(folds) else ():
        is_fitted = folds != fold
        data = lightgbm.Dataset(
            X[is_fitted], y[is_fitted], categorical_feature=contest.other_categories
        )
        booster = lightgbm.train(_EVERY_MODEL | _OF_THE_OTHERS, data, _ROUNDS // 2)
        expected[~is_fitted] = booster.predict(X[~is_fitted], num_threads=1)
    of_every_loan = np.full(len(rows), np.nan)
    of_every_loan[rows] = expected
    return of_every_loan


def _leans(contest: Contest, expected: Floats) -> Floats:
    """The z-scores by which higher values go with more defaults than were expected.

    `expected` is (sets of loans, loans), and the result is (sets of loans, candidates). Each
    candidate is sorted only once for all the sets.
    """
    y = contest.y.astype(np.float64)
    leans = np.empty((len(expected), contest.candidates.shape[1]))
    for place, values in enumerate(contest.candidates.T):
        filled = np.flatnonzero(~np.isnan(values))
        order = filled[np.argsort(values[filled])]
        ascending = values[order]
        leans[:, place] = [_lean(ascending, order, y, own) for own in expected]
    return leans


@kernel
def _lean(ascending: Array, loans: Ints, y: Floats, expected: Floats) -> float:
    """`loans` has the loan of each value. One whose `expected` is NaN is passed over."""
    count = 0
    for loan in loans:
        count += not np.isnan(expected[loan])
    score = seen_variance = expected_variance = 0.0
    below = tied = 0
    surprises = squares = variances = 0.0
    for at, loan in enumerate(loans):
        chance = expected[loan]
        if not np.isnan(chance):
            tied += 1
            surprises += y[loan] - chance
            squares += (y[loan] - chance) ** 2
            variances += chance * (1 - chance)
        if at + 1 == len(loans) or ascending[at + 1] != ascending[at]:
            # Equal values share their mean rank, which is counted from the middle.
            rank = below + (tied - count) / 2
            score += rank * surprises
            seen_variance += rank**2 * squares
            expected_variance += rank**2 * variances
            below += tied
            tied = 0
            surprises = squares = variances = 0.0
    # With a few unusual loans, either estimate of the variance may be far too low.
    variance = max(seen_variance, expected_variance)
    return score / np.sqrt(variance) if variance else 0.0
