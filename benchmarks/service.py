"""The service over HTTP, with its log on, beside servers that keep no log."""

import json
import threading
from collections.abc import Iterator
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Any

import joblib

from benchmarks import servers
from benchmarks.servers import Contender, Server, Throughput, in_turns
from benchmarks.setting import WORK, Workload, report, seconds, workload
from loanscore.registry.loading import load_from_registry
from loanscore.schema.fields import CategoryField

TABLE = "taiwan"


def singles() -> None:
    work = workload(TABLE)
    folder, sent = _for_peers(work), applications(work)
    models = load_from_registry(work.models).version.models

    def rivals(model: str, *, batching: bool) -> dict[str, Contender]:
        # The peers are sent rows that are already encoded, which spares them that work.
        rows = models[model].encoding.apply(work.X[:500]).tolist()
        tensors = [
            {"inputs": [{"name": "x", "shape": [1, len(r)], "datatype": "FP64", "data": r}]}
            for r in rows
        ]
        mlserver = servers.mlserver(folder, model, batching=batching)
        bentoml = servers.bentoml(folder, model, batching=batching)
        found = {
            "loanscore": Contender(
                servers.ours(work.models, model=model), "/predict?reasons=false", sent
            ),
            "MLServer": Contender(mlserver, "/v2/models/m/infer", tensors),
            "BentoML": Contender(bentoml, "/predict", [{"rows": [row]} for row in rows]),
        }
        if not batching:
            found["FastAPI and joblib"] = Contender(servers.plain(folder), "/predict", rows)
        return found

    contenders = {
        (model, name): contender
        for model in ("forest", "boosted")
        for name, contender in rivals(model, batching=True).items()
    }
    contenders["none", "An empty FastAPI handler"] = Contender(
        servers.plain(folder), "/empty", sent
    )
    for name, keyed in (("loanscore", False), ("loanscore, each with an Idempotency-Key", True)):
        contenders["champion", name] = Contender(
            servers.ours(work.models), "/predict?reasons=false", sent, keyed
        )
    busy, alone = in_turns(contenders, 32), in_turns(rivals("forest", batching=False), 1, 5)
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
            with servers.plain(_for_peers(work), pinned=False) as peer:
                theirs = seconds(partial(peer.post_batch, body), 1.5)
            new_bodies = map(with_new_ids, repeat(body), count())
            for ids, bodies in (("new", new_bodies), ("repeated", repeat(body))):
                with servers.ours(work.models, pinned=False) as server:
                    ours = seconds(partial(_post_next, server, bodies), 1.5)
                    idle = server.load("/predict?reasons=false", sent, 1).p99
                    during = _during_batches(server, bodies, sent).p99
                yield [table, ids, ours, theirs, theirs / ours, idle, during, during / idle]

    headings = (
        "Table",
        "Ids",
        "loanscore, s",
        "FastAPI and pandas, s",
        "Ratio",
        "/predict p99 when idle, ms",
        "During batches, ms",
        "Ratio",
    )
    report("/predict/batch, 100,000 rows of CSV, champion", headings, rows())


def applications(work: Workload) -> list[dict[str, Any]]:
    return [row | {"id": f"A-{at}"} for at, row in enumerate(as_objects(work.frame[:500]))]


def as_objects(frame: Any) -> list[dict[str, Any]]:
    """Rows of text as a program would send them, with numbers as numbers."""
    return list(json.loads(frame.apply(_typed).to_json(orient="records")))


def _typed(column: Any) -> Any:
    try:
        return column.astype(float)
    except ValueError:
        return column


def large_csv(work: Workload, rows: int) -> bytes:
    frame = work.frame.sample(rows, replace=True, random_state=0)
    return frame.assign(id=[f"A-{at:07d}" for at in range(rows)]).to_csv(index=False).encode()


def with_new_ids(body: bytes, turn: int) -> bytes:
    """A batch with ids that only this turn has. An id that was decided before costs more."""
    return body.replace(b"A-0", b"%02d-0" % turn)


def _post_next(server: Server, bodies: Iterator[bytes]) -> None:
    server.post_batch(next(bodies))


def _during_batches(
    server: Server, bodies: Iterator[bytes], sent: list[dict[str, Any]]
) -> Throughput:
    done = threading.Event()

    def send() -> None:
        for _ in range(100):
            if not done.is_set():
                _post_next(server, bodies)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        return server.load("/predict?reasons=false", sent, 1)
    finally:
        done.set()
        sender.join()


def _cells(measured: Throughput) -> list[float]:
    return [measured.rate, measured.median, measured.p99]


def _for_peers(work: Workload) -> Path:
    """The same fitted models, in the files that the peers load."""
    (folder := WORK / "peers").mkdir(exist_ok=True)
    version, forest = load_from_registry(work.models).version, work.libraries["forest"][-1]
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
