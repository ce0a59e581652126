import gzip
import io
import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

from loanscore_training.data.simulation import simulate
from tests.app.api.lender_with_lists import applicants, train_with_lists
from tests.books import records
from tests.running import InstalledServer, eventually

pytestmark = pytest.mark.long
MIB = 1 << 20
WORKERS_MOST = 3072 * MIB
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
    "body": ("/predict", JSON, lambda: b" " * 33 * MIB, 413),
    "body of no stated length": ("/predict", JSON, lambda: iter([b" " * MIB] * 34), 413),
    "values": ("/predict", JSON, lambda: b"[" + b"{}," * 10_000_000 + b"{}]", 413),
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
    "Parquet binary": (
        "/predict/batch",
        PARQUET,
        lambda: as_parquet(
            pa.DictionaryArray.from_arrays(
                np.zeros(100_000, np.int32), pa.array([b"x" * 20_000], pa.binary(20_000))
            )
        ),
        413,
    ),
    "reasons": ("/predict/batch?reasons=true", JSON, lambda: json.dumps([{}] * 100_001), 413),
}


def cap(server, room):
    """Let it map no more than `room` beyond what it has at rest."""
    most = psutil.Process(server.process.pid).memory_info().data + room
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (most, most))


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


@pytest.fixture(scope="module")
def capped(copy_registry):
    with InstalledServer(
        copy_registry(), max_waiting_explanations=2, max_waiting_batches=2
    ) as server:
        cap(server, 2048 * MIB)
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
    assert peak_memory(capped) < 1200 * MIB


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


def test_an_ignored_nested_field_counts_as_no_row(capped, application):
    nested = application | {"history": [{"month": month} for month in range(30)]}
    assert len(capped.post("/predict/batch", json=[nested] * 10_000).json()) == 10_000


def begun(server, path, length, body):
    line = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    key = server.headers["Authorization"]
    head = f"POST {path} HTTP/1.1\r\nAuthorization: {key}\r\nContent-Length: {length}\r\n\r\n"
    line.sendall(head.encode() + body)
    return line


def test_stalled_callers_take_no_place_and_are_cut_off(models, application):
    with InstalledServer(models, transfer_timeout=3) as server, ExitStack() as lines:
        paths = ["/predict/batch"] * 20 + ["/explain"] * 200
        stalled = [lines.enter_context(begun(server, path, 100, b"[")) for path in paths]
        silent = lines.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
        assert server.post("/predict/batch", json=[application]).is_success
        assert server.post("/explain", json=application).is_success
        assert all(b" 408 " in line.recv(100) for line in stalled)
        with suppress(ConnectionResetError):
            assert silent.recv(100) == b""


def test_a_caller_that_never_reads_is_cut_off_and_rows_that_decide_nothing_log_little(models):
    body = json.dumps([{}] * 250_000).encode()
    with (
        InstalledServer(models, transfer_timeout=1) as server,
        begun(server, "/predict/batch", len(body), body),
    ):
        process = psutil.Process(server.process.pid)
        server.client.close()
        eventually(lambda: len(process.net_connections("tcp")) == 1, 120)
        assert sum(file.stat().st_size for file in (models / "log").glob("*.sqlite*")) < 10 * MIB


LARGEST = {
    "wide rows": lambda row: [row | {f"other_{n}": n / 7 for n in range(25)}] * 250_000,
    "distinct keys": lambda row: [
        row | {f"{60 * at + n:x}": n for n in range(60)} for at in range(240_000)
    ],
}


@pytest.mark.parametrize("kind", LARGEST)
def test_a_worker_keeps_within_its_stated_memory_under_the_largest_batches(
    models, application, kind
):
    body = json.dumps(LARGEST[kind](application), separators=(",", ":")).encode()
    with InstalledServer(models) as server, ThreadPoolExecutor(8) as pool:
        cap(server, WORKERS_MOST + 1024 * MIB)  # What is mapped is not all in use.

        def status(_):
            with suppress(httpx.TransportError):  # A refusal can come while it is still sending.
                return server.post("/predict/batch", content=body, timeout=300).status_code
            return 429

        assert {200} <= set(pool.map(status, range(8))) <= {200, 429}
        assert peak_memory(server) < WORKERS_MOST


@pytest.fixture
def with_lists(tmp_path):
    return train_with_lists(tmp_path / "models")


def application_with(record_count, *, other_fields=0):
    _, _, (application, *_), _ = applicants(5, seed=1)
    record = {"kind": "overdraft", "opened": "2015-01-05", "due": "2015-02-04", "repaid": None}
    others = {f"f{n}": 0.5 for n in range(other_fields)}
    loans = [record | others | {"amount": number + 0.5} for number in range(record_count)]
    return application | {"earlier": loans}


def test_the_longest_list_keeps_no_other_caller_waiting_for_long(with_lists):
    body = json.dumps(application_with(100_000)).encode()
    short = application_with(3)
    with InstalledServer(with_lists) as server, ThreadPoolExecutor(1) as pool:
        assert server.post("/predict", json=short).is_success
        moments = [time.monotonic()]
        long = pool.submit(server.post, "/predict", content=body)
        while not long.done():
            assert server.post("/predict", json=short).is_success
            moments.append(time.monotonic())
        assert long.result().is_success
        assert np.diff(moments).max() < (moments[-1] - moments[0]) / 2


@pytest.mark.parametrize("kind", [JSON, PARQUET])
def test_a_worker_keeps_within_its_stated_memory_under_the_most_records(with_lists, kind):
    rows = [application_with(1000, other_fields=14 if kind == JSON else 6)] * 1000
    if kind == JSON:
        body = json.dumps(rows, separators=(",", ":")).encode()
    else:
        parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
        body = file.getvalue()
    with InstalledServer(with_lists) as server:
        headers = {"Content-Type": kind}
        assert server.post("/predict/batch", content=body, headers=headers, timeout=300).is_success
        page = server.get("/decisions?limit=1000")
        assert (len(page.json()), "Link" in page.headers) == (200, True)
        assert peak_memory(server) < WORKERS_MOST
