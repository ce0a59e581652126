"""What happens to the files must not change an answer, or lose one unsaid."""

import json
import shutil
import sqlite3

import pytest

from loanscore.errors import InvalidSetting
from loanscore_app.log.database import Database
from loanscore_app.settings import sqlite_url
from tests.books import records
from tests.long.load import logged_ids
from tests.running import Server, eventually


@pytest.fixture
def running(models):
    with Server(models.rename(models.with_name("a%20b?")), port="tcp://10.0.0.1:80") as server:
        yield server


def alarms(server):
    return " ".join(alarm["detail"] for alarm in server.get("/monitoring").json()["alarms"])


def test_what_was_verified_is_served_whatever_becomes_of_its_files(
    running, trained, fresh, tmp_path
):
    def probabilities():
        return [
            a["probability"]
            for a in running.post("/predict/batch", json=records(fresh[:50])).json()
        ]

    before, folder = probabilities(), running.models / trained.version.name
    running.run("backup", tmp_path / "backup")
    for at, array in enumerate(folder.glob("*.npy")):
        array.write_bytes(bytes(array.stat().st_size * (at % 2)))
    assert probabilities() == before
    eventually(lambda: trained.version.name in alarms(running))
    assert "1 versions" in running.run("restore", tmp_path / "backup").stdout
    eventually(lambda: not alarms(running))
    promotions = json.loads((file := running.models / "registry.json").read_text())
    promotions["promoted"][-1]["cutoff"] = 20
    file.write_text(json.dumps(promotions))
    eventually(lambda: "cutoff" in alarms(running))
    assert running.post("/predict", json=records(fresh[:1])[0]).json()["cutoff"] < 1


def test_no_decision_is_answered_into_a_log_that_has_been_moved(running, application, tmp_path):
    log = running.models / "log/decisions.sqlite"
    assert running.post("/predict", json=application).is_success
    running.run("backup", tmp_path / "backup")
    harms = [
        log.unlink,
        lambda: shutil.rmtree(log.parent),
        lambda: (tmp_path / "backup/log/decisions.sqlite").replace(log),
    ]
    for harm in harms:
        harm()
        replies = [running.post("/predict", json=application) for _ in range(5)]
        assert [reply.status_code for reply in replies] == [503, 200, 200, 200, 200]
        answered = {reply.json()["decision_id"] for reply in replies[1:]}
        assert answered <= set(logged_ids(sqlite_url(log)))
    lines = [json.loads(line) for line in running.output.splitlines()[1:]]
    assert len([line for line in lines if line.get("status") == 503 and line["time"]]) == 3


def test_a_sqlite_that_is_too_old_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidSetting, match=r"3\.35"):
        Database(sqlite_url(tmp_path / "log.sqlite"))
