"""What each bin of an input, or of the score, holds, in words."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import logit

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField, DateField
from loanscore.version.baseline import BINS
from loanscore.version.yardstick import Yardstick

_BINS_OF_VALUES = BINS - 1
_LEAST_WITHOUT_DECIMALS = 1000


def input_labels(yardstick: Yardstick, name: str) -> list[str]:
    """A label for each bin of an input. The last is that of the gaps."""
    column = yardstick.inputs[name]
    field = yardstick.schema.fields[column]
    edges = yardstick.baseline.edges[column]
    if isinstance(field, CategoryField):
        labels = []
        for place in range(_BINS_OF_VALUES):
            categories = [field.code_label(code) for code in categories_in(field, edges, place)]
            labels.append(", ".join(categories))
        return [*labels, "empty or unknown"]
    unit = " months" if isinstance(field, DateField) else ""
    labels = [span + unit for span in _spans(edges)]
    return [*labels, "empty"]


def score_labels(yardstick: Yardstick, model: str) -> list[str]:
    """A label for each bin of the score. Bins ascend in probability, and so descend in score."""
    (padded_edges,) = yardstick.baseline.score_edges(model)
    probabilities = padded_edges[np.isfinite(padded_edges)]
    scores = [f"{points:.0f}" for points in yardstick.scale.points(logit(probabilities))]
    labels = [f"{scores[0]} and over"]
    labels += [f"{lower} to {higher}" for higher, lower in pairwise(scores)]
    remaining_bins = BINS - len(labels)
    return labels + [f"under {scores[-1]}"] * remaining_bins


def categories_in(field: CategoryField, edges: Floats, place: int) -> Sequence[int]:
    """The codes of the categories that are counted in one bin."""
    bin_of_code = np.searchsorted(edges, np.arange(field.levels))
    return [int(code) for code in np.flatnonzero(bin_of_code == place)]


def _spans(edges: Floats) -> list[str]:
    """Words for the values up to each edge, and then for those above the last edge.

    A frequent value has a bin to itself, between its own edge and an edge just below it.
    """
    spans = []
    start = ""
    for place, edge in enumerate(edges):
        if np.isinf(edge):
            spans.append(start or "any value")
            continue
        is_frequent_value = place > 0 and _is_just_below(edges[place - 1], edge)
        next_is_frequent = place + 1 < len(edges) and _is_just_below(edge, edges[place + 1])
        if is_frequent_value:
            spans.append(_figure(edge))
        else:
            if next_is_frequent:
                end = f"under {_figure(edges[place + 1])}"
            else:
                end = f"up to {_figure(edge)}"
            spans.append(f"{start}, {end}" if start else end)
        start = f"over {_figure(edge)}"
    return [*spans, start]


def _is_just_below(lower: float, upper: float) -> bool:
    return bool(lower == np.nextafter(upper, -np.inf))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= _LEAST_WITHOUT_DECIMALS else f"{value:.4g}"
