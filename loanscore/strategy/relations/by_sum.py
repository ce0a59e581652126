"""Find the inputs that are, or that make with another input, a weighted sum with the amount in it.

An instalment is such a sum: about 0.004 * amount + amount / term. So is a ratio, once it is
multiplied out. If cltv = (amount + mortgage) / value, then cltv * value = amount + mortgage.

So each input, and each product of two inputs, is taken in turn as a *total*. It is fitted with a
few *pieces*, such as `mortgage` or `amount / term`. Its *misfit* is how far the rows lie from that
sum, as a share of how far they lie when the amounts are shuffled among the rows.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.strategy.relations.fitting_sums import (
    ALWAYS_CHOSEN,
    best_sum,
    bound_of_most,
    misfits,
)
from loanscore.strategy.relations.sample import FEWEST_ROWS, Relation, Sample, indicators

_MOST_INPUTS = 60
_MOST_INDICATORS = 60
_LEAST_EFFECT_OF_SHUFFLING = 0.005
"""Shuffling must put the median row this far off its total, or the amount plays no real part."""
_MOST_MISFIT = 1 / 8
_MOST_MISFIT_OF_AN_INSTALMENT = 1 / 4
"""An instalment fits less well, since the rate that it was worked out from is seldom an input."""
_GAIN_OF_A_PERIOD = 1.4
"""A sum that fits this many times better with the loan's term in it is taken for an instalment."""
_LARGEST_INSTALMENT = 0.15
"""So is a total under this share of the amount. A price that goes with the amount is larger."""
_GAIN_OF_A_PRODUCT = 1.3
"""A product must fit this many times better than either input does, or it only repeats that one."""


class _Piece(NamedTuple):
    inputs: tuple[str, ...]
    """The inputs that it is made with, besides the amount."""
    values: Floats


class _Pieces(NamedTuple):
    """Some pieces, with their values under the real amounts and under the shuffled ones."""

    inputs: list[tuple[str, ...]]
    real: Floats
    shuffled: Floats

    @classmethod
    def of(cls, make: Callable[[Floats, Sample], list[_Piece]], sample: Sample) -> "_Pieces":
        real = make(sample.amount, sample)
        shuffled = make(sample.shuffled, sample)
        return cls(
            inputs=[piece.inputs for piece in real],
            real=_gaps_as_zeros(np.array([piece.values for piece in real])),
            shuffled=_gaps_as_zeros(np.array([piece.values for piece in shuffled])),
        )

    def joined(self, others: "_Pieces") -> "_Pieces":
        real = np.vstack([self.real, others.real])
        shuffled = np.vstack([self.shuffled, others.shuffled])
        return _Pieces(self.inputs + others.inputs, real, shuffled)


class _Fit(NamedTuple):
    misfit: float
    holds: bool = False
    inputs: tuple[str, ...] = ()
    """Those that the sum cannot do without, if it holds."""


def found_by_sum(sample: Sample) -> Iterator[Relation]:
    plain = _Pieces.of(_plain_pieces, sample)
    every = plain.joined(_Pieces.of(_other_pieces, sample))

    # Among many pieces, some are nearly right and lead the search astray. So each total is also
    # fitted with the plain pieces alone.
    fit_alone = {}
    for name in sample.measures:
        fit_alone[name] = _best(_fitted((name,), pieces, sample) for pieces in (plain, every))
        if fit_alone[name].holds:
            yield sample.relation(name, fit_alone[name].inputs)
    for pair in sample.pairs:
        first, second = pair
        fits = [_fitted(pair, plain, sample, on_both_sides=name) for name in pair]
        fits.append(_fitted(pair, every.joined(_products(first, second, sample)), sample))
        fit = _best(fits)
        best_misfit_alone = min(fit_alone[first].misfit, fit_alone[second].misfit)
        if fit.holds and fit.misfit * _GAIN_OF_A_PRODUCT <= best_misfit_alone:
            yield sample.relation(first, [second, *fit.inputs])


def _best(fits: Iterable[_Fit]) -> _Fit:
    """One that holds comes first, then one with fewer inputs, and then one that fits closer."""
    return min(fits, key=lambda fit: (not fit.holds, len(set(fit.inputs)), fit.misfit))


def _plain_pieces(amount: Floats, sample: Sample) -> list[_Piece]:
    """The constant, the amount, each sum of money, and the amount for each period of a term."""
    pieces = [_Piece((), np.ones(len(amount))), _Piece((), amount)]
    for name in sample.measures[:_MOST_INPUTS]:
        pieces.append(_Piece((name,), sample.numbers[name]))
    for name in sample.periods[:_MOST_INPUTS]:
        pieces.append(_Piece((name,), amount / sample.numbers[name]))
    return pieces


def _other_pieces(amount: Floats, sample: Sample) -> list[_Piece]:
    """The amount multiplied or divided by each number, and the amount within each category."""
    pieces = [_Piece((), 1 / amount)]
    for name, own in islice(sample.numbers.items(), _MOST_INPUTS):
        pieces += [_Piece((name,), values) for values in (amount * own, amount / own, own / amount)]
    all_columns = {**sample.categories, **sample.numbers}
    for name, indicator in islice(indicators(all_columns), _MOST_INDICATORS):
        pieces.append(_Piece((name,), amount * indicator))
    return pieces


def _products(first: str, second: str, sample: Sample) -> _Pieces:
    """Each of two inputs times each other input. None of these pieces has the amount in it.

    They are needed where a ratio was divided by a sum. If ratio = amount / (income + bonus), then
    ratio * income = amount - ratio * bonus.
    """
    numbers = sample.numbers
    others = [name for name in sample.measures[:_MOST_INPUTS] if name not in (first, second)]
    pairs = [(own, other) for own in (first, second) for other in others]
    products = [numbers[own] * numbers[other] for own, other in pairs]
    values = _gaps_as_zeros(np.reshape(products, (len(products), len(sample.amount))))
    return _Pieces([(other,) for _, other in pairs], real=values, shuffled=values)


def _gaps_as_zeros(values: Floats) -> Floats:
    """If a total is known where one of its pieces is not, that piece was counted as nothing."""
    return np.where(np.isfinite(values), values, 0.0)


def _fitted(
    multiplied: tuple[str, ...], pieces: _Pieces, sample: Sample, on_both_sides: str | None = None
) -> _Fit:
    """How well one input, or the product of two, is a sum of a few pieces.

    No piece may be made with one of the multiplied inputs, or the total would be fitted with
    itself. The exception is the input `on_both_sides`, which may be a piece as it stands: if
    equity = (value - amount) / value, then equity * value = value - amount.
    """
    total = np.prod([sample.numbers[name] for name in multiplied], axis=0)
    rows = np.isfinite(total) & (total != 0)
    if rows.sum() < FEWEST_ROWS:
        return _Fit(np.inf)
    # Distances count in proportion to their totals, or the largest loans would decide everything.
    size = np.abs(total[rows])
    weight = 1 / np.maximum(size, np.median(size))
    total = total[rows] * weight
    real = pieces.real[:, rows] * weight
    shuffled = pieces.shuffled[:, rows] * weight

    has_amount = (real != shuffled).any(axis=1)
    is_independent = np.array([set(names).isdisjoint(multiplied) for names in pieces.inputs])
    is_the_exception = np.array([names == (on_both_sides,) for names in pieces.inputs])
    allowed = is_independent | (is_the_exception & ~has_amount)
    chosen, regular_rows = best_sum(total, real, allowed)
    distances_when_shuffled = misfits(total, shuffled[chosen], regular_rows)
    if np.median(distances_when_shuffled) < _LEAST_EFFECT_OF_SHUFFLING:
        return _Fit(np.inf)

    def misfit_of(some: list[int]) -> float:
        distances = misfits(total, real[some], regular_rows)
        return bound_of_most(distances) / bound_of_most(distances_when_shuffled)

    def looks_like_an_instalment() -> bool:
        periods = set(sample.periods)
        without_the_term = [
            piece
            for piece in chosen
            if not has_amount[piece] or periods.isdisjoint(pieces.inputs[piece])
        ]
        needs_the_term = misfit_of(without_the_term) >= _GAIN_OF_A_PERIOD * misfit
        share_of_amount = float(np.median(size / np.abs(sample.amount[rows])))
        return needs_the_term or (len(multiplied) == 1 and share_of_amount <= _LARGEST_INSTALMENT)

    misfit = misfit_of(chosen)
    fits_closely = misfit <= _MOST_MISFIT
    fits_loosely = misfit <= _MOST_MISFIT_OF_AN_INSTALMENT
    if not (fits_closely or (fits_loosely and looks_like_an_instalment())):
        return _Fit(misfit)

    # Only the inputs that the sum cannot do without are named.
    needed = chosen
    for piece in reversed(chosen[ALWAYS_CHOSEN:]):
        fewer = [other for other in needed if other != piece]
        if misfit_of(fewer) <= misfit + _MOST_MISFIT / 2:
            needed = fewer
    inputs = tuple(name for piece in needed for name in pieces.inputs[piece])
    return _Fit(misfit, holds=True, inputs=inputs)
