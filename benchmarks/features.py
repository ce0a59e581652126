"""The lender's tools, through each interface, on simulated books of three sizes."""

import io
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import loanscore
from benchmarks import servers
from benchmarks.setting import COMMAND, WORK, report, seconds, whole_process
from loanscore.tables import formats
from loanscore_app.api.bodies import XLSX
from loanscore_training.data.simulation import ID, TARGET, simulate

SIZES = (1_000, 10_000, 100_000)
_STRATEGY = """
amount = "loan_amount"
review_from = 0.2
cutoff = 0.3
loss_given_default = 0.6
rules = [{code = "R1", when = "debt_to_income > 45", then = "decline", text = "Too much debt"}]
grades = [{name = "A", below = 0.05, rate = 0.07}, {name = "B", below = 0.3, limit = "income / 2"}]
offer = {least = 1000, step = 100}
"""
Timings = Iterator[tuple[str, float]]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        simulate(10_000).table.to_csv(book := folder / "book.csv", index=False)
        (strategy := folder / "strategy.toml").write_text(_STRATEGY)
        for command in (("train", book, "--target", TARGET), ("promote", "--strategy", strategy)):
            subprocess.run(
                [COMMAND, *command, "--models", folder / "models"], check=True, capture_output=True
            )
        columns = [dict(_at_size(folder, size)) for size in SIZES]
        rows = ([work, *(column[work] for column in columns)] for work in columns[0])
        report("In seconds, by rows", ("Work", *(f"{size:,}" for size in SIZES)), rows)
        report("export", ("Format", "Seconds"), _exports(folder))


def _exports(home: Path) -> Timings:
    for form in ("points", "sql", "onnx", "pmml"):
        model = "scorecard" if form == "points" else "blend"
        words = ("export", "--format", form, "--model", model, "-o", home / form)
        yield form, whole_process(COMMAND, *words, "--models", home / "models")[0]


def _at_size(home: Path, size: int) -> Timings:
    folder, loans = home / str(size), simulate(size, seed=1).table
    models = shutil.copytree(home / "models", folder / "models")
    loans.to_csv(table := folder / "loans.csv", index=False)
    state, strategy = folder / "state", home / "strategy.toml"

    def command(*words: object, models: Path = models) -> float:
        return whole_process(
            "env", f"LOANSCORE_STATE={state}", COMMAND, *words, "--models", models
        )[0]

    with servers.ours(models, pinned=False, LOANSCORE_STATE=state) as server:
        yield from _served(server, loans, lambda: _on_the_log(command, folder, strategy))
    yield (
        "Python `score`, with reasons",
        seconds(partial(loanscore.load(models).score, loans, reasons=True)),
    )
    yield (
        "`score --reasons --carry`",
        command("score", table, "--reasons", "--carry", "sex", "-o", folder / "out.csv"),
    )
    yield "`score` to a workbook", command("score", table, "-o", folder / "out.xlsx")
    yield "`backtest` on a table", command("backtest", strategy, table)
    yield "`recalibrate`", command("recalibrate", table)
    yield "`alternatives`", command("alternatives", table, "--target", TARGET)
    yield from _training(partial(command, models=folder / "trained"), folder, loans)


def _served(
    server: servers.Server, loans: pd.DataFrame, on_the_log: Callable[[], Timings]
) -> Timings:
    def call(method: str, path: str, **more: Any) -> Any:
        return servers.CLIENT.request(method, server.url + path, **more).raise_for_status()

    sent = loans.drop(columns=TARGET)
    # The only live batch, so that the log has as many decisions as the book has rows.
    answers = pd.read_csv(io.BytesIO(server.post_batch(body := sent.to_csv(index=False).encode())))
    decline = answers["decision_id"][answers["decision"] == "decline"].iloc[-1]
    referrals = iter(answers["decision_id"][answers["decision"] == "refer"])
    ruling = {"decision": "approve", "why": "Payslips seen"}
    yield (
        "A review",
        seconds(lambda: call("POST", f"/decisions/{next(referrals)}/review", json=ruling), 0.02),
    )
    for name, path in {
        "A page of referrals": "/decisions?decision=refer&reviewed=false",
        "A notice": f"/decisions/{decline}/notice",
        "`/monitoring/distribution`": "/monitoring/distribution?input=income",
        "`/strategy/backtest`": "/strategy/backtest",
    }.items():
        yield name, seconds(partial(call, "GET", path))
    yield from on_the_log()
    formats.XLSX.write([pa.Table.from_pandas(sent)], workbook := io.BytesIO())
    tensors = [
        {
            "name": name,
            "shape": [len(sent)],
            "datatype": "FP64" if pd.api.types.is_numeric_dtype(cells) else "BYTES",
            "data": cells.replace(np.nan, None).tolist(),
        }
        for name, cells in sent.items()
    ]
    request = servers.CLIENT.build_request(
        "POST", f"{server.url}/v2/models/loanscore/infer", json={"inputs": tensors}
    )
    client = loanscore.Client(server.url, key=servers.KEY)
    for name, work in {
        "A batch of CSV": partial(server.post_batch, body),
        "A batch as a workbook": partial(server.post_batch, workbook.getvalue(), "", XLSX),
        "A batch through `/v2`": lambda: servers.CLIENT.send(request).raise_for_status(),
        "`Client.score`": partial(client.score, sent),
    }.items():
        yield name, seconds(work)


def _on_the_log(command: Callable[..., float], folder: Path, strategy: Path) -> Timings:
    yield "`backtest` on the log", command("backtest", strategy)
    yield "`backup`", command("backup", folder / "backup")
    yield (
        "`restore`",
        whole_process(COMMAND, "restore", folder / "backup", "--models", folder / "restored")[0],
    )


def _training(command: Callable[..., float], folder: Path, loans: pd.DataFrame) -> Timings:
    random = np.random.default_rng(0)
    months = np.where(
        loans[TARGET], random.integers(1, 20, len(loans)), random.integers(6, 48, len(loans))
    )
    more = {"weight": np.where(loans[TARGET], 1, 3), "months": months}
    loans.assign(**more).to_csv(sample := folder / "sample.csv", index=False)
    applied = simulate(len(loans), seed=2).table.drop(columns=[TARGET, "recoveries"])
    applied.to_csv(applicants := folder / "applicants.csv", index=False)
    usual = ("--target", TARGET, "--id", ID, "--only", "boosted", "--only", "scorecard", "--fresh")
    for name, words in {
        "`train`, two models": (folder / "loans.csv",),
        "With `--weight`, `--months` and `--benchmark`": (
            *(sample, "--weight", "weight", "--months", "months", "--horizon", 12),
            *("--benchmark", "bureau_score"),
        ),
        "With `--applications`": (folder / "loans.csv", "--applications", applicants),
    }.items():
        yield name, command("train", *words, *usual)
