"""Repeated nested cross-validation: the whole pipeline runs inside each outer fold."""

import multiprocessing
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import or_ones
from loanscore.version.figures import Figures
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.evaluation.figures import PairTest, figures, pairwise_tests
from loanscore_training.fitting.run import Run, fit_models, run_book
from loanscore_training.fitting.search import Progress
from loanscore_training.settings import Settings

_MEMORY_UNITS_IN_A_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3
"""macOS reports a process's peak memory in bytes, and Linux in kilobytes."""
_MICROSECONDS_IN_A_SECOND = 1e6


@dataclass(frozen=True)
class Spread:
    """A figure's mean and standard deviation over the folds."""

    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(mean=mean(values), sd=stdev(values))


@dataclass(frozen=True, kw_only=True)
class NestedFigures:
    auc: Spread
    brier: Spread
    accuracy: Spread
    f1: Spread
    train_seconds: float
    peak_megabytes: float
    microseconds_a_row: float


@dataclass(frozen=True, kw_only=True)
class NestedComparison:
    folds: int
    repeats: int
    models: dict[str, NestedFigures]
    pairs: list[PairTest]


class _TestedFold(NamedTuple):
    """The test rows of one outer fold, and what each model made of them."""

    y: Array
    weight: Floats
    risks: dict[str, Floats]
    declined: dict[str, Bools]


class _Cost(NamedTuple):
    train_seconds: float
    peak_megabytes: float
    microseconds_a_row: float


def nested_comparison(
    book: Book, *, folds: int, repeats: int, progress: Progress
) -> NestedComparison:
    figures_by_fold: defaultdict[str, list[Figures]] = defaultdict(list)
    first_repeat = []
    for repeat in range(repeats):
        seed = book.settings.seed + repeat
        fold_of_loan = assign_folds(book.closed.y, book.split.groups, seed, folds)
        for fold in range(folds):
            progress(f"Repeat {repeat + 1} of {repeats}, fold {fold + 1} of {folds}")
            run = run_book(book.tested_on(fold_of_loan == fold), lambda step: None)
            tested = _tested_fold(run)
            for name, risk in tested.risks.items():
                strategy = run.contenders[name].strategy
                figures_by_fold[name].append(figures(tested.y, risk, strategy, tested.weight))
            # Later repeats test the same loans again, so they add no evidence to a paired test.
            if repeat == 0:
                first_repeat.append(tested)

    models = {}
    for name, own_figures in figures_by_fold.items():
        progress(f"Timing {name} alone")
        models[name] = _summary(own_figures, _cost(run, name))
    return NestedComparison(
        folds=folds, repeats=repeats, models=models, pairs=_pair_tests(first_repeat)
    )


def _tested_fold(run: Run) -> _TestedFold:
    test = run.test.loans
    weight = or_ones(test.weight, len(test))
    return _TestedFold(y=test.y, weight=weight, risks=run.probabilities, declined=run.too_risky)


def _summary(by_fold: list[Figures], cost: _Cost) -> NestedFigures:
    return NestedFigures(
        auc=Spread.of([fold.auc for fold in by_fold]),
        brier=Spread.of([fold.brier for fold in by_fold]),
        accuracy=Spread.of([fold.accuracy for fold in by_fold]),
        f1=Spread.of([fold.f1 for fold in by_fold]),
        train_seconds=cost.train_seconds,
        peak_megabytes=cost.peak_megabytes,
        microseconds_a_row=cost.microseconds_a_row,
    )


def _pair_tests(folds: list[_TestedFold]) -> list[PairTest]:
    """Test each pair of models on all of the folds' rows together."""
    names = list(folds[0].risks)
    return pairwise_tests(
        y=np.concatenate([fold.y for fold in folds]),
        risks={name: np.concatenate([fold.risks[name] for fold in folds]) for name in names},
        declined={name: np.concatenate([fold.declined[name] for fold in folds]) for name in names},
        weight=np.concatenate([fold.weight for fold in folds]),
    )


def _cost(run: Run, name: str) -> _Cost:
    """What it costs to train one model on a run's loans, and to score its test rows.

    That is measured in a fresh process, since models that are trained together share their work.
    """
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(max_workers=1, mp_context=context) as pool:
        measuring = pool.submit(
            _measure, run.audit.loans, run.book.settings, name, run.test.loans.X
        )
        return measuring.result()


def _measure(loans: Loans, settings: Settings, name: str, X: Floats) -> _Cost:
    megabytes_before = _peak_megabytes()
    started_at = time.perf_counter()
    model = fit_models(loans, settings, [name], lambda step: None).calibrated[name].model
    trained_at = time.perf_counter()
    model.raw(X)
    seconds_a_row = (time.perf_counter() - trained_at) / len(X)
    return _Cost(
        train_seconds=trained_at - started_at,
        peak_megabytes=_peak_megabytes() - megabytes_before,
        microseconds_a_row=_MICROSECONDS_IN_A_SECOND * seconds_a_row,
    )


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEMORY_UNITS_IN_A_MEGABYTE
