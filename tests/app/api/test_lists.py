"""Lists and derived inputs, through a real server and its log."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import loanscore
from loanscore import errors
from loanscore_app.api.bodies import CSV, JSON_LINES, PARQUET
from loanscore_app.log.ids import entry_of
from loanscore_training.data.simulation import DATE, ID
from tests.app.api.lender_with_lists import DERIVED, applicants, train_with_lists
from tests.running import ADMIN_KEY, Server, eventually

FRAME, LOANS, SENT, DEFAULTED = applicants(400, seed=1)
RECORD = {"amount": 500, "opened": "2015-01-05", "due": "2015-02-04", "repaid": "2015-02-01"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It allows 50,000 records in a batch."""
    models = train_with_lists(tmp_path_factory.mktemp("lists") / "models")
    with Server(models, horizon_days=0, max_batch_cells=1_000_000) as running:
        yield running


@pytest.fixture(scope="module")
def answers(server):
    """The live decisions of all the applications."""
    return server.post("/predict/batch", json=SENT).json()


@pytest.fixture
def client(server):
    with loanscore.Client(server.url, key=ADMIN_KEY, trust_env=False) as connected:
        yield connected


def with_texts(sent):
    return [one | {"earlier": json.dumps(one["earlier"])} for one in sent]


def as_parquet(table, **options):
    parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def post_table(server, body, kind):
    return server.post("/predict/batch?trial=true", content=body, headers={"Content-Type": kind})


def by_predict(server, sent):
    return [server.post("/predict?trial=true", json=one).json() for one in sent]


def by_explain(server, sent):
    return [server.post("/explain?trial=true", json=one).json() for one in sent]


def by_json_lines(server, sent):
    reply = post_table(server, "\n".join(map(json.dumps, sent)), JSON_LINES)
    return list(map(json.loads, reply.text.splitlines()))


def by_csv(server, sent):
    reply = post_table(server, pd.DataFrame(with_texts(sent)).to_csv(index=False), CSV)
    return csv.read_csv(io.BytesIO(reply.content)).to_pylist()


def by_parquet(server, sent, **options):
    body = as_parquet(pa.Table.from_pylist(sent), row_group_size=7, **options)
    return pd.read_parquet(io.BytesIO(post_table(server, body, PARQUET).content)).to_dict("records")


def by_tensors(server, sent):
    rows = with_texts(sent)
    inputs = [
        column | {"shape": [len(rows)], "data": [row[column["name"]] for row in rows]}
        for column in server.get("/v2/models/loanscore").json()["inputs"]
    ]
    reply = server.post("/v2/models/loanscore/infer?trial=true", json={"inputs": inputs}).json()
    outputs = {output["name"]: output["data"] for output in reply["outputs"]}
    return pd.DataFrame(outputs).to_dict("records")


BATCHES = [by_json_lines, by_csv, by_parquet, by_tensors]


@pytest.mark.parametrize("send", [by_predict, by_explain, *BATCHES])
def test_every_way_in_gives_one_probability_and_logs_arrays(server, answers, send):
    replies = send(server, SENT[:20])
    assert [one["probability"] for one in replies] == [one["probability"] for one in answers[:20]]
    for reply, sent in zip(replies, SENT, strict=False):
        inputs = server.get(f"/decisions/{reply['decision_id']}").json()["inputs"]
        assert inputs["earlier"] == sent["earlier"]


def test_derived_values_are_those_of_the_records_that_were_known(server):
    for sent, answer in zip(SENT, by_explain(server, SENT[:20]), strict=False):
        values = {one["feature"]: one["value"] for one in answer["contributions"]}
        late = [one for one in sent["earlier"] if one["due"] < one["repaid"] < sent[DATE]]
        assert values["late_loans"] == len(late)


def test_the_service_describes_lists_and_derived_inputs_and_accepts_its_examples(server):
    described = server.get("/schema").json()["application"]
    properties = described["properties"]
    assert set(described["required"]) == set(SENT[0]) - {ID}
    assert {name: properties[name]["x-formula"] for name in DERIVED} == DERIVED
    assert all(properties[name]["readOnly"] for name in DERIVED)
    assert set(properties["earlier"]["items"]["required"]) == set(RECORD)
    assert server.post("/predict?trial=true", json=described["examples"][0]).is_success

    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Application"] == described
    reply = post_table(server, schemas["ApplicationTable"]["examples"][0], CSV)
    assert reply.headers["Loanscore-Counts"].endswith("error=0")
    column = server.get("/v2/models/loanscore").json()["inputs"][-1]
    assert (column["name"], column["datatype"]) == ("earlier", "BYTES")
    assert "JSON text" in column["parameters"]["description"]


def test_a_bad_record_is_named_by_its_list_place_and_field(server):
    bad = SENT[0] | {"earlier": [RECORD, RECORD | {"due": "soon"}]}
    reply = server.post("/predict", json=bad)
    (fault,) = reply.json()["errors"]
    assert reply.status_code == 422
    assert (fault["field"], fault["pointer"]) == ("earlier[1].due", "#/earlier/1/due")
    for send in BATCHES:
        failed, sound = send(server, [bad, SENT[1]])
        assert failed["error"].startswith("earlier[1].due: 'soon' is not a date")
        assert sound["decision"]


def test_a_line_that_is_not_json_spoils_no_other(server):
    body = f"{json.dumps(SENT[0])[:-9]}\n\n{json.dumps(SENT[1])}\n"
    failed, sound = map(json.loads, post_table(server, body, JSON_LINES).text.splitlines())
    assert "is not JSON" in failed["error"]
    assert sound["id"] == SENT[1][ID]


def test_an_unknown_list_is_not_taken_for_an_empty_one(server, answers):
    approved = SENT[[answer["decision"] for answer in answers].index("approve")]
    for send in (by_predict, by_parquet):
        unknown, empty, _ = send(
            server, [approved | {"earlier": one} for one in (None, [], [RECORD])]
        )
        assert unknown["decision"] == "refer" != empty["decision"]


def test_the_longest_list_is_decided_and_its_retry_answered(server):
    body = gzip.compress(
        json.dumps(SENT[0] | {"earlier": [RECORD | {"amount": 9e6}] * 100_000}).encode(), 1
    )
    headers = {"Content-Encoding": "gzip", "Idempotency-Key": "long"}
    answer = server.post("/explain?trial=true", content=body, headers=headers).json()
    values = {one["feature"]: one["value"] for one in answer["contributions"]}
    assert values["larger_loans"] == 100_000
    assert server.post("/explain?trial=true", content=body, headers=headers).json() == answer
    server.run("log", "erase", answer["decision_id"])


def test_lists_past_a_limit_are_refused(server):
    too_long = server.post("/predict", json=SENT[0] | {"earlier": [{}] * 100_001})
    assert too_long.status_code == 422
    assert "earlier: has more than 100,000 records" in too_long.json()["detail"]
    assert server.post("/predict", json=SENT[0] | {"earlier": [{}] * 900_000}).status_code == 413

    many = [SENT[0] | {"earlier": [{"amount": 1}] * 1000}] * 51
    for reply in (
        server.post("/predict/batch", json=many),
        post_table(server, pd.DataFrame(with_texts(many)).to_csv(index=False), CSV),
        post_table(server, as_parquet(pa.Table.from_pylist(many)), PARQUET),
    ):
        assert reply.status_code == 413
        assert "more than 50,000 records" in reply.json()["detail"]


def test_nested_text_in_parquet_is_sized_up_before_it_is_unpacked(server):
    texts = pa.DictionaryArray.from_arrays(np.zeros(40_000, np.int32), ["x" * 500_000])
    lists = pa.ListArray.from_arrays([0, len(texts)], pa.StructArray.from_arrays([texts], ["kind"]))
    body = as_parquet(pa.table({"earlier": lists}), compression="zstd", store_schema=False)
    assert post_table(server, body, PARQUET).status_code == 413


def test_parquet_may_have_delta_text_and_records_with_nested_fields(server, answers):
    nested = {"tags": ["a", "b"], "branch": {"town": "Hull"}}
    sent = [one | {"earlier": [own | nested for own in one["earlier"]]} for one in SENT[:20]]
    encoding = {"earlier.list.element.due": "DELTA_BYTE_ARRAY"}
    replies = by_parquet(server, sent, use_dictionary=False, column_encoding=encoding)
    assert [one["probability"] for one in replies] == [one["probability"] for one in answers[:20]]


@pytest.mark.parametrize("send", [by_json_lines, by_csv])
def test_long_lists_are_spread_over_entries_and_each_is_found_again(server, send):
    lengths = [9000, 9000, 9000, 0, 1]
    replies = send(server, [SENT[0] | {"earlier": [RECORD] * length} for length in lengths])
    ids = [reply["decision_id"] for reply in replies]
    first, second, third, *_ = map(entry_of, ids)
    assert first == second != third
    found = [server.get(f"/decisions/{name}").json() for name in ids]
    assert [len(one["inputs"]["earlier"]) for one in found] == lengths


def test_offers_that_reduce_the_lists_again_are_replayed_and_explained(server, answers):
    offered = [row for row, answer in enumerate(answers) if "offer" in answer][:8]
    from_a_table = by_csv(server, [SENT[row] for row in offered])
    assert len(offered) == 8
    for row, tabled in zip(offered, from_a_table, strict=True):
        for name in (answers[row]["decision_id"], tabled["decision_id"]):
            replayed = server.get(f"/decisions/{name}/replay").json()
            assert (replayed["agrees"], replayed["offer"]) == (True, answers[row]["offer"])
            assert server.get(f"/decisions/{name}/explanation").json()["reasons"]
    server.run("log", "replay")


def test_a_notice_gives_the_reason_of_a_derived_input_as_it_was_answered(server, answers):
    declined = [one for one, answer in zip(SENT, answers, strict=True) if "offer" in answer]
    cited = 0
    for sent in declined[:10]:
        answer = server.post("/predict", json=sent | {ID: "noticed"}).json()
        letter = server.get(f"/decisions/{answer['decision_id']}/notice?preview=true").text
        for reason in answer["reasons"]:
            assert reason["text"] in letter
            cited += not DERIVED.keys().isdisjoint(reason["features"])
    assert cited
    server.run("log", "erase", "noticed")


def test_a_list_is_erased_with_its_decision_and_its_free_text_is_never_logged(server):
    own = [RECORD | {"amount": 987654321, "note": "a private remark"}]
    sent = [SENT[0] | {ID: "forget-me", "earlier": own}, SENT[1]]
    kept = [send(server, sent)[1]["decision_id"] for send in (by_predict, by_csv)]

    def stored():
        return b"".join(file.read_bytes() for file in (server.models / "log").glob("*.sqlite*"))

    assert b"987654321" in stored()
    assert b"private remark" not in stored()
    server.run("log", "erase", "forget-me")
    assert b"987654321" not in stored()
    for name in kept:
        assert server.get(f"/decisions/{name}").json()["inputs"]["earlier"] == SENT[1]["earlier"]


def test_a_back_test_on_the_log_works_out_new_reductions(server, answers, tmp_path):
    (file := tmp_path / "proposed.toml").write_text("""
        cutoff = 0.2
        [[rules]]
        code = "OVERDRAWN"
        when = "any(e.kind == 'overdraft' for e in earlier)"
        then = "decline"
        text = "An earlier overdraft"
        [[rules]]
        code = "SECURED"
        when = "sum(e.security for e in earlier) > 0 or count(c for c in cards) > 3"
        then = "refer"
        text = "Secured loans, or many cards"
    """)
    result = json.loads(server.run("backtest", file, "--json").stdout)
    overdrawn = [
        any(one["kind"] == "overdraft" and one["opened"] < sent[DATE] for one in sent["earlier"])
        for sent in SENT
    ]
    caught = {line["code"]: line["count"] for line in result["proposed"]["waterfall"]}
    approved = sum(answer["decision"] == "approve" for answer in answers)
    assert (result["rows"], caught["OVERDRAWN"]) == (len(SENT), sum(overdrawn))
    assert "cards, earlier.security" in " ".join(result["notes"])
    assert result["live"]["approved"]["count"] == approved
    assert server.get("/strategy/backtest").json()["live"]["approved"]["count"] == approved


def test_monitoring_counts_derived_inputs(server, answers):
    assert DERIVED.keys() <= server.get("/monitoring").json()["drift"][-1]["inputs"].keys()
    assert server.get("/monitoring/distribution?input=late_loans").is_success


def test_the_client_sends_lists_in_every_form(client, answers):
    expected = [answer["probability"] for answer in answers]
    loans = LOANS.assign(opened=pd.to_datetime(LOANS.opened), amount=LOANS.amount.astype("float32"))
    in_cells = FRAME.assign(earlier=[one["earlier"] for one in SENT])
    renamed = {ID: "customer"}
    for scored in (
        client.score(FRAME, lists={"earlier": loans}, trial=True),
        client.score(in_cells, trial=True),
        client.score(
            FRAME.rename(columns=renamed),
            lists={"earlier": loans.rename(columns=renamed)},
            key="customer",
            trial=True,
        ),
    ):
        assert scored.probability.tolist() == expected

    own = loans[loans[ID] == SENT[0][ID]]
    for records in (own, own.to_dict("records")):
        answer = client.predict(SENT[0] | {"earlier": records}, trial=True)
        assert answer["probability"] == expected[0]
    with pytest.raises(errors.InvalidSetting, match="key="):
        client.score(FRAME, lists={"cards": loans})


def test_a_version_is_trained_on_the_logs_export_and_runs_as_a_shadow(server, answers, tmp_path):
    pairs = zip(answers, DEFAULTED, strict=True)
    outcomes = [{"decision_id": one["decision_id"], "defaulted": bad} for one, bad in pairs]
    assert server.post("/outcomes", json=outcomes).json()["recorded"] == len(SENT)
    server.run("log", "export", "-o", export := tmp_path / "log.parquet")
    logged = pd.read_parquet(export).set_index("decision_id").inputs
    assert json.loads(logged[answers[0]["decision_id"]])["earlier"] == SENT[0]["earlier"]

    trained = loanscore.train(
        export,
        target="defaulted",
        search="none",
        only=["scorecard"],
        list_settings={"earlier": {"date": "opened", "search": 0}},
        derived={"late_loans": DERIVED["late_loans"]},
    )
    trained.save(server.models)
    server.run("shadow", "latest")
    eventually(lambda: server.get("/monitoring").json()["shadow"])
    body = as_parquet(pa.Table.from_pylist(SENT[:20]))
    server.post("/predict/batch", content=body, headers={"Content-Type": PARQUET})
    server.post("/predict", json=SENT[0])
    eventually(lambda: server.get("/monitoring").json()["shadow"]["compared"] == 21)
    flips = server.get("/monitoring").json()["shadow"]["flips"]
    assert "error" not in [flip["shadow"] for flip in flips]
    assert server.get("/strategy/backtest").json()["unreadable_rows"] == 0
