"""Every test here runs on SQLite and on PostgreSQL."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from loanscore.values.notation import Notation
from loanscore_app.log import outcomes, tables
from loanscore_app.log.database import Database
from loanscore_app.log.migrating import VERSION_TABLE, upgrade
from loanscore_app.log.retention import erase
from loanscore_app.service.keys import digest
from loanscore_training.data.simulation import ID, simulate
from tests.books import records
from tests.running import ADMIN_KEY, Server, loanscore

CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def logged(copy_registry, new_log):
    with Server(
        copy_registry(), database_url=new_log(), workers=2, log_fields="sex", horizon_days=0
    ) as server:
        yield server


def total(server):
    return server.get("/monitoring").json()["decisions"]


def test_migrations_give_the_tables_that_the_code_uses(new_log):
    with closing(Database(new_log())) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_a_decision_can_be_fetched_explained_and_replayed(logged, application):
    answer = logged.post("/predict", json=application).json()
    path = f"/decisions/{answer['decision_id']}"
    stored = logged.get(path).json()
    assert stored.items() >= (answer | {"caller": f"env-{digest(ADMIN_KEY.encode())[:8]}"}).items()
    assert stored["inputs"].items() <= application.items()
    assert ("sex" in stored["inputs"], "age" in stored["inputs"]) == (True, False)
    issued = logged.post("/explain", json=application).json()
    assert logged.get(f"{path}/explanation").json()["reasons"] == issued["reasons"]
    assert logged.get(f"/decisions/{issued['decision_id']}/explanation").json() == issued
    assert logged.get(f"{path}/replay").json()["agrees"]
    assert (
        logged.get("/decisions", params={"id": application[ID]}).json()[0]["decision_id"]
        == issued["decision_id"]
    )
    assert logged.get(path[:-1] + "1").status_code == 404


def test_a_batchs_rows_replay_under_the_notation_of_their_file(logged):
    frame = simulate(2500, seed=4).table
    frame["income"] = frame.income.map("{:,.0f}".format)
    frame["applied_on"] = pd.to_datetime(frame.applied_on).dt.strftime("%d/%m/%Y")
    answers = pd.read_csv(
        io.StringIO(
            logged.post("/predict/batch", content=frame.to_csv(index=False), headers=CSV).text
        )
    )
    assert answers.decision_id.nunique() == 2500
    assert logged.get(f"/decisions/{answers.decision_id[2222]}").json()["id"] == frame[ID][2222]
    assert "of which 0 differ" in logged.run("log", "replay").stdout


def all_at_once(server, requests):
    """Every request is on the wire before any reply is read."""
    connections = [HTTPConnection("127.0.0.1", server.port) for _ in requests]
    for connection in connections:
        connection.connect()
    for connection, (path, body) in zip(connections, requests, strict=True):
        connection.request("POST", path, json.dumps(body).encode(), server.headers)
    replies = [json.load(connection.getresponse()) for connection in connections]
    for connection in connections:
        connection.close()
    return replies


def test_applications_that_are_decided_together_stay_each_their_own(logged, fresh):
    sent = [row | {ID: f"crowd-{at}"} for at, row in enumerate(records(fresh[:90]))]
    sent[40]["income"] = "plenty"
    paths = ["/predict", "/explain", "/predict?model=knn"] * 30
    before, answers = total(logged), all_at_once(logged, list(zip(paths, sent, strict=True)))
    assert answers.pop(40)["status"] == 422
    del sent[40], paths[40]
    assert total(logged) == before + 59
    for path, application, answer in zip(paths, sent, answers, strict=True):
        (stored,) = logged.get("/decisions", params={"id": application[ID]}).json()
        assert stored.items() >= answer.items()
        assert stored["inputs"].items() <= application.items()
        stamps = {name: answer[name] for name in ("decision_id", "decided_at")}
        assert logged.post(path, json=application).json() | stamps == answer
    second = next(answer for answer in answers if answer["decision_id"].endswith("-1"))
    assert "Erased 1" in logged.run("log", "erase", second["decision_id"]).stdout
    assert [a for a in answers if logged.get(f"/decisions/{a['decision_id']}").is_error] == [second]


def test_a_logged_field_that_nests_to_the_limit_can_be_read_back(logged, application):
    nested = json.loads("[" * 199 + "]" * 199)
    answer = logged.post("/predict", json=application | {"sex": nested}).json()
    assert logged.get(f"/decisions/{answer['decision_id']}").json()["inputs"]["sex"] == nested


def test_a_retry_gets_the_first_answer_and_is_logged_once(logged, application, fresh):
    requests = [
        ("/predict", {"json": application}, {}, 1),
        ("/predict/batch", {"json": records(fresh)}, {}, 300),
        ("/predict/batch", {"content": fresh.to_csv(index=False)}, CSV, 300),
    ]
    for number, (path, body, kind, rows) in enumerate(requests):
        before, headers = total(logged), kind | {"Idempotency-Key": f'"retry-{number}"'}
        with ThreadPoolExecutor(6) as pool:
            replies = [pool.submit(logged.post, path, **body, headers=headers) for _ in range(6)]
        assert len({(reply.result().status_code, reply.result().text) for reply in replies}) == 1
        assert total(logged) == before + rows
    reused = logged.post(
        "/predict", json=application | {"income": 1}, headers={"Idempotency-Key": "retry-0"}
    )
    assert reused.status_code == 422


def test_keyed_requests_that_share_an_entry_each_keep_their_own_answer(logged, application):
    def send(number):
        sent = application | {ID: f"shared-{number}", "income": 30_000 + number}
        return logged.post("/predict", json=sent, headers={"Idempotency-Key": sent[ID]}).json()

    before, numbers = total(logged), [*range(100), *(n for n in range(100, 200) for _ in "ab")]
    with ThreadPoolExecutor(24) as pool:
        first, again = (list(pool.map(send, numbers)) for _ in range(2))
    assert [answer["id"] for answer in first] == [f"shared-{number}" for number in numbers]
    assert (first, total(logged)) == (again, before + 200)
    shared = next(answer for answer in first if not answer["decision_id"].endswith("-0"))
    logged.run("log", "erase", shared["id"])
    assert send(int(shared["id"].split("-")[1]))["decision_id"] != shared["decision_id"]


def test_a_repeated_outcome_counts_once_and_a_corrected_one_replaces_it(logged, application):
    safe = application | {ID: "loan-9", "bureau_score": 800, "debt_to_income": 5}
    answer = logged.post("/predict", json=safe).json()

    def counts():
        (model,) = logged.get("/monitoring").json()["outcomes"]["models"]
        return model["loans"], model["defaults"]

    reply = logged.post(
        "/outcomes",
        json=[
            {"id": "loan-9", "defaulted": True},
            {"id": "nobody", "defaulted": True},
            {"id": "loan-9"},
        ],
    )
    assert (reply.json()["recorded"], [row["row"] for row in reply.json()["rejected"]]) == (
        1,
        [1, 2],
    )
    logged.post("/predict", json=safe)
    logged.post("/outcomes", content="ID;Defaulted\nloan-9;yes\n", headers=CSV)
    assert counts() == (1, 1)
    logged.post(
        "/outcomes",
        json=[
            {"decision_id": answer["decision_id"], "defaulted": False, "observed_at": "2207-01-01"}
        ],
    )
    older = logged.post(
        "/outcomes", json=[{ID: "loan-9", "defaulted": True, "observed_at": "2020-01-01"}]
    )
    assert "observed later" in older.json()["rejected"][0]["error"]
    assert counts() == (1, 0)
    logged.post(
        "/outcomes", json=[{"id": "loan-9", "defaulted": 1, "observed_at": answer["decided_at"]}]
    )
    assert counts() == (1, 1)


def test_erasing_removes_one_applicant_down_to_the_bytes(logged, application, fresh):
    name, mark = "Z-ERASE-4471", "purpose-of-4471"
    single = logged.post("/predict", json=application | {ID: name, "purpose": mark}).json()
    frame = fresh.assign(**{ID: [name, *fresh[ID][1:]], "purpose": [mark, *fresh.purpose[1:]]})
    batch = logged.post("/predict/batch", json=records(frame)).json()
    logged.post("/predict/batch", content=frame.to_csv(index=False), headers=CSV)
    database = Database(logged.settings["database_url"])

    def traces():
        files = database.file.parent.iterdir() if database.file else []
        return [
            text for path in files for text in (name, mark) if text.encode() in path.read_bytes()
        ]

    assert bool(traces()) == bool(database.file)
    assert "Erased 3" in logged.run("log", "erase", name).stdout
    assert not traces()
    assert [
        logged.get(f"/decisions/{a['decision_id']}").status_code for a in (single, *batch[:2])
    ] == [404, 404, 200]
    assert logged.get("/decisions", params={"id": name}).json() == []
    assert logged.post("/predict", json=application).is_success


def test_erasing_takes_a_bad_rows_id_a_spent_key_and_the_planners_samples(logged, application):
    def send(second):
        body = [application | {ID: "twice"}, application | {ID: "twice"} | second]
        return logged.post("/predict/batch", json=body, headers={"Idempotency-Key": "spent"})

    assert send({}).is_success
    assert send({"income": 1}).status_code == 422
    assert "Erased 2" in logged.run("log", "erase", "twice").stdout
    assert "error" in send({ID: "\u00fcber-bad", "income": "plenty"}).json()[1]
    with closing(Database(logged.settings["database_url"])) as database:

        def sampled():
            with database.writing() as connection:
                quoting = (
                    "SELECT count(*) FROM pg_stats WHERE strpos(pg_stats::text, 'ber-bad') > 0"
                )
                return connection.exec_driver_sql(quoting).scalar()

        if not database.file:
            with database.writing() as connection:
                connection.exec_driver_sql("ANALYZE")
            assert sampled()
        assert "Erased 0" in logged.run("log", "erase", "\u00fcber-bad").stdout
        assert database.file or not sampled()
    assert "holds no decision" in logged.run("log", "erase", "\u00fcber-bad", code=2).stderr


def test_an_outcome_does_not_outlive_an_erasure_during_its_report(logged, application, monkeypatch):
    names = ["stays", "goes"]
    answers = logged.post("/predict/batch", json=[application | {ID: n} for n in names]).json()
    match = outcomes.match_reports

    def match_then_erase(database, reader, reports):
        matched = list(match(database, reader, reports))
        erase(database, "goes")
        return iter(matched)

    monkeypatch.setattr(outcomes, "match_reports", match_then_erase)
    with closing(Database(logged.settings["database_url"])) as database:
        reports = [{"id": name, "defaulted": True} for name in names]
        reply = outcomes.store_outcomes(database, reports, Notation())
        with database.reading() as connection:
            kept = set(connection.scalars(tables.loans.select()))
    assert [row["row"] for row in reply["rejected"]] == [1]
    assert [answer["decision_id"] in kept for answer in answers] == [True, False]


def test_export_and_purge(logged, application, tmp_path):
    answer = logged.post("/predict", json=application).json()
    assert "Purged 0" in logged.run("log", "purge", "--older-than", 1).stdout
    logged.run("log", "export", "-o", tmp_path / "log.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert rows[-1].items() >= answer.items()
    assert rows[-1]["inputs"]["income"] == application["income"]
    purge = ("log", "purge", "--older-than", 0)
    assert f"{len(rows):,} of these decisions are within" in logged.run(*purge, code=2).stderr
    assert "Purged 0" in logged.run("log", "purge", "--older-than", 762).stdout
    barely_within = loanscore(*purge, code=2, **logged.settings, retention_days=30)
    assert "Nothing was purged" in barely_within.stderr
    assert f"Purged {len(rows):,}" in logged.run(*purge, "--yes").stdout
    assert "Purged 0" in logged.run(*purge).stdout
    with (
        closing(Database(logged.settings["database_url"])) as database,
        database.reading() as connection,
    ):
        for table in (
            tables.entries,
            tables.applicants,
            tables.requests,
            tables.loans,
            tables.loan_records,
            tables.loan_totals,
        ):
            assert not connection.execute(table.select()).all()


def test_an_id_is_found_by_one_rule_however_it_was_sent(logged, application, fresh):
    del application[ID]
    sent = [
        {"Application ID": 88001.0},
        {"id": None, "applicationId": "88001 "},
        {"loan_no": "88001.0"},
    ]
    assert [logged.post("/predict", json=application | ids).json()["id"] for ids in sent] == [
        88001.0,
        "88001 ",
        "88001.0",
    ]
    table = fresh[:2].assign(**{ID: [88001.0, 20240000001.0]}).to_parquet()
    logged.post("/predict/batch", content=table, headers={"Content-Type": "application/parquet"})
    assert len(logged.get("/decisions", params={"id": "88001"}).json()) == 4
    assert (
        logged.post("/outcomes", content="Loan No,defaulted\n88001.0,1.00\n", headers=CSV).json()[
            "recorded"
        ]
        == 1
    )
    assert "Erased 4" in logged.run("log", "erase", "88001").stdout
    assert "Erased 1" in logged.run("log", "erase", "20240000001").stdout


def test_a_migration_points_misnumbered_keys_at_their_own_decisions(new_log):
    stem = "1" * 27
    stored = {"within": f"{stem}000-999", "past": f"{stem}000-1499", "alone": stem}
    url = new_log()
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        upgrade(connection, "5")
        insert = sa.text("INSERT INTO requests VALUES (:key, '', :stem, true, 0)")
        connection.execute(insert, [{"key": key, "stem": stem} for key, stem in stored.items()])
    engine.dispose()
    with closing(Database(url)) as database, database.reading() as connection:
        mended = {row.key: row.stem for row in connection.execute(tables.requests.select())}
    assert mended == stored | {"past": f"{stem}001-499"}
