"""Boosted trees from LightGBM, on every audited column, with gaps and categories as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import lightgbm
import numpy as np
from joblib import cpu_count

from loanscore.arrays import Floats
from loanscore_training.data.loans import Loans
from loanscore_training.data.stretches import cautious_cuts, unseen_stretches
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.bound_columns import BoundColumns
from loanscore_training.recipes.compiling import Tree, compile_trees, from_booster
from loanscore_training.recipes.recipe import (
    Fitted,
    Params,
    Recipe,
    Study,
    Trial,
    search_space,
)
from loanscore_training.settings import Settings

_MOST_ROUNDS, _LONGEST_PATH = 2000, 140.0
"""The most rounds, and the most that rounds times learning rate may come to."""
_MANY_ROWS = 50_000
_PATIENCE = 60
LONG_STEPS_FROM = 150_000


class Boosted(Recipe):
    name = "boosted"
    share = False
    bound: ClassVar[bool] = True
    infers: ClassVar[bool] = True
    style: ClassVar[Params] = {}

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        grid = [
            {"num_leaves": 4, "min_data_in_leaf": 20, "lambda_l2": 5.0},
            {"num_leaves": 16, "min_data_in_leaf": 20, "lambda_l2": 5.0},
            {"num_leaves": 48, "min_data_in_leaf": 5, "lambda_l2": 1.0},
        ]
        ranges: dict[str, list[Any]] = {
            "num_leaves": [3, 4, 6, 8, 12, 16, 24, 32, 48],
            "min_data_in_leaf": [5, 10, 20, 50, 100],
            "lambda_l2": [0.3, 1.0, 5.0, 20.0],
        }
        return search_space(settings, untuned=grid[1], grid=grid, ranges=ranges)

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        # A large table holds out so few folds that cores would stand idle.
        spare = cpu_count() // (len(candidates) * study.fold_count)
        threads = {"num_threads": min(spare, len(study.loans) // _MANY_ROWS, 8) or 1}
        columns = BoundColumns(study.loans, bound=self.bound)
        calls = [
            (*fold, columns, self._parameters(study, params, columns) | threads)
            for params in candidates
            for fold in (study.inferred_folds if self.infers else study.folds)
        ]
        results = iter(in_parallel(_until_no_better, calls))
        trials = []
        for params in candidates:
            boosters, curves = zip(*(next(results) for _ in study.folds), strict=True)
            # One number of rounds for all folds. Each fold's own best would overstate the fit.
            longest = max(map(len, curves))
            losses = sum(np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves)
            rounds = int(np.argmin(losses)) + 1
            folds = [
                (b, columns.of(held), rounds)
                for b, (_, held) in zip(boosters, study.folds, strict=True)
            ]
            raw = np.concatenate(in_parallel(_predict, folds))
            trials.append(study.by_loss(params | {"rounds": rounds}, raw))
        return trials

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans, params = study.inferred if self.infers else study.loans, best[self.name].params
        columns = BoundColumns(loans, bound=self.bound)
        parameters, data = self._parameters(study, params, columns), _dataset(loans, columns)
        # The final fit has a quarter more rows than a fold had, which supports more rounds.
        booster = lightgbm.train(parameters, data, round(1.1 * params["rounds"]))
        trees = tuple(map(columns.on_inputs, from_booster(booster)))
        if self.bound:
            trees = _with_cautious_cuts(trees, loans)
        scorer = compile_trees(trees, len(loans.columns))
        return Fitted(loans.encoding, scorer, self.bound, trees=trees, library=booster)

    def _parameters(self, study: Study, params: Params, columns: BoundColumns) -> Params:
        loans = study.loans
        return {
            "objective": "binary",
            "learning_rate": _learning_rate(len(loans.y)),
            "max_depth": 6 if params["num_leaves"] <= 16 else 8,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "feature_fraction": min(1.0, max(0.5, 3 / len(loans.columns))),
            "min_data_per_group": 10,
            "cat_smooth": 20,
            "monotone_constraints": columns.directions,
            "seed": study.settings.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            **self.style,
            **{name: value for name, value in params.items() if name != "rounds"},
        }


class Smoothed(Boosted):
    """Boosted trees that cut at random, and so err differently from those that cut greedily."""

    name = "smoothed"
    served = tunable = False
    style: ClassVar[Params] = {"extra_trees": True}

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{"num_leaves": 16, "min_data_in_leaf": 5, "lambda_l2": 5.0}]


class Unbound(Boosted):
    """Boosted trees that follow no direction. They show what the directions cost."""

    name = "unbound"
    served = bound = False


class Inferred(Boosted):
    """Stands in for `boosted` beside `Uninferred`, in a run that does not serve it."""

    name = "inferred"
    served = False


class Uninferred(Boosted):
    """Boosted trees on the loans alone. They show what reject inference changes."""

    name = "uninferred"
    served = infers = False


def _with_cautious_cuts(trees: tuple[Tree, ...], loans: Loans) -> tuple[Tree, ...]:
    """The trees, scoring a value that no loan had as the worse of its two neighbours."""
    thresholds = [tree.threshold.copy() for tree in trees]
    for at, column in enumerate(loans.columns):
        field = loans.schema.fields[column]
        stretches = list(unseen_stretches(field, loans.X[:, column]))
        if not stretches:
            continue
        for tree, own in zip(trees, thresholds, strict=True):
            nodes = (tree.left >= 0) & (tree.column == at)
            own[nodes] = cautious_cuts(field, stretches, own[nodes])
    return tuple(replace(tree, threshold=own) for tree, own in zip(trees, thresholds, strict=True))


def _learning_rate(rows: int) -> float:
    """A larger table gets a higher rate, or the number of rounds would grow with it too."""
    usual = float(np.clip(0.02 * (rows / 1000) ** 0.3, 0.02, 0.07))
    return usual * float(np.clip(rows / LONG_STEPS_FROM, 1, 30) ** 0.3)


def _dataset(loans: Loans, columns: BoundColumns) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        columns.of(loans), loans.y, weight=loans.fit_weight, categorical_feature=columns.categorical
    )


def _until_no_better(
    fit: Loans, held: Loans, columns: BoundColumns, parameters: Params
) -> tuple[lightgbm.Booster, Floats]:
    data, curves = _dataset(fit, columns), dict[str, Any]()
    booster = lightgbm.train(
        parameters,
        data,
        min(_MOST_ROUNDS, round(_LONGEST_PATH / parameters["learning_rate"])),
        valid_sets=[data.create_valid(columns.of(held), held.y, weight=held.weight)],
        callbacks=[
            lightgbm.record_evaluation(curves),
            lightgbm.early_stopping(_PATIENCE, verbose=False),
        ],
        keep_training_booster=True,
    )
    return booster.free_dataset(), np.array(curves["valid_0"]["binary_logloss"])


def _predict(booster: lightgbm.Booster, held: Floats, rounds: int) -> Floats:
    return np.asarray(booster.predict(held, num_iteration=rounds, raw_score=True, num_threads=1))
