"""Divide rows so that related ones stay on one side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.isotonic import IsotonicRegression

from loanscore.arrays import Array, Bools, Floats

TEST_SHARE = 0.2
FOLDS = 5


def fingerprints(columns: Sequence[Floats]) -> Array | None:
    """Equal for rows that repeat, or else NaN. None if any two rows may well coincide."""
    chance = float(len(columns[0]))
    for values in columns:
        counts = np.unique(values, return_counts=True)[1]
        chance *= float(((counts / len(values)) ** 2).sum() - 1 / len(values))
    if chance > 0.2:
        return None
    frame = pd.DataFrame({at: values + 0.0 for at, values in enumerate(columns)})
    kinds = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    sizes = np.bincount(kinds)
    # Many rows that are alike, such as borrowers with no bureau file, are a segment.
    return np.where(sizes[kinds] >= max(10, 5 * np.median(sizes)), np.nan, kinds)


def related(rows: int, keys: Sequence[Array | None]) -> Array:
    """A group number for each row, shared by rows that have any key in common."""
    starts, ends = [np.arange(rows)], [np.arange(rows)]
    for key in keys:
        if key is not None:
            codes = pd.factorize(key)[0]
            known = np.flatnonzero(codes >= 0)
            first = known[np.unique(codes[known], return_index=True)[1]]
            starts.append(known)
            ends.append(first[codes[known]])
    links = np.concatenate(starts), np.concatenate(ends)
    graph = coo_array((np.ones(len(links[0])), links), shape=(rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1])


def shuffled_places(y: Array, groups: Array, seed: int) -> Floats:
    """Each row's place from 0 to 1 in a shuffle of the groups, evenly spread for each outcome.

    Any range of places is therefore a stratified sample that splits no group.
    """
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups)
    defaulted = np.bincount(groups, weights=y) > 0
    order = np.random.default_rng(seed).permutation(len(sizes))
    places = np.empty(len(sizes))
    for stratum in (order[defaulted[order]], order[~defaulted[order]]):
        places[stratum] = (sizes[stratum].cumsum() - sizes[stratum] / 2) / sizes[stratum].sum()
    return places[groups]


def assign_folds(y: Array, groups: Array, seed: int, folds: int = FOLDS) -> Array:
    return (shuffled_places(y, groups, seed) * folds).astype(np.int64)


def last_mature_day(days: Floats, still_open: Bools, most_open: float = 0.5) -> float:
    """The last day by which most loans have run their course, or infinity if that is every day."""
    known = ~np.isnan(days)
    if not still_open[known].any():
        return np.inf
    trend = IsotonicRegression().fit_transform(days[known], still_open[known].astype(float))
    mature = days[known][trend < most_open]
    return float(mature.max()) if len(mature) and trend.max() >= most_open else np.inf


def latest(days: Floats) -> Bools:
    """The rows from the day that comes closest to leaving a fifth of them on or after it."""
    levels, counts = np.unique(days[~np.isnan(days)], return_counts=True)
    later = counts[::-1].cumsum()[::-1][1:] / len(days)
    return np.asarray(days >= levels[1 + np.abs(later - TEST_SHARE).argmin()])
