"""A k-d tree, and votes among the nearest rows.

The tree is complete and implicit: node n has children 2n + 1 and 2n + 2, and `boxes[n]` holds the
lowest and the highest coordinates below it. Leaf l has its points in `points[l]`, of shape
(columns, LEAF) and padded with infinity, and how many rows and defaults lie at each in `counts[l]`.

A search goes down several levels at a time, through *fans*: see `fan_out`.

The rule for ties: all rows at the distance of the kth nearest share the remaining votes equally.
So no answer depends on the order of the rows. Distances to boxes and to points are summed in the
same order, so rounding never prunes a tie.
"""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.scoring.vectors import FAN, LEAF, lowest_bit, measure, rank_boxes, take_nearest


def fan_out(boxes: Floats) -> tuple[Floats, Array]:
    """The tree's boxes in fans, of shape (fans, columns, 2, FAN), and where each level's begin.

    Box b of a level's fan f holds fan `f * FAN + b` of the next level, or in the last that leaf.
    The first level is one fan, padded with boxes at infinity.
    """
    levels, count = list[Floats](), (len(boxes) + 1) // 2
    while count > 1 or not levels:
        level = np.full((max(count, FAN), *boxes.shape[1:]), np.inf)
        level[:count] = boxes[count - 1 : 2 * count - 1]
        levels.insert(0, level.reshape(-1, FAN, *boxes.shape[1:]).transpose(0, 3, 2, 1))
        count //= FAN
    return np.ascontiguousarray(np.concatenate(levels)), np.cumsum([0, *map(len, levels[:-1])])


@kernel
def vote(
    X: Floats, fans: Floats, starts: Array, points: Floats, counts: Floats, ks: Array
) -> Floats:
    """The share of defaults among each row's k nearest, for ascending `ks`: (rows, len(ks))."""
    out, most = np.empty((len(X), len(ks))), ks[-1]
    # The nearest distinct distances so far, ascending, with the rows and defaults at each.
    near, rows, defaults = np.empty(most + 1), np.empty(most + 1), np.empty(most + 1)
    untried, distances = np.empty((len(starts), FAN), np.uint64), np.empty(LEAF)
    for row in range(len(X)):
        query = X[row]
        held, total, bound = 0, 0.0, np.finfo(np.float64).max
        level = fan = 0
        rank_boxes(fans, 0, query, untried, 0)
        while level >= 0:
            box, gap = take_nearest(untried, level)
            if not gap <= bound:
                level, fan = level - 1, fan // FAN
                continue
            if level < len(starts) - 1:
                level, fan = level + 1, fan * FAN + box
                rank_boxes(fans, starts[level] + fan, query, untried, level)
                continue
            leaf = fan * FAN + box
            within = measure(points, leaf, query, bound, distances)
            while within:
                slot = lowest_bit(within)
                within &= within - 1
                distance = distances[slot]
                if distance > bound:
                    continue
                at = held
                while at and near[at - 1] > distance:
                    at -= 1
                if at and near[at - 1] == distance:
                    at -= 1
                else:
                    for move in range(held, at, -1):
                        near[move], rows[move] = near[move - 1], rows[move - 1]
                        defaults[move] = defaults[move - 1]
                    near[at], rows[at], defaults[at] = distance, 0.0, 0.0
                    held += 1
                rows[at] += counts[leaf, slot, 0]
                defaults[at] += counts[leaf, slot, 1]
                total += counts[leaf, slot, 0]
                while total - rows[held - 1] >= most:
                    held -= 1
                    total -= rows[held]
                if total >= most:
                    bound = near[held - 1]
        at, seen, votes = 0, 0.0, 0.0
        for which, k in enumerate(ks):
            while at < held - 1 and seen + rows[at] < k:
                seen, votes, at = seen + rows[at], votes + defaults[at], at + 1
            out[row, which] = (votes + defaults[at] * (k - seen) / rows[at]) / k
    return out
