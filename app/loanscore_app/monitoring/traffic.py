"""Counts of requests and their latency, over all of a host's workers and restarts.

They are kept by prometheus-client's multiprocess mode. It names its files by process id, so that
they would pile up. Here a worker names them by the first free slot, and so carries on the counts of
a dead one.
"""

import itertools
import os
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess, values
from typing_extensions import TypedDict

from loanscore_app.process_log import logger

ROUTES = ("/predict", "/explain", "/predict/batch", "/decisions", "/outcomes", "/v2", "other")
STATUSES = (200, 400, 401, 403, 404, 405, 408, 409, 413, 415, 422, 429, 500, 503)
BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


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
    def __init__(self, folder: Path) -> None:
        self._slot: FileLock | None = None
        self._own = self._all = CollectorRegistry()
        try:
            self._share(folder)
        except OSError as error:
            logger.warning(
                "Requests are counted for this worker alone (%s). Set LOANSCORE_STATE to a "
                "writable folder.",
                error,
            )
        requests = Counter("requests", "", ["route", "status"], registry=self._own)
        seconds = Histogram("seconds", "", ["route"], buckets=BOUNDS, registry=self._own)
        # Made now, so that counting never has to grow a file on a disk that may be full.
        self._seconds = {route: seconds.labels(route) for route in ROUTES}
        self._requests = {
            route: {status: requests.labels(route, status) for status in STATUSES}
            for route in ROUTES
        }

    def _share(self, folder: Path) -> None:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        for slot in itertools.count():
            self._slot = FileLock(folder / f"{slot}.lock", thread_local=False)
            try:
                self._slot.acquire(blocking=False)
                break
            except Timeout:
                continue
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        values.ValueClass = values.MultiProcessValue(lambda: slot)
        self._all = CollectorRegistry()
        multiprocess.MultiProcessCollector(self._all, str(folder))

    def close(self) -> None:
        if self._slot:
            self._slot.release()

    def count(self, route: str, status: int, seconds: float) -> None:
        route = route if route in self._seconds else "other"
        counters = self._requests[route]
        (counters.get(status) or counters[400 if status >= 400 else 200]).inc()
        self._seconds[route].observe(seconds)

    def summary(self) -> list[RouteTraffic]:
        families = list(self._all.collect())
        # If the shared files have been removed, this worker's own counts are all there is.
        return [_of_route(route, families or list(self._own.collect())) for route in ROUTES]


def _of_route(route: str, families: Iterable[Metric]) -> RouteTraffic:
    samples = [s for family in families for s in family.samples if s.labels["route"] == route]
    counts = {s.labels["status"]: int(s.value) for s in samples if s.name == "requests_total"}
    below = [int(s.value) for s in samples if s.name == "seconds_bucket"]

    def quantile(share: float) -> float | None:
        """The upper bound of the bucket that holds it."""
        at = min(bisect_left(below, share * below[-1]), len(BOUNDS) - 1)
        return BOUNDS[at] if below[-1] else None

    return {
        "route": route,
        "requests": sum(counts.values()),
        "errors": sum(counts.values()) - counts["200"],
        "by_status": counts,
        "latency_seconds": {
            "p50": quantile(0.5),
            "p99": quantile(0.99),
            "sum": sum(s.value for s in samples if s.name == "seconds_sum"),
            "within": dict(zip([*map(str, BOUNDS), "+Inf"], below, strict=True)),
        },
    }
