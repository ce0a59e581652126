import numpy as np
import pandas as pd
import pytest

from loanscore.errors import LoanscoreError
from loanscore.tables.typed import from_frame
from loanscore_training.data.book import open_book
from loanscore_training.data.simulation import DATE, ID, TARGET
from loanscore_training.data.splitting import assign_folds
from loanscore_training.settings import Settings
from tests.books import small_book


def opened(frame, test=None, **settings):
    held = None if test is None else from_frame(test)
    return open_book(from_frame(frame), Settings(**{"target": TARGET} | settings), held)


def sides(book, column):
    return set(book.closed.sheet.table[column].take(book.split.training).to_pylist()), set(
        book.split.test.sheet.table[column].to_pylist()
    )


@pytest.mark.parametrize(
    "values", [(0, 1), ("no", "Yes"), (False, True), ("good", "bad"), ("Fully Paid", "Charged Off")]
)
def test_an_evident_target_needs_no_flags(book, values):
    assert (
        opened(book.assign(**{TARGET: np.take(values, book[TARGET])})).closed.y == book[TARGET]
    ).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("repaid", (1, 0)),
        ("nondefault", (1, 0)),
        ("default_free", (1, 0)),
        ("status", (1, 0)),
        ("class", (1, 2)),
        ("y", ("A", "B")),
    ],
)
def test_an_unclear_direction_is_asked_about(book, name, values):
    frame = book.drop(columns=TARGET).assign(**{name: np.take(values, book[TARGET])})
    with pytest.raises(LoanscoreError, match=f"holds '{values[0]}'.*`bad=`"):
        opened(frame, target=name)
    assert (opened(frame, target=name, bad=[values[1]]).closed.y == book[TARGET]).all()


def test_open_loans_are_left_out_and_counted(book):
    frame = book.assign(
        **{TARGET: np.where(book.index < 100, "Current", np.take(["Paid", "Lost"], book[TARGET]))}
    )
    with pytest.raises(LoanscoreError, match=r"'Current' \(100\).*`good=`"):
        opened(frame)
    assert [note.count for note in opened(frame, bad="lost", good="paid").dropped] == [100]


@pytest.mark.parametrize("defaults", [4, 6])
def test_too_few_defaults_gives_the_count_found_and_the_count_needed(book, defaults):
    with pytest.raises(LoanscoreError, match=f"{defaults} defaults among 100 .* at least 15"):
        opened(book[:100].assign(**{TARGET: (np.arange(100) < defaults).astype(int)}))


def test_the_test_rows_are_a_stratified_fifth(book):
    result = opened(book)
    assert len(result.split.test.y) == pytest.approx(len(book) / 5, abs=1)
    assert result.split.test.y.mean() == pytest.approx(book[TARGET].mean(), abs=0.002)


def test_rows_that_repeat_stay_on_one_side_of_the_split_and_of_the_folds(book):
    twice = pd.concat([book[:800]] * 2).assign(**{ID: [f"L{n}" for n in range(1600)]})
    result = opened(twice)
    training, testing = ({int(name[1:]) % 800 for name in side} for side in sides(result, ID))
    assert not training & testing
    folds = assign_folds(result.closed.y, result.split.groups, 0)
    assert (folds[:800] == folds[800:]).all()


def test_rows_that_share_an_id_stay_on_one_side(book):
    frame = book.assign(customer=book.index // 3)
    for options in ({}, {"date": DATE}, {"test": frame[-500:]}):
        training, testing = sides(opened(frame, id="customer", **options), "customer")
        assert len(training) > 300
        assert not training & testing


def test_with_a_date_the_test_rows_are_the_latest_whose_loans_have_run_their_course(book):
    young = (book[DATE] >= "2023-07-01") & (book.index % 5 > 0)
    result = opened(book.assign(**{TARGET: book[TARGET].mask(young)}), date=DATE)
    training, testing = sides(result, DATE)
    assert max(training) < min(testing) < max(testing) < "2023-07-10"
    assert len(result.split.test.y) == pytest.approx(len(result.closed.y) / 5, rel=0.05)


def test_many_rows_that_are_alike_are_a_segment_on_both_sides_and_in_every_fold():
    frame = small_book()
    frame.loc[::15, ["income", "amount", "utilisation", "home"]] = -9, -9, -9, "rent"
    result = opened(frame.drop(frame.index[::4]), test=frame[::4])
    assert not result.dropped
    no_file = result.closed.columns["income"].values == -9
    assert len(set(assign_folds(result.closed.y, result.split.groups, 0)[no_file])) == 5
