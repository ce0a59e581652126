"""The service over HTTP, with its log on, beside servers that keep no log."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import joblib

from benchmarks import servers
from benchmarks.servers import URL, Throughput, load
from benchmarks.setting import WORK, Workload, report, seconds, workload
from loanscore.opening import open_version
from loanscore.schema.fields import CategoryField

TABLE = "taiwan"


def singles() -> None:
    work = workload(TABLE)
    folder, sent = _for_peers(work), applications(work)
    busy, alone = {}, {}
    for model in ("forest", "boosted"):
        with servers.ours(work.models, model=model):
            busy[model, "loanscore"] = load("/predict", sent, 32)
            if model == "forest":
                alone["loanscore"] = load("/predict", sent, 1)
        # The peers are sent rows that are already encoded, which spares them that work.
        rows = open_version(work.models).version.models[model].encoding.apply(work.X[:500]).tolist()
        tensors = [
            {"inputs": [{"name": "x", "shape": [1, len(r)], "datatype": "FP64", "data": r}]}
            for r in rows
        ]
        for name, start, path, bodies in (
            ("MLServer", servers.mlserver, "/v2/models/m/infer", tensors),
            ("BentoML", servers.bentoml, "/predict", [{"rows": [row]} for row in rows]),
        ):
            with start(folder, model, batching=True):
                busy[model, name] = load(path, bodies, 32)
            if model == "forest":
                with start(folder, model, batching=False):
                    alone[name] = load(path, bodies, 1)
        if model == "forest":
            with servers.plain(folder):
                alone["FastAPI and joblib"] = load("/predict", rows, 1)
    with servers.plain(folder):
        busy["none", "An empty FastAPI handler"] = load("/empty", sent, 32)
    with servers.ours(work.models):
        busy["champion", "loanscore"] = load("/predict", sent, 32)
    headings = ("Requests a second", "Median, ms", "p99, ms")
    report(
        "/predict, 32 connections, one core",
        ("Model", "Server", *headings),
        [[*key, *_cells(t)] for key, t in busy.items()],
    )
    report(
        "/predict with forest, one connection",
        ("Server", *headings),
        [[key, *_cells(t)] for key, t in alone.items()],
    )


def batches() -> None:
    def rows() -> Iterator[list[object]]:
        for table in ("taiwan", "loan_default"):
            work = workload(table)
            body, sent = large_csv(work, 100_000), applications(work)
            with servers.plain(_for_peers(work), pinned=False):
                theirs = seconds(lambda body=body: post_batch(body), 1.5)
            with servers.ours(work.models, pinned=False):
                ours = seconds(lambda body=body: post_batch(body), 1.5)
                idle, during = load("/predict", sent, 1), _during_batches(body, sent)
            yield [table, ours, theirs, theirs / ours, idle.p99, during.p99, during.p99 / idle.p99]

    headings = (
        "Table",
        "loanscore, s",
        "FastAPI and pandas, s",
        "Ratio",
        "/predict p99 when idle, ms",
        "During batches, ms",
        "Ratio",
    )
    report("/predict/batch, 100,000 rows of CSV, champion", headings, rows())


def applications(work: Workload) -> list[dict[str, Any]]:
    frame = work.frame[:500].apply(_typed)
    return [
        row | {"id": f"A-{at}"}
        for at, row in enumerate(json.loads(frame.to_json(orient="records")))
    ]


def _typed(column: Any) -> Any:
    try:
        return column.astype(float)
    except ValueError:
        return column


def large_csv(work: Workload, rows: int) -> bytes:
    frame = work.frame.sample(rows, replace=True, random_state=0)
    return frame.assign(id=[f"A-{at:07d}" for at in range(rows)]).to_csv(index=False).encode()


_CLIENT = httpx.Client(base_url=URL, timeout=600, trust_env=False, headers={"Connection": "close"})


def post_batch(body: bytes, query: str = "", kind: str = "text/csv") -> bytes:
    return (
        _CLIENT.post(f"/predict/batch{query}", content=body, headers={"Content-Type": kind})
        .raise_for_status()
        .content
    )


def _during_batches(body: bytes, sent: list[dict[str, Any]]) -> Throughput:
    done = threading.Event()

    def send() -> None:
        for _ in range(100):
            if not done.is_set():
                post_batch(body)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        return load("/predict", sent, 1)
    finally:
        done.set()
        sender.join()


def _cells(measured: Throughput) -> list[float]:
    return [measured.rate, measured.median, measured.p99]


def _for_peers(work: Workload) -> Path:
    """The same fitted models, in the files that the peers load."""
    (folder := WORK / "peers").mkdir(exist_ok=True)
    version, forest = open_version(work.models).version, work.libraries["forest"][-1]
    joblib.dump(forest, folder / "forest.joblib")
    joblib.dump(work.libraries["boosted"], folder / "boosted.joblib")
    work.libraries["boosted"].save_model(folder / "boosted.bst")
    weights = work.blend if version.champion == "blend" else {version.champion: 1.0}
    # A scorecard has no library of its own. Leaving it out only makes the peer quicker.
    parts = [(name, work.libraries[name], w) for name, w in weights.items() if work.libraries[name]]
    categories = {
        field.name: {label: code for code, label in enumerate(field.categories)}
        if isinstance(field, CategoryField)
        else None
        for field in version.schema.fields
    }
    joblib.dump((forest, parts, categories), folder / "plain.joblib")
    return folder
