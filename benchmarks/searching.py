"""The shared search, and a whole default run, beside GridSearchCV on the same cores."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.setting import COMMAND, PUBLIC, TABLES, public_table, report, whole_process
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import open_book
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.fitting.search import search
from loanscore_training.recipes.forest import TREE_GRID
from loanscore_training.recipes.knn import K_GRID
from loanscore_training.recipes.preparation import unfitted_steps
from loanscore_training.settings import Settings

_PATIENCE = 2.1
_AUC_BY_CHANCE = 0.025
_FOREST_GRID = {"n_estimators": TREE_GRID, "max_depth": [None, 5, 10]}


def grids() -> None:
    def rows() -> Iterator[list[object]]:
        for table in ("german", "hmeq"):
            loans, settings = _audited(table)
            started = time.perf_counter()
            found = search(loans, settings, ["knn", "forest", "hybrid"], lambda step: None)
            ours = time.perf_counter() - started
            forest = RandomForestClassifier(
                max_depth=found.best["forest"].params["depth"], random_state=42
            )
            hybrid = VotingClassifier(
                [("knn", KNeighborsClassifier()), ("forest", forest)], voting="soft"
            )
            results = [
                _grid_search(loans, settings, KNeighborsClassifier(), {"n_neighbors": K_GRID}),
                _grid_search(loans, settings, forest, _FOREST_GRID),
                _grid_search(
                    loans,
                    settings,
                    hybrid,
                    {"knn__n_neighbors": K_GRID, "forest__n_estimators": TREE_GRID},
                ),
            ]
            # The two sides draw other random numbers, so their forests differ as two seeds' do.
            our_scores = [trial.score for trial in found.trials["forest"]]
            np.testing.assert_allclose(our_scores, results[1][1], atol=_AUC_BY_CHANCE)
            theirs = sum(taken for taken, _ in results)
            yield [table, ours, theirs, theirs / ours]

    report("The three grids, in seconds", ("Table", "loanscore", "GridSearchCV", "Ratio"), rows())


def whole_run() -> None:
    file, target = TABLES["loan_default"]
    with tempfile.TemporaryDirectory() as models:
        ours, peak = whole_process(
            COMMAND, "train", PUBLIC / file, "--target", target, "--models", models
        )
    # The peer is stopped once it has taken more than twice as long.
    command = [sys.executable, "-m", "benchmarks.searching"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as peer:
        peer.stdout.readline()
        started, more = time.perf_counter(), ""
        try:
            assert peer.wait(_PATIENCE * ours) == 0
        except subprocess.TimeoutExpired:
            os.killpg(peer.pid, signal.SIGKILL)
            more = "over "
    theirs = time.perf_counter() - started
    headings = ("loanscore train, s", "Its peak, MB", "GridSearchCV, forest alone, s", "Ratio")
    row = [ours, peak, f"{more}{theirs:.0f}", f"{more}{theirs / ours:.1f}"]
    report("A default run on loan_default", headings, [row])


def _audited(table: str) -> tuple[Loans, Settings]:
    book = open_book(*public_table(table))
    return audit(book).loans, book.settings


def _grid_search(
    loans: Loans, settings: Settings, model: Any, grid: dict[str, Any]
) -> tuple[float, Any]:
    pipeline = Pipeline([*unfitted_steps(loans, settings), ("model", model)])
    folds = PredefinedSplit(assign_folds(loans.y, loans.groups, settings.seed))
    points = {f"model__{name}": values for name, values in grid.items()}
    started = time.perf_counter()
    done = GridSearchCV(pipeline, points, scoring="roc_auc", cv=folds, n_jobs=-1, refit=False).fit(
        loans.X, loans.y
    )
    return time.perf_counter() - started, done.cv_results_["mean_test_score"]


if __name__ == "__main__":
    audited = _audited("loan_default")
    print("ready", flush=True)
    _grid_search(*audited, RandomForestClassifier(random_state=42), _FOREST_GRID)
