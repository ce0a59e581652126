"""One input's values, or the scores, as training saw them and as each period did."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from loanscore.arrays import Array, Floats
from loanscore.deciding.decider import Decider
from loanscore.errors import NotFound, quoted
from loanscore.registry.baseline import BINS
from loanscore.registry.version import Version
from loanscore.schema.dates import iso_date
from loanscore.schema.fields import CategoryField, DateField
from loanscore_app.monitoring.drift import Period, tested_scores
from loanscore_app.monitoring.figures import Distribution
from loanscore_app.monitoring.movements import (
    Movement,
    categories_in,
    input_movement,
    score_movement,
)


def input_distribution(version: Version, name: str, periods: list[Period]) -> Distribution:
    if name not in version.schema.names or name == version.schema.loan_date:
        raise NotFound(f"Version {version.name} has no input {quoted(name)}.")
    at = version.schema.names.index(name)
    field, edges = version.schema.fields[at], version.baseline.edges[at]
    if isinstance(field, CategoryField):
        labels = [*(categories_in(field, edges, n) for n in range(BINS - 1)), "empty or unknown"]
    else:
        unit = " months" if isinstance(field, DateField) else ""
        labels = [*(label + unit for label in _spans(edges)), "empty"]
    trained = version.baseline.counts[at]
    return _compared(labels, trained, periods, at, lambda *seen: input_movement(version, at, *seen))


def score_distribution(live: Decider, periods: list[Period]) -> Distribution:
    edges = live.version.baseline.score_edges(live.name)[0]
    points = [f"{p:.0f}" for p in live.version.scale.points(logit(edges[np.isfinite(edges)]))]
    # The bins ascend in probability, and so descend in score.
    labels = [f"{points[0]} and over", *map("{} to {}".format, points[1:], points)]
    labels += [f"under {points[-1]}"] * (BINS - len(labels))
    tested, at = tested_scores(live), len(live.version.schema.names)
    return _compared(labels, tested, periods, at, lambda *seen: score_movement(live, tested, *seen))


def _spans(edges: Floats) -> list[str]:
    """A frequent value has a bin to itself, between its own edge and one just below it."""
    labels, low = [], ""
    for at, edge in enumerate(edges):
        if np.isinf(edge):
            labels.append(low or "any value")
        elif at and edges[at - 1] == np.nextafter(edge, -np.inf):
            labels.append(_figure(edge))
        elif at + 1 < len(edges) and edge == np.nextafter(edges[at + 1], -np.inf):
            labels.append(f"{low}, under {_figure(edges[at + 1])}".removeprefix(", "))
        else:
            labels.append(f"{low}, up to {_figure(edge)}".removeprefix(", "))
        low = low if np.isinf(edge) else f"over {_figure(edge)}"
    return [*labels, low]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _compared(
    labels: list[str],
    trained: Array,
    periods: list[Period],
    at: int,
    movement: Callable[[Array, Floats], Movement],
) -> Distribution:
    used = np.flatnonzero(trained + sum(period.bins[at] for period in periods))
    return {
        "bins": [labels[place] for place in used],
        "training": (trained[used] / trained.sum()).tolist(),
        "periods": [
            {
                "start": iso_date(period.start),
                "decisions": period.decided.total(),
                "shares": (period.bins[at][used] / period.bins[at].sum()).tolist(),
                "movement": movement(period.bins[at], period.sums[at]).in_words(),
            }
            for period in periods
        ],
    }
