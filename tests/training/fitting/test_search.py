from dataclasses import replace

import numpy as np
import pytest
from imblearn.pipeline import Pipeline
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import loanscore
from loanscore.errors import InvalidSetting
from loanscore.estimators import KNNClassifier
from loanscore_training.data.simulation import TARGET, simulate
from loanscore_training.recipes import RECIPES, boosted, preparation
from loanscore_training.recipes.bound_columns import BoundColumns
from loanscore_training.recipes.growing import Grower
from loanscore_training.recipes.preparation import unfitted_steps
from tests.books import run_on

NAMES = {"k": "knn__n_neighbors", "trees": "forest__n_estimators", "depth": "forest__max_depth"}


class GrownAfresh(RandomForestClassifier):
    """A forest that shares no tree with any other point of the grid."""

    def fit(self, X, y):
        vars(self).update(vars(Grower(self, X, y).fitted_forest()))
        return self


def same_probabilities(first, second):
    return all(
        (first.probabilities[name] == risk).all() for name, risk in second.probabilities.items()
    )


@pytest.mark.long
def test_each_grid_point_scores_as_in_grid_search_cv(book, tmp_path):
    search = run_on(book[:400], search="grid", only=["knn", "forest", "hybrid"]).search
    rows, folds = search.study.loans, PredefinedSplit(search.study.fold_of)
    knn, forest = ("knn", KNNClassifier()), ("forest", GrownAfresh(random_state=42))
    stock = {"knn": [knn], "forest": [forest], "hybrid": [knn, forest]}
    assert [len(search.trials[name]) for name in stock] == [5, 9, 15]
    for name, parts in stock.items():
        model = VotingClassifier(parts, voting="soft")
        trials = search.trials[name]
        grid = [
            {f"model__{NAMES[key]}": [value] for key, value in t.params.items()} for t in trials
        ]
        pipeline = Pipeline(
            [*unfitted_steps(rows, search.study.settings), ("model", model)], memory=str(tmp_path)
        )
        oracle = GridSearchCV(
            pipeline, grid, scoring="roc_auc", cv=folds, refit=False, n_jobs=2
        ).fit(rows.X, rows.y)
        # The trees' votes are added in another order, which can break a tie between two loans.
        tolerance = 1e-12 if name == "knn" else 1e-3
        np.testing.assert_allclose(
            [t.score for t in trials], oracle.cv_results_["mean_test_score"], atol=tolerance
        )


@pytest.mark.long
def test_the_test_rows_labels_and_the_number_of_cores_decide_nothing(book, fresh):
    first = run_on(book[:600], fresh)
    with parallel_config("sequential"):
        second = run_on(
            book[:600],
            fresh.assign(**{TARGET: np.random.default_rng(0).permutation(fresh[TARGET])}),
        )
    assert len(first.probabilities) == 7
    assert same_probabilities(first, second)
    assert (
        first.champion
        == second.champion
        == min(first.contenders, key=lambda n: first.contenders[n].loss)
    )
    assert [c.strategy for c in first.contenders.values()] == [
        c.strategy for c in second.contenders.values()
    ]


def test_challengers_compile_to_what_their_libraries_fitted(book):
    run = run_on(book[:1500], only=["blend"])
    X = run.fitted["blend"].encoding.apply(run.test.loans.X)
    parts = {name: run.fitted[name].scorer.raw(X) for name in run.search.best["blend"].params}
    blended = sum(weight * parts[name] for name, weight in run.search.best["blend"].params.items())
    np.testing.assert_allclose(run.fitted["blend"].scorer.raw(X), blended, atol=1e-9)
    study, best = run.search.study, run.search.best
    bound, forest = (RECIPES[name].fit(study, best, {}) for name in ("boosted", "wide_forest"))
    # LightGBM was given more columns, for the gaps and codes of the inputs that have a direction.
    widened = BoundColumns(study.loans, bound=True).of(run.test.loans)
    assert widened.shape[1] > X.shape[1]
    np.testing.assert_allclose(
        bound.scorer.raw(X), bound.library.predict(widened, raw_score=True), atol=1e-9
    )
    np.testing.assert_allclose(forest.scorer.raw(X), forest.library.predict(X), atol=1e-9)


def test_a_folds_log_odds_are_those_of_its_first_trees(book):
    study = run_on(book[:600], only=["scorecard"]).search.study
    fold = study.folds[0]
    columns = BoundColumns(study.loans, bound=True)
    parameters = {"objective": "binary", "learning_rate": 0.1, "num_threads": 1, "verbosity": -1}
    grown = boosted._boost_until_no_better(fold, columns, parameters | {"num_leaves": 4})
    X = columns.of(fold.held_out)
    for rounds in (1, 30, 5000):
        expected = grown.booster.predict(X, num_iteration=rounds, raw_score=True, num_threads=1)
        np.testing.assert_allclose(boosted._log_odds_after(grown, X, rounds), expected, atol=1e-9)


def test_probabilities_are_close_to_the_simulations_true_ones(trained):
    later = simulate(20_000, seed=9)
    version = loanscore.load(trained.path)
    for name in version.models:
        assert version.score(later.table, model=name).probability.mean() == pytest.approx(
            later.probability.mean(), rel=0.1
        )
    assert np.abs(version.score(later.table).probability - later.probability).mean() < 0.06


@pytest.mark.parametrize("resampler", ["r-smote", "borderline", "adasyn", "none"])
def test_every_resampler_trains_and_explains_against_real_rows(book, resampler):
    run = run_on(book[:800], only=["knn"], resampler=resampler, search="random", features=4)
    good, bad = np.bincount(run.search.study.shared.whole.y)
    assert (bad > 0.8 * good) == (resampler != "none")
    assert len(run.search.trials["knn"]) == 10
    assert len(run.contenders["knn"].model.encoding.columns) == 4
    real = {row.tobytes() for row in run.audit.loans.X}
    assert all(row.tobytes() in real for row in run.contenders["knn"].model.reference)


@pytest.mark.long
def test_a_large_table_is_searched_on_a_sample_and_fitted_whole(book):
    run = run_on(book, only=["knn", "blend"], search="grid", sample=500)
    assert run.search.searched_rows == pytest.approx(500, abs=5)
    assert (
        np.bincount(run.search.study.shared.whole.y)[0]
        == (run.search.study.loans.y == 0).sum()
        > 1500
    )


def test_a_declared_direction_holds_in_every_model_that_may_be_champion(book):
    # The second runs against the data, so only the constraint can make it hold.
    directions = {"income": "lowers", "debt_to_income": "lowers", "bureau_score": "lowers"}
    run = run_on(
        book[:1500],
        directions=directions,
        only=["knn", "boosted", "scorecard", "blend"],
        features="all",
    )
    eligible = {name: c.model for name, c in run.contenders.items() if c.model.keeps_directions}
    assert set(eligible) == {"boosted", "scorecard", "blend"} >= {run.champion}
    for column in map(run.audit.schema.names.index, directions):
        steps = np.unique(run.audit.loans.X[::15, column].clip(0))[1:-1]
        X = run.test.loans.X[:100].repeat(len(steps), axis=0)
        X[:, column] = np.tile(steps, 100)
        for model in eligible.values():
            assert np.diff(model.probability(X).reshape(100, -1)).max() <= 1e-12
    with pytest.raises(InvalidSetting, match="is not sure to follow"):
        run_on(book[:500], directions=directions, only=["knn"], features="all")


@pytest.mark.parametrize(
    ("rule", "figure"), [("approval_rate", "approval_rate"), ("max_bad_rate", "bad_rate")]
)
def test_a_cutoff_rule_is_met_out_of_fold(book, rule, figure):
    wanted = {"approval_rate": 0.7, "max_bad_rate": 0.09}[rule]
    entry = run_on(book, only=["scorecard"], **{rule: wanted}).contenders["scorecard"]
    assert getattr(entry.out_of_fold.effect(entry.strategy), figure) == pytest.approx(
        wanted, abs=0.002
    )


def test_the_most_profitable_cutoff_is_near_the_break_even_probability():
    business = {"amount": "loan_amount", "margin": 0.1, "loss_given_default": 0.7}
    run = run_on(simulate(20_000).table, only=["scorecard"], business=business)
    assert run.contenders["scorecard"].strategy.cutoff == pytest.approx(0.1 / 0.8, abs=0.03)


def test_a_part_that_the_blend_cannot_serve_is_an_error(book):
    run = run_on(book[:500], only=["blend"])
    parts = {name: replace(fitted, trees=None) for name, fitted in run.fitted.items()}
    with pytest.raises(TypeError, match="cannot serve"):
        RECIPES["blend"].fit(run.search.study, run.search.best, parts)


def test_a_table_resampled_in_parts_keeps_every_real_row_and_is_balanced(book, monkeypatch):
    study = run_on(book, only=["scorecard"]).search.study
    rows = study.loans
    whole = preparation.prepare(rows, study.settings)
    monkeypatch.setattr(preparation, "PART_ROWS", 500)
    monkeypatch.setattr(preparation, "PART_RARER_ROWS", 50)
    parted = preparation.prepare(rows, study.settings)
    assert np.bincount(parted.y).tolist() == np.bincount(whole.y).tolist()
    assert parted.y.tolist() != whole.y.tolist()
    real = np.column_stack([parted.encoding.apply(rows.X), rows.y])
    assert set(map(tuple, real)) < set(map(tuple, np.column_stack([parted.X, parted.y])))


@pytest.mark.long
def test_boosted_trees_are_the_same_on_one_thread_as_on_several(book, monkeypatch):
    def out_of_fold(cores):
        monkeypatch.setattr(boosted, "cpu_count", lambda: cores)
        return run_on(book[:600], only=["boosted"]).search.best["boosted"].raw

    monkeypatch.setattr(boosted, "_MANY_ROWS", 100)
    with parallel_config("sequential"):
        np.testing.assert_array_equal(out_of_fold(1), out_of_fold(10))
