"""The champion of a default run, beside other models on the same rows, columns and directions."""

import hashlib
import os
import pickle
import subprocess
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.setting import HERE, TABLES, WORK, peer_programs, public_table, report
from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.statistics import auc, delong
from loanscore_training.fitting.run import run_training

OURS = ("no directions", "scorecard")
PEERS = ("tuned_lightgbm", "optbinning", "ebm")


def main() -> None:
    figures: list[Floats] = []

    def rows() -> Iterator[list[object]]:
        for table in TABLES:
            splits = [_split(table, seed) for seed in range(1, 2 if table == "loan_default" else 6)]
            means = np.mean([split[0] for split in splits], axis=0)
            figures.append(means)
            best = int(means[1 : 1 + len(PEERS), 0].argmax())
            gaps = [split[0][0, 0] - split[0][1 + best, 0] for split in splits]
            error = np.std(gaps, ddof=1) / len(gaps) ** 0.5 if len(gaps) > 1 else splits[0][1][best]
            champions = ", ".join(sorted({split[2] for split in splits}))
            yield [table, champions, *_cells(means), f"{np.mean(gaps):+.4f} \u00b1 {error:.4f}"]
        yield ["Mean", "", *_cells(np.mean(figures, axis=0)), ""]

    report(
        "Test AUC and Brier score",
        ("Table", "Champion", "loanscore", *PEERS, *OURS, "Lead over the best peer"),
        rows(),
    )


def autogluon() -> None:
    """AutoGluon cannot follow directions, so it stands beside a run without them, on one split.

    The variable ONLY_TABLES may name the tables to run, with commas between them.
    """
    tables = os.environ.get("ONLY_TABLES", ",".join(TABLES)).replace(",", " ").split()
    if unknown := set(tables) - TABLES.keys():
        raise SystemExit(f"ONLY_TABLES has {', '.join(unknown)}. Choose from: {', '.join(TABLES)}.")

    def figures(table: str) -> list[object]:
        sheet, settings = public_table(table, seed=1, no_directions=True)
        started = time.perf_counter()
        run = run_training(sheet, settings, progress=lambda step: None)
        taken, rows, test = time.perf_counter() - started, run.search.study.loans, run.test.loans
        # As plain lists, since its release of pandas is another.
        X, held = (_frame(rows.schema, X).to_dict("list") for X in (rows.X, test.X))
        (split := WORK / "automl.pickle").write_bytes(pickle.dumps((X, rows.y.tolist(), held)))
        python = peer_programs("autogluon") / "python"
        subprocess.run(
            [python, "-W", "ignore", HERE / "peers" / "automl.py", split],
            check=True,
            capture_output=True,
        )
        theirs = np.load(split.with_suffix(".npz"))
        risks = run.probabilities[run.champion], theirs["risk"]
        quality = _quality(test.y, risks)
        lead = f"{quality[0, 0] - quality[1, 0]:+.4f} \u00b1 {delong(test.y, *risks)[0].error:.4f}"
        return [table, *_cells(quality), lead, taken, float(theirs["seconds"])]

    headings = ("Table", "`--no-directions`", "AutoGluon", "Lead", "loanscore, s", "AutoGluon, s")
    report("Test AUC and Brier score", headings, map(figures, tables))


def _quality(y: Array, risks: Sequence[Floats]) -> Floats:
    return np.array([(auc(y, risk).value, np.mean((risk - y) ** 2)) for risk in risks])


def _cells(figures: Floats) -> list[str]:
    return [f"{area:.4f}, {brier:.4f}" for area, brier in figures]


def _split(table: str, seed: int) -> tuple[Floats, list[float], str]:
    """AUC and Brier score for each contender, DeLong's error for each peer, and our champion."""
    run = run_training(*public_table(table, seed=seed), progress=lambda step: None)
    rows, y = run.search.study.loans, run.test.loans.y
    # A peer's answers depend only on its rows, so they are kept under those rows' hash.
    name = hashlib.sha256(
        repr(rows.directions).encode()
        + rows.X.tobytes()
        + rows.y.tobytes()
        + run.test.loans.X.tobytes()
    ).hexdigest()[:16]
    split = WORK / "splits" / f"{table}-{name}.pickle"
    split.parent.mkdir(parents=True, exist_ok=True)
    split.write_bytes(
        pickle.dumps(
            (
                _frame(rows.schema, rows.X),
                rows.y,
                _frame(rows.schema, run.test.loans.X),
                _signs(rows.schema),
            )
        )
    )
    script = HERE / "peers" / "credit_models.py"
    subprocess.run(
        [peer_programs("credit") / "python", "-W", "ignore", script, split],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    ours = run.probabilities[run.champion]
    theirs = [np.load(split.with_suffix(f".{peer}.npy")) for peer in PEERS]
    free = run_training(
        *public_table(table, seed=seed, no_directions=True), progress=lambda step: None
    )
    risks = (ours, *theirs, free.probabilities[free.champion], run.probabilities["scorecard"])
    return _quality(y, risks), [delong(y, ours, risk)[0].error for risk in theirs], run.champion


def _signs(schema: Schema) -> list[int]:
    return [field.direction for field in schema.fields]


def _frame(schema: Schema, X: Floats) -> pd.DataFrame:
    frame = pd.DataFrame(X).add_prefix("x")
    for name, field in zip(frame, schema.fields, strict=True):
        if isinstance(field, CategoryField) and field.direction:  # Those out of order are gaps.
            frame[name] = frame[name].where(frame[name] < field.ordered)
        elif isinstance(field, CategoryField):
            labels = pd.Index([f"c{code}" for code in range(field.levels)], dtype=object)
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), labels)
    return frame.set_axis(frame.columns.astype(object), axis=1)
