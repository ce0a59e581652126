"""Shapley values of any function, by trying coalitions of columns against reference rows."""

from collections.abc import Callable
from functools import cache
from math import comb

import numpy as np

from loanscore.arrays import Bools, Floats

MOST_ENUMERATED = 10
_ORDERS_A_ROW = 4


def enumerated(raw: Callable[[Floats], Floats], reference: Floats, x: Floats) -> Floats:
    """Exact values, from every coalition."""
    members, weights = _coalitions(len(x))
    # A column in which a reference row equals x changes nothing, so such coalitions are tried once.
    differing = (reference != x) @ (1 << np.arange(len(x)))
    effective = np.arange(len(members)) & differing[:, None]
    rows, coalitions = np.nonzero(effective == np.arange(len(members)))
    worth = np.empty(effective.shape)
    worth[rows, coalitions] = raw(np.where(members[coalitions], x, reference[rows]))
    return np.asarray(np.take_along_axis(worth, effective, axis=1).mean(axis=0) @ weights)


def sampled(raw: Callable[[Floats], Floats], reference: Floats, x: Floats) -> Floats:
    """Values from a fixed sample of orders, each also reversed. They still add up exactly."""
    columns = len(x)
    rows = reference.repeat(_ORDERS_A_ROW, axis=0)
    turns = np.random.default_rng(0).random(rows.shape).argsort(axis=1)
    turns[1::2] = columns - 1 - turns[::2]
    joined = turns[:, None, :] < np.arange(columns + 1)[:, None]
    worth = raw(np.where(joined, x, rows[:, None, :]).reshape(-1, columns))
    gains = np.diff(worth.reshape(len(rows), columns + 1), axis=1)
    return np.asarray(np.take_along_axis(gains, turns, axis=1).mean(axis=0))


@cache
def _coalitions(columns: int) -> tuple[Bools, Floats]:
    """Each coalition's members, and the weight of its worth in each column's value."""
    members = (np.arange(1 << columns)[:, None] >> np.arange(columns) & 1).astype(bool)
    by_size = np.array([1 / (columns * comb(columns - 1, size)) for size in range(columns)] + [0])
    sizes = members.sum(axis=1, keepdims=True)
    return members, np.where(members, by_size[sizes - 1], -by_size[sizes])
