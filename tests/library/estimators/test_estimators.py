import numpy as np
import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from loanscore.estimators import (
    HybridClassifier,
    InformationSelector,
    KNNClassifier,
    LMKNNClassifier,
    RadiusSMOTE,
    WFVANNClassifier,
)
from loanscore.estimators.radius_smote import NoSafeRowWarning

X, y = make_classification(600, 8, n_informative=4, n_classes=3, weights=[0.6, 0.3], random_state=0)


@parametrize_with_checks(
    [KNNClassifier(), WFVANNClassifier(), LMKNNClassifier(), HybridClassifier(n_estimators=5)]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::loanscore.estimators.radius_smote.NoSafeRowWarning")
@pytest.mark.parametrize(
    ("estimator", "check"), list(estimator_checks_generator(RadiusSMOTE(random_state=0)))
)
def test_imbalanced_learns_contract(estimator, check):
    check(estimator)


def test_wfvann_is_knn_under_min_max_scaled_f_values():
    weights = minmax_scale(f_classif(X[:400], y[:400])[0])
    stock = KNeighborsClassifier(algorithm="brute", metric_params={"w": weights}).fit(
        X[:400], y[:400]
    )
    ours = WFVANNClassifier().fit(X[:400], y[:400])
    np.testing.assert_allclose(
        ours.predict_proba(X[400:]), stock.predict_proba(X[400:]), atol=1e-12
    )


def test_lmknn_runs_from_the_nearest_row_to_the_nearest_centroid():
    for k, stock in ((1, KNeighborsClassifier(1)), (400, NearestCentroid())):
        ours = LMKNNClassifier(k).fit(X[:400], y[:400]).predict(X[400:])
        assert (ours == stock.fit(X[:400], y[:400]).predict(X[400:])).all()


def test_the_hybrid_is_the_mean_of_knn_and_a_forest():
    parts = KNeighborsClassifier(), RandomForestClassifier(20, random_state=1)
    mean = sum(part.fit(X[:400], y[:400]).predict_proba(X[400:]) for part in parts) / 2
    hybrid = HybridClassifier(n_estimators=20, random_state=1).fit(X[:400], y[:400])
    np.testing.assert_allclose(hybrid.predict_proba(X[400:]), mean, atol=1e-12)


def test_radius_smote_grows_only_from_safe_rows_and_within_their_radius():
    majority, safe, stray = np.linspace(0, 10, 200), np.linspace(14, 14.5, 8), [5.01]
    line = np.concatenate([majority, safe, stray])[:, None]
    grown, labels = RadiusSMOTE(random_state=0).fit_resample(line, np.repeat([0, 1], [200, 9]))
    new = grown[len(line) :, 0]
    assert np.bincount(labels).tolist() == [200, 200]
    assert 10 < new.min() < 11
    assert 17 < new.max() < 19


def test_radius_smote_warns_and_still_balances_when_no_row_is_safe():
    line, labels = np.arange(60.0)[:, None], (np.arange(60) % 10 == 5).astype(int)
    with pytest.warns(NoSafeRowWarning):
        assert np.bincount(RadiusSMOTE().fit_resample(line, labels)[1]).tolist() == [54, 54]


def test_the_selector_scores_as_mutual_info_classif():
    tied = np.column_stack([X, X[:, :4].round(), X[:, 0] > 0, np.ones(len(X))])
    with_a_lone_row = np.append(y[:-1], 9)
    selector = InformationSelector(random_state=3).fit(tied, with_a_lone_row)
    expected = mutual_info_classif(tied, with_a_lone_row, random_state=3)
    np.testing.assert_allclose(selector.scores_, expected, atol=1e-12)
