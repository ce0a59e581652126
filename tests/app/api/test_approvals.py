"""Once approvals are required, what decides changes only by a second person's key."""

import json
import os
import pwd
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier
from types import SimpleNamespace

import pytest

import loanscore
from loanscore.registry import approvals
from loanscore.registry.history import Author
from loanscore.registry.promotion import rollback
from loanscore.registry.registry import Registry
from loanscore_app.service.keys import Keys
from tests.books import small_book
from tests.conftest import needs
from tests.in_process import small_applications
from tests.lenders import add_product, bearer, with_products
from tests.running import ADMIN_KEY, COMMAND, Server, eventually
from tests.running import loanscore as run_command

STRICTER = """cutoff = 0.3
[[rules]]
code = "R01"
when = "utilisation > 60"
then = "decline"
text = "Too much of your credit is in use"
"""


def new_lender(like, models, *products):
    registry = Registry(with_products(like, models, *products))
    keys = {name: Keys(registry).create(name, ["propose", "approve"]) for name in ("ann", "bob")}
    approvals.require(registry, "all products", Author())
    run = partial(run_command, models=models)

    def propose(*arguments):
        return json.loads(run("promote", *arguments, "--json", key=keys["ann"]).stdout)["proposal"]

    return SimpleNamespace(registry=registry, models=models, run=run, propose=propose, **keys)


@pytest.fixture
def lender(small_registry, tmp_path):
    return new_lender(small_registry, tmp_path / "models")


@pytest.fixture(scope="module")
def served(small_registry, tmp_path_factory):
    lender = new_lender(small_registry, tmp_path_factory.mktemp("served") / "models", "cards")
    with Server(lender.models) as server:
        server.post("/predict/batch", json=small_applications(80))
        lender.server = server
        lender.post = lambda key, path, **body: server.post(path, json=body, headers=bearer(key))
        yield lender


def test_a_promotion_waits_for_a_second_person_and_is_what_was_proposed(lender, tmp_path):
    before = lender.registry.live()
    (file := tmp_path / "strategy.toml").write_text(STRICTER)
    assert "--key" in lender.run("promote", "--strategy", file, code=2).stderr
    proposal = lender.propose("--strategy", file, "--why", "Arrears", "--by", "Committee")
    file.write_text("cutoff = 0.99")
    own = lender.run("approvals", "approve", proposal, "--key", lender.ann, "--by", "bob", code=2)
    assert "another name" in own.stderr
    assert lender.registry.live() == before

    shown = lender.run("approvals", "show", proposal).stdout
    assert "utilisation > 60" in shown
    assert "There is no back-test. The log has no applications" in shown
    assert not (lender.models / "log").exists()

    lender.run("approvals", "approve", proposal, "--key", lender.bob, "--by", "Board")
    live = lender.registry.live().strategy
    assert (live.cutoff, [rule.when for rule in live.rules]) == (0.3, ["utilisation > 60"])
    line = lender.registry.promotions().history[-1]
    signed = {"by": "Board", "key": "bob", "proposed_by": "ann", "why": "Arrears"}
    assert line.items() >= signed.items()
    assert "Board (key bob, login" in lender.run("versions").stdout


def test_a_proposal_holds_its_evidence_and_retries_are_harmless(served):
    server, registry = served.server, served.registry
    sent = {"strategy": "\ufeff" + STRICTER.replace("\n", "\r\n"), "why": "Arrears"}
    trial = served.post(served.ann, "/proposals?trial=true", **sent).json()
    assert server.get(f"/proposals/{trial['id']}").status_code == 404
    with ThreadPoolExecutor(2) as pool:
        clicks = pool.map(lambda _: served.post(served.ann, "/proposals", **sent).json(), "12")
        first, second = clicks
    assert first == second
    path = f"/proposals/{first['proposal']}"

    evidence = server.get(path).json()["evidence"]
    changes = {one["what"]: (one["live"], one["proposed"]) for one in evidence["differences"]}
    assert changes["cutoff"] == (0.5, 0.3)
    assert changes["review_from"] == (0.15, None)
    assert changes["rule R01, when"] == (None, "utilisation > 60")
    assert "version" not in changes
    report = server.get(f"/versions/{registry.live().version}/report").text
    assert len(evidence["worries"]) == report.split('class="worries"')[1].split("</ul>")[0].count(
        "<li>"
    )
    assert any("Nobody has chosen the cutoff" in worry for worry in evidence["worries"])

    approved = served.post(served.bob, f"{path}/approve")
    length = len(registry.promotions().history)
    assert server.post(f"{path}/approve", headers=bearer(served.bob)).json() == approved.json()
    assert served.post(served.ann, "/proposals", **sent).status_code == 409
    assert served.post(served.bob, f"{path}/reject").status_code == 409
    assert len(registry.promotions().history) == length
    assert "login" not in registry.promotions().history[-1]

    # What the service now does to the logged applications is what the back-test foretold.
    eventually(lambda: server.get("/strategy").json()["cutoff"] == 0.3)
    answers = server.post("/predict/batch?trial=true", json=small_applications(80)).json()
    approvals_now = sum(answer["decision"] == "approve" for answer in answers)
    assert evidence["backtest"]["rows"] == 80
    assert evidence["backtest"]["proposed"]["approved"]["count"] == approvals_now

    rollback(registry)
    assert served.post(served.bob, f"{path}/approve").is_success
    assert registry.live().strategy.cutoff == 0.5


def test_only_a_named_key_of_another_person_for_that_product_approves(served):
    keys = Keys(served.registry)
    cleo = keys.create("Cléo.M", ["admin"])
    path = "/proposals/" + served.post(cleo, "/proposals", cutoff=0.41).json()["id"]
    refused = [
        cleo,
        keys.rotate("Cléo.M", grace_hours=1),
        keys.create("CLEO_M", ["admin"]),
        keys.create("proposer", ["propose", "read"]),
        keys.create("of-cards", ["admin"], products=["cards"]),
    ]
    for key in refused:
        assert served.post(key, f"{path}/approve", by="bob").status_code == 403
        served.server.run("approvals", "approve", path.split("/")[-1], "--key", key, code=2)
    assert served.post(served.bob, f"{path}/withdraw").status_code == 403

    keys.revoke("Cléo.M")
    assert "revoked" in served.run("promote", "--cutoff", 0.4, "--key", cleo, code=2).stderr
    assert "has been revoked" in served.post(served.bob, f"{path}/approve").json()["detail"]
    assert served.post(served.bob, f"{path}/reject", why="Leaked").json()["state"] == "rejected"
    assert served.registry.live().strategy.cutoff == 0.5


def test_a_proposal_lapses_with_any_change_even_one_that_is_undone(served):
    def proposed(**change):
        return "/proposals/" + served.post(served.ann, "/proposals", **change).json()["id"]

    withdrawn = proposed(cutoff=0.44)
    assert served.post(served.ann, f"{withdrawn}/withdraw").json()["state"] == "withdrawn"
    assert served.post(served.bob, f"{withdrawn}/approve").status_code == 409
    before = served.registry.live()
    for other_change in ({"cutoff": 0.2}, {"cutoff": 0.6, "share": 0.1}):
        waiting, other = proposed(cutoff=0.45), proposed(**other_change)
        assert served.registry.promotions().test is None
        served.run("shadow", "live")
        assert served.post(served.bob, f"{other}/approve").is_success
        assert bool(served.registry.promotions().test) == ("share" in other_change)
        served.run("rollback", "--key", "mistyped")
        assert "has lapsed" in served.post(served.bob, f"{waiting}/approve").json()["detail"]
        assert served.registry.live() == before


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"strategy": STRICTER.replace("utilisation", "age")}, 422, "protected attribute"),
        ({"strategy": STRICTER.replace("utilisation", "defaulted")}, 422, "the outcome"),
        ({"strategy": STRICTER.replace("utilisation", "fraud")}, 422, '"accept_new_inputs"'),
        ({"strategy": "a = " + "[" * 5000}, 422, "The strategy's text"),
        ({"strategy": " "}, 422, "strategy"),
        ({"strategy": "#" * (3 << 20)}, 413, "bytes"),
        ({"version": "../cards"}, 404, "no version"),
        ({"cutoff": 1}, 422, "cutoff"),
        ({"cutoff": 0.5, "share": 0.1}, 422, "both arms"),
        ({"cutoff": 0.4, "end_approvals": True}, 422, "by itself"),
        ({"why": "Nothing"}, 422, "Give a version"),
    ],
)
def test_a_proposal_that_fails_a_check_is_refused_and_leaves_nothing(served, sent, status, cause):
    before = served.registry.promotions()
    reply = served.post(served.ann, "/proposals", **sent)
    assert (reply.status_code, served.registry.promotions()) == (status, before)
    assert cause in reply.json()["detail"]


def test_the_service_never_reads_a_file_that_a_caller_names(served):
    path = str(served.models / "strategy.toml")
    assert "not valid TOML" in served.post(served.ann, "/proposals", strategy=path).text
    assert "no such setting" in served.post(served.ann, "/proposals", strategy_file=path).text


def test_two_approvals_at_once_in_two_processes_make_one_promotion(served):
    cards = Registry(served.models / "products/cards")
    dora = Keys(cards).create("dora", ["approve"], products=["cards"])
    with Server(served.models) as replica, ThreadPoolExecutor(2) as pool:
        for cutoff in (0.21, 0.22, 0.23, 0.24, 0.25):
            proposal = served.post(served.ann, "/products/cards/proposals", cutoff=cutoff).json()
            path = f"/products/cards/proposals/{proposal['id']}/approve"
            before, together = cards.promotions(), Barrier(2)

            def approve(server, key, path=path, together=together):
                together.wait()
                return server.post(path, headers=bearer(key)).status_code

            statuses = pool.map(approve, [served.server, replica], [served.bob, dora])
            assert sorted(statuses) == [200, 409]
            after = cards.promotions()
            assert (after.stack[:-1], after.history[:-1]) == (before.stack, before.history)
            assert after.live.strategy.cutoff == cutoff


def test_the_checks_are_made_again_at_approval(lender, tmp_path):
    proposal = lender.propose("--cutoff", 0.4)
    approve = partial(lender.run, "approvals", "approve", proposal, key=lender.bob)
    array = next(lender.registry.folder(lender.registry.live().version).glob("*.npy"))
    content = array.read_bytes()
    array.write_bytes(b"")
    assert "damaged" in approve(code=2).stderr
    array.write_bytes(content)
    assert "cutoff of 0.4" in approve().stdout


@pytest.mark.long
def test_a_read_only_service_shows_proposals_and_says_why_it_settles_none(lender, tmp_path):
    path = f"/proposals/{lender.propose('--cutoff', 0.4)}"
    command = [*COMMAND, "serve"]
    if os.geteuid() == 0:
        # Root writes anywhere, unless it gives that right up.
        command = [needs("setpriv"), "--bounding-set=-dac_override", *command]
    lender.models.chmod(0o500)
    with Server(lender.models, command=command, key=lender.bob, state=tmp_path / "state") as server:
        assert server.get(path).json()["state"] == "open"
        replies = [server.post(f"{path}/{act}") for act in ("approve", "reject", "withdraw")]
        for reply in (*replies, server.post("/proposals", json={"cutoff": 0.3})):
            assert (reply.status_code, "read-only" in reply.text) == (409, True)
    lender.models.chmod(0o700)


def test_ending_the_requirement_needs_a_second_person_with_a_key_for_all(small_registry, tmp_path):
    lender = new_lender(small_registry, tmp_path / "models", "cards")
    run, end = lender.run, ["approvals", "end", "--json"]
    assert "for them all" in run(*end, "--product", "cards", key=lender.ann, code=2).stderr
    limited = Keys(lender.registry).create("eve", ["admin"], products=["default"])
    assert "all products" in run(*end, key=limited, code=2).stderr
    proposal = json.loads(run(*end, key=lender.ann).stdout)["proposal"]
    for key in (lender.ann, limited):
        run("approvals", "approve", proposal, key=key, code=2)
    hint = run("promote", "--cutoff", 0.4, "--product", "cards", key=lender.ann).stdout
    assert hint.rstrip().endswith(f"--key KEY --product cards --models {lender.models}")

    run("approvals", "approve", proposal, key=lender.bob)
    assert "Live:" in run("promote", "--cutoff", 0.4, "--product", "cards").stdout
    run("approvals", "require", "--product", "cards")
    run("approvals", "approve", proposal, key=lender.bob)
    run("promote", "--cutoff", 0.3, "--product", "cards", code=2)
    assert "Live:" in run("promote", "--cutoff", 0.3).stdout


def test_a_later_products_first_version_waits_and_its_file_needs_this_release(lender):
    trained = loanscore.train(small_book(400), "defaulted", only="boosted", search="none")
    heloc = Registry(trained.save(lender.models, product="HELOC").parent)
    assert (heloc.product, heloc.promotions().live) == ("heloc", None)
    for registry in (lender.registry, heloc):
        assert json.loads(registry.promotions_file.read_text())["format"] == 3
    assert "THIS_FILE --product heloc" in (heloc.root / "strategy.toml").read_text()
    proposal = lender.propose("latest", "--product", "heloc")
    assert "open for heloc" in lender.run("approvals", "list").stdout
    lender.run("approvals", "approve", proposal, "--product", "heloc", key=lender.bob)
    assert heloc.live().version == trained.name


@pytest.mark.long
def test_a_restore_keeps_the_requirement_and_puts_nothing_unapproved_live(small_registry, tmp_path):
    other = with_products(small_registry, tmp_path / "other", "cards", "cars")
    for product in ("default", "cards"):
        run_command("promote", "--cutoff", 0.99, "--product", product, models=other)
    run_command("backup", tmp_path / "loose", models=other)
    lender = new_lender(small_registry, tmp_path / "models", "cards")
    run, proposal = lender.run, lender.propose("--cutoff", 0.4, "--product", "cards")
    assert (
        "approvals are required" in run("restore", tmp_path / "loose", "--overwrite", code=1).stderr
    )
    listed = json.loads(run("products", "--json").stdout)
    assert [product["cutoff"] for product in listed] == [0.5, 0.5, None]

    show = ["approvals", "show", proposal, "--product", "cards", "--json"]
    shown = run(*show).stdout
    for name, options in {"all": [], "one": ["--product", "cards"]}.items():
        run("backup", tmp_path / name, *options)
        run_there = partial(run_command, models=tmp_path / f"from-{name}")
        run_there("restore", tmp_path / name, *options)
        assert run_there(*show).stdout == shown
        run_there("promote", "--cutoff", 0.9, "--product", "cards", code=2)
        run_there("approvals", "approve", proposal, "--product", "cards", key=lender.bob)


def test_restoring_one_product_leaves_the_shared_keys(small_registry, tmp_path):
    registry = Registry(with_products(small_registry, tmp_path / "models", "cards"))
    run = partial(run_command, models=registry.root)
    Keys(registry).create("early", ["score"])
    run("backup", tmp_path / "backup")
    Keys(registry).create("late", ["score"])
    for product in ("cards", "default"):
        run("restore", tmp_path / "backup", "--overwrite", "--product", product)
        assert [key.name for key in Keys(registry).stored()] == ["early", "late"]
    run("restore", tmp_path / "backup", "--overwrite")
    assert [key.name for key in Keys(registry).stored()] == ["early"]


def test_the_history_has_the_real_account_and_require_warns_of_too_few_keys(
    small_registry, tmp_path, monkeypatch
):
    registry = add_product(tmp_path / "models", "", small_registry)
    run = partial(run_command, models=registry.root)
    monkeypatch.setenv("LOGNAME", "somebody-else")
    run("promote", "--cutoff", 0.99, "--by", "Credit committee")
    line = registry.promotions().history[-1]
    account = pwd.getpwuid(os.getuid()).pw_name
    assert line["by"] == "Credit committee"
    assert line["login"].endswith(f" as {account}")
    assert json.loads(registry.promotions_file.read_text())["format"] == 2

    for name in ("ann", "Ann"):
        Keys(registry).create(name, ["admin"])
    assert "no two keys" in run("approvals", "require").stderr
    Keys(registry).create("bob", ["approve"])
    assert run("approvals", "require").stderr == ""
    assert "nobody approved it" in run("rollback").stdout


def test_all_the_keys_in_the_settings_count_as_one_person(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models")
    second_key = "another-key-that-is-given-in-the-settings"
    with Server(models, api_keys=f"{ADMIN_KEY},{second_key}") as server:
        proposed = server.post("/proposals", json={"cutoff": 0.41}).json()
        approving = f"/proposals/{proposed['id']}/approve"
        assert server.post(approving, headers=bearer(second_key)).status_code == 403
        bob = Keys(Registry(models)).create("bob", ["approve"])
        assert server.post(approving, headers=bearer(bob)).json()["state"] == "approved"


def test_losing_the_file_of_promotions_does_not_end_the_requirement(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models")
    run_command("approvals", "require", models=models)
    run_command("backup", tmp_path / "backup", models=models)
    for registry in (models, tmp_path / "restored"):
        run_command("restore", tmp_path / "backup", models=registry)
        (registry / "registry.json").unlink()
        refused = run_command("promote", "latest", "--cutoff", 0.99, models=registry, code=2)
        assert "required approvals" in refused.stderr
        run_command("restore", tmp_path / "backup", models=registry)
        assert Registry(registry).live().strategy.cutoff == 0.5


def test_an_approver_is_shown_that_a_test_would_end_and_needs_only_the_id(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models", "cards")
    ann, bob = (Keys(Registry(models)).create(name, ["admin"]) for name in ("ann", "bob"))
    run_command("promote", "--product", "cards", "--cutoff", 0.3, "--share", 0.5, models=models)
    run_command("approvals", "require", models=models)
    proposing = ["--product", "cards", "--cutoff", 0.4, "--key", ann, "--json"]
    proposal = json.loads(run_command("promote", *proposing, models=models).stdout)
    assert proposal["evidence"]["differences"][-1]["proposed"] == "ended"
    approved = run_command("approvals", "approve", proposal["id"], "--key", bob, models=models)
    assert "has ended" in approved.stdout
