"""Whether time and memory grow faster than the table, or with the log at all."""

import io
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks import servers
from benchmarks.service import applications, large_csv, with_new_ids
from benchmarks.setting import (
    COMMAND,
    PUBLIC,
    TABLES,
    WORK,
    report,
    seconds,
    whole_process,
    workload,
)


def tables() -> None:
    file, target = TABLES["loan_default"]
    frame, random = pd.read_csv(PUBLIC / file), np.random.default_rng(0)

    def rows() -> Iterator[list[object]]:
        for times in (1, 10):
            # Sums of money are shaken, or the copies would be found to repeat.
            grown = pd.concat([frame] * times, ignore_index=True).assign(
                ID=lambda table: table.index
            )
            for name in ("loan_amount", "income", "LTV"):
                grown[name] = (grown[name] * random.uniform(0.9, 1.1, len(grown))).round(2)
            with tempfile.TemporaryDirectory(dir=WORK) as folder:
                grown.to_csv(table := Path(folder) / "book.csv", index=False)
                runs = [
                    ("audit", "--target", target),
                    ("train", "--target", target),
                    ("score", "-o", f"{folder}/out.csv"),
                ]
                costs = [
                    whole_process(COMMAND, name, table, *more, "--models", f"{folder}/models")
                    for name, *more in runs
                ]
            yield [f"{len(grown):,}", *(figure for cost in costs for figure in cost)]

    report(
        "loan_default, and ten times its rows",
        ("Rows", "audit, s", "MB", "train, s", "MB", "score, s", "MB"),
        rows(),
    )


def log() -> None:
    work = workload("loan_default")
    sent = applications(work)
    turns = count()

    def rows(server: servers.Server) -> Iterator[list[object]]:
        own = psutil.Process(server.pid).memory_full_info().uss / 1e6
        for total, size, batches in ((5_000, 5_000, 1), (5_000_000, 100_000, 50)):
            body = large_csv(work, size)
            for batch in range(batches):
                answers = server.post_batch(with_new_ids(body, next(turns)))
                if batch % 5 == 0:
                    _report_outcomes(server, answers)
            decision = answers.splitlines()[size // 2].split(b'"')[1].decode()
            paths = (
                "/monitoring",
                "/metrics",
                f"/decisions/{decision}",
                "/decisions?id=00-0000077",
            )
            get = partial(servers.CLIENT.get, headers={"Accept": "text/plain"})
            looks = [1e3 * seconds(partial(get, server.url + path)) for path in paths]
            after = psutil.Process(server.pid).memory_full_info().uss / 1e6
            yield [
                f"{total:,}",
                server.load("/predict", sent, 1, 2).median,
                *looks,
                f"{own:.0f}, then {after:.0f}",
            ]

    headings = (
        "Decisions",
        "/predict",
        "/monitoring",
        "/metrics",
        "By decision id",
        "By application id",
        "Worker's own MB",
    )
    with servers.ours(work.models, pinned=False, LOANSCORE_HORIZON_DAYS=0) as server:
        report("As the log grows, in ms", headings, rows(server))


def upkeep() -> None:
    work = workload("taiwan")

    def rows() -> Iterator[list[object]]:
        for size in (1_000, 100_000):
            with (
                tempfile.TemporaryDirectory(dir=WORK) as state,
                servers.ours(work.models, pinned=False, LOANSCORE_STATE=state) as server,
            ):
                answers = server.post_batch(large_csv(work, size))
                reporting = seconds(partial(_report_outcomes, server, answers))
                command = ("env", f"LOANSCORE_STATE={state}", COMMAND, "log")
                jobs = [
                    ("export", "-o", f"{state}/log.csv"),
                    ("replay",),
                    ("erase", "A-0000077"),
                    ("purge", "--older-than", 0, "--yes"),
                ]
                taken = [whole_process(*command, *job, "--models", work.models)[0] for job in jobs]
            yield [f"{size:,}", reporting, *taken]

    headings = ("Decisions", "/outcomes", "log export", "log replay", "log erase", "log purge")
    report("Keeping the log, in seconds", headings, rows())


def _report_outcomes(server: servers.Server, answers: bytes) -> None:
    loans = pd.read_csv(io.BytesIO(answers), usecols=["decision_id", "probability"])
    loans["defaulted"] = np.random.default_rng(0).random(len(loans)) < loans.pop("probability")
    reply = servers.CLIENT.post(
        f"{server.url}/outcomes",
        content=loans.to_csv(index=False),
        headers={"Content-Type": "text/csv"},
    )
    assert reply.json()["recorded"] == len(loans)
