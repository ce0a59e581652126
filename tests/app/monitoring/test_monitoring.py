import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

import loanscore
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.statistics import psi, psi_limit
from loanscore.values.dates import iso_date
from loanscore_app.log.ids import DAY
from loanscore_app.monitoring.drift import LARGE
from loanscore_app.monitoring.exposition import prefers_text
from loanscore_app.monitoring.overview import overview
from loanscore_app.monitoring.periods import period_start
from loanscore_training.data.simulation import TARGET, simulate
from tests.app.monitoring.lender import lending
from tests.books import records, small_book, train_on
from tests.running import Server, eventually


@pytest.mark.long
def test_at_most_one_of_100_clean_periods_raises_an_alarm(lender):
    sizes = [30, 120, 300, 1000]
    raised = [lender.week(simulate(sizes[seed % 4], seed=100 + seed).table) for seed in range(100)]
    assert sum(map(bool, raised)) <= 1, raised


def test_a_drift_alarm_says_what_moved_how_far_and_since_when(lender, book, models, trained):
    lender.week(simulate(1000, seed=6).table)
    for seed in (7, 8):
        table = simulate(1000, seed=seed).table
        shifted = table.assign(years_employed=table.years_employed + 3)
        assert lender.week(shifted) == {"input_drift": "years_employed"}
    (alarm,) = lender.overview()["alarms"]
    assert (alarm["direction"], alarm["version"]) == ("up", trained.version.name)
    assert alarm["before"] == pytest.approx(book.years_employed.mean(), abs=0.3)
    assert alarm["now"] == pytest.approx(shifted.years_employed.mean(), abs=0.3)
    assert alarm["since"] == iso_date(period_start(lender.at // DAY - 7, "week"))
    promote(Registry(models), train_on(book, models, seed=1, report=False).version.name)
    lender.served.refresh()
    assert lender.overview()["alarms"] == [alarm]


def test_a_flag_that_was_nearly_always_set_and_now_never_is_raises_an_alarm(tmp_path):
    flag = (np.arange(2000) % 20 > 0).astype(int)
    train_on(small_book().assign(has_phone=flag), tmp_path / "models", id=None, report=False)
    with lending(tmp_path / "models", tmp_path) as lender:
        assert (
            lender.week(small_book(500, seed=2).assign(has_phone=0))["input_drift"] == "has_phone"
        )


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.9, 0.07, 0.02, 0.01], [0.5, 0.495, 0.005]])
def test_clean_periods_of_100_decisions_pass_the_limit_no_oftener_than_is_stated(shares):
    random, stated = np.random.default_rng(0), 0.001
    pairs = zip(
        random.multinomial(2000, shares, 20_000),
        random.multinomial(100, shares, 20_000),
        strict=True,
    )
    alarms = sum(psi(*pair) >= max(LARGE, psi_limit(*pair, stated)) for pair in pairs)
    assert alarms <= 1.5 * stated * 20_000


def test_the_estimate_is_near_what_the_approvals_outcomes_then_show(lender):
    table = simulate(20_000, seed=9).table
    lender.week(table)
    scored = loanscore.load(lender.served.registry.root).score(table)
    approved, estimate = scored.decision == "approve", lender.overview()["estimate"]
    assert estimate["approvals"] == approved.sum()
    assert estimate["default_rate"] == pytest.approx(scored.probability[approved].mean())
    assert estimate["default_rate"] == pytest.approx(table[TARGET][approved].mean(), abs=0.02)
    seen = roc_auc_score(table[TARGET][approved], scored.probability[approved])
    assert estimate["auc"] == pytest.approx(seen, abs=0.04)


def test_a_rise_in_defaults_raises_an_alarm_once_the_loans_are_old_enough(lender):
    assert not lender.week(simulate(2000, seed=7, stress=0.8).table)
    assert set(lender.week(simulate(200, seed=8).table)) == {"default_rate"}


def test_outcomes_that_no_longer_follow_the_score_raise_an_alarm(lender):
    table = simulate(20_000, seed=7).table
    lender.week(table.assign(**{TARGET: (table.index % 14 == 0).astype(int)}))
    (model,) = overview(lender.database, lender.served, lender.settings, lender.at + 8 * DAY)[
        "outcomes"
    ]["models"]
    tested = lender.served.live.version.summary.models[lender.served.live.name].auc
    assert model["auc"] == pytest.approx(0.5, abs=0.03)
    assert model["test_auc"] < tested  # Among approved loans alone, risk is harder to rank.
    assert model["auc_p"] < 0.05


def test_periods_begin_on_a_monday_or_the_first_of_the_month():
    day = (date(2024, 2, 29) - date(1970, 1, 1)).days
    assert [iso_date(period_start(day, p)) for p in ("day", "week", "month")] == [
        "2024-02-29",
        "2024-02-26",
        "2024-02-01",
    ]


@pytest.mark.parametrize(
    ("accept", "text"),
    [
        (
            "application/openmetrics-text;version=1.0.0;q=0.6,text/plain;version=0.0.4;q=0.3,*/*;q=0.2",
            True,
        ),
        (
            "application/vnd.google.protobuf;encoding=delimited;q=0.7,text/plain;version=0.0.4;q=0.3,*/*;q=0.1",
            True,
        ),
        ("text/plain", True),
        ("application/json, text/plain, */*", False),
        ("text/html,*/*;q=0.8", False),
        ("", False),
    ],
)
def test_scrapers_get_text_and_everyone_else_json(accept, text):
    assert prefers_text(accept) == text


@pytest.mark.long
def test_every_scrape_counts_every_request_across_workers_and_restarts(models, application):
    def scrape(server):
        text = httpx.get(
            f"{server.url}/metrics",
            headers=server.headers | {"Accept": "text/plain"},
            trust_env=False,
        ).text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        requests = [
            s.value
            for s in samples
            if s.name == "loanscore_requests_total" and s.labels["route"] == "/predict"
        ]
        return sum(requests), sum(s.value for s in samples if s.name == "loanscore_decisions_total")

    with Server(models, workers=2) as server, ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda _: server.post(
                    "/predict", json=application, headers={"Connection": "close"}
                ),
                range(100),
            )
        )
        assert {scrape(server) for _ in range(10)} == {(100, 100)}
    with Server(models) as server:
        assert scrape(server) == (100, 100)


def test_a_shadow_reports_disagreements_and_a_decision_outlives_its_version(models, book, fresh):
    second = train_on(book, models, exclude=["bureau_score"], report=False).version.name
    differing = (
        loanscore.load(models).score(fresh).decision
        != loanscore.load(models / second).score(fresh).decision
    )
    with Server(models) as server:
        server.run("shadow", second)
        eventually(lambda: server.get("/monitoring").json()["shadow"])
        first, *_ = [server.post("/predict", json=row).json() for row in records(fresh[:20])]
        server.post("/predict/batch", json=records(fresh[20:100]))
        server.post(
            "/predict/batch",
            content=fresh[100:].to_csv(index=False),
            headers={"Content-Type": "text/csv"},
        )
        eventually(lambda: server.get("/monitoring").json()["shadow"]["compared"] == len(fresh))
        assert server.get("/monitoring").json()["shadow"]["disagreements"] == differing.sum() > 0
        before = server.get(f"/decisions/{first['decision_id']}/explanation").json()
        server.run("promote", second)
        eventually(lambda: server.get("/metrics").json()["version"] == second)
        assert server.get(f"/decisions/{first['decision_id']}/explanation").json() == before
        (models / "config.toml").write_text("[reasons\n")
        eventually(lambda: "not valid TOML" in server.get("/monitoring").text)
        assert server.post("/explain", json=records(fresh[:1])[0]).is_success


def test_a_distribution_counts_each_value_under_its_label(models, fresh):
    with Server(models) as server:
        server.post("/predict/batch", json=records(fresh))
        for name in ("income", "recent_inquiries"):
            shown = server.get(f"/monitoring/distribution?input={name}").json()
            for label, share in zip(shown["bins"], shown["periods"][0]["shares"], strict=True):
                test = re.sub(r"(?<=\d),(?=\d)", "", label).replace(",", " and")
                for words, sign in (("over", ">"), ("up to", "<="), ("under", "<")):
                    test = test.replace(words, f"{name} {sign}")
                test = {"empty": f"{name} != {name}"}.get(
                    test, test if " " in test else f"{name} == {test}"
                )
                assert fresh.eval(test).mean() == pytest.approx(share)
