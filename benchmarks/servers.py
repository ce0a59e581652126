"""Start loanscore and its peers on loopback, and put them under load with wrk."""

import itertools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx

from benchmarks.setting import COMMAND, HERE, WORK, peer_programs

KEY = "the-benchmarks-own-key-with-every-scope"
CLIENT = httpx.Client(timeout=600, trust_env=False, headers={"Authorization": f"Bearer {KEY}"})
_PORTS = itertools.count(18_400, 2)
NEW_ID = "@" * 16
"""Wherever this stands in a request, each request has a new text of the same length."""
_SCRIPT = """
local requests, turn, run, keyed = {}, 0
function init(arguments)
  run, keyed = arguments[2], arguments[3]
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) (.*)")
    local headers = {["Content-Type"] = "application/json", ["Idempotency-Key"] = keyed and "NEW"}
    headers["Authorization"] = "Bearer KEY"
    requests[#requests + 1] = wrk.format("POST", path, headers, body)
  end
end
function request()
  turn = turn + 1
  local request = requests[turn % #requests + 1]
  return (request:gsub("NEW", string.format("%s%07d", run, turn)))
end
function done(summary, latency)
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, summary.errors.status + summary.errors.timeout)
end
"""
_Name = TypeVar("_Name", bound=Hashable)


@dataclass(frozen=True)
class Throughput:
    rate: float
    median: float
    p99: float
    """Both in milliseconds."""


@dataclass(frozen=True)
class Server:
    pid: int
    url: str

    def load(
        self,
        path: str,
        bodies: Sequence[object],
        connections: int,
        seconds: int = 5,
        *,
        keyed: bool = False,
    ) -> Throughput:
        """From the last core. Any failed request fails the benchmark."""
        script, lines = WORK / "load.lua", WORK / "bodies.jsonl"
        script.write_text(_SCRIPT.replace("KEY", KEY).replace("NEW", NEW_ID))
        pairs = zip(
            itertools.cycle(path.split()), (json.dumps(_with_new_id(body)) for body in bodies)
        )
        lines.write_text("\n".join(map(" ".join, pairs)))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=20s", "-s", script]
        arguments = [lines, f"{time.time_ns() // 10**7 % 10**9:09}", *(["keyed"] if keyed else [])]
        printed = subprocess.check_output(
            [*core(-1), "wrk", *options, self.url, "--", *arguments], text=True
        )
        *figures, failures = map(float, printed.splitlines()[-1].split())
        assert not failures, printed
        return Throughput(*figures)

    def post_batch(self, body: bytes, query: str = "", kind: str = "text/csv") -> bytes:
        reply = CLIENT.post(
            f"{self.url}/predict/batch{query}",
            content=body,
            headers={"Content-Type": kind, "Connection": "close"},
        )
        return reply.raise_for_status().content


def _with_new_id(body: Any) -> Any:
    """An id that has been sent before would continue an application, which real ones seldom do."""
    return body | {"id": NEW_ID} if "id" in body else body


class Contender(NamedTuple):
    server: AbstractContextManager[Server]
    path: str
    """With several paths, separated by spaces, requests go to each in turn."""
    bodies: Sequence[object]
    keyed: bool = False


def in_turns(
    contenders: Mapping[_Name, Contender], connections: int, rounds: int = 15
) -> dict[_Name, Throughput]:
    """Medians over rounds of a second each, after one to warm up.

    A shared machine's speed wanders, so the servers take turns. All but one are paused.
    """
    with ExitStack() as stack:
        servers, measured = {}, {name: list[Throughput]() for name in contenders}
        for name, contender in contenders.items():
            servers[name] = stack.enter_context(contender.server)
            os.killpg(servers[name].pid, signal.SIGSTOP)
        for _ in range(1 + rounds):
            for name, (_, path, bodies, keyed) in contenders.items():
                os.killpg(servers[name].pid, signal.SIGCONT)
                time.sleep(0.2)  # It finishes whatever it was paused in.
                measured[name].append(servers[name].load(path, bodies, connections, 1, keyed=keyed))
                time.sleep(0.2)
                os.killpg(servers[name].pid, signal.SIGSTOP)
    return {
        name: Throughput(*map(statistics.median, zip(*map(astuple, turns[1:]), strict=True)))
        for name, turns in measured.items()
    }


def core(which: int) -> list[str]:
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[which])]


@contextmanager
def serving(
    command: Sequence[object], port: int, ready: str, *, pinned: bool = True, **env: object
) -> Iterator[Server]:
    """Yields once `ready` answers. A pinned server has the first core to itself."""
    process = subprocess.Popen(
        [*(core(0) if pinned else []), *map(str, command)],
        env=os.environ | {name: str(value) for name, value in env.items()},
        cwd=HERE / "peers",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    server = Server(process.pid, f"http://127.0.0.1:{port}")
    try:
        for _ in range(2400):
            assert process.poll() is None, f"{command} exited"
            with suppress(httpx.TransportError):
                if CLIENT.get(server.url + ready).is_success:
                    break
            time.sleep(0.05)
        yield server
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGCONT)
            process.terminate()
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def ours(
    models: Path,
    *,
    model: str | None = None,
    strategy: Path | None = None,
    pinned: bool = True,
    prepare: Callable[[Path], object] | None = None,
    **env: object,
) -> Iterator[Server]:
    """With its log on SQLite, on the same disk as the checkout. `prepare` changes its registry."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        registry, port = shutil.copytree(models, Path(folder) / "models"), next(_PORTS)
        for name, value in (("--model", model), ("--strategy", strategy)):
            if value:
                promote = [COMMAND, "promote", name, value, "--models", registry]
                subprocess.run(list(map(str, promote)), check=True, capture_output=True)
        if prepare:
            prepare(registry)
        command = [COMMAND, "serve", "--port", port, "--models", registry]
        with serving(
            command, port, "/health/ready", pinned=pinned, LOANSCORE_API_KEYS=KEY, **env
        ) as server:
            yield server


def plain(folder: Path, *, pinned: bool = True) -> Any:
    port = next(_PORTS)
    command = [sys.executable, "-m", "uvicorn", "plain:app", "--port", port, "--no-access-log"]
    return serving(command, port, "/docs", pinned=pinned, PEER_MODELS=folder)


@contextmanager
def by_hand(folder: Path, *, pinned: bool = True, database_url: str = "") -> Iterator[Server]:
    port, python = next(_PORTS), peer_programs("kernels") / "python"
    command = [python, "-m", "uvicorn", "by_hand:app", "--port", port, "--no-access-log"]
    with tempfile.TemporaryDirectory(dir=WORK) as state:
        log = {"PEER_LOG": f"{state}/log.sqlite", "PEER_DATABASE_URL": database_url}
        with serving(command, port, "/docs", pinned=pinned, PEER_MODELS=folder, **log) as server:
            yield server


def pandas_lists(model: Path, date: str) -> Any:
    port, program = next(_PORTS), "pandas_lists:server"
    command = [sys.executable, "-m", "uvicorn", "--factory", program, "--no-access-log"]
    return serving([*command, "--port", port], port, "/docs", PEER_MODEL=model, PEER_DATE=date)


def bentoml(folder: Path, model: str, *, batching: bool) -> Any:
    program, port = peer_programs("bentoml") / "bentoml", next(_PORTS)
    command = [program, "serve", "bento:Scorer", "--host", "127.0.0.1", "--port", port]
    settings = {"PEER_MODELS": folder, "PEER_MODEL": model, "PEER_BATCHING": int(batching)}
    settings |= {"BENTOML_DO_NOT_TRACK": True, "BENTOML_HOME": folder / f"bento-{port}"}
    return serving(command, port, "/readyz", **settings)


def mlserver(folder: Path, model: str, *, batching: bool) -> Any:
    port = next(_PORTS)
    (home := folder / f"mlserver-{port}").mkdir(exist_ok=True)
    runtime, file = {
        "forest": ("mlserver_sklearn.SKLearnModel", "forest.joblib"),
        "boosted": ("mlserver_lightgbm.LightGBMModel", "boosted.bst"),
    }[model]
    about = {"name": "m", "implementation": runtime, "parameters": {"uri": str(folder / file)}}
    about |= {"max_batch_size": 32, "max_batch_time": 0.005} if batching else {}
    (home / "model-settings.json").write_text(json.dumps(about))
    ports = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": port + 1,
        "metrics_endpoint": None,
    }
    places = {"metrics_dir": str(home / "metrics"), "environments_dir": str(home / "envs")}
    (home / "settings.json").write_text(
        json.dumps(ports | places | {"parallel_workers": 0, "debug": False})
    )
    command = [peer_programs("mlserver") / "mlserver", "start", home]
    return serving(command, port, "/v2/models/m/ready")
