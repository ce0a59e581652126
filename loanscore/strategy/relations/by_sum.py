"""Inputs that are sums with unknown factors, such as an instalment and debts over an income.

A quotient is a sum too, once it is multiplied by what it was divided by. So each input, and each
product of two, is fitted with the few pieces that explain most of it.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.strategy.relations.sample import FEWEST_ROWS, Relation, Sample, flags

_MOST_INPUTS, _MOST_FLAGS, _MOST_PIECES = 60, 60, 8
_LEAST_GAIN = 0.05
"""A piece must explain this share of what the others leave."""
_FITTED_SHARE = 0.8
"""The other rows may be exceptions to a sum, or mistakes."""
_LEAST_SHUFFLED_MISFIT = 0.005
"""Of the median row, as a share of its total. With less, the amount plays no real part."""
_MOST_MISFIT, _MOST_MISFIT_OF_AN_INSTALMENT = 1 / 8, 1 / 4
"""As shares of the misfit with shuffled amounts. An instalment's rate is seldom an input."""
_GAIN_OF_A_PERIOD = 1.4
"""How many times better a sum must fit with the loan's term, to count as an instalment."""
_LARGEST_INSTALMENT = 0.15
"""As a share of the amount. A price that goes closely with the amount is larger."""
_GAIN_OF_A_PRODUCT = 1.3
"""How many times better a product must fit than its factors do, or it only repeats one of them."""


class _Pieces(NamedTuple):
    """What a sum may be made of, with a row of values for each. The first is 1, then the amount."""

    inputs: list[tuple[str, ...]]
    real: Floats
    shuffled: Floats

    @classmethod
    def of(
        cls, make: Callable[[Floats], list[tuple[tuple[str, ...], Floats]]], sample: Sample
    ) -> "_Pieces":
        inputs, real = zip(*make(sample.amount), strict=True)
        shuffled = [values for _, values in make(sample.shuffled)]
        return cls(list(inputs), _without_gaps(np.array(real)), _without_gaps(np.array(shuffled)))

    def joined(self, others: "_Pieces") -> "_Pieces":
        real = np.vstack([self.real, others.real])
        shuffled = np.vstack([self.shuffled, others.shuffled])
        return _Pieces(self.inputs + others.inputs, real, shuffled)


class _Fit(NamedTuple):
    misfit: float
    """As a share of the misfit with shuffled amounts."""
    holds: bool = False
    inputs: tuple[str, ...] = ()


def found_by_sum(sample: Sample) -> Iterator[Relation]:
    plain = _Pieces.of(lambda amount: _plain_pieces(amount, sample), sample)
    every = plain.joined(_Pieces.of(lambda amount: _other_pieces(amount, sample), sample))

    # Among many pieces, some are nearly right and lead the search astray. So it is also made
    # with the plain ones alone.
    alone = {}
    for name in sample.measures:
        alone[name] = _best(_fitted((name,), pieces, sample) for pieces in (plain, every))
        if alone[name].holds:
            yield sample.relation(name, alone[name].inputs)
    for pair in sample.pairs:
        first, second = pair
        fits = [_fitted(pair, plain, sample, kept=factor) for factor in pair]
        fits.append(_fitted(pair, every.joined(_products(first, second, sample)), sample))
        fit = _best(fits)
        of_factors = min(alone[first].misfit, alone[second].misfit)
        if fit.holds and fit.misfit * _GAIN_OF_A_PRODUCT <= of_factors:
            yield sample.relation(first, [second, *fit.inputs])


def _best(fits: Iterable[_Fit]) -> _Fit:
    return min(fits, key=lambda fit: (not fit.holds, len(set(fit.inputs)), fit.misfit))


def _plain_pieces(amount: Floats, sample: Sample) -> list[tuple[tuple[str, ...], Floats]]:
    pieces: list[tuple[tuple[str, ...], Floats]] = [((), np.ones(len(amount))), ((), amount)]
    pieces += [((name,), sample.numbers[name]) for name in sample.measures[:_MOST_INPUTS]]
    pieces += [((name,), amount / sample.numbers[name]) for name in sample.periods[:_MOST_INPUTS]]
    return pieces


def _other_pieces(amount: Floats, sample: Sample) -> list[tuple[tuple[str, ...], Floats]]:
    pieces: list[tuple[tuple[str, ...], Floats]] = [((), 1 / amount)]
    for name, own in islice(sample.numbers.items(), _MOST_INPUTS):
        pieces += [((name,), values) for values in (amount * own, amount / own, own / amount)]
    for name, flag in islice(flags({**sample.categories, **sample.numbers}), _MOST_FLAGS):
        pieces.append(((name,), amount * flag))
    return pieces


def _products(first: str, second: str, sample: Sample) -> _Pieces:
    """The pieces that complete a quotient which was divided by a sum, such as two incomes."""
    numbers = sample.numbers
    others = [name for name in sample.measures[:_MOST_INPUTS] if name not in (first, second)]
    products = [numbers[own] * numbers[other] for own in (first, second) for other in others]
    values = _without_gaps(np.reshape(products, (len(products), len(sample.amount))))
    return _Pieces([(other,) for other in 2 * others], values, values)


def _without_gaps(values: Floats) -> Floats:
    """A sum that is known where one of its pieces is not has counted that piece as nothing."""
    return np.where(np.isfinite(values), values, 0.0)


def _fitted(
    factors: tuple[str, ...], pieces: _Pieces, sample: Sample, kept: str | None = None
) -> _Fit:
    """How well the product of one or two inputs is a sum of a few pieces.

    A piece that is made with a factor would mostly say that the product equals itself. But the
    factor `kept` may be a piece as it stands, as the value is in (value - amount) / value.
    """
    total = np.prod([sample.numbers[name] for name in factors], axis=0)
    rows = np.isfinite(total) & (total != 0)
    if rows.sum() < FEWEST_ROWS:
        return _Fit(np.inf)
    # Misfits count in proportion to their totals, or the largest loans would decide everything.
    size = np.abs(total[rows])
    weight = 1 / np.maximum(size, np.median(size))
    total, values = total[rows] * weight, pieces.real[:, rows] * weight
    shuffled = pieces.shuffled[:, rows] * weight
    has_amount = (values != shuffled).any(axis=1)
    allowed = np.array([set(names).isdisjoint(factors) for names in pieces.inputs])
    allowed |= np.array([names == (kept,) for names in pieces.inputs]) & ~has_amount
    chosen, usual = _best_sum(total, values, allowed)
    when_shuffled = _misfits(total, shuffled[chosen], usual)
    if np.median(when_shuffled) < _LEAST_SHUFFLED_MISFIT:
        return _Fit(np.inf)

    def misfit_of(some: list[int]) -> float:
        return _reach(_misfits(total, values[some], usual)) / _reach(when_shuffled)

    misfit = misfit_of(chosen)
    holds = misfit <= _MOST_MISFIT
    if not holds and misfit <= _MOST_MISFIT_OF_AN_INSTALMENT:
        periods = set(sample.periods)
        timeless = [at for at in chosen if not (has_amount[at] and periods & {*pieces.inputs[at]})]
        needs_the_term = misfit_of(timeless) >= _GAIN_OF_A_PERIOD * misfit
        share = float(np.median(size / np.abs(sample.amount[rows])))
        holds = needs_the_term or (len(factors) == 1 and share <= _LARGEST_INSTALMENT)
    if not holds:
        return _Fit(misfit)
    # Only the inputs that the sum cannot do without are named.
    for piece in reversed(chosen[2:]):
        fewer = [other for other in chosen if other != piece]
        if misfit_of(fewer) <= misfit + _MOST_MISFIT / 2:
            chosen = fewer
    inputs = tuple(name for piece in chosen for name in pieces.inputs[piece])
    return _Fit(misfit, holds=True, inputs=inputs)


def _best_sum(total: Floats, pieces: Floats, allowed: Bools) -> tuple[list[int], Bools]:
    """The pieces, and the rows that are no exceptions. Each is chosen in the light of the other."""
    chosen: list[int] = []
    usual = np.ones(len(total), bool)
    for _ in range(3):
        earlier, chosen = chosen, _chosen_pieces(total[usual], pieces[:, usual], allowed)
        if set(earlier) == set(chosen):
            break
        misfits = _misfits(total, pieces[chosen], usual)
        usual = misfits <= _reach(misfits)
    return chosen, usual


def _chosen_pieces(total: Floats, pieces: Floats, allowed: Bools) -> list[int]:
    """The constant and the amount, and then whichever pieces explain most of what is left.

    An early choice may only have been close to the right one, so each is then made again.
    """
    sizes = np.einsum("ij,ij->i", pieces, pieces)

    def with_the_best(chosen: list[int]) -> list[int]:
        basis = np.linalg.qr(pieces[chosen].T)[0]
        left = total - basis @ (total @ basis)
        unexplained = sizes - ((pieces @ basis) ** 2).sum(axis=1)
        usable = allowed & (unexplained > 1e-9 * sizes)
        gains = np.where(usable, (pieces @ left) ** 2 / unexplained, 0)
        worthwhile = gains.max() > _LEAST_GAIN * (left @ left) > 1e-12
        return [*chosen, int(gains.argmax())] if worthwhile else chosen

    chosen = [0, 1]
    for _ in range(min(_MOST_PIECES, len(total) // 10) - len(chosen)):
        more = with_the_best(chosen)
        if more == chosen:
            break
        chosen = more
    for piece in chosen[2:]:
        chosen = with_the_best([other for other in chosen if other != piece])
    return chosen


def _misfits(total: Floats, pieces: Floats, rows: Bools) -> Floats:
    """Each row's distance from the best sum of these pieces.

    The sum is fitted to `rows`, and then again to whichever rows it fits best.
    """
    scaled = pieces / np.maximum(np.linalg.norm(pieces, axis=1, keepdims=True), 1e-300)
    for _ in range(3):
        factors = np.linalg.lstsq(scaled.T[rows], total[rows], rcond=None)[0]
        misfits = np.abs(total - factors @ scaled)
        rows = misfits <= _reach(misfits)
    return np.asarray(misfits)


def _reach(misfits: Floats) -> float:
    """The distance within which most rows lie."""
    return float(np.sort(misfits)[int(_FITTED_SHARE * len(misfits))])
