"""The console asks for messages in its own words. A user's own text in them is left alone."""

import uuid
from urllib.parse import quote

import pytest

from tests.running import Server

FORM = {"Loanscore-Console": "form"}
FILE = {"Loanscore-Console": "file", "Loanscore-File-Name": quote("Zoë 100%.csv")}
CSV = {"Content-Type": "text/csv"}
BATCH = "/predict/batch?trial=true"
LIKE_A_MESSAGE = "the body; send ?sheet=, or null"


@pytest.mark.parametrize(
    ("headers", "remedy"),
    [
        ({}, "; send a number, or null for a gap"),
        ({"Loanscore-Console": "unknown"}, "; send a number, or null for a gap"),
        (FORM, ". Type a number, or leave it empty."),
        (FILE, "; give a number, or leave it empty"),
    ],
)
def test_a_fault_has_its_readers_remedy_alone_and_in_any_batch(
    server, application, fresh, headers, remedy
):
    fault = f"{LIKE_A_MESSAGE!r} is not a number{remedy}"
    bad = application | {"income": LIKE_A_MESSAGE}
    problem = server.post("/predict?trial=true", json=bad, headers=headers).json()
    assert problem["errors"][0]["detail"] == fault
    assert problem["detail"] == f"income: {fault}"

    (answer,) = server.post(BATCH, json=[bad], headers=headers).json()
    assert answer["error"] == f"income: {fault}"

    table = fresh[:5].astype({"income": object})
    table.loc[2, "income"] = LIKE_A_MESSAGE
    reply = server.post(BATCH, content=table.to_csv(index=False), headers=headers | CSV)
    assert f"income: {fault}" in reply.text


def test_a_retried_files_rows_name_the_same_controls(server, fresh):
    body = fresh[:3].to_csv(index=False) + "1," * 40 + "1\n"
    headers = FILE | CSV | {"Idempotency-Key": str(uuid.uuid4())}
    first = server.post(BATCH, content=body, headers=headers)
    assert "pass “Short rows: Skip” to" in first.text
    assert server.post(BATCH, content=body, headers=headers).text == first.text


@pytest.mark.parametrize(
    ("kind", "body", "said"),
    [
        ("text/csv", "", "is empty."),
        ("text/csv", "a,b\n1,2\n", "lacks the columns"),
        ("application/json", "[", "is not JSON"),
        ("application/json", "{}", "must be a JSON array"),
    ],
)
def test_a_refusal_names_the_file_only_for_the_console(server, kind, body, said):
    def detail(headers):
        reply = server.post(BATCH, content=body, headers=headers | {"Content-Type": kind})
        return reply.json()["detail"]

    assert detail(FILE).startswith(f"Zoë 100%.csv {said}")
    assert detail({"Loanscore-Console": "file"}).startswith(f"The file {said}")
    assert detail({"Loanscore-File-Name": "june.csv"}).startswith(f"The body {said}")


def test_a_file_that_is_too_large_is_told_of_no_route(copy_registry):
    with Server(copy_registry(), max_batch_bytes=2000) as server:
        for_console = server.post(BATCH, content="x" * 2001, headers=FILE | CSV).json()
        for_others = server.post(BATCH, content="x" * 2001, headers=CSV).json()
    assert for_console["detail"] == "Zoë 100%.csv is larger than the limit of 2,000 bytes."
    assert for_others["detail"] == "The body is larger than this route's limit of 2,000 bytes."
