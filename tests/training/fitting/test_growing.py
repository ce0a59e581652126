"""The forests that training grows, beside those that scikit-learn grows."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from loanscore_training.recipes.growing import Grower


def table(rows, *, seed=0, gaps=False):
    """Smooth, tied and constant columns, and an outcome that depends on them and on the gaps."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6)).astype(np.float32)
    X[:, 1] = X[:, 1].round()
    X[:, 2] = X[:, 2] > 0
    X[:, 3] = 7
    is_gap = random.random(rows) < 0.2
    y = X[:, 0] + X[:, 1] * X[:, 2] + 2 * is_gap + random.normal(size=rows) > 1
    if gaps:
        # As in training, random cuts are made among ranks.
        X = np.digitize(X, np.linspace(-1.5, 1.5, 40)).astype(np.float32)
        X[:, 1] //= 13
        X[is_gap, 2:5] = np.nan
        X[:, 5] = np.nan
    return X, y.astype(int)


def test_with_nothing_left_to_chance_a_tree_is_scikit_learns():
    X, y = table(3000)
    weight = np.random.default_rng(1).exponential(size=len(y)) * (np.arange(len(y)) % 9 > 0)
    settings = {"max_depth": 4, "max_features": 1.0, "random_state": 0}
    forest = RandomForestClassifier(1, bootstrap=False, **settings)
    ours = Grower(forest, X, y, weight).fitted_forest()
    theirs = DecisionTreeClassifier(**settings).fit(X, y, sample_weight=weight)
    fresh, _ = table(500, seed=1)
    np.testing.assert_allclose(ours.predict_proba(fresh), theirs.predict_proba(fresh), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(100),
        ExtraTreesClassifier(100, max_features=0.35, min_samples_leaf=3),
        ExtraTreesClassifier(100, max_features=0.35, bootstrap=True, max_samples=200),
    ],
)
def test_a_forest_differs_from_scikit_learns_as_another_seed_does(forest):
    is_wide = isinstance(forest, ExtraTreesClassifier)
    X, y = table(400, gaps=is_wide)
    weight = 1.0 + 2 * y if is_wide else None
    fresh, _ = table(500, seed=1, gaps=is_wide)
    first, second = (clone(forest).set_params(random_state=seed) for seed in (1, 2))
    ours = pickle.loads(pickle.dumps(Grower(first, X, y, weight).fitted_forest()))
    forests = ours, first.fit(X, y, weight), second.fit(X, y, weight)

    our_risk, first_risk, second_risk = (each.predict_proba(fresh)[:, 1] for each in forests)
    by_seed = np.abs(first_risk - second_risk).mean()
    assert np.abs(our_risk - first_risk).mean() < 1.3 * by_seed
    sizes = [np.mean([tree.get_n_leaves() for tree in each.estimators_]) for each in forests]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


def test_the_top_of_a_deep_tree_is_the_tree_of_a_lower_limit():
    X, y = table(400)
    fresh, _ = table(200, seed=1)
    depths = [1, 5, 10, 99, None]
    shares = Grower(RandomForestClassifier(random_state=3), X, y).shares_by_depth(2, fresh, depths)
    for depth, own_shares in zip(depths, shares, strict=True):
        forest = RandomForestClassifier(3, max_depth=depth, random_state=3)
        tree = Grower(forest, X, y).fitted_forest().estimators_[2]
        np.testing.assert_array_equal(own_shares, tree.predict_proba(fresh)[:, 1])
