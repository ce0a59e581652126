"""Akuji et al. (2026), to the letter: nothing is audited, so the table's leak stays in."""

from dataclasses import asdict
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, train_test_split
from threadpoolctl import threadpool_limits

from loanscore.arrays import Array, Floats
from loanscore.estimators import Encoder, HybridClassifier, KNNClassifier
from loanscore.names import find_column
from loanscore.schema.schema import Schema
from loanscore.statistics import auc
from loanscore.tables.sheet import Sheet
from loanscore_training.data.loans import Loans
from loanscore_training.data.recognition import recognise
from loanscore_training.data.splitting import FOLDS, assign_folds
from loanscore_training.data.target import outcome_values, outcomes
from loanscore_training.evaluation.figures import classification
from loanscore_training.fitting.run import run_training
from loanscore_training.fitting.search import Progress
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.forest import TREE_GRID
from loanscore_training.recipes.knn import K_GRID
from loanscore_training.recipes.recipe import Params, Prepared, Study
from loanscore_training.settings import Settings

TARGET = "Status"
SEVEN = (
    "Upfront_charges",
    "Interest_rate_spread",
    "property_value",
    "co-applicant_credit_type",
    "lump_sum_payment",
    "Neg_ammortization",
    "submission_of_application",
)
MODELS = ("knn", "forest", "hybrid")
_FIGURES = ("accuracy", "precision", "recall", "f1", "auc")
_PUBLISHED = {
    ("knn", False): (0.992, 0.962, 0.998, 0.980, 0.997),
    ("forest", False): (1.0, 0.998, 1.0, 0.999, 1.0),
    ("hybrid", False): (0.998, 0.991, 0.999, 0.995, 1.0),
    ("knn", True): (0.992, 0.998, 0.969, 0.984, None),
    ("forest", True): (1.0, 0.998, 1.0, 0.999, None),
    ("hybrid", True): (0.996, 0.984, 0.999, 0.992, None),
}
"""By model and whether it is tuned. The paper gives one set of figures for both searches."""
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "knn": {"k": K_GRID},
    "forest": {"trees": TREE_GRID, "depth": [None, 5, 10]},
    "hybrid": {"k": K_GRID, "trees": TREE_GRID, "depth": [None]},
}
_UNTUNED: Params = {"k": 5, "trees": 100, "depth": None}


def reproduce_loan_paper(sheet: Sheet, *, tuned: bool, progress: Progress) -> list[dict[str, Any]]:
    """By model and search: the paper's figures, ours by its recipe, and ours after the audit."""
    loans, settings, seven = _all_columns(sheet)
    training, testing = train_test_split(
        np.arange(len(loans.y)), test_size=0.2, stratify=loans.y, random_state=42
    )
    fit, test = loans.take(training), loans.take(testing)
    chosen = {(name, "none"): _UNTUNED for name in MODELS}
    with threadpool_limits(1):
        if tuned:
            progress("Searching the paper's grids")
            chosen |= _searched(fit, settings, seven)
        progress("Fitting the paper's models")
        whole = _prepare(fit, seven)
        calls = [
            (name, params, whole, whole.encoding.apply(test.X))
            for (name, _), params in chosen.items()
        ]
        ours = dict(zip(chosen, in_parallel(_fit_and_predict, calls), strict=True))
    audited = {}
    for search in ("none", "grid") if tuned else ("none",):
        progress(f"Training the same models after the audit, search: {search}")
        searching = settings.model_copy(update={"search": search, "only": MODELS})
        run = run_training(sheet, searching, progress=lambda step: None)
        for name, entry in run.contenders.items():
            audited[name, search] = _figures(run.test.loans.y, entry.model.raw(run.test.loans.X))
    return [
        {
            "model": name,
            "search": search,
            "paper": dict(zip(_FIGURES, _PUBLISHED[name, search != "none"], strict=True)),
            "ours": _figures(test.y, raw),
            "audited": audited.get((name, search)),
        }
        for (name, search), raw in ours.items()
    ]


def _all_columns(sheet: Sheet) -> tuple[Loans, Settings, Array]:
    names = sheet.table.column_names
    target, *seven = (
        find_column(name, names, "The loan paper's table") for name in (TARGET, *SEVEN)
    )
    column = sheet.column(target)
    y = outcomes(column, *outcome_values(target, column, (), ()))
    closed = ~np.isnan(y)
    columns = [
        c
        for c in recognise(sheet, [n for n in names if n != target])
        if not c.finding or c.field.name in seven
    ]
    schema = Schema(tuple(column.field for column in columns))
    X = np.column_stack([column.values for column in columns])[closed]
    loans = Loans(schema, X, y[closed].astype(np.int64), np.arange(len(X)))
    settings = Settings(target=target, metric="accuracy")
    return loans, settings, np.array([schema.names.index(name) for name in seven])


def _prepare(loans: Loans, seven: Array) -> Prepared:
    encoder = Encoder(categorical=tuple(np.flatnonzero(loans.categorical).tolist()))
    X, y = SMOTE(random_state=42).fit_resample(encoder.fit_transform(loans.X), loans.y)
    return Prepared([], encoder.encoding_.select(seven), np.ascontiguousarray(X[:, seven]), y)


def _searched(loans: Loans, settings: Settings, seven: Array) -> dict[tuple[str, str], Params]:
    study = Study(loans, settings, assign_folds(loans.y, loans.groups, 42), FOLDS)
    folds = in_parallel(_prepare, [(fit, seven) for fit, _ in study.folds])
    study.shared.folds = [
        (fold, fold.encoding.apply(held.X))
        for fold, (_, held) in zip(folds, study.folds, strict=True)
    ]
    chosen = {}
    for search in ("grid", "random"):
        for name, grid in _GRIDS.items():
            points = list(ParameterGrid(grid))
            if search == "random":
                points = list(ParameterSampler(grid, min(10, len(points)), random_state=42))
            trials = RECIPES[name].trials(study, points, {})
            chosen[name, search] = _UNTUNED | max(trials, key=lambda trial: trial.merit).params
    return chosen


def _fit_and_predict(name: str, params: Params, whole: Prepared, X: Floats) -> Floats:
    model = {
        "knn": KNNClassifier(params["k"]),
        "forest": RandomForestClassifier(
            params["trees"], max_depth=params["depth"], random_state=42
        ),
        "hybrid": HybridClassifier(params["k"], params["trees"], params["depth"], 42),
    }[name]
    return np.asarray(model.fit(whole.X, whole.y).predict_proba(X)[:, 1])


def _figures(y: Array, raw: Floats) -> dict[str, Any]:
    """At the paper's cutoff: a majority of the votes, uncalibrated."""
    return asdict(classification(y, raw > 0.5)) | {"auc": auc(y, raw).value}
