"""Repeated nested cross-validation: the whole pipeline runs inside each outer fold."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import mean, stdev

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import or_ones
from loanscore.version.summary import Figures
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.evaluation.figures import PairTest, figures, pairwise_tests
from loanscore_training.fitting.run import Run, fit_models, run_book
from loanscore_training.fitting.search import Progress
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float


@dataclass(frozen=True)
class NestedFigures:
    auc: Spread
    brier: Spread
    accuracy: Spread
    f1: Spread
    train_seconds: float
    peak_megabytes: float
    microseconds_a_row: float


@dataclass(frozen=True)
class NestedComparison:
    folds: int
    repeats: int
    models: dict[str, NestedFigures]
    pairs: list[PairTest]


def nested_comparison(
    book: Book, *, folds: int, repeats: int, progress: Progress
) -> NestedComparison:
    results: dict[str, list[Figures]] = {}
    first: list[tuple[Array, dict[str, Floats], dict[str, Bools], Floats]] = []
    for repeat in range(repeats):
        fold_of = assign_folds(book.closed.y, book.split.groups, book.settings.seed + repeat, folds)
        for fold in range(folds):
            progress(f"Repeat {repeat + 1} of {repeats}, fold {fold + 1} of {folds}")
            run = run_book(book.tested_on(fold_of == fold), lambda step: None)
            y, weight = run.test.loans.y, or_ones(run.test.loans.weight, len(run.test.loans))
            for name, risk in run.probabilities.items():
                results.setdefault(name, []).append(
                    figures(y, risk, run.contenders[name].strategy, weight)
                )
            if repeat == 0:  # Later repeats test the same loans again, so they add no evidence.
                first.append((y, run.probabilities, run.too_risky, weight))
    models = {}
    for name, scored in results.items():
        progress(f"Timing {name} alone")
        auc, brier, accuracy, f1 = (
            Spread(mean(values), stdev(values))
            for values in zip(*((f.auc, f.brier, f.accuracy, f.f1) for f in scored), strict=True)
        )
        models[name] = NestedFigures(auc, brier, accuracy, f1, *_cost(run, name))
    y, weight = (
        np.concatenate([part[0] for part in first]),
        np.concatenate([part[3] for part in first]),
    )
    risks = {name: np.concatenate([part[1][name] for part in first]) for name in results}
    declined = {name: np.concatenate([part[2][name] for part in first]) for name in results}
    return NestedComparison(folds, repeats, models, pairwise_tests(y, risks, declined, weight))


def _cost(run: Run, name: str) -> tuple[float, float, float]:
    """Seconds and megabytes to train one model, and microseconds to score a row.

    They are measured in a fresh process, since models that are trained together share their work.
    """
    arguments = run.audit.loans, run.book.settings, name, run.test.loans.X
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, *arguments).result()


def _measure(loans: Loans, settings: Settings, name: str, X: Floats) -> tuple[float, float, float]:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1e6 if sys.platform == "darwin" else 1e3
        )

    before, started = peak(), time.perf_counter()
    model = fit_models(loans, settings, [name], lambda step: None).contenders[name].model
    trained = time.perf_counter()
    model.raw(X)
    scoring = (time.perf_counter() - trained) / len(X)
    return trained - started, peak() - before, 1e6 * scoring
