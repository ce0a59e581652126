"""Which amounts a search for an offer tries. An amount is counted in steps up from the least.

Each function gives a row of ascending steps for each search, with NaN in the places that it does
not need.
"""

import numpy as np

from loanscore.arrays import Floats, kernel

FIRST_TRIES = 64
MOST_TRIES = 512
"""For a model whose risk may fall as the amount rises. It is enough to try every usual step."""
_LAST_EXACT_STEP = 2.0**52
"""Past this, a float cannot count single steps, and closing in would never end."""


@kernel
def first_steps(last_step: Floats, step_at_limit: Floats, tries: int) -> Floats:
    """Steps from 0 to `last_step`, spread evenly if there are too many to try them all.

    The limit is the likeliest offer, so it is tried too.
    """
    steps = np.full((len(last_step), tries + 1), np.nan)
    for search in range(len(last_step)):
        last, at_limit = last_step[search], step_at_limit[search]
        count = int(min(last + 1, tries))
        used, previous = 0, -1.0
        for place in range(count):
            step = np.rint(place * last / max(count - 1, 1))
            if previous < at_limit < step:
                steps[search, used] = at_limit
                used += 1
            steps[search, used] = step
            used, previous = used + 1, step
    return steps


@kernel
def steps_between(passed: Floats, failed: Floats) -> Floats:
    """Steps above one that passed, and below the next that failed. None if none has passed."""
    steps = np.full((len(passed), FIRST_TRIES), np.nan)
    for search in range(len(passed)):
        distance = failed[search] - passed[search]
        if not distance > 1 or failed[search] > _LAST_EXACT_STEP:
            continue
        count = int(min(distance - 1, FIRST_TRIES))
        for place in range(count):
            steps[search, place] = passed[search] + np.rint((place + 1) * distance / (count + 1))
    return steps
