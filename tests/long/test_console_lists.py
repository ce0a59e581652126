"""The console under a version that has a list and derived inputs."""

import json

import pytest

from tests.app.api.lender_with_lists import DERIVED, applicants, train_with_lists
from tests.long.browser import Browser, chromium
from tests.long.test_console import SCRIPT, sign_in
from tests.running import ADMIN_KEY, Server

pytestmark = pytest.mark.long
_, _, SENT, _ = applicants(20, seed=1)
RECORD = {"amount": 500, "opened": "2015-01-05", "due": "2015-02-04", "repaid": None}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(train_with_lists(tmp_path_factory.mktemp("lists") / "models")) as server:
        yield server


@pytest.fixture(params=[1200, 390])
def page(request, tmp_path):
    """Whatever a test leaves on the screen must be accessible, and fit it."""
    page = Browser(chromium, tmp_path)
    try:
        page.resize(request.param)
        yield page
        assert (page.serious_faults(), page.too_wide(), page.errors) == ([], False, [])
    finally:
        page.driver.quit()


def test_the_form_takes_a_list_as_text_and_asks_for_no_derived_input(page, service):
    sign_in(page, service, ADMIN_KEY, "#score")
    example = service.get("/schema").json()["application"]["examples"][0]
    assert json.loads(page.field("earlier").get_attribute("value")) == example["earlier"]
    assert {field.get_attribute("name") for field in page.all(".fields [name]")} == set(example)
    page.press("Score as a trial")
    page.find(".waterfall", "late_loans")

    page.fill("earlier", json.dumps([RECORD, RECORD | {"due": "soon"}]))
    page.press("Score as a trial")
    page.find(".fault", "earlier[1].due: 'soon' is not a date")


def test_a_decision_shows_its_records_and_what_was_worked_out(page, service):
    sent = SENT[0] | {"earlier": [RECORD | {"kind": SCRIPT}] * 250}
    answer = service.post("/predict", json=sent).json()
    sign_in(page, service, ADMIN_KEY, f"#decisions/{answer['decision_id']}")
    page.find("td", "250 records")
    page.find(".records td", SCRIPT)
    page.find(".soft", "the last 200 of the 250")
    worked_out = page.find(".card", "Worked out from it").text
    assert all(name in worked_out for name in DERIVED)
