"""More debt never helps. The report's figure for worsening covers every amount and debt."""

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.words.loading import load_vocabulary
from loanscore_training.data.simulation import TARGET
from tests.books import audited, public, small_book

pytestmark = pytest.mark.long

BOUND = ["boosted", "scorecard", "blend"]
DEBTS = ["amount", "mortgage_due", "loan_to_value", "monthly_instalment"]


@pytest.fixture(scope="module")
def book():
    """The lender gave the most to its best customers, so here those who owe more default less."""
    random = np.random.default_rng(0)
    standing = random.normal(size=(len(DEBTS), 4000))
    loans = small_book(4000, extra=-0.7 * standing.sum(axis=0))
    sizes = (12_000, 90_000, 60, 400)
    owed = {
        name: (size * np.exp(0.3 * own)).round()
        for name, size, own in zip(DEBTS, sizes, standing, strict=True)
    }
    return loans.assign(**owed)


@pytest.fixture(scope="module")
def version(book):
    return loanscore.train(book, TARGET, search="none", only=BOUND)


def direction_of(name, book, **settings):
    """The direction that an input gets under this name, when the rows say that more is safer."""
    table = book[["mortgage_due", "home", TARGET]].rename(columns={"mortgage_due": name})
    found = audited(table, inputs=[name, "home"], **settings).directions
    return next(one.direction for one in found if one.column == name)


@pytest.mark.parametrize("model", BOUND)
@pytest.mark.parametrize("debt", DEBTS)
def test_more_debt_never_helps(book, version, model, debt):
    applicants = book[:500]
    risks = [
        version.score(applicants.assign(**{debt: applicants[debt] * times}), model).probability
        for times in (0.5, 1, 1.25, 2)
    ]
    assert np.diff(risks, axis=0).min() >= -1e-12
    assert version.summary.gaming.by_worsening == 0


@pytest.mark.parametrize(
    "name",
    [
        "LOAN",
        "loan_amnt",
        "AMT_CREDIT",
        "monto_otorgado",
        "amt_annuity",
        "MORTDUE",
        "mortgage_balance",
        "othdebt",
        "total_liabilities",
        "BILL_AMT3",
        "revol_bal",
        "card_balance",
        "outstanding_principal",
        "amount_owed",
        "deuda_total",
        "dti",
        "CLTV",
        "utilisation",
        "debt_to_assets",
        "balance_to_limit",
        "loan_over_income",
        "mortgage_to_income",
        "loan_amount_to_property_value",
        "Debt/EBITDA",
        "total liabilities / total assets",
        "short-term debt / equity",
        "debt_equity_ratio",
        "net_debt",
        "debt_less_cash",
        "loan_percent_income",
        "payment_to_annual_income",
        "credit_card_utilization_ratio",
        "RevolvingUtilizationOfUnsecuredLines",
        "cuota_ingreso",
        "资产负债率",
    ],
)
def test_a_debt_or_a_ratio_with_one_on_top_raises_the_risk_whatever_the_rows_say(book, name):
    assert direction_of(name, book) == "raises"


@pytest.mark.parametrize(
    "name",
    [
        "savings_balance",
        "account_balance",
        "LIMIT_BAL",
        "PAY_AMT1",
        "amt_income_total",
        "income_debt_ratio",
        "income_to_loan",
        "value_to_loan_amount",
        "debt_service_coverage",
        "savings_income_ratio",
        "monto_ahorro",
        "months_since_debt",
        "previous_loan_amount_repaid",
        "income_after_debt",
        "EBITDA/Debt",
        "net profit / total liabilities",
        "ebitda_over_debt",
        "revenue_debt_ratio",
        "equity_liabilities_ratio",
        "net_worth_less_debt",
        "debt_reduction",
        "payments / debt",
        "payment_debt_ratio",
        "1/DTI",
        "affordable_loan_amount",
        "previous_loan_amount",
        "debt_limit",
        "mortgage_equity",
        "debtors_to_income",
        "amount_owed_to_applicant",
        "Beleihungswert",
    ],
)
def test_what_is_no_debt_may_still_lower_the_risk(book, name):
    assert direction_of(name, book) == "lowers"


@pytest.mark.parametrize("debt", ["debt", "total_liabilities", "loan_amount", "dti", "deuda"])
@pytest.mark.parametrize("form", ["zork_{}", "{}_zork", "zork/{}", "zork_to_{}", "{}/income_zork"])
def test_an_unknown_word_leaves_a_debt_in_doubt(debt, form):
    vocabulary = load_vocabulary()
    assert vocabulary.names_a_debt(debt)
    assert not vocabulary.names_a_debt(form.format(debt))


@pytest.mark.parametrize(
    "name", ["EBITDA / total debt", "zork_to_total_debt", "ebitda_total_debt", "income_debt_ratio"]
)
def test_a_debt_underneath_does_not_lend_its_direction_where_the_rows_are_few(book, name):
    assert direction_of(name, book[:150]) == direction_of("v4", book[:150]) == "lowers"


def test_the_lenders_own_words_name_debts(book, tmp_path):
    words = tmp_path / "words.toml"
    words.write_text('[debts]\nnames = "velka*"\nquantities = "tulot"')
    assert direction_of("velka/tulot", book, vocabulary=words) == "raises"
    assert direction_of("tulot/velka", book, vocabulary=words) == "lowers"


def test_the_amount_under_business_is_a_debt_whatever_its_name(book):
    business = {"amount": "v4", "margin": 0.1, "loss_given_default": 0.5}
    assert direction_of("v4", book, business=business) == "raises"


def test_a_debt_that_is_written_as_a_negative_number_runs_the_other_way(book):
    negative = book.assign(mortgage_due=-book.mortgage_due - 0.5)
    assert direction_of("card_balance", negative) == "lowers"


@pytest.mark.parametrize(
    "lifted",
    [
        {"no_directions": True},
        {"directions": {"mortgage_due": "free"}},
        {"directions": {"mortgage_due": "lowers"}},
    ],
)
def test_the_lender_may_lift_the_rule_and_the_report_then_counts_the_cost(book, lifted):
    version = loanscore.train(book, TARGET, search="none", only="boosted", **lifted)
    declined = book[version.score(book).decision == "decline"]
    deeper = version.score(declined.assign(mortgage_due=1.25 * declined.mortgage_due))
    helped = (deeper.decision == "approve").mean()
    assert version.summary.gaming.by_worsening > helped > 0.1
    assert "More debt, or another worse figure, wins approval" in version.report


def test_on_a_public_table_of_home_equity_loans_no_decline_is_lifted_by_more_debt():
    loans = pd.read_csv(public("credit/hmeq.csv"))
    version = loanscore.train(loans, "BAD", search="none", only="boosted")
    declined = loans[version.score(loans).decision == "decline"]
    for change in ({"MORTDUE": 1.25 * declined.MORTDUE}, {"LOAN": 2 * declined.LOAN}):
        assert "approve" not in set(version.score(declined.assign(**change)).decision)
