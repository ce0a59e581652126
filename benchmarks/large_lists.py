"""Training and scoring with a very long list of bank transactions, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.setting import COMMAND, WORK, report, whole_process
from loanscore_training.data.simulation import DATE, ID, TARGET, simulate

LOANS = (50_000, 500_000)
RECORDS_FOR_EACH = 40
KINDS = ("salary", "rent", "groceries", "cash", "transfer", "gambling", "fee")
SECONDS_IN_DAY = 86_400


def main() -> None:
    headings = ("Loans", "Records", "`train`, s", "Peak, MB", "`score`, s", "Peak, MB")
    report("A default run with one list, from CSV files", headings, _rows())


def _rows() -> Iterator[list[object]]:
    for count in LOANS:
        folder = WORK / f"transactions-{count}"
        loans, records = _files(folder, count)
        shared = ("--list", f"transactions={records}", "--models", folder / "models")
        trained = whole_process(COMMAND, "train", loans, "--target", TARGET, "--fresh", *shared)
        out = folder / "scores.parquet"
        scored = whole_process(COMMAND, "score", loans, "--out", out, *shared)
        yield [f"{count:,}", f"{count * RECORDS_FOR_EACH:,}", *trained, *scored]


def _files(folder: Path, count: int) -> tuple[Path, Path]:
    loans, records = folder / "loans.csv", folder / "transactions.csv"
    if not loans.exists():
        folder.mkdir(parents=True, exist_ok=True)
        book = simulate(count).table
        csv.write_csv(transactions_of(book), records)
        book.to_csv(loans, index=False)
    return loans, records


def transactions_of(book: pd.DataFrame, for_each: int = RECORDS_FOR_EACH) -> pa.Table:
    """They come in no order, and each has its own time of day. A tenth are later than the loan."""
    random = np.random.default_rng(0)
    count = len(book) * for_each
    owners = random.integers(0, len(book), count)
    defaulted = book[TARGET].to_numpy()[owners]
    applied_on = book[DATE].to_numpy().astype("datetime64[s]")[owners]
    seconds = random.integers(-720 * SECONDS_IN_DAY, 80 * SECONDS_IN_DAY, count)
    kinds = random.integers(0, len(KINDS), count)
    kinds[random.random(count) < 0.02 * defaulted] = KINDS.index("gambling")
    return pa.table(
        {
            "transaction_id": np.arange(count),
            ID: pa.array(book[ID].tolist()).take(owners),
            "booked_at": applied_on + seconds,
            "kind": pa.array(KINDS).take(kinds),
            "amount": random.lognormal(4, 1.2, count).round(2),
            "balance": random.normal(1500 - 120 * defaulted, 1000).round(2),
        }
    )
