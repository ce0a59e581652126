"""An offer needs a formula for every input that follows from the amount, and for no other."""

import numpy as np
import pandas as pd
import pytest
import tomli_w

import loanscore
from loanscore.errors import InvalidSetting
from loanscore.strategy.relations import relations
from loanscore_training.data.simulation import TARGET
from tests.books import public, small_book

ROWS = 1500
OFFER = {"least": 500, "step": 100}


@pytest.fixture(scope="module")
def book():
    """Every sum of money goes with the income, and so with the amount."""
    random, loans = np.random.default_rng(5), small_book(ROWS)

    def about(values, spread):
        return values * random.lognormal(0, spread, ROWS)

    amount = about(loans.income / 3, 0.35).round(-2)
    mortgage = about(2 * loans.income, 0.4).round()
    return loans.assign(
        amount=amount,
        mortgage=mortgage.mask(random.random(ROWS) < 0.1),
        value=about((amount + mortgage) / 0.85, 0.12).round(),
        card_limit=about(amount / 2, 0.2).round(-1),
        monthly_debts=about(loans.income / 60, 0.5).round(),
        second_income=about(loans.income / 2, 0.6).round(),
        term=random.choice([24, 36, 60], ROWS),
    )


def instalment(loans):
    """At a rate that is no input."""
    rate = np.random.default_rng(6).uniform(0.06, 0.24, ROWS) / 12
    return (loans.amount * rate / (1 - (1 + rate) ** -loans.term)).round(2)


def cltv(loans):
    return (loans.amount + loans.mortgage) / loans.value


FORMULAS = {
    "a sum": lambda b: b.amount + b.mortgage,
    "a difference": lambda b: b.value - b.mortgage - b.amount,
    "a sum over a value": cltv,
    "a whole percentage": lambda b: (100 * cltv(b)).round(),
    "rounded to tenths": lambda b: cltv(b).round(1),
    "capped": lambda b: cltv(b).clip(upper=0.85),
    "with mistakes": lambda b: cltv(b).mask(b.index % 20 == 0, b.utilisation / 50),
    "a gap as nothing": lambda b: (b.amount + b.mortgage.fillna(0)) / b.value,
    "a share that is left": lambda b: 1 - (b.amount + b.mortgage + 12 * b.monthly_debts) / b.value,
    "underneath": lambda b: (b.value - b.mortgage) / b.amount,
    "over two incomes": lambda b: (b.amount + b.mortgage) / (b.income + b.second_income),
    "a logarithm": lambda b: np.log(b.amount / b.income),
    "a fee with a floor": lambda b: np.maximum(250, 0.02 * b.amount),
    "bands": lambda b: pd.cut(b.amount, [0, 9000, 18_000, 1e9], labels=["s", "m", "l"]).astype(str),
    "a flag": lambda b: (cltv(b) > 0.9).astype(int),
    "an instalment": instalment,
    "an instalment of one term": lambda b: instalment(b.assign(term=24)),
    "an instalment over income": lambda b: (1200 * instalment(b) / b.income).round(1),
    "all debts over income": lambda b: (1200 * (instalment(b) + b.monthly_debts) / b.income).round(
        1
    ),
    "what is left to live on": lambda b: b.income / 12 - b.monthly_debts - instalment(b),
}


def trained(table, folder, target=TARGET, **settings):
    return loanscore.train(table, target, search="none", only="scorecard", **settings).save(folder)


def with_offer(version, amount="amount", **more):
    file = version.parent / "offers.toml"
    file.write_text(tomli_w.dumps({"amount": amount, "offer": OFFER | more}))
    return loanscore.load(version, strategy=file)


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_input_is_found_however_it_follows_from_the_amount(book, formula):
    table = book.drop(columns=TARGET).assign(x=FORMULAS[formula](book))
    numbers = {name: own.to_numpy(float) for name, own in table.select_dtypes("number").items()}
    categories = {
        name: pd.factorize(own)[0].astype(float)
        for name, own in table.select_dtypes(exclude="number").items()
    }
    found = relations(numbers.pop("amount"), numbers, categories)
    assert found
    assert all("x" in relation for relation in found)


def test_inputs_that_only_go_with_the_amount_or_follow_from_others_need_no_formula(book, tmp_path):
    table = book.assign(
        equity=book.value - book.mortgage, burden=(1200 * book.monthly_debts / book.income).round(1)
    )
    assert "offer" in with_offer(trained(table, tmp_path)).score(table)


def test_each_input_that_follows_needs_its_formula_and_offers_then_hold(book, tmp_path):
    def completed(loans):
        return loans.assign(cltv=cltv(loans), total_debt=loans.amount + loans.mortgage)

    table = completed(book.dropna())
    version = trained(table, tmp_path)
    recompute = {"total_debt": "amount + mortgage", "cltv": "(amount + mortgage) / value"}
    for name, others in (("cltv", "total_debt"), ("total_debt", "cltv")):
        with pytest.raises(InvalidSetting, match=f"{name}.* follows from the amount"):
            with_offer(version, recompute={others: recompute[others]})
    live = with_offer(version, recompute=recompute)
    offers = live.score(table).offer.dropna()
    taken_up = completed(table.loc[offers.index].assign(amount=[one["amount"] for one in offers]))
    assert len(offers) > 20
    assert set(live.score(taken_up).decision) == {"approve"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "target", "amount", "recompute"),
    [
        ("credit/hmeq.csv", "BAD", "LOAN", {}),
        ("credit/german.csv", "creditability", "credit_amount", {}),
        ("credit/taiwan.csv.gz", "default.payment.next.month", "LIMIT_BAL", {}),
        ("credit/lending_club_applications.csv.gz", "loan_status", "loan_amnt", {}),
        ("credit/lending_club_dated.csv", "loan_status", "loan_amnt", {}),
        (
            "credit/loan_default.csv.gz",
            "Status",
            "loan_amount",
            {"LTV": "100 * loan_amount / property_value"},
        ),
        ("linked/home_credit/application.parquet", "target", "amt_credit", {}),
    ],
)
def test_no_honest_input_of_a_public_table_is_accused(name, target, amount, recompute, tmp_path):
    version = trained(public(name), tmp_path, target)
    assert with_offer(version, amount, recompute=recompute).name == version.name


@pytest.mark.long
def test_a_combined_loan_to_value_in_a_public_table_is_found(tmp_path):
    loans = pd.read_csv(public("credit/hmeq.csv"))
    table = loans.assign(CLTV=((loans.LOAN + loans.MORTDUE) / loans.VALUE).round(2))
    with pytest.raises(InvalidSetting, match="CLTV or MORTDUE or VALUE follows from the amount"):
        with_offer(trained(table, tmp_path, "BAD"), "LOAN")
