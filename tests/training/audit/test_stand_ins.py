"""Inputs through which a protected column or the lender's price would reach the model."""

import numpy as np
import pandas as pd
import pytest

from loanscore.errors import LoanscoreError
from tests.books import audited, public, small_book, withheld

pytestmark = pytest.mark.long

ROWS = 2000
BOOK = small_book(ROWS).rename(columns={"income": "v1", "amount": "v2", "utilisation": "v3"})
random = np.random.default_rng(5)
chance = random.random(ROWS)
money = random.integers(5, 60, ROWS) * 1000
status = random.choice(
    ["married", "cohabiting", "single", "divorced", "widowed"], ROWS, p=[0.3, 0.2, 0.25, 0.19, 0.06]
)
has_a_partner = np.isin(status, ["married", "cohabiting"])
age = random.integers(19, 76, ROWS)
postcode = random.integers(100, 160, ROWS)
PEOPLE = BOOK.assign(marital_status=status, age=age, zip_code=[f"{n}xx" for n in postcode])
PROTECTED = {"marital_status": "protected", "age": "protected", "zip_code": "protected"}

PROXIES = {
    "zero for the others": np.where(has_a_partner, money, 0),
    "zero for some partners too": np.where(has_a_partner & (chance < 0.8), money, 0),
    "a gap": np.where(has_a_partner, money, np.nan),
    "a code": np.where(has_a_partner, money, -9),
    "a category": np.where(has_a_partner, np.where(chance < 0.5, "p", "q"), "r"),
    "one small group": np.where(status == "widowed", money, 0),
    "a flag with slips": (status == "married") ^ (chance < 0.02),
    "age less a constant": age - 19 + random.integers(0, 2, ROWS),
    "a pension": np.where(age >= 62, money, 0),
    "a figure for each postcode": random.uniform(1, 9, 160).round(4)[postcode],
}


@pytest.mark.parametrize("kind", PROXIES)
def test_an_input_that_gives_a_protected_column_away_is_withheld(kind):
    assert withheld(PEOPLE.assign(v9=PROXIES[kind])) == PROTECTED | {"v9": "protected"}


def test_inputs_that_only_go_with_a_protected_column_stay():
    honest = PEOPLE.assign(
        v4=((age - 18) * chance).round(),
        v5=(12 * (age - 18) * random.uniform(0.5, 1, ROWS)).round(),
        v6=[f"s{n // 20}" for n in postcode],
        v7=random.poisson(np.where(has_a_partner, 1.6, 0.3)),
        v8=money * np.where(has_a_partner, 1.6, 1),
    )
    assert withheld(honest) == PROTECTED


def test_a_joint_application_is_no_sex():
    sex = random.choice(["male", "female", "joint"], ROWS)
    assert withheld(BOOK.assign(sex=sex, v9=sex == "joint")) == {"sex": "protected"}


def test_a_proxy_is_overridden_as_a_protected_column_is():
    book = PEOPLE.assign(v9=PROXIES["a gap"])
    with pytest.raises(LoanscoreError, match=r"gives away marital_status.*`use_protected=` v9"):
        audited(book, keep=["v9"])
    assert [found.column for found in audited(book, use_protected=["v9"]).overridden] == ["v9"]
    assert "v9" in audited(book, use_protected=["marital_status"]).schema.names
    assert withheld(book, exclude=["marital_status"])["v9"] == "protected"
    assert withheld(book, inputs=["v1", "v9"])["v9"] == "protected"


def priced_book(terms=(36, 60)):
    """The rate is an exact function of the score, v4. v5 is the term."""
    random = np.random.default_rng(6)
    score = random.integers(560, 840, ROWS)
    return BOOK.assign(v4=score, v5=random.choice(terms, ROWS), interest_rate=48 - score / 20)


def instalment(book):
    monthly = book.interest_rate / 1200
    return book.v2 * monthly / (1 - (1 + monthly) ** -book.v5)


CALCULATED = {
    "instalment": lambda book: instalment(book).round(2),
    "whole instalment": lambda book: np.ceil(instalment(book)),
    "instalment with strays": lambda book: instalment(book) * np.where(chance < 0.05, 0.6, 1),
    "instalment with gaps": lambda book: instalment(book).where(chance < 0.8),
    "flat instalment": lambda book: book.v2 * (1 / book.v5 + book.interest_rate / 1200),
    "total repayable": lambda book: (instalment(book) * book.v5).round(2),
    "total interest": lambda book: (instalment(book) * book.v5 - book.v2).round(2),
    "payment to income": lambda book: (1200 * instalment(book) / book.v1).round(1),
    "income to payment": lambda book: (book.v1 / 12 / instalment(book)).round(2),
}


@pytest.mark.parametrize("terms", [(36,), (36, 60), range(6, 85, 3)], ids=len)
@pytest.mark.parametrize("kind", CALCULATED)
def test_an_input_calculated_from_the_price_is_withheld_and_its_sources_stay(kind, terms):
    book = priced_book(terms)
    found = withheld(book.assign(v9=CALCULATED[kind](book), v8=book.v2 / book.v1))
    found = {name: kind for name, kind in found.items() if kind != "unusable"}
    assert found == {"interest_rate": "lenders_own", "v9": "lenders_own"}


def test_every_calculated_input_of_a_table_is_withheld():
    book = priced_book()
    calculated = {f"w{at}": formula(book) for at, formula in enumerate(CALCULATED.values())}
    assert set(withheld(book.assign(**calculated))) == {"interest_rate", *calculated}


@pytest.mark.parametrize(
    "rate",
    [
        lambda book: 48 - book.v4 / 20 + book.v3 / 25,
        lambda book: 4 + 12 * book.v2 / book.v1,
        lambda book: 1 + 30 * book.v2 / book.v1,
        lambda book: 14 + 2 * np.log(book.v2 / book.v1) + book.v5 / 24,
        lambda book: 3e6 / book.v4**2 * (book.v2 / 10_000) ** -0.1,
    ],
)
def test_the_inputs_that_a_price_was_set_from_stay(rate):
    book = priced_book()
    book = book.assign(interest_rate=rate(book), v6=book.v4 + 4, v8=book.v2 / book.v1)
    assert set(withheld(book)) == {"interest_rate"}


def test_a_calculated_input_returns_with_its_price_or_by_itself():
    book = priced_book()
    book = book.assign(v9=instalment(book))
    assert not withheld(book, keep=["interest_rate"])
    assert set(withheld(book, keep=["v9"])) == {"interest_rate"}
    assert withheld(book, exclude=["interest_rate"])["v9"] == "lenders_own"
    unnamed = book.rename(columns={"interest_rate": "v7"})
    assert withheld(unnamed, benchmark="v7")["v9"] == "lenders_own"


def test_a_real_instalment_is_found_with_no_name():
    known = ["loan_amnt", "term", "installment", "annual_inc", "dti", "fico_range_low", "revol_bal"]
    names = {name: f"v{at}" for at, name in enumerate(known)}
    loans = pd.read_csv(public("credit/lending_club_raw.csv"), low_memory=False)
    loans = loans[[*known, "int_rate", "loan_status"]].rename(columns=names)
    found = withheld(loans, target="loan_status", bad=["Charged Off"], good=["Fully Paid"])
    assert set(found) == {"int_rate", names["installment"]}
