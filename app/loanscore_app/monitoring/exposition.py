"""The overview as Prometheus series."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from loanscore_app.monitoring.arms import ComparedTest
from loanscore_app.monitoring.book import Book
from loanscore_app.monitoring.figures import (
    Alarm,
    Estimate,
    ModelOutcomes,
    PeriodDrift,
    Rulings,
    ShadowSummary,
)
from loanscore_app.monitoring.overview import Overview
from loanscore_app.monitoring.traffic import RouteTraffic

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
"""Every scraper takes this type. Prometheus 3 fails on a type that it does not know."""
_TEXT_TYPES = ("text/plain", "application/openmetrics-text")
_PREFIX = "loanscore_"
_OUTCOME_FIGURES = ("loans", "observed_rate", "predicted_rate", "jeffreys_p", "auc", "test_auc")
_RATES_OF_AN_ARM: Final = ("approval_rate", "referral_rate", "default_rate")
_SHADOW_COUNTS = ("compared", "disagreements", "skipped")

_Samples = Iterable[tuple[Sequence[str], Any]]
"""Each sample is the values of its labels, and a figure. A figure of None is left out."""


def prefers_text(accept: str) -> bool:
    """Whether an Accept header ranks a scraper's format above JSON. A tie goes to JSON."""
    qualities = _qualities(accept)
    text_quality = max(qualities.get(media_type, 0.0) for media_type in _TEXT_TYPES)
    if "application/json" in qualities:
        return text_quality > qualities["application/json"]
    return text_quality > 0 and text_quality >= qualities.get("*/*", 0.0)


def _qualities(accept: str) -> Mapping[str, float]:
    """The highest `q` that an Accept header gives to each media type."""
    qualities: dict[str, float] = {}
    for offer in accept.lower().split(","):
        media_type, *parameters = (part.strip() for part in offer.split(";"))
        stated = [part.removeprefix("q=") for part in parameters if part.startswith("q=")]
        try:
            quality = float(stated[0]) if stated else 1.0
        except ValueError:
            continue
        qualities[media_type] = max(quality, qualities.get(media_type, 0.0))
    return qualities


@dataclass(frozen=True)
class _Collected:
    """Series that are already made, in the form of a collector for `generate_latest`."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class ProductFigures(NamedTuple):
    label: str
    """The product's name. It is empty, and no series has the label, if there is only one."""
    traffic: list[RouteTraffic]
    overview: Overview | None
    """It is None if the product is not ready to decide."""


def exposition(products: Sequence[ProductFigures]) -> bytes:
    """The text that a scraper gets. A product that is not ready has only that, and its requests."""
    merged: dict[str, Metric] = {}
    for product in products:
        label = {"product": product.label} if product.label else {}
        for family in _product_series(product):
            whole = Metric(family.name, family.documentation, family.type)
            whole = merged.setdefault(family.name, whole)
            whole.samples += [one._replace(labels=one.labels | label) for one in family.samples]
    return generate_latest(_Collected(list(merged.values())))


def _product_series(product: ProductFigures) -> Iterator[Metric]:
    is_ready = product.overview is not None
    yield _plain_gauge("ready", "1 if a model is live and the log can be written.", is_ready)
    yield from _traffic_series(product.traffic)
    if product.overview:
        yield from _overview_series(product.overview)


def _traffic_series(routes: list[RouteTraffic]) -> Iterator[Metric]:
    requests = [
        ([route["route"], status], count)
        for route in routes
        for status, count in route["by_status"].items()
    ]
    yield _counter("requests", "Requests to this host's workers.", ["route", "status"], requests)

    latency = HistogramMetricFamily(
        f"{_PREFIX}request_seconds", "Time to answer.", labels=["route"]
    )
    for route in routes:
        seconds = route["latency_seconds"]
        buckets = list(seconds["within"].items())
        latency.add_metric([route["route"]], buckets, seconds["sum"])
    yield latency


def _overview_series(overview: Overview) -> Iterator[Metric]:
    cutoffs = [([overview["version"], overview["model"]], overview["cutoff"])]
    yield _gauge("cutoff", "The live model's cutoff.", ["version", "model"], cutoffs)

    superseded = overview["superseded"]
    decisions = [([name], count + superseded[name]) for name, count in overview["counts"].items()]
    yield _counter("decisions", "Live decisions in the log.", ["decision"], decisions)

    yield _alarm_series(overview["alarms"])
    if estimate := overview["estimate"]:
        yield from _estimate_series(estimate)
    if period := overview["latest_drift"]:
        yield from _drift_series(period)
    yield from _outcome_series(overview["outcomes"]["models"])
    yield from _review_series(overview["reviews"])
    if book := overview.get("book"):
        yield from _book_series(book)
    if shadow := overview["shadow"]:
        yield from _shadow_series(shadow)
    for test in overview["tests"]:
        if test["ended_at"] is None:
            yield from _test_series(test)


def _alarm_series(alarms: list[Alarm]) -> Metric:
    raised = [([alarm["kind"], alarm["subject"], alarm["version"]], 1) for alarm in alarms]
    labels = ["kind", "subject", "version"]
    return _gauge("alarm", "1 for each alarm that is raised.", labels, raised)


def _estimate_series(estimate: Estimate) -> Iterator[Metric]:
    about = "Of recent approvals, if the probabilities still hold."
    yield _plain_gauge("estimated_default_rate", about, estimate["default_rate"])
    yield _plain_gauge("estimated_auc", about, estimate["auc"])


def _drift_series(period: PeriodDrift) -> Iterator[Metric]:
    psis = [([name], drift["psi"]) for name, drift in period["inputs"].items()]
    yield _gauge("input_psi", "In the latest period with enough rows.", ["input"], psis)

    if period["score"]["judged"]:
        yield _plain_gauge("score_psi", "Likewise.", period["score"]["psi"])

    shares = [([decision], share) for decision, share in period["shares"].items()]
    yield _gauge("decision_share", "Likewise.", ["decision"], shares)


def _outcome_series(models: list[ModelOutcomes]) -> Iterator[Metric]:
    for name in _OUTCOME_FIGURES:
        figures = [([model["version"], model["model"]], model.get(name)) for model in models]
        yield _gauge(f"outcome_{name}", "Of mature, approved loans.", ["version", "model"], figures)

    p_values = []
    for model in models:
        for band in model["bands"]:
            lowest_score, _ = band["scores"]
            label_values = [model["version"], model["model"], str(lowest_score)]
            p_values.append((label_values, band["jeffreys_p"]))
    labels = ["version", "model", "band"]
    yield _gauge("outcome_band_jeffreys_p", "By score band.", labels, p_values)


def _review_series(reviews: list[Rulings]) -> Iterator[Metric]:
    about = "By the first answer and the ruling."
    labels = ["was", "decision"]
    counts = [([ruled["was"], ruled["decision"]], ruled["reviews"]) for ruled in reviews]
    yield _gauge("reviews", about, labels, counts)

    rates = [([ruled["was"], ruled["decision"]], ruled["observed_rate"]) for ruled in reviews]
    yield _gauge("reviewed_default_rate", about, labels, rates)


def _book_series(book: Book) -> Iterator[Metric]:
    yield _plain_gauge("book_loans", "The loans that the log knows of.", book["loans"])
    yield _plain_gauge("book_amount", "The sum that was lent.", book["amount"])

    rates = []
    raised = []
    for arrears in book["early_arrears"]:
        age = str(arrears["age"])
        pooled = {"recent": arrears["recent"], "earlier": arrears["earlier"]}
        rates += [([age, name], own["rate"]) for name, own in pooled.items() if own]
        raised.append(([age], arrears["alarm"]))
    about = "The share of loans that are 30 days past due at an age."
    yield _gauge("early_arrears_rate", about, ["age", "vintages"], rates)
    about = "1 if recent vintages are behind more often than earlier ones were."
    yield _gauge("early_arrears_alarm", about, ["age"], raised)


def _shadow_series(shadow: ShadowSummary) -> Iterator[Metric]:
    for name in _SHADOW_COUNTS:
        counts = [([shadow["version"]], shadow.get(name))]
        yield _counter(f"shadow_{name}", "Of live decisions.", ["version"], counts)


def _test_series(test: ComparedTest) -> Iterator[Metric]:
    about = "In each arm of the test that is running."
    labels = ["test", "arm"]
    arms = [([test["id"], name], arm) for name, arm in test["arms"].items()]
    counts = [(label_values, arm["applications"]) for label_values, arm in arms]
    yield _gauge("arm_applications", about, labels, counts)
    for name in _RATES_OF_AN_ARM:
        rates = [(label_values, arm[name]["rate"]) for label_values, arm in arms]
        yield _gauge(f"arm_{name}", about, labels, rates)


def _plain_gauge(name: str, about: str, value: float) -> Metric:
    """A gauge that has no labels, and so only one sample."""
    return GaugeMetricFamily(_PREFIX + name, about, value=float(value))


def _gauge(name: str, about: str, labels: list[str], samples: _Samples) -> Metric:
    return _filled(GaugeMetricFamily(_PREFIX + name, about, labels=labels), samples)


def _counter(name: str, about: str, labels: list[str], samples: _Samples) -> Metric:
    return _filled(CounterMetricFamily(_PREFIX + name, about, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: _Samples) -> Metric:
    for label_values, figure in samples:
        if figure is not None:
            family.add_metric(label_values, float(figure))
    return family
