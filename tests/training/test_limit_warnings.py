"""The warning on a value beyond an input's limits must be true of that value."""

import numpy as np
import pytest

import loanscore
from tests.books import records, small_book, train_on

FAR = "This is far outside the range that the model saw."
NOT_ACCEPTED = "This is not among the values that are accepted without a review."


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    random = np.random.default_rng(0)
    book = small_book()
    book["rent"] = np.where(random.random(2000) < 0.3, 0, random.integers(400, 1500, 2000))
    book.loc[:39, "income"] = 0
    book.loc[40, "amount"] = 5_000_000
    models = tmp_path_factory.mktemp("limits") / "models"
    path = train_on(book, models, id=None, fields={"utilisation": {"min": 5, "max": 100}}).path
    return loanscore.load(path), records(book)[50] | {"utilisation": 40}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"income": 0}, NOT_ACCEPTED),
        ({"rent": 0.9}, NOT_ACCEPTED),
        ({"amount": 5_000_000}, NOT_ACCEPTED),
        ({"utilisation": 3}, NOT_ACCEPTED),
        ({"utilisation": 101}, NOT_ACCEPTED),
        ({"utilisation": 900}, FAR),
        ({"income": -90_000}, FAR),
        ({"amount": 0}, FAR),
    ],
)
def test_only_a_value_far_from_all_that_training_saw_is_called_so(trained, change, why):
    version, application = trained
    answer = version.predict(application | change)
    (name,) = change
    assert answer["warnings"] == [{"code": "out_of_range", "feature": name, "refer": why}]
    assert answer["decision"] == "refer"
