import json
import math

import numpy as np
import pytest

from loanscore_training.data.simulation import ID

INFER = "/v2/models/loanscore/infer"


def request_for(*applications, **more):
    inputs = [
        {
            "name": name,
            "shape": [len(applications)],
            "datatype": "BYTES" if isinstance(value, str) else "FP64",
            "data": [application[name] for application in applications],
        }
        for name, value in applications[0].items()
    ]
    return {"inputs": inputs, **more}


def outputs(reply):
    return {output["name"]: output["data"] for output in reply.json()["outputs"]}


def test_a_decline_has_the_reasons_of_predict_and_a_retry_its_first_answer(server, application):
    poor = application | {"bureau_score": 560, "debt_to_income": 45, "card_utilisation": 95}
    sent = {"json": request_for(poor, id="mine"), "headers": {"Idempotency-Key": "v2"}}
    first, expected = server.post(INFER, **sent), server.post("/predict", json=poor).json()
    assert json.loads(outputs(first)["reasons"][0]) == expected["reasons"]
    assert (first.json()["id"], outputs(first)["id"]) == ("mine", [poor[ID]])
    assert server.post(INFER, **sent).json() == first.json()


def test_a_bad_row_spoils_no_other_and_a_trial_is_one(server, application):
    sent = request_for(application, application | {"income": "lots"}, parameters={"trial": True})
    found = outputs(server.post(INFER, json=sent))
    assert (found["trial"][0], found["decision"][1]) == (True, "")
    assert "income" in found["error"][1]
    assert outputs(server.post("/v2/models/knn/infer", json=request_for(application)))["trial"][0]


def test_a_narrow_float_is_read_as_it_was_typed(server, application):
    sent = request_for({k: v for k, v in application.items() if k != "debt_to_income"})
    size = {"binary_data_size": 4}
    sent["inputs"].append(
        {"name": "debt_to_income", "shape": [1, 1], "datatype": "FP32", "parameters": size}
    )
    header = json.dumps(sent).encode()
    length = {"Inference-Header-Content-Length": str(len(header))}
    reply = server.post(INFER, content=header + np.float32(20.1).tobytes(), headers=length)
    logged = server.get(f"/decisions/{outputs(reply)['decision_id'][0]}").json()
    assert logged["inputs"]["debt_to_income"] == 20.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [2]}, "another number of rows"),
        ({"shape": [2, 2]}, "[N, 1]"),
        ({"data": []}, "has 0 values"),
        ({"datatype": "FLOAT"}, "unknown datatype"),
        ({"name": "income"}, "more than once"),
        ({"name": "other"}, "debt_to_income"),
        ({"parameters": {"binary_data_size": 8}}, "does not hold"),
    ],
)
def test_a_malformed_tensor_is_refused_in_the_protocols_form(server, application, change, message):
    sent = request_for(application)
    next(tensor for tensor in sent["inputs"] if tensor["name"] == "debt_to_income").update(change)
    reply = server.post(INFER, json=sent)
    assert reply.status_code == 400
    assert message in reply.json()["error"]


def test_only_health_is_told_to_a_stranger(server):
    stranger = {"headers": {"Authorization": "Bearer wrong"}}
    assert server.get("/v2/health/ready", **stranger).json()["ready"]
    for path in ("/v2/models/loanscore", "/v2/models/knn/ready"):
        assert server.get(path, **stranger).status_code == 401
    assert server.post(INFER, json={}, **stranger).status_code == 401
    assert server.get("/v2/models/absent").status_code == 404


def test_a_query_cannot_overrule_the_model_in_the_path(server, application):
    reply = server.post("/v2/models/knn/infer?model=forest", json=request_for(application))
    assert reply.status_code == 400
    assert "path names" in reply.json()["error"]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("name", ["trial", "reasons", "model_version", "paramters"])
def test_an_unknown_key_at_the_top_is_refused_and_decides_nothing(server, application, name, rows):
    own_id = f"top-{name}-{rows}"
    sent = request_for(*[application | {ID: own_id}] * rows, **{name: True})
    reply = server.post(INFER, json=sent)
    assert reply.status_code == 400
    assert name in reply.json()["error"]
    assert "parameters" in reply.json()["error"]
    assert server.get("/decisions", params={"id": own_id}).json() == []


@pytest.mark.parametrize("rows", [1, 2, 1001])
def test_a_refused_request_may_be_corrected_under_the_same_key(server, application, rows):
    key = {"Idempotency-Key": f"corrected-{rows}"}

    def send(income):
        sent = request_for(*[application | {"income": income}] * rows, parameters={"trial": True})
        return server.post(INFER, json=sent, headers=key)

    refused, decided = send("lots"), send(50000)
    assert (refused.status_code, decided.status_code) == (400, 200)
    assert "income" in refused.json()["error"]
    assert all(outputs(decided)["decision"])
    assert send(50000).json() == decided.json()
    assert "another request" in send("lots").json()["error"]


def assert_follows_the_protocol(reply):
    """The rules of the protocol's schema for a reply, and that data fits its tensor's type."""
    python_types = {"BOOL": (bool,), "BYTES": (str,), "INT64": (int,), "FP64": (int, float)}
    sent = json.loads(reply.text, parse_constant=pytest.fail)
    assert {type(sent[name]) for name in ("model_name", "model_version", "id")} == {str}
    for tensor in sent["outputs"]:
        assert type(tensor["name"]) is str
        assert type(tensor.get("parameters", {})) is dict
        assert len(tensor["data"]) == math.prod(tensor["shape"])
        assert all(type(value) in python_types[tensor["datatype"]] for value in tensor["data"])


def test_a_reply_follows_the_protocol_and_an_absent_number_looks_like_no_real_one(
    server, application
):
    alone = server.post(INFER, json=request_for(application))
    mixed = server.post(INFER, json=request_for(application, application | {"income": "lots"}))
    assert_follows_the_protocol(alone)
    assert_follows_the_protocol(mixed)

    # With no grades, even a sound row has no rate or limit.
    assert outputs(alone)["rate"] == outputs(alone)["limit"] == [-2147483648]
    bad_row = {name: values[1] for name, values in outputs(mixed).items()}
    assert bad_row["probability"] == 2147483648
    assert {bad_row[name] for name in ("score", "cutoff", "expected_loss")} == {-2147483648}


def test_in_binary_an_absent_float_is_nan(server, application):
    sent = request_for(
        application,
        application | {"income": "lots"},
        parameters={"binary_data_output": True},
        outputs=[{"name": "probability"}, {"name": "score"}],
    )
    tail = server.post(INFER, json=sent).content[-32:]
    assert np.isnan(np.frombuffer(tail[:16], "<f8")).tolist() == [False, True]
    assert np.frombuffer(tail[16:], "<i8")[1] == -2147483648
