"""Shapley values of any function, found by trying coalitions of columns against reference rows.

A *coalition* is a set of columns. Its *worth* against one reference row is the function's output
for a mixed row, which has the application's values in those columns and the reference row's in
the others.
"""

from collections.abc import Callable
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats

MOST_ENUMERATED = 10
"""With more columns than this, there are too many coalitions to try them all."""
_ORDERS_FOR_EACH_REFERENCE_ROW = 4


class _Coalitions(NamedTuple):
    """Every coalition of some columns. Bit c of a coalition's number says if it holds column c."""

    members: Bools
    """Whether each coalition holds each column, in the shape (coalitions, columns)."""
    weights: Floats
    """What each coalition's worth counts for in each column's value, in the same shape."""


def enumerated(raw: Callable[[Floats], Floats], reference: Floats, application: Floats) -> Floats:
    """Work out one application's exact values, by trying every coalition."""
    column_count = len(application)
    members, weights = _all_coalitions(column_count)
    numbers = np.arange(len(members))

    # A column in which a reference row equals the application changes nothing. So against that
    # row, a coalition is worth the same as its reduced form, which lacks all such columns.
    bit_of_column = 1 << np.arange(column_count)
    differing_columns = (reference != application) @ bit_of_column
    reduced = numbers & differing_columns[:, None]

    rows, coalitions = np.nonzero(reduced == numbers)
    mixed_rows = np.where(members[coalitions], application, reference[rows])
    worth_of_reduced = np.empty(reduced.shape)
    worth_of_reduced[rows, coalitions] = raw(mixed_rows)

    worth = np.take_along_axis(worth_of_reduced, reduced, axis=1)
    return np.asarray(worth.mean(axis=0) @ weights)


def sampled(raw: Callable[[Floats], Floats], reference: Floats, application: Floats) -> Floats:
    """Estimate one application's values, by letting the columns join in a fixed sample of orders.

    The estimates still add up exactly to the application's output less the reference rows' mean.
    """
    column_count = len(application)
    starting_rows = reference.repeat(_ORDERS_FOR_EACH_REFERENCE_ROW, axis=0)

    # Column c is the `turns[order, c]`th to join. Every second order reverses the one before it.
    turns = np.random.default_rng(0).random(starting_rows.shape).argsort(axis=1)
    turns[1::2] = column_count - 1 - turns[::2]

    # These two arrays have the shape (orders, steps, columns).
    steps = np.arange(column_count + 1)
    has_joined = turns[:, None, :] < steps[:, None]
    mixed_rows = np.where(has_joined, application, starting_rows[:, None, :])

    worth = raw(mixed_rows.reshape(-1, column_count)).reshape(len(turns), len(steps))
    gain_of_turn = np.diff(worth, axis=1)
    gain_of_column = np.take_along_axis(gain_of_turn, turns, axis=1)
    return np.asarray(gain_of_column.mean(axis=0))


@cache
def _all_coalitions(column_count: int) -> _Coalitions:
    numbers = np.arange(1 << column_count)
    members = ((numbers[:, None] >> np.arange(column_count)) & 1).astype(bool)

    # This is the chance that, in a random order, a column joins one given coalition of each size.
    # No column is left to join the full coalition.
    chances = [1 / (column_count * comb(column_count - 1, size)) for size in range(column_count)]
    chance_by_size = np.array([*chances, 0])

    # A column gains the worth of the coalition that it makes, less that of the one that it joins.
    sizes = members.sum(axis=1, keepdims=True)
    weights = np.where(members, chance_by_size[sizes - 1], -chance_by_size[sizes])
    return _Coalitions(members, weights)
