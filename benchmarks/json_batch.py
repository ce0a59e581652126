"""The same applications through `/predict/batch`, as CSV and as JSON."""

import json
import statistics
import time

from benchmarks import servers
from benchmarks.lenders import ROWS
from benchmarks.service import as_objects, large_csv, with_new_ids
from benchmarks.setting import report, workload
from benchmarks.strategies import AMOUNTS

_ROUNDS = 4


def _figures(table: str) -> list[object]:
    work = workload(table, directions=True)
    rows = as_objects(work.frame.sample(ROWS, replace=True, random_state=0))
    objects = [row | {"id": f"A-{at:07d}"} for at, row in enumerate(rows)]
    bodies = {"text/csv": large_csv(work, ROWS), "application/json": json.dumps(objects).encode()}
    times: dict[str, list[float]] = {kind: [] for kind in bodies}
    with servers.ours(work.models, pinned=False) as server:
        # A shared machine's speed wanders, so the two take turns. The first round only warms up.
        for turn, kind in enumerate([*bodies] * (1 + _ROUNDS)):
            body = with_new_ids(bodies[kind], turn)
            started = time.perf_counter()
            server.post_batch(body, kind=kind)
            times[kind].append(time.perf_counter() - started)
    as_csv, as_json = (statistics.median(turns[1:]) for turns in times.values())
    return [table, as_csv, as_json, as_json / as_csv]


def main() -> None:
    headings = ("Table", "CSV", "JSON", "Ratio")
    report(f"{ROWS:,} rows with new ids, in seconds", headings, map(_figures, AMOUNTS))
