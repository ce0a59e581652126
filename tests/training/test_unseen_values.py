"""A number between two that training saw is scored as the worse of them, or is referred."""

import numpy as np
import pytest

import loanscore
from loanscore_training.data.simulation import TARGET
from tests.books import small_book

pytestmark = pytest.mark.long

BOUND = ["boosted", "scorecard", "blend"]
ROWS = 4000
LEVELS = {
    "term": [36, 60],
    "grace_years": [1, 3, 5, 7],
    "deposit_share": [0.05, 0.1, 0.35],
}


@pytest.fixture(scope="module")
def book():
    random = np.random.default_rng(0)
    offered = {name: random.choice(levels, ROWS) for name, levels in LEVELS.items()}
    extra = offered["term"] / 30 + offered["grace_years"] / 4 - 4 * offered["deposit_share"] - 2
    loans = small_book(ROWS, extra=extra).assign(**offered)
    loans.loc[:1, "term"] = 48  # Two loans teach a model nothing.
    return loans.assign(dependants=random.poisson(0.8, ROWS), income=loans.income.round(-4))


@pytest.fixture(scope="module")
def version(book):
    return loanscore.train(book, TARGET, search="none", only=BOUND)


@pytest.mark.parametrize("model", BOUND)
@pytest.mark.parametrize(
    ("name", "better", "between", "worse"),
    [
        ("term", 36, [37, 42, 48, 59], 60),
        ("grace_years", 3, [4], 5),
        ("deposit_share", 0.35, [0.11, 0.25, 0.34], 0.1),
    ],
)
def test_under_a_direction_it_is_scored_as_the_worse_neighbour(
    book, version, model, name, better, between, worse
):
    def risks(value):
        return version.score(book[:200].assign(**{name: value}), model).probability.to_numpy()

    assert risks(worse).mean() > risks(better).mean()
    for value in between:
        assert (risks(value) == risks(worse)).all()


@pytest.mark.parametrize("settings", [{"only": "boosted", "no_directions": True}, {"only": "knn"}])
def test_where_no_neighbour_is_known_to_be_worse_it_is_referred(book, settings, tmp_path):
    trained = loanscore.train(book, TARGET, search="none", **settings)
    version = loanscore.load(trained.save(tmp_path))
    for term in (37, 48, 59):
        assert set(version.score(book[:200].assign(term=term)).decision) == {"refer"}
    ordinary = book[2:].assign(income=small_book(ROWS).income, grace_years=4)
    assert (version.score(ordinary).decision == "refer").mean() < 0.005


def test_ordinary_applications_are_not_referred(book, version):
    unrounded = book.assign(income=small_book(ROWS).income, term=48)
    assert (version.score(unrounded).decision == "refer").mean() < 0.005
