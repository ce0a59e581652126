"""A test's arm really decides its share, and an application gets the same arm every way."""

import io
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.registry.promotion import promote, rollback
from loanscore.registry.registry import Registry
from loanscore.statistics import running_difference
from tests.books import records, small_book, train_on
from tests.running import Server, eventually

TESTED_STRATEGY = """
cutoff = 0.12
[[rules]]
code = "R1"
when = "years_known < 1"
then = "refer"
text = "Too short a time as a customer"
"""


def applications(count, first=0):
    book = small_book(count, seed=5 + first).assign(years_known=np.arange(count) % 9)
    return book.assign(id=[f"A-{number}" for number in range(first, first + count)])


@pytest.fixture(scope="module")
def running(small_registry, new_log, tmp_path_factory):
    """The tested version lacks one input and spells another otherwise. Its rule needs a third."""
    models = shutil.copytree(small_registry, tmp_path_factory.mktemp("test") / "models")
    book = small_book(500, seed=3).drop(columns="home").rename(columns={"income": "Income"})
    second = train_on(book, models, id=None, report=False)
    (strategy := models / "tested.toml").write_text(TESTED_STRATEGY)
    registry = Registry(models)
    promote(
        registry,
        second.version.name,
        strategy_file=strategy,
        share=0.3,
        accept_new_inputs=True,
    )
    scorers = {
        "live": loanscore.load(models),
        "test": loanscore.load(second.path, strategy=strategy),
    }
    versions = {"live": registry.promotions().live.version, "test": second.version.name}
    with Server(models, database_url=new_log(), horizon_days=0) as server:
        yield SimpleNamespace(server=server, registry=registry, scorers=scorers, versions=versions)


def as_table(server, frame, **headers):
    reply = server.post(
        "/predict/batch?reasons=true",
        content=frame.to_csv(index=False),
        headers={"Content-Type": "text/csv", **headers},
    )
    assert reply.is_success, reply.text
    return pd.read_csv(io.StringIO(reply.text))


def test_each_application_is_decided_by_its_own_arm_through_every_interface(running):
    server, frame = running.server, applications(1200).astype({"amount": object})
    frame.loc[::50, "id"] = None
    frame.loc[7::100, "amount"] = "a lot"
    table = as_table(server, frame, **{"Idempotency-Key": "table"})
    as_json = pd.DataFrame(server.post("/predict/batch", json=records(frame)).json())

    sound = table.error.isna()
    assert list(np.flatnonzero(~sound)) == list(range(7, 1200, 100))
    assert table.id.fillna("").equals(frame.id.fillna(""))
    assert table.arm[sound].equals(as_json.arm[sound])
    assert (table.arm[frame.id.isna()] == "live").all()
    assert table.test[frame.id.isna()].isna().all()
    assert 0.24 < (table.arm == "test").mean() < 0.35
    for arm, scorer in running.scorers.items():
        expected = scorer.score(frame[table.arm == arm])
        for answers in (table, as_json):
            own = answers[answers.arm == arm]
            assert list(own.probability) == pytest.approx(list(expected.probability))
            assert list(own.decision) == list(expected.decision)
    for row in range(1, 7):
        single = server.post("/explain", json=records(frame)[row]).json()
        assert (single["arm"], single["score"]) == (table.arm[row], table.score[row])

    pd.testing.assert_frame_equal(as_table(server, frame, **{"Idempotency-Key": "table"}), table)
    for arm in running.scorers:
        row = table.index[table.arm == arm][0]
        logged = server.get(f"/decisions/{table.decision_id[row]}").json()
        assert (logged["arm"], logged["version"]) == (arm, running.versions[arm])
        assert None not in logged["inputs"].values()
    assert "of which 0 differ" in server.run("log", "replay").stdout


def test_callers_are_told_what_the_test_needs_and_can_still_name_the_live_model(running):
    server = running.server
    assert "years_known" in server.get("/schema").json()["application"]["required"]
    sent = records(applications(40, first=5000))
    answers = server.post("/predict/batch?model=boosted", json=sent).json()
    assert {(answer["arm"], answer.get("test")) for answer in answers} == {("live", None)}


def test_monitoring_compares_the_arms_and_keeps_the_results_once_the_test_has_ended(running):
    server = running.server
    rollback(running.registry)
    (strategy := running.registry.root / "stricter.toml").write_text("cutoff = 0.1")
    promote(running.registry, None, strategy_file=strategy, share=0.5)
    eventually(lambda: len(server.get("/monitoring").json()["tests"]) == 2)
    as_table(server, applications(20, first=10_000))
    early = server.get("/monitoring").json()["tests"][0]["differences"]
    assert {difference["verdict"] for difference in early.values()} == {"too early"}

    frame = pd.concat([applications(20, first=10_000), applications(1500, first=20_000)])
    first = pd.DataFrame(server.get(f"/decisions?id={id}").json()[0] for id in frame.id[:20])
    answers = pd.concat([first, as_table(server, frame[20:])]).assign(bad=list(frame.defaulted))
    lent = answers[answers.decision == "approve"]
    server.post("/outcomes", json=records(lent[["id"]].assign(defaulted=lent.bad)))
    rollback(running.registry)
    eventually(lambda: server.get("/monitoring").json()["tests"][0]["ended_at"])

    assert "arm" not in server.post("/predict", json=records(frame)[0] | {"id": "later"}).json()
    compared = server.get("/monitoring").json()["tests"][0]
    assert "salt" not in compared
    for arm, own in answers.groupby("arm"):
        figures = compared["arms"][arm]
        assert figures["applications"] == len(own)
        assert figures["referral_rate"]["count"] == (own.decision == "refer").sum()
        assert figures["default_rate"]["rate"] == pytest.approx(lent.bad[lent.arm == arm].mean())
    assert compared["differences"]["approval_rate"]["verdict"] == "lower"


@pytest.mark.parametrize(("rate", "share"), [(0.7, 0.5), (0.7, 0.1), (0.04, 0.1)])
def test_looking_every_day_seldom_finds_a_difference_that_is_not_there(rate, share):
    random = np.random.default_rng(1)
    tested, live = round(300 * share), round(300 * (1 - share))
    fooled = 0
    for _ in range(300):
        counts = random.binomial([tested, live], rate, (200, 2)).cumsum(axis=0).tolist()
        intervals = [
            running_difference(one, day * tested, other, day * live)
            for day, (one, other) in enumerate(counts, start=1)
        ]
        fooled += any(low > 0 or high < 0 for low, high in intervals)
    assert fooled / 300 <= 0.05
