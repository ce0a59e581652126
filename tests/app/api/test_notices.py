"""The letter for a decline: what it says, when it is a draft, and how it is kept."""

import io
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest
import tomli_w
from markupsafe import Markup

from loanscore.registry.loading import load_from_registry
from loanscore.version.wording import Wording
from loanscore_app.log import lookup
from loanscore_app.log.database import Database
from loanscore_app.log.tables import notices
from loanscore_app.service.notices.reasons import grounds_of
from loanscore_training.data.simulation import ID
from tests.books import ROOT, records
from tests.in_process import LocalService, small_applications
from tests.running import Server, eventually, loanscore

STRATEGY = """
cutoff = 0.9
amount = "loan_amount"
rules = [
    { code = "R1", when = "loan_amount == 7000", then = "refer", text = "Suspected fraud" },
    { code = "R2", when = "loan_amount == 8000", then = "decline", text = "A rule of ours" },
]
grades = [{ name = "A", rate = 0.079, limit = 20000 }]
limit_text = "Too much <b>credit</b>"
offer = { least = 1000, step = 100 }
"""
APPROVED, REFERRED, RULED_OUT, OVER_LIMIT = 5000, 7000, 8000, 30_000
NOTICE = {
    "creditor": "Example & Co",
    "address": "1 Lender Street\nLendertown",
    "agency": "The Overseer, 2 Agency Street",
    "currency": "$",
    "offer_days": 30,
    "bureau": {"name": "The Bureau", "address": "3 Bureau Street", "telephone": "555-0100"},
    "addressee": {"name": "full_name", "address": ["street", ["city", "zip"]]},
}
ADDRESSEE = {"full_name": "Zed <Quill>", "street": "9 Elm Row", "city": "Yonder", "zip": "02134"}
POOR = {"bureau_score": 590, "debt_to_income": 38, "card_utilisation": 90, "years_employed": 1}
RELEASED_TEMPLATE = (ROOT / "tests/formats/faults/models/notice.html").read_text()
DECLINE = {"decision": "decline", "why": "A note of our own"}


class Desk:
    """A running service whose config file the tests rewrite."""

    def __init__(self, server, application):
        self.server, self.get, self.post = server, server.get, server.post
        self.application = application | POOR | ADDRESSEE | {"loan_amount": APPROVED}
        self.template = server.models / "notice.html"
        self.inputs = load_from_registry(server.models).version.schema.names

    def configure(self, *, word="Poor", without=(), **changes):
        """Every input is described, by a sentence that begins with `word`, unless that is None."""
        kinds = Wording.model_fields.keys() - {"inputs", "code"}
        reasons = {name: dict.fromkeys(kinds, f"{word} {name}") for name in self.inputs if word}
        notice = {name: value for name, value in (NOTICE | changes).items() if name not in without}
        text = tomli_w.dumps({"notice": notice, "reasons": reasons})
        (saved := self.server.models / "saved").write_text(text)
        saved.replace(self.server.models / "config.toml")

        def is_followed():
            tried = self.post("/explain?trial=true", json=self.application).json()
            words = {reason["text"].split()[0] for reason in tried["reasons"]}
            return words == {word} if word else not words & {"Poor", "Weak"}

        eventually(is_followed, 10)

    def decide(self, amount, route="/predict", **changes):
        answer = self.post(route, json=self.application | {"loan_amount": amount} | changes).json()
        return f"/decisions/{answer['decision_id']}"

    def key(self, scope):
        made = self.server.run("keys", "create", f"only-{scope}", "--scope", scope)
        headers = {"Authorization": f"Bearer {made.stdout.strip()}"}
        eventually(lambda: self.get("/schema", headers=headers).is_success)
        return headers


def under_the_strategy(models):
    (file := models / "strategy.toml").write_text(STRATEGY)
    loanscore("promote", "--strategy", file, models=models)
    return models


@pytest.fixture(scope="module")
def running(copy_registry):
    # Every test sends the same id, and none may be held by another's ruling.
    with Server(under_the_strategy(copy_registry()), application_days=0) as server:
        yield server


@pytest.fixture(scope="module")
def usual_config():
    """It holds when the usual config file was written. Most tests leave that file as it is."""
    return SimpleNamespace(written_at=None)


@pytest.fixture
def desk(running, application, trained, usual_config):
    shutil.copy(trained.path.parent / "notice.html", running.models)
    desk, config = Desk(running, application), running.models / "config.toml"
    if not config.exists() or config.stat().st_mtime_ns != usual_config.written_at:
        # The wording is changed twice, since that shows when the service has read the file.
        desk.configure(word="Weak")
        desk.configure()
        usual_config.written_at = config.stat().st_mtime_ns
    return desk


def status(reply):
    assert reply.status_code == 200, reply.text
    return reply.headers["Loanscore-Notice"]


def text_of(reply):
    return Markup(reply.text.partition("<body>")[2]).striptags()


def listed(reply, tag):
    """The principal reasons are the last `ol`, and the key factors the last `ul`."""
    items = re.findall(rf"<{tag}>(.*?)</{tag}>", reply.text, re.DOTALL)[-1]
    return [Markup(item).unescape() for item in re.findall(r"<li>(.*?)</li>", items)]


def test_the_stock_letter_has_all_that_the_law_lists(desk):
    path = desk.decide(OVER_LIMIT)
    answer, reply = desk.get(path).json(), desk.get(f"{path}/notice")
    decided_on = date.fromisoformat(answer["decided_at"][:10])
    assert status(reply) == "issued"
    assert listed(reply, "ol") == ["Too much <b>credit</b>"]
    for words in [
        "Example & Co 1 Lender Street Lendertown",
        "Zed <Quill> 9 Elm Row Yonder 02134",
        "cannot grant the credit",
        "lend you $20,000, at a rate of 7.9%",
        f"by {decided_on + timedelta(days=30)}",
        "The Bureau 3 Bureau Street Telephone: 555-0100",
        "did not make our decision",
        "free copy of your report",
        "within 60 days",
        "right to dispute",
        f"On {decided_on}, Example & Co scored your application at {answer['score']}.",
        "Equal Credit Opportunity Act",
        "The Overseer, 2 Agency Street",
    ]:
        assert words in text_of(reply)
    assert not re.search(r"\[|DRAFT|PREVIEW", text_of(reply))


@pytest.mark.parametrize("setting", NOTICE)
def test_a_letter_that_lacks_a_setting_is_a_draft_and_is_not_kept(desk, setting):
    path = desk.decide(OVER_LIMIT)
    desk.configure(without=[setting])
    draft = desk.get(f"{path}/notice")
    assert status(draft) == "draft"
    assert text_of(draft).count("under [notice] in config.toml") == 1
    assert re.search(rf"DRAFT: .* set {setting}\b", text_of(draft))
    assert desk.get(f"{path}/notices").json() == []
    desk.configure()
    assert status(desk.get(f"{path}/notice")) == "issued"


def test_a_faulty_setting_is_the_services_fault_and_is_named(desk):
    path = desk.decide(OVER_LIMIT)
    config = desk.server.models / "config.toml"
    sound = config.read_bytes()
    config.write_bytes(sound.replace(b"creditor", b"creditr"))
    reply = desk.get(f"{path}/notice")
    config.write_bytes(sound)
    assert reply.status_code == 503
    assert "creditr" in reply.json()["detail"]


def test_a_lender_may_have_no_bureau_no_addressee_and_no_offer(desk):
    desk.configure(bureau=False, addressee=False, without=["currency", "offer_days"])
    path = desk.decide(REFERRED)
    desk.post(f"{path}/review", json=DECLINE | {"reasons": ["Unable to verify income"]})
    reply = desk.get(f"{path}/notice")
    assert status(reply) == "issued"
    assert not re.search(r"report|Quill|\[", text_of(reply))


@pytest.mark.parametrize("absent", [None, " ", {"first": "Zed"}])
def test_an_application_with_no_name_gets_a_draft(desk, absent):
    draft = desk.get(f"{desk.decide(OVER_LIMIT, full_name=absent)}/notice")
    assert status(draft) == "draft"
    assert "logged with nothing in one or more of full_name" in text_of(draft)


@pytest.mark.parametrize("empty", [["street"], ["city", "zip"]])
def test_half_an_address_makes_a_draft(desk, empty):
    draft = desk.get(f"{desk.decide(OVER_LIMIT, **dict.fromkeys(empty))}/notice")
    assert status(draft) == "draft"


def test_an_input_that_is_known_only_by_name_makes_a_draft_until_it_is_described(desk):
    desk.configure(word=None)
    path = desk.decide(REFERRED, purpose="small business")
    offered = desk.get(f"{path}/sentences").json()
    (chosen,) = [one["text"] for one in offered if one["features"] == ["purpose"]]
    desk.post(f"{path}/review", json=DECLINE | {"reasons": [chosen, "Unable to verify income"]})
    draft = desk.get(f"{path}/notice")
    assert status(draft) == "draft"
    assert re.search(r"A description of [\w, ]*purpose", text_of(draft))

    desk.configure()
    letter = desk.get(f"{path}/notice")
    assert status(letter) == "issued"
    assert listed(letter, "ol") == ["Poor purpose", "Unable to verify income"]


def test_a_declines_own_reason_stands_unless_it_rested_on_a_name(models, application):
    with Server(models) as server:
        desk = Desk(server, application | {"purpose": "small business", "term": 60})
        desk.configure(word=None)
        by_name = desk.decide(APPROVED)
        desk.configure(word="Weak")
        described = desk.decide(APPROVED)
        desk.configure()
        given = desk.get(by_name).json()["reasons"]
        undescribed = load_from_registry(models).version.schema.fields
        undescribed = {field.name for field in undescribed if not field.wording.is_described}
        assert any(one["features"][0] in undescribed for one in given)
        assert listed(desk.get(f"{by_name}/notice"), "ol") == [
            f"Poor {one['features'][0]}" if one["features"][0] in undescribed else one["text"]
            for one in given
        ]
        as_issued = [one["text"] for one in desk.get(described).json()["reasons"]]
        assert listed(desk.get(f"{described}/notice"), "ol") == as_issued


@pytest.mark.parametrize("form", ["json", "csv", "parquet"])
def test_a_batchs_addressees_reach_their_letters_and_nothing_else(desk, form, tmp_path):
    rows = [
        desk.application | {"loan_amount": OVER_LIMIT, ID: f"{form}-{n}", "full_name": f"Quill {n}"}
        for n in range(3)
    ]
    rows[0]["applied_on"] = "no date"
    frame = pd.DataFrame(rows).rename(columns={"full_name": "Full Name"})
    body, kind, read = {
        "json": (json.dumps(rows), "application/json", pd.read_json),
        "csv": (frame.to_csv(index=False), "text/csv", pd.read_csv),
        "parquet": (frame.to_parquet(), "application/vnd.apache.parquet", pd.read_parquet),
    }[form]
    headers = {"Content-Type": kind, "Idempotency-Key": form}
    first, retry = (desk.post("/predict/batch", content=body, headers=headers) for _ in range(2))
    answers = read(io.BytesIO(retry.content))
    assert first.content == retry.content
    assert "Quill" not in answers.to_csv()
    for number in (1, 2):
        letter = desk.get(f"/decisions/{answers.decision_id[number]}/notice")
        assert f"Quill {number} 9 Elm Row Yonder 02134" in text_of(letter)

    single = desk.decide(OVER_LIMIT, route="/explain")
    for path in (single, f"/decisions/{answers.decision_id[1]}"):
        for route in (path, f"{path}/explanation", f"{path}/replay", "/decisions?limit=1000"):
            assert not re.search("Quill|Elm Row", desk.get(route).raise_for_status().text)
    desk.server.run("log", "export", "-o", tmp_path / "log.csv")
    assert not re.search("Quill|Elm Row", (tmp_path / "log.csv").read_text())


def test_erasing_leaves_no_byte_of_an_addressee_and_a_trial_keeps_none(desk):
    def is_stored(name):
        files = (desk.server.models / "log").glob("decisions.sqlite*")
        return any(name.encode() in file.read_bytes() for file in files)

    desk.decide(OVER_LIMIT, route="/predict?trial=true", full_name="Tried Only")
    path = desk.decide(OVER_LIMIT, full_name="Soon Forgotten", **{ID: "forgotten"})
    assert status(desk.get(f"{path}/notice")) == "issued"
    assert (is_stored("Soon Forgotten"), is_stored("Tried Only")) == (True, False)
    desk.server.run("log", "erase", "forgotten")
    assert not is_stored("Soon Forgotten")
    assert desk.get(f"{path}/notice").status_code == 404


def test_replicas_that_issue_at_once_give_one_letter_which_outlives_all_change(
    copy_registry, new_log, application, tmp_path
):
    url = new_log()
    with (
        Server(under_the_strategy(copy_registry()), database_url=url) as one,
        Server(under_the_strategy(copy_registry()), database_url=url) as other,
    ):
        desks = [Desk(one, application), Desk(other, application)]
        desks[0].configure()
        desks[1].configure(word="Weak", creditor="Another name")
        batch = [desks[0].application | {"loan_amount": OVER_LIMIT}] * 6
        answers = one.post("/predict/batch", json=batch).json()
        paths = [f"/decisions/{answer['decision_id']}/notice" for answer in answers]
        with ThreadPoolExecutor(4) as pool:
            for path in paths:
                replies = pool.map(lambda desk, path=path: desk.get(path), desks * 2)
                (page,) = {reply.raise_for_status().text for reply in replies}

        desks[0].configure(word="Weak", without=["creditor"])
        desks[0].template.write_text("{% broken")
        assert one.get(paths[-1]).text == one.get(f"{paths[-1]}?preview=true").text == page
        desks[0].template.unlink()
        one.run("backup", tmp_path / "backup")
        one.run("log", "purge", "--older-than", "0", "--yes")
        with closing(Database(url)) as log, log.reading() as connection:
            assert connection.execute(notices.select()).all() == []
        one.run("restore", tmp_path / "backup", "--undo-purges")
        assert one.get(paths[-1]).text == page


def test_looking_issues_nothing(desk):
    path = desk.decide(OVER_LIMIT)
    looked = desk.get(f"{path}/notice?preview=true")
    assert (status(looked), "PREVIEW" in text_of(looked)) == ("preview", True)
    assert desk.get(f"{path}/notice?prevew=true").status_code == 422
    assert desk.get(f"{path}/notices").json() == []


def test_a_letter_that_a_ruling_overtakes_stays_on_record(desk):
    overridden, reworded = desk.decide(OVER_LIMIT), desk.decide(OVER_LIMIT)
    pages = [desk.get(f"{path}/notice").text for path in (overridden, reworded)]
    desk.post(f"{overridden}/review", json={"decision": "approve", "why": "Payslips seen"})
    assert desk.get(f"{overridden}/notice").status_code == 409
    assert [one["page"] for one in desk.get(f"{overridden}/notices").json()] == pages[:1]

    desk.post(f"{reworded}/review", json=DECLINE)
    assert desk.get(f"{reworded}/notice").text == pages[1]
    desk.post(f"{reworded}/review", json=DECLINE | {"reasons": ["Unable to verify income"]})
    second = desk.get(f"{reworded}/notice")
    assert listed(second, "ol") == ["Unable to verify income"]
    assert [one["page"] for one in desk.get(f"{reworded}/notices").json()] == [
        pages[1],
        second.text,
    ]


@pytest.mark.parametrize("amount", [REFERRED, APPROVED])
def test_a_persons_decline_has_no_notice_until_it_has_reasons(desk, amount):
    path = desk.decide(amount, route="/explain")
    assert desk.get(f"{path}/notice").status_code == 409
    desk.post(f"{path}/review", json=DECLINE)
    assert "with `reasons`" in desk.get(f"{path}/notice").json()["detail"]
    desk.post(f"{path}/review", json=DECLINE | {"reasons": ["Unable to verify income"]})
    letter = desk.get(f"{path}/notice")
    assert listed(letter, "ol") == ["Unable to verify income"]
    assert not re.search("fraud|A note of our own", letter.text)


def test_a_reviewer_chooses_reasons_and_previews_the_letter_before_ruling(desk):
    path, reviewer = desk.decide(REFERRED), desk.key("review")
    offered = [one["text"] for one in desk.get(f"{path}/sentences", headers=reviewer).json()]
    assert len(offered) > 4
    assert all(text.startswith("Poor ") for text in offered)
    body = {"reasons": [offered[1], "Unable to verify <income>"]}
    preview = desk.post(f"{path}/notice/preview", json=body, headers=reviewer)
    assert (status(preview), listed(preview, "ol")) == ("preview", body["reasons"])
    assert "review" not in desk.get(path).json()
    assert desk.get(f"{path}/notices").json() == []

    desk.post(f"{path}/review", json=DECLINE | body, headers=reviewer)
    assert text_of(preview).endswith(text_of(desk.get(f"{path}/notice", headers=reviewer)))
    assert desk.post(f"{path}/notice/preview", json=body).status_code == 409
    assert desk.post(f"{path}/notice/preview", json={"reasons": []}).status_code == 422


def test_each_route_needs_its_scope(desk):
    path, reader, scorer = desk.decide(OVER_LIMIT), desk.key("read"), desk.key("score")
    for route in ("notice", "notices", "sentences"):
        assert desk.get(f"{path}/{route}", headers=reader).status_code == 200
        assert desk.get(f"{path}/{route}", headers=scorer).status_code == 403
    for key in (reader, scorer):
        refused = desk.post(f"{path}/notice/preview", json={"reasons": ["No"]}, headers=key)
        assert refused.status_code == 403


@pytest.mark.parametrize("amount", [RULED_OUT, OVER_LIMIT])
def test_key_factors_are_the_scores_own_when_a_rule_or_a_limit_declines(desk, amount):
    poorer = {"recent_inquiries": 4, "term": 60, "purpose": "small business", "debt_to_income": 48}
    path = desk.decide(amount, **poorer)
    parts = desk.get(f"{path}/explanation").json()["contributions"]
    costliest = [part["feature"] for part in parts if part["points"] < -5]
    assert "recent_inquiries" in costliest[4:], parts
    assert listed(desk.get(f"{path}/notice"), "ul") == [
        f"Poor {name}" for name in (*costliest[:4], "recent_inquiries")
    ]


def test_every_letter_gives_one_range_which_holds_every_score(desk, fresh):
    best = {"bureau_score": 850, "debt_to_income": 0, "card_utilisation": 0, "income": 300_000}
    worst = {"bureau_score": 450, "debt_to_income": 75, "recent_inquiries": 9, "income": 15_000}
    rows = [*records(fresh.head(10)), desk.application | best, desk.application | worst]
    answers = desk.post("/predict/batch", json=[row | {"loan_amount": 8000} for row in rows]).json()
    pages = [desk.get(f"/decisions/{one['decision_id']}/notice").text for one in answers]
    ((lowest, highest),) = {re.search(r"from (-?\d+) to (\d+)", page).groups() for page in pages}
    assert all(int(lowest) <= answer["score"] <= int(highest) for answer in answers)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_unedited_template_of_the_last_release_gives_the_stock_letter(desk, ending, encoding):
    path = f"{desk.decide(OVER_LIMIT)}/notice?preview=true"
    stock = desk.get(path).text
    desk.template.write_bytes(RELEASED_TEMPLATE.replace("\n", ending).encode(encoding))
    assert desk.get(path).text == stock


def test_an_edited_template_of_the_last_release_needs_no_settings(desk):
    path = f"{desk.decide(OVER_LIMIT, purpose='small business')}/notice"
    desk.configure(word=None, without=list(NOTICE))
    named = RELEASED_TEMPLATE.replace("[The creditor's name]", "Our Bank")
    desk.template.write_text(named)
    assert "DRAFT" in text_of(desk.get(path))

    filled_in = re.sub(r'"\[The .*]"', '"Filled in"', named)
    desk.template.write_text(filled_in.replace("</main>", "{{ inputs.purpose }}</main>"))
    letter = desk.get(path)
    assert status(letter) == "issued"
    for words in ("Our Bank", "lend you 20,000, at", "from about", "small business"):
        assert words in text_of(letter)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("A\n{{ inputs.income / 0 }}", "line 2 cannot be used: it divides by zero"),
        ("", "blank page"),
        (" \r\n{# Soon #}<p></p>", "blank page"),
        ("\n\n{{ inputs.salary }}", "line 3 cannot be used: it names 'salary'"),
        ("{{ salary | money }}", "it names 'salary'"),
        ("{{ inputs['net pay'] }}", "it names 'net pay'"),
        ("{{ {'a': 1}[inputs.income] }}", "something that is absent"),
        ("{{ {'a': 1}[addressee.name] }}", "something that is absent"),
        ("{{ ('{x' ~ inputs.income ~ '}').format() }}", "one of this decision's values"),
        ("{{ [1].index(inputs.income) }}", "ValueError"),
        ("{{ reasons.clear() }}", "may not do"),
        ("\n{% for %}", "notice.html, line 2"),
        ("{{ score | stars }}", "stars"),
        ("A letter".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_template_is_named_and_no_value_is_logged(desk, template, message):
    path = desk.decide(OVER_LIMIT, income=54_321.5)
    desk.template.write_bytes(template if isinstance(template, bytes) else template.encode())
    reply = desk.get(f"{path}/notice")
    assert reply.status_code == 503
    assert message in reply.json()["detail"]
    assert message in desk.server.output
    assert not re.search(r"54321\.5|Quill", desk.server.output + reply.text)


def test_a_wrong_setting_stops_new_letters_and_loses_no_addressee(desk):
    desk.configure(word="Weak", offer_days="a month")
    path = desk.decide(OVER_LIMIT)
    assert "notice: offer_days" in desk.get(f"{path}/notice").json()["detail"]
    assert "notice: offer_days" in desk.get("/versions").json()["fault"]
    desk.configure()
    assert "Zed <Quill>" in text_of(desk.get(f"{path}/notice"))


def test_an_earlier_releases_reasons_are_reworded_only_in_the_stock_letter(tmp_path):
    models = shutil.copytree(ROOT / "tests/formats/faults/models", tmp_path / "models")
    with Server(models) as server:
        declines = server.get("/decisions?decision=decline").json()
        decline = next(one for one in declines if one.get("reasons") and not one.get("rules"))
        path = f"/decisions/{decline['decision_id']}"
        given = [reason["text"] for reason in decline["reasons"]]
        true_today = {reason["text"] for reason in server.get(f"{path}/sentences").json()}
        assert not true_today.issuperset(given)
        printed = listed(server.get(f"{path}/notice"), "ol")
        assert printed
        assert true_today.issuperset(printed)

        (models / "notice.html").write_text(re.sub(r'"\[The .*]"', '"Ours"', RELEASED_TEMPLATE))
        assert listed(server.get(f"{path}/notice"), "ol") == given


def test_a_letter_works_the_points_out_once(small_registry, tmp_path, monkeypatch):
    """A batch logs no reasons, so the letter needs them as well as its key factors."""
    with LocalService(small_registry, f"sqlite:///{tmp_path}/log.sqlite") as local:
        declined = next(
            a for a in local.batch(small_applications(40)) if a["decision"] == "decline"
        )
        logged, decider = (
            lookup.find(local.database, declined["decision_id"]),
            local.service.served.live,
        )
        explained = logged.explained(decider)["reasons"]
        points = Mock(wraps=decider.explanations.points)
        monkeypatch.setattr(decider.explanations, "points", points)
        grounds = grounds_of(logged, [], decider, reword_all=False)
    assert grounds.reasons == [reason["text"] for reason in explained]
    assert points.call_count == 1
