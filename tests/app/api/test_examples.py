"""The examples at /docs, sent as its forms fill them in, must change nothing real."""

import pytest

from loanscore.registry.registry import Registry
from loanscore_app.service.keys import Keys
from tests.lenders import bearer
from tests.running import Server


def example_of(schema, document):
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "examples" in schema:
        return schema["examples"][0]
    return [example_of(schema["items"], document)] if schema["type"] == "array" else None


def examples_in(document):
    """Give the path, query and body of each example that is sent by another method than GET."""
    for path, operations in document["paths"].items():
        for method in operations.keys() - {"get"}:
            operation = operations[method]
            query = {p["name"]: p["example"] for p in operation["parameters"] if "example" in p}
            for kind, content in operation["requestBody"]["content"].items():
                example = example_of(content["schema"], document)
                if isinstance(example, str):
                    body = {"content": example, "headers": {"Content-Type": kind}}
                    yield method, path, query, body
                elif example is not None:
                    yield method, path, query, {"json": example}


@pytest.fixture(scope="module")
def lender(copy_registry):
    with Server(copy_registry(), horizon_days=0) as server:
        yield server


def test_no_example_decides_rules_or_records_anything(lender, application):
    document = lender.get("/openapi.json").json()
    # This real decision has the id that the example of an outcome names.
    real = lender.post("/predict", json=application | {"application_id": "EXAMPLE-1"}).json()
    proposer = bearer(Keys(Registry(lender.models)).create("ann", ["propose"]))
    proposal = lender.post("/proposals", json={"cutoff": 0.4}, headers=proposer).json()

    def what_is_real():
        monitoring = lender.get("/monitoring").json()
        stored = [lender.get(path).json() for path in ("/decisions", "/proposals")]
        return stored, monitoring["decisions"], monitoring["outcomes"]

    before, tried = what_is_real(), set()
    for method, path, query, body in examples_in(document):
        address = path.format(decision_id=real["decision_id"], proposal_id=proposal["id"])
        reply = lender.client.request(method, address, params=query, **body)
        assert reply.status_code == 200, reply.text
        assert what_is_real() == before, path
        tried.add(path)
    posts = {path for path, methods in document["paths"].items() if set(methods) != {"get"}}
    # This version has no list, of whose records there could be an example.
    assert tried == posts - {"/records"}


def test_a_trial_of_a_ruling_checks_it_and_leaves_room_for_the_real_one(lender, application):
    path = f"/decisions/{lender.post('/predict', json=application).json()['decision_id']}/review"
    ruling = {"decision": "decline", "why": "Payslips are forged"}
    tried = lender.post(f"{path}?trial=true", json=ruling | {"decision": "approve"}).json()
    assert (tried["trial"], "review" in tried) == (True, False)
    assert lender.post(f"{path}?trial=true", json={"decision": "maybe"}).status_code == 422
    assert lender.post("/decisions/absent/review?trial=true", json=ruling).status_code == 404
    assert lender.post(f"{path}?trial=false", json=ruling).json()["review"]["decision"] == "decline"
