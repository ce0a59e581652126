"""PostgreSQL as it is found: stalled, read-only, pooled, tuned, or shared with another project."""

import re

import pytest

from loanscore_training.data.simulation import ID, simulate
from tests.conftest import needs
from tests.long.load import assert_none_lost, load_on, more_answers
from tests.running import Server, background, eventually, free_port, listening, loanscore

pytestmark = pytest.mark.long
ILLS = {
    "stopped": (lambda postgres: postgres.frozen(), "stalled|timeout"),
    "no standby": (
        lambda postgres: postgres.set_to("synchronous_standby_names", "gone"),
        "standby",
    ),
    "read-only": (
        lambda postgres: postgres.set_to("default_transaction_read_only", "on"),
        "read-only",
    ),
}


@pytest.mark.parametrize("ill", ILLS)
def test_it_refuses_within_a_deadline_is_not_ready_and_heals(models, postgres, application, ill):
    url, (sickness, cause) = postgres.new_database(), ILLS[ill]
    with (
        Server(models, database_url=url, database_timeout=2) as server,
        load_on(server, application) as load,
    ):
        more_answers(load)
        with sickness(postgres):
            eventually(lambda: load.failures)
            for path, body in (("/predict", application), ("/predict/batch", [application])):
                refused = server.post(path, json=body, timeout=15)
                assert refused.status_code == 503
                assert re.search(cause, refused.text)
                assert refused.headers["x-request-id"] in server.output
            assert server.get("/health/ready", timeout=5).status_code == 503
            scraped = server.get("/metrics", headers={"Accept": "text/plain"}, timeout=10).text
            assert "loanscore_ready 0" in scraped
            assert 'route="/predict",status="503"' in scraped
        more_answers(load)
        eventually(lambda: server.get("/health/ready").is_success)
    assert set(load.failures) == {503}
    assert_none_lost(load, url)


def use_everything(server, application, tmp_path):
    with load_on(server, application | {ID: "regular"}) as load:
        more_answers(load, 1000)
        once = {"Idempotency-Key": "k"}
        first, again = (server.post("/predict", json=application, headers=once) for _ in range(2))
        assert first.json() == again.json()
        outcome = {"id": application[ID], "defaulted": True}
        assert server.post("/outcomes", json=[outcome]).json()["recorded"] == 1
        assert server.get("/monitoring").is_success
        server.run("backup", tmp_path / "backup")
        assert "Erased 1" in server.run("log", "erase", application[ID]).stdout
    assert not load.failures
    return load


def test_it_works_through_pgbouncer(models, postgres, application, tmp_path):
    url, port = postgres.new_database(), free_port()
    (config := postgres.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
    )
    with background(needs("pgbouncer"), config, user=postgres.user):
        eventually(lambda: listening(port))
        pooled = url.replace(str(postgres.port), str(port))
        with Server(models, database_url=pooled, workers=2) as server:
            assert_none_lost(use_everything(server, application, tmp_path), url)


def test_it_works_beside_another_project_under_the_sites_own_defaults(
    models, postgres, application, tmp_path, monkeypatch
):
    url = postgres.new_database()
    postgres.execute("CREATE SCHEMA lending", url)
    monkeypatch.setenv("PGOPTIONS", "-c search_path=lending")
    postgres.execute("CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num", url)
    with (
        postgres.set_to("default_transaction_isolation", "repeatable read"),
        Server(models, database_url=url, workers=2) as server,
    ):
        assert_none_lost(use_everything(server, application, tmp_path), url)
    assert postgres.execute("SELECT * FROM alembic_version", url) == [("theirs",)]
    assert postgres.execute("SELECT count(*) > 0 FROM lending.entries", url) == [(True,)]


def test_a_replica_that_may_not_migrate_waits_for_the_command(models, postgres, application):
    with Server(models, database_url=postgres.new_database(), migrate="false") as server:
        assert "loanscore log migrate" in server.get("/health/ready").json()["detail"]
        for _ in range(2):
            server.run("log", "migrate")
        assert server.post("/predict", json=application).is_success


def test_a_database_error_names_its_cause(models, postgres):
    refused = loanscore("log", "migrate", code=2, models=models, database_url=postgres.url("typo"))
    assert 'database "typo" does not exist' in refused.stderr


def test_an_erasure_needs_no_shared_memory(models, postgres):
    """A parallel VACUUM takes its memory from /dev/shm, of which a container has 64 MB."""
    url, table = postgres.new_database(), simulate(60_000, seed=3).table
    with Server(models, database_url=url, horizon_days=0) as server:
        csv = {"Content-Type": "text/csv"}
        server.post("/predict/batch", content=table.to_csv(index=False), headers=csv)
        outcomes = table[[ID]].assign(defaulted=0).to_csv(index=False)
        assert server.post("/outcomes", content=outcomes, headers=csv).json()["recorded"]
        with (
            postgres.set_to("min_parallel_index_scan_size", "0"),
            postgres.set_to("log_min_messages", "debug2"),
        ):
            assert "Erased 1" in server.run("log", "erase", table[ID][7]).stdout
    written = (postgres.folder / "log").read_text()
    assert "scanned index" in written
    assert "parallel vacuum worker" not in written
