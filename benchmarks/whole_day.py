"""The work that follows a decision, through each interface, at two sizes."""

import io
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import loanscore
from benchmarks import servers
from benchmarks.setting import COMMAND, WORK, report, seconds, whole_process
from loanscore_app.demo.history import STRATEGY_FILE
from loanscore_app.demo.tape import Loan, rows_of
from loanscore_training.data.simulated_lists import EARLIER_LOANS, carried, earlier_loans
from loanscore_training.data.simulation import ID, TARGET, simulate

SIZES = (5_000, 50_000)
_MONTHS_ON_THE_TAPE = 13
_QUICKLY = ("--only", "boosted", "--search", "none")
Timings = Iterator[tuple[str, float]]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        home = Path(name)
        book = simulate(4000).table
        book.to_csv(table := home / "book.csv", index=False)
        earlier_loans(book).to_csv(records := home / "records.csv", index=False)
        given = ("--target", TARGET, "--id", ID, "--list", f"{EARLIER_LOANS}={records}")
        for words in (
            ("train", table, *given, *_QUICKLY),
            ("promote", "--strategy", STRATEGY_FILE),
        ):
            command = [COMMAND, *words, "--models", home / "models"]
            subprocess.run(command, check=True, capture_output=True)
        small, large = (dict(_at_size(home, size)) for size in SIZES)
    rows = ([work, small[work], large[work]] for work in small)
    report("In seconds, by applications", ("Work", *(f"{size:,}" for size in SIZES)), rows)


def _once(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _at_size(home: Path, size: int) -> Timings:
    folder = home / str(size)
    models = shutil.copytree(home / "models", folder / "models")
    sent = simulate(size, seed=1).table
    records = earlier_loans(sent, seed=1)
    sent.to_csv(table := folder / "sent.csv", index=False)
    records.to_csv(list_file := folder / "records.csv", index=False)
    with_list = ("--list", f"{EARLIER_LOANS}={list_file}")

    def command(*words: object) -> float:
        state = f"LOANSCORE_STATE={folder / 'state'}"
        return whole_process("env", state, COMMAND, *words, "--models", models)[0]

    # The larger tape has more rows than a request may have by default.
    with servers.ours(
        models, pinned=False, LOANSCORE_STATE=folder / "state", LOANSCORE_MAX_BATCH_ROWS=1_000_000
    ) as server:
        body = sent.assign(**{EARLIER_LOANS: [*map(json.dumps, carried(sent, records))]})
        content = body.to_csv(index=False).encode()
        replies: list[bytes] = []
        yield "A CSV batch with a list", _once(lambda: replies.append(server.post_batch(content)))
        answers = pd.read_csv(io.BytesIO(replies[0]))
        (tape := folder / "tape.csv").write_text(_tape_of(sent, answers).to_csv(index=False))
        yield from _over_http(server, answers, tape)

    lists = {EARLIER_LOANS: records}
    yield (
        "Python `score`, with a list",
        seconds(partial(loanscore.load(models).score, sent, lists=lists)),
    )
    yield "`score --list`", command("score", table, *with_list, "-o", folder / "scores.csv")
    yield "`backtest --list`", command("backtest", STRATEGY_FILE, table, *with_list)
    yield "`loans load`, again", command("loans", "load", tape)
    yield "`forecast`", command("forecast")
    yield "`log export`", command("log", "export", "-o", folder / "export.parquet")
    yield "`train --log`, one model", command("train", "--log", "--horizon", 12, *_QUICKLY)


def _tape_of(sent: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    random = np.random.default_rng(0)
    booked_on = np.datetime64("today", "D") + 1
    last_month = booked_on.astype("datetime64[M]") + _MONTHS_ON_THE_TAPE - 1
    lent = answers.assign(amount=sent["loan_amount"], defaults=sent[TARGET])
    loans = [
        Loan(row.decision_id, booked_on, row.amount, row.rate, 36, bool(row.defaults))
        for row in lent[lent["decision"] == "approve"].itertuples()
    ]
    return pd.DataFrame([row for loan in loans for row in rows_of(loan, last_month, random)])


def _over_http(server: servers.Server, answers: pd.DataFrame, tape: Path) -> Timings:
    def call(path: str, **body: Any) -> Any:
        method = "POST" if body else "GET"
        return servers.CLIENT.request(method, server.url + path, **body).raise_for_status()

    as_csv = {"Content-Type": "text/csv"}
    yield (
        "`/loans`, with 13 months",
        _once(partial(call, "/loans", content=tape.read_bytes(), headers=as_csv)),
    )
    referrals = answers[answers["decision"] == "refer"]
    last, waiting = referrals.iloc[-1], iter(referrals["decision_id"])
    edited = {"strategy": call("/strategy/text").text.replace("cutoff = 0.25", "cutoff = 0.3")}
    for name, work in {
        "`/referrals`": partial(call, "/referrals"),
        "`/referrals/counts`": partial(call, "/referrals/counts"),
        "A case": partial(call, f"/decisions/{last['decision_id']}/case"),
        "`/applications?id=`": partial(call, f"/applications?id={last['id']}"),
        "A page of `/applications`": partial(call, "/applications?changed_since=2020-01-01"),
        "A rescoring": lambda: call(f"/decisions/{next(waiting)}/rescore", json={"income": 90_000}),
        "`/strategy/check`": partial(call, "/strategy/check", json=edited),
        "A proposal's back-test": partial(call, "/proposals?trial=true", json=edited),
        "`/monitoring`, with the book": partial(call, "/monitoring"),
        "`/forecast`": partial(call, "/forecast"),
    }.items():
        yield name, seconds(work, 0.1)
