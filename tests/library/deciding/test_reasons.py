"""A reason is true of the applicant, and played a part."""

import shutil
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loanscore
from loanscore.deciding.decider import Decider
from loanscore.deciding.value_texts import NumberStyle, written_number
from loanscore.registry.loading import load_from_registry
from loanscore.tables.typed import from_frame
from loanscore.version.earlier_wording import ALL_GUESSED, name_within
from loanscore.version.wording import Wording
from loanscore_training.data.simulation import simulate
from tests.books import ROOT, audited, records, small_book, train_on
from tests.true_reasons import assert_reasons_are_true

INCOME = "Income insufficient for amount of credit requested"
OBLIGATIONS = "Excessive obligations in relation to income"
DELINQUENT = "Delinquent past or present credit obligations with others"
GRADED = f"""
cutoff = 0.3
amount = "loan_amount"
[[rules]]
code = "R01"
when = "debt_to_income > 40"
then = "decline"
text = "{OBLIGATIONS}"
[[rules]]
code = "R02"
when = "debt_to_income > 45"
then = "decline"
text = "{OBLIGATIONS}."
[[grades]]
name = "A"
below = 0.03
limit = 30000
[[grades]]
name = "B"
limit = 12000
"""


def true_reasons(decider, decisions):
    return decider.true_reasons(decisions, decider.points_of(decisions)).only()


@pytest.fixture(scope="module")
def graded(trained, tmp_path_factory):
    (file := tmp_path_factory.mktemp("graded") / "strategy.toml").write_text(GRADED)
    loaded = load_from_registry(trained.path.parent)
    return loaded.decider("boosted", loaded.strategy_in(file, "boosted"))


def explained(decider, application):
    return decider.explain(decider.schema.parse_one(application)).records()[0]


def texts(answer):
    return [reason["text"] for reason in answer["reasons"]]


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ("boosted", 3000),
        ("scorecard", 3000),
        pytest.param("forest", 400, marks=pytest.mark.long),
        pytest.param("knn", 400, marks=pytest.mark.long),
    ],
)
def test_reasons_are_true_under_every_kind_of_model(trained, model, rows):
    applicants = from_frame(simulate(rows, seed=2).table)
    assert assert_reasons_are_true(Decider(trained.version, model=model), applicants) > rows / 20


def test_reasons_are_true_under_rules_and_limits(graded):
    assert assert_reasons_are_true(graded, from_frame(simulate(3000, seed=2).table)) > 200


def test_a_gain_in_one_input_of_a_group_hides_no_loss_in_another(trained, application):
    group = {"debts": Wording(inputs=("debt_to_income", "card_utilisation"))}
    decider = Decider(trained.version, model="scorecard", wording=group)
    answer = explained(decider, application | {"card_utilisation": 99, "debt_to_income": 5})
    (reason,) = [reason for reason in answer["reasons"] if reason["code"] == "DEBTS_HIGH"]
    assert reason["features"] == ["card_utilisation"]
    assert reason["text"] == "Card utilisation: 99"


def test_with_no_loan_date_the_reason_names_that_field(trained, fresh):
    decider = Decider(trained.version, model="scorecard")
    application = records(fresh.dropna())[0]
    decisions = decider.decide(decider.schema.parse_one(application | {"applied_on": None}))
    about_dates = [
        r for r in true_reasons(decider, decisions) if "first_credit_line" in r["features"]
    ]
    assert about_dates == [
        {
            "code": "APPLIED_ON_MISSING",
            "text": "Applied on: not given",
            "features": ["applied_on", "first_credit_line"],
        }
    ]


def test_a_decline_over_a_lower_grades_limit_keeps_the_models_reasons_despite_a_gap(graded, fresh):
    frame = fresh.assign(loan_amount=20_000, income=np.nan, debt_to_income=30)
    decisions = graded.decide(graded.schema.parse(from_frame(frame)), reasons=True)
    answers = zip(decisions.records(), decisions.judgement.cases.rests_on_a_gap, strict=True)
    only_over_the_limit = [
        answer
        for answer, rests_on_a_gap in answers
        if rests_on_a_gap and answer["decision"] == "decline" and answer["grade"] == "B"
    ]
    assert only_over_the_limit
    for answer in only_over_the_limit:
        assert answer["reasons"][0]["code"] == "OVER_LIMIT"
        assert len(answer["reasons"]) > 1


@pytest.mark.parametrize(
    ("change", "stated"),
    [
        ({"purpose": "wedding"}, "Purpose: wedding"),
        ({"purpose": " space  travel"}, "Purpose: space travel"),
        ({"home": "castle"}, "Home: castle"),
        ({"home": None}, "Home: not given"),
        ({"home": "n/a"}, "Home: not given"),
        ({"term": 60}, "Term: 60 months"),
        ({"loan_amount": "25,000"}, "Loan amount: 25,000"),
        ({"bureau_score": -9}, "Bureau score: -9"),
        ({"income": None}, "Income: not given"),
    ],
)
def test_a_sentence_states_the_applicants_own_value(trained, application, change, stated):
    decider = Decider(trained.version, model="scorecard")
    decisions = decider.decide(decider.schema.parse_one(application | change))
    assert stated in [reason["text"] for reason in true_reasons(decider, decisions)]


def test_a_bound_is_stated_as_it_was_given(tmp_path):
    years = np.random.default_rng(0).integers(0, 11, 2000)
    written = np.where(years == 0, "< 1 year", [f"{count} years" for count in years])
    book = small_book(extra=1 - years / 4).assign(waited=written)
    version = loanscore.load(
        train_on(book, tmp_path / "m", id=None, only=["scorecard"], report=False).path
    )
    scored = version.score(book[years == 0], reasons=True)
    stated = {r["text"] for own in scored.reasons for r in own if r["features"] == ["waited"]}
    assert stated == {"Waited: < 1 year"}


@given(st.floats(-1e12, 1e12), st.integers(1, 3))
def test_a_number_is_stated_to_within_its_last_place(number, decimals):
    written = written_number(number, NumberStyle(decimals))
    expected = Decimal(number).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)
    assert abs(Decimal(written.replace(",", "")) - expected) <= Decimal(10) ** -decimals
    assert abs(float(written.replace(",", "")) - number) <= 0.51 * 10**-decimals + 1e-4


def test_inputs_with_one_sentence_give_one_reason(tmp_path):
    random = np.random.default_rng(0)
    late, derogatory = random.poisson(0.3, (2, 3000))
    book = small_book(3000, extra=late + derogatory - 0.6).assign(DELINQ=late, DEROG=derogatory)
    version = loanscore.load(
        train_on(book, tmp_path / "m", id=None, only=["scorecard"], report=False).path
    )
    answer = version.predict(records(book)[0] | {"DELINQ": 2, "DEROG": 2})
    assert texts(answer).count(DELINQUENT) == 1
    assert set(answer["reasons"][0]["features"]) == {"DELINQ", "DEROG"}


@pytest.mark.parametrize(
    ("name", "least", "label", "sentences"),
    [
        ("annual_inc", 1, "", {"low": INCOME}),
        ("AMT_INCOME_TOTAL", 1, "", {"low": INCOME}),
        ("parents_income", 1, "", {}),
        ("regional_median_income", 1, "", {}),
        ("annual_inc", 1, "Median income in the applicant's town", {}),
        ("annual_inc", 1, "Income. Rental income only", {}),
        ("v1", 1, "The applicant's annual income", {"low": INCOME}),
        ("delinq_2yrs", 0, "", {"high": DELINQUENT}),
        ("delinquency_rating", 0, "", {}),
        ("delinquencies", 1, "", {}),
        ("credit_history", 0, "", {}),
        ("credit_history_months", 0, "", {"low": "Limited credit experience"}),
        ("monthly_debts", 0, "", {}),
        ("pub_rec", 0, "", {}),
    ],
)
def test_the_trades_sentence_needs_a_sure_name_and_values_that_fit(name, least, label, sentences):
    values = least + np.random.default_rng(0).poisson(3, 2000) ** 2
    book = small_book().drop(columns="income").assign(**{name: values})
    schema = audited(book, keep=[name], fields={name: {"label": label}}).schema
    assert dict(schema.fields[schema.names.index(name)].wording.sentences) == sentences


EARLIER_CONFIG = """
[reasons.credit_history]
high = "The figure for credit history is too high"
low = "Limited credit experience"
missing = "No information was given on credit history"

[reasons.income]
high = "The figure for income is too high"
low = "We need a higher income"
missing = "Unable to verify income"

[reasons.utilisation]
high = "Excessive obligations in relation to income"
low = "The figure for utilisation is too low"

[reasons.amount]
high = "The figure for the sum that you asked for is too high"
"""


def test_of_an_earlier_config_file_only_the_lenders_edits_count(tmp_path):
    history = np.random.default_rng(0).integers(0, 5, 2000)
    book = small_book(extra=1 - history / 2).assign(credit_history=history)
    models = train_on(book, tmp_path / "m", id=None, only=["scorecard"], report=False).path.parent
    (models / "config.toml").write_text(EARLIER_CONFIG)
    decider = load_from_registry(models).decider()

    def sentences(**values):
        parsed = decider.schema.parse_one(decider.schema.example() | values)
        return {reason["text"] for reason in true_reasons(decider, decider.decide(parsed))}

    assert sentences(credit_history=0, income=15_000, utilisation=99, amount=29_000) >= {
        "Credit history: 0",
        "We need a higher income",
        OBLIGATIONS,
        "The figure for the sum that you asked for is too high",
    }
    assert sentences(credit_history=None, income=None) >= {
        "Credit history: not given",
        "Income: not given",
    }

    (models / "config.toml").write_text(
        '[reasons.credit_history]\nlow = "Limited credit experience"'
    )
    decider = load_from_registry(models).decider()
    assert "Limited credit experience" in sentences(credit_history=0)


@pytest.mark.parametrize("sample", ["1", "cases", "faults/models"])
def test_a_stored_version_gives_none_of_its_earlier_stock_sentences(sample, tmp_path):
    models = shutil.copytree(ROOT / "tests/formats" / sample, tmp_path / "models")
    decider = load_from_registry(models).decider()
    fields = decider.version.schema.fields
    example = decider.schema.example()
    applications = [example, dict.fromkeys(example)]
    for end in ("low", "high"):
        ends = {f.name: getattr(f.seen, end) for f in fields if f.kind == "number"}
        applications.append(example | ends)
    for application in applications:
        reasons = true_reasons(decider, decider.decide(decider.schema.parse_one(application)))
        assert reasons
        for reason in reasons:
            assert reason["text"] not in ALL_GUESSED
            assert not name_within(reason["text"])


def test_inquiries_are_a_fifth_key_factor_only_where_they_cost_more_than_a_trifle(trained, fresh):
    decider = Decider(trained.version, model="scorecard")
    bad = fresh.assign(bureau_score=520, debt_to_income=50, card_utilisation=99, income=12_000)
    for inquiries in (0, 3):
        parsed = decider.schema.parse(from_frame(bad.assign(recent_inquiries=inquiries)))
        decisions = decider.decide(parsed)
        lists = decider.key_factors(decisions, decider.points_of(decisions)).tolist()
        named = [[reason["features"][0] for reason in reasons] for reasons in lists]
        assert all(("recent_inquiries" in names) == (inquiries > 0) for names in named)
        assert max(map(len, named)) == 4 + (inquiries > 0)


@pytest.mark.parametrize(
    ("sentence", "is_bare"),
    [(None, True), ("Home: {value}", True), ("Home: {value} (type)", False)],
)
def test_a_reason_rests_on_a_name_until_its_sentence_is_edited(
    trained, application, sentence, is_bare
):
    decider = Decider(trained.version, wording={"home": Wording(category=sentence)})
    reasons = true_reasons(decider, decider.decide(decider.schema.parse_one(application)))
    (reason,) = [reason for reason in reasons if reason["features"] == ["home"]]
    assert decider.phrasebook.rests_on_a_name(reason) is is_bare
