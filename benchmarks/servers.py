"""Start loanscore and its peers on loopback, and put them under load with wrk."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.setting import COMMAND, HERE, WORK, peer_programs

PORT = 18_400
URL = f"http://127.0.0.1:{PORT}"
_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() turn = turn % #requests + 1; return requests[turn] end
function done(summary, latency)
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, summary.errors.status + summary.errors.timeout)
end
"""


@dataclass(frozen=True)
class Throughput:
    rate: float
    median: float
    p99: float
    """Both in milliseconds."""


def core(which: int) -> list[str]:
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[which])]


@contextmanager
def serving(
    command: Sequence[object], ready: str, *, pinned: bool = True, **env: object
) -> Iterator[int]:
    """Yields the process id, once `ready` answers. A pinned server has the first core to itself."""
    process = subprocess.Popen(
        [*(core(0) if pinned else []), *map(str, command)],
        env=os.environ | {name: str(value) for name, value in env.items()},
        cwd=HERE / "peers",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with httpx.Client(trust_env=False) as client:
            for _ in range(2400):
                assert process.poll() is None, f"{command} exited"
                with suppress(httpx.TransportError):
                    if client.get(URL + ready).is_success:
                        break
                time.sleep(0.05)
        yield process.pid
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def ours(
    models: Path, *, model: str | None = None, pinned: bool = True, state: Path | None = None
) -> Iterator[int]:
    """With its log on SQLite, on the same disk as the checkout."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        registry = shutil.copytree(models, Path(folder) / "models")
        if model:
            (version,) = [path.name for path in registry.glob("2*")]
            subprocess.run(
                [COMMAND, "promote", version, "--model", model, "--models", registry],
                check=True,
                capture_output=True,
            )
        command = [COMMAND, "serve", "--port", PORT, "--models", registry]
        with serving(
            command, "/health/ready", pinned=pinned, LOANSCORE_STATE=state or folder
        ) as pid:
            yield pid


def plain(folder: Path, *, pinned: bool = True) -> Any:
    command = [sys.executable, "-m", "uvicorn", "plain:app", "--port", PORT, "--no-access-log"]
    return serving(command, "/docs", pinned=pinned, PEER_MODELS=folder)


def bentoml(folder: Path, model: str, *, batching: bool) -> Any:
    command = [
        peer_programs("bentoml") / "bentoml",
        "serve",
        "bento:Scorer",
        "--host",
        "127.0.0.1",
        "--port",
        PORT,
    ]
    settings = {"PEER_MODELS": folder, "PEER_MODEL": model, "PEER_BATCHING": int(batching)}
    return serving(
        command, "/readyz", BENTOML_DO_NOT_TRACK=True, BENTOML_HOME=folder / "bento", **settings
    )


def mlserver(folder: Path, model: str, *, batching: bool) -> Any:
    (home := folder / "mlserver").mkdir(exist_ok=True)
    runtime, file = {
        "forest": ("mlserver_sklearn.SKLearnModel", "forest.joblib"),
        "boosted": ("mlserver_lightgbm.LightGBMModel", "boosted.bst"),
    }[model]
    about = {"name": "m", "implementation": runtime, "parameters": {"uri": str(folder / file)}}
    about |= {"max_batch_size": 32, "max_batch_time": 0.005} if batching else {}
    (home / "model-settings.json").write_text(json.dumps(about))
    ports = {
        "host": "127.0.0.1",
        "http_port": PORT,
        "grpc_port": PORT + 1,
        "metrics_endpoint": None,
    }
    places = {"metrics_dir": str(home / "metrics"), "environments_dir": str(home / "envs")}
    (home / "settings.json").write_text(
        json.dumps(ports | places | {"parallel_workers": 0, "debug": False})
    )
    return serving([peer_programs("mlserver") / "mlserver", "start", home], "/v2/models/m/ready")


def load(path: str, bodies: Sequence[object], connections: int, seconds: int = 5) -> Throughput:
    """From the last core, after a second of warming up. Any failed request fails the benchmark."""
    script, lines = WORK / "load.lua", WORK / "bodies.jsonl"
    script.write_text(_SCRIPT)
    lines.write_text("\n".join(map(json.dumps, bodies)))
    for duration in (1, seconds):
        options = ["-t1", f"-c{connections}", f"-d{duration}s", "--timeout=20s", "-s", script]
        printed = subprocess.check_output(
            [*core(-1), "wrk", *options, URL + path, "--", lines], text=True
        )
    *figures, failures = map(float, printed.splitlines()[-1].split())
    assert not failures, printed
    return Throughput(*figures)
