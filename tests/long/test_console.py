"""Every path through the console, in Chromium, with hostile text for names and categories."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from loanscore_training.data.simulation import ID, TARGET, simulate
from tests.books import records, train_on
from tests.conftest import needs
from tests.running import ADMIN_KEY, Server

pytestmark = pytest.mark.long
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def hostile(table):
    renamed = table.rename(columns={"debt_to_income": SCRIPT, "home": FORMULA})
    risky = np.where(table.bureau_score < 660, SCRIPT, FORMULA)
    return renamed.assign(**{FORMULA: risky, "sex": np.where(table.sex == "male", SCRIPT, FORMULA)})


@pytest.fixture(scope="module")
def service(book, tmp_path_factory):
    models = tmp_path_factory.mktemp("console") / "models"
    train_on(hostile(book), models, only=["knn", "scorecard"], exclude=["bureau_score"])
    with Server(models, horizon_days=0) as server:
        traffic = hostile(simulate(600, seed=2).table)
        traffic[SCRIPT] += 15
        traffic.loc[0, ID] = SCRIPT
        server.post("/predict/batch", json=records(traffic))
        server.post(
            "/outcomes", json=records(traffic[[ID, TARGET]].set_axis(["id", "defaulted"], axis=1))
        )
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=needs("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture(params=[1200, 360], ids=["desk", "phone"])
def page(request, browser, service):
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append("a script ran"))
    page.on(
        "request",
        lambda sent: (
            sent.url.startswith((service.url, "blob:", "data:")) or faults.append(sent.url)
        ),
    )
    page.goto(service.url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(f"{ADMIN_KEY}\n")
    expect(page.get_by_role("heading", name="Score an application")).to_be_visible()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()
    assert not faults


def go(page, name):
    page.get_by_role("link", name=name, exact=True).press("Enter")


def test_an_application_is_scored_as_a_trial_by_keyboard(page):
    page.get_by_label(FORMULA).first.select_option(SCRIPT)
    page.get_by_role("textbox", name=SCRIPT).fill("60")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text("declinetrial")
    expect(page.locator(".reasons")).to_contain_text(f"{SCRIPT} is too high")
    expect(page.locator(".waterfall")).to_contain_text(f"{FORMULA} {SCRIPT}")


def test_a_file_is_dropped_in_and_its_scores_downloaded(page, fresh):
    go(page, "File")
    page.get_by_label("Add reasons").check()
    text = hostile(fresh[:5]).assign(**{ID: [FORMULA, *"bcde"]}).to_csv(index=False)
    carried = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], "
        "'june.csv')); return d }",
        text,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": carried})
    with page.expect_download() as download:
        go(page, "Download the scores")
    scores = pd.read_csv(download.value.path())
    assert scores.id.tolist() == [f"'{FORMULA}", *"bcde"]
    assert scores.reasons.str.startswith("[").all()


def test_a_decision_is_looked_up(page):
    go(page, "Decisions")
    page.get_by_label("Application id or decision id").fill(SCRIPT)
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text(f"{SCRIPT}, decided at")
    expect(page.locator(".waterfall")).to_be_visible()


def test_drift_and_outcomes_are_charted(page):
    go(page, "Monitoring")
    expect(page.locator(".error").filter(has_text=f"{SCRIPT}: its mean has risen")).to_be_visible()
    expect(page.get_by_role("img", name="PSI against training")).to_be_visible()
    expect(page.get_by_role("img", name="Default rate")).to_be_visible()


def test_a_versions_report_is_shown(page):
    go(page, "Versions")
    page.locator("td a").first.press("Enter")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(f"{FORMULA}, {SCRIPT}")


def test_the_api_reference_shows_the_live_fields(page):
    go(page, "API")
    page.locator(".opblock-summary").first.click()
    expect(page.locator(".opblock-body")).to_contain_text("card_utilisation")


def test_signing_out_and_a_wrong_key_show_no_data(page):
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key is not valid.")
