"""What each bin of an input, or of the score, holds, in words."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField
from loanscore.version.baseline import BINS
from loanscore.version.yardstick import Yardstick


def input_labels(yardstick: Yardstick, name: str) -> list[str]:
    at = yardstick.inputs[name]
    field, edges = yardstick.schema.fields[at], yardstick.baseline.edges[at]
    if isinstance(field, CategoryField):
        held = (categories_in(field, edges, place) for place in range(BINS - 1))
        return [*(", ".join(map(field.code_label, codes)) for codes in held), "empty or unknown"]
    unit = " months" if isinstance(field, DateField) else ""
    return [*(label + unit for label in _spans(edges)), "empty"]


def score_labels(yardstick: Yardstick, model: str) -> list[str]:
    """The bins ascend in probability, and so descend in score."""
    edges = yardstick.baseline.score_edges(model)[0]
    points = [f"{p:.0f}" for p in yardstick.scale.points(logit(edges[np.isfinite(edges)]))]
    labels = [f"{points[0]} and over", *map("{} to {}".format, points[1:], points)]
    return labels + [f"under {points[-1]}"] * (BINS - len(labels))


def categories_in(field: CategoryField, edges: Floats, place: int) -> Sequence[int]:
    """The codes of the categories that are counted in one bin."""
    bin_of_each = np.searchsorted(edges, np.arange(field.levels))
    return [int(code) for code in np.flatnonzero(bin_of_each == place)]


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
