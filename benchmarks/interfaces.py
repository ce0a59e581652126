"""Every model through every interface, and the commands as whole processes."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial

import joblib
import pandas as pd

import loanscore
from benchmarks import servers
from benchmarks.service import applications, large_csv
from benchmarks.setting import COMMAND, HERE, WORK, report, seconds, whole_process, workload


def every_model() -> None:
    work = workload("hmeq")
    version, sent, body = loanscore.load(work.models), applications(work), large_csv(work, 20_000)
    (table := WORK / "applications.csv").write_bytes(body)
    frame = pd.read_csv(table)
    array = frame.to_json(orient="records").encode()
    parquet = frame.to_parquet()

    def rows() -> Iterator[list[object]]:
        for model in version.models:
            query = f"?model={model}"
            milliseconds = [
                seconds(partial(version.predict, sent[0], model=model)),
                seconds(partial(version.score, frame[:1], model)),
                seconds(partial(version.score, frame, model)),
                seconds(partial(version.explain, frame[:20], model)),
                server.load(f"/predict{query}", sent, 1, 1).median / 1e3,
                server.load(f"/explain{query}", sent, 1, 1).median / 1e3,
                seconds(partial(server.post_batch, body, query)),
                seconds(partial(server.post_batch, parquet, query, "application/parquet")),
                seconds(partial(server.post_batch, array, query, "application/json")),
                seconds(
                    partial(
                        server.post_batch,
                        json.dumps(sent[:20]).encode(),
                        f"{query}&reasons=true",
                        "application/json",
                    )
                ),
                whole_process(
                    COMMAND,
                    "score",
                    table,
                    "-o",
                    WORK / "out.csv",
                    "--models",
                    work.models,
                    "--model",
                    model,
                )[0],
            ]
            yield [model, *(1e3 * taken for taken in milliseconds)]

    headings = (
        *("Model", "Python predict", "score, 1", "score, 20,000", "explain, 20"),
        *(
            "HTTP /predict",
            "/explain",
            "CSV, 20,000",
            "Parquet, 20,000",
            "JSON, 20,000",
            "reasons, 20",
            "Command, 20,000",
        ),
    )
    with servers.ours(work.models, pinned=False) as server:
        report("Every interface on hmeq, in ms, by number of rows", headings, rows())


def commands() -> None:
    work = workload("taiwan")
    joblib.dump(work.libraries["forest"], pipeline := WORK / "pipeline.joblib")
    table, out = WORK / "applications.csv", WORK / "out.csv"

    def rows() -> Iterator[list[object]]:
        for size in (1_000, 1_000_000, 3_000_000):
            table.write_bytes(large_csv(work, size))
            ours = whole_process(
                COMMAND, "score", table, "-o", out, "--models", work.models, "--model", "forest"
            )
            theirs = whole_process(sys.executable, HERE / "peers/plain.py", pipeline, table, out)
            yield [f"{size:,}", *ours, *theirs, theirs[0] / ours[0]]

    report(
        "loanscore score, CSV to CSV, forest",
        ("Rows", "loanscore, s", "MB", "pandas and joblib, s", "MB", "Ratio"),
        rows(),
    )
    started = time.perf_counter()
    with servers.ours(work.models, pinned=False):
        ready = time.perf_counter() - started
    asking = min(whole_process(COMMAND, "--help")[0] for _ in range(3))
    report("Starting, in seconds", ("--help", "serve, until ready"), [[asking, ready]])
