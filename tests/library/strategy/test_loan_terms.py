"""However a term is written, it is priced in months, or the strategy is refused."""

import pandas as pd
import pytest

import loanscore
from loanscore.errors import InvalidSetting
from tests.library.strategy.test_affordability import answers_to, decider_of
from tests.lifetimes import simulated_book

STRATEGY = """
cutoff = 0.9
amount = "amount"
term = "term"
loss_given_default = 0.6
grades = [{name = "A", rate = 0.12}]
"""
RULE_IN_YEARS = """rules = [{code = "L", when = "term == '5 years'", then = "refer", text = "L"}]"""
PAYMENT_OVER_36_MONTHS = 332.14
APPLICATION = {"income": 50_000, "debt_ratio": 0.3, "late_payments": 0, "amount": 10_000}


def version_with(terms=None, **settings):
    """`terms` writes a term in months as the table has it. With none, the table has no term."""
    table = simulated_book(1500, risk=2).table().drop(columns="booked_on")
    table = table.assign(term=table.term.map(terms)) if terms else table.drop(columns="term")
    outcome = {"target": "status", "bad": "default", "good": "repaid", "months": "months"}
    trained = loanscore.train(
        table, id="id", horizon=12, only="scorecard", search="none", **outcome, **settings
    )
    return trained._trained.version


def answers_at(version, terms, strategy=STRATEGY, **changes):
    table = pd.DataFrame([APPLICATION | changes | {"term": term} for term in terms], dtype=object)
    return answers_to(decider_of(version, strategy), table)


@pytest.fixture(scope="module")
def with_no_term():
    return version_with()


@pytest.mark.parametrize("rules", ["", RULE_IN_YEARS], ids=["alone", "beside a rule in years"])
def test_a_term_that_is_no_input_counts_months_however_it_is_written(with_no_term, rules):
    answers = answers_at(with_no_term, ["36", "36 months", "3 years"], STRATEGY + rules)
    assert list(answers.payment.round(2)) == [PAYMENT_OVER_36_MONTHS] * 3


def test_an_input_that_may_count_years_is_refused_until_it_says_so():
    with pytest.raises(InvalidSetting, match="ran from 2 to 5, which may not be months"):
        decider_of(version_with(lambda months: months // 12), STRATEGY)
    stated = version_with(lambda months: f"{months // 12} years")
    answers = answers_at(stated, ["3", "36 months"])
    assert list(answers.payment.round(2)) == [PAYMENT_OVER_36_MONTHS] * 2


def test_a_term_that_only_a_derived_input_names_counts_months():
    version = version_with(int, derived={"monthly": "amount / term"}, exclude=["term"])
    assert answers_at(version, ["36"]).payment[0].round(2) == PAYMENT_OVER_36_MONTHS


def test_a_loan_with_no_usable_term_keeps_its_loss_and_says_what_it_assumes(with_no_term):
    usual = answers_at(with_no_term, [str(with_no_term.life.usual_term)]).iloc[0]
    answers = answers_at(with_no_term, [None, "0", "700"])
    assert "payment" not in answers
    assert list(answers.expected_loss) == [usual.expected_loss] * 3
    assert all("usual_term" in codes for codes in answers.assumes)


def test_a_term_within_the_horizon_says_that_it_takes_the_whole_probability(with_no_term):
    short, at_the_horizon = answers_at(with_no_term, ["6", "12"]).assumes
    assert "short_term" in short
    assert not isinstance(at_the_horizon, list) or "short_term" not in at_the_horizon


def test_a_negative_amount_has_no_money(with_no_term):
    answers = answers_at(with_no_term, ["36"], amount=-5000)
    assert not {"payment", "expected_loss", "expected_profit"} & set(answers)
