"""How fast lists are searched, reduced and served, beside other tools that do the same work."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from threadpoolctl import threadpool_limits

import loanscore
from benchmarks import lists, servers
from benchmarks.large_lists import RECORDS_FOR_EACH, transactions_of
from benchmarks.linked_tables import LinkedTable, berka, home_credit, taiwan
from benchmarks.peers import pandas_lists
from benchmarks.servers import Contender, in_turns
from benchmarks.setting import WORK, report, seconds
from loanscore.arrays import Floats
from loanscore.offline.frame_scoring import Table, sheet_or_path
from loanscore.registry.loading import load_from_registry
from loanscore.schema.schema import Schema
from loanscore.tables.reading import read_lists, read_table
from loanscore.tables.sheet import ReadOptions
from loanscore_training.data.simulated_lists import carried
from loanscore_training.data.simulation import DATE, ID, TARGET, simulate

FOLDER = WORK / "list-speed"
MANY_RECORDS = 5_000_000
RECORDS_IN_A_REQUEST = 200
_TRAINING_LOANS = 3000
_REQUESTS = 100
_PATIENCE_IN_SECONDS = 18

_EACH = "for t in transactions"
_AGE = f"days_between(t.booked_at, {DATE})"
FORMULAS = {
    "records": f"count(t {_EACH})",
    "recent_records": f"count(t {_EACH} if {_AGE} <= 90)",
    "turnover": f"sum(t.amount {_EACH})",
    "recent_turnover": f"sum(t.amount {_EACH} if {_AGE} <= 90)",
    "mean_amount": f"mean(t.amount {_EACH})",
    "largest_amount": f"max(t.amount {_EACH})",
    "mean_balance": f"mean(t.balance {_EACH})",
    "lowest_balance": f"min(t.balance {_EACH})",
    "latest_balance": f"last(t.balance {_EACH})",
    "recent_balance": f"mean(t.balance {_EACH} if {_AGE} <= 90)",
    "share_overdrawn": f"mean(t.balance < 0 {_EACH})",
    "mean_salary": f"mean(t.amount {_EACH} if t.kind == 'salary')",
    "days_since_salary": f"min({_AGE} {_EACH} if t.kind == 'salary')",
    "share_gambling": f"mean(t.kind == 'gambling' {_EACH})",
    "gambled": f"sum(t.amount {_EACH} if t.kind == 'gambling' and {_AGE} <= 365)",
    "mean_rent": f"mean(t.amount {_EACH} if t.kind == 'rent')",
    "recent_cash": f"sum(t.amount {_EACH} if t.kind == 'cash' and {_AGE} <= 90)",
    "fees": f"count(t {_EACH} if t.kind == 'fee')",
    "days_since_latest": f"min({_AGE} {_EACH})",
    "days_of_history": f"max({_AGE} {_EACH})",
}
"""The inputs that `peers/pandas_lists.py` works out by hand, in the same order."""


def main() -> None:
    finding()
    deriving()
    serving()


def finding() -> None:
    """Each tool goes from the tables to every loan's inputs. Imports and starts are not timed.

    The peers read none of the loans' own columns, so our audit of those is shown apart. They search
    once. Our time has six searches, since `train` repeats its search without each fold.
    """
    headings = ("Table", "Records", *(f"{name}, s" for name in (*lists.PEERS, lists.OURS)))
    title = f"Finding inputs on one core. featuretools is stopped after {_PATIENCE_IN_SECONDS} s"
    report(title, (*headings, "Ratio to the faster", "Own columns, s"), _finding_rows())


def _finding_rows() -> Iterator[list[object]]:
    tables = [berka(), taiwan(), home_credit()]
    # A first search loads the kernels.
    _seconds_to_audit(tables[0])
    for table in tables:
        with _on_one_core():
            featuretools = _seconds_of_featuretools(table)
            _, getml = lists.PEERS["getML"].run(table, _first_fold(table))
            whole = _seconds_to_audit(table)
            of_own_columns = _seconds_to_audit(replace(table, lists={}, list_dates={}))
        ours = whole - of_own_columns
        records = sum(map(len, table.lists.values()))
        shown = "stopped" if math.isinf(featuretools) else featuretools
        ratio = min(featuretools, getml) / ours
        yield [table.name, f"{records:,}", shown, getml, ours, ratio, of_own_columns]


def _seconds_of_featuretools(table: LinkedTable) -> float:
    """It can take minutes, and only the faster peer counts. A stopped run gives infinity."""
    try:
        _, taken = lists.PEERS["featuretools"].run(table, _first_fold(table), _PATIENCE_IN_SECONDS)
    except TimeoutExpired:
        return math.inf
    return taken


def _first_fold(table: LinkedTable) -> Any:
    return next(lists.folds(table, repeats=1))


def _seconds_to_audit(table: LinkedTable) -> float:
    """The whole audit, with any search of lists, and then the found inputs of every loan."""
    is_test = _first_fold(table)
    started = time.perf_counter()
    # A copy of the table has no book that is open already.
    lists.found_by_loanscore(replace(table), is_test)
    return time.perf_counter() - started


@contextmanager
def _on_one_core() -> Iterator[None]:
    """This thread, and the threads and processes that it starts, share the first core."""
    every_core = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(every_core)])
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, every_core)


def deriving(record_count: int = MANY_RECORDS) -> None:
    """Both sides go from the same two tables to the same matrix, and may use every core."""
    title = f"Deriving {len(FORMULAS)} inputs from {record_count:,} records"
    report(title, ("From", "pandas, s", "loanscore, s", "Ratio"), _deriving_rows(record_count))


def _deriving_rows(record_count: int) -> Iterator[list[object]]:
    schema = _schema()
    for source, (loans, records, read) in _sources(record_count).items():
        ours = partial(_derived_by_loanscore, schema, loans, records)
        theirs = partial(_derived_by_pandas, read, loans, records)
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-9)
        their_seconds, our_seconds = seconds(theirs, budget=2), seconds(ours, budget=2)
        yield [source, their_seconds, our_seconds, their_seconds / our_seconds]


def _sources(record_count: int) -> dict[str, tuple[Table, Table, Callable[[Any], pd.DataFrame]]]:
    """The loans and their records in each form, with the way in which pandas reads that form."""
    folder = FOLDER / str(record_count)
    if not (folder / "records.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        book = _book(record_count // RECORDS_FOR_EACH, seed=1)
        loans = pa.Table.from_pandas(book[[ID, DATE]].astype({DATE: "datetime64[s]"}))
        for name, table in (("loans", loans), ("records", transactions_of(book))):
            csv.write_csv(table, folder / f"{name}.csv")
            parquet.write_table(table, folder / f"{name}.parquet")
    texts = folder / "loans.csv", folder / "records.csv"
    typed = folder / "loans.parquet", folder / "records.parquet"
    return {
        "CSV files": (*texts, partial(pd.read_csv, engine="pyarrow")),
        "Parquet files": (*typed, pd.read_parquet),
        "Data frames": (pd.read_parquet(typed[0]), pd.read_parquet(typed[1]), pd.DataFrame),
    }


def _derived_by_pandas(read: Callable[[Any], pd.DataFrame], loans: Table, records: Table) -> Floats:
    inputs = pandas_lists.for_many(read(loans), read(records), key=ID, date=DATE)
    return np.asarray(inputs.to_numpy(np.float64))


def _derived_by_loanscore(schema: Schema, loans: Table, records: Table) -> Floats:
    """These are the steps of `score`, up to the model."""
    options = ReadOptions()
    own, theirs = (sheet_or_path(table, options, "a data frame") for table in (loans, records))
    sheet = read_table(own, options) if isinstance(own, Path) else own
    return schema.parse(replace(sheet, lists=read_lists({"transactions": theirs}, options))).X


def serving(rounds: int = 5) -> None:
    """Both servers derive the inputs and score the same trees. Only ours logs the request."""
    models, sent = _models(), _applications()
    ours = _schema().parse(sent).X
    theirs = [pandas_lists.for_one(one[DATE], one["transactions"]) for one in sent]
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)

    rows = []
    for connections in (32, 1):
        peer = servers.pandas_lists(FOLDER / "boosted.txt", DATE)
        contenders = {
            "FastAPI and pandas": Contender(peer, "/predict", sent),
            "loanscore": Contender(servers.ours(models), "/predict?reasons=false", sent),
        }
        by_hand, own = in_turns(contenders, connections, rounds).values()
        rows.append([connections, by_hand.rate, own.rate, own.rate / by_hand.rate])
    title = f"/predict with a list of {RECORDS_IN_A_REQUEST} records, requests a second on one core"
    report(title, ("Connections", *contenders, "Ratio"), rows)


def _applications() -> list[dict[str, Any]]:
    book = _book(_REQUESTS, seed=2)
    records = transactions_of(book, 2 * RECORDS_IN_A_REQUEST).to_pandas()
    records["booked_at"] = records["booked_at"].dt.strftime("%Y-%m-%dT%H:%M:%S")
    own_fields = json.loads(book.drop(columns=TARGET).to_json(orient="records"))
    return [
        fields | {"transactions": own[:RECORDS_IN_A_REQUEST]}
        for fields, own in zip(own_fields, carried(book, records), strict=True)
    ]


def _book(loan_count: int, seed: int) -> pd.DataFrame:
    return simulate(loan_count, seed=seed).table[[ID, DATE, "loan_amount", TARGET]]


def _models() -> Path:
    """A registry whose version has the twenty inputs. Its trees are also saved for the peer."""
    models = FOLDER / "models"
    if not (FOLDER / "boosted.txt").exists():
        book = _book(_TRAINING_LOANS, seed=0)
        records = transactions_of(book, RECORDS_IN_A_REQUEST).to_pandas()
        trained = loanscore.train(
            book,
            target=TARGET,
            id=ID,
            only=["boosted"],
            search="none",
            no_directions=True,
            lists={"transactions": records},
            list_settings={"transactions": {"search": 0}},
            derived=FORMULAS,
        )
        trained.save(models)
        trained._trained.run.fitted["boosted"].library.save_model(FOLDER / "boosted.txt")
    return models


def _schema() -> Schema:
    return load_from_registry(_models()).version.schema.only(list(FORMULAS))
