"""The requests that lenders really send, to a default run's champion, beside hand-written code."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from benchmarks import servers
from benchmarks.servers import Contender, in_turns
from benchmarks.service import applications, large_csv
from benchmarks.setting import COMMAND, WORK, Workload, report, seconds, whole_process, workload
from benchmarks.strategies import AMOUNTS
from loanscore.registry.loading import load_from_registry

ROWS = 100_000
_INFER = "/v2/models/{}/infer"


def _boosters(work: Workload) -> list[tuple[Any, float]]:
    """A scorecard has no library of its own. Leaving it out only makes the peer quicker."""
    champion = load_from_registry(work.models).version.champion
    weights = work.blend if champion == "blend" else {"boosted": 1.0}
    return [(work.libraries[n], w) for n, w in weights.items() if n in ("boosted", "smoothed")]


def for_peers(work: Workload) -> tuple[Path, pd.DataFrame]:
    """Their models, and their rows, which are already encoded."""
    (folder := WORK / "peers").mkdir(exist_ok=True)
    joblib.dump(_boosters(work), folder / "boosters.joblib")
    work.libraries["boosted"].save_model(folder / "boosted.bst")
    return folder, pd.DataFrame(work.boosters_X).add_prefix("x")


def _tensor(name: str, values: list[Any]) -> dict[str, Any]:
    kind = "BYTES" if isinstance(values[0], str) else "FP64"
    return {"name": name, "shape": [1, len(values)], "datatype": kind, "data": values}


def requests() -> None:
    def rates(table: str) -> list[object]:
        work = workload(table, directions=True)
        (folder, encoded), sent = for_peers(work), applications(work)
        theirs = json.loads(encoded[:500].to_json(orient="records"))
        columns = [
            {"inputs": [_tensor(n, [v]) for n, v in (row | {"id": servers.NEW_ID}).items()]}
            for row in sent
        ]
        rows = [
            {"inputs": [_tensor("x", row)]} for row in encoded[:500].fillna(0).to_numpy().tolist()
        ]
        mlserver = servers.mlserver(folder, "boosted", batching=True)
        our_v2 = f"{_INFER.format('loanscore')}?reasons=false"
        contenders = {
            "pred_contrib": Contender(servers.by_hand(folder), "/explain", theirs),
            "explain": Contender(servers.ours(work.models), "/explain", sent),
            "MLServer": Contender(mlserver, _INFER.format("m"), rows),
            "v2": Contender(servers.ours(work.models), our_v2, columns),
        }
        by_hand, explain, peer, v2 = (speed.rate for speed in in_turns(contenders, 32, 5).values())
        return [table, by_hand, explain, explain / by_hand, peer, v2, v2 / peer]

    headings = ("Table", "pred_contrib", "/explain", "Ratio", "MLServer", "/v2", "Ratio")
    report("Requests a second, 32 connections, one core", headings, map(rates, AMOUNTS))


def explaining() -> None:
    def rows() -> Iterator[list[object]]:
        for table in AMOUNTS:
            work = workload(table, directions=True)
            model, boosters = load_from_registry(work.models).decider().model, _boosters(work)

            def theirs(X: Any, boosters: Any = boosters) -> None:
                for booster, _ in boosters:
                    booster.predict(X, pred_contrib=True, num_threads=1)

            for count in (1, ROWS):
                picked = np.arange(count) % len(work.X)
                own = seconds(partial(model.shapley, work.X[picked])) / count
                # Its time is in step with the rows, and it would take minutes for them all.
                peer = seconds(partial(theirs, some := work.boosters_X[picked[:2000]])) / len(some)
                yield [table, f"{count:,}", 1e6 * own, 1e6 * peer, peer / own]

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    headings = ("Table", "Rows", "loanscore", "pred_contrib", "Ratio")
    report("Explaining the champion, \u00b5s a row, one core", headings, rows())
    os.sched_setaffinity(0, cores)


def large_batches() -> None:
    def figures(table: str) -> list[object]:
        work = workload(table, directions=True)
        (folder, encoded), body = for_peers(work), large_csv(work, ROWS)
        with servers.by_hand(folder, pinned=False) as peer:
            theirs = encoded.sample(ROWS, replace=True, random_state=0).to_csv(index=False).encode()
            started = time.perf_counter()
            peer.post_batch(theirs)
            by_hand = time.perf_counter() - started
        (file := WORK / "batch.csv").write_bytes(body)
        with tempfile.TemporaryDirectory(dir=WORK) as state:
            url = f"sqlite:///{state}/log.sqlite"
            with servers.ours(work.models, pinned=False, LOANSCORE_DATABASE_URL=url) as server:
                server.post_batch(body)
            replay = whole_process(
                "env",
                f"LOANSCORE_DATABASE_URL={url}",
                COMMAND,
                "log",
                "replay",
                "--models",
                work.models,
            )[0]
        score = whole_process(
            COMMAND, "score", file, "-o", WORK / "scores.csv", "--models", work.models
        )[0]
        with servers.ours(work.models, pinned=False) as server:
            reasons = seconds(partial(server.post_batch, body, "?reasons=true"), 1.5)
        return [table, reasons, by_hand, by_hand / reasons, score, replay, replay / score]

    headings = ("Table", "With reasons", "By hand", "Ratio", "score")
    report("100,000 rows, in seconds", (*headings, "log replay", "Ratio"), map(figures, AMOUNTS))
