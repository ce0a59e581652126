"""Two years of a lender's life on a real server, held to the lender's own books."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from tests.books import train_on
from tests.long.simulated_lender import Lender, past_loans
from tests.running import Server

pytestmark = pytest.mark.long
MONTHS, HORIZON, APPLICATIONS_A_MONTH = 24, 12, 800
STRATEGY = """
cutoff = 0.3
review_from = 0.24
amount = "amount"

[[rules]]
code = "HIGH"
when = "utilisation > 97"
then = "refer"
text = "Your cards are at their limits"

[[grades]]
name = "A"
below = 0.1
rate = 0.08

[[grades]]
name = "B"
rate = 0.15

[offer]
least = 1000
step = 100
"""


def all_applications(server):
    found = {}
    path = "/applications?changed_since=2020-01-01T00:00:00Z&limit=1000"
    while path:
        reply = server.get(path)
        found |= {one["decisions"][0]["decision_id"]: one for one in reply.json()}
        path = reply.links.get("next", {}).get("url")
    return found


def arrears_alarm(server):
    return any(one["kind"] == "early_arrears" for one in server.get("/monitoring").json()["alarms"])


@pytest.fixture(scope="module")
def run(tmp_path_factory, new_log):
    """The service's figures are taken after two quiet years. The server is left running."""
    models = tmp_path_factory.mktemp("lender") / "models"
    train_on(past_loans(8000), models, id=None)
    (strategy := models / "lending.toml").write_text(STRATEGY)
    promote(Registry(models), None, strategy_file=strategy)
    with Server(models, database_url=new_log()) as server:
        lender = Lender(server, APPLICATIONS_A_MONTH)
        alarms = []
        for _ in range(MONTHS):
            lender.run_a_month()
            alarms.append(arrears_alarm(server))
        monitoring = server.get("/monitoring").json()
        yield SimpleNamespace(server=server, lender=lender, alarms=alarms, monitoring=monitoring)


def aged(lender, loans, age):
    return [loan for loan in loans if loan.booked + age <= lender.month]


def has_an_outcome(loan):
    has_ended = loan.status != "open" or loan.default_age is not None
    return has_ended or len(loan.days) > HORIZON


def assert_results(shown, loans, lender):
    judged = aged(lender, loans, HORIZON)
    assert (shown["loans"], shown["judged"]) == (len(loans), len(judged))
    assert shown["defaults"] == sum(loan.defaulted_by(HORIZON) for loan in judged)
    assert shown["amount"] == sum(loan.amount for loan in loans)
    assert shown["loss"] == sum(loan.loss for loan in loans)
    for age in 3, 6:
        behind = [loan.in_arrears_at(age) for loan in aged(lender, loans, age)]
        assert shown["arrears_rates"][str(age)] == (np.mean(behind) if behind else None)


def test_the_lender_has_done_everything(run):
    applications, loans = run.lender.applications, run.lender.loans
    states = Counter(one.state for one in applications)
    origins = Counter(loan.origin for loan in loans)
    assert (len(states), len(origins)) == (6, 4)
    assert min(*states.values(), *origins.values()) > 100
    assert sum(loan.status == "repaid" for loan in loans) > 1000
    assert len({one.sent["id"] for one in applications}) < len(applications) - 100


def test_every_application_is_shown_as_the_lender_knows_it(run):
    shown = all_applications(run.server)
    assert len(shown) == len(run.lender.applications)
    for application in run.lender.applications:
        decision_ids = [answer["decision_id"] for answer in application.answers]
        own = shown[decision_ids[0]]
        assert (own["id"], own["state"]) == (application.sent["id"], application.state)
        assert [one["decision_id"] for one in own["decisions"]] == decision_ids
        assert own["standing"]["decision_id"] == decision_ids[-1]
        assert (own["loan"] is None) == (application.loan is None)
        if loan := application.loan:
            names = "origin", "amount", "status", "default_age", "balance"
            assert [own["loan"][name] for name in names] == [getattr(loan, name) for name in names]


def test_a_returning_customer_has_an_application_for_each_visit(run):
    ((customer, _),) = Counter(one.sent["id"] for one in run.lender.applications).most_common(1)
    states = [one.state for one in run.lender.applications if one.sent["id"] == customer]
    shown = run.server.get("/applications", params={"id": customer}).json()
    assert [one["state"] for one in shown] == states[::-1]


def test_monitoring_counts_the_applications_and_the_rulings(run):
    applications, shown = run.lender.applications, run.monitoring
    assert shown["applications"] == len(applications)
    assert shown["decisions"] == sum(len(one.answers) for one in applications)
    assert shown["counts"] == Counter(one.answer["decision"] for one in applications)
    earlier_answers = [answer for one in applications for answer in one.answers[:-1]]
    assert shown["superseded"] == Counter(answer["decision"] for answer in earlier_answers)

    ruled = [one for one in applications if one.ruling]
    reviews = Counter((one.answer["decision"], one.ruling) for one in ruled)
    assert {(one["was"], one["decision"]): one["reviews"] for one in shown["reviews"]} == reviews
    judged = aged(run.lender, [one.loan for one in ruled if one.loan], HORIZON)
    assert sum(one["loans"] for one in shown["reviews"]) == len(judged)


def test_monitoring_counts_the_outcomes(run):
    lender, shown = run.lender, run.monitoring["outcomes"]
    judged = aged(lender, lender.loans, HORIZON)
    (model,) = shown["models"]
    assert model["loans"] == len(judged)
    assert model["defaults"] == sum(loan.defaulted_by(HORIZON) for loan in judged)
    known = sum(map(has_an_outcome, lender.loans))
    assert shown["too_young"] == known - len(judged)


def test_monitoring_counts_the_whole_book(run):
    lender, book = run.lender, run.monitoring["book"]
    assert_results(book, lender.loans, lender)
    assert book["open_loans"] == sum(loan.status == "open" for loan in lender.loans)
    assert book["balance"] == sum(loan.balance for loan in lender.loans)
    for arrears in book["early_arrears"]:
        seen = aged(lender, lender.loans, arrears["age"])
        behind = Counter(str(loan.booked) for loan in seen if loan.in_arrears_at(arrears["age"]))
        assert {one["vintage"]: one["behind"] for one in arrears["vintages"]} == behind


def grade_of(loan):
    answer = loan.application.answer
    return (answer["offer"] if loan.origin == "offer" else answer).get("grade")


@pytest.mark.parametrize(
    ("breakdown", "key", "name_of"),
    [
        ("vintages", "vintage", lambda loan: str(loan.booked)),
        ("by_origin", "name", lambda loan: loan.origin),
        ("by_underwriter", "name", lambda loan: loan.underwriter),
        ("by_grade", "name", grade_of),
        ("by_rule", "name", lambda loan: "".join(loan.application.answer["rules"])),
    ],
)
def test_monitoring_counts_each_part_of_the_book(run, breakdown, key, name_of):
    shown = {part[key]: part for part in run.monitoring["book"][breakdown]}
    assert shown.keys() == set(filter(None, map(name_of, run.lender.loans)))
    for name, part in shown.items():
        loans = [loan for loan in run.lender.loans if name_of(loan) == name]
        assert_results(part, loans, run.lender)


def test_a_version_that_is_trained_on_the_log_gives_the_true_default_rate(run):
    lender = run.lender
    done = run.server.run("train", "--log", "--only", "boosted", "--search", "none", "--json")
    trained = json.loads(done.stdout)
    left_out = sum(rows["count"] for rows in trained["dropped_rows"])
    assert trained["training_rows"] + trained["test_rows"] + left_out == len(lender.loans)
    assert left_out == len(lender.loans) - len(aged(lender, lender.loans, HORIZON))

    lent = pd.DataFrame([loan.application.sent | {"amount": loan.amount} for loan in lender.loans])
    probability = loanscore.load(trained["path"]).score(lent).probability
    truth = lender.default_rate_in_the_end(HORIZON)
    assert probability.mean() == pytest.approx(truth, rel=0.05)


def test_the_alarm_comes_within_five_months_of_a_downturn_and_not_before(run):
    """It comes last, since it moves the lender on."""
    assert not any(run.alarms)
    run.lender.stress = 2
    alarms = []
    for _ in range(5):
        run.lender.run_a_month()
        alarms.append(arrears_alarm(run.server))
    assert any(alarms)
