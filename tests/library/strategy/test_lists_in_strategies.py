"""Rules that reduce lists, and offers under derived inputs."""

import pytest

import loanscore
from loanscore.errors import InvalidSetting
from loanscore_training.data.simulated_lists import carried, earlier_loans
from loanscore_training.data.simulation import DATE, ID, TARGET, simulate
from tests.books import records

DERIVED = {
    "burden": "loan_amount / income",
    "smaller": "sum(e.amount for e in earlier if 10 * e.amount < loan_amount)",
    "per_year": "loan_amount / age",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    loans = simulate(2000).table[[ID, DATE, "income", "loan_amount", "bureau_score", "age", TARGET]]
    trained = loanscore.train(
        loans,
        lists={"earlier": earlier_loans(loans)},
        list_settings={"earlier": {"search": 0}},
        derived=DERIVED,
        directions={"smaller": "raises"},
        exclude=["loan_amount"],
        target=TARGET,
        search="none",
        only=["boosted"],
    )
    return trained.save(tmp_path_factory.mktemp("derived") / "models").parent


@pytest.fixture(scope="module")
def applications():
    table = simulate(150, seed=1).table.dropna()
    return records(table.assign(earlier=carried(table, earlier_loans(table))))


@pytest.fixture
def under(models, tmp_path):
    def load(text):
        (tmp_path / "strategy.toml").write_text(text)
        return loanscore.load(models, strategy=tmp_path / "strategy.toml")

    return load


def rule(when, code="R"):
    return f'\n[[rules]]\ncode = "{code}"\nwhen = """{when}"""\nthen = "decline"\ntext = "{code}"\n'


def test_an_offer_is_what_applying_for_that_amount_gives(under, applications):
    offer = 'cutoff = 0.12\namount = "loan_amount"\n[offer]\nleast = 500\nstep = 500\n'
    scorer = under(offer + rule("burden > 0.3") + rule("smaller > 3000", "S"))
    offers = 0
    for application in applications:
        if offer := scorer.predict(application).get("offer"):
            offers += 1
            again = scorer.predict(application | {"loan_amount": offer["amount"]})
            assert (again["decision"], again["probability"]) == ("approve", offer["probability"])
            more = scorer.predict(application | {"loan_amount": offer["amount"] + 500})
            assert more["decision"] != "approve" or application["loan_amount"] > 32_000
    assert offers > 10


def test_a_rule_reduces_the_versions_list_as_the_model_does(under, applications):
    scorer = under("cutoff = 0.99" + rule("any(missing(e.repaid) for e in earlier)"))
    for application in applications:
        day = application[DATE]
        is_open = any(one["opened"] < day <= one["repaid"] for one in application["earlier"])
        answer = scorer.predict(application)
        assert (answer["rules"] == ["R"]) == is_open
        assert not is_open or answer["reasons"][0]["features"] == ["earlier"]


def test_a_rule_may_reduce_a_list_that_the_model_does_not_know(under, applications):
    rules = rule("missing(alerts)", "UNKNOWN") + rule(
        "count(a.kind == 'fraud' for a in alerts) > 1"
    )
    scorer = under("cutoff = 0.99" + rules)

    def fired(alerts):
        return scorer.predict(applications[0] | {"alerts": alerts})["rules"]

    assert fired([{"kind": "Fraud"}, {"kind": "fraud"}]) == ["R"]
    assert fired([{"kind": "fraud"}, {"kind": "moved"}]) == fired([]) == []
    assert fired(None) == ["UNKNOWN"]


def test_no_strategy_changes_what_the_model_is_given(under, applications):
    application = applications[0]
    coded = f"cutoff = 0.99\n[fields.loan_amount]\ncodes = [{application['loan_amount']}]\n"
    answer = under(coded + rule("loan_amount > 1e9")).predict(application)
    assert answer["undecided"] == ["R"]
    assert answer["probability"] == under("cutoff = 0.99").predict(application)["probability"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule("per_year > 100"), "age is a protected attribute"),
        (rule("any(e.gender == 'f' for e in earlier)"), "earlier.gender is a protected attribute"),
        (rule("any(e.kind == 'pension' for e in earlier)"), "'pension' is a protected attribute"),
        (rule("any(e.amount > score for e in earlier)"), "not known until"),
        ('\namount = "burden"\n[offer]\nleast = 1\nstep = 1', "burden is a derived input"),
    ],
)
def test_a_strategy_that_cannot_be_used_is_refused(under, text, message):
    with pytest.raises(InvalidSetting, match=message):
        under("cutoff = 0.5" + text)
