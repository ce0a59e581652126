import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client

from loanscore_training.data.simulation import TARGET, simulate
from tests.running import background, eventually, free_port, loanscore

pytestmark = pytest.mark.long
DASK = Path(sys.executable).with_name("dask")


@pytest.fixture
def cluster(tmp_path):
    """Runs a command on a scheduler and two workers, and kills one worker while it has a task."""
    port = free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:
        stack.enter_context(
            background(
                DASK, "scheduler", *local, "--port", str(port), "--dashboard-address", "127.0.0.1:0"
            )
        )
        worker = [
            DASK,
            "worker",
            address,
            *local,
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            tmp_path,
        ]
        workers = [stack.enter_context(background(*worker, "--name", str(at))) for at in range(2)]
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(2)

        def run(*arguments):
            named = {info["name"]: at for at, info in client.scheduler_info()["workers"].items()}
            doomed = named.get("0") or named[0]
            with ThreadPoolExecutor() as pool:
                done = pool.submit(loanscore, *arguments, "--scheduler", address)
                eventually(lambda: client.processing()[doomed], 90)
                workers[0].kill()
                return done.result()

        yield run


def test_training_gives_the_same_models_when_a_worker_is_killed(cluster, book, tmp_path):
    book[:1000].to_csv(tmp_path / "book.csv", index=False)
    train = [
        "train",
        tmp_path / "book.csv",
        "--target",
        TARGET,
        "--json",
        "--models",
        tmp_path / "models",
    ]
    assert (
        json.loads(cluster(*train).stdout)["models"]
        == json.loads(loanscore(*train).stdout)["models"]
    )


def test_a_folder_gets_the_same_scores_when_a_worker_is_killed(cluster, trained, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for part in range(4):
        simulate(20_000, seed=part).table.to_parquet(folder / f"{part}.parquet")
        simulate(20_000, seed=part).table.to_csv(folder / f"{part}.csv", index=False)
    score = ["score", folder, "--models", trained.path.parent, "-o"]
    assert "160,000 rows" in cluster(*score, tmp_path / "there").stderr
    loanscore(*score, tmp_path / "here")
    for path in (tmp_path / "here").iterdir():
        read = pd.read_csv if path.suffix == ".csv" else pd.read_parquet
        pd.testing.assert_frame_equal(read(path), read(tmp_path / "there" / path.name))
