"""The demo, as a newcomer meets it."""

import json
import re
from pathlib import Path

import pytest

from loanscore_app.demo.preparing import prepare
from tests.running import Server

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    models = tmp_path_factory.mktemp("demo")
    prepare(models, lambda step: None)
    return models


def test_the_readmes_example_gets_the_answer_that_it_shows(demo):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    application = json.loads(re.search(r"/predict --json '(.*?)'", readme, re.DOTALL)[1])
    with Server(demo) as server:
        answer = server.post("/predict?trial=true", json=application).json()
    shown = float(re.search(r'"probability": ([\d.]+)', readme)[1])
    # Another processor may round differently in training.
    assert answer["probability"] == pytest.approx(shown, abs=0.002)
    assert f'"decision": "{answer["decision"]}"' in readme
    assert f'"code": "{answer["reasons"][0]["code"]}"' in readme


def test_each_of_the_demos_declines_has_a_complete_letter(demo):
    example = json.loads((demo / "application.json").read_text())
    with Server(demo) as server:
        # A decline that an underwriter has overridden needs no letter.
        declined = server.get("/decisions?decision=decline&reviewed=false&limit=100").json()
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
