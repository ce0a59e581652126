"""Promotions, replicas, scrapers and the OpenAPI contract, against real servers."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import loanscore
from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from tests.books import ROOT, train_on
from tests.conftest import needs
from tests.long.load import load_on
from tests.running import ADMIN_KEY, InstalledServer, background, eventually, free_port

pytestmark = pytest.mark.long


def test_twenty_promotions_under_load_fail_no_request(models, book, trained, application):
    names = [train_on(book, models, seed=1).version.name, trained.version.name]
    expected = {
        name: loanscore.load(models / name).predict(application)["probability"] for name in names
    }
    with InstalledServer(models, workers=2) as server, load_on(server, application) as load:
        for turn in range(20):
            name = promotion.promote(Registry(models), names[turn % 2]).live.version
            eventually(
                lambda name=name: [a["version"] for a in load.answers[-200:]] == [name] * 200
            )
    assert not load.failures
    assert len(set(expected.values())) == 2
    assert all(answer["probability"] == expected[answer["version"]] for answer in load.answers)


def test_two_replicas_share_decisions_keys_and_promotions(
    models, book, postgres, application, tmp_path
):
    shared = {"database_url": postgres.new_database()}
    with (
        InstalledServer(models, state=tmp_path / "a", **shared) as a,
        InstalledServer(models, state=tmp_path / "b", **shared) as b,
    ):
        first, again = (
            s.post("/predict", json=application, headers={"Idempotency-Key": "k"}).json()
            for s in (a, b)
        )
        assert first == again
        assert b.get(f"/decisions/{first['decision_id']}").is_success
        assert b.get("/monitoring").json()["decisions"] == 1
        second = train_on(book, models).version.name
        a.run("promote", second)
        eventually(
            lambda: (
                {s.post("/predict", json=application).json()["version"] for s in (a, b)} == {second}
            )
        )


def test_a_real_prometheus_scrapes_with_a_key_and_runs_the_rules(models, application, tmp_path):
    prometheus, port = needs("prometheus"), free_port()
    key = "the-scrapers-key-for-metrics-alone"
    with InstalledServer(models, metrics_keys=key) as server:
        server.post("/predict/batch", json=[application] * 500)
        (tmp_path / "read-key").write_text(f"{key}\n")
        config = (
            (ROOT / "deploy/prometheus.yml")
            .read_text()
            .replace("15s", "1s")
            .replace("/secrets", str(tmp_path))
        )
        (tmp_path / "prometheus.yml").write_text(
            config.replace("loanscore:8000", f"127.0.0.1:{server.port}")
        )
        (tmp_path / "alerts.yml").write_text((ROOT / "deploy/alerts.yml").read_text())
        subprocess.run(
            [needs("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True
        )
        text = server.get("/metrics", headers={"Accept": "text/plain"}).content
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)

        def query(expression):
            with suppress(httpx.TransportError, ValueError):
                reply = httpx.get(
                    f"http://127.0.0.1:{port}/api/v1/query",
                    params={"query": expression},
                    trust_env=False,
                )
                return [series["value"][1] for series in reply.json()["data"]["result"]]

        options = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with background(prometheus, *options, cwd=tmp_path):
            eventually(lambda: query("sum(loanscore_decisions_total)") == ["500"], 60)
            eventually(lambda: query('ALERTS{alertname="LoanscoreAlarm", subject="income"}'))


def test_the_alert_rules_fire_when_they_should():
    subprocess.run(
        [needs("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml")],
        check=True,
    )


def test_schemathesis_finds_no_500_and_no_reply_outside_the_document(models, new_log, tmp_path):
    checks = "not_a_server_error,ignored_auth,"
    checks += "status_code_conformance,content_type_conformance,response_schema_conformance"
    with InstalledServer(models, database_url=new_log()) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        options = [
            "-H",
            f"Authorization: Bearer {ADMIN_KEY}",
            "--seed",
            "1",
            "--max-examples",
            "60",
            "--suppress-health-check",
            "all",
        ]
        done = subprocess.run(
            [*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-6000:]
        assert "Unexpected" not in server.output
