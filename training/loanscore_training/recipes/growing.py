"""A random forest's predictions for held-out rows, without keeping the forest.

The search fits thousands of trees only to ask them once. scikit-learn sorts a node's rows afresh
for every cut that it tries; here each column is sorted once, and stays sorted as nodes are split.
The random draws, the arithmetic and the rules for ties are those of `RandomForestClassifier`, so
the search scores the very trees that the final fit will grow. A test holds the two equal.
"""

from collections.abc import Iterator

import numpy as np

from loanscore.arrays import Array, Floats, kernel

MOST_DRAWS = 250_000
"""In one tree's bootstrap sample. Unpruned trees on millions of rows would not fit in a version."""
_SEEDS = np.iinfo(np.int32).max
_SAME = np.float32(1e-7)
"""Values this close are never cut apart."""


def each_tree(
    X: Floats, y: Array, held: Floats, *, depth: int | None, trees: int, seed: int
) -> Iterator[Floats]:
    """Each tree's share of defaults for the rows of `held`. Neither array may have gaps."""
    columns, asked = (np.ascontiguousarray(part.T, np.float32) for part in (X, held))
    order, rows = columns.argsort(axis=1).astype(np.uint32), len(X)
    draws = min(rows, MOST_DRAWS)
    random = np.random.RandomState(seed)
    for own in random.randint(_SEEDS, size=trees).tolist():
        random.seed(own)
        weights = np.bincount(random.randint(0, rows, draws, dtype=np.int32), minlength=rows)
        random.seed(own)
        tallies = np.column_stack([weights, weights * y]).astype(np.float32)
        yield _grow(
            columns, order, tallies, asked, depth or rows, int(random.randint(0, _SEEDS)) or 1
        )


@kernel
def _grow(
    columns: Array, order: Array, tallies: Array, asked: Array, depth: int, state: int
) -> Floats:
    """`tallies[row]` is its weight in the bootstrap sample, and that again if it defaulted.

    A node is a range of `ranked[c]`, its rows in the order of column c, and a range of `waiting`,
    the held-out rows that reach it. `turn[:flat]` are the columns known to be constant in it.
    """
    width, out = len(columns), np.empty(asked.shape[1])
    ranked, size = np.empty((width, order.shape[1] + 1), np.uint32), 0
    for column in range(width):
        size = 0
        for row in order[column]:
            ranked[column, size] = row
            size += tallies[row, 0] > 0
    waiting = np.arange(asked.shape[1]).astype(np.uint32)
    spare, leftward = (
        np.empty(size + len(waiting), np.uint32),
        np.zeros(order.shape[1] + len(waiting), np.uint8),
    )
    turn, flat_ones, wanted = np.arange(width), np.arange(width), max(1, int(np.sqrt(width)))
    nodes = [(0, size, 0, len(waiting), 0, 0)]
    while nodes:
        start, end, first, last, level, flat = nodes.pop()
        loans = defaults = 0.0
        for at in range(start, end):
            loans += tallies[ranked[0, at], 0]
            defaults += tallies[ranked[0, at], 1]
        best, chosen, place = -np.inf, -1, 0
        untried, drawn, found, tried = width, 0, 0, 0
        splittable = level < depth and 0 < defaults < loans
        while splittable and untried > flat + found and (tried < wanted or tried <= found + drawn):
            tried += 1
            state ^= (state << 13) & 0xFFFFFFFF
            state ^= state >> 17
            state ^= (state << 5) & 0xFFFFFFFF
            pick = drawn + (state & 0x7FFFFFFF) % (untried - found - drawn)
            if pick < flat:
                turn[drawn], turn[pick] = turn[pick], turn[drawn]
                drawn += 1
                continue
            pick += found
            column = turn[pick]
            if (
                columns[column, ranked[column, end - 1]]
                <= columns[column, ranked[column, start]] + _SAME
            ):
                turn[pick], turn[flat + found] = turn[flat + found], column
                found += 1
                continue
            untried -= 1
            turn[pick], turn[untried] = turn[untried], column
            merit, cut = _best_cut(
                columns[column], ranked[column, start:end], tallies, loans, defaults
            )
            if merit > best:
                best, chosen, place = merit, column, start + cut
        for at in range(flat):
            turn[at] = flat_ones[at]
        for at in range(flat, flat + found):
            flat_ones[at] = turn[at]
        if chosen < 0:
            for at in range(first, last):
                out[waiting[at]] = defaults / loans
            continue
        below, above = (
            columns[chosen, ranked[chosen, place - 1]],
            columns[chosen, ranked[chosen, place]],
        )
        for at in range(first, last):
            leftward[waiting[at]] = (
                asked[chosen, waiting[at]] <= np.float64(below) / 2 + np.float64(above) / 2
            )
        middle = _part(waiting, first, last, leftward, spare)
        for at in range(start, end):
            leftward[ranked[chosen, at]] = at < place
        for column in range(width):
            if column != chosen:
                _part(ranked[column], start, end, leftward, spare)
        nodes.append((place, end, middle, last, level + 1, flat + found))
        nodes.append((start, place, first, middle, level + 1, flat + found))
    return out


@kernel
def _best_cut(
    values: Array, rows: Array, tallies: Array, loans: float, defaults: float
) -> tuple[float, int]:
    """The least weighted Gini impurity, negated, and how many of the sorted rows go left for it."""
    best, place, left, bad = -np.inf, 0, 0.0, 0.0
    for at in range(1, len(rows)):
        before = rows[at - 1]
        left += tallies[before, 0]
        bad += tallies[before, 1]
        if values[rows[at]] > values[before] + _SAME:
            right, rest = loans - left, defaults - bad
            to_left = 1 - ((left - bad) ** 2 + bad**2) / (left * left)
            to_right = 1 - ((right - rest) ** 2 + rest**2) / (right * right)
            merit = -right * to_right - left * to_left
            if merit > best:
                best, place = merit, at
    return best, place


@kernel
def _part(rows: Array, start: int, end: int, leftward: Array, spare: Array) -> int:
    """Move the rows that go left to the front, in order on both sides, without a branch."""
    kept, moved = np.uint64(start), np.uint64(0)
    for at in range(start, end):
        row = rows[np.uint64(at)]
        rows[kept] = spare[moved] = row
        kept += np.uint64(leftward[row])
        moved += np.uint64(1 - leftward[row])
    for at in range(int(moved)):
        rows[kept + np.uint64(at)] = spare[at]
    return int(np.int64(kept))
