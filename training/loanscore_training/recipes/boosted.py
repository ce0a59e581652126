"""Boosted trees from LightGBM, on every audited column, with gaps and categories as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import lightgbm
import numpy as np
from joblib import cpu_count
from scipy.special import logit

from loanscore.arrays import Floats
from loanscore_training.data.loans import Loans
from loanscore_training.data.stretches import cautious_cuts, unseen_stretches
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.bound_columns import BoundColumns
from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.library_trees import from_booster
from loanscore_training.recipes.recipe import Fitted, Recipe, search_space
from loanscore_training.recipes.study import Fold, Params, Study, Trial
from loanscore_training.recipes.tree import Tree
from loanscore_training.settings import Settings

_MOST_ROUNDS = 2000
_LONGEST_PATH = 140.0
"""The most that the number of rounds times the learning rate may come to."""
_PATIENCE = 60
"""Boosting stops after this many rounds that have not lowered the held-out loss."""
_MORE_ROUNDS_IN_THE_FINAL_FIT = 1.1
"""The final fit has a quarter more rows than a fold had, and those support more rounds."""

_MANY_ROWS = 50_000
"""A fit gets a thread of its own for each time that the table has this many rows."""
_MOST_THREADS = 8

_FEW_LEAVES = 16
_DEPTH_FOR_FEW_LEAVES = 6
_DEPTH_FOR_MORE_LEAVES = 8
_LEAST_INPUTS_FOR_A_TREE = 3
_LEAST_SHARE_OF_INPUTS = 0.5

_SMALL_TABLE = 1000
_RATE_FOR_A_SMALL_TABLE = 0.02
_HIGHEST_USUAL_RATE = 0.07
_RATE_GROWS_BY_THE_POWER = 0.3
LONG_STEPS_FROM = 150_000
"""From this many rows, the learning rate grows again, beyond its highest usual value."""
_LONG_STEPS_END_AT_THE_MULTIPLE = 30


class _BoostedFold(NamedTuple):
    booster: lightgbm.Booster
    losses: Floats
    """The log loss on the fold's held-out loans after each round."""
    last_log_odds: Floats
    """The held-out loans' log-odds after the last round."""


class Boosted(Recipe):
    name = "boosted"
    raw_is_a_share = False
    bound: ClassVar[bool] = True
    """Whether the trees must follow the inputs' directions."""
    infers_rejects: ClassVar[bool] = True
    """Whether the trees also learn from stand-ins for rejected applicants."""
    extra_parameters: ClassVar[Params] = {"is_enable_sparse": False}
    """Dense columns are quicker to read, and give the same trees unless the cuts are random."""

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        small = {"num_leaves": 4, "min_data_in_leaf": 20, "lambda_l2": 5.0}
        medium = {"num_leaves": 16, "min_data_in_leaf": 20, "lambda_l2": 5.0}
        large = {"num_leaves": 48, "min_data_in_leaf": 5, "lambda_l2": 1.0}
        ranges: dict[str, list[Any]] = {
            "num_leaves": [3, 4, 6, 8, 12, 16, 24, 32, 48],
            "min_data_in_leaf": [5, 10, 20, 50, 100],
            "lambda_l2": [0.3, 1.0, 5.0, 20.0],
        }
        return search_space(settings, untuned=medium, grid=[small, medium, large], ranges=ranges)

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        columns = BoundColumns(study.loans, bound=self.bound)
        folds = study.inferred_folds if self.infers_rejects else study.folds
        threads = _threads_for_each_fit(fits=len(candidates) * len(folds), rows=len(study.loans))
        calls = []
        for params in candidates:
            parameters = self._parameters(study, params, columns, threads=threads)
            calls += [(fold, columns, parameters) for fold in folds]
        results = iter(in_parallel(_boost_until_no_better, calls))

        trials = []
        for params in candidates:
            boosted_folds = [next(results) for _ in folds]
            rounds = _best_rounds(boosted_folds)
            predictions = [
                (boosted, columns.of(fold.held_out), rounds)
                for boosted, fold in zip(boosted_folds, folds, strict=True)
            ]
            log_odds = np.concatenate(in_parallel(_log_odds_after, predictions))
            trials.append(study.trial_by_log_loss(params | {"rounds": rounds}, log_odds))
        return trials

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        loans = study.inferred if self.infers_rejects else study.loans
        params = best[self.name].params
        columns = BoundColumns(loans, bound=self.bound)
        booster = lightgbm.train(
            self._parameters(study, params, columns, threads=1),
            _dataset(loans, columns),
            num_boost_round=round(_MORE_ROUNDS_IN_THE_FINAL_FIT * params["rounds"]),
        )
        trees = tuple(columns.on_inputs(tree) for tree in from_booster(booster))
        if self.bound:
            trees = _with_cautious_cuts(trees, loans)
        return Fitted(
            encoding=loans.encoding,
            scorer=compile_trees(trees, len(loans.columns)),
            bound=self.bound,
            trees=trees,
            library=booster,
        )

    def _parameters(
        self, study: Study, params: Params, columns: BoundColumns, *, threads: int
    ) -> Params:
        """Complete a candidate's settings with all else that LightGBM is told."""
        has_few_leaves = params["num_leaves"] <= _FEW_LEAVES
        share_of_inputs = _LEAST_INPUTS_FOR_A_TREE / len(study.loans.columns)
        searched = {name: value for name, value in params.items() if name != "rounds"}
        return {
            "objective": "binary",
            "learning_rate": _learning_rate(len(study.loans)),
            "max_depth": _DEPTH_FOR_FEW_LEAVES if has_few_leaves else _DEPTH_FOR_MORE_LEAVES,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "feature_fraction": min(1.0, max(_LEAST_SHARE_OF_INPUTS, share_of_inputs)),
            "min_data_per_group": 10,
            "cat_smooth": 20,
            # Even a list of zeros would make LightGBM track bounds for every leaf.
            "monotone_constraints": columns.directions if any(columns.directions) else [],
            "seed": study.settings.seed,
            "num_threads": threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            **self.extra_parameters,
            **searched,
        }


class Smoothed(Boosted):
    """Boosted trees that cut at random, and so err differently from those that cut greedily."""

    name = "smoothed"
    served = False
    tunable = False
    extra_parameters: ClassVar[Params] = {"extra_trees": True}

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        return [{"num_leaves": 16, "min_data_in_leaf": 5, "lambda_l2": 5.0}]


class Unbound(Boosted):
    """Boosted trees that follow no direction. They show what the directions cost."""

    name = "unbound"
    served = False
    bound = False


class Uninferred(Boosted):
    """Boosted trees on the real loans alone. They show what reject inference changes."""

    name = "uninferred"
    served = False
    infers_rejects = False


class Inferred(Boosted):
    """The trees that `Uninferred` is compared with, in a run that has left out `boosted`."""

    name = "inferred"
    served = False


def _threads_for_each_fit(*, fits: int, rows: int) -> int:
    """A large table holds out so few folds that, with one thread for each fit, cores would idle."""
    cores_for_each_fit = cpu_count() // fits
    return max(1, min(cores_for_each_fit, rows // _MANY_ROWS, _MOST_THREADS))


def _learning_rate(rows: int) -> float:
    """A larger table gets a higher rate, or the number of rounds would grow with the table."""
    grown = _RATE_FOR_A_SMALL_TABLE * (rows / _SMALL_TABLE) ** _RATE_GROWS_BY_THE_POWER
    usual_rate = float(np.clip(grown, _RATE_FOR_A_SMALL_TABLE, _HIGHEST_USUAL_RATE))
    multiple = np.clip(rows / LONG_STEPS_FROM, 1, _LONG_STEPS_END_AT_THE_MULTIPLE)
    return usual_rate * float(multiple**_RATE_GROWS_BY_THE_POWER)


def _dataset(loans: Loans, columns: BoundColumns) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        columns.of(loans), loans.y, weight=loans.fit_weight, categorical_feature=columns.categorical
    )


def _boost_until_no_better(fold: Fold, columns: BoundColumns, parameters: Params) -> _BoostedFold:
    training = _dataset(fold.training, columns)
    held_out = training.create_valid(
        columns.of(fold.held_out), fold.held_out.y, weight=fold.held_out.weight
    )
    history: dict[str, Any] = {}
    booster = lightgbm.train(
        parameters,
        training,
        num_boost_round=min(_MOST_ROUNDS, round(_LONGEST_PATH / parameters["learning_rate"])),
        valid_sets=[held_out],
        callbacks=[
            lightgbm.record_evaluation(history),
            lightgbm.early_stopping(_PATIENCE, verbose=False),
        ],
        # The rounds after this fold's best are kept, since another fold's best may be later.
        keep_training_booster=True,
    )
    losses = np.array(history["valid_0"]["binary_logloss"])
    last_log_odds = _held_out_log_odds(booster)
    return _BoostedFold(booster.free_dataset(), losses, last_log_odds)


def _held_out_log_odds(booster: lightgbm.Booster) -> Floats:
    """Read the running predictions for the held-out loans. LightGBM shows them only to a metric."""
    shown: list[Floats] = []

    def keep(probabilities: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(probabilities)
        return "nothing", 0.0, False

    booster.eval_valid(keep)
    # A probability that has been rounded to 1 would have infinite log-odds.
    return np.asarray(logit(np.minimum(shown[0], np.nextafter(1.0, 0.0))))


def _best_rounds(folds: list[_BoostedFold]) -> int:
    """Choose one number of rounds for all folds. Each fold's own best would overstate the fit."""
    most_rounds = max(len(fold.losses) for fold in folds)
    total_losses = np.zeros(most_rounds)
    for fold in folds:
        # A fold that stopped early stays at its last loss.
        total_losses += np.pad(fold.losses, (0, most_rounds - len(fold.losses)), mode="edge")
    return int(np.argmin(total_losses)) + 1


def _log_odds_after(fold: _BoostedFold, held_out: Floats, rounds: int) -> Floats:
    """Take off what the later trees added. They are usually far fewer than those that stay."""
    later = fold.booster.predict(held_out, start_iteration=rounds, raw_score=True, num_threads=1)
    return np.asarray(fold.last_log_odds - later)


def _with_cautious_cuts(trees: tuple[Tree, ...], loans: Loans) -> tuple[Tree, ...]:
    """Move the trees' cuts, so that a value which no loan had scores as its worse neighbour."""
    thresholds_by_tree = [tree.threshold.copy() for tree in trees]
    for column, place_in_schema in enumerate(loans.columns):
        field = loans.schema.fields[place_in_schema]
        stretches = list(unseen_stretches(field, loans.X[:, place_in_schema]))
        if not stretches:
            continue
        for tree, thresholds in zip(trees, thresholds_by_tree, strict=True):
            nodes = tree.splits_on(column)
            thresholds[nodes] = cautious_cuts(field, stretches, thresholds[nodes])
    return tuple(
        replace(tree, threshold=thresholds)
        for tree, thresholds in zip(trees, thresholds_by_tree, strict=True)
    )
