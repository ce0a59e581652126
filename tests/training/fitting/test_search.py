import numpy as np
import pytest
from imblearn.pipeline import Pipeline
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import loanscore
from loanscore.errors import InvalidSetting
from loanscore.estimators import HybridClassifier, KNNClassifier
from loanscore_training.data.simulation import TARGET, simulate
from loanscore_training.recipes import RECIPES, boosted, preparation
from loanscore_training.recipes.growing import MOST_DRAWS, each_tree
from loanscore_training.recipes.preparation import unfitted_steps
from tests.books import run_on

NAMES = {"k": "n_neighbors", "trees": "n_estimators", "depth": "max_depth"}


def same_probabilities(first, second):
    return all(
        (first.probabilities[name] == risk).all() for name, risk in second.probabilities.items()
    )


def test_each_grid_point_scores_as_in_grid_search_cv(book, tmp_path):
    search = run_on(book[:400], search="grid", only=["knn", "forest", "hybrid"]).search
    rows, folds = search.study.rows, PredefinedSplit(search.study.fold_of)
    stock = {
        "knn": KNNClassifier(),
        "forest": RandomForestClassifier(random_state=42),
        "hybrid": HybridClassifier(random_state=42),
    }
    assert [len(search.trials[name]) for name in stock] == [5, 9, 15]
    for name, model in stock.items():
        trials = search.trials[name]
        grid = [
            {f"model__{NAMES[key]}": [value] for key, value in t.params.items()} for t in trials
        ]
        pipeline = Pipeline([*unfitted_steps(rows), ("model", model)], memory=str(tmp_path))
        oracle = GridSearchCV(
            pipeline, grid, scoring="roc_auc", cv=folds, refit=False, n_jobs=2
        ).fit(rows.X, rows.y)
        np.testing.assert_allclose(
            [t.score for t in trials], oracle.cv_results_["mean_test_score"], atol=1e-12
        )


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
    assert [c.model.cutoff for c in first.contenders.values()] == [
        c.model.cutoff for c in second.contenders.values()
    ]


def test_challengers_compile_to_what_their_libraries_fitted(book):
    run = run_on(book[:1500], only=["blend"])
    X = run.fitted["blend"].encoding.apply(run.test.X)
    parts = {name: run.fitted[name].scorer.raw(X) for name in run.search.best["blend"].params}
    blended = sum(weight * parts[name] for name, weight in run.search.best["blend"].params.items())
    np.testing.assert_allclose(run.fitted["blend"].scorer.raw(X), blended, atol=1e-9)
    study, best = run.search.study, run.search.best
    for name, options in (("boosted", {"raw_score": True}), ("wide_forest", {})):
        fitted = RECIPES[name].fit(study, best, {})
        np.testing.assert_allclose(
            fitted.scorer.raw(X), fitted.library.predict(X, **options), atol=1e-9
        )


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
    good, bad = run.fitted["knn"].details["resampled"]
    assert (bad > 0.8 * good) == (resampler != "none")
    assert len(run.search.trials["knn"]) == 10
    assert len(run.contenders["knn"].model.encoding.columns) == 4
    real = {row.tobytes() for row in run.audit.X}
    assert all(row.tobytes() in real for row in run.contenders["knn"].model.reference)


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole(book):
    run = run_on(book, only=["knn", "blend"], search="grid", sample=500)
    assert run.search.searched_rows == pytest.approx(500, abs=5)
    assert run.fitted["knn"].details["resampled"][0] == (run.search.study.rows.y == 0).sum() > 1500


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
        steps = np.unique(np.nan_to_num(run.audit.X[::15, column]))
        X = run.test.X[:100].repeat(len(steps), axis=0)
        X[:, column] = np.tile(steps, 100)
        for model in eligible.values():
            assert np.diff(model.probability(X).reshape(100, -1)).max() <= 1e-12
    with pytest.raises(InvalidSetting, match="cannot promise"):
        run_on(book[:500], directions=directions, only=["knn"], features="all")


@pytest.mark.parametrize(
    ("rule", "figure"), [("approval_rate", "approval_rate"), ("max_bad_rate", "bad_rate")]
)
def test_a_cutoff_rule_is_met_out_of_fold(book, rule, figure):
    wanted = {"approval_rate": 0.7, "max_bad_rate": 0.09}[rule]
    entry = run_on(book, only=["scorecard"], **{rule: wanted}).contenders["scorecard"]
    assert entry.tradeoff.at(entry.model.cutoff)[figure] == pytest.approx(wanted, abs=0.002)


def test_the_most_profitable_cutoff_is_near_the_break_even_probability():
    business = {"amount": "loan_amount", "margin": 0.1, "loss_given_default": 0.7}
    run = run_on(simulate(20_000).table, only=["scorecard"], business=business)
    assert run.contenders["scorecard"].model.cutoff == pytest.approx(0.1 / 0.8, abs=0.03)


@pytest.mark.parametrize(("columns", "depth"), [(1, None), (7, None), (7, 4), (20, None)])
def test_the_search_grows_the_very_trees_that_scikit_learn_does(columns, depth):
    random = np.random.default_rng(columns)
    X = random.normal(size=(1500, columns))
    X[:, 1::2] = X[:, 1::2] > 1  # Columns that are constant in many nodes.
    X[:, 2::3] = X[:, 2::3].round(1)
    y = (X[:, 0] + random.normal(size=1500) > 0.5).astype(int)
    forest = RandomForestClassifier(10, max_depth=depth, random_state=3).fit(X[:1000], y[:1000])
    grown = each_tree(X[:1000], y[:1000], X[1000:], depth=depth, trees=10, seed=3)
    for shares, tree in zip(grown, forest.estimators_, strict=True):
        np.testing.assert_array_equal(shares, tree.predict_proba(X[1000:])[:, 1])


def test_the_search_bounds_a_bootstrap_sample_as_scikit_learn_does():
    X = np.random.default_rng(0).normal(size=(MOST_DRAWS + 50_000, 3))
    y, X = (X[:, 0] > X[:, 2]).astype(int), X[:, :2]
    forest = RandomForestClassifier(1, max_depth=3, max_samples=MOST_DRAWS, random_state=3)
    (shares,) = each_tree(X, y, X[:500], depth=3, trees=1, seed=3)
    np.testing.assert_array_equal(shares, forest.fit(X, y).predict_proba(X[:500])[:, 1])


def test_a_table_resampled_in_parts_keeps_every_real_row_and_is_balanced(book, monkeypatch):
    rows = run_on(book, only=["scorecard"]).search.study.rows
    whole = preparation.prepare(rows)
    monkeypatch.setattr(preparation, "PART_ROWS", 500)
    monkeypatch.setattr(preparation, "PART_RARER_ROWS", 50)
    parted = preparation.prepare(rows)
    assert np.bincount(parted.y).tolist() == np.bincount(whole.y).tolist()
    assert parted.y.tolist() != whole.y.tolist()
    real = np.column_stack([parted.encoding.apply(rows.X), rows.y])
    assert set(map(tuple, real)) < set(map(tuple, np.column_stack([parted.X, parted.y])))


def test_boosted_trees_are_the_same_on_one_thread_as_on_several(book, monkeypatch):
    def out_of_fold(cores):
        monkeypatch.setattr(boosted, "cpu_count", lambda: cores)
        return run_on(book[:600], only=["boosted"]).search.best["boosted"].raw

    monkeypatch.setattr(boosted, "_MANY_ROWS", 100)
    with parallel_config("sequential"):
        np.testing.assert_array_equal(out_of_fold(1), out_of_fold(10))
