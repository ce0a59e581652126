"""How the economy multiplies a loan's odds of default and of early repayment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.lifetime.curve import Chances
from loanscore.lifetime.series import Series

_LARGEST_LOG_MULTIPLE = 20.0


@dataclass(frozen=True, kw_only=True)
class Weights:
    """What one unit adds to the log-odds of an ending."""

    level: float = 0.0
    change: float = 0.0
    """For the change since the loan's booking."""


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What a version has learnt of one series."""

    history: Series
    """The series as training was given it."""
    in_logs: bool
    """Whether its logarithm is weighted, so that a change is a ratio, as suits an index."""
    default: Weights
    repayment: Weights
    levels_seen: tuple[float, float]
    changes_seen: tuple[float, float]
    """These two are the least and the greatest `levels_and_changes` of the training loans."""


@dataclass(frozen=True, kw_only=True)
class Economy:
    """What `train --economy` learns.

    Each centre has an entry for each age from 1 up, and its last holds for all later ages. It is
    taken off the weighted sum, so that the training years give the plain curve.
    """

    effects: dict[str, Effect]
    default_centre: list[float]
    repayment_centre: list[float]


class Multiples(NamedTuple):
    """Of the odds of each ending, against going on. Both have the shape of the ages asked for."""

    default: Floats
    repayment: Floats

    def applied_to(self, chances: Chances) -> Chances:
        goes_on = 1 - chances.default - chances.repayment
        default = chances.default * self.default
        repayment = chances.repayment * self.repayment
        total = goes_on + default + repayment
        return Chances(default / total, repayment / total)


def levels_and_changes(
    path: Series, booked: Array, age: Array, *, in_logs: bool
) -> tuple[Floats, Floats]:
    """A series in the month in which a loan reaches an age, and its change since the booking.

    `booked` holds months since 1970, and is broadcast against `age`.
    """
    level, at_booking = path.at(booked + age), path.at(booked)
    if in_logs:
        level, at_booking = np.log(level), np.log(at_booking)
    return level, level - at_booking


def multiples(
    economy: Economy, paths: Mapping[str, Series], booked: Array, age: Array
) -> Multiples:
    """The multiples for the month in which a loan reaches an age, from 1 up.

    `paths` has each series from before the bookings on. One that it lacks follows its history.
    """
    age = np.broadcast_to(age, np.broadcast_shapes(booked.shape, age.shape))
    default = -Series(first_month=1, values=economy.default_centre).at(age)
    repayment = -Series(first_month=1, values=economy.repayment_centre).at(age)
    for name, effect in economy.effects.items():
        path = paths.get(name, effect.history)
        level, change = levels_and_changes(path, booked, age, in_logs=effect.in_logs)
        default += effect.default.level * level + effect.default.change * change
        repayment += effect.repayment.level * level + effect.repayment.change * change
    return Multiples(_multiple(default), _multiple(repayment))


def _multiple(log_multiple: Floats) -> Floats:
    return np.asarray(np.exp(np.clip(log_multiple, -_LARGEST_LOG_MULTIPLE, _LARGEST_LOG_MULTIPLE)))
