"""Every path through the console by keyboard, with hostile text for names and categories."""

import base64
import codecs
import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from selenium.webdriver.common.keys import Keys

from loanscore.messages import Interface, Option
from loanscore.registry import promotion
from loanscore.registry.loading import load_from_registry
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.writer import Writer
from loanscore_app.settings import ServiceSettings
from loanscore_training.data.simulation import ID, TARGET, simulate
from tests.app.monitoring.lender import lending
from tests.books import records, train_on
from tests.conftest import needs
from tests.long.browser import Browser, chromium, firefox
from tests.running import ADMIN_KEY, Server, eventually

pytestmark = pytest.mark.long
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
LONG = "years_of_unbroken_employment_with_the_present_employer_as_stated_on_the_form"
STRATEGY = """
cutoff = 0.3
review_from = 0.2
amount = "loan_amount"
rules = [{code = "R1", when = "loan_amount > 40000", then = "refer", text = "<b>Large</b>"}]
grades = [{name = "A", below = 0.3, rate = 0.079, limit = 45000}]
offer = {least = 1000, step = 1000}
"""


def hostile(table):
    names = {"debt_to_income": SCRIPT, "home": FORMULA, "years_employed": LONG}
    risky = np.where(table.bureau_score < 660, SCRIPT, FORMULA)
    sex = np.where(table.sex == "male", SCRIPT, FORMULA)
    return table.rename(columns=names).assign(**{FORMULA: risky, "sex": sex})


@pytest.fixture(scope="module")
def registry(book, tmp_path_factory):
    """Two versions, of which the first is live."""
    models = tmp_path_factory.mktemp("console") / "models"
    train_on(
        hostile(book),
        models,
        only=["boosted", "scorecard"],
        champion="boosted",
        exclude=["bureau_score"],
    )
    train_on(hostile(book), models, only=["scorecard"], exclude=["bureau_score"])
    (models / "own.toml").write_text(STRATEGY)
    promotion.promote(Registry(models), None, strategy_file=models / "own.toml")
    return models


def log_last_week(models, url):
    """Debts were high, and only the first 40 loans have an outcome."""
    traffic = hostile(simulate(600, seed=2).table)
    traffic[SCRIPT] += 8
    traffic.loc[0, ID] = SCRIPT
    decider = load_from_registry(models).decider()
    decisions = decider.decide(decider.schema.parse(from_frame(traffic)))
    with closing(Database(url)) as database, closing(Writer(database)) as writer:
        writer.write_batch(DecisionRequest(decider, "past"), [decisions], at=now() - 7 * DAY)
    return traffic[[ID, TARGET]][:40].set_axis(["id", "defaulted"], axis=1)


in_each_browser = pytest.fixture(
    scope="module",
    params=[
        (chromium, 1200, ""),
        (chromium, 320, ""),
        (firefox, 1200, "postgres"),
        (firefox, 320, ""),
    ],
    ids=["chromium-desk", "chromium-phone", "firefox-desk-postgresql", "firefox-phone"],
)


@in_each_browser
def desk(request, registry, fresh, tmp_path_factory):
    """A browser, and a service that has made eight decisions since the week turned."""
    start, width, database = request.param
    folder = tmp_path_factory.mktemp("desk")
    models = shutil.copytree(registry, folder / "models")
    log = {"database_url": request.getfixturevalue(database).new_database()} if database else {}
    outcomes = log_last_week(models, ServiceSettings(models=models, **log).url)
    with Server(models, horizon_days=0, **log) as server:
        server.post("/outcomes", json=records(outcomes))
        server.post("/predict/batch", json=records(hostile(fresh[2:8])))
        for application in records(hostile(fresh[:2])):
            server.post("/predict", json=application | {ID: "twice"})
        browser = Browser(start, folder)
        try:
            browser.resize(width)
            yield browser, server
        finally:
            browser.driver.quit()


@pytest.fixture
def service(desk):
    return desk[1]


def sign_in(page, service, key, at=""):
    page.open(f"{service.url}/static/icon.svg")
    page.run("sessionStorage.clear()")
    page.open(f"{service.url}/{at}")
    field = page.field("API key")
    eventually(lambda: page.driver.switch_to.active_element == field)
    page.type(key, Keys.ENTER)


@pytest.fixture
def page(desk):
    """Whatever a test leaves on the screen must be accessible, and fit it."""
    page, service = desk
    page.errors.clear()
    sign_in(page, service, ADMIN_KEY)
    page.find("button", "Score as a trial")
    yield page
    if "/docs" not in page.driver.current_url:
        looks_right(page)
    fetched = page.run("return performance.getEntriesByType('resource').map((r) => r.name)")
    assert all(url.startswith((service.url, "blob:", "data:")) for url in fetched)
    assert not page.errors


def looks_right(page):
    assert page.accessibility_faults() == []
    assert not page.too_wide()
    if page.run("return innerWidth") < 500:
        assert page.cut_off_tables() == []


def go(page, name):
    page.press(name, "nav a")
    page.find("nav a[aria-current]", name)
    page.settled()


def typical(service, **changes):
    return service.get("/schema").json()["application"]["examples"][0] | changes


def look_up(page, name):
    page.fill("Application id or decision id", f"{name}\n")
    page.find("#result", f"{name}, decided at")


@contextmanager
def promoted(service, version=None, **choices):
    def answering():
        return service.get("/versions").json()["answering"]

    registry, before = Registry(service.models), answering()
    promotion.promote(registry, version, **choices)
    eventually(lambda: answering() != before)
    yield
    promotion.rollback(registry)
    eventually(lambda: answering() == before)


def test_what_is_typed_gets_the_apis_own_answer(page, service):
    typed = {"Purpose": "ca", "Income": "85,000", "First credit line": "01/25/14"}
    for name, text in typed.items():
        page.fill(name, text)
    page.type(Keys.ENTER)
    logged = service.get(f"/decisions/{page.find('#result a').text}").json()
    meant = typical(service, purpose="ca", income=85000, first_credit_line="2014-01-25")
    assert (
        logged["probability"] == service.post("/predict?trial=1", json=meant).json()["probability"]
    )
    page.find(".warnings", "Purpose is a new category")
    page.find(".waterfall", f"{FORMULA} ")


def test_a_bad_value_is_explained_at_its_field(page):
    page.fill("Income", "lots\n")
    fault = page.find(".fault", "is not a number. Type a number, or leave it empty.")
    assert page.driver.switch_to.active_element.get_attribute(
        "aria-describedby"
    ) == fault.get_attribute("id")
    assert page.shows_on_screen(fault)
    page.type(Keys.BACKSPACE)
    assert not page.all("[role=alert], [aria-invalid], .fault:not(:empty)")


def test_a_decision_lasts_as_long_as_its_values_and_both_survive_a_link(page):
    page.fill(SCRIPT, "60\n")
    page.find(".reasons", SCRIPT)
    verdict = page.text("#result")
    page.press("-0", "#result a")
    page.find("h2", "As it was sent")
    page.driver.back()
    assert page.field(SCRIPT).get_attribute("value") == "60"
    assert page.text("#result") == verdict
    page.fill(SCRIPT, "10")
    page.find("#result", "Score it again")
    assert not page.all(".verdict")


def test_the_models_on_offer_follow_a_promotion(page, service):
    assert page.find("select").get_attribute("value") == ""
    page.fill("Model", "s")
    with promoted(service, Registry(service.models).names()[1]):
        page.fill("Income", "50000\n")
        page.find(".verdict")
        assert [option.text for option in page.all("option[value]") if option.text] == [
            "scorecard (live)"
        ]


def test_tab_never_lands_under_the_bar(page):
    page.run("document.querySelector('.fields').style.rowGap = '120px'")
    page.fill("Applied on")
    for _ in page.all(".fields input")[1:]:
        page.type(Keys.TAB)
        eventually(
            lambda: page.run(
                "const top = (e) => e.getBoundingClientRect().top, field = document.activeElement;"
                "return top(field) + field.offsetHeight <= top(document.querySelector('.actions'))"
            ),
            3,
        )


def through_libreoffice(file):
    """Opened, and saved as a workbook."""
    folder = file.parent / "saved"
    profile = f"-env:UserInstallation={(file.parent / 'office').as_uri()}"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", folder, file]
    if file.suffix == ".csv":  # The import dialog would choose UTF-8 for this mark.
        assert file.read_bytes().startswith(codecs.BOM_UTF8)
        convert.insert(1, "--infilter=CSV:44,34,76")
    subprocess.run([needs("soffice"), profile, *convert], check=True, capture_output=True)
    sheet = openpyxl.load_workbook(folder / f"{file.stem}.xlsx").active
    assert all(
        cell.data_type != "f" or cell.value == "=TRUE()"
        for row in sheet.iter_rows()
        for cell in row
    )
    names, *rows = sheet.values
    return pd.DataFrame(rows, columns=names)


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_a_files_bad_rows_are_listed_and_its_scores_survive_a_spreadsheet(
    page, service, fresh, ending
):
    ids = ["@SUM(1)", "007" if ending == "xlsx" else "A7", "Zo\u00eb", SCRIPT, "e"]
    table = hostile(fresh[:5]).assign(**{ID: ids}).astype({"income": object})
    table.loc[3, "income"] = "lots"
    file = page.downloads / f"june.{ending}"
    if ending == "csv":
        table.to_csv(file, index=False)
    else:
        table.to_excel(
            file,
            index=False,
            engine="xlsxwriter",
            engine_kwargs={"options": {"strings_to_formulas": False}},
        )
    go(page, "File")
    page.fill("Add reasons", " ")
    page.all("[type=file]")[0].send_keys(str(file))
    assert (
        page.find("tbody tr", "'lots' is not a number")
        .get_attribute("textContent")
        .startswith(f"5{SCRIPT}")
    )
    page.find("#result", "trialThese decide nothing")
    scores = through_libreoffice(page.download("Download the scores"))
    expected = service.post("/predict/batch?trial=true", json=records(table)).json()
    assert scores.id.str.removeprefix("'").tolist() == ids
    assert scores.probability.tolist() == pytest.approx(
        [a.get("probability", np.nan) for a in expected], nan_ok=True
    )
    assert scores.reasons.dropna().map(json.loads).size == 4


def test_a_new_file_withdraws_the_last_ones_scores_and_errors_name_it(page, fresh):
    drop = """
        const carried = new DataTransfer();
        carried.items.add(new File([arguments[1]], arguments[0]));
        const event = Object.defineProperty(new Event("drop"), "dataTransfer", { value: carried });
        document.querySelector(".drop").dispatchEvent(event);
        return document.querySelector("#result").innerText
    """
    go(page, "File")
    page.run(drop, "june.csv", hostile(fresh[:5]).to_csv(index=False))
    page.find("a", "Download the scores")
    assert page.run(drop, "july.csv", "a,a\n1,2\n") == "Scoring july.csv\u2026"
    assert "body" not in page.find("[role=alert]", "july.csv").text
    page.run(drop, "\u516b\u6708 50%.csv", "a,a\n1,2\n")
    page.find("[role=alert]", "\u516b\u6708 50%.csv lacks the columns")
    page.run(drop, "may.csv", hostile(fresh[:5]).to_csv(index=False) + "1," * 40 + "1\n")
    page.find("tbody tr", "or pass “Short rows: Skip” to leave such rows out.")


def test_messages_name_each_control_as_the_page_shows_it(page):
    go(page, "File")
    page.field("Encoding")
    controls = page.run("""
        return [...document.querySelectorAll(".fields label")].map((label) => [
            label.firstChild.textContent,
            [...label.querySelectorAll("option")].slice(1).map((o) => [o.value, o.textContent]),
        ])
    """)
    options = ["id", "carry", "decimal", "dates", "ragged", "sheet", "encoding"]
    for option, (label, choices) in zip(options, controls, strict=True):
        assert Option(option).written_for(Interface.CONSOLE_FILE) == f"“{label}”"
        for value, shown in choices:
            written = Option(option, value).written_for(Interface.CONSOLE_FILE)
            assert written == f"“{label}: {shown}”"


def test_reload_and_back_show_the_applicant_that_the_address_names(page, fresh):
    go(page, "Decisions")
    look_up(page, SCRIPT)
    look_up(page, second := fresh[ID][7])
    page.driver.refresh()
    page.find("#result", f"{second}, decided at")
    page.driver.back()
    page.find("#result", f"{SCRIPT}, decided at")
    page.find("#result", "None were issued. These are worked out now")


def test_a_decision_whose_version_is_gone_shows_what_was_logged(page, service, request):
    spare = Registry(service.models).names()[1]
    sent = typical(service, **{SCRIPT: 70, ID: "gone", "income": 20000})
    answer = service.post(f"/predict?version={spare}", json=sent).json()
    (service.models / spare).rename(service.models.parent / "aside")
    request.addfinalizer(lambda: (service.models.parent / "aside").rename(service.models / spare))
    service.kill()  # It keeps the version in memory.
    service.start()
    go(page, "Decisions")
    look_up(page, "gone")
    page.find("#result", "As they were issued")
    page.find(".reasons", answer["reasons"][0]["text"])
    page.find("#result", "This is what was logged")


def test_a_referral_is_ruled_on_and_its_notice_shown(page, service):
    go(page, "Referrals")
    looks_right(page)
    first = service.get("/decisions?decision=refer&reviewed=false").json()[0]
    page.press(first["id"], "td a")
    page.fill("Decline", " ")
    page.type(Keys.TAB, "Called the employer")
    page.press("Record the ruling")
    page.find(".error", "at least one reason")
    page.fill("Reasons for the applicant", SCRIPT)
    path = f"/decisions/{first['decision_id']}"
    chosen = service.get(f"{path}/sentences").json()[0]["text"]
    page.press(chosen, "button.sentence")
    page.press("Preview the letter")
    page.find(".main ol li", chosen)
    page.find(".not-to-send", "DRAFT")
    assert "review" not in service.get(path).json()
    looks_right(page)
    page.press("Record the ruling")
    page.find(".verdict", "Ruled: decline")
    assert service.get(path).json()["review"]["reasons"] == [SCRIPT, chosen]
    page.press("The notice")
    page.find(".not-to-send", "DRAFT")
    page.find("li", SCRIPT)
    assert "Called the employer" not in page.find("footer").find_element("xpath", "..").text
    looks_right(page)
    go(page, "Referrals")
    assert first["id"] not in [link.text for link in page.all("td a")]
    page.press("Ruled on")
    page.find("tr", "Called the employer")


def test_an_earlier_decision_points_to_the_later_one(page, service):
    first, later = service.get("/decisions?id=twice").json()[::-1]
    go(page, "Decisions")
    page.fill("Application id or decision id", f"{first['decision_id']}\n")
    assert (
        page.find(".warnings a", later["decision"])
        .get_attribute("href")
        .endswith(later["decision_id"])
    )


def test_a_decline_shows_its_offer(page):
    page.fill(SCRIPT, "5")
    page.fill("Loan amount", "46000\n")
    page.find(".offer", "Offer: 40,000 would be approved, with grade A, a rate of 7.9%")
    assert page.shows_on_screen(page.find(".verdict"))
    assert "Rate" not in page.text(".tiles")


def test_the_strategy_is_shown_with_its_backtest(page, service):
    go(page, "Strategy")
    page.find("tr", "<b>Large</b>")
    shares = service.get("/monitoring").json()["shares"]
    page.find("th", "Of 607 applications")  # One of the 608 decisions is superseded.
    page.find("tr", f"Referred{shares['refer']:.1%}")


def test_a_key_lands_on_its_own_page_and_is_signed_out_when_revoked(page, service):
    secret = service.run("keys", "create", "ann", "--scope", "review").stdout.split()[0]
    eventually(
        lambda: service.get("/schema", headers={"Authorization": f"Bearer {secret}"}).is_success
    )
    sign_in(page, service, secret, "#score")
    page.find("h1", "Referrals")
    assert [link.text for link in page.all("nav a") if link.text] == [
        "Referrals",
        "Decisions",
        "Strategy",
        "API",
    ]
    go(page, "Decisions")
    look_up(page, SCRIPT)
    service.run("keys", "revoke", "ann")
    eventually(
        lambda: service.get("/schema", headers={"Authorization": f"Bearer {secret}"}).is_error
    )
    page.fill("Application id or decision id", f"{SCRIPT}\n")
    page.find("[role=alert]", "That key is not valid")
    page.find("label", "API key")


def test_signing_out_leaves_no_data(page):
    page.fill("Income", "12345")
    page.press("Sign out")
    page.fill("API key", f"{ADMIN_KEY}\n")
    assert page.field("Income").get_attribute("value") != "12345"


def test_last_weeks_alarm_stays_in_view_while_the_new_week_is_thin(page, service):
    last, new = service.get("/monitoring").json()["drift"]
    go(page, "Monitoring")
    page.find(".legend", SCRIPT)
    points = page.run(
        "return [...document.querySelectorAll('svg[aria-label^=PSI] title')].map((t) => "
        "t.textContent)"
    )
    assert all(last["start"] in point for point in points if not point.startswith("The limit"))
    page.find("#distribution", f"{SCRIPT}: its mean has risen")
    page.find("#distribution", f"Its alarm dates from {last['start']}")
    page.fill("The week from", Keys.ARROW_UP)
    page.find("#distribution th", f"From {new['start']}")
    page.find("#distribution", "8 decisions are too few")
    page.fill("Input", "pur")
    page.find("#distribution td", "small business")


def test_an_alarm_from_pooled_weeks_is_shown_through_a_rollback(desk, registry, tmp_path):
    page, models = desk[0], shutil.copytree(registry, tmp_path / "models")
    _, other = Registry(models).names()
    with lending(models, tmp_path, ServiceSettings(models=models).url) as lender:
        lender.at -= 28 * DAY
        for seed in (3, 4):
            lender.send(hostile(simulate(80, seed=seed).table), days_later=7)
        lender.promote(other)
        for seed in (5, 6):
            lender.send(hostile(simulate(80, seed=seed).table).assign(income=None), days_later=7)
        lender.roll_back()
    with Server(models) as server:
        psi = server.get("/monitoring").json()["latest_drift"]["inputs"]["income"]["psi"]
        sign_in(page, server, ADMIN_KEY, "#monitoring")
        page.find(".error", "Income: its share of gaps has risen")
        page.find("p", "is pooled with the quiet weeks just before it")
        page.fill("Input", "inc")
        page.find("#distribution", f"under version {other}")
        page.press("Every input's PSI", "summary")
        page.find("#distribution p", "These rest on 160 decisions")
        page.find("#distribution tr", f"Income{psi:.3f}, alarm")
        looks_right(page)


def test_monitoring_says_whose_figures_it_shows(page, service):
    registry = Registry(service.models)
    live, other = registry.names()
    promotion.set_shadow(registry, other)
    eventually(lambda: service.get("/monitoring").json()["shadow"])
    go(page, "Monitoring")
    page.find("p", f"Answering now: boosted of version {live}, at a cutoff of 30%")
    page.find("tr", "All versions, in the whole log607")
    page.find("p", "which is too little to go by")
    page.find(".tiles", "Its cutoff30%The live cutoff30%")
    go(page, "Strategy")
    page.find(".differences tr", f"Version{live}{other}")
    page.press("What each step catches")
    page.find("tr", "Rule R1Shadow")
    looks_right(page)
    promotion.set_shadow(registry, live)
    eventually(lambda: service.get("/versions").json()["about_the_shadow"])
    go(page, "Versions")
    page.find(".warnings", "It is just what is live")
    promotion.set_shadow(registry, None)


def test_versions_and_the_report_say_what_is_really_answering(page, service):
    live, other = Registry(service.models).names()
    auc = service.get("/metrics").json()["models"]["scorecard"]["auc"]
    with promoted(service, model="scorecard", cutoff=0.25):
        go(page, "Versions")
        page.find(".tiles", f"ModelscorecardCutoff25%Its test AUC{auc:.3f}")
        cells = page.find("tr", "live").find_elements("tag name", "td")
        assert [cell.text for cell in cells[-3::2]] == ["scorecard", f"{auc:.3f}"]
        trained_cutoff = load_from_registry(service.models).version.cutoffs["boosted"]
        page.find("tr", f"the first version{round(100 * trained_cutoff, 3):g}%")
        looks_right(page)
        page.press(live, "td a")
        page.find(".warnings", "Answering now: scorecard of this version, at a cutoff of 25%")
    stored = Registry(service.models).promotions_file
    whole = stored.read_text()
    damaged = shutil.copytree(service.models / other, service.models / "damaged")
    next(damaged.glob("*.npy")).write_bytes(b"")
    stored.write_text(whole.replace(live, "damaged"))
    eventually(lambda: service.get("/versions").json()["fault"])
    go(page, "Versions")
    assert page.find("tr", "promoted, but not answering").text.startswith("damaged")
    assert page.find("tr", "live").text.startswith(live)
    stored.write_text(whole)
    shutil.rmtree(damaged)
    eventually(lambda: not service.get("/versions").json()["fault"])


def test_a_report_prints_whole_from_the_console(page, service):
    go(page, "Versions")
    page.press("", "td a")
    page.find("td", SCRIPT)
    looks_right(page)
    page.press("Fairness", "nav a")
    assert page.run("return arguments[0].getBoundingClientRect().top", page.find("#fairness")) < 50
    assert page.run(
        "const body = arguments[0].closest('body'); return body.scrollWidth <= body.clientWidth",
        page.find("#fairness"),
    )
    (file := page.downloads / "report.pdf").write_bytes(base64.b64decode(page.driver.print_page()))
    text = subprocess.check_output([needs("pdftotext"), "-layout", file, "-"], text=True)
    card = load_from_registry(
        service.models, name=Registry(service.models).names()[1]
    ).version.summary.scorecard
    printed = [
        line.split()[-1] for line in text.split("The scorecard\n")[1].splitlines() if line.strip()
    ]
    assert text.count("\f") > 3
    assert {str(line.points) for part in card for line in part.lines} <= set(printed)


@pytest.mark.parametrize(
    ("route", "kind", "answer"),
    [
        ("/predict", None, '"trial": true'),
        ("/predict/batch", "text/csv", '"decision_id","id"'),
        ("/outcomes", None, '"rejected": []'),
    ],
)
def test_the_references_examples_work_and_decide_nothing(page, service, route, kind, answer):
    page.run("sessionStorage.clear()")
    page.open(f"{service.url}/docs")
    page.press("Authorize")
    page.run("arguments[0].focus()", page.find(".auth-container input"))
    page.type(ADMIN_KEY, Keys.ENTER)
    page.find("button.authorize.locked")
    eventually(lambda: not page.all(".modal-ux"))
    page.press("", f"button:has([data-path='{route}'])")
    page.press("Try it out")
    if kind:
        page.run("arguments[0].focus()", page.find(".body-param-content-type select"))
        page.type("t")
        eventually(lambda: page.find("textarea").get_attribute("value").startswith("applied_on,"))
    page.press("Execute")
    page.find(".live-responses-table", answer)
    assert service.get("/monitoring").json()["decisions"] == 608


# These add to the log, so they come after the tests that count its decisions.


def test_a_notice_is_issued_only_by_its_button_and_outlives_an_override(page, service, request):
    template = service.models / "notice.html"
    request.addfinalizer(partial(template.write_text, template.read_text()))
    template.write_text("<body><p>Our own letter, for a score of {{ score }}.</p></body>")
    sent = records(hostile(simulate(1).table))[0] | {ID: "told", "loan_amount": 46000}
    path = f"/decisions/{service.post('/predict', json=sent).json()['decision_id']}"
    go(page, "Decisions")
    look_up(page, "told")
    page.press("The notice")
    page.find(".not-to-send", "PREVIEW")
    assert service.get(f"{path}/notices").json() == []
    looks_right(page)
    page.press("Issue it")
    page.find(".soft", "has been issued")
    (issued,) = service.get(f"{path}/notices").json()
    assert page.download("Download").read_text() == issued["page"]

    service.post(f"{path}/review", json={"decision": "approve", "why": "Payslips seen"})
    page.press("The decision")
    page.find(".verdict", "Overridden: approve")
    assert not page.all(".offer")
    page.press("A notice of the decline was issued")
    page.find("p", "Our own letter")


def test_reasons_can_be_given_after_a_decline_that_had_none(page, service):
    referral = service.get("/decisions?decision=refer&reviewed=false").json()[0]
    path = f"/decisions/{referral['decision_id']}"
    service.post(f"{path}/review", json={"decision": "decline", "why": "By telephone"})
    go(page, "Decisions")
    page.fill("Application id or decision id", f"{referral['decision_id']}\n")
    page.find("#ruling", "It has no notice until")
    page.fill("Reasons for the applicant", "Unable to verify income")
    page.press("Record the reasons")
    page.press("The notice")
    page.find(".main ol li", "Unable to verify income")
