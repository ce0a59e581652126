import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
import sqlalchemy as sa

from loanscore_app.log.database import Database
from loanscore_app.log.tables import entries
from loanscore_training.data.simulation import simulate
from tests.long.load import assert_none_lost, load_on, logged_ids, more_answers
from tests.running import InstalledServer, eventually, loanscore

pytestmark = pytest.mark.long
CSV = {"Content-Type": "text/csv"}


def entry_count(database):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(entries))


@pytest.fixture(scope="module")
def large():
    return simulate(100_000, seed=2).table.to_csv(index=False)


def test_twenty_kills_under_load_lose_no_answered_decision(models, new_log, application):
    url, pause = new_log(), random.Random(0)
    with InstalledServer(models, database_url=url, workers=2) as server:
        with load_on(server, application) as load:
            for _ in range(20):
                more_answers(load)
                time.sleep(pause.random() / 4)
                server.kill()
                server.start()
        assert_none_lost(load, url)
        assert server.get("/monitoring").json()["decisions"] == len(logged_ids(url))


def test_a_postgresql_crash_gives_503_loses_nothing_and_heals(models, postgres, application):
    url = postgres.new_database()
    with (
        InstalledServer(models, database_url=url, workers=2) as server,
        load_on(server, application) as load,
    ):
        more_answers(load)
        postgres.crash()
        eventually(lambda: load.failures[503] > 10)
        assert server.get("/health/ready").status_code == 503
        postgres.start()
        more_answers(load)
        eventually(lambda: server.get("/health/ready").is_success)
    assert set(load.failures) == {503}
    assert_none_lost(load, url)


def test_a_full_disk_gives_503_loses_nothing_and_heals(models, application, tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", tmp_path], check=False
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        with (
            InstalledServer(models, state=tmp_path, workers=2) as server,
            load_on(server, application) as load,
        ):
            more_answers(load)
            with suppress(OSError), (tmp_path / "filler").open("wb", buffering=0) as filler:
                for _ in range(10_000):
                    filler.write(bytes(4096))
            eventually(lambda: load.failures[503] > 10)
            (tmp_path / "filler").unlink()
            more_answers(load)
        assert set(load.failures) == {503}
        assert_none_lost(load, f"sqlite:///{tmp_path}/decisions.sqlite")
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_batch_killed_midway_and_retried_under_its_key_is_logged_once(models, new_log, large):
    url, headers = new_log(), CSV | {"Idempotency-Key": "month-end"}
    with (
        InstalledServer(models, database_url=url) as server,
        closing(Database(url)) as database,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(server.post, "/predict/batch", content=large, headers=headers)
        while entry_count(database) < 3:
            assert not first.done()
        server.kill()
        assert isinstance(first.exception(), httpx.TransportError)
        assert 0 < entry_count(database) < 100
        assert logged_ids(url) == []
        answered = server.start().post("/predict/batch", content=large, headers=headers).text
        assert server.post("/predict/batch", content=large, headers=headers).text == answered
        assert sorted(logged_ids(url)) == sorted(
            line.split('"')[1] for line in answered.splitlines()[1:]
        )
        assert server.get("/monitoring").json()["decisions"] == 100_000


def test_sigterm_finishes_what_was_accepted(models, new_log, large):
    url = new_log()
    with (
        InstalledServer(models, database_url=url) as server,
        closing(Database(url)) as database,
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(server.post, "/predict/batch", content=large, headers=CSV)
        while not entry_count(database):
            assert not reply.done()
        server.process.send_signal(signal.SIGTERM)
        assert reply.result().text.count("\n") == 100_001
        server.process.wait(30)
    assert len(logged_ids(url)) == 100_000


def test_a_backup_under_load_restores_all_that_was_answered_before_it(
    models, new_log, application, tmp_path
):
    with (
        InstalledServer(models, database_url=new_log(), workers=2) as server,
        load_on(server, application) as load,
    ):
        more_answers(load, 3000)
        before = {answer["decision_id"] for answer in list(load.answers)}
        server.run("backup", tmp_path / "backup")
    assert not load.failures
    elsewhere = {"models": tmp_path / "new", "database_url": new_log()}
    loanscore("restore", tmp_path / "backup", **elsewhere)
    assert before <= set(logged_ids(elsewhere["database_url"]))
    assert "of which 0 differ" in loanscore("log", "replay", **elsewhere).stdout
