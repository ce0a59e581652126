"""Charts as inline SVG. They hold no user's text: names go in captions, where HTML escapes them."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from loanscore.arrays import Array, Floats

INK = "#1f4e8c"
COLOURS = {
    "knn": "#c98a00",
    "wfvann": "#8c6d46",
    "forest": "#2e8b57",
    "hybrid": "#b5559a",
    "boosted": "#d1542c",
    "scorecard": "#4aa3c7",
    "blend": INK,
}
_LABEL_COLOUR = "#444"
_FRAME_COLOUR = "#bbb"
_GRID_COLOUR = "#eee"
_DIAGONAL_COLOUR = "#aaa"
_CUTOFF_COLOUR = "#b3261e"

_MOST_POINTS = 150
_MOST_POINTS_WITH_MARKERS = 11
_LEAST_TO_ABBREVIATE = 10_000

# Sizes are in inches.
_WIDTH = 3.1
_HEIGHT_OF_MODEL_CURVES = 2.9
_HEIGHT_OF_CUTOFF_CHART = 2.5
_HEIGHT_OF_RESPONSE = 2.1
_LEFT_MARGIN = 0.62
_BOTTOM_MARGIN = 0.48
_RIGHT_MARGIN = 0.2
_TOP_MARGIN = 0.1


class ModelCharts(NamedTuple):
    roc: Markup
    precision: Markup
    calibration: Markup


class _Axis(NamedTuple):
    label: str
    is_share: bool = True


def model_curves(
    y: Array, risks: Mapping[str, Floats], champion: str, weight: Floats
) -> ModelCharts:
    """Draw every model's ROC, its precision against its recall, and its calibration by tenths."""
    height = _HEIGHT_OF_MODEL_CURVES
    roc = _new_chart(_Axis("Good loans declined"), _Axis("Defaults declined"), height)
    precision = _new_chart(_Axis("Recall"), _Axis("Precision"), height)
    calibration = _new_chart(
        _Axis("Predicted default rate"), _Axis("Observed default rate"), height
    )

    # The champion is drawn last, so that it lies on top.
    for name in sorted(risks, key=lambda name: name == champion):
        style: dict[str, Any] = {"color": COLOURS[name], "linewidth": 2 if name == champion else 1}
        declined = _declined_at_each_cutoff(y, risks[name], weight)
        recall = declined.defaults / declined.defaults[-1]
        good_loans = declined.loans - declined.defaults
        share_of_good_loans = good_loans / good_loans[-1]
        _plot_thinned(roc, np.append(0, share_of_good_loans), np.append(0, recall), **style)
        _plot_thinned(precision, recall, declined.defaults / declined.loans, **style)
        predicted, observed = _rates_by_tenth(y, risks[name], weight)
        calibration.plot(predicted, observed, marker=".", **style)

    for chart in (roc, calibration):
        chart.axline((0, 0), slope=1, color=_DIAGONAL_COLOUR, linewidth=0.8, linestyle=":")
    precision.set_ylim(0, 1.02)
    return ModelCharts(roc=_svg(roc), precision=_svg(precision), calibration=_svg(calibration))


def against_cutoff(
    cutoffs: Floats, values: Floats, label: str, *, chosen: float, is_share: bool
) -> Markup:
    """Draw a figure against the cutoff, with a dashed line at the chosen cutoff."""
    chart = _new_chart(_Axis("Cutoff"), _Axis(label, is_share), _HEIGHT_OF_CUTOFF_CHART)
    _plot_thinned(chart, cutoffs, values, color=INK, linewidth=1.8)
    chart.axvline(chosen, color=_CUTOFF_COLOUR, linewidth=1, linestyle="--")
    return _svg(chart)


def response(values: Floats, probability: Floats, *, unit: str, top: float) -> Markup:
    """Draw the mean probability against an input's values, on a scale from 0 to `top`."""
    chart = _new_chart(_Axis(unit, is_share=False), _Axis("Mean probability"), _HEIGHT_OF_RESPONSE)
    marker = "." if len(values) <= _MOST_POINTS_WITH_MARKERS else None
    chart.plot(values, probability, color=INK, linewidth=1.8, marker=marker)
    chart.set_ylim(0, top)
    return _svg(chart)


class _Declined(NamedTuple):
    """What a cutoff at each distinct risk would decline, from the highest risk to the lowest."""

    loans: Floats
    defaults: Floats


def _declined_at_each_cutoff(y: Array, risk: Floats, weight: Floats) -> _Declined:
    _, level_of_row = np.unique(-risk, return_inverse=True)
    return _Declined(
        loans=np.bincount(level_of_row, weight).cumsum(dtype=np.float64),
        defaults=np.bincount(level_of_row, weight * y).cumsum(dtype=np.float64),
    )


def _rates_by_tenth(y: Array, risk: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The predicted and the observed default rate in each tenth of the loans, by risk."""
    deciles = np.quantile(risk, np.arange(1, 10) / 10)
    # Ties can leave a tenth empty, so those that are used are numbered afresh.
    _, tenth_of_row = np.unique(deciles.searchsorted(risk), return_inverse=True)
    loans = np.bincount(tenth_of_row, weight)
    predicted = np.bincount(tenth_of_row, weight * risk) / loans
    observed = np.bincount(tenth_of_row, weight * y) / loans
    return predicted, observed


def _new_chart(x: _Axis, y: _Axis, height: float) -> Axes:
    figure = Figure(figsize=(_WIDTH, height))
    figure.subplots_adjust(
        left=_LEFT_MARGIN / _WIDTH,
        bottom=_BOTTOM_MARGIN / height,
        right=1 - _RIGHT_MARGIN / _WIDTH,
        top=1 - _TOP_MARGIN / height,
    )
    chart = figure.add_subplot()
    chart.set_xlabel(x.label, fontsize=8.5, color=_LABEL_COLOUR)
    chart.set_ylabel(y.label, fontsize=8.5, color=_LABEL_COLOUR)
    chart.tick_params(labelsize=8, color=_FRAME_COLOUR, labelcolor=_LABEL_COLOUR)
    chart.spines[["top", "right"]].set_visible(False)
    chart.spines[["left", "bottom"]].set_color(_FRAME_COLOUR)
    chart.grid(color=_GRID_COLOUR)
    for axis, is_share in ((chart.xaxis, x.is_share), (chart.yaxis, y.is_share)):
        axis.set_major_locator(MaxNLocator(nbins=5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(xmax=1) if is_share else _abbreviated)
    return chart


def _abbreviated(value: float, position: object = None) -> str:
    """A tick's label, such as 20k for 20,000."""
    if abs(value) >= _LEAST_TO_ABBREVIATE:
        return EngFormatter(sep="")(value)
    return f"{value:g}"


def _plot_thinned(chart: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """Plot evenly spaced points of a curve, so that a large table does not make a large file."""
    kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).astype(int))
    chart.plot(x[kept], y[kept], **style)


def _svg(chart: Axes) -> Markup:
    """The chart's `<svg>` element, without the header that a file would have."""
    figure = chart.get_figure(root=True)
    assert figure
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    file = io.StringIO()
    # Text is kept as text, and not drawn as shapes, so that it takes the page's font.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg", metadata=no_metadata)
    document = file.getvalue()
    return Markup(document[document.index("<svg") :])
