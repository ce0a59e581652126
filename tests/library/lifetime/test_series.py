"""Tables of dates and series, as people save them."""

import numpy as np
import pytest

from loanscore.errors import LoanscoreError
from loanscore.lifetime.series import Series, read_series
from loanscore.tables.sheet import ReadOptions
from loanscore.tape.rows import month_name

JANUARY_2024 = 54 * 12


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "economy.csv").write_text(text)
        return read_series(tmp_path / "economy.csv", ReadOptions(), **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "date,jobless\n2024-01-31,4.5\n2024-02-29,5\n2024-03-31,5.5\n",
        "date,jobless\n2024-03,5.5\n2024-01,4.5\n",
        "jobless,when,source\n4.5%,Jan 2024,ONS\nn/a,Feb 2024,ONS\n5.5%,Mar 2024,ONS\n",
        "date,jobless\n1/1/2024,4.5\n2/1/2024,5\n3/1/2024,5.5\n",
        "date;jobless\n01/01/2024;4,5\n01/02/2024;5\n01/03/2024;5,5\n",
        "Month,jobless\n202401,4.5\n202402,5\n202403,5.5\n",
        "date,jobless\n2024-01-05,4\n2024-01-19,5\n2024-03-01,5.5\n2024-04-01,\n",
    ],
)
def test_one_series_however_it_is_written(read, text):
    assert read(text) == {"jobless": Series(first_month=JANUARY_2024, values=[4.5, 5, 5.5])}


def test_a_quarter_stands_at_its_middle_and_covers_its_months(read):
    series = read("quarter,prices\n2024Q1,100\n2024Q2,103\n")["prices"]
    assert series.values == [100, 100, 101, 102, 103, 103]
    assert month_name(series.last_month) == "2024-06"


@pytest.mark.parametrize("text", ["month,multiple\n1,2\n3,1\n", "multiple\n2\n1.5\n1\n"])
def test_months_may_be_numbered_only_from_a_known_one(read, text):
    expected = Series(first_month=JANUARY_2024 + 1, values=[2, 1.5, 1])
    assert read(text, month_zero=JANUARY_2024) == {"multiple": expected}
    with pytest.raises(LoanscoreError, match="no column of dates"):
        read(text)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("2024-01,4\n2024-02,5\n2024-01,6", "line 4 has the same date as line 2"),
        ("2024-01,4\n2024-02,high\n2024-03,6", "line 3: jobless: 'high'"),
        ("2024-01,4\n2024-13,5\n2024-03,6", "line 3: '2024-13' is not a date"),
        ("2024-01,4\n,5\n2024-03,6", "line 3 has no date"),
        ("01/02/2024,4\n03/04/2024,5", "day or its month first"),
        ("", "has no rows"),
        ("2024-01,low\n2024-02,high", "has no series"),
        ("2024-01,4\n9024-02,5", "more than 300 years"),
    ],
)
def test_a_fault_is_named(read, rows, fault):
    with pytest.raises(LoanscoreError, match=fault):
        read(f"date,jobless\n{rows}\n")


def test_a_later_series_takes_over_and_the_ends_hold():
    history = Series(first_month=10, values=[1, 2, 3])
    assert history.followed_by(Series(first_month=11, values=[9])).values == [1, 9]
    joined = history.followed_by(Series(first_month=14, values=[7]))
    assert joined.at(np.array([0, 12, 13, 14, 99])).tolist() == [1, 3, 5, 7, 7]
