import gzip
import io
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import loanscore
from loanscore_training.data.simulation import ID
from tests.books import records
from tests.running import InstalledServer, Server, eventually
from tests.running import loanscore as command

CSV, JSON = {"Content-Type": "text/csv"}, {"Content-Type": "application/json"}


def test_every_interface_gives_the_same_probability(server, fresh, tmp_path):
    rows, backwards = records(fresh), fresh[fresh.columns[::-1]]
    expected = loanscore.load(server.models).score(fresh).probability.tolist()
    alone = [server.post("/predict", json=dict(reversed(row.items()))).json() for row in rows[:40]]
    assert [answer["probability"] for answer in alone] == expected[:40]
    assert [
        answer["probability"] for answer in server.post("/predict/batch", json=rows).json()
    ] == expected
    text = server.post(
        "/predict/batch", content=backwards.to_csv(sep=";", decimal=",", index=False), headers=CSV
    ).text
    assert pd.read_csv(io.StringIO(text), dtype=str).probability.map(float).tolist() == expected
    parquet = server.post(
        "/predict/batch",
        content=fresh.to_parquet(),
        headers={"Content-Type": "application/vnd.apache.parquet"},
    )
    assert pd.read_parquet(io.BytesIO(parquet.content)).probability.tolist() == expected
    backwards.to_excel(tmp_path / "in.xlsx", index=False)
    server.run("score", tmp_path / "in.xlsx", "-o", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").probability.tolist() == expected


@pytest.mark.parametrize(
    "value", ['"NaN"', '"inf"', "true", "[1]", "1e999", "NaN", "1" + "0" * 400]
)
def test_a_value_that_is_no_number_gets_a_422_that_names_every_fault(server, application, value):
    del application["home"]
    body = json.dumps(application | {"income": "?!"}).replace('"?!"', value)
    reply = server.post("/predict", content=body, headers=JSON)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert {
        fault["field"] for fault in json.loads(reply.text, parse_constant=pytest.fail)["errors"]
    } == {"income", "home"}


def test_a_misspelt_name_is_never_a_silent_gap(server, application):
    application["incme"] = application.pop("income")
    assert (
        "income: is absent (the nearest name is 'incme')"
        in server.post("/predict", json=application).json()["detail"]
    )


def test_a_whole_number_is_the_same_in_any_type(server, application):
    answers = [
        server.post("/predict", json=application | {"term": t}).json()
        for t in (60, 60.0, "60", "60 months")
    ]
    assert len({answer["probability"] for answer in answers}) == 1


def test_identifiers_come_back_unchanged(server, application, fresh):
    ids = ["007", "NA", "1e5", 7, 2**70, None]
    assert [server.post("/predict", json=application | {ID: id}).json()["id"] for id in ids] == ids
    assert [
        a["id"]
        for a in server.post("/predict/batch", json=[application | {ID: id} for id in ids]).json()
    ] == ids
    reply = server.post(
        "/predict/batch", content=fresh[:3].assign(**{ID: ids[:3]}).to_csv(index=False), headers=CSV
    )
    assert (
        pd.read_csv(io.StringIO(reply.text), dtype=str, keep_default_na=False).id.tolist()
        == ids[:3]
    )


def test_a_bad_row_carries_an_error_in_its_place(server, application, fresh):
    answers = server.post(
        "/predict/batch?reasons=true",
        json=[application, 5, application | {"income": "NaN"}, application],
    ).json()
    assert (
        ["error" in answer for answer in answers]
        == ["reasons" not in answer for answer in answers]
        == [False, True, True, False]
    )
    lines = fresh[:3].to_csv(index=False).splitlines()
    reply = server.post(
        "/predict/batch", content="\n".join([*lines[:2], "A-1,2", *lines[2:]]), headers=CSV
    )
    assert pd.read_csv(io.StringIO(reply.text)).error.notna().tolist() == [
        False,
        True,
        False,
        False,
    ]
    assert reply.headers["Loanscore-Counts"].endswith("error=1")


def test_an_empty_or_gzipped_batch_is_answered(server, fresh, application):
    assert server.post("/predict/batch", json=[]).json() == []
    assert (
        server.post(
            "/predict/batch", content=fresh[:0].to_csv(index=False), headers=CSV
        ).text.count("\n")
        == 1
    )
    packed = gzip.compress(json.dumps([application]).encode())
    assert (
        len(
            server.post(
                "/predict/batch", content=packed, headers=JSON | {"Content-Encoding": "gzip"}
            ).json()
        )
        == 1
    )


def test_the_documented_example_works_and_is_no_borrowers(server, book):
    schema = server.get("/openapi.json").json()["components"]["schemas"]["Application"]
    (example,) = schema["examples"]
    assert server.post("/predict", json=example).json()["warnings"] == []
    assert set(schema["required"]) == set(example)
    assert (
        not (
            book[["income", "loan_amount", "debt_to_income"]]
            == [example[n] for n in ("income", "loan_amount", "debt_to_income")]
        )
        .all(axis=1)
        .any()
    )


def test_explanations_add_up_repeat_and_survive_a_restart(server, models, application):
    with InstalledServer(models) as other:
        for model in server.get("/metrics").json()["models"]:
            first, *again = (
                s.post(f"/explain?model={model}", json=application).json()
                for s in (server, server, other)
            )
            assert (
                round(first["base_score"] + sum(part["points"] for part in first["contributions"]))
                == first["score"]
            )
            assert all(
                (a["reasons"], a["contributions"]) == (first["reasons"], first["contributions"])
                for a in again
            )


@pytest.mark.long
def test_health_is_answered_in_the_middle_of_slow_explanations(server, fresh):
    slow = threading.Thread(
        target=server.post,
        args=["/predict/batch?model=hybrid&reasons=true"],
        kwargs={"json": records(fresh)},
    )
    slow.start()
    answered = 0
    while slow.is_alive():
        answered += server.get("/health/live").status_code == 200
    assert answered > 50


def test_another_model_is_a_trial_and_stays_out_of_the_monitoring(server, application):
    before = server.get("/monitoring").json()["decisions"]
    assert server.post("/predict?model=knn", json=application).json()["trial"]
    assert server.post("/predict/batch?trial=true", json=[application]).json()[0]["trial"]
    assert "trial" not in server.post("/predict", json=application).json()
    assert server.get("/monitoring").json()["decisions"] == before + 1
    assert [
        server.post(f"/predict?{name}=x", json=application).status_code
        for name in ("model", "version")
    ] == [404, 404]


def test_with_no_version_it_starts_says_what_to_run_and_picks_up_the_first(
    tmp_path, models, application
):
    with Server(tmp_path / "models") as server:
        for reply in (server.get("/health/ready"), server.post("/predict", json=application)):
            assert (reply.status_code, "loanscore train" in reply.json()["detail"]) == (503, True)
        for path in sorted(models.iterdir()):
            path.rename(server.models / path.name)
        eventually(lambda: server.get("/health/ready").is_success)


def test_serving_imports_no_training_code():
    script = (
        "import sys, loanscore_app.api.application; "
        "print(*{'loanscore_training', 'loanscore.words', 'sklearn', 'lightgbm'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_a_decline_carries_its_reasons_which_are_logged_as_issued(server, application):
    risky = application | {"bureau_score": 560, "debt_to_income": 55, "card_utilisation": 95}
    answer = server.post("/predict", json=risky).json()
    assert answer["reasons"] == server.post("/explain", json=risky).json()["reasons"] != []
    assert server.get(f"/decisions/{answer['decision_id']}").json()["reasons"] == answer["reasons"]
    assert (
        not {"reasons", "reasons_url"}
        & server.post("/predict?reasons=false", json=risky).json().keys()
    )
    assert (
        "reasons"
        not in server.post(
            "/predict", json=application | {"bureau_score": 820, "debt_to_income": 5}
        ).json()
    )


def test_when_reasons_back_up_a_decline_goes_without_and_says_where_they_are(models, application):
    risky = application | {"bureau_score": 560, "debt_to_income": 55, "card_utilisation": 95}
    key = command("keys", "create", "lending", models=models).stdout.strip()
    with (
        Server(models, key=key, max_waiting_explanations=1) as server,
        ThreadPoolExecutor(12) as pool,
    ):
        answers = list(
            pool.map(lambda _: server.post("/predict?model=hybrid", json=risky).json(), range(60))
        )
        assert {answer["decision"] for answer in answers} == {"decline"}
        bare, full = (next(a for a in answers if name in a) for name in ("reasons_url", "reasons"))
        assert server.get(bare["reasons_url"]).json()["reasons"] == full["reasons"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_caller_who_offers_http2_is_answered_in_http1(server, application, chunked):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMA"}
    expected = server.post("/predict", json=application).json()["probability"]
    for path, sent in (("/predict", application), ("/predict/batch", [application] * 900)):
        body = json.dumps(sent).encode()
        content = iter([body[:9], body[9:]]) if chunked else body
        answers = server.post(path, content=content, headers=JSON | offer).json()
        assert (answers if path == "/predict" else answers[-1])["probability"] == expected
    assert server.get("/health/live", headers=offer).status_code == 200
