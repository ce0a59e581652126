"""Fit a total with a weighted sum of a few pieces, though some rows may be exceptions.

`pieces` always has a row of values for each piece. Its first two are the constant and the amount.
"""

import numpy as np

from loanscore.arrays import Bools, Floats

ALWAYS_CHOSEN = 2
"""The constant and the amount are in every sum."""
_MOST_PIECES = 8
_ROWS_FOR_EACH_PIECE = 10
_LEAST_GAIN = 0.05
"""A further piece must explain this share of what the others leave unexplained."""
_FITTED_SHARE = 0.8
"""A sum need fit only this share of the rows. The others may be exceptions, or mistakes."""
_ROUNDS = 3
_NEGLIGIBLE = 1e-12
_LEAST_NEW_SHARE = 1e-9
"""A piece with less of itself left, once the chosen ones are taken out of it, only repeats them."""


def best_sum(total: Floats, pieces: Floats, allowed: Bools) -> tuple[list[int], Bools]:
    """Choose among the allowed pieces, and find the rows that are no exceptions to their sum.

    Each of the two depends on the other, so they are found by turns.
    """
    chosen: list[int] = []
    regular_rows = np.ones(len(total), bool)
    for _ in range(_ROUNDS):
        chosen_before = chosen
        chosen = _chosen_pieces(total[regular_rows], pieces[:, regular_rows], allowed)
        if set(chosen) == set(chosen_before):
            break
        distances = misfits(total, pieces[chosen], regular_rows)
        regular_rows = distances <= bound_of_most(distances)
    return chosen, regular_rows


def _chosen_pieces(total: Floats, pieces: Floats, allowed: Bools) -> list[int]:
    """Add, one at a time, whichever piece explains most of what is left."""
    squared_lengths = np.einsum("ij,ij->i", pieces, pieces)

    def with_one_more(chosen: list[int]) -> list[int]:
        basis, _ = np.linalg.qr(pieces[chosen].T)
        residual = total - basis @ (total @ basis)
        # This much of each piece is new: no sum of the chosen ones could stand in for it.
        new_parts = squared_lengths - ((pieces @ basis) ** 2).sum(axis=1)
        usable = allowed & (new_parts > _LEAST_NEW_SHARE * squared_lengths)
        gains = np.where(usable, (pieces @ residual) ** 2 / new_parts, 0)
        least_gain = _LEAST_GAIN * (residual @ residual)
        is_exact_already = least_gain <= _NEGLIGIBLE
        if gains.max() > least_gain and not is_exact_already:
            return [*chosen, int(gains.argmax())]
        return chosen

    chosen = list(range(ALWAYS_CHOSEN))
    most_pieces = min(_MOST_PIECES, len(total) // _ROWS_FOR_EACH_PIECE)
    for _ in range(most_pieces - ALWAYS_CHOSEN):
        longer = with_one_more(chosen)
        if longer == chosen:
            break
        chosen = longer
    # An early choice may only have been close to the right one, so each is made again.
    for piece in chosen[ALWAYS_CHOSEN:]:
        chosen = with_one_more([other for other in chosen if other != piece])
    return chosen


def misfits(total: Floats, pieces: Floats, rows: Bools) -> Floats:
    """Each row's distance from the best weighted sum of these pieces.

    The weights are fitted to `rows`, and then again to whichever rows they fit best.
    """
    lengths = np.linalg.norm(pieces, axis=1, keepdims=True)
    scaled = pieces / np.maximum(lengths, 1e-300)
    for _ in range(_ROUNDS):
        weights = np.linalg.lstsq(scaled.T[rows], total[rows], rcond=None)[0]
        distances = np.abs(total - weights @ scaled)
        rows = distances <= bound_of_most(distances)
    return np.asarray(distances)


def bound_of_most(distances: Floats) -> float:
    """The distance within which the rows that a sum must fit all lie."""
    return float(np.sort(distances)[int(_FITTED_SHARE * len(distances))])
