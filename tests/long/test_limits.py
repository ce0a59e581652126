import gzip
import io
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

from loanscore_training.data.simulation import simulate
from tests.books import records
from tests.running import Server

pytestmark = pytest.mark.long
MIB = 1 << 20
HEADER = simulate(1).table.to_csv(index=False).splitlines()[0].encode() + b"\n"


def as_parquet(column):
    parquet.write_table(
        pa.table({"income": column}), file := io.BytesIO(), compression="zstd", store_schema=False
    )
    return file.getvalue()


def zeros(start=b""):
    return gzip.compress(start + b"0" * 300 * MIB, 1)


JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
PAST_A_LIMIT = {
    "body": ("/predict", JSON, lambda: b" " * 2 * MIB, 413),
    "body of no stated length": ("/predict", JSON, lambda: iter([b" " * MIB] * 3), 413),
    "nesting": ("/predict", JSON, lambda: b"[" * 100_000, 422),
    "batch body": ("/predict/batch", CSV, lambda: iter([b"0" * MIB] * 260), 413),
    "JSON rows": ("/predict/batch", JSON, lambda: b"[" + b"{}," * 30_000_000 + b"{}]", 413),
    "JSON cells": ("/predict/batch", JSON, lambda: b"[" + b"0," * 50_000_000 + b"0]", 413),
    "CSV rows": ("/predict/batch", CSV, lambda: HEADER + (b"1," * 16 + b"1\n") * 250_001, 413),
    "empty lines": ("/predict/batch", CSV, lambda: HEADER + b"\n" * 50_000_000, 413),
    "columns": ("/predict/batch", CSV, lambda: b",".join(b"c%d" % n for n in range(100_000)), 413),
    "gzipped file": ("/predict/batch", CSV, lambda: zeros(HEADER), 413),
    "gzipped body": ("/predict/batch", "gzip", zeros, 413),
    "Parquet rows": ("/predict/batch", PARQUET, lambda: as_parquet(np.zeros(20_000_000)), 413),
    "Parquet text": (
        "/predict/batch",
        PARQUET,
        lambda: as_parquet(
            pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 500_000])
        ),
        413,
    ),
    "reasons": ("/predict/batch?reasons=true", JSON, lambda: json.dumps([{}] * 10_001), 413),
}


@pytest.fixture(scope="module")
def capped(copy_registry):
    """A server that can map at most 2 GiB more than it has at rest."""
    with Server(copy_registry(), max_waiting_explanations=2, max_waiting_batches=2) as server:
        cap = psutil.Process(server.process.pid).memory_info().data + 2048 * MIB
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(capped, application, name):
    path, kind, body, status = PAST_A_LIMIT[name]
    headers = (
        {"Content-Type": JSON, "Content-Encoding": "gzip"}
        if kind == "gzip"
        else {"Content-Type": kind}
    )
    assert capped.post(path, content=body(), headers=headers).json()["status"] == status
    assert capped.post("/predict", json=application).is_success
    peak = Path(f"/proc/{capped.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 1_200_000


def test_a_batch_of_100000_rows_is_within_the_limits(capped):
    assert (
        len(capped.post("/predict/batch", json=records(simulate(100_000).table)).json()) == 100_000
    )


@pytest.mark.parametrize(
    "path", ["/explain?model=hybrid", "/predict/batch?model=hybrid&reasons=true"]
)
def test_queued_work_past_the_limit_gets_429(capped, application, path):
    body = [application] * 20 if "batch" in path else application
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: capped.post(path, json=body), range(48)))
    assert {(reply.status_code, "retry-after" in reply.headers) for reply in replies} == {
        (200, False),
        (429, True),
    }
