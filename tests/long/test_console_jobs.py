"""A credit team's day in the console. Each action is double-clicked, and loses a reply."""

import itertools
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from selenium.webdriver.common.keys import Keys

from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from loanscore_app.service.keys import Keys as ApiKeys
from loanscore_training.data.simulation import ID
from tests.app.api.lender_with_lists import applicants, train_with_lists
from tests.in_process import small_applications
from tests.lenders import add_product, bearer
from tests.long.browser import Browser
from tests.long.test_console import SCRIPT, go, in_each_browser, looks_right, sign_in
from tests.long.unreliable_proxy import unreliable_proxy
from tests.running import Server, eventually
from tests.tapes import outcomes_by_pandas, simulated_tape

pytestmark = pytest.mark.long
NUMBERS = itertools.count()
_, _, SENT, _ = applicants(300, seed=1)
GOOD = SENT[0] | {"income": 90_000, "loan_amount": 3000, "debt_to_income": 8, "earlier": []}
RECORD = {"amount": 500, "opened": "2015-01-05", "due": "2015-02-04", "repaid": None}
STRATEGY = """
cutoff = 0.4
amount = "loan_amount"
loss_given_default = 0.5
rules = [
    {code = "R1", when = "loan_amount == 7777", then = "refer", text = "<b>An odd amount</b>"},
    {code = "R2", when = "debt_to_income > 70", then = "decline", text = "Too much debt"},
]
grades = [{name = "A", below = 0.1, rate = 0.08}, {name = "B", rate = 0.2}]
"""
SCOPES = {
    "ada": ["review"],
    "manager": ["propose", "read"],
    "approver": ["approve"],
    "analyst": ["read", "score"],
}


@pytest.fixture(scope="module")
def registry(small_registry, tmp_path_factory):
    """The default product has a list. `cards` and `cars` have one plain table each."""
    models = train_with_lists(tmp_path_factory.mktemp("jobs") / "models")
    (models / "own.toml").write_text(STRATEGY)
    promotion.promote(Registry(models), None, strategy_file=models / "own.toml")
    with (models / "config.toml").open("a") as config:
        config.write('\n[notice]\ncurrency = "€"\n')
    for name in ("cards", "cars"):
        add_product(models, name, small_registry)
    return models


@in_each_browser
def team(request, registry, tmp_path_factory):
    start, width, database = request.param
    folder = tmp_path_factory.mktemp("team")
    models = shutil.copytree(registry, folder / "models")
    stored = ApiKeys(Registry(models))
    keys = {name: stored.create(name, scopes) for name, scopes in SCOPES.items()}
    keys["ben"] = stored.create("ben", ["review"], products=["default", "cards"])
    keys["cars"] = stored.create("cars", ["admin"], products=["cars"])
    settings = {}
    if database:
        settings = {"database_url": request.getfixturevalue(database).new_database(), "workers": 2}
    with Server(models, **settings) as server, unreliable_proxy(server) as proxy:
        server.post("/predict/batch", json=[one | {ID: f"L{at:04}"} for at, one in enumerate(SENT)])
        browser = Browser(start, folder)
        try:
            browser.resize(width)
            yield SimpleNamespace(browser=browser, server=server, proxy=proxy, keys=keys)
        finally:
            browser.driver.quit()


@pytest.fixture
def page(team):
    team.browser.errors.clear()
    yield team.browser
    looks_right(team.browser)
    assert not team.browser.errors


def work_as(team, name, at=""):
    sign_in(team.browser, team.proxy, team.keys[name], at)
    team.browser.find("#sign-out")
    team.browser.settled()


def act(team, button, path):
    team.proxy.path, team.proxy.to_lose = path, 1
    team.browser.double_click(button)
    eventually(lambda: not team.proxy.to_lose)


def referred(team, **changes):
    sent = GOOD | {ID: f"case-{next(NUMBERS)}", "loan_amount": 7777} | changes
    answer = team.server.post("/predict", json=sent).json()
    assert answer["decision"] == "refer"
    return answer


def open_case(team, answer, who="ada"):
    work_as(team, who, f"#case/id%3D{answer['decision_id']}")
    team.browser.find("h2", "Why it was referred")


def logged(team, answer):
    return team.server.get(f"/decisions/{answer['decision_id']}").json()


def in_force(team, strategy_id):
    """Wait until every worker is likely to have followed the registry."""
    eventually(
        lambda: all(
            team.server.get("/strategy", headers={"Connection": "close"}).json()["id"]
            == strategy_id
            for _ in range(10)
        )
    )


def test_an_underwriter_works_through_one_queue_over_products(team, page):
    get = team.server.get
    for product in ("cards", "cars"):
        unusual = small_applications(1)[0] | {"id": f"of-{product}", "home": "a boat"}
        team.server.post(f"/products/{product}/predict", json=unusual)
    first = referred(team, debt_to_income=None)
    own = sum(
        len(get(f"{at}/decisions?decision=refer&reviewed=false").json())
        for at in ("", "/products/cards")
    )

    work_as(team, "ben")
    page.find(".tiles", f"Waiting{own}For a day or more0")
    assert "of-cars" not in page.text("main")
    page.fill("Why", "Rule R1")
    page.press("Filter")
    eventually(lambda: len(page.all("tbody tr")) < own)
    row = page.find("tbody tr", first["id"]).get_attribute("textContent")
    assert "Rule R2, “Too much debt”, could not be checked, because Debt to income has no" in row
    assert "€7,777" in row
    looks_right(page)

    go(page, "Referrals")
    page.press("of-cards", "td a")
    page.find(".causes", "Home is a new category")
    page.find("mark", "a boat")
    assert "/products/cards/" in page.driver.current_url
    page.type("n")
    page.find(".causes", "<b>An odd amount</b>")
    page.find("p", f"{first['id']}, decided at")


def test_a_case_keeps_the_words_of_the_strategy_that_referred_it(team, page):
    earlier = referred(team)
    ruling = {"decision": "decline", "why": "Forged payslips", "reasons": ["Income"]}
    team.server.post(f"/decisions/{earlier['decision_id']}/review", json=ruling)
    answer = referred(team, **{ID: earlier["id"], "earlier": [RECORD | {"kind": SCRIPT}] * 250})
    registry = Registry(team.server.models)
    (file := team.server.models / "bare.toml").write_text("cutoff = 0.4")
    in_force(team, promotion.promote(registry, None, strategy_file=file).live.strategy.id)
    try:
        open_case(team, answer)
        page.find(".causes", "Rule R1, “<b>An odd amount</b>”, applies.")
        page.find(".history", "Forged payslips")
        page.find("tr", "Loan amount€7,777")
        page.find(".records tr", f"{SCRIPT}")
        page.find(".soft", "the last 200 of the 250")
        page.find("tr", "Share of income0.08641")
    finally:
        in_force(team, promotion.rollback(registry).live.strategy.id)


def test_a_field_is_corrected_and_rescored_once(team, page):
    answer = referred(team)
    open_case(team, answer)
    page.press("Correct a field")
    page.press("Rescore")
    page.find("[role=alert]", "No field has been changed")
    page.fill("Loan amount", "lots\n")
    page.find(".fault", "is not a number")
    page.fill("Loan amount", "3,000\n")
    page.find(".trial-answer .verdict", "approvetrial")
    assert "superseded_by" not in logged(team, answer)
    page.fill("Approve", " ")
    page.press("Record the ruling")
    page.find("[role=alert]", "Rescore your correction first")
    looks_right(page)
    act(team, "Rescore", "rescore?trial=false")
    page.find(".history", "with R1")
    page.find("tr", "Loan amount3,000")
    (application,) = team.server.get("/applications", params={"id": answer["id"]}).json()
    assert [one["decision"] for one in application["decisions"]] == ["refer", "approve"]


def test_an_approval_on_other_terms_leads_to_the_next_case(team, page):
    answer, following = referred(team), referred(team)
    open_case(team, answer)
    page.fill("Approve", " ")
    page.fill("Why. The", "Short time in the job")
    page.fill("Amount (€)", "5.000\n")
    page.press("Record the ruling")
    assert page.shows_on_screen(page.find("[role=alert]", "The amount must be a sum"))
    page.fill("Amount (€)", "50,000")
    page.press("Record the ruling")
    page.find("[role=alert]", "more than the €7,777 that was asked for")
    page.fill("Amount (€)", "5,000")
    page.fill("Rate (%", "12,9")
    page.fill("Term (months)", "24")
    page.fill("Conditions", "Two payslips")
    looks_right(page)
    act(team, "Record the ruling", "/review")
    page.find("#ruling", "With an amount of €5,000, a rate of 12.9%, a term of 24 months.")
    assert not page.all("[role=alert]")
    review = logged(team, answer)["review"]
    terms = [review[name] for name in ("by", "amount", "rate", "term", "conditions")]
    assert terms == ["ada", 5000, 0.129, 24, ["Two payslips"]]
    page.type(Keys.ENTER)
    page.find("p", f"{following['id']}, decided at")

    page.fill("The applicant withdrew", " ")
    act(team, "Record the ruling", "/withdraw")
    page.find("#ruling", "The applicant withdrew, as ada")
    go(page, "Referrals")
    page.press("Ruled on")
    assert answer["id"] in page.find("tbody tr", "ada").text


def test_a_decline_is_previewed_and_its_note_outlasts_a_new_key(team, page):
    answer = referred(team)
    stored = ApiKeys(Registry(team.server.models))
    name = f"cy{next(NUMBERS)}"
    team.keys[name] = stored.create(name, ["review"])
    open_case(team, answer, name)
    page.fill("Decline", " ")
    page.fill("Why. The", "Called the employer")
    page.fill("Reasons for the applicant", "Unable to verify income")
    page.press("Preview the letter")
    page.find(".main ol li", "Unable to verify income")
    looks_right(page)

    team.server.run("keys", "revoke", name)
    page.driver.refresh()
    page.find("[role=alert]", "That key is not valid")
    page.fill("API key", f"{stored.create(name, ['review'])}\n")
    assert page.field("Why. The").get_attribute("value") == "Called the employer"
    act(team, "Record the ruling", "/review")
    page.find(".verdict", "Ruled: decline")
    assert logged(team, answer)["review"]["reasons"] == ["Unable to verify income"]


def test_a_ruling_that_a_colleague_overtook_says_so(team, page):
    answer = referred(team)
    open_case(team, answer)
    ruling = {"decision": "approve", "why": "Seen"}
    path = f"/decisions/{answer['decision_id']}/review"
    team.server.post(path, json=ruling, headers=bearer(team.keys["ben"]))
    page.fill("Approve", " ")
    page.fill("Why. The", "Mine")
    page.press("Record the ruling")
    page.find("[role=alert]", "This was not recorded. ben has already ruled")


def test_a_pasted_list_is_read_as_a_table_and_shows_its_derived_inputs(team, page):
    work_as(team, "analyst", "#score")
    box = page.field("Earlier")
    # Only the days on which they were opened show that the day comes first.
    rows = "Note\tOpened\tDue\trepaid\tAmount\n" + "".join(
        f"x\t{day}/01/2015\t02/03/2015\t{{0}}\t1.200,50\n" for day in (13, 14, 15)
    )
    page.paste(box, rows.format("soon"))
    page.press("Score as a trial")
    page.find(".fault", "Row 2, Repaid: 'soon' is not a date")
    looks_right(page)
    page.paste(box, rows.format("01/04/2015"))
    page.press("Score as a trial")
    page.find("tr", "Late loans3")
    trial = team.server.get(f"/decisions/{page.find('#result a').text}").json()
    record = trial["inputs"]["earlier"][0]
    assert (record["due"], record["repaid"]) == ("2015-03-02", "2015-04-01")
    page.paste(box, rows.format("").replace("2015", "2035"))
    page.press("Score as a trial")
    page.find(".causes", "Earlier: 3 of its records did not count")
    page.paste(box, "1\t2\t3\t4\n5\t6\t7\t8")
    page.press("Score as a trial")
    page.find(".fault", "Add a row of column names.")
    page.paste(box, rows.partition("\n")[0])
    page.press("Score as a trial")
    page.find("tr", "Late loans0")


def edit(page, old, new):
    box = page.find(".code-box textarea")
    text = box.get_attribute("value")
    assert old in text
    page.paste(box, text.replace(old, new))
    return text[: text.index(old)].count("\n") + 1


def latest_proposal(team):
    return team.server.get("/proposals").json()[-1]


def test_an_open_editor_does_not_undo_a_colleagues_change_unseen(team, page):
    work_as(team, "manager", "#edit")
    edit(page, "> 70", "> 60")
    registry = Registry(team.server.models)
    in_force(team, promotion.promote(registry, None, cutoff=0.35).live.strategy.id)
    try:
        page.fill("Why, for the approver", "Less debt")
        page.press("Propose it")
        page.find("[role=alert]", "Nothing was proposed")
        page.find(".differences tr", "Cutoff35%40%")
    finally:
        in_force(team, promotion.rollback(registry).live.strategy.id)


def test_a_manager_edits_and_tests_a_strategy_and_an_approver_settles_it(team, page):
    work_as(team, "manager", "#strategy")
    page.press("Edit it")
    line = edit(page, "debt_to_income > 70", "debt_to_income > > 40")
    page.find("#check", f"Line {line}: rule R2, when")
    assert page.find(".line-numbers .marked").text == str(line)
    looks_right(page)
    edit(page, "> > 40", "> 40")
    page.find(".differences tr", "Rule R2, whendebt_to_income > 70debt_to_income > 40")
    text = page.find(".code-box textarea").get_attribute("value")
    page.press("Back-test it")
    backtest = team.server.post("/proposals?trial=true", json={"strategy": text}).json()[
        "evidence"
    ]["backtest"]
    live, proposed = (f"€{backtest[side]['expected_profit']:,.0f}" for side in ("live", "proposed"))
    page.find("#result tr", f"Expected profit{live}{proposed}")
    page.find("figcaption", "Expected profit against cutoff")
    looks_right(page)

    page.fill("As a test", " ")
    page.fill("Share of applications", "50")
    page.fill("Why, for the approver", SCRIPT)
    act(team, "Propose it", "/proposals")
    page.find("h2", "Test a new strategy on 50% of applications")
    page.find("button", "Withdraw it")
    (proposal,) = team.server.get("/proposals").json()

    work_as(team, "approver")
    page.press("Test a new strategy", "td a")
    page.find(".differences tr", "debt_to_income > 40")
    page.find("tr", f"Expected profit{live}{proposed}")
    looks_right(page)
    act(team, "Approve it", "/approve")
    page.find("#ruling", "It was approved by approver")
    assert not page.all("[role=alert]")

    fresh = {"headers": {"Connection": "close"}}
    eventually(lambda: all(team.server.get("/tests", **fresh).json() for _ in range(10)))
    answers = team.server.post("/predict/batch", json=SENT[:80]).json()
    tested = sum(answer["arm"] == "test" for answer in answers)
    work_as(team, "manager", "#proposals")
    page.find("tr", f"Applications{80 - tested}{tested}")
    looks_right(page)
    page.press("End the test")
    page.fill("Why, for the approver", "It works")
    act(team, "Propose it for all", "/proposals")
    page.find("h2", "Put a new strategy live")
    adopting = latest_proposal(team)
    assert adopting["change"]["deployment"] == proposal["change"]["deployment"]

    work_as(team, "approver", f"#proposals/{adopting['id']}")
    page.fill("Why, for the record", "Too early")
    act(team, "Reject it", "/reject")
    page.find("#ruling", "It was rejected by approver")
    assert [one["state"] for one in team.server.get("/proposals").json()] == [
        "approved",
        "rejected",
    ]


def test_an_analyst_drops_a_tape_and_downloads_the_book(team, page):
    decisions = team.server.get("/decisions?limit=300").json()
    lent = {one["id"]: one["decision_id"] for one in decisions if one["decision"] == "approve"}
    decline = next(one for one in decisions if one["decision"] == "decline")
    override = {"decision": "approve", "why": "Known to us"}
    path = f"/decisions/{decline['decision_id']}/review"
    team.server.post(path, json=override, headers=bearer(team.keys["ben"]))
    tape = simulated_tape([0.06] * 300, months=4, then=12)
    tape = tape[tape.id.isin(lent)]
    years_on = pd.Timestamp.now().year + 1 - 2021
    for name in ("as_of", "booked_on"):
        tape[name] = (tape[name].str[:4].astype(int) + years_on).astype(str) + tape[name].str[4:]
    file = page.downloads / "tape.csv"
    stranger = tape[:1].assign(id="=nobody")
    pd.concat([stranger, tape.assign(balance=tape.amount / 2)]).to_csv(file, index=False)

    work_as(team, "analyst", "#monitoring")
    assert "Book" not in page.text("nav")
    page.press("load a tape")
    page.find(".drop")
    team.proxy.path, team.proxy.to_lose = "/loans", 1
    page.all("[type=file]")[0].send_keys(str(file))
    page.find("#result .tiles", f"Rows recorded{len(tape):,}Rows rejected1")
    page.find(".tiles", f"Lent€{tape.groupby('id').amount.first().sum():,}")
    page.find("tr", "benOverrode a decline1")
    page.find("h2", "Early arrears")
    assert "No loan is known" not in page.text("main")

    vintages = pd.read_csv(page.download("Download vintages.csv", "vintages.csv"), index_col=0)
    outcomes = outcomes_by_pandas(tape, 12)
    expected = outcomes.groupby(tape.groupby("id").booked_on.first().str[:7]).mean()
    assert vintages.Defaulted.sort_index().tolist() == pytest.approx(expected.tolist())
    page.fill("Scenario", "Defaults at tw")
    loss = team.server.get("/forecast?multiple=2").json()["lifetime"]["loss"]
    page.find("#forecast .tiles", f"Lifetime loss€{loss:,.0f}")
    page.run("for (const folded of document.querySelectorAll('details')) folded.open = true")
    assert len(page.all("main .download")) == len(page.all("main table"))
    looks_right(page)
    go(page, "Score")
    page.find("nav a", "Book")


def test_a_lender_with_one_product_and_no_tape_has_no_empty_page(team, page):
    team.server.post("/products/cars/predict/batch", json=small_applications(20))
    work_as(team, "cars")
    assert "/products/cars/" in page.driver.current_url
    names = page.text("nav").split()
    assert names == [
        "Score",
        "File",
        "Referrals",
        "Decisions",
        "Monitoring",
        "Strategy",
        "Versions",
        "API",
    ]
    assert page.text("#products") == ""
    for name in names[:-1]:
        go(page, name)
        assert not page.all("[role=alert]")
        assert "Product" not in page.text("main")
