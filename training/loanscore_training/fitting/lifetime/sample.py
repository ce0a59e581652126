"""The loans that a curve is learnt from, each with a probability that was not fitted on it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.tape.rows import month_of
from loanscore_training.audit.audit import Audit
from loanscore_training.data.book import Book
from loanscore_training.data.lives import Lives
from loanscore_training.fitting.champion import Calibrated
from loanscore_training.recipes.study import Study

_MOST_SCORED_ANEW = 50_000


class ScoredLives(NamedTuple):
    lives: Lives
    probability: Floats


def scored_lives(book: Book, audited: Audit, study: Study, champion: Calibrated) -> ScoredLives:
    """The loans that were held out in the folds, and a like share of the young loans.

    The folds have only some of the closed loans, and so only some of the young ones that have
    ended. With all the young loans that are still running, every ending would seem too rare.
    """
    assert book.whole_lives
    sheet, lives = book.whole_lives.sheet, book.whole_lives.lives
    held_out = audited.rows[study.held_out]
    chance = _chance_of_being_held_out(book, audited, held_out)
    chance[book.closed.rows] = 0
    # If there are very many, fewer are scored, and each of those counts for more.
    stands_for = max(chance.sum() / _MOST_SCORED_ANEW, 1)
    draws = np.random.default_rng(book.settings.seed).random(len(lives))
    young = np.flatnonzero(draws < chance / stands_for)

    rows = book.closed.rows[held_out]
    probability = champion.out_of_fold.probability
    if len(young):
        X = audited.schema.parse(sheet.take(young)).X
        is_kept = ~audited.gives_outcome_away(X)
        rows = np.append(rows, young[is_kept])
        probability = np.append(probability, champion.model.probability(X[is_kept]))
    lives = lives.take(rows)
    multiple = np.where(np.arange(len(rows)) < len(held_out), 1.0, stands_for)
    return ScoredLives(replace(lives, weight=lives.weight * multiple), probability)


def _chance_of_being_held_out(book: Book, audited: Audit, held_out: Array) -> Floats:
    """For each loan of the table. Under --date it goes by the month, as the test rows do."""
    assert book.whole_lives
    closed = book.closed
    period = np.zeros(len(book.whole_lives.lives), np.int64)
    if book.settings.date and closed.history and closed.history.days is not None:
        _, period = np.unique(month_of(closed.history.days), return_inverse=True)

    def count(of_the_closed: Array) -> Array:
        return np.bincount(period[closed.rows[of_the_closed]], minlength=period.max() + 1)

    left_out_by_the_audit = count(book.split.training) - count(audited.rows)
    eligible = count(np.arange(len(closed.rows))) - left_out_by_the_audit
    share = np.where(eligible > 0, count(held_out) / np.maximum(eligible, 1), 1.0)
    return np.asarray(share[period])
