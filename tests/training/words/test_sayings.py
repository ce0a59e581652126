"""What names and descriptions are taken to say. The examples are model-written."""

import numpy as np
import pandas as pd
import pytest

from loanscore.words.loading import load_vocabulary
from loanscore.words.prose import label_of
from loanscore_training.audit.names import after_the_loan
from loanscore_training.audit.protected import protected_attribute
from tests.books import audited, withheld

WORDS = load_vocabulary()


def described(description, name="v1"):
    return WORDS.with_descriptions({name: [description]})


def verdict(name, words=WORDS):
    if protected_attribute(name, None, words):
        return "protected"
    if words.names(words.lenders_own, name):
        return "lenders_own"
    if after_the_loan(name, words) or words.names(words.after_approval, name):
        return "leak"
    return "input"


DESCRIPTIONS = {
    "protected": [
        "Is the applicant a woman?",
        "1 if the borrower is female, 0 otherwise",
        "Code for the client's gender",
        "Applicant: sex",
        "Group (1 = male, 2 = female)",
        "Census group. 1=White, 2=Black, 3=Asian",
        "Age of the applicant at the time of the loan",
        "Age in years when the account was opened",
        "Loan applicant's age",
        "Borrower's age at loan origination",
        "Age of the account holder",
        "How old the customer is",
        "Date on which the borrower was born",
        "Whether the applicant lives on public assistance",
        "Applicant is currently on maternity leave",
        "The first 3 numbers of the zip code provided by the borrower",
        "Country of citizenship, as shown in the passport",
        "Marital status as stated on the loan application",
        "Country where the applicant was born",
        "Probability that the applicant is African American",
        "Is the applicant aged 62 or more?",
        "Edad del solicitante al momento del crédito",
        "Geschlecht des Antragstellers",
        "客户的性别",
    ],
    "lenders_own": [
        "Interest rate that we charged",
        "Interest rate on the loan",
        "Annual percentage rate (APR) offered to the borrower",
        "Rate of interest, set from the bureau score",
        "Rate charged on the loan",
        "Risk grade assigned by our underwriters",
        "Our model's probability of default",
        "Tasa de interés pactada con el cliente",
    ],
    "leak": [
        "Payments received to date for total amount funded",
        "Amount recovered after the loan was charged off",
        "Remaining outstanding principal",
        "Whether the borrower is on a hardship plan",
        "Date of the last payment",
        "Days past due on this loan",
        "Number of payments missed on this loan",
        "Cuotas vencidas del préstamo",
    ],
    "input": [
        "Age of the oldest account",
        "Age of oldest credit line in months",
        "Age of the applicant's car",
        "Age of the appraisal",
        "Vehicle age at purchase",
        "Days past due at the time of this loan",
        "Balance of accounts in collection",
        "Highest grade completed",
        "Verification status of the loan",
        "Is the loan for a marriage?",
        "Average age of accounts held by the borrower",
        "Edad del vehículo del cliente",
        "The number of payments on the loan. Values are in months and can be either 36 or 60.",
        "2-digit state",
        "Number of children under the age of 18",
        "Years at this address since the age of 18",
        "Median income in the applicant's postcode",
        "Monthly income, including any welfare or disability benefits",
        "Household income regardless of marital status",
        "Purpose of the loan: car, marriage or education",
        "Information about the building, such as its size and age",
        "Amount paid in September, 2005",
        "Outstanding principal on the applicant's mortgage",
        "Amount written off, on earlier loans",
        "Months since most recent 90-day or worse rating",
        "Our rating of the region where the client lives",
        "Interest rate on the applicant's existing mortgage",
        "Rate at which the credit limit is used",
        "Bureau score, from which we set the interest rate",
        "Income used to calculate the risk grade",
        "Colour of the car (1 = white, 2 = black, 3 = red)",
        "Has a telephone",
        "",
        "(?)",
    ],
}
NAMES = {
    "protected": [
        *("TRABEXTRANJERO", "afr_am", "CUSTRACE", "SEXCODE", "EDADCLIENTE", "FECHANACIMIENTO"),
        *("CLIENTNATIONALITY", "ESTADOCIVILCLIENTE", "gndr", "MAR_STAT", "est_civ", "hisp"),
    ],
    "lenders_own": [
        *("tasa_pactada", "TASAPACTADA", "taxa_contratada", "taux_applique", "Nominalzins"),
        *("rentepercentage", "räntesats", "klasa_ryzyka", "kadar faedah", "风险等级", "이자율"),
        *("নামে সুদের হার", "نرخ سود", "LOANINTERESTRATE", "int_rt", "nivel_de_riesgo"),
    ],
    "leak": [
        *("letras_vencidas", "CUOTASVENCIDAS", "parcelas_em_atraso", "echeances_impayees"),
        *("rate_insolute", "zaległe_raty", "tunggakan_pokok", "просроченные платежи", "연체원금"),
        *("IsFinalPayBack", "PaidOnDate", "initial_list_status", "TOTALRECOVERIES"),
    ],
    "input": [
        *("coverage", "percentage", "brokerage", "resettlement", "international", "custody"),
        *("PRIORRECOVERIES", "BUREAUINTERESTRATE", "moneda_extranjera", "tasa_de_ahorro"),
        *("cuotas_vencidas_otros_bancos", "letras_vencidas_historico", "payback_period"),
        *("black_list_status", "watch_list_status", "pct_paid_on_time", "client_car_age"),
    ],
}


def pairs(examples):
    return [(text, kind) for kind, texts in examples.items() for text in texts]


@pytest.mark.parametrize(("description", "kind"), pairs(DESCRIPTIONS))
def test_a_description_is_judged_by_its_subject(description, kind):
    assert verdict("v1", described(description)) == kind


@pytest.mark.parametrize(("name", "kind"), pairs(NAMES))
def test_names_are_known_in_other_languages_and_in_short_and_run_together_forms(name, kind):
    assert verdict(name) == kind


@pytest.mark.parametrize(("name", "kind"), pairs(NAMES))
def test_a_name_says_the_same_when_it_is_given_as_a_description(name, kind):
    assert verdict("v1", described(name)) == kind


def test_a_description_clears_a_name_only_by_saying_whose_age_it_is():
    assert verdict("age", described("Age of the vehicle in years", "age")) == "input"
    assert verdict("age", described("In years, at the time of the loan", "age")) == "protected"
    assert verdict("sex", described("Field 4", "sex")) == "protected"


@pytest.mark.parametrize(
    ("name", "description", "meaning"),
    [
        ("v1", "The self-reported annual income provided by the borrower", "income"),
        ("v1", "The number of months since the borrower's last delinquency", "time_since_trouble"),
        ("v1", "Age of the oldest credit line", "credit_history"),
        ("v1", "Number of people who depend on the income", None),
        ("v1", "Whether the salary is paid into this bank", None),
        ("credit_history", "Number of late payments", "delinquencies"),
        ("income", "Source of income", None),
        ("income", "As stated on the form", "income"),
    ],
)
def test_a_description_gives_a_meaning_and_outranks_the_name(name, description, meaning):
    assert described(description, name).meaning_of(name) == meaning


@pytest.mark.parametrize(
    ("description", "label"),
    [
        ("Has a telephone", "Has a telephone"),
        ("The number of payments. " + "Values are in months. " * 4, "The number of payments"),
        ("No. of accounts, incl. U.S. cards.", "No. of accounts, incl. U.S. cards"),
        ("Balance over 1.5 times the limit", "Balance over 1.5 times the limit"),
        (
            "Tenure (see p. 4. It is rounded). " + "More follows. " * 6,
            "Tenure (see p. 4. It is rounded)",
        ),
        ("Kind of housing that the applicant lives in (1 = rented, 2 = owned, 3 = with parents)",)
        * 2,
        ("Income. Rental income only.", "Income. Rental income only"),
        ("1 = rented, 2 = owned", "home (1 = rented, 2 = owned)"),
        ("Total of all the balances that the bureau reports, excluding any mortgage",) * 2,
        ("Balances on revolving accounts (e.g. cards and overdrafts) divided by their limits",) * 2,
    ],
)
def test_a_label_is_short_but_keeps_the_meaning(description, label):
    assert label_of("home", description) == label


ROWS = 1200
RANDOM = np.random.default_rng(5)
ASKED = RANDOM.integers(10, 300, ROWS) * 100
BOOK = pd.DataFrame(
    {"income": RANDOM.integers(20, 90, ROWS) * 1000, "defaulted": RANDOM.random(ROWS) < 0.2}
).astype(int)
YES_OR_NO = RANDOM.choice(["Y", "N"], ROWS)
SCATTERED = RANDOM.choice(np.arange(200_000, 209_000), ROWS, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("POSTAL_ADDRESS_SAME_AS_HOME", YES_OR_NO, None),
        ("zip_changes", RANDOM.poisson(0.5, ROWS), None),
        ("birth_date_verified", YES_OR_NO, None),
        ("postal_code", RANDOM.integers(1000, 1200, ROWS), "protected"),
        ("zip_860", YES_OR_NO, "protected"),
        ("age_over_sixty", YES_OR_NO, "protected"),
        ("PK_ID_APPL", SCATTERED, "identifier"),
        ("numero_de_contrato", SCATTERED, "identifier"),
        ("Kundennummer", SCATTERED, "identifier"),
        ("номер договора", SCATTERED, "identifier"),
        ("合同编号", SCATTERED, "identifier"),
        ("nomor_pinjaman", SCATTERED, "identifier"),
        ("days_id_publish", SCATTERED, None),
        ("numero_de_cuentas", RANDOM.poisson(9, ROWS), None),
        ("jumlah_pinjaman", RANDOM.integers(5_000_000, 9_000_000, ROWS), None),
    ],
)
def test_values_must_fit_what_a_name_suggests(name, values, kind):
    assert withheld(BOOK.assign(**{name: values})).get(name) == kind


def test_the_amount_granted_is_withheld_only_beside_the_amount_asked_for():
    granted = np.minimum(ASKED, 25_000)
    both = BOOK.assign(loan_amnt=ASKED, funded_amnt=granted, funded_amnt_inv=granted - 25)
    assert withheld(both) == {"funded_amnt": "leak", "funded_amnt_inv": "leak"}
    assert withheld(both.drop(columns="loan_amnt")) == {"funded_amnt_inv": "leak"}
    in_spanish = BOOK.assign(monto_solicitado=ASKED, monto_otorgado=granted)
    assert withheld(in_spanish) == {"monto_otorgado": "leak"}
    another_loan = BOOK.assign(old_loan_amount=RANDOM.permutation(ASKED), funded_amnt=granted)
    assert withheld(another_loan) == {}


def test_descriptions_count_wherever_names_do():
    lent_on = pd.Timestamp("2022-01-01") + pd.to_timedelta(RANDOM.integers(0, 700, ROWS), "D")
    frame = BOOK.assign(
        a=ASKED,
        b=SCATTERED,
        c=np.where(RANDOM.random(ROWS) < 0.5, np.nan, RANDOM.integers(1, 80, ROWS)),
        d=lent_on,
        e=lent_on + pd.to_timedelta(RANDOM.integers(60, 900, ROWS), "D"),
        f=RANDOM.integers(1, 6, ROWS),
    )
    descriptions = {
        "a": "Amount of the loan",
        "b": "A unique ID for the loan",
        "c": "Months since the last delinquency",
        "d": "The day on which the loan was issued",
        "e": "Expiry date of the lease",
        "f": "Purpose of the loan",
    }
    result = audited(frame, descriptions=descriptions)
    assert {finding.column: finding.kind for finding in result.withheld} == {"b": "identifier"}
    why = {chosen.column: chosen.why for chosen in result.directions}
    assert why["a"] == "More debt never helps."
    assert why["c"] == "The trade knows this direction."
    assert [gap.column for gap in result.gaps_that_mean_never] == ["c"]
    assert result.schema.loan_date == "d"
    assert result.undescribed == []
    assert result.schema.fields[-1].kind == "category"


def test_a_date_that_leaks_by_its_name_needs_no_loan_date():
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(RANDOM.integers(0, 700, ROWS), "D")
    assert withheld(BOOK.assign(last_payment_date=days)) == {"last_payment_date": "leak"}


def test_a_document_that_was_issued_is_not_the_loan():
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(RANDOM.integers(0, 700, ROWS), "D")
    result = audited(BOOK.assign(d=days), descriptions={"d": "Date on which the permit was issued"})
    assert "cannot be made a duration" in result.withheld[0].why


@pytest.mark.parametrize(
    "description",
    [
        "Set to 1 if the applicant is female",
        "Takes the value 1 for married customers",
        "Equals 1 for applicants who are Black",
        "At application, the age of the borrower",
        "Set to 1 for borrowers on disability benefit",
    ],
)
def test_a_lead_in_hides_no_protected_attribute(description):
    assert protected_attribute("v1", None, described(description))


def test_a_protected_word_outside_the_subject_gets_a_warning():
    book = BOOK.assign(v1=RANDOM.integers(0, 2, ROWS), v2=RANDOM.integers(0, 2, ROWS))
    fields = {
        "v1": {"label": "Segment marker. It is filled in from the marital status"},
        "v2": {"label": "Has been at this address since birth"},
    }
    result = audited(book, fields=fields)
    assert {"v1", "v2"} <= set(result.schema.names)
    assert [found.column for found in result.warnings] == ["v1"]
