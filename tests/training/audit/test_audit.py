from functools import partial

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.errors import LoanscoreError
from loanscore.words.loading import load_vocabulary
from loanscore_training.audit.names import after_the_loan
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.data.simulation import ID, TARGET, simulate
from tests.books import audited, train_on, withheld

WORDS = load_vocabulary()
BOOK = simulate(4000, seed=3).table.drop(columns="recoveries")
y, chance, noise = (
    BOOK[TARGET] == 1,
    np.random.default_rng(0).random(4000),
    np.random.default_rng(1).normal(size=4000),
)
PLANTED = {
    "empty for defaults": np.where(y, np.nan, noise),
    "filled for some defaults": np.where(y & (chance < 0.4), noise, np.nan),
    "filled for half the good loans": np.where(~y & (chance < 0.5), noise, np.nan),
    "above zero for some defaults": np.where(y & (chance < 0.3), 50 + noise, 0),
    "a category": np.where(y & (chance < 0.5), "c", np.where(noise > 0, "a", "b")),
    "a rare flag": np.where(y & (chance < 0.04), "Y", "N"),
    "a noisy later score": 700 - 130 * y + 45 * noise,
    "repaid, telling only beside the amount": BOOK.loan_amount
    * np.where(y, 0.3 + 0.7 * chance, 1.15 + 0.03 * noise),
    "a later date": pd.to_datetime(BOOK.applied_on) + pd.to_timedelta(60 + 900 * chance, "D"),
}


def leaks(frame, **settings):
    return {name for name, kind in withheld(frame, **settings).items() if kind == "leak"}


def test_an_honest_book_loses_only_its_identifier_and_protected_columns():
    assert withheld(BOOK) == {ID: "identifier", "sex": "protected", "age": "protected"}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_leak_under_a_meaningless_name_is_found_and_nothing_else(kind):
    result = audited(BOOK.assign(x7=PLANTED[kind]))
    assert [f.column for f in result.withheld if f.kind == "leak"] == ["x7"]
    assert not result.segments


def test_a_column_derived_from_a_leak_goes_with_it():
    later = 700 - 60 * y + 45 * noise
    assert leaks(BOOK.assign(last_fico=later, x8=later / 10 + chance)) == {"last_fico", "x8"}


def test_leaking_rows_are_dropped_and_such_an_application_is_referred(tmp_path, application):
    batch = y & (chance < 0.35)
    frame = BOOK.assign(source=np.where(batch, "Z", np.where(noise > 0, "A", "B")))
    frame.loc[batch, ["debt_to_income", "card_utilisation"]] = np.nan
    trained = train_on(frame, tmp_path / "models")
    summary, version = trained.version.summary, loanscore.load(trained.path)
    assert sum(note.count for note in summary.dropped_rows) == batch.sum()
    assert {"debt_to_income", "card_utilisation"} <= set(version.inputs)
    assert (
        version.predict(application | {"source": "Z"})["warnings"][0]["code"] == "excluded_segment"
    )
    assert [version.predict(application | {"source": s})["decision"] == "refer" for s in "ZA"] == [
        True,
        False,
    ]


def test_keep_overrides_a_leak_but_a_protected_column_needs_its_own_flag():
    result = audited(BOOK.assign(x7=PLANTED["a category"]), keep=["x7"], use_protected=["age"])
    assert {f.column for f in result.overridden} == {"x7", "age"} <= set(result.schema.names)
    with pytest.raises(LoanscoreError, match="`use_protected=` sex"):
        audited(BOOK, keep=["sex"])


def test_inputs_lists_all_that_may_be_used():
    assert audited(BOOK, inputs=["Income", "debt to income", "sex"]).schema.names == [
        "income",
        "debt_to_income",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "SEX",
        "CODE_GENDER",
        "person_age",
        "AgeGroup",
        "DAYS_BIRTH",
        "MaritalStatus",
        "ethnicity",
        "foreign_worker",
        "ZipCode",
        "postal code",
        *("black", "is_white", "single", "National of", "性别", "Возраст", "jenis_kelamin", "raça"),
        *("Staatsangehörigkeit", "on_maternity_leave", "disability", "preferred_language"),
        *(
            "bisg_black",
            "latitude",
            "lon",
            "FechaNacimiento",
            "état civil",
            "Płeć",
            "YAŞ",
            "客户年龄",
        ),
        *("giới tính", "वैवाहिक स्थिति", "الجنسية", "생년월일", "อายุ", "dateofbirth", "Geburtsdatum"),
    ],
)
def test_protected_names_are_known(name):
    assert protected_attribute(name, None, WORDS)


@pytest.mark.parametrize(
    "name",
    [
        "CLAGE",
        "mortgage",
        "vehicle_age",
        "average_balance",
        "AgeOfOldestTrade",
        "wage",
        "trace",
        "Essex",
        *(
            "blacklisted",
            "white_collar",
            "single_family_home",
            "antigüedad",
            "Fahrzeugalter",
            "车龄",
        ),
        *("suku_bunga", "median_age_of_housing_units", "disability_insurance"),
        *("อายุงาน", "addr_state", "long_term_debt", "foreign_currency", "account_age_months"),
    ],
)
def test_names_that_only_look_protected_are_not(name):
    assert not protected_attribute(name, None, WORDS)


@pytest.mark.parametrize(
    "values",
    [
        ["M", "F"],
        ["男", "女"],
        ["casado", "soltera", "viudo"],
        ["branca", "parda", "preta"],
        ["German", "Turkish", "Greek", "Italian"],
        ["deutsch", "türkisch"],
        ["Nigeria", "India", "UK"],
        ["DEU", "TUR", "POL"],
        ["en", "es"],
        ["18-25", "26-35", "36-50", "51-64", "65+"],
        ["wages", "wages", "wages", "SSDI"],
        ["married", "single", "widowed"],
        ["White", "Black", "Asian"],
        [f"{n}00xx" for n in range(1, 9)],
    ],
)
def test_protected_values_are_known_under_any_name(values):
    assert withheld(BOOK[:600].assign(x7=np.resize(values, 600)))["x7"] == "protected"


def test_the_trades_words_tell_this_loans_future_from_the_applicants_past():
    assert all(
        map(
            partial(after_the_loan, vocabulary=WORDS),
            ["debt_settlement_flag", "total_rec_late_fee", "last_pymnt_d", "ChgOffDate"],
        )
    )
    assert not any(
        map(
            partial(after_the_loan, vocabulary=WORDS),
            [
                "PAY_AMT1",
                "delinq_2yrs",
                "chargeoff_within_12_mths",
                "prior_write_offs",
                "down_payment",
            ],
        )
    )


def test_identifiers_constants_and_prose_are_withheld():
    random = np.random.default_rng(0)
    extra = {
        "a": np.arange(4000),
        "b": random.integers(10**8, 10**9, 4000),
        "c": 1,
        "d": [f"I need {n} now" for n in range(4000)],
        "e": None,
    }
    kinds = withheld(BOOK.assign(**extra))
    assert [kinds[name] for name in extra] == [
        "identifier",
        "identifier",
        "unusable",
        "unusable",
        "unusable",
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["CA", "TX", "GA", "NY", "IN"],
        ["black", "white", "red", "silver"],
        ["Georgia", "Texas", "Ohio"],
        ["M", "F", "W"],
    ],
)
def test_values_that_only_look_protected_are_not(values):
    assert "x7" not in withheld(BOOK[:600].assign(x7=np.resize(values, 600)))


def test_an_age_is_known_by_its_shape_unless_its_name_says_otherwise():
    # These are other people's ages, since a copy of the borrowers' own would give theirs away.
    others = np.roll(BOOK.age, 1)
    kinds = withheld(
        BOOK.assign(x7=BOOK.age, x8=-365 * BOOK.age - 99, term_months=others, x9=others - 20)
    )
    assert [kinds.get(name) for name in ("x7", "x8", "term_months", "x9")] == [
        "protected",
        "protected",
        None,
        None,
    ]


def test_a_lender_can_add_words(tmp_path):
    (own := tmp_path / "words.toml").write_text(
        '[attributes.sex]\nnames = ["sukupuoli"]\n[lenders_own]\nnames = "korko"'
    )
    frame = BOOK[:600].assign(
        sukupuoli=chance[:600] > 0.5, korko=noise[:600], Gender=chance[:600] > 0.3
    )
    kinds = withheld(frame, vocabulary=[str(own)])
    assert [kinds[name] for name in ("sukupuoli", "korko", "Gender")] == [
        "protected",
        "lenders_own",
        "protected",
    ]


def test_the_lenders_own_opinion_is_withheld_unless_it_is_kept():
    own = ["int_rate", "sub_grade", "EstimatedLoss", "LenderYield", "tasa_interes"]
    honest = ["job_grade", "bureau_rating", "savings_rate"]
    frame = BOOK.assign(**{name: np.roll(chance, at) for at, name in enumerate(own + honest)})
    kinds = withheld(frame, keep=["sub_grade"])
    assert [name for name in own + honest if kinds.get(name) == "lenders_own"] == own[:1] + own[2:]


def test_servicing_columns_are_found_by_their_family_and_by_the_date_that_they_repeat():
    issued = pd.to_datetime(BOOK.applied_on)
    extra = {
        "SV_Recoveries": chance * y,
        "SV_NetLoss": chance * y * 2,
        "SV_Charges": noise,
        "PrincipalOverdueBySchedule": np.roll(noise, 1),
        "dias_mora_actual": np.roll(noise, 2),
        "x1": (pd.Timestamp("2024-06-01") - issued).dt.days // 30,
        "fiscal_year": (issued + pd.Timedelta(184, "D")).dt.year,
        "PreviousRepaymentsBeforeLoan": np.roll(noise, 3),
        "EmploymentContractEnd": issued + pd.to_timedelta(60 + 900 * chance, "D"),
    }
    kinds = withheld(BOOK.assign(**extra))
    assert [kinds.get(name) for name in extra] == ["leak"] * 6 + ["unusable", None, None]


def test_the_followers_of_a_kept_column_return_with_it():
    later = 700 - 60 * y + 45 * noise
    assert not leaks(BOOK.assign(last_fico=later, x8=later / 10 + chance), keep=["last_fico"])


def test_a_plain_leak_is_found_among_very_few_defaults():
    few = pd.concat([BOOK[y][:25], BOOK[~y][:900]])
    assert leaks(few.assign(x7=700 - 190 * few[TARGET] + 50 * noise[:925])) == {"x7"}


def test_honest_numbers_are_not_taken_for_identifiers_or_dates():
    extra = {
        "affordability_index": (100 * chance).astype(int),
        "Income_INR": (1e4 + 1e7 * chance).astype(int),
        "salary_per_period": (4e4 + 5e3 * noise).astype(int),
        "fee": [f"{100 + 20 * n:.0f} kr" for n in noise],
    }
    fields = {field.name: field.kind for field in audited(BOOK.assign(**extra)).schema.fields}
    assert [fields.get(name) for name in extra] == ["number"] * 4


def test_an_id_with_few_values_is_refused_by_name():
    with pytest.raises(LoanscoreError, match="`id=`"):
        audited(BOOK.assign(branch=BOOK.index % 4), id="branch")


@pytest.mark.parametrize(
    "lent", ["fecha_desembolso", "Auszahlungsdatum", "放款日期", "дата_выдачи"]
)
def test_the_loans_date_is_known_in_other_languages_and_a_birth_by_its_distance(lent):
    days = pd.to_datetime(BOOK.applied_on)
    born = days - pd.to_timedelta(BOOK.age * 365.25 + 100, "D")
    book = BOOK.rename(columns={"applied_on": lent}).assign(
        v1=born.dt.strftime("%Y-%m-%d"), v2=born.dt.year, v3=(days.max() - days).dt.days // 30
    )
    found = withheld(book)
    assert [found.get(n) for n in ("v1", "v2", "v3", "first_credit_line")] == [
        *("protected", "protected", "leak", None)
    ]
