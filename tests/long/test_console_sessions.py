"""What the console keeps for a user, and what it must not keep for the next, in real browsers."""

import itertools

import pandas as pd
import pytest

from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from loanscore_training.data.simulation import ID
from tests.long.browser import Browser, chromium, firefox
from tests.long.test_console import go, looks_right, sign_in
from tests.long.unreliable_proxy import unreliable_proxy
from tests.running import ADMIN_KEY, Server, eventually

pytestmark = pytest.mark.long
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def service(copy_registry):
    with Server(copy_registry()) as server:
        yield server


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    browser = Browser(request.param, tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(browser):
    browser.errors.clear()
    yield browser
    assert not browser.errors


@pytest.fixture
def new_file(fresh, tmp_path):
    """Makes a CSV of three applications, whose ids begin with the file's own name."""

    def write():
        name = f"file{next(NUMBERS)}x"
        file = tmp_path / f"{name}.csv"
        fresh[:3].assign(**{ID: [f"{name}-{row}" for row in range(3)]}).to_csv(file, index=False)
        return file

    return write


def open_file_page(page, site, key=ADMIN_KEY):
    sign_in(page, site, key, "#file")
    page.find(".drop")


def drop(page, file, *, live=True):
    if page.field("As a trial").is_selected() == live:
        page.fill("As a trial", " ")
    page.all("[type=file]")[0].send_keys(str(file))


def logged(service, file):
    """The ids of the decisions on the file's first application."""
    found = service.get("/decisions", params={"id": f"{file.stem}-0"}).json()
    return [decision["decision_id"] for decision in found]


def downloaded(page, file):
    """The id of the first decision in the scores that the page offers for this file."""
    selector = f"a[download='{file.stem}-scores.csv']"
    page.find(selector)
    saved = page.downloads / f"{file.stem}-scores.csv"
    saved.unlink(missing_ok=True)
    page.press("", selector)
    eventually(lambda: saved.exists() and saved.stat().st_size)
    return pd.read_csv(saved).decision_id[:1].tolist()


def storage(page):
    return page.run("return JSON.stringify([{ ...sessionStorage }, { ...localStorage }])")


def test_a_live_file_whose_reply_is_lost_is_retried_and_decided_once(page, service, new_file):
    file = new_file()
    with unreliable_proxy(service) as proxy:
        open_file_page(page, proxy)
        proxy.to_lose = 2
        drop(page, file)
        assert downloaded(page, file) == logged(service, file)


def test_a_file_that_got_no_reply_is_decided_once_across_a_reload_and_a_promotion(
    page, service, new_file
):
    def strategy():
        return service.get("/schema").json()["strategy"]

    file, before = new_file(), strategy()
    with unreliable_proxy(service) as proxy:
        open_file_page(page, proxy)
        proxy.to_lose = 1000
        page.fill("Add reasons", " ")
        drop(page, file)
        page.find("[role=alert]", "cannot be reached")
        proxy.to_lose = 0
        promotion.promote(Registry(service.models), None, cutoff=0.2 + next(NUMBERS) / 1000)
        eventually(lambda: strategy() != before)
        page.driver.refresh()
        page.find("#result", "Drop it again")
        looks_right(page)
        drop(page, file)
        assert downloaded(page, file) == logged(service, file)
        assert "Drop it again" not in page.text("#result")


def test_the_same_file_in_a_new_session_gets_its_first_decisions(page, service, new_file):
    file = new_file()
    for _ in range(2):
        open_file_page(page, service)
        drop(page, file)
        assert downloaded(page, file) == logged(service, file)


def test_live_scores_survive_other_files_and_a_reload(page, service, new_file):
    first, second, trial = new_file(), new_file(), new_file()
    open_file_page(page, service)
    drop(page, first)
    drop(page, second)
    drop(page, trial, live=False)
    for _ in range(2):
        for file in (first, second, trial):
            assert downloaded(page, file) == logged(service, file)
        page.driver.refresh()
    page.find(".drop")
    looks_right(page)
    page.press("Remove")
    page.driver.refresh()
    page.find("#result", first.name)
    assert trial.name not in page.text("#result")


def test_scores_that_the_browser_has_no_room_for_come_back_with_their_file(page, service, new_file):
    leave_little_room = """
        let filler = "";
        for (let size = 1 << 24; size >= 1; size /= 2) {
          try {
            sessionStorage.filler = filler + "x".repeat(size);
            filler = sessionStorage.filler;
          } catch {}
        }
        sessionStorage.filler = filler.slice(500);
    """
    file = new_file()
    open_file_page(page, service)
    page.run(leave_little_room)
    drop(page, file)
    page.find("#result", "too large to outlast a reload")
    page.driver.refresh()
    page.find("#result", "Drop it again")
    drop(page, file)
    assert downloaded(page, file) == logged(service, file)


def end_by_signing_out(page, service, name):
    page.press("Sign out")


def end_by_revocation(page, service, name):
    service.run("keys", "revoke", name)
    page.press("Look up")
    page.find("[role=alert]", "That key is not valid")


def end_by_revocation_and_reload(page, service, name):
    service.run("keys", "revoke", name)
    page.driver.refresh()
    page.find("[role=alert]", "That key is not valid")


def end_at_the_reference(page, service, name):
    page.press("API", "nav a")
    page.press("", "button.authorize.locked")
    page.press("Logout")
    page.find("button.authorize.unlocked")
    page.driver.back()


@pytest.mark.parametrize(
    "end",
    [end_by_signing_out, end_by_revocation, end_by_revocation_and_reload, end_at_the_reference],
)
def test_the_next_key_finds_a_clean_console(page, service, new_file, end):
    file = new_file()
    key = service.run("keys", "create", name := f"ann{next(NUMBERS)}", "--scope", "admin")
    open_file_page(page, service, key.stdout.split()[0])
    page.fill("Sheet", "Ann's sheet")
    drop(page, file)
    page.find("a", "Download the scores")
    go(page, "Score")
    page.fill("Income", "12345\n")
    page.find(".verdict")
    go(page, "Decisions")
    page.fill("Application id or decision id", f"{file.stem}-0\n")
    page.find("#result", "decided at")

    end(page, service, name)
    page.field("API key")
    assert file.stem not in storage(page)
    page.fill("API key", f"{ADMIN_KEY}\n")
    page.find("button", "Score as a trial")
    assert file.stem not in page.driver.current_url
    assert page.field("Income").get_attribute("value") != "12345"
    assert not page.all(".verdict")
    go(page, "File")
    assert page.field("As a trial").is_selected()
    assert page.field("Sheet").get_attribute("value") == ""
    assert page.text("#result") == ""


def test_a_mistyped_key_keeps_the_address_that_was_opened(page, service):
    sign_in(page, service, "mistyped", "#decisions/A-17")
    page.find("[role=alert]", "That key is not valid")
    page.fill("API key", f"{ADMIN_KEY}\n")
    page.find("#result", "A-17")


def test_with_no_keys_no_text_signs_in(page, models):
    with Server(models, key=None) as keyless:
        sign_in(page, keyless, "anything", "#referrals")
        page.find("[role=alert]", "This service has no keys yet")
        assert "anything" not in storage(page)
        assert not page.all("#sign-out")[0].is_displayed()
        go(page, "Score")
        page.find("button", "Score as a trial")


def test_the_references_example_of_a_ruling_rules_on_nothing(page, service, application):
    decision_id = service.post("/predict", json=application).json()["decision_id"]
    open_file_page(page, service)
    page.press("API", "nav a")
    page.press("", "button:has([data-path$='/review'])")
    page.press("Try it out")
    page.find("input[placeholder=decision_id]").send_keys(decision_id)
    page.press("Execute")
    page.find(".live-responses-table", '"caller"')
    assert "review" not in service.get(f"/decisions/{decision_id}").json()


def test_the_references_search_by_id_works_and_no_file_is_offered(page, service, application):
    service.post("/predict", json=application | {ID: "sought"})
    open_file_page(page, service)
    page.press("API", "nav a")
    page.press("", "button:has([data-path='/decisions'])")
    page.press("Try it out")
    page.find("input[placeholder=id]").send_keys("sought")
    page.press("Execute")
    page.find(".live-responses-table", '"sought"')
    page.press("", "button:has([data-path='/predict/batch'])")
    assert page.find(".body-param-content-type select").text.split() == [
        "application/json",
        "text/csv",
    ]


def test_a_file_comes_back_as_it_was_written_with_the_chosen_id(page, service, fresh, tmp_path):
    sent = fresh[:3].assign(Akte=["K1", "K2", "K3"], Notiz=["two\nlines", "b", "c"])
    sent = sent.astype({"income": object})
    sent.loc[2, "income"] = "viel"
    sent.to_csv(file := tmp_path / "juni.csv", index=False, sep=";", decimal=",")
    open_file_page(page, service)
    page.fill("Id column", "akte")
    page.fill("Columns to carry", "Notiz")
    drop(page, file, live=False)
    assert page.find("tbody tr", "viel").text.startswith("4 K3")
    scores = pd.read_csv(page.download("Download the scores"), sep=";", decimal=",")
    assert scores.id.tolist() == ["K1", "K2", "K3"]
    assert scores.Notiz[0] == "two\nlines"
    assert 0 < scores.probability[0] < 1


def test_a_key_with_a_rate_of_one_can_score(page, service):
    key = service.run("keys", "create", f"slow{next(NUMBERS)}", "--scope", "score", "--rate", 1)
    sign_in(page, service, key.stdout.split()[0])
    page.fill("Income", "50000\n")
    page.find(".verdict")


def test_figures_and_typed_numbers_are_never_misleading(page, service):
    open_file_page(page, service)
    shown = page.driver.execute_async_script("""
        const done = arguments[0];
        const load = (name) => import(`${location.origin}/static/parts/${name}.js`);
        const modules = ["formats", "forms"].map(load);
        Promise.all(modules).then(([{ percent }, { typedAmount, typedPercent }]) => {
          const tried = (read) => (text) => {
            try { return read(text, "It", "$") } catch { return null }
          };
          done([
            [0.9995, 0.99996, 0.0002, 1, 0, 0.9999999999].map((value) => percent(value)),
            ["8000", "$8,000.50", "8 000", "8000,5", "8.000", "0", "1e3", "-5"]
              .map(tried(typedAmount)),
            ["12.9", "12,9 %", "0.129", "0.5%", "101", "x"].map(tried(typedPercent)),
          ]);
        });
    """)
    assert shown == [
        ["99.95%", "99.996%", "0.02%", "100.0%", "0.0%", "over 99.9999%"],
        [8000, 8000.5, 8000, 8000.5, None, None, None, None],
        [0.129, 0.129, None, 0.005, None, None],
    ]
