"""Payments, offers over several terms, and a lifetime's money, against plain arithmetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from loanscore.config import parse_config
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting
from loanscore.offline.backtest import Past, backtest
from loanscore.offline.known import Known
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.strategy.suitability import require_fit
from loanscore.tables.typed import from_frame
from loanscore.version.settings import Business
from loanscore_training.data.simulation import TARGET

STRATEGY = """
cutoff = 0.2
amount = "loan_amount"
term = "term"
loss_given_default = 0.6
rules = [{code = "PTI", when = "payment > 0.1 * income / 12", then = "decline", text = "Too dear"}]
grades = [
  {name = "A", below = 0.06, rate = 0.08, limit = 30000},
  {name = "B", rate = 0.18, limit = "min(12000, income / 4)"},
]
economics = {funding_rate = 0.04, cost = 150, take_up = 0.5}
offer = {least = 1000, step = 100, terms = [36, 48, 60]}
"""


def decider_of(version, text=STRATEGY, model=None, **trained_with):
    settings = version.summary.settings.model_copy(update=trained_with)
    version = replace(version, summary=replace(version.summary, settings=settings))
    strategy = read_strategy(WrittenStrategy(parse_config(text, "It"), "It"), version.scale, 0.2)
    require_fit(strategy, version, "It")
    return Decider(version, model=model, strategy=strategy)


def answers_to(decider, table):
    decided = decider.decide(decider.schema.parse(from_frame(table)))
    return pd.DataFrame(decided.records(), index=table.index)


def backtested(decider, table):
    X, ones = decider.schema.parse(from_frame(table)).X, np.ones(len(table))
    past = Past(for_live=X, for_proposed=X, known=Known(table[TARGET].to_numpy(float), ones, ones))
    return backtest(decider, decider, past)


def played_out(probability, amount, rate, term):
    """The payment and the expected profit, for a lifetime's probability that is spread evenly."""
    payment = amount / sum((1 + rate / 12) ** -month for month in range(1, term + 1))
    hazard, balance, running, profit = 1 - (1 - probability) ** (1 / term), amount, 1, -150
    for _ in range(term):
        profit += running * balance * ((1 - hazard) * rate / 12 - 0.04 / 12 - hazard * 0.6)
        balance, running = balance * (1 + rate / 12) - payment, running * (1 - hazard)
    return payment, profit


@pytest.fixture(scope="module")
def table(fresh):
    whole = fresh.dropna(subset=["income", "loan_amount", "term"]).reset_index(drop=True)
    return whole.assign(term=whole.term.str.removesuffix(" months").astype(int))


def test_answers_and_the_backtest_count_the_same_money(trained, table):
    decider = decider_of(trained.version)
    answers = answers_to(decider, table)
    terms = zip(answers.probability, table.loan_amount, answers.rate, table.term, strict=True)
    payment, profit = np.array([played_out(p, a, r, int(t)) for p, a, r, t in terms]).T
    assert list(answers.payment) == pytest.approx(payment)
    assert list(answers.expected_profit) == pytest.approx(profit)
    assert list(answers.lifetime_probability) == pytest.approx(list(answers.probability))
    assert answers.assumes[0] == ["even_risk", "no_early_repayment"]
    assert ["PTI" in codes for codes in answers.rules] == list(payment > 0.1 * table.income / 12)

    offers = answers.offer.dropna()
    offered = [played_out(o["probability"], o["amount"], o["rate"], o["term"])[1] for o in offers]
    as_asked = profit[answers.decision == "approve"].sum()
    side = backtested(decider, table)["proposed"]
    assert side["expected_profit"] == pytest.approx(as_asked + 0.5 * sum(offered))
    (at_its_own,) = [line for line in side["cutoffs"] if line["cutoff"] == 0.2]
    assert at_its_own["expected_profit"] == pytest.approx(as_asked)


@pytest.mark.parametrize("model", ["boosted", "forest"])
def test_an_offer_is_the_largest_amount_that_passes_at_the_closest_term(trained, table, model):
    decider = decider_of(trained.version, model=model)
    without_offers = decider_of(trained.version, STRATEGY.partition("offer")[0], model=model)
    answers = answers_to(decider, table)
    declines = answers[answers.decision == "decline"][:40]
    other_terms = 0
    for row, answer in declines.iterrows():
        asked, own_term = table.loan_amount[row], table.term[row]
        amounts = [*range(1000, int(np.ceil(asked)), 100), asked]
        tries = pd.DataFrame([(a, t) for a in amounts for t in {own_term, 36, 48, 60}])
        tried = table.loc[[row] * len(tries)].reset_index(drop=True)
        tried = tried.assign(loan_amount=tries[0], term=tries[1])
        passing = tried[answers_to(without_offers, tried).decision == "approve"]
        if passing.empty:
            assert pd.isna(answer.offer)
            continue
        largest = passing[passing.loan_amount == passing.loan_amount.max()]
        closest = min(sorted(largest.term), key=lambda term: abs(term - own_term))
        offer = answer.offer
        assert (offer["amount"], offer["term"]) == (largest.loan_amount.max(), closest)
        assert offer["amount"] <= offer["limit"]
        assert offer["payment"] <= 0.1 * table.income[row] / 12
        other_terms += closest != own_term
    assert other_terms > 3


def test_an_offer_in_steps_of_one_is_exact(trained, table):
    text = STRATEGY.replace("step = 100, terms = [36, 48, 60]", "step = 1")
    decider = decider_of(trained.version, text)
    offers = answers_to(decider, table).offer.dropna()
    amounts = np.array([offer["amount"] for offer in offers])
    for more, passes in ((0, True), (1, False)):
        tried = table.loc[offers.index].assign(loan_amount=amounts + more)
        assert set(answers_to(decider, tried).decision == "approve") == {passes}


def test_each_grade_makes_nothing_at_its_break_even_rate(trained, table):
    text = STRATEGY.partition("offer")[0].replace("payment > 0.1 * income / 12", "income < 0")
    grades = backtested(decider_of(trained.version, text), table)["proposed"]["grades"]
    for grade in grades:
        text = text.replace(f"rate = {grade['rate']},", f"rate = {grade['break_even_rate']},")
    assert grades[0]["break_even_rate"] < grades[1]["break_even_rate"]
    priced = backtested(decider_of(trained.version, text), table)["proposed"]
    assert priced["expected_profit"] == pytest.approx(0, abs=1)


@pytest.mark.parametrize("line", ['term = "term"', ""])
def test_lower_rates_earn_less_whatever_margin_was_trained_with(trained, table, line):
    business = Business(amount="loan_amount", margin=0.2, loss_given_default=0.6)
    text = f'amount = "loan_amount"\n{line}\ngrades = [{{name = "A", rate = RATE}}]'
    dear, cheap = (
        backtested(
            decider_of(trained.version, text.replace("RATE", rate), business=business), table
        )
        for rate in ("0.15", "0.01")
    )
    assert cheap["proposed"]["expected_profit"] < 0 < dear["proposed"]["expected_profit"]


def test_a_margin_is_set_against_a_lifetimes_defaults(trained, table):
    business = Business(amount="loan_amount", margin=0.2, loss_given_default=0.6)
    decider = decider_of(trained.version, "cutoff = 0.2", business=business, horizon=12)
    answers = answers_to(decider, table)
    lifetime = 1 - (1 - answers.probability) ** (table.term / 12)
    profit = table.loan_amount * (0.2 * (1 - lifetime) - 0.6 * lifetime)
    result = backtested(decider, table)
    approved = answers.decision == "approve"
    assert result["live"]["expected_profit"] == pytest.approx(profit[approved].sum())
    assert "knows only the first 12 months" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (", rate = 0.18", "", "Give each grade one"),
        ('term = "term"', "", "needs the name of the field that holds the term"),
        ("[36, 48, 60]", "[36, 0]", "terms"),
        ('term = "term"', 'term = "purpose"', "term"),
    ],
)
def test_a_strategy_that_cannot_work_a_payment_out_is_refused(trained, old, new, said):
    with pytest.raises(InvalidSetting, match=said):
        decider_of(trained.version, STRATEGY.replace(old, new))
