"""Counts of requests and their latency, over all of a host's workers and restarts.

The counts are kept in files, by prometheus-client's multiprocess mode. By default it names those by
process id, so they would pile up. Here a worker names its files by the first free slot, and so it
carries on the counts of a worker that has died.
"""

import os
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess, values
from typing_extensions import TypedDict

from loanscore_app.process_log import logger

ROUTES = ("/predict", "/explain", "/predict/batch", "/decisions", "/outcomes", "/v2", "other")
STATUSES = (200, 400, 401, 403, 404, 405, 408, 409, 413, 415, 422, 429, 500, 503)
BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
"""The upper bounds of the buckets of latency, in seconds."""
_OWNER_ONLY = 0o700


class Latency(TypedDict):
    p50: float | None
    p99: float | None
    sum: float
    within: dict[str, int]


class RouteTraffic(TypedDict):
    route: str
    requests: int
    errors: int
    by_status: dict[str, int]
    latency_seconds: Latency


class Traffic:
    """Counts this worker's requests, and reports those of every worker that shares `folder`."""

    def __init__(self, folder: Path) -> None:
        self._slot_lock: FileLock | None = None
        self._this_worker = CollectorRegistry()
        self._all_workers = self._this_worker
        try:
            self._share(folder)
        except OSError as error:
            logger.warning(
                "Requests are counted for this worker alone (%s). Set LOANSCORE_STATE to a "
                "writable folder.",
                error,
            )
        self._seconds: dict[tuple[str, str], Histogram] = {}
        self._requests: dict[tuple[str, str], dict[int, Counter]] = {}
        """These two have the series of each product and route."""

    def prepare(self, product: str) -> None:
        """Make all of a product's series, so that counting never grows a file on a full disk."""
        registry = self._this_worker
        requests_name, seconds_name = _names_of_series(product)
        requests = Counter(requests_name, "", ["route", "status"], registry=registry)
        seconds = Histogram(seconds_name, "", ["route"], buckets=BOUNDS, registry=registry)
        for route in ROUTES:
            self._seconds[product, route] = seconds.labels(route)
            by_status = {status: requests.labels(route, status) for status in STATUSES}
            self._requests[product, route] = by_status

    def _share(self, folder: Path) -> None:
        """Make prometheus-client keep its counts in `folder`, under a slot of this worker's own."""
        folder.parent.mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        slot = self._take_a_free_slot(folder)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        values.ValueClass = values.MultiProcessValue(process_identifier=lambda: slot)
        self._all_workers = CollectorRegistry()
        multiprocess.MultiProcessCollector(self._all_workers, str(folder))

    def _take_a_free_slot(self, folder: Path) -> int:
        slot = 0
        while True:
            self._slot_lock = FileLock(folder / f"{slot}.lock", thread_local=False)
            try:
                self._slot_lock.acquire(blocking=False)
            except Timeout:
                slot += 1
            else:
                return slot

    def close(self) -> None:
        if self._slot_lock:
            self._slot_lock.release()

    def count(self, product: str, route: str, status: int, seconds: float) -> None:
        """Count one request. A status that is not in STATUSES counts as a 200 or as a 400."""
        series = (product, route if route in ROUTES else "other")
        counters = self._requests[series]
        if status not in counters:
            status = 400 if status >= 400 else 200
        counters[status].inc()
        self._seconds[series].observe(seconds)

    def summaries(self, products: Sequence[str]) -> dict[str, list[RouteTraffic]]:
        shared = {family.name: family for family in self._all_workers.collect()}
        summaries = {}
        for product in products:
            names = _names_of_series(product)
            if all(name in shared for name in names):
                families = [shared[name] for name in names]
            else:
                # The shared files have been removed, so this worker's own counts are all there is.
                families = [one for one in self._this_worker.collect() if one.name in names]
            summaries[product] = [_route_traffic(route, families) for route in ROUTES]
        return summaries


def _names_of_series(product: str) -> tuple[str, str]:
    """The names of a product's counter and histogram, in which there can be no dash."""
    ending = f"_of_{product.encode().hex()}" if product else ""
    return f"requests{ending}", f"seconds{ending}"


def _route_traffic(route: str, families: Sequence[Metric]) -> RouteTraffic:
    samples = [
        sample
        for family in families
        for sample in family.samples
        if sample.labels["route"] == route
    ]
    by_status = {
        sample.labels["status"]: int(sample.value)
        for sample in samples
        if sample.name.endswith("_total")
    }
    within_bounds = [int(sample.value) for sample in samples if sample.name.endswith("_bucket")]
    total_seconds = sum(sample.value for sample in samples if sample.name.endswith("_sum"))
    bound_names = [*map(str, BOUNDS), "+Inf"]
    requests = sum(by_status.values())
    return {
        "route": route,
        "requests": requests,
        "errors": requests - by_status["200"],
        "by_status": by_status,
        "latency_seconds": {
            "p50": _quantile(within_bounds, 0.5),
            "p99": _quantile(within_bounds, 0.99),
            "sum": total_seconds,
            "within": dict(zip(bound_names, within_bounds, strict=True)),
        },
    }


def _quantile(within_bounds: Sequence[int], share: float) -> float | None:
    """The upper bound of the bucket that holds a quantile, or the last of BOUNDS if it is beyond.

    `within_bounds` counts the requests that took no longer than each bound, and then all of them.
    """
    requests = within_bounds[-1]
    if not requests:
        return None
    bucket = bisect_left(within_bounds, share * requests)
    return BOUNDS[min(bucket, len(BOUNDS) - 1)]
