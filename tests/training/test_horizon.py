"""Which loans are bad, good or too young within a horizon, and tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.tables.typed import from_frame
from loanscore_training.data.book import open_book
from loanscore_training.settings import Settings

ROWS, HORIZON = 12_000, 24


def lives(open_share):
    """Half of the loans are repaid early. Also gives the true rate of default in the horizon."""
    random = np.random.default_rng(0)
    risk = random.normal(size=ROWS)
    fails = np.ceil(random.exponential(140 * np.exp(-0.7 * risk)))
    repaid = np.minimum(np.ceil(random.exponential(28, ROWS)), 36)
    watched = np.where(random.random(ROWS) < open_share, random.integers(1, 37, ROWS), np.inf)
    months = np.minimum.reduce([fails, repaid, watched])
    state = np.select([fails == months, repaid == months], ["bad", "repaid"], "open")
    loans = pd.DataFrame({"debt_ratio": (25 + 6 * risk).round(1), "months": months, "state": state})
    return loans, np.mean(fails <= np.minimum(repaid, HORIZON))


def book_of(loans, words, **settings):
    settings = Settings(target="state", months="months", horizon=HORIZON, **settings)
    return open_book(from_frame(loans.assign(state=loans.state.map(words))), settings)


def default_rate(book):
    return np.average(book.closed.y, weights=book.closed.weight)


@pytest.mark.parametrize(
    ("name", "written"), [("seen", "{:g} years".format), ("years_on_book", float)]
)
def test_durations_in_another_unit_are_read_as_months(name, written):
    loans = lives(open_share=0.3)[0][:2000]
    loans["months"] = 3 * np.ceil(loans.months / 3)
    words = {"bad": "Charged Off", "repaid": "Fully Paid", "open": "Current"}
    named = {"bad": ["Charged Off"], "good": ["Fully Paid"]}
    in_years = loans.assign(state=loans.state.map(words), months=(loans.months / 12).map(written))
    settings = Settings(target="state", months=name, horizon=HORIZON, **named)
    book = open_book(from_frame(in_years.rename(columns={"months": name})), settings)
    in_months = book_of(loans, words, **named)
    assert default_rate(book) == pytest.approx(default_rate(in_months))


def test_a_book_with_no_open_loan_gives_the_true_probability():
    loans, truth = lives(open_share=0)
    loans["state"] = loans.state.map({"bad": "Charged Off", "repaid": "Fully Paid"})
    version = loanscore.train(
        loans, "state", months="months", horizon=HORIZON, search="none", only="scorecard"
    )
    assert version.score(loans).probability.mean() == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("open_share", [0, 0.001, 0.02, 0.6])
@pytest.mark.parametrize("repaid", ["Fully Paid", "PIF", "paid_off", "Closed", "Pagado", "结清"])
def test_a_repaid_loan_is_good_however_few_are_open(open_share, repaid):
    loans, truth = lives(open_share)
    words = {"bad": "Charged Off", "repaid": repaid, "open": "Current"}
    book = book_of(loans, words, bad="Charged Off", good=repaid)
    assert default_rate(book) == pytest.approx(truth, rel=0.04)


def test_a_repaid_loan_is_good_though_its_status_was_not_named():
    loans, truth = lives(open_share=0.3)
    loans.loc[(loans.state == "repaid") & (loans.months < 36), "state"] = "early"
    words = {"bad": "Default", "repaid": "Fully Paid", "early": "Prepaid", "open": "Current"}
    book = book_of(loans, words, bad="Default", good="Fully Paid")
    assert default_rate(book) == pytest.approx(truth, rel=0.04)
    assert "Prepaid" not in book.dropped[0].why


@pytest.mark.parametrize(
    "running",
    [
        "Being repaid",
        "To be repaid",
        "Partially paid",
        "Repaying",
        "Paid up to date",
        "50% repaid",
        "Interest paid",
        "Paid monthly",
        "Remboursement",
        "部分结清",
    ],
)
def test_a_status_that_only_mentions_repaying_is_an_open_loan(running):
    loans, truth = lives(open_share=0.6)
    words = {"bad": "Default", "repaid": "Repaid", "open": running}
    book = book_of(loans, words, bad="Default", good="Repaid")
    assert default_rate(book) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize("running", ["Being repaid", "Repaid regularly", "Not closed"])
def test_a_status_is_not_repaid_just_because_it_is_the_only_other_one(running):
    loans = lives(open_share=0.6)[0]
    book = book_of(loans, {"bad": "Default", "repaid": running, "open": running}, bad="Default")
    young = (loans.state != "bad") & (loans.months < HORIZON)
    assert book.dropped[0].count == young.sum()


def test_a_status_that_mentions_repaying_is_repaid_if_it_was_named_good():
    loans, truth = lives(open_share=0)
    words = {"bad": "Default", "repaid": "Outside policy: fully paid"}
    book = book_of(loans, words, bad="Default", good=words["repaid"])
    assert default_rate(book) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize("running", ["Current", "Paid as agreed", "Not yet repaid", "Being repaid"])
def test_a_running_loan_is_censored_though_it_was_named_good(running):
    loans, truth = lives(open_share=0.6)
    loans.loc[(loans.state == "open") & (loans.index % 4 == 0), "state"] = "grace"
    words = {"bad": "Default", "repaid": "Fully Paid", "open": running, "grace": "In Grace Period"}
    book = book_of(loans, words, bad="Default", good=["Fully Paid", running])
    assert default_rate(book) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize(("bad", "good"), [(1, 0), ("bad", "good")])
@pytest.mark.parametrize("unknown_share", [0, 0.02])
def test_a_young_loan_that_is_only_called_good_stays_censored(bad, good, unknown_share):
    loans = lives(open_share=0.6)[0]
    loans.loc[: int(unknown_share * ROWS) - 1, "state"] = "unknown"
    book = book_of(loans, {"bad": bad, "repaid": good, "open": good}, bad=bad)
    young = (loans.state != "bad") & (loans.months < HORIZON)
    assert book.dropped[0].count == young.sum()


def test_a_code_means_repaid_where_the_open_loans_have_their_own():
    loans, truth = lives(open_share=0.6)
    book = book_of(loans, {"bad": "B", "repaid": "A", "open": "C"}, bad="B", good="A")
    assert default_rate(book) == pytest.approx(truth, rel=0.04)
