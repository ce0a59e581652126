"""A k-d tree, and votes among the nearest rows.

The tree is complete and implicit: node n has children 2n + 1 and 2n + 2, and `boxes[n]` holds the
lowest and the highest coordinates below it. Leaf l has its points in `points[l]`, of shape
(columns, LEAF) and padded with infinity, and how many rows and defaults lie at each in `counts[l]`.

The rule for ties: all rows at the distance of the kth nearest share the remaining votes equally.
So no answer depends on the order of the rows. Distances to boxes and to points are summed in the
same order, so rounding never prunes a tie.
"""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.scoring.vectors import LEAF, lowest_bit, measure


@kernel
def vote(X: Floats, boxes: Floats, points: Floats, counts: Floats, ks: Array) -> Floats:
    """The share of defaults among each row's k nearest, for ascending `ks`: (rows, len(ks))."""
    out = np.empty((len(X), len(ks)))
    most, inner, columns = ks[-1], len(points) - 1, X.shape[1]
    # The nearest distinct distances so far, ascending, with the rows and defaults at each.
    near, rows, defaults = np.empty(most + 1), np.empty(most + 1), np.empty(most + 1)
    stack, stack_gap = np.empty(64, np.uint64), np.empty(64)
    distances = np.empty(LEAF)
    for row in range(len(X)):
        query = X[row]
        held, total, bound = 0, 0.0, np.finfo(np.float64).max
        stack[0], stack_gap[0], top = 0, 0.0, 1
        while top:
            top -= 1
            node, gap = stack[top], stack_gap[top]
            while gap <= bound and node < inner:
                left = node + node + np.uint64(1)
                right = left + np.uint64(1)
                to_left = to_right = 0.0
                for column in range(columns):
                    x = query[column]
                    step = x - min(max(x, boxes[left, 0, column]), boxes[left, 1, column])
                    to_left += step * step
                    step = x - min(max(x, boxes[right, 0, column]), boxes[right, 1, column])
                    to_right += step * step
                swap = np.uint64(to_right < to_left)
                node, gap = left + swap, min(to_left, to_right)
                stack[top], stack_gap[top] = right - swap, max(to_left, to_right)
                top += stack_gap[top] <= bound
            if gap > bound:
                continue
            leaf = node - np.uint64(inner)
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
