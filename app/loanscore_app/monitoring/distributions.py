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
from loanscore_app.monitoring.figures import Distribution, PeriodShares
from loanscore_app.monitoring.movements import Movement, input_movement, score_movement
from loanscore_app.monitoring.windows import SCORE_ROW, Window, periods_of


def input_distribution(yardstick: Yardstick, name: str, traffic: Sequence[Window]) -> Distribution:
    if name not in yardstick.inputs:
        raise NotFound(f"Version {yardstick.version} has no input {quoted(name)}.")
    row = yardstick.inputs[name]
    return _distribution(
        labels=input_labels(yardstick, name),
        trained=yardstick.baseline.counts[row],
        periods=periods_of(traffic, yardstick.version),
        row=row,
        movement_of=partial(input_movement, yardstick, name),
    )


def score_distribution(yardstick: Yardstick, model: str, traffic: Sequence[Window]) -> Distribution:
    return _distribution(
        labels=score_labels(yardstick, model),
        trained=yardstick.score_counts[model],
        periods=periods_of(traffic, yardstick.version, model),
        row=SCORE_ROW,
        movement_of=partial(score_movement, yardstick, model),
    )


def _distribution(
    *,
    labels: list[str],
    trained: Array,
    periods: list[Window],
    row: int,
    movement_of: Callable[[Counted], Movement],
) -> Distribution:
    """Set each period's shares beside those of training. `row` is a row of the periods' bins.

    A bin that has always been empty is left out.
    """
    seen = sum(period.counted.bins[row] for period in periods)
    used_bins = np.flatnonzero(trained + seen)

    def shares_in(period: Window) -> PeriodShares:
        counted = period.counted
        shares = counted.bins[row][used_bins] / counted.decisions
        return {
            "start": iso_date(period.last),
            "decisions": counted.decisions,
            "shares": shares.tolist(),
            "movement": movement_of(counted).in_words(),
        }

    training_shares = trained[used_bins] / trained.sum()
    return {
        "bins": [labels[place] for place in used_bins],
        "training": training_shares.tolist(),
        "periods": [shares_in(period) for period in periods],
    }
