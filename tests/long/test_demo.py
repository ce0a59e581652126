"""The demo, as a newcomer meets it."""

import json

import pytest

from loanscore_app.demo.preparing import prepare
from tests.running import Server

pytestmark = pytest.mark.long


def test_each_of_the_demos_declines_has_a_complete_letter(tmp_path):
    prepare(tmp_path, lambda step: None)
    example = json.loads((tmp_path / "application.json").read_text())
    with Server(tmp_path) as server:
        declined = server.get("/decisions?decision=decline&limit=100").json()
        ruled_on = server.get("/decisions?decision=refer&reviewed=true&limit=50").json()
        declined += [one for one in ruled_on if one["review"]["decision"] == "decline"]
        declined.append(server.post("/predict", json=example | {"debt_to_income": 60}).json())
        letters = [server.get(f"/decisions/{one['decision_id']}/notice") for one in declined]
    assert len(letters) > 101
    assert example["earlier_loans"]
    assert any("earlier loans" in letter.text for letter in letters)
    assert {letter.headers["Loanscore-Notice"] for letter in letters} == {"issued"}
    assert all("Demo applicant" in letter.text for letter in letters)
    # The first hundred were declined months ago, so their offers have expired.
    assert any("offer" in one for one in declined[:100])
    assert not any("We can lend you" in letter.text for letter in letters[:100])
