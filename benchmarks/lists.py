"""What each tool finds in a lender's lists of records, judged by one model on the same folds."""

import hashlib
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.linked_tables import LinkedTable, berka, home_credit, taiwan
from benchmarks.setting import HERE, WORK, peer_programs, report
from loanscore.arrays import Array, Floats
from loanscore.statistics import auc
from loanscore.tables.typed import from_frame
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import Book, open_book
from loanscore_training.data.sources import read_sources
from loanscore_training.settings import Settings

Inputs = Floats | pd.DataFrame
Contender = Callable[[LinkedTable, Array], Inputs]
"""Takes a table and a mask of its test loans, whose targets it must not read. It gives a row of
inputs for every loan, in the table's order."""

KEPT = WORK / "lists"
FOLDS = 5
# berka has only 30 defaults, so its folds are repeated more often.
REPEATS = {berka: 10, taiwan: 2, home_credit: 2}
TREES = 300
MODEL = {
    "objective": "binary",
    "learning_rate": 0.03,
    "num_leaves": 8,
    "min_data_in_leaf": 20,
    "feature_fraction": 0.5,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}

# Both peers keep their aggregations in sets, whose order follows the hash seed.
PEERS_VARIABLES = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# getML's engine listens on fixed ports, and one of them is open on every interface. So it gets a
# network of its own, which has nothing but loopback.
LOOPBACK_ONLY = (
    *("unshare", "--user", "--map-root-user", "--net"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
)


@dataclass(frozen=True)
class Peer:
    """A script in `peers/`, which runs in an environment of its own."""

    environment: str
    script: str
    launcher: Sequence[str] = ()

    @property
    def setup(self) -> bytes:
        """Its script and its requirements, on which its results depend."""
        script = HERE / "peers" / self.script
        requirements = HERE / "requirements" / f"{self.environment}.txt"
        return script.read_bytes() + requirements.read_bytes()

    def run(
        self, table: LinkedTable, is_test: Array, timeout: float | None = None
    ) -> tuple[pd.DataFrame, float]:
        """The inputs that it finds, and the seconds that it takes over them."""
        with tempfile.TemporaryDirectory() as scratch:
            np.save(Path(scratch, "is_test.npy"), is_test)
            self._run_script(_files_for_peers(table), Path(scratch), timeout=timeout)
            seconds = float(Path(scratch, "seconds.txt").read_text())
            return pd.read_parquet(Path(scratch, "inputs.parquet")), seconds

    def _run_script(self, *arguments: Path, timeout: float | None) -> None:
        """Runs the script on one thread, and shows its output only if it fails."""
        python = peer_programs(self.environment) / "python"
        finished = subprocess.run(
            [*self.launcher, python, "-W", "ignore", HERE / "peers" / self.script, *arguments],
            env=os.environ | PEERS_VARIABLES,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if finished.returncode:
            raise RuntimeError(f"{self.script} failed:\n{finished.stdout}{finished.stderr}")


PEERS = {
    "featuretools": Peer("featuretools", "featuretools_dfs.py"),
    "getML": Peer("getml", "getml_fastprop.py", launcher=LOOPBACK_ONLY),
}


def no_inputs(table: LinkedTable, is_test: Array) -> Inputs:
    return np.empty((len(table.loans), 0))


def found_by_featuretools(table: LinkedTable, is_test: Array) -> Inputs:
    """featuretools reads no target, so one run serves every fold."""
    peer, folder = PEERS["featuretools"], _files_for_peers(table)
    output = folder / f"featuretools-{_digest(peer.setup)}.parquet"
    if not output.exists():
        inputs, _ = peer.run(table, is_test)
        inputs.to_parquet(output)
    return pd.read_parquet(output).sort_index(axis=1)


def found_by_getml(table: LinkedTable, is_test: Array) -> Inputs:
    """getML chooses its inputs by the target, so it is fitted again in each fold."""
    inputs, _ = PEERS["getML"].run(table, is_test)
    return inputs


def found_by_loanscore(table: LinkedTable, is_test: Array) -> Inputs:
    """The inputs that a default `train` finds. It is told the dates, as the peers are."""
    book = _book(table)
    schema = audit(book.tested_on(is_test)).schema
    return schema.only(list(schema.derived)).parse(book.closed.sheet).X


@cache
def _book(table: LinkedTable) -> Book:
    dates = {
        name: {"date": date, "as_of": table.applied_on} for name, date in table.list_dates.items()
    }
    settings = Settings.of({"target": table.target, "lists": dates}, config=None)
    lists = {name: from_frame(records) for name, records in table.lists.items()}
    sources = read_sources(settings, from_frame(table.loans), lists=lists)
    return open_book(sources.loans, settings)


OURS = "loanscore"
CONTENDERS: dict[str, Contender] = {
    "Own table alone": no_inputs,
    "featuretools": found_by_featuretools,
    "getML": found_by_getml,
    OURS: found_by_loanscore,
}


@dataclass(frozen=True)
class Lead:
    """A mean difference in AUC over the same folds, with its standard errors."""

    gap: float
    error: float
    """Nadeau and Bengio's, which allows for the training rows that the folds share."""
    uncorrected_error: float

    @classmethod
    def over_folds(cls, ours: Floats, theirs: Floats) -> "Lead":
        gaps = ours - theirs
        variance = gaps.var(ddof=1)
        test_rows_per_training_row = 1 / (FOLDS - 1)
        return cls(
            gap=gaps.mean(),
            error=np.sqrt(variance * (1 / len(gaps) + test_rows_per_training_row)),
            uncorrected_error=np.sqrt(variance / len(gaps)),
        )

    @classmethod
    def over_tables(cls, leads: Sequence["Lead"]) -> "Lead":
        """The mean of leads on tables that are independent of each other."""
        count = len(leads)
        return cls(
            gap=sum(lead.gap for lead in leads) / count,
            error=math.hypot(*(lead.error for lead in leads)) / count,
            uncorrected_error=math.hypot(*(lead.uncorrected_error for lead in leads)) / count,
        )

    def __str__(self) -> str:
        return f"{self.gap:+.4f} \u00b1 {self.error:.4f} ({self.uncorrected_error:.4f})"


def main() -> None:
    rivals = list(PEERS)
    headings = ("Table", *CONTENDERS, *(f"Lead over {peer}" for peer in rivals))
    title = "Cross-validated AUC with lists. A lead has its corrected (and uncorrected) error"
    report(title, headings, _rows(rivals))


def folds(table: LinkedTable, repeats: int) -> Iterator[Array]:
    """Gives a mask of the test loans for each fold of each repeat."""
    y = table.loans[table.target]
    splitter = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
    for _, test_rows in splitter.split(y, y):
        yield np.isin(np.arange(len(y)), test_rows)


def fold_auc(table: LinkedTable, is_test: Array, contender: Contender) -> float:
    """Fits the model on the loans' own columns and the contender's inputs, and tests it."""
    found = pd.DataFrame(contender(table, is_test))
    X = pd.concat([table.loans[table.own_columns], found], axis=1, ignore_index=True)
    X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
    y = table.loans[table.target].to_numpy()
    model = lightgbm.train(MODEL, lightgbm.Dataset(X[~is_test], y[~is_test]), TREES)
    return auc(y[is_test], np.asarray(model.predict(X[is_test], num_threads=1))).value


def fold_aucs(table: LinkedTable, repeats: int, name: str) -> Floats:
    """Gives the named contender's AUC in each fold. Only ours is measured anew every time."""
    if name == OURS:
        return np.array([fold_auc(table, fold, CONTENDERS[name]) for fold in folds(table, repeats)])
    return np.array([_kept_auc(table, fold, name) for fold in folds(table, repeats)])


def _rows(rivals: Sequence[str]) -> Iterator[list[object]]:
    means: list[list[float]] = []
    leads: dict[str, list[Lead]] = {peer: [] for peer in rivals}
    for read, repeats in REPEATS.items():
        table = read()
        aucs = {name: fold_aucs(table, repeats, name) for name in CONTENDERS}
        means.append([areas.mean() for areas in aucs.values()])
        for peer in rivals:
            leads[peer].append(Lead.over_folds(aucs[OURS], aucs[peer]))
        yield [table.name, *_cells(means[-1]), *(leads[peer][-1] for peer in rivals)]
    yield ["Mean", *_cells(np.mean(means, axis=0)), *map(Lead.over_tables, leads.values())]


def _cells(areas: Sequence[float]) -> list[str]:
    return [f"{area:.4f}" for area in areas]


def _kept_auc(table: LinkedTable, is_test: Array, name: str) -> float:
    """Keeps an AUC under a hash of the rows, the fold, the model and the peer's setup."""
    setup = PEERS[name].setup if name in PEERS else b""
    model = repr((name, MODEL, TREES, lightgbm.__version__)).encode()
    file = _files_for_peers(table) / f"auc-{_digest(is_test.tobytes(), model, setup)}.txt"
    if not file.exists():
        file.write_text(str(fold_auc(table, is_test, CONTENDERS[name])))
    return float(file.read_text())


@cache
def _files_for_peers(table: LinkedTable) -> Path:
    """Writes a table to a folder that is named by a hash of its rows, and gives the folder."""
    frames = {"loans": table.loans, **table.lists}
    layout = json.dumps(
        {
            "key": table.key,
            "applied_on": table.applied_on,
            "target": table.target,
            "list_dates": table.list_dates,
            "list_ids": table.list_ids,
        }
    )
    rows = [pd.util.hash_pandas_object(frame).to_numpy().tobytes() for frame in frames.values()]
    folder = KEPT / f"{table.name}-{_digest(layout.encode(), *rows)}"
    if not (folder / "layout.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, frame in frames.items():
            frame.to_parquet(folder / f"{name}.parquet")
        (folder / "layout.json").write_text(layout)
    return folder


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
