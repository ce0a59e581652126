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
_MOST_CHANCE_TWINS = 0.2
"""If a row is expected to have more twins than this by chance, a twin proves nothing."""
_FEWEST_IN_A_SEGMENT = 10
_SEGMENT_OVER_THE_MEDIAN = 5


def fingerprints(columns: Sequence[Floats]) -> Array | None:
    """A number for each row, which is equal for rows that repeat each other.

    Many rows that are alike, such as borrowers with no bureau file, are a segment and no repeats,
    and get NaN. The result is None if any two rows may well coincide.
    """
    if _twins_by_chance(columns) > _MOST_CHANCE_TWINS:
        return None
    # Adding 0.0 turns -0.0 into 0.0, which has another hash.
    frame = pd.DataFrame({place: values + 0.0 for place, values in enumerate(columns)})
    kind_of_row, _ = pd.factorize(pd.util.hash_pandas_object(frame, index=False))
    sizes = np.bincount(kind_of_row)
    segment_size = max(_FEWEST_IN_A_SEGMENT, _SEGMENT_OVER_THE_MEDIAN * np.median(sizes))
    return np.where(sizes[kind_of_row] >= segment_size, np.nan, kind_of_row)


def _twins_by_chance(columns: Sequence[Floats]) -> float:
    """How many other rows a row would equal, if the columns were independent."""
    rows = len(columns[0])
    twins = float(rows)
    for values in columns:
        _, counts = np.unique(values, return_counts=True)
        chance_of_agreeing = ((counts / rows) ** 2).sum() - 1 / rows
        twins *= float(chance_of_agreeing)
    return twins


def related(rows: int, keys: Sequence[Array | None]) -> Array:
    """A group number for each row, shared by rows that have any key in common."""
    # Each row is linked to itself, and to the first row that has the same key.
    starts = [np.arange(rows)]
    ends = [np.arange(rows)]
    for key in keys:
        if key is None:
            continue
        codes, _ = pd.factorize(key)
        with_a_key = np.flatnonzero(codes >= 0)
        _, first_places = np.unique(codes[with_a_key], return_index=True)
        first_with_code = with_a_key[first_places]
        starts.append(with_a_key)
        ends.append(first_with_code[codes[with_a_key]])
    start = np.concatenate(starts)
    end = np.concatenate(ends)
    graph = coo_array((np.ones(len(start)), (start, end)), shape=(rows, rows))
    _, groups = connected_components(graph, directed=False)
    return np.asarray(groups)


def shuffled_places(y: Array, groups: Array, seed: int) -> Floats:
    """Each row's place from 0 to 1 in a shuffle of the groups, evenly spread for each outcome.

    Any range of places is therefore a stratified sample that splits no group.
    """
    _, group_of_row = np.unique(groups, return_inverse=True)
    sizes = np.bincount(group_of_row)
    has_a_default = np.bincount(group_of_row, weights=y) > 0
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    places = np.empty(len(sizes))
    for in_stratum in (has_a_default, ~has_a_default):
        stratum = shuffled[in_stratum[shuffled]]
        middles = sizes[stratum].cumsum() - sizes[stratum] / 2
        places[stratum] = middles / sizes[stratum].sum()
    return places[group_of_row]


def assign_folds(y: Array, groups: Array, seed: int, folds: int = FOLDS) -> Array:
    """Each row's fold. The folds are stratified, and split no group."""
    return (shuffled_places(y, groups, seed) * folds).astype(np.int64)


def last_mature_day(days: Floats, still_open: Bools, most_open: float) -> float:
    """The last day of whose loans a share below `most_open` is still open.

    It is infinity if that holds for every day, or for none.
    """
    is_dated = ~np.isnan(days)
    days = days[is_dated]
    still_open = still_open[is_dated]
    if not still_open.any():
        return np.inf
    open_share = IsotonicRegression().fit_transform(days, still_open.astype(float))
    is_mature = open_share < most_open
    if is_mature.all() or not is_mature.any():
        return np.inf
    return float(days[is_mature].max())


def latest(days: Floats) -> Bools:
    """The rows from the day that comes closest to leaving a fifth of them on or after it."""
    levels, counts = np.unique(days[~np.isnan(days)], return_counts=True)
    share_from = counts[::-1].cumsum()[::-1] / len(days)
    # The first day is no candidate, since it would leave nothing to train on.
    best = 1 + np.abs(share_from[1:] - TEST_SHARE).argmin()
    return np.asarray(days >= levels[best])
