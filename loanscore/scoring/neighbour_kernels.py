"""Search a k-d tree for the nearest rows, and count their votes.

The tree holds *points*, which are the distinct training rows. It is complete, so it needs no
pointers: node n has the children 2n + 1 and 2n + 2. It is stored in three arrays:

- `boxes`, of shape (nodes, 2, columns), has the LOW and the HIGH corner of the box around each
  node's points.
- `points`, of shape (leaves, columns, LEAF), has each leaf's points. Unused slots hold infinity.
- `counts`, of shape (leaves, LEAF, 2), has the number of ROWS and of DEFAULTS at each point.

A search measures FAN boxes at once, and so goes down several levels of the tree in one step.
`fan_out` regroups the boxes for that. Every distance here is a squared distance.

All rows at the distance of the kth nearest share the remaining votes equally, so no answer depends
on the order of the rows. Distances to boxes and to points are summed in the same order, so
rounding never makes the search skip a tied row.
"""

import numpy as np

from loanscore.arrays import Array, Floats, kernel
from loanscore.scoring.vectors import FAN, LEAF, lowest_bit, measure, rank_boxes, take_nearest

LOW = 0
HIGH = 1
ROWS = 0
DEFAULTS = 1

_RING = np.dtype([("distance", np.float64), ("rows", np.float64), ("defaults", np.float64)])
"""A *ring* is all the training rows that lie at one distance from the query."""
_FARTHEST = np.finfo(np.float64).max
"""Every real point is within this distance, and the padding at infinity is not."""


def fan_out(boxes: Floats) -> tuple[Floats, Array]:
    """Regroup the tree's boxes into levels of *fans*, each of FAN boxes.

    Returns the fans, of shape (fans, columns, 2, FAN), and the place of each level's first fan.

    Box b of a level's fan f encloses fan `f * FAN + b` of the next level. In the last level, it
    encloses the leaf of that number. The first level is one fan, padded with boxes at infinity.
    """
    leaf_count = (len(boxes) + 1) // 2
    box_counts = [leaf_count]
    while box_counts[0] > FAN:
        box_counts.insert(0, box_counts[0] // FAN)

    _, corners, columns = boxes.shape
    levels = []
    for count in box_counts:
        # The level of the tree that has `count` nodes begins at node `count - 1`.
        first_node = count - 1
        padded = np.full((max(count, FAN), corners, columns), np.inf)
        padded[:count] = boxes[first_node : first_node + count]
        in_fans = padded.reshape(-1, FAN, corners, columns)
        levels.append(in_fans.swapaxes(1, 3))

    first_fans = np.cumsum([0, *map(len, levels[:-1])])
    return np.ascontiguousarray(np.concatenate(levels)), first_fans


@kernel
def vote(
    X: Floats, fans: Floats, first_fans: Array, points: Floats, counts: Floats, ks: Array
) -> Floats:
    """Work out the share of defaults among each row's k nearest, for each of the ascending `ks`.

    `X` has the shape (rows, columns), and the result has the shape (rows, len(ks)).
    """
    shares = np.empty((len(X), len(ks)))
    largest_k = ks[-1]
    # Every search uses the same working space. There is one ring to spare, since a new ring is
    # inserted before the outermost is dropped.
    rings = np.empty(largest_k + 1, _RING)
    untried_boxes = np.empty((len(first_fans), FAN), np.uint64)
    distances = np.empty(LEAF)
    for row in range(len(X)):
        ring_count = _find_rings(
            X[row], largest_k, fans, first_fans, points, counts, rings, untried_boxes, distances
        )
        _count_votes(rings, ring_count, ks, shares[row])
    return shares


@kernel
def _find_rings(
    query: Floats,
    k: int,
    fans: Floats,
    first_fans: Array,
    points: Floats,
    counts: Floats,
    rings: Array,
    untried_boxes: Array,
    distances: Floats,
) -> int:
    """Put the fewest rings that hold the k nearest rows in `rings`, and return their number.

    The rings are in order, the nearest first. The search is depth first, and tries the nearest box
    first. The last two arrays are working space: `untried_boxes`, of shape (levels, FAN), for the
    fan that is open at each level, and `distances`, of shape (LEAF,), for a leaf's points.
    """
    ring_count = 0
    rows_held = 0.0
    # Nothing that is farther than this can be among the k nearest.
    reach = _FARTHEST

    last_level = len(first_fans) - 1
    level = 0
    fan = 0
    rank_boxes(fans, fan, query, untried_boxes, level)
    while level >= 0:
        box, distance_to_box = take_nearest(untried_boxes, level)
        # A fan that has no box left gives NaN, which fails this test too.
        is_within_reach = distance_to_box <= reach
        if not is_within_reach:
            level -= 1
            fan //= FAN
            continue
        if level < last_level:
            level += 1
            fan = fan * FAN + box
            rank_boxes(fans, first_fans[level] + fan, query, untried_boxes, level)
            continue

        leaf = fan * FAN + box
        near_slots = measure(points, leaf, query, reach, distances)
        while near_slots:
            slot = lowest_bit(near_slots)
            # This clears the lowest bit.
            near_slots &= near_slots - 1
            # An earlier point of this leaf may have shortened the reach.
            if distances[slot] > reach:
                continue

            ring, ring_count = _ring_at(distances[slot], rings, ring_count)
            rings[ring].rows += counts[leaf, slot, ROWS]
            rings[ring].defaults += counts[leaf, slot, DEFAULTS]
            rows_held += counts[leaf, slot, ROWS]

            # The outermost ring is dropped once the others hold k rows without it.
            while rows_held - rings[ring_count - 1].rows >= k:
                ring_count -= 1
                rows_held -= rings[ring_count].rows
            if rows_held >= k:
                reach = rings[ring_count - 1].distance
    return ring_count


@kernel
def _ring_at(distance: float, rings: Array, ring_count: int) -> tuple[int, int]:
    """Find the ring at this distance, or insert an empty one in its place in the order.

    Returns the ring's place, and the new number of rings.
    """
    place = ring_count
    while place > 0 and rings[place - 1].distance > distance:
        place -= 1
    if place > 0 and rings[place - 1].distance == distance:
        return place - 1, ring_count

    for later in range(ring_count, place, -1):
        rings[later] = rings[later - 1]
    rings[place].distance = distance
    rings[place].rows = 0.0
    rings[place].defaults = 0.0
    return place, ring_count + 1


@kernel
def _count_votes(rings: Array, ring_count: int, ks: Array, shares: Floats) -> None:
    """Put the share of defaults for each of the ascending `ks` in `shares`, of the same shape."""
    # The kth nearest row lies in the ring at `edge`. Each row inside that ring has a whole vote.
    edge = 0
    rows_inside = 0.0
    defaults_inside = 0.0
    for place, k in enumerate(ks):
        while edge < ring_count - 1 and rows_inside + rings[edge].rows < k:
            rows_inside += rings[edge].rows
            defaults_inside += rings[edge].defaults
            edge += 1
        votes_left = k - rows_inside
        defaults_at_edge = rings[edge].defaults * votes_left / rings[edge].rows
        shares[place] = (defaults_inside + defaults_at_edge) / k
