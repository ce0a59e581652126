import gzip
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from loanscore_app.api.bodies import XLSX
from loanscore_training.data.simulation import ID
from tests.books import records

CSV, JSON = {"Content-Type": "text/csv"}, {"Content-Type": "application/json"}


def test_a_table_gets_lines_carried_columns_and_reasons_for_letters(server, fresh):
    frame = fresh[:30].assign(branch="007", score="theirs")
    body = frame.to_csv(index=False).replace("\n", "\n\n", 1)
    path = "/predict/batch?reasons=true&carry=Branch&carry=score"
    first, retry = (
        server.post(path, content=body, headers=CSV | {"Idempotency-Key": "carried"})
        for _ in range(2)
    )
    assert (first.text, first.headers["Loanscore-Counts"].split()[-1]) == (retry.text, "skipped=1")
    table = pd.read_csv(io.StringIO(first.text), dtype={"branch": str})
    assert table.line.tolist() == list(range(3, 33))
    assert (set(table.branch), set(table.carried_score), table.score.dtype) == (
        {"007"},
        {"theirs"},
        int,
    )
    for row in table.itertuples():
        for place, reason in enumerate(json.loads(row.reasons), 1):
            assert [getattr(row, f"reason_{place}_{part}") for part in ("code", "text")] == [
                reason["code"],
                reason["text"],
            ]
    assert "007" not in server.get(f"/decisions/{table.decision_id[0]}").json()["inputs"].values()
    assert server.post(path, json=records(frame)).json()[0]["Branch"] == "007"


def test_a_column_in_other_units_is_named_in_a_header(server, fresh):
    assert "Loanscore-Warnings" not in server.post("/predict/batch", json=records(fresh)).headers
    reply = server.post("/predict/batch", json=records(fresh.assign(income=fresh.income / 12)))
    assert [shift["column"] for shift in json.loads(reply.headers["Loanscore-Warnings"])] == [
        "income"
    ]


@pytest.mark.parametrize(
    "path",
    [
        "/predict?trail=true",
        "/predict/batch?trial=true&trial=false",
        "/predict/batch?carry=nothing",
    ],
)
def test_a_mistaken_query_decides_nothing(server, application, path):
    before = server.get("/monitoring").json()["decisions"]
    assert (
        server.post(path, json=[application] if "batch" in path else application).status_code == 422
    )
    assert server.get("/monitoring").json()["decisions"] == before


def test_a_repeated_key_is_that_applications_error(server, application):
    twice = json.dumps(application)[:-1] + ', "income": 9000}'
    assert (
        server.post("/predict", content=twice, headers=JSON).json()["errors"][0]["field"]
        == "income"
    )
    answers = server.post(
        "/predict/batch", content=f"[{twice},{json.dumps(application)}]", headers=JSON
    ).json()
    assert [(answer["id"], "error" in answer) for answer in answers] == [
        (application[ID], True),
        (application[ID], False),
    ]


def test_a_stated_charset_is_used(server, fresh):
    body = fresh[:2].assign(**{ID: "\u0141\u00f3d\u017a"}).to_csv(index=False).encode("cp1250")
    reply = server.post(
        "/predict/batch", content=body, headers={"Content-Type": "text/csv; charset=windows-1250"}
    )
    assert reply.text.count("\u0141\u00f3d\u017a") == 2


def test_any_sound_parquet_or_gzip_is_read(server, fresh):
    table = pa.Table.from_pandas(fresh.assign(photo=b"\xff\xd8"))
    texts = {ID: "DELTA_BYTE_ARRAY", "home": "DELTA_LENGTH_BYTE_ARRAY"}
    parquet.write_table(
        table, file := io.BytesIO(), use_dictionary=["photo", "purpose"], column_encoding=texts
    )
    reply = server.post(
        "/predict/batch", content=file.getvalue(), headers={"Content-Type": "application/parquet"}
    )
    text = fresh.to_csv(index=False).encode()
    members = gzip.compress(text[:999]) + gzip.compress(text[999:])
    zipped = server.post(
        "/predict/batch", content=members, headers=CSV | {"Content-Encoding": "gzip"}
    )
    assert reply.headers["Loanscore-Counts"] == zipped.headers["Loanscore-Counts"]
    assert pd.read_parquet(io.BytesIO(reply.content)).id.tolist() == fresh[ID].tolist()


def test_no_reply_names_a_command_line_flag(server, fresh):
    frame = fresh[:5].assign(applied_on="01/02/2024")
    replies = [
        server.post("/predict", json=records(frame)[0]),
        server.post("/predict/batch", content=frame.to_csv(index=False) + "1,2\n", headers=CSV),
        server.post("/predict/batch", content=frame.to_csv(index=False, header=False), headers=CSV),
        server.post("/predict/batch?encoding=nonsense", content="a,b\n", headers=CSV),
    ]
    assert not [reply.text for reply in replies if "--" in reply.text]
    assert all(f"?{name}=" in replies[1].text for name in ("dates", "ragged"))


def workbook_of(table, change=lambda sheet: None):
    table.to_excel(file := io.BytesIO(), index=False, engine="openpyxl")
    book = openpyxl.load_workbook(file)
    change(book.active)
    book.save(file := io.BytesIO())
    return {"content": file.getvalue(), "headers": {"Content-Type": XLSX}}


def test_a_workbook_is_answered_with_one(server, fresh):
    table = fresh[:3].assign(**{ID: ["007", "{=A1}", "x"]})
    reply = server.post("/predict/batch?trial=true", **workbook_of(table))
    scores = pd.read_excel(io.BytesIO(reply.content), dtype={"id": str}, engine="openpyxl")
    expected = server.post("/predict/batch?trial=true", json=records(table)).json()
    assert scores.id.tolist() == table[ID].tolist()
    assert scores.probability.tolist() == pytest.approx([a["probability"] for a in expected])


def test_a_small_workbook_that_would_fill_the_memory_is_refused(server, fresh):
    sent = workbook_of(fresh[:3], lambda sheet: sheet.cell(200_000, 300, "far"))
    assert server.post("/predict/batch", **sent).status_code == 413


def test_outcomes_on_trial_are_read_and_not_stored(server):
    sent = [{"id": "a", "defaulted": True}, {"id": "b", "defaulted": "perhaps"}]
    reply = server.post("/outcomes?trial=true", json=sent).json()
    assert (reply["recorded"], [row["row"] for row in reply["rejected"]]) == (0, [1])


def test_json_gets_the_same_answers_and_entries_by_column_as_one_by_one(server, fresh):
    """One object that spells a key its own way has the whole block parsed one by one."""
    sent = records(fresh[:40])
    for row, identifier in enumerate([90210, 90210.5, ' "A\\1" ', None, "a\nb"]):
        sent[row][ID] = identifier
    for row, income in enumerate([52000, 52000.0, "52,000.50", None, "lots", [1]], start=3):
        sent[row]["income"] = income
    del sent[20]["home"]
    sent[21] = "nobody"

    def answers_and_entries(batch, key):
        reply, retry = (
            server.post("/predict/batch?reasons=true&trial=true", json=batch, headers=key)
            for _ in range(2)
        )
        assert reply.content == retry.content
        answers = reply.json()[: len(sent)]
        paths = [f"/decisions/{one['decision_id']}" for one in answers[:8] if "error" not in one]
        found = [*answers, *(server.get(path).json() for path in paths)]
        own = {"decision_id": "", "decided_at": "", "request_id": ""}
        return json.dumps([record | own for record in found])

    by_column = answers_and_entries(sent, {"Idempotency-Key": "by column"})
    assert by_column == answers_and_entries([*sent, {"INCOME": 1}], {"Idempotency-Key": "by row"})
    assert by_column.count('"error"') == 5
