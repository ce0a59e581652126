import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from loanscore.scoring.neighbours import Neighbours
from tests.oracles import shapley_by_enumeration, shared_votes


@pytest.mark.parametrize("k", [1, 5, 40])
def test_votes_equal_scikit_learns_where_nothing_ties(k):
    random = np.random.default_rng(k)
    X, y, queries = (
        random.normal(size=(3000, 7)),
        random.integers(0, 2, 3000),
        random.normal(size=(1500, 7)),
    )
    stock = KNeighborsClassifier(k).fit(X, y).predict_proba(queries)[:, 1]
    np.testing.assert_allclose(Neighbours.index(X, y, k=k).raw(queries), stock, rtol=0, atol=1e-12)


@given(st.integers(0, 1000), st.integers(11, 400), st.integers(1, 5), st.integers(1, 6))
def test_tied_rows_share_the_last_votes_in_any_order(seed, rows, columns, levels):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, levels, (rows, columns)) / 3, random.integers(0, 2, rows)
    queries, order, ks = (
        random.integers(-1, 2 * levels, (10, columns)) / 6,
        random.permutation(rows),
        [1, 4, 11],
    )
    expected = [[shared_votes(X, y, query, k) for k in ks] for query in queries]
    np.testing.assert_allclose(
        Neighbours.index(X[order], y[order], k=11).votes(queries, ks), expected
    )


def explained(columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, columns)).round()
    model = Neighbours.index(X, X[:, 0] + X[:, 1] > 0, k=7)
    return model, X[:64], X[-1], model.explainer(X[:64])(X[-1:])[0]


def test_shapley_values_match_enumeration():
    model, reference, x, values = explained(7)
    assert model.exact
    np.testing.assert_allclose(values, shapley_by_enumeration(model.raw, x, reference), atol=1e-9)


def test_above_ten_inputs_values_are_sampled_repeatably_and_still_add_up():
    model, reference, x, values = explained(11)
    assert not model.exact
    assert values.tolist() == explained(11)[3].tolist()
    assert values.sum() == pytest.approx(model.raw(x[None])[0] - model.raw(reference).mean())
    np.testing.assert_allclose(values, shapley_by_enumeration(model.raw, x, reference), atol=0.03)
