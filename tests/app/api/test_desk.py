"""The routes behind the console's pages for underwriters and credit managers."""

import io

import pandas as pd
import pytest

import loanscore
from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from loanscore_app.service.keys import Keys
from tests.in_process import small_applications
from tests.lenders import bearer, with_products
from tests.running import Server

STRATEGY = """cutoff = 0.5
review_from = 0.15
amount = "amount"

[[rules]]
code = "R1"
when = "utilisation > 90"
then = "refer"
text = "Cards are full"

[[grades]]
name = "A"
below = 0.1

[[grades]]
name = "B"
limit = "income"
"""


@pytest.fixture(scope="module")
def desk(small_registry, new_log, tmp_path_factory):
    """Three products have decided by turns, in batches and singly."""
    models = with_products(small_registry, tmp_path_factory.mktemp("d") / "models", "cards", "cars")
    (models / "own.toml").write_text(STRATEGY)
    promotion.promote(Registry(models), None, strategy_file=models / "own.toml")
    keys = Keys(Registry(models))
    reviewer = bearer(keys.create("ada", ["review"], products=["default", "cards"]))
    with Server(models, database_url=new_log()) as server:
        server.reviewer, server.answers = reviewer, []
        sent = small_applications(120)
        for turn in range(12):
            product = ("default", "cards", "cars")[turn % 3]
            *many, one = sent[10 * turn : 10 * turn + 10]
            answers = server.post(f"/products/{product}/predict/batch", json=many).json()
            answers.append(server.post(f"/products/{product}/predict", json=one).json())
            server.answers += [answer | {"product": product} for answer in answers]
        yield server


def all_pages(desk, path, member, cursor, **parameters):
    found = []
    while True:
        page = desk.get(path, params=parameters | {"limit": 4}, headers=desk.reviewer).json()
        assert page[member], "a page is empty"
        found += page[member]
        if not page["next"]:
            return found
        parameters[cursor] = page["next"]


def ids(decisions):
    return [one["decision_id"] for one in decisions]


def test_the_queue_and_the_rulings_cover_just_the_keys_products(desk):
    own = [one for one in desk.answers if one["decision"] == "refer" and one["product"] != "cars"]
    ruled, waiting = own[::3], [one for at, one in enumerate(own) if at % 3]
    for one in ruled:
        path = f"/products/{one['product']}/decisions/{one['decision_id']}/review"
        desk.post(path, json={"decision": "approve", "why": "Seen"}, headers=desk.reviewer)

    queue = all_pages(desk, "/referrals", "referrals", "after")
    assert ids(queue) == ids(waiting)
    assert all(one["why"] for one in queue)
    by_rule = [one for one in waiting if "R1" in one.get("rules", ())]
    assert ids(all_pages(desk, "/referrals", "referrals", "after", topic="Rule R1")) == ids(by_rule)
    assert desk.get("/referrals?days=1").json() == {"referrals": [], "next": None}
    assert ids(all_pages(desk, "/rulings", "rulings", "before")) == ids(ruled[::-1])

    counts = desk.get("/referrals/counts", headers=desk.reviewer).json()
    assert counts["by_product"] == pd.DataFrame(waiting)["product"].value_counts().to_dict()
    assert (counts["by_topic"]["Rule R1"], counts["oldest"]) == (
        len(by_rule),
        waiting[0]["decided_at"],
    )
    by_ada = desk.get("/monitoring").json()["reviews_by_underwriter"]
    assert [(one["by"], one["reviews"]) for one in by_ada] == [
        ("ada", sum(one["product"] == "default" for one in ruled))
    ]


def test_a_gap_is_named_with_the_rule_or_the_limit_that_it_leaves_unchecked(desk):
    sent = {"income": None, "amount": 25_000, "utilisation": None, "home": "rent"}
    answer = desk.post("/explain?trial=true&why=true", json=sent).json()
    assert [cause["text"] for cause in answer["why"] if cause["topic"] == "Unchecked rule"] == [
        "Rule R1, “Cards are full”, could not be checked, because Utilisation has no value.",
        "Its grade's limit could not be checked, because Income has no value.",
    ]
    case = desk.get(f"/decisions/{answer['decision_id']}/case").json()
    assert case["why"] == answer["why"]
    assert case["legend"]["money"] == ["income", "amount"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("review_from = 0.15", "review_from = 0.6"),
        ("review_from = 0.15", "reviewfrom = 0.15"),
        ('then = "refer"', 'then = "review"'),
        ('then = "refer"', "then = refer"),
        ("utilisation > 90", "utilisation >"),
        ("utilisation > 90", "defaulted == 1"),
        ("utilisation > 90", "age < 21"),
        ('name = "B"', 'name = "A"'),
        ("below = 0.1", "below = 10"),
        ('limit = "income"', 'limit = "income >"'),
        ('amount = "amount"', 'amount = "home"'),
    ],
)
@pytest.mark.parametrize("route", ["/strategy/check", "/proposals?trial=true"])
def test_a_mistake_is_given_its_line(desk, route, old, new):
    reply = desk.post(route, json={"strategy": STRATEGY.replace(old, new)})
    assert reply.status_code == 422
    assert reply.json()["line"] == STRATEGY[: STRATEGY.index(old)].count("\n") + 1


@pytest.mark.parametrize(
    ("when", "doubt"),
    [
        ("utilisasion > 90", "callers do not send 'utilisasion' today"),
        ("home == 'a boat'", "home was never 'a boat'"),
    ],
)
def test_a_name_that_may_be_misspelt_is_doubted_at_its_line(desk, when, doubt):
    edited = {"strategy": STRATEGY.replace("utilisation > 90", when)}
    (found,) = desk.post("/strategy/check", json=edited).json()["doubts"]
    assert found["line"] == 7
    assert doubt in found["text"]


def test_the_live_text_is_the_live_strategy(desk):
    checked = desk.post("/strategy/check", json={"strategy": desk.get("/strategy/text").text})
    assert checked.json() == {
        "id": desk.get("/strategy").json()["id"],
        "doubts": [],
        "differences": [],
    }
    assert desk.get("/strategy/text?of=test").status_code == 404
    edited = {"strategy": "cutoff = 0.2"}
    assert desk.post("/strategy/check", json=edited, headers=desk.reviewer).status_code == 403


@pytest.mark.parametrize("decimal", [",", "."])
def test_a_table_with_semicolons_is_answered_as_it_was_written(desk, decimal):
    sent = pd.DataFrame(small_applications(4)).assign(file=list("abcd"), note="two\nlines")
    expected = desk.post("/predict/batch?trial=true", json=sent.to_dict("records")).json()
    text = sent.to_csv(index=False, sep=";", decimal=decimal)
    path = "/predict/batch?trial=true&as_sent=true&id=File"
    reply = desk.post(path, content=text, headers={"Content-Type": "text/csv"})
    scores = pd.read_csv(io.StringIO(reply.text), sep=";", decimal=decimal)
    assert scores.id.tolist() == list("abcd")
    assert scores.probability.tolist() == pytest.approx([one["probability"] for one in expected])


@pytest.mark.parametrize("when", ["utilisation > 50", "home == 'a boat' or pets > 1"])
def test_a_backtest_on_the_log_counts_what_the_service_would_decide(desk, when, tmp_path):
    """The first condition lets it take the logged rows as they are, and the second does not."""
    text = STRATEGY.replace("utilisation > 90", when)
    wanted = {"strategy": text, "accept_new_inputs": True}
    backtest = desk.post("/proposals?trial=true", json=wanted).json()["evidence"]["backtest"]
    logged = desk.get("/decisions").json()
    (file := tmp_path / "new.toml").write_text(text)
    sent = pd.DataFrame([one["inputs"] | {"pets": None} for one in logged])
    expected = loanscore.load(desk.models, strategy=file).score(sent).decision
    assert backtest["proposed"]["shares"]["refer"] == (expected == "refer").mean()
    assert backtest["live"]["approved"]["count"] == sum(
        one["decision"] == "approve" for one in logged
    )
