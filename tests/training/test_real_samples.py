"""Books that are sampled, unseasoned or filtered by an old policy, and whose truth is known."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore import statistics
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.strategy.strategy import Strategy
from loanscore_training.data.simulation import TARGET
from loanscore_training.evaluation.figures import figures
from tests.books import small_book

pytestmark = pytest.mark.long

QUICK = {"search": "none", "only": ["boosted", "scorecard"]}


@pytest.fixture(scope="module")
def population():
    return small_book(30_000, extra=-1.7)


@pytest.fixture(scope="module")
def sample(population):
    kept = population[(population[TARGET] == 1) | (population.index % 10 == 0)]
    return kept.assign(stands_for=np.where(kept[TARGET], 1, 10))


@pytest.mark.parametrize("told", ["weight", "base_rate"])
def test_one_good_loan_in_ten_gives_the_populations_rate(population, sample, told):
    rate = population[TARGET].mean()
    how = {"weight": "stands_for"} if told == "weight" else {"base_rate": rate}
    loans = sample if told == "weight" else sample.drop(columns="stands_for")
    version = loanscore.train(
        loans, TARGET, search="none", only=["boosted", "scorecard", "knn"], **how
    )
    for model in version.figures.index:
        assert version.score(population, model=model).probability.mean() == pytest.approx(
            rate, rel=0.1
        )
    assert (version.score(population).decision == "decline").mean() == pytest.approx(rate, rel=0.25)


def test_a_weight_that_is_not_named_stops_the_training(sample):
    with pytest.raises(loanscore.LoanscoreError, match=r"stands_for.*`weight=`.*`exclude=`"):
        loanscore.train(sample, TARGET, **QUICK)


def test_whole_weights_give_the_figures_of_repeated_rows_and_wider_intervals():
    random = np.random.default_rng(0)
    risk, weight = random.random(400).round(2) * 0.98 + 0.01, random.integers(1, 8, 400)
    y = (random.random(400) < risk).astype(int)
    weighted = figures(y, risk, Strategy(0.4), weight.astype(float))
    repeated = figures(y.repeat(weight), risk.repeat(weight), Strategy(0.4), None)
    points = [
        {name: value for name, value in vars(own).items() if isinstance(value, float)}
        for own in (weighted, repeated)
    ]
    assert len(points[0]) > 6
    assert points[0] == pytest.approx(points[1])
    assert (
        statistics.auc(y, risk, weight).error
        > 2 * statistics.auc(y.repeat(weight), risk.repeat(weight)).error
    )


def test_loans_that_are_still_open_are_censored():
    random, book = np.random.default_rng(2), small_book(12_000)
    fails = np.where(book[TARGET], random.integers(1, 25, len(book)), np.inf)
    repaid = np.where(book[TARGET], np.inf, random.integers(6, 40, len(book)))
    age = random.integers(1, 49, len(book))
    status = np.select([fails <= age, repaid <= age], ["Charged Off", "Fully Paid"], "Current")
    loans = book.drop(columns=TARGET).assign(
        status=status, seen=np.minimum.reduce([fails, repaid, age])
    )
    assert (status == "Current").mean() == pytest.approx(0.4, abs=0.03)
    version = loanscore.train(
        loans, "status", bad="Charged Off", good="Fully Paid", months="seen", horizon=18, **QUICK
    )
    assert version.score(book).probability.mean() == pytest.approx((fails <= 18).mean(), rel=0.1)
    assert "seen" not in version.figures.features["boosted"]
    assert version.summary.horizon_days == pytest.approx(548, abs=1)
    assert "intage" in version.report


def test_a_kind_that_was_never_lent_to_is_not_approved():
    record = np.random.default_rng(3).random(12_000) < 0.15
    everyone = small_book(12_000, extra=1.2 * record).assign(public_records=record.astype(int))
    funded = everyone[~record & (everyone.utilisation < 90)]
    funded = funded.assign(calls=np.random.default_rng(0).poisson(1 + funded[TARGET]))
    applicants = everyone.drop(columns=TARGET).assign(calls=0)
    blind = loanscore.train(funded.drop(columns="calls"), TARGET, **QUICK)
    told = loanscore.train(funded, TARGET, applications=applicants, **QUICK)
    assert (blind.score(applicants[record]).decision == "approve").mean() > 0.5
    assert (told.score(applicants[record]).decision == "approve").mean() < 0.05
    truth, expected = everyone[TARGET].mean(), told.summary.applicants.expected_default_rate
    assert abs(expected - truth) < 0.7 * abs(blind.score(applicants).probability.mean() - truth)
    assert "not known at application" in told.findings.set_index("column").why["calls"]
    approved = (told.score(applicants).decision == "approve").mean()
    assert told.summary.applicants.approval_rate == pytest.approx(approved, abs=0.02)


def test_the_champion_is_set_against_the_present_score():
    book = small_book(5000)
    noise = np.random.default_rng(4).normal(0, 30, len(book))
    version = loanscore.train(
        book.assign(old=(700 - book.utilisation + noise).round()), TARGET, benchmark="old", **QUICK
    )
    found = version.summary.benchmark
    assert "old" not in version.figures.features["boosted"]
    assert 0.55 < found.auc < found.champion_auc
    assert found.p_value < 0.01
    assert found.swapped_in.share == pytest.approx(found.swapped_out.share, abs=0.01)
    assert found.swapped_in.default_rate < found.swapped_out.default_rate


def test_a_notebook_writes_nothing_before_save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book = small_book()
    version = loanscore.train(book, TARGET, cutoff=0.3, **QUICK)
    assert not list(tmp_path.iterdir())
    assert version._repr_html_().startswith("<iframe sandbox")
    version.save()
    pd.testing.assert_frame_equal(loanscore.load().score(book), version.score(book))


def test_an_approval_rate_that_referrals_rule_out_is_refused():
    applicants = small_book(seed=4).drop(columns=TARGET)
    applicants.loc[::4, "income"] = 1e12
    train = partial(loanscore.train, small_book(), TARGET, search="none", only=["scorecard"])
    with pytest.raises(InvalidSetting, match="out of reach"):
        train(applications=applicants, approval_rate=0.9)
    with pytest.raises(UnusableData, match="mostly by income"):
        train(applications=applicants.assign(income=applicants.income * 1e6))


def test_an_unnamed_default_is_not_taken_for_a_seasoned_good_loan():
    book = small_book()
    status = np.where(book[TARGET], np.where(book.index % 2, "Charged Off", "In default"), "Paid")
    told = {"bad": ["Charged Off"], "good": ["Paid"], "months": "months", "horizon": 12}
    with pytest.raises(InvalidSetting, match="'In default'"):
        loanscore.train(book.assign(**{TARGET: status, "months": 12}), TARGET, **told)


def test_the_report_worries_about_a_champion_that_trails_the_present_score():
    book = small_book()
    old = np.random.default_rng(4).normal(600 - 50 * book[TARGET], 30)
    version = loanscore.train(
        book.assign(old=old), target=TARGET, benchmark="old", only=["scorecard"], search="none"
    )
    assert "ranks the test rows worse than old" in version._repr_html_()
