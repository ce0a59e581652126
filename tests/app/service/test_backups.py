import shutil
import sqlite3
from contextlib import closing

from loanscore_app.log.database import Database
from loanscore_app.log.tables import entries
from loanscore_training.data.simulation import ID
from tests.books import ROOT, records
from tests.running import Server, eventually, loanscore


def test_a_restore_brings_back_what_is_lost_and_undoes_no_erasure(models, new_log, fresh, tmp_path):
    backup, rows, once = tmp_path / "backup", records(fresh[:3]), {"Idempotency-Key": "k"}
    with Server(models, database_url=new_log(), horizon_days=0) as server:
        key = server.run("keys", "create", "lender", "--scope", "admin").stdout.strip()
        once["Authorization"] = f"Bearer {key}"
        answers = server.post("/predict/batch", json=rows, headers=once).json()
        single = server.post("/predict", json=rows[0] | {ID: "single"}).json()
        server.post("/outcomes", json=[{"id": row[ID], "defaulted": True} for row in rows])
        figures = server.get("/monitoring").json()
        for _ in range(2):
            assert "Backed up 4 decisions" in server.run("backup", backup).stdout

        server.run("log", "erase", rows[1][ID])
        with closing(Database(server.settings["database_url"])) as log, log.writing() as writing:
            entry = single["decision_id"].rpartition("-")[0]
            writing.execute(entries.update().where(entries.c.id == entry).values(payload=b"?"))
        exported = server.run("log", "export", "-o", tmp_path / "log.csv", code=1)
        assert ("Wrote 2" in exported.stdout, entry in exported.stderr) == (True, True)
        assert "Restored 1 decisions" in server.run("restore", backup).stdout
        assert server.get(f"/decisions/{single['decision_id']}").is_success
        assert server.get("/decisions", params={"id": rows[1][ID]}).json() == []

        with closing(Database(server.settings["database_url"])) as log, log.writing() as writing:
            writing.execute(entries.update().where(entries.c.id == entry).values(payload=b"?"))
        purged = server.run("log", "purge", "--older-than", 0, "--yes")
        assert ("Purged 2" in purged.stdout, entry in purged.stderr) == (True, True)

    elsewhere = {"models": tmp_path / "new", "database_url": new_log()}
    # This backup was made before the erasure and the purge, and the new log knows of neither.
    assert "Restored 4 decisions, 1 versions" in loanscore("restore", backup, **elsewhere).stdout
    with Server(**elsewhere, key=key, horizon_days=0) as server:
        assert server.post("/predict/batch", json=rows, headers=once).json() == answers
        assert server.get("/monitoring").json() | {"traffic": 0} == figures | {"traffic": 0}


def test_a_backup_goes_into_no_folder_that_holds_something_else(models, tmp_path):
    (tmp_path / "notes.txt").touch()
    assert "other than a backup" in loanscore("backup", tmp_path, code=2, models=models).stderr
    assert "no finished backup" in loanscore("restore", tmp_path, code=2, models=models).stderr


def test_a_loss_is_never_backed_up_over_the_copy_that_could_mend_it(models, application, tmp_path):
    backup = tmp_path / "backup"
    with Server(models) as server:
        server.post("/predict", json=application)
        server.run("keys", "create", "lender")
        server.run("backup", backup)
        (models / "keys.json").write_text("{")
        assert "keys.json is damaged" in server.run("backup", backup, code=1).stderr
        shutil.rmtree(models / "log")
        assert "this log lacks" in server.run("backup", backup, code=1).stderr
        assert "Restored 1 decisions, 0 versions, keys.json" in server.run("restore", backup).stdout
        eventually(lambda: server.get("/monitoring").is_success)
        server.run("log", "purge", "--older-than", 0, "--yes")
        assert "Backed up 1" in server.run("backup", backup).stdout
        past_retention = loanscore("backup", backup, **server.settings, retention_days=0)
        assert "Backed up 0" in past_retention.stdout


def test_a_backup_does_not_migrate_the_log_that_it_copies(tmp_path):
    models = shutil.copytree(ROOT / "tests/formats/1", tmp_path / "models")
    assert "Backed up 0" not in loanscore("backup", tmp_path / "backup", models=models).stdout
    with closing(sqlite3.connect(models / "log/decisions.sqlite")) as log:
        assert log.execute("SELECT * FROM alembic_version").fetchall() == [("1",)]
