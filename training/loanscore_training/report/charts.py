"""Charts as inline SVG. They hold no user's text: names go in captions, where HTML escapes them."""

import io
from collections.abc import Mapping
from typing import Any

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
_POINTS = 150


def _axes(x: str, y: str, size: tuple[float, float], *, shares: str) -> Axes:
    figure = Figure(figsize=size)
    figure.subplots_adjust(0.62 / size[0], 0.48 / size[1], 1 - 0.2 / size[0], 1 - 0.1 / size[1])
    axes = figure.add_subplot()
    axes.set_xlabel(x, fontsize=8.5, color="#444")
    axes.set_ylabel(y, fontsize=8.5, color="#444")
    axes.tick_params(labelsize=8, color="#bbb", labelcolor="#444")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#bbb")
    axes.grid(color="#eee")
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1) if name in shares else _short)
    return axes


def _short(value: float, position: object = None) -> str:
    return EngFormatter(sep="")(value) if abs(value) >= 10_000 else f"{value:g}"


def _svg(axes: Axes) -> Markup:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        axes.get_figure(root=True).savefig(text, format="svg", metadata=blank)  # type: ignore[union-attr]
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _thinned(*series: Floats) -> list[Floats]:
    keep = np.unique(np.linspace(0, len(series[0]) - 1, _POINTS).astype(int))
    return [values[keep] for values in series]


def model_curves(
    y: Array, risks: Mapping[str, Floats], champion: str, weight: Floats
) -> list[Markup]:
    """ROC, precision against recall, and calibration by tenths."""
    size = (3.1, 2.9)
    roc = _axes("Good loans declined", "Defaults declined", size, shares="xy")
    precision = _axes("Recall", "Precision", size, shares="xy")
    calibration = _axes("Predicted default rate", "Observed default rate", size, shares="xy")
    for name in sorted(risks, key=lambda name: name == champion):
        risk = risks[name]
        style: dict[str, Any] = {"color": COLOURS[name], "lw": 2 if name == champion else 1}
        which = np.unique(-risk, return_inverse=True)[1]
        bad, rows = np.bincount(which, weight * y).cumsum(), np.bincount(which, weight).cumsum()
        good = rows - bad
        roc.plot(*_thinned(np.append(0, good / good[-1]), np.append(0, bad / bad[-1])), **style)
        precision.plot(*_thinned(bad / bad[-1], bad / rows), **style)
        tenths = np.unique(
            np.quantile(risk, np.arange(1, 10) / 10).searchsorted(risk), return_inverse=True
        )[1]
        counts = np.bincount(tenths, weight)
        calibration.plot(
            np.bincount(tenths, weight * risk) / counts,
            np.bincount(tenths, weight * y) / counts,
            marker=".",
            **style,
        )
    for axes in (roc, calibration):
        axes.axline((0, 0), slope=1, color="#aaa", lw=0.8, ls=":")
    precision.set_ylim(0, 1.02)
    return [_svg(axes) for axes in (roc, precision, calibration)]


def against_cutoff(
    cutoffs: Floats, values: Floats, label: str, chosen: float, *, share: bool
) -> Markup:
    axes = _axes("Cutoff", label, (3.1, 2.5), shares="xy" if share else "x")
    axes.plot(*_thinned(cutoffs, values), color=INK, lw=1.8)
    axes.axvline(chosen, color="#b3261e", lw=1, ls="--")
    return _svg(axes)


def response(values: Floats, probability: Floats, unit: str, top: float) -> Markup:
    axes = _axes(unit, "Mean probability", (3.1, 2.1), shares="y")
    axes.plot(values, probability, color=INK, lw=1.8, marker="." if len(values) < 12 else None)
    axes.set_ylim(0, top)
    return _svg(axes)
