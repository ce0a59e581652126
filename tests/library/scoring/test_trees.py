import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from loanscore_training.recipes.compiling import compile_trees
from loanscore_training.recipes.library_trees import from_booster, from_forest
from tests.oracles import shapley_by_enumeration


def rows(count, seed, gaps=0.1):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 5))
    X[:, 1] = 2**24 + random.integers(0, 40, count)
    X[:, 2] = random.integers(0, 45, count)
    y = (X[:, 0] + X[:, 1] % 2 + (X[:, 2] % 3 == 0) + random.normal(size=count) > 1).astype(int)
    X[:, :4][random.random((count, 4)) < gaps] = np.nan
    return X, y


def forest(kind=RandomForestClassifier, trees=12, **options):
    fitted = kind(trees, random_state=0, **options).fit(*rows(3000, 0))
    return compile_trees(from_forest(fitted), 5), lambda X: fitted.predict_proba(X)[:, 1]


def booster():
    data = lightgbm.Dataset(*rows(3000, 0), categorical_feature=[2])
    fitted = lightgbm.train(
        {"objective": "binary", "verbosity": -1, "min_data_per_group": 5}, data, 40
    )
    return compile_trees(from_booster(fitted), 5), lambda X: fitted.predict(X, raw_score=True)


@pytest.fixture(
    scope="module",
    params=[forest, lambda: forest(ExtraTreesClassifier, 30), lambda: forest(max_depth=3), booster],
)
def pair(request):
    return request.param()


def on_splits(trees):
    """Rows with one value on a threshold, or on a float next to it."""
    X, _ = rows(1500, 2)
    random = np.random.default_rng(3)
    for row in X:
        column = random.choice([0, 1, 3, 4])
        cuts = trees.cuts[trees.starts[column] : trees.starts[column + 1]]
        if len(cuts := cuts[np.abs(cuts) < 1e30]):
            cut = random.choice(cuts)
            row[column] = random.choice([cut, np.nextafter(cut, np.inf), float(np.float32(cut))])
    return X


def test_trees_give_their_librarys_output_with_gaps_categories_and_ties(pair):
    trees, library = pair
    X = np.vstack([rows(4000, 1)[0], on_splits(trees)])
    X[:20, 4] = np.nan  # Training had no gap here,
    X[20:40, 2] = 500  # and no such category.
    np.testing.assert_allclose(trees.raw(X), library(X), rtol=0, atol=1e-12)


def test_a_row_scores_the_same_to_the_bit_alone_and_among_others(pair):
    trees, X = pair[0], rows(200, 1)[0]
    assert [trees.raw(row[None])[0] for row in X] == trees.raw(X).tolist()


@pytest.mark.parametrize("column", range(5))
def test_rows_that_differ_in_one_value_or_none_each_get_their_own_sum(pair, column):
    trees, library = pair
    random = np.random.default_rng(column)
    X = rows(30, 1)[0].repeat(random.integers(1, 300, 30), axis=0)
    # Sorted values make runs between two thresholds. The lowest value ranks just as a gap does.
    tries = np.sort(rows(200, 2)[0][:, column])
    X[:, column] = np.resize([np.nan, *tries], len(X))
    np.testing.assert_allclose(trees.raw(X), library(X), rtol=0, atol=1e-12)
    assert [trees.raw(row[None])[0] for row in X] == trees.raw(X).tolist()


@pytest.mark.parametrize("references", [1, 70, 1024])
def test_shapley_values_match_enumeration(pair, references):
    trees, library = pair
    reference, X = rows(references, 4)[0], on_splits(trees)[:3]
    expected = [shapley_by_enumeration(library, x, reference) for x in X]
    for often in (False, True):
        found = trees.explainer(reference, often=often)(X)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_a_model_with_no_split_gives_a_constant_and_no_points():
    X, y = rows(30, 0)
    fitted = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(X, y), 3)
    trees = compile_trees(from_booster(fitted), 5)
    np.testing.assert_allclose(trees.raw(X), fitted.predict(X, raw_score=True))
    assert not trees.explainer(X)(X).any()
    assert not trees.explainer(X, often=True)(X).any()
