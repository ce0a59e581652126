"""Tables with one row for each group of like loans, and a column that counts the loans.

Such a table is known by its shape. Many rows have a twin that differs only in its outcome and its
count, and yet no row has one with the same outcome. Among single loans, at least half of all twins
would share their outcome.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from loanscore.arrays import Array, Floats
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import Sheet
from loanscore_training.data.recognition import recognise

_FEWEST_TWINS = 12
"""Single loans give so many twins, all of opposite outcomes, less than once in 4,000 tables."""
_ROWS_EXAMINED = 20_000
_MOST_LEVELS = (0.9, 0.3)
"""A group's number, sum or mean also tells twins apart. So the search is made without the columns
whose different values are more than each of these shares of the rows."""
_MOST_LOANS = 1_000_000
_LEAST_SPREAD = 1 / 3
"""A count varies at least this much, as a share of the candidate that varies the most."""


def count_column(sheet: Sheet, target: str, candidates: Collection[str]) -> str | None:
    """The one of `candidates` that says how many loans each row stands for, if any does."""
    examined = np.random.default_rng(0).permutation(len(sheet))[:_ROWS_EXAMINED]
    table = sheet.table.take(examined)
    codes = {name: _codes(table[name]) for name in table.column_names}
    outcome = codes.pop(target)
    possible = {}
    for name in _parting_twins(codes, outcome, candidates):
        counts = _counts(sheet, name)
        if counts is not None:
            possible[name] = counts[~np.isnan(counts)]
    return _likeliest_count(possible) if possible else None


def _likeliest_count(columns: dict[str, Floats]) -> str:
    """Choose among columns that part the same twins: a group's count, share, sums and means."""
    # Groups differ far more in their sizes than in their means.
    spreads = {name: values.std() / values.mean() for name, values in columns.items()}
    least_spread = _LEAST_SPREAD * max(spreads.values())
    sizes = [name for name in columns if spreads[name] >= least_spread]
    # A whole count is better than a share, since each group can then be turned back into loans.
    whole = [name for name in sizes if _are_whole(columns[name])]
    # A sum of money is larger than the count.
    return min(whole or sizes, key=lambda name: columns[name].sum())


def ungrouped(sheet: Sheet, target: str, weight: str) -> Sheet:
    """The table with a row for each loan, if `weight` counts the loans of groups.

    A sample's weights are left alone, since each of its rows is the evidence of one loan only.
    Beyond a million loans, a row stands for a few, and its weight says how many.
    """
    counts = _counts(sheet, weight)
    if counts is None or not _are_whole(counts) or not count_column(sheet, target, [weight]):
        return sheet
    sheet = sheet.without({Why.EMPTY_GROUP: np.flatnonzero(counts == 0)})
    counts = counts[counts > 0]

    loans_to_a_row = max(counts.sum() / _MOST_LOANS, 1)
    copies = np.ceil(counts / loans_to_a_row).astype(np.int64)
    rows = np.arange(len(sheet)).repeat(copies)
    loans = sheet.take(rows)

    weights = pa.array(counts[rows] / copies[rows])
    place = loans.table.column_names.index(weight)
    table = loans.table.set_column(place, weight, weights)
    stored = {name: cells for name, cells in loans.stored_numbers.items() if name != weight}
    return replace(loans, table=table, stored_numbers=stored)


def _codes(cells: pa.ChunkedArray) -> Array:
    """Numbers from 0 up, which are equal where the cells are."""
    codes, _ = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    return np.asarray(codes, np.uint64)


def _counts(sheet: Sheet, name: str) -> Floats | None:
    """A column's values, if they could be counts. A count need not be whole, and may be a gap."""
    (column,) = recognise(sheet, [name])
    values = column.values
    if column.field.kind == "number" and (values > 0).any() and not (values < 0).any():
        return values
    return None


def _are_whole(values: Floats) -> bool:
    """Whether every value is a whole number, which a gap is not."""
    return bool((values % 1 == 0).all())


def _parting_twins(
    codes: dict[str, Array], outcome: Array, candidates: Collection[str]
) -> list[str]:
    """The candidates without which the table has the most twins, all of opposite outcomes."""
    levels = {name: int(column.max(initial=0)) + 1 for name, column in codes.items()}
    # Hashes add up, so one column's can be taken out of the sum of all.
    hashes = {name: _hashed(codes[name], salt=place) for place, name in enumerate(codes)}
    candidates = [name for name in candidates if not _follows(codes[name], outcome)]

    for share in _MOST_LEVELS:
        keys = [name for name in codes if levels[name] <= share * len(outcome)]
        no_hash = np.zeros(len(outcome), np.uint64)
        hash_of_all_keys = sum((hashes[key] for key in keys), no_hash)
        twins = {}
        for name in candidates:
            # Every form of the count is taken out, such as the group's share of all loans.
            forms = [
                key
                for key in keys
                if levels[key] == levels[name] and _follows(codes[key], codes[name])
            ]
            hash_of_the_rest = hash_of_all_keys - sum(hashes[key] for key in forms)
            twins[name] = _opposite_twins(hash_of_the_rest, outcome)
        most = max(twins.values(), default=0)
        if most >= _FEWEST_TWINS:
            return [name for name, found in twins.items() if found == most]
    return []


def _hashed(codes: Array, *, salt: int) -> Array:
    """Hash a column's codes. Columns with different salts share no hash."""
    return np.asarray(pd.util.hash_array(codes + np.uint64(salt * _ROWS_EXAMINED)))


def _follows(codes: Array, others: Array) -> bool:
    """Whether rows that are equal in `others` are always equal in `codes`."""
    code_for_other = np.zeros(len(others), codes.dtype)
    code_for_other[others] = codes
    return bool((code_for_other[others] == codes).all())


def _opposite_twins(keys: Array, outcome: Array) -> int:
    """How many rows repeat another's key, or 0 if any repeats its outcome too."""
    twins = len(keys) - len(pd.unique(keys))
    if twins and len(pd.unique(keys + outcome)) < len(keys):
        return 0
    return twins
