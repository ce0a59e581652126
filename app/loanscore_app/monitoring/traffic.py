"""Counts of requests and their latency, right across workers and restarts.

Each worker locks a numbered file and counts in it through a memory map, and a reader adds up all
the files. A new worker takes over a dead one's file, so totals survive and files do not pile up.
"""

import itertools
import logging
import mmap
from bisect import bisect_left
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from loanscore.arrays import Array

ROUTES = ("/predict", "/explain", "/predict/batch", "/decisions", "/outcomes", "other")
STATUSES = (200, 400, 401, 403, 404, 405, 409, 413, 415, 422, 429, 500, 503)
BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BUCKETS = len(STATUSES)
_WIDTH = _BUCKETS + len(BOUNDS) + 2
"""A route's counts by status, then by latency, then its total of microseconds."""
_BYTES = 8 * len(ROUTES) * _WIDTH
_ROUTE_AT = {route: at * _WIDTH for at, route in enumerate(ROUTES)}
_STATUS_AT = {status: at for at, status in enumerate(STATUSES)}


class Traffic:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock: FileLock | None = None
        try:
            self._counts = self._claim()
        except OSError as error:
            self._lock = None
            self._counts = memoryview(bytearray(_BYTES)).cast("q")
            logging.getLogger("loanscore").warning(
                "Requests are counted for this worker alone (%s). Set LOANSCORE_STATE to a "
                "writable folder.",
                error,
            )

    def _claim(self) -> memoryview:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        for slot in itertools.count():
            lock = FileLock(self._folder / f"{slot}.lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            self._lock = lock
            with (self._folder / f"{slot}.counts").open("a+b") as file:
                file.write(bytes(max(_BYTES - file.tell(), 0)))
                file.flush()
                return memoryview(mmap.mmap(file.fileno(), _BYTES)).cast("q")
        raise AssertionError

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def count(self, route: str, status: int, seconds: float) -> None:
        """Called only on the event loop, so no two increments race."""
        start, counts = _ROUTE_AT.get(route, _ROUTE_AT["other"]), self._counts
        counts[start + _STATUS_AT.get(status, status >= 400)] += 1
        counts[start + _BUCKETS + bisect_left(BOUNDS, seconds)] += 1
        counts[start + _WIDTH - 1] += int(seconds * 1e6)

    def summary(self) -> list[dict[str, Any]]:
        files = [path.read_bytes() for path in self._folder.glob("*.counts")] if self._lock else []
        parts = [data for data in files if len(data) == _BYTES] or [self._counts.tobytes()]
        totals = np.sum([np.frombuffer(data, np.int64) for data in parts], axis=0)
        return [_route(*pair) for pair in zip(ROUTES, totals.reshape(-1, _WIDTH), strict=True)]


def _route(route: str, counts: Array) -> dict[str, Any]:
    statuses, within = counts[:_BUCKETS], counts[_BUCKETS:-1].cumsum()

    def quantile(share: float) -> float | None:
        """The bound of the bucket that holds it."""
        at = min(int(np.searchsorted(within, share * within[-1])), len(BOUNDS) - 1)
        return BOUNDS[at] if within[-1] else None

    return {
        "route": route,
        "requests": int(statuses.sum()),
        "errors": int(statuses[1:].sum()),
        "by_status": {str(s): int(n) for s, n in zip(STATUSES, statuses, strict=True)},
        "latency_seconds": {
            "p50": quantile(0.5),
            "p99": quantile(0.99),
            "sum": float(counts[-1]) / 1e6,
            "within": dict(zip([*map(str, BOUNDS), "+Inf"], within.tolist(), strict=True)),
        },
    }
