"""The underwriters' queue and their rulings, on SQLite and on PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from loanscore_app.log.database import Database
from loanscore_app.log.tables import reviews
from loanscore_training.data.simulation import ID, simulate
from tests.running import Server, loanscore

STRATEGY = """
cutoff = 0.9
amount = "loan_amount"
rules = [{ code = "R1", when = "term > 40", then = "refer", text = "A long term" }]
grades = [{ name = "A", rate = 0.079, limit = 20000 }]
limit_text = "Too much <b>credit</b>"
offer = { least = 1000, step = 100 }
"""
APPROVE = {"decision": "approve", "why": "Payslips seen"}


@pytest.fixture(scope="module")
def desk(copy_registry, new_log):
    (file := (models := copy_registry()) / "strategy.toml").write_text(STRATEGY)
    loanscore("promote", "--strategy", file, models=models)
    with Server(models, database_url=new_log(), workers=2, horizon_days=0) as server:
        yield server


def decided(desk, application, **changes):
    sent = application | {"loan_amount": 5000, "term": 36} | changes
    return desk.post("/predict", json=sent).json()


def listed(desk, query):
    found, path = [], f"/decisions?{query}"
    while path:
        reply = desk.get(path)
        found += [record["decision_id"] for record in reply.json()]
        path = reply.links.get("next", {}).get("url")
    return found


def test_the_queue_has_each_open_referral_once_and_in_order(desk, application):
    table = simulate(2300, seed=5).table.to_csv(index=False)
    batch = desk.post("/predict/batch", content=table, headers={"Content-Type": "text/csv"}).text
    referred = [line.split('"')[1] for line in batch.splitlines() if '"refer"' in line]
    single = decided(desk, application, term=60)
    desk.post("/predict?trial=true", json=application | {"term": 60})
    queue = "decision=refer&reviewed=false&limit=170"
    assert listed(desk, queue) == [*referred, single["decision_id"]]
    for ruled in (referred[3], single["decision_id"]):
        assert desk.post(f"/decisions/{ruled}/review", json=APPROVE).is_success
    assert listed(desk, queue) == listed(desk, queue) == referred[:3] + referred[4:]
    assert listed(desk, "reviewed=true") == [referred[3], single["decision_id"]]
    assert listed(desk, f"since={single['decided_at']}") == [single["decision_id"]]
    assert len(listed(desk, f"until={single['decided_at']}&limit=1000")) == 2300
    assert desk.get("/decisions?reviewd=false").status_code == 422


def test_of_rulings_at_once_one_wins_and_the_first_answer_stands(desk, application):
    answer = decided(desk, application, term=60)
    path = f"/decisions/{answer['decision_id']}"
    key = desk.run("keys", "create", "underwriter", "--scope", "review").stdout.strip()
    own = {"Authorization": f"Bearer {key}", "Connection": "close"}

    def rule(n):
        return desk.post(
            f"{path}/review", json={"decision": "decline", "why": f"No {n}"}, headers=own
        )

    with ThreadPoolExecutor(8) as pool:
        statuses = [reply.status_code for reply in pool.map(rule, range(8))]
    assert sorted(statuses) == [200] + [409] * 7
    assert rule(statuses.index(200)).is_success
    shown = desk.get(path, headers=own).json()
    assert shown.items() >= answer.items()
    assert (shown["review"]["why"], shown["review"]["by"]) == (
        f"No {statuses.index(200)}",
        "underwriter",
    )
    assert shown["review"]["why"] not in desk.get(f"{path}/notice", headers=own).text
    assert desk.get(f"{path}/replay").json()["agrees"]
    assert desk.post("/predict", json=application, headers=own).status_code == 403
    assert desk.post(f"{path}/review", json=APPROVE | {"why": " "}).status_code == 422


def test_a_review_is_monitored_exported_backed_up_and_erased(desk, application, tmp_path):
    first = decided(desk, application, loan_amount=30_000, **{ID: "overridden"})
    desk.post(f"/decisions/{first['decision_id']}/review", json=APPROVE)
    desk.post("/outcomes", json=[{"id": "overridden", "defaulted": True}])
    (kind,) = [one for one in desk.get("/monitoring").json()["reviews"] if one["was"] == "decline"]
    assert (kind["reviews"], kind["observed_rate"], kind["predicted_rate"]) == (
        1,
        1,
        first["probability"],
    )
    desk.run("backup", tmp_path / "backup")
    loanscore("log", "export", "-o", tmp_path / "log.jsonl", models=tmp_path / "backup")
    rows = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert [r["review"]["why"] for r in rows if r["decision_id"] == first["decision_id"]] == [
        "Payslips seen"
    ]
    desk.run("log", "erase", "overridden")
    with closing(Database(desk.settings["database_url"])) as log, log.reading() as connection:
        assert first["decision_id"] not in set(connection.scalars(reviews.select()))
