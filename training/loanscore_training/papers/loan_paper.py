"""The loan paper, by Akuji et al. (2026), followed to the letter.

The paper audits nothing, so the leak in its table stays in. The same models are then trained again
after an audit, which shows how they would really do.
"""

from dataclasses import asdict
from typing import Any, NamedTuple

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
from loanscore_training.recipes.study import Params, Prepared, PreparedFold, Study
from loanscore_training.settings import Settings

TARGET = "Status"
INPUTS = (
    "Upfront_charges",
    "Interest_rate_spread",
    "property_value",
    "co-applicant_credit_type",
    "lump_sum_payment",
    "Neg_ammortization",
    "submission_of_application",
)
"""The seven inputs that the paper selected."""
MODELS = ("knn", "forest", "hybrid")

_SEED = 42
_TEST_SHARE = 0.2
_RANDOM_DRAWS = 10
_MAJORITY = 0.5

_UNTUNED: Params = {"k": 5, "trees": 100, "depth": None}
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "knn": {"k": K_GRID},
    "forest": {"trees": TREE_GRID, "depth": [None, 5, 10]},
    "hybrid": {"k": K_GRID, "trees": TREE_GRID, "depth": [None]},
}

_Figures = dict[str, Any]
_PUBLISHED_UNTUNED: dict[str, _Figures] = {
    "knn": {"accuracy": 0.992, "precision": 0.962, "recall": 0.998, "f1": 0.980, "auc": 0.997},
    "forest": {"accuracy": 1.0, "precision": 0.998, "recall": 1.0, "f1": 0.999, "auc": 1.0},
    "hybrid": {"accuracy": 0.998, "precision": 0.991, "recall": 0.999, "f1": 0.995, "auc": 1.0},
}
_PUBLISHED_TUNED: dict[str, _Figures] = {
    "knn": {"accuracy": 0.992, "precision": 0.998, "recall": 0.969, "f1": 0.984, "auc": None},
    "forest": {"accuracy": 1.0, "precision": 0.998, "recall": 1.0, "f1": 0.999, "auc": None},
    "hybrid": {"accuracy": 0.996, "precision": 0.984, "recall": 0.999, "f1": 0.992, "auc": None},
}
"""The paper gives one set of figures for both of its searches."""


class _Experiment(NamedTuple):
    model: str
    search: str
    """How the model's settings were chosen: "none", "grid" or "random"."""


def reproduce_loan_paper(sheet: Sheet, *, tuned: bool, progress: Progress) -> list[dict[str, Any]]:
    """For each model and search: the paper's figures, ours by its recipe, and ours when audited."""
    target = _find(TARGET, sheet)
    inputs = [_find(name, sheet) for name in INPUTS]
    loans = _unaudited_loans(sheet, target, inputs)
    settings = Settings(target=target, metric="accuracy")
    selected = np.array([loans.schema.names.index(name) for name in inputs])

    with threadpool_limits(1):
        ours = _by_the_papers_recipe(loans, settings, selected, tuned=tuned, progress=progress)
    audited = _after_the_audit(sheet, settings, tuned=tuned, progress=progress)
    return [
        {
            "model": experiment.model,
            "search": experiment.search,
            "paper": _published(experiment),
            "ours": figures,
            "audited": audited.get(experiment),
        }
        for experiment, figures in ours.items()
    ]


def _find(name: str, sheet: Sheet) -> str:
    return find_column(name, sheet.table.column_names, "The loan paper's table")


def _published(experiment: _Experiment) -> _Figures:
    by_model = _PUBLISHED_UNTUNED if experiment.search == "none" else _PUBLISHED_TUNED
    return dict(by_model[experiment.model])


def _unaudited_loans(sheet: Sheet, target: str, inputs: list[str]) -> Loans:
    """The loans that have an outcome, with the paper's inputs and every other usable column."""
    target_column = sheet.column(target)
    y = outcomes(target_column, outcome_values(target, target_column, (), ()))
    has_outcome = ~np.isnan(y)

    other_names = [name for name in sheet.table.column_names if name != target]
    columns = [
        column
        for column in recognise(sheet, other_names)
        if not column.finding or column.field.name in inputs
    ]
    schema = Schema(tuple(column.field for column in columns))
    X = np.column_stack([column.values for column in columns])[has_outcome]
    return Loans(schema, X, y[has_outcome].astype(np.int64), np.arange(len(X)))


def _by_the_papers_recipe(
    loans: Loans, settings: Settings, selected: Array, *, tuned: bool, progress: Progress
) -> dict[_Experiment, _Figures]:
    """Split, search, fit and test as the paper did. `selected` holds its inputs' positions."""
    training_rows, test_rows = train_test_split(
        np.arange(len(loans.y)), test_size=_TEST_SHARE, stratify=loans.y, random_state=_SEED
    )
    training = loans.take(training_rows)
    test = loans.take(test_rows)

    chosen = {_Experiment(model, "none"): _UNTUNED for model in MODELS}
    if tuned:
        progress("Searching the paper's grids")
        chosen |= _best_params(training, settings, selected)

    progress("Fitting the paper's models")
    prepared = _prepare(training, selected)
    test_X = prepared.encoding.apply(test.X)
    calls = [(experiment.model, params, prepared, test_X) for experiment, params in chosen.items()]
    predictions = in_parallel(_fit_and_predict, calls)
    return {
        experiment: _figures(test.y, votes)
        for experiment, votes in zip(chosen, predictions, strict=True)
    }


def _after_the_audit(
    sheet: Sheet, settings: Settings, *, tuned: bool, progress: Progress
) -> dict[_Experiment, _Figures]:
    """Train the paper's models as `loanscore train` would."""
    searches = ["none", "grid"] if tuned else ["none"]
    figures = {}
    for search in searches:
        progress(f"Training the same models after the audit, search: {search}")
        with_search = settings.model_copy(update={"search": search, "only": MODELS})
        run = run_training(sheet, with_search, progress=lambda step: None)
        test = run.test.loans
        for model, contender in run.contenders.items():
            figures[_Experiment(model, search)] = _figures(test.y, contender.model.raw(test.X))
    return figures


def _prepare(loans: Loans, selected: Array) -> Prepared:
    """Encode and resample all the columns, and only then select the inputs, as the paper does."""
    categorical_columns = tuple(np.flatnonzero(loans.categorical).tolist())
    encoder = Encoder(categorical=categorical_columns)
    encoded = encoder.fit_transform(loans.X)
    X, y = SMOTE(random_state=_SEED).fit_resample(encoded, loans.y)
    return Prepared(
        steps=[],
        encoding=encoder.encoding_.select(selected),
        X=np.ascontiguousarray(X[:, selected]),
        y=y,
    )


def _best_params(loans: Loans, settings: Settings, selected: Array) -> dict[_Experiment, Params]:
    """Run both of the paper's searches for each of its models."""
    study = Study(loans, settings, assign_folds(loans.y, loans.groups, _SEED), FOLDS)
    # The recipes use folds that they find prepared, so they search on the paper's own inputs.
    prepared_folds = in_parallel(_prepare, [(fold.training, selected) for fold in study.folds])
    for prepared, fold in zip(prepared_folds, study.folds, strict=True):
        held_out = prepared.encoding.apply(fold.held_out.X)
        study.shared.folds.append(PreparedFold(prepared, held_out))

    chosen = {}
    for search in ("grid", "random"):
        for model, grid in _GRIDS.items():
            trials = RECIPES[model].trials(study, _candidates(grid, search), {})
            best = max(trials, key=lambda trial: trial.merit)
            chosen[_Experiment(model, search)] = _UNTUNED | best.params
    return chosen


def _candidates(grid: dict[str, list[Any]], search: str) -> list[Params]:
    whole_grid = list(ParameterGrid(grid))
    if search == "grid":
        return whole_grid
    draws = min(_RANDOM_DRAWS, len(whole_grid))
    return list(ParameterSampler(grid, draws, random_state=_SEED))


def _fit_and_predict(model: str, params: Params, training: Prepared, test_X: Floats) -> Floats:
    """The share of the votes that a default gets, for each test row."""
    classifier = _classifier(model, params).fit(training.X, training.y)
    return np.asarray(classifier.predict_proba(test_X)[:, 1])


def _classifier(model: str, params: Params) -> Any:
    if model == "knn":
        return KNNClassifier(params["k"])
    if model == "forest":
        return RandomForestClassifier(
            params["trees"], max_depth=params["depth"], random_state=_SEED
        )
    return HybridClassifier(params["k"], params["trees"], params["depth"], random_state=_SEED)


def _figures(y: Array, votes: Floats) -> _Figures:
    """The test figures at the paper's cutoff, which is a majority of the uncalibrated votes."""
    figures = asdict(classification(y, votes > _MAJORITY))
    return figures | {"auc": auc(y, votes).value}
