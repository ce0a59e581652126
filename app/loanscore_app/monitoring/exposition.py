"""The overview as Prometheus series."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from loanscore_app.monitoring.overview import Overview
from loanscore_app.monitoring.traffic import RouteTraffic

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
"""Every scraper takes this, and Prometheus 3 fails on a type that it does not know."""
_TEXT_TYPES = ("text/plain", "application/openmetrics-text")


def prefers_text(accept: str) -> bool:
    """Whether an Accept header ranks a scraper's format above JSON. A tie goes to JSON."""
    weights: dict[str, float] = {}
    for offer in accept.lower().split(","):
        kind, *parameters = (part.strip() for part in offer.split(";"))
        try:
            weight = next((float(part[2:]) for part in parameters if part.startswith("q=")), 1.0)
        except ValueError:
            continue
        weights[kind] = max(weight, weights.get(kind, 0.0))
    text = max(weights.get(kind, 0.0) for kind in _TEXT_TYPES)
    if "application/json" in weights:
        return text > weights["application/json"]
    return text > 0 and text >= weights.get("*/*", 0.0)


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def exposition(traffic: list[RouteTraffic], overview: Overview | None, *, ready: bool) -> bytes:
    families = [_gauge("ready", "1 if a model is live and the log can be written.", [], [(ready,)])]
    families += _of_traffic(traffic)
    if overview:
        families += _of_overview(overview)
    return generate_latest(_Collected(families))


def _filled(family: Any, samples: Iterable[tuple[Any, ...]]) -> Metric:
    for *labels, value in samples:
        if value is not None:
            family.add_metric(labels, float(value))
    filled: Metric = family
    return filled


def _gauge(name: str, about: str, labels: list[str], samples: Iterable[tuple[Any, ...]]) -> Metric:
    return _filled(GaugeMetricFamily(f"loanscore_{name}", about, labels=labels), samples)


def _counter(
    name: str, about: str, labels: list[str], samples: Iterable[tuple[Any, ...]]
) -> Metric:
    return _filled(CounterMetricFamily(f"loanscore_{name}", about, labels=labels), samples)


def _of_traffic(routes: list[RouteTraffic]) -> Iterator[Metric]:
    statuses = [(r["route"], *pair) for r in routes for pair in r["by_status"].items()]
    yield _counter("requests", "Requests to this host's workers.", ["route", "status"], statuses)
    latency = HistogramMetricFamily(
        "loanscore_request_seconds", "Time to answer.", labels=["route"]
    )
    for route in routes:
        seconds = route["latency_seconds"]
        latency.add_metric([route["route"]], list(seconds["within"].items()), seconds["sum"])
    yield latency


def _of_overview(overview: Overview) -> Iterator[Metric]:
    live = [(overview["version"], overview["model"], overview["cutoff"])]
    yield _gauge("cutoff", "The live model's cutoff.", ["version", "model"], live)
    yield _counter(
        "decisions", "Live decisions in the log.", ["decision"], overview["counts"].items()
    )
    alarms = [
        (alarm["kind"], alarm["subject"], alarm["version"], 1) for alarm in overview["alarms"]
    ]
    yield _gauge(
        "alarm", "1 for each alarm that is raised.", ["kind", "subject", "version"], alarms
    )
    if estimate := overview["estimate"]:
        about = "Of recent approvals, if the probabilities still hold."
        yield _gauge("estimated_default_rate", about, [], [(estimate["default_rate"],)])
        yield _gauge("estimated_auc", about, [], [(estimate["auc"],)])
    if period := overview["latest_drift"]:
        inputs = [(name, series["psi"]) for name, series in period["inputs"].items()]
        yield _gauge("input_psi", "In the latest period with enough rows.", ["input"], inputs)
        if period["score"]["judged"]:
            yield _gauge("score_psi", "Likewise.", [], [(period["score"]["psi"],)])
        yield _gauge("decision_share", "Likewise.", ["decision"], period["shares"].items())
    models = overview["outcomes"]["models"]
    for name in ("loans", "observed_rate", "predicted_rate", "jeffreys_p", "auc", "test_auc"):
        samples = [(entry["version"], entry["model"], entry.get(name)) for entry in models]
        yield _gauge(f"outcome_{name}", "Of mature, approved loans.", ["version", "model"], samples)
    bands = [
        (entry["version"], entry["model"], str(band["scores"][0]), band["jeffreys_p"])
        for entry in models
        for band in entry["bands"]
    ]
    yield _gauge("outcome_band_jeffreys_p", "By score band.", ["version", "model", "band"], bands)
    for name, figure in (("reviews", "reviews"), ("reviewed_default_rate", "observed_rate")):
        ruled = [(kind["was"], kind["decision"], kind.get(figure)) for kind in overview["reviews"]]
        yield _gauge(name, "By the first answer and the ruling.", ["was", "decision"], ruled)
    if shadow := overview["shadow"]:
        for name in ("compared", "disagreements", "skipped"):
            yield _counter(
                f"shadow_{name}",
                "Of live decisions.",
                ["version"],
                [(shadow["version"], shadow.get(name))],
            )
