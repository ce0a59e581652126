"""What the log cannot store is its sender's mistake, by whichever route or field it comes."""

import io
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from loanscore_app.api.bodies import JSON, PARQUET, XLSX
from loanscore_training.data.simulation import ID
from tests.app.api.test_inference_protocol import INFER, outputs
from tests.running import Server

HALF_A_PAIR = "cut\ud83d"
FIELDS = [ID, "home", "income", "applied_on", "note"]


@pytest.fixture(scope="module")
def noting(copy_registry, new_log):
    """A service that also logs the field `note`, which no parser looks at."""
    with Server(copy_registry(), database_url=new_log(), log_fields="note") as server:
        yield server


@pytest.fixture
def sound(application):
    return application | {"note": "whole \U0001f600"}


def as_pd_json(*applications):
    inputs = [
        {
            "name": name,
            "shape": [len(applications)],
            "datatype": "BYTES",
            "parameters": {"content_type": "pd_json"},
            "data": [json.dumps(application[name]) for application in applications],
        }
        for name in applications[0]
    ]
    return {"inputs": inputs}


def assert_no_fault_of_the_service(server, reply):
    """It was refused, or else what was logged can be read back."""
    assert reply.status_code < 500, reply.text
    if reply.is_success:
        assert server.get("/decisions?limit=1000").status_code == 200


@pytest.mark.parametrize("field", FIELDS)
def test_half_a_pair_in_pd_json_fails_its_own_row_alone(noting, sound, field):
    cut = sound | {field: HALF_A_PAIR}
    alone = noting.post(INFER, json=as_pd_json(cut))
    assert alone.status_code == 400
    assert field in alone.json()["error"]

    found = outputs(noting.post(INFER, json=as_pd_json(sound, cut)))
    assert [bool(decision) for decision in found["decision"]] == [True, False]
    assert field in found["error"][1]
    logged = noting.get(f"/decisions/{found['decision_id'][0]}").json()
    assert logged["inputs"]["note"] == sound["note"]


@pytest.mark.parametrize(
    "note",
    [{HALF_A_PAIR: 1}, [[HALF_A_PAIR]], json.loads("[" * 400 + "]" * 400)],
    ids=["key", "nested", "deep"],
)
def test_pd_json_is_held_to_the_rules_of_a_json_body(noting, sound, note):
    assert noting.post(INFER, json=as_pd_json(sound | {"note": note})).status_code == 400


@pytest.mark.parametrize("text", [HALF_A_PAIR, "cut\0"], ids=["half", "nul"])
@pytest.mark.parametrize("charset", ["utf-8", "utf-7"])
def test_no_json_body_makes_the_service_fail(noting, sound, text, charset):
    decision_id = noting.post("/predict", json=sound).json()["decision_id"]
    sent = [
        (INFER, as_pd_json(sound) | {"id": text}),
        (f"/decisions/{decision_id}/review", {"decision": "approve", "why": text}),
        ("/loans", [{name: text, "as_of": 1, "status": "open"} for name in ("id", "decision_id")]),
        ("/loans", [{"id": "A-1", "as_of": text, "status": text}]),
        ("/outcomes", [{"id": text, "defaulted": True}, {"decision_id": text, "defaulted": True}]),
    ]
    for field in FIELDS:
        spoilt = sound | {field: text}
        sent += [("/predict", spoilt), ("/explain", spoilt), ("/predict/batch", [sound, spoilt])]
    for route, value in sent:
        body = json.dumps(value, ensure_ascii=charset == "utf-8").encode(charset)
        headers = {"Content-Type": f"{JSON}; charset={charset}"}
        assert_no_fault_of_the_service(noting, noting.post(route, content=body, headers=headers))


def as_csv(rows, encoding):
    lines = [rows[0], *(row.values() for row in rows)]
    text = "".join(",".join(map(str, line)) + "\n" for line in lines)
    return text.replace("MARK", HALF_A_PAIR).encode(encoding, "surrogatepass")


def as_parquet(rows):
    """Some writers check nothing, and put any bytes in a column of text."""
    file = io.BytesIO()
    options = {"compression": "none", "write_statistics": False, "store_schema": False}
    parquet.write_table(pa.Table.from_pandas(pd.DataFrame(rows).astype(str)), file, **options)
    return file.getvalue().replace(b"MARK", b"a\xed\xa0\xbd")


def as_workbook(rows):
    whole, spoilt = io.BytesIO(), io.BytesIO()
    pd.DataFrame(rows).to_excel(whole, index=False)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(spoilt, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"MARK", b"cut_xD83D_"))
    return spoilt.getvalue()


TABLES = {
    "text/csv": lambda rows: as_csv(rows, "utf-8"),
    "text/csv; charset=utf-7": lambda rows: as_csv(rows, "utf-7"),
    "text/csv; charset=utf-16": lambda rows: as_csv(rows, "utf-16"),
    PARQUET: as_parquet,
    XLSX: as_workbook,
}


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[pytest.mark.long] if kind == XLSX else []) for kind in TABLES],
)
def test_no_table_makes_the_service_fail(noting, sound, kind):
    outcome = {"id": "A-1", "defaulted": "yes"}
    sent = [("/predict/batch?carry=note", [sound, sound | {f: "MARK"}]) for f in FIELDS]
    sent += [("/predict/batch", [sound | {"MARK": 1}])]
    sent += [("/outcomes", [outcome, outcome | {field: "MARK"}]) for field in outcome]
    for route, rows in sent:
        reply = noting.post(route, content=TABLES[kind](rows), headers={"Content-Type": kind})
        assert_no_fault_of_the_service(noting, reply)


@pytest.mark.parametrize("text", ["cut%ED%A0%BD", "cut%00"])
def test_no_address_makes_the_service_fail(noting, sound, text):
    for path in ("/decisions/{}", "/decisions?id={}", "/monitoring/distribution?input={}"):
        assert_no_fault_of_the_service(noting, noting.get(path.format(text)))
    for path in ("/predict?version={}", "/predict?model={}", "/v2/models/{}/infer"):
        assert_no_fault_of_the_service(noting, noting.post(path.format(text), json=sound))
