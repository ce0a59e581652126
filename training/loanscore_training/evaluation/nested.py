"""Repeated nested cross-validation: the whole pipeline runs inside each outer fold."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import delong, mcnemar
from loanscore_training.data.book import Book
from loanscore_training.data.splitting import assign_folds
from loanscore_training.evaluation.figures import figures
from loanscore_training.fitting.run import Run, fit_models, run_book
from loanscore_training.fitting.search import Progress
from loanscore_training.recipes.recipe import Rows

_FIGURES = ("auc", "brier", "accuracy", "f1")


def nested_comparison(
    book: Book, *, folds: int, repeats: int, progress: Progress
) -> dict[str, Any]:
    results: dict[str, list[dict[str, Any]]] = {}
    first: list[tuple[Array, dict[str, Floats], dict[str, Bools]]] = []
    for repeat in range(repeats):
        fold_of = assign_folds(book.y, book.groups, book.settings.seed + repeat, folds)
        for fold in range(folds):
            progress(f"Repeat {repeat + 1} of {repeats}, fold {fold + 1} of {folds}")
            held, training = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            outer = replace(
                book, training=training, test_sheet=book.sheet.take(held), test_y=book.y[held]
            )
            run = run_book(outer, lambda step: None)
            cutoffs = {name: entry.model.cutoff for name, entry in run.contenders.items()}
            for name, risk in run.probabilities.items():
                results.setdefault(name, []).append(figures(run.test.y, risk, cutoffs[name]))
            if repeat == 0:  # Later repeats test the same loans again, so they add no evidence.
                declined = {name: risk >= cutoffs[name] for name, risk in run.probabilities.items()}
                first.append((run.test.y, run.probabilities, declined))
    models = {}
    for name, scored in results.items():
        progress(f"Timing {name} alone")
        spreads = {figure: [part[figure] for part in scored] for figure in _FIGURES}
        summary = {
            f: {"mean": float(np.mean(v)), "sd": float(np.std(v, ddof=1))}
            for f, v in spreads.items()
        }
        models[name] = summary | _cost(run, name)
    y = np.concatenate([part[0] for part in first])
    risks = {name: np.concatenate([part[1][name] for part in first]) for name in results}
    declined = {name: np.concatenate([part[2][name] for part in first]) for name in results}
    return {
        "folds": folds,
        "repeats": repeats,
        "models": models,
        "pairs": pairwise_tests(y, risks, declined),
    }


def pairwise_tests(
    y: Array, risks: Mapping[str, Floats], declined: Mapping[str, Bools]
) -> list[dict[str, Any]]:
    tests = []
    for first, second in combinations(risks, 2):
        gap, p_value = delong(y, risks[first], risks[second])
        right = [declined[name] == (y == 1) for name in (first, second)]
        tests.append(
            {"first": first, "second": second, "auc_gap": gap.value}
            | {"delong_p": p_value, "mcnemar_p": mcnemar(*right)}
        )
    return tests


def _cost(run: Run, name: str) -> dict[str, float]:
    """In a fresh process, since models that are trained together share their work and memory."""
    rows, groups = run.search.study.rows, run.book.groups[run.audit.rows]
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, rows, groups, name, run.test.X).result()


def _measure(rows: Rows, groups: Array, name: str, X: Floats) -> dict[str, float]:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1e6 if sys.platform == "darwin" else 1e3
        )

    before, started = peak(), time.perf_counter()
    model = fit_models(rows, groups, [name], None, lambda step: None)[2][name].model
    trained = time.perf_counter()
    model.raw(X)
    scoring = (time.perf_counter() - trained) / len(X)
    return {
        "train_seconds": trained - started,
        "peak_megabytes": peak() - before,
        "microseconds_a_row": 1e6 * scoring,
    }
