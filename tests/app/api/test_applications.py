"""An application has one standing decision, and applying again gets past nobody."""

import io
import random
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pandas as pd
import pytest

from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.service.keys import Keys
from tests.in_process import LocalService, small_applications
from tests.lenders import bearer
from tests.running import Server

STRATEGY = """
cutoff = 0.99
amount = "amount"
rules = [
  {code = "CHECK", when = "flag == 1", then = "refer", text = "A check is needed"},
  {code = "NO", when = "flag == 2", then = "decline", text = "Outside our policy"},
  {code = "FRAUD", when = "flag == 3", then = "decline", text = "On the register", final = true},
  {code = "BIG", when = "flag >= 4 and amount > 2000", then = "decline", text = "Too large"},
]
[offer]
least = 500
"""
FLAGS = {"clean": 0, "gap": None, "checked": 1, "declined": 2, "fraud": 3, "offered": 4}
_ids = (f"APP-{number}" for number in count())


def application(id, kind="clean"):
    (ordinary,) = small_applications(1)
    return ordinary | {"id": id, "amount": 5000, "flag": FLAGS[kind]}


@pytest.fixture(scope="module")
def models(small_registry, tmp_path_factory):
    models = shutil.copytree(small_registry, tmp_path_factory.mktemp("applications") / "models")
    (models / "strategy.toml").write_text(STRATEGY)
    promote(Registry(models), None, strategy_file=models / "strategy.toml", accept_new_inputs=True)
    return models


class Desk:
    """An underwriter, beside a lending system that has the admin's key."""

    def __init__(self, server):
        self.server = server
        name = f"underwriter-{server.port}"
        self.headers = bearer(Keys(Registry(server.models)).create(name, ["review"]))

    def send(self, id, kind="clean"):
        reply = self.server.post("/predict", json=application(id, kind))
        assert reply.is_success, reply.text
        return reply.json()

    def send_many(self, pairs, *, as_table):
        sent = [application(*pair) for pair in pairs]
        if not as_table:
            return self.server.post("/predict/batch", json=sent).json()
        text = pd.DataFrame(sent).to_csv(index=False)
        reply = self.server.post(
            "/predict/batch", content=text, headers={"Content-Type": "text/csv"}
        )
        return pd.read_csv(io.StringIO(reply.text)).to_dict("records")

    def act(self, answer, action, *, as_admin=False, **body):
        path = f"/decisions/{answer['decision_id']}/{action}"
        return self.server.post(path, json=body, headers={} if as_admin else self.headers)

    def rule(self, answer, decision, **more):
        return self.act(answer, "review", decision=decision, why="Seen", **more)

    def shown(self, answer):
        return self.server.get(f"/decisions/{answer['decision_id']}").json()

    def applications(self, id):
        return self.server.get("/applications", params={"id": id}).json()

    def pages(self, path):
        while path:
            reply = self.server.get(path)
            yield from reply.json()
            path = reply.links.get("next", {}).get("url")

    def queue(self):
        return {
            one["decision_id"]: one
            for one in self.pages("/decisions?decision=refer&reviewed=false")
        }

    def book(self, answer):
        month = datetime.now(UTC).date().isoformat()
        row = {"decision_id": answer["decision_id"], "as_of": month, "days_past_due": 0}
        assert self.server.post("/loans", json=[row]).json()["recorded"] == 1

    def counts(self):
        return Counter(self.server.get("/monitoring").json()["counts"])


@pytest.fixture(scope="module")
def desk(models, new_log):
    with Server(models, database_url=new_log(), workers=2) as server:
        yield Desk(server)
        assert "of which 0 differ" in server.run("log", "replay").stdout


def test_sending_the_missing_field_closes_the_referral(desk):
    first = desk.send(id := next(_ids), "gap")
    desk.server.post("/predict?trial=true", json=application(id))
    assert first["decision_id"] in desk.queue()
    second = desk.send(id)

    assert second["decision"] == "approve"
    assert first["decision_id"] not in desk.queue()
    assert first.items() <= desk.shown(first).items()
    assert desk.shown(first)["superseded_by"] == second["decision_id"]
    refused = desk.rule(first, "decline", reasons=["No income"])
    assert (refused.status_code, second["decision_id"] in refused.text) == (409, True)
    (found,) = desk.applications(id)
    assert (found["id"], found["state"], found["loan"]) == (id, "approved", None)
    assert [one["decision_id"] for one in found["decisions"]] == [
        first["decision_id"],
        found["standing"]["decision_id"],
    ]


def test_a_second_underwriter_sees_the_first_ruling_before_any_approval(desk):
    first = desk.send(id := next(_ids), "gap")
    desk.rule(first, "decline")
    offered = desk.send(id, "offered")
    again = desk.send(id)

    assert "offer" in desk.send(next(_ids), "offered")
    assert "offer" not in offered
    assert again["decision"] == "refer"
    assert (
        again["held"].items() >= {"decision_id": first["decision_id"], "because": "ruling"}.items()
    )
    assert "Seen" not in str(again)
    for shown in (desk.shown(again), desk.queue()[again["decision_id"]]):
        assert [one.get("review", {}).get("why") for one in shown["history"]] == ["Seen", None]
    assert desk.server.get(f"/decisions/{again['decision_id']}/replay").json()["agrees"]
    desk.rule(again, "approve")
    assert desk.send(id)["decision"] == "approve"


@pytest.mark.parametrize("id", ["CORRECTED-1", None])
def test_an_underwriter_rescores_with_a_corrected_field(desk, id):
    first = desk.send(id, "checked")
    assert desk.act(first, "rescore", flg=0).status_code == 422
    trial = desk.act(first, "rescore?trial=true", flag=0).json()
    assert (trial["decision"], "superseded_by" in desk.shown(first)) == ("approve", False)
    second = desk.act(first, "rescore", Flag=2).json()
    assert desk.act(first, "rescore", Flag=2).json() == second
    assert desk.act(first, "rescore", flag=0).status_code == 409
    third = desk.act(second, "rescore", flag=0).json()

    assert (second["reasons"][0]["code"], third["decision"]) == ("NO", "approve")
    assert desk.shown(third)["inputs"] == desk.shown(first)["inputs"] | {"flag": 0}
    assert desk.shown(first)["superseded_by"] == second["decision_id"]
    assert first["decision_id"] not in desk.queue()
    (found,) = desk.applications(id or first["decision_id"])
    assert (found["id"], len(found["decisions"])) == (id, 3)


def test_a_rescoring_reads_a_tables_numbers_as_the_table_meant_them(desk):
    sent = pd.DataFrame([application(next(_ids)) for _ in range(4)])
    text = sent.assign(flag=["1.000", *["1.234,5"] * 3]).to_csv(index=False, sep=";", decimal=",")
    reply = desk.server.post("/predict/batch", content=text, headers={"Content-Type": "text/csv"})
    first = pd.read_csv(io.StringIO(reply.text)).iloc[0]
    second = desk.act(first, "rescore").json()
    assert desk.shown(second)["inputs"]["flag"] == 1000
    assert second["decision"] == first.decision == "decline"


@pytest.mark.parametrize("has_id", [True, False])
def test_only_an_admin_gets_an_application_past_a_final_rule(desk, has_id):
    first = desk.send(next(_ids) if has_id else None, "fraud")
    assert desk.rule(first, "approve").status_code == 403
    second = desk.act(first, "rescore", flag=0).json()
    assert (second["decision"], second["held"]["because"]) == ("refer", "final rule")
    assert desk.rule(second, "approve").status_code == 403
    assert desk.rule(second, "approve", as_admin=True).is_success


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("rule_fires_first", [True, False])
@pytest.mark.parametrize(
    ("rulings", "because"),
    [
        ([], None),
        ([{"decision": "decline"}], "final rule"),
        ([{"decision": "approve", "amount": 900}], "terms"),
        ([{"decision": "decline"}, {"decision": "approve"}], None),
    ],
)
def test_an_admins_rescoring_overrules_no_person(desk, has_id, rule_fires_first, rulings, because):
    def again(answer, kind):
        return desk.act(answer, "rescore", flag=FLAGS[kind]).json()

    latest = desk.send(next(_ids) if has_id else None, "fraud" if rule_fires_first else "gap")
    for ruling in rulings:
        assert desk.rule(latest, as_admin=True, **ruling).is_success
        latest = again(latest, "gap")
    latest = again(again(latest, "fraud"), "clean")
    assert latest["held"]["because"] == "final rule"

    rescored = desk.act(latest, "rescore", as_admin=True).json()

    assert rescored.get("held", {}).get("because") == because
    assert rescored["decision"] == ("refer" if because else "approve")


def test_an_approval_on_other_terms_is_lent_on_those(desk):
    answer = desk.send(id := next(_ids), "checked")
    terms = {"amount": 3000, "rate": 0.15, "term": 24, "conditions": ["Two payslips"]}
    assert desk.rule(answer, "decline", **terms).status_code == 422
    assert desk.rule(answer, "approve", rate=15).status_code == 422
    for _ in range(2):
        assert desk.rule(answer, "approve", **terms).json()["review"].items() >= terms.items()
    assert desk.rule(answer, "approve", amount=4000).status_code == 409
    desk.book(answer)
    (found,) = desk.applications(id)
    assert (found["state"], found["loan"]["amount"], found["loan"]["term"]) == ("booked", 3000, 24)


def test_an_underwriters_terms_cannot_be_shed_and_a_loan_cannot_be_declined(desk):
    first = desk.send(id := next(_ids), "gap")
    desk.rule(first, "approve", conditions="A guarantor")
    assert desk.send(id)["held"]["because"] == "terms"
    desk.book(lent := desk.send(next(_ids)))
    assert desk.rule(lent, "decline").status_code == 409


def test_a_loan_ends_its_application_even_if_the_tape_comes_after_the_next_decision(desk):
    before = desk.counts()
    first = desk.send(id := next(_ids))
    desk.send(id, "declined")
    assert desk.counts() - before == {"decline": 1}
    for _ in range(2):
        desk.book(first)
    assert desk.counts() - before == {"approve": 1, "decline": 1}
    assert [one["state"] for one in desk.applications(id)] == ["declined", "booked"]
    assert "superseded_by" not in desk.shown(first)


class ExpectedApplication:
    """What the manual says of one application, with none of the product's code."""

    def __init__(self):
        self.answers, self.hold, self.state = [], None, None

    def add(self, kind, answer):
        by_itself = {"clean": "approve", "gap": "refer", "checked": "refer"}.get(kind, "decline")
        expected = "refer" if self.hold and by_itself == "approve" else by_itself
        assert answer["decision"] == expected
        self.hold = self.hold or kind == "checked"
        self.answers.append(answer)
        self.state = {"approve": "approved", "decline": "declined", "refer": "referred"}[expected]
        self.is_ruled = False


def test_whatever_is_sent_and_ruled_the_log_agrees_with_the_manual(desk):
    chance = random.Random(4)
    since, counts_before = datetime.now(UTC).isoformat(), desk.counts()
    expected = {next(_ids): [ExpectedApplication()] for _ in range(12)}

    def note(id, kind, answer):
        if expected[id][-1].state == "booked":
            expected[id].append(ExpectedApplication())
        expected[id][-1].add(kind, answer)

    def any_sending():
        kinds = ["clean", "clean", "gap", "checked", "declined"]
        return chance.choice(list(expected)), chance.choice(kinds)

    for id in expected:
        note(id, "gap", desk.send(id, "gap"))
    for _ in range(150):
        move = chance.choice(["one", "many", "approve", "approve", "decline", "withdraw", "book"])
        id, kind = any_sending()
        own = expected[id][-1]
        if move == "one":
            note(id, kind, desk.send(id, kind))
        elif move == "many":
            pairs = [any_sending() for _ in range(5)]
            answers = desk.send_many(pairs, as_table=chance.random() < 0.5)
            for pair, answer in zip(pairs, answers, strict=True):
                note(*pair, answer)
        elif move == "withdraw":
            is_possible = own.state not in ("declined", "booked")
            assert desk.act(own.answers[-1], "withdraw").status_code == (
                200 if is_possible else 409
            )
            own.state = "withdrawn" if is_possible else own.state
        elif move == "book":
            if own.state == "approved":
                desk.book(own.answers[-1])
                own.state = "booked"
        elif not own.is_ruled and own.state != "booked":
            assert desk.rule(own.answers[-1], move).is_success == (own.state != "withdrawn")
            if own.state != "withdrawn":
                own.state, own.hold, own.is_ruled = f"{move}d", move == "decline", True

    def in_brief(found):
        return found["state"], tuple(one["decision_id"] for one in found["decisions"])

    briefs = {
        id: [(one.state, tuple(a["decision_id"] for a in one.answers)) for one in own]
        for id, own in expected.items()
    }
    assert {id: list(map(in_brief, desk.applications(id)))[::-1] for id in expected} == briefs
    every = [one for own in expected.values() for one in own]
    assert len(every) > len(expected)
    assert desk.counts() - counts_before == Counter(one.answers[-1]["decision"] for one in every)
    waiting = {one.answers[-1]["decision_id"] for one in every if one.state == "referred"}
    assert {name for name, one in desk.queue().items() if one["id"] in expected} == waiting
    changed = desk.pages(f"/applications?limit=7&changed_since={since.replace('+00:00', 'Z')}")
    assert {in_brief(one) for one in changed if one["id"] in expected} == {
        brief for own in briefs.values() for brief in own
    }


def test_a_lending_system_learns_of_each_later_change(desk):
    answers = [desk.send(next(_ids), kind) for kind in ("gap", "gap", "clean", "clean")]
    since = desk.shown(desk.send(None))["decided_at"]
    desk.book(answers[2])
    desk.rule(answers[1], "decline")
    desk.server.post(f"/decisions/{answers[0]['decision_id']}/withdraw")
    changed = [
        one for one in desk.pages(f"/applications?changed_since={since}&limit=1") if one["id"]
    ]
    assert [(one["id"], one["state"]) for one in changed] == [
        (answers[2]["id"], "booked"),
        (answers[1]["id"], "declined"),
        (answers[0]["id"], "withdrawn"),
    ]


def test_a_ruling_that_races_a_new_decision_is_either_refused_or_obeyed(desk):
    before = desk.counts().total()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(15):
            first = desk.send(id := next(_ids), "gap")
            sendings = [pool.submit(desk.send, id) for _ in range(3)]
            was_declined = pool.submit(desk.rule, first, "decline").result().is_success
            decisions = {sending.result()["decision"] for sending in sendings}
            assert decisions == {"refer" if was_declined else "approve"}
            (found,) = desk.applications(id)
            assert sum("superseded_by" not in one for one in found["decisions"]) == 1
    assert desk.counts().total() - before == 15


def test_holds_fall_on_the_right_rows_of_a_long_batch_and_of_one_commit(models, new_log):
    with LocalService(models, new_log()) as local:
        local.batch([application(f"A-{number}", "checked") for number in range(0, 20, 3)])
        sent = [application(f"A-{number}") for number in range(20)]
        answers = local.batch(sent, "key", as_table=True)
        assert ["held" in answer for answer in answers] == [n % 3 == 0 for n in range(20)]
        assert local.batch(sent, "key", as_table=True) == answers

        first, second = local.together(
            [(None, application("B", "checked")), (None, application("B"))]
        )
        assert second["held"]["decision_id"] == first["decision_id"]
        assert local.service.overview()["counts"] == {"approve": 13, "decline": 0, "refer": 8}


@pytest.mark.parametrize(
    ("window", "days_ago", "is_held"), [(30, 29.9, True), (30, 30.1, False), (0, 0, False)]
)
def test_after_the_window_an_id_begins_a_new_application(
    models, tmp_path, window, days_ago, is_held
):
    with LocalService(models, f"sqlite:///{tmp_path}/log", application_days=window) as local:
        live = local.service.served.live
        decided = live.decide(live.schema.parse([application("A", "checked")]))
        request, at = DecisionRequest(live, "lender"), now() - int(days_ago * DAY)
        local.worker.shared.writer.write_batch(request, [decided], at=at)
        (answer,) = local.batch([application("A")])
        assert ("held" in answer) == is_held
        assert len(local.open_referrals()) == 1
        assert local.service.overview()["applications"] == (1 if is_held else 2)


def test_decisions_of_an_earlier_release_supersede_nothing_but_can_be_superseded(models, new_log):
    with LocalService(models, new_log()) as local:
        old = local.batch([application(id, "checked") for id in "AABAB"])
        with local.database.writing() as connection:
            connection.exec_driver_sql("UPDATE applicants SET attempt = NULL")
        assert len(local.open_referrals()) == 5
        (new,) = local.batch([application("A")])
        assert new["held"]["decision_id"] == old[3]["decision_id"]
        still_open = [*old[:3], old[4], new]
        assert local.open_referrals() == [answer["decision_id"] for answer in still_open]
