"""One input's values, or the scores, as training saw them and as each period did."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import NotFound, quoted
from loanscore.values.dates import iso_date
from loanscore.version.yardstick import Yardstick
from loanscore_app.log.tallies import Counted
from loanscore_app.monitoring.bin_labels import input_labels, score_labels
from loanscore_app.monitoring.figures import Distribution
from loanscore_app.monitoring.movements import Movement, input_movement, score_movement
from loanscore_app.monitoring.windows import Window, periods_of


def input_distribution(yardstick: Yardstick, name: str, traffic: Sequence[Window]) -> Distribution:
    if name not in yardstick.inputs:
        raise NotFound(f"Version {yardstick.version} has no input {quoted(name)}.")
    at = yardstick.inputs[name]
    return _compared(
        labels=input_labels(yardstick, name),
        trained=yardstick.baseline.counts[at],
        periods=periods_of(traffic, yardstick.version),
        at=at,
        movement=partial(input_movement, yardstick, name),
    )


def score_distribution(yardstick: Yardstick, model: str, traffic: Sequence[Window]) -> Distribution:
    return _compared(
        labels=score_labels(yardstick, model),
        trained=yardstick.score_counts[model],
        periods=periods_of(traffic, yardstick.version, model),
        at=-1,
        movement=partial(score_movement, yardstick, model),
    )


def _compared(
    *,
    labels: list[str],
    trained: Array,
    periods: list[Window],
    at: int,
    movement: Callable[[Counted], Movement],
) -> Distribution:
    used = np.flatnonzero(trained + sum(period.counted.bins[at] for period in periods))
    return {
        "bins": [labels[place] for place in used],
        "training": (trained[used] / trained.sum()).tolist(),
        "periods": [
            {
                "start": iso_date(period.last),
                "decisions": period.counted.decisions,
                "shares": (period.counted.bins[at][used] / period.counted.decisions).tolist(),
                "movement": movement(period.counted).in_words(),
            }
            for period in periods
        ],
    }
