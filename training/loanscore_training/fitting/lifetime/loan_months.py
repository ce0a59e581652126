"""Count the months that loans lived through, and their endings, by kind of loan and by age."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import effective_size
from loanscore_training.data.lives import Lives


class Tally(NamedTuple):
    """Sums of weights, in the shape (kinds, ages). Column 0 is age 1."""

    at_risk: Floats
    """The loans that ended in this way in that month, and those that went on."""
    endings: Floats


class LoanMonths(NamedTuple):
    default: Tally
    repayment: Tally
    running: Floats
    """All the loans that began the month."""


def in_whole_ages(lives: Lives) -> Lives:
    """An ending counts in the month in which it falls, and a month that was seen in part does not.

    A default may be recorded some months after the last payment was due. It counts at the term.
    """
    has_ended = lives.defaulted | lives.repaid
    age = np.where(has_ended, np.ceil(lives.seen_for).clip(1), np.floor(lives.seen_for))
    return replace(lives, seen_for=np.fmin(age, lives.term))


def repaid_early(lives: Lives) -> Bools:
    return np.asarray(lives.repaid & (lives.seen_for < lives.term))


def as_evidence(lives: Lives) -> Lives:
    """Scale the weights, so that their sums claim no more evidence than the defaults hold."""
    of_defaults = lives.weight[lives.defaulted]
    return replace(lives, weight=lives.weight * effective_size(of_defaults) / of_defaults.sum())


def count_months(lives: Lives, kind: Array) -> LoanMonths:
    """`lives` are `in_whole_ages` and have terms, and `kind` numbers them from 0."""
    shape = (int(kind.max()) + 1, int(lives.seen_for.max()) + 1)

    def at_each(age: Floats, counts: Bools | bool = True) -> Floats:
        cell = kind * shape[1] + age.astype(np.int64)
        sums = np.bincount(cell, lives.weight * counts, shape[0] * shape[1])
        return np.asarray(sums, np.float64).reshape(shape)

    arrives_at = np.minimum(lives.seen_after, lives.seen_for)
    arrived_less_left = (at_each(arrives_at) - at_each(lives.seen_for)).cumsum(axis=1)
    running = arrived_less_left[:, :-1].clip(0)
    defaults = at_each(lives.seen_for, lives.defaulted)[:, 1:]
    repayments = at_each(lives.seen_for, repaid_early(lives))[:, 1:]
    # In its last month, no loan can be repaid early.
    maturing = at_each(lives.seen_for, (lives.seen_for == lives.term) & ~lives.defaulted)[:, 1:]
    return LoanMonths(
        default=Tally(at_risk=(running - repayments).clip(0), endings=defaults),
        repayment=Tally(at_risk=(running - defaults - maturing).clip(0), endings=repayments),
        running=running,
    )
