"""Tables whose rows each stand for a number of like loans."""

import numpy as np
import pytest

import loanscore
from loanscore.errors import UnusableData
from loanscore_training.data.simulation import TARGET
from tests.books import audited, small_book


@pytest.fixture(scope="module")
def loans():
    """So coarse that many loans are alike. `x1` has a name that tells no direction."""
    book = small_book(6000)
    return book.assign(
        income=book.income.clip(15_000, 89_000) // 15_000 * 15_000,
        x1=book.utilisation // 10,
    )[["income", "x1", "home", TARGET]]


def grouped(loans, name="n_loans"):
    return loans.value_counts().rename(name).reset_index()


@pytest.mark.parametrize("name", ["n_loans", "anzahl", "v9"])
def test_a_count_that_is_not_named_stops_the_training(loans, name):
    with pytest.raises(UnusableData, match=f"add `weight=` {name}"):
        audited(grouped(loans, name))


def test_a_count_is_found_beside_row_numbers_sums_and_empty_groups(loans):
    table = loans.value_counts().unstack(fill_value=0).stack().rename("n").reset_index()
    lent = (table.n * np.random.default_rng(0).uniform(900, 1100, len(table))).round()
    with pytest.raises(UnusableData, match=r"add `weight=` n\."):
        audited(table.assign(row=table.index, total_lent=lent, share=table.n / len(loans)))


@pytest.mark.parametrize("one_loan", [1.37, 1 / 60, 1 / 6000], ids=["weighted", "percent", "share"])
@pytest.mark.parametrize("with_means", [False, True])
def test_a_fractional_count_stops_the_training_too(loans, one_loan, with_means):
    table = grouped(loans, "v9")
    table["v9"] = (table.v9 * one_loan).round(5)
    if with_means:
        random = np.random.default_rng(0)
        table["mean_amount"] = random.integers(9000, 11_000, len(table))
        table["mean_rate"] = random.uniform(0.08, 0.12, len(table))
    with pytest.raises(UnusableData, match=r"add `weight=` v9\."):
        audited(table)


@pytest.mark.parametrize("cell", [None, "#REF!"])
def test_one_unreadable_count_neither_hides_the_grouping_nor_loses_its_loans(loans, cell):
    table = grouped(loans).astype({"n_loans": object})
    table.loc[1, "n_loans"] = cell
    with pytest.raises(UnusableData, match="add `weight=` n_loans"):
        audited(table)
    with pytest.raises(loanscore.LoanscoreError, match="must be a number of 0 or more"):
        loanscore.train(table, TARGET, weight="n_loans")


def test_an_input_with_fractions_is_no_count(loans):
    ratio = np.random.default_rng(0).uniform(0, 1, len(loans)).round(3)
    assert "v9" in audited(loans.assign(v9=ratio)).schema.names


@pytest.mark.parametrize("rows", [150, 600, 6000])
@pytest.mark.parametrize("repeats", ["kept", "dropped"])
def test_an_applicants_own_count_of_loans_is_an_input(loans, rows, repeats):
    table = loans[:rows].assign(n_loans=1 + np.random.default_rng(0).poisson(1, rows))
    table = table if repeats == "kept" else table.drop_duplicates()
    assert "n_loans" in audited(table).schema.names


@pytest.mark.parametrize("model", ["boosted", "scorecard"])
def test_with_its_weight_a_grouped_table_trains_as_the_loans_do(loans, model):
    settings = {"search": "none", "only": model}
    plain = loanscore.train(loans, TARGET, **settings)
    counted = loanscore.train(grouped(loans), TARGET, weight="n_loans", **settings)
    expected, found = (version.score(loans).probability for version in (plain, counted))
    assert counted.summary.directions == plain.summary.directions
    assert counted.summary.rejection is None
    assert found.mean() == pytest.approx(loans[TARGET].mean(), rel=0.05)
    assert np.abs(found - expected).mean() < 0.02
