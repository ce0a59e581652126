"""Products share a process, keys and a database, and nothing else."""

import gc
import json
import re
import shutil
import weakref
from types import SimpleNamespace

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import loanscore
from loanscore.registry.products import (
    all_products,
    existing_product,
    place_for_product,
    product_name,
)
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore_app.api.application import _ROUTE_GROUPS
from loanscore_app.served_models import ServedModels
from loanscore_app.service.keys import Keys
from tests.books import small_book
from tests.in_process import small_applications
from tests.lenders import add_product, bearer, with_products
from tests.running import ADMIN_KEY, Server, eventually
from tests.running import loanscore as run

PREFIXES = {"default": "", "cards": "/products/cards", "cars": "/products/cars"}
CUTOFFS = {"default": 0.4789, "cards": 0.4123, "cars": 0.3456}
COUNTS = {"default": 20, "cards": 30, "cars": 40}


@pytest.fixture(scope="module")
def lender(small_registry, new_log, tmp_path_factory):
    """Each product has decided, reviewed and reported its applications. One id is in them all."""
    models = with_products(small_registry, tmp_path_factory.mktemp("l") / "models", "cards", "cars")
    for name, cutoff in CUTOFFS.items():
        promote(existing_product(Registry(models), product_name(name)), None, cutoff=cutoff)
    keys = Keys(Registry(models))
    cards_key = keys.create("cards", ["admin"], products=["cards"])
    proposer = keys.create("proposer", ["propose"])
    with Server(models, database_url=new_log(), horizon_days=0) as server:
        answers = {}
        for name, prefix in PREFIXES.items():
            sent = small_applications(COUNTS[name])
            sent = [one | {"id": f"of-{name}-{one['id']}"} for one in sent]
            single = server.post(
                f"{prefix}/predict", json=sent[0] | {"id": "all"}, headers={"Idempotency-Key": "k"}
            )
            own = [single.json(), *server.post(f"{prefix}/predict/batch", json=sent[1:]).json()]
            referral = next(one for one in own if one["decision"] == "refer")
            ruling = {"decision": "decline", "why": f"of-{name}", "reasons": ["No payslip"]}
            server.post(f"{prefix}/decisions/{referral['decision_id']}/review", json=ruling)
            outcomes = [{"id": one["id"], "defaulted": False} for one in own]
            assert server.post(f"{prefix}/outcomes", json=outcomes).json()["rejected"] == []
            answers[name] = own
        yield SimpleNamespace(
            server=server, answers=answers, cards_key=cards_key, proposer=proposer, models=models
        )


@pytest.mark.parametrize("name", PREFIXES)
def test_each_product_decides_lists_and_monitors_only_its_own(lender, name):
    get, prefix, own = lender.server.get, PREFIXES[name], lender.answers[name]
    assert {answer["cutoff"] for answer in own} == {CUTOFFS[name]}

    listed, path = [], f"{prefix}/decisions?limit=7"
    while path:
        reply = get(path)
        listed += [one["decision_id"] for one in reply.json()]
        path = reply.links.get("next", {}).get("url")
    assert listed == [answer["decision_id"] for answer in own]
    assert [one["decision_id"] for one in get(f"{prefix}/decisions?id=all").json()] == listed[:1]
    referrals = sum(answer["decision"] == "refer" for answer in own)
    assert len(get(f"{prefix}/decisions?decision=refer&reviewed=false").json()) == referrals - 1

    monitoring = get(f"{prefix}/monitoring").json()
    assert monitoring["decisions"] == monitoring["drift"][-1]["decisions"] == COUNTS[name]
    assert [ruled["reviews"] for ruled in monitoring["reviews"]] == [1]
    approvals = sum(answer["decision"] == "approve" for answer in own)
    assert monitoring["outcomes"]["models"][0]["loans"] == approvals
    assert get(f"{prefix}/strategy/backtest").json()["rows"] == COUNTS[name]


def test_each_product_forecasts_only_its_own_loans(small_registry, new_log, tmp_path):
    models = with_products(small_registry, tmp_path / "models", "cards")
    with Server(models, database_url=new_log()) as server:
        sent = server.post("/products/cards/predict/batch", json=small_applications(3)).json()
        day = str(pd.Timestamp.now().date() + pd.Timedelta(days=2))
        row = {"as_of": day, "booked_on": day, "balance": 900, "status": "open"}
        tape = [row | {"decision_id": one["decision_id"]} for one in sent]
        assert server.post("/products/cards/loans", json=tape).json()["recorded"] == 3
        assert server.get("/products/cards/forecast").json()["balance"] == 2700
        assert server.get("/forecast").json()["open_loans"] == 0


def every_request(decision, version, proposal):
    """A request for each route that there is, which names these wherever it can."""
    values = {"decision_id": decision["decision_id"], "version": version, "model": "boosted"}
    values["proposal_id"] = proposal
    bodies = [
        {"decision": "approve", "why": "Seen"},
        {"reasons": ["No payslip"]},
        [{"decision_id": decision["decision_id"], "defaulted": True, "as_of": "2030-01-31"}],
        {"cutoff": 0.25},
        {},
    ]
    for group in _ROUTE_GROUPS:
        for route in group.router.routes:
            path = re.sub(r"{(\w+)[^}]*}", lambda name: values.get(name[1], "x"), route.path)
            access = group.access_by_path[route.path]
            if "POST" in route.methods:
                yield from (("POST", path, body, access) for body in bodies)
            else:
                for query in ("", f"?id={decision['id']}"):
                    yield "GET", path + query, None, access


@pytest.mark.parametrize("other", ["default", "cars"])
def test_a_key_for_one_product_gets_nothing_of_another_from_any_route(lender, other):
    server, theirs = lender.server, lender.answers[other]
    decision = next(one for one in theirs[1:] if one["decision"] == "approve")
    before = server.get(f"{PREFIXES[other]}/monitoring").json()
    proposals = f"{PREFIXES[other]}/proposals"
    change = {"cutoff": 0.2, "why": f"of-{other}"}
    proposal = server.post(proposals, json=change, headers=bearer(lender.proposer)).json()["id"]
    proposed = server.get(proposals).json()
    secrets = [f"of-{other}", *(answer["decision_id"] for answer in theirs)]
    secrets += ["cars", f'"cutoff":{CUTOFFS[other]},']
    headers = bearer(lender.cards_key) | {"Accept": "text/plain"}

    requests = list(every_request(decision, decision["version"], proposal))
    assert len({path.partition("?")[0] for _, path, _, _ in requests}) > 35
    for method, path, body, access in requests:
        for prefix in (PREFIXES[other], f"/products/{other.upper()}", "/products/cards"):
            reply = server.client.request(method, prefix + path, json=body, headers=headers)
            # A reply may repeat what its request has named.
            shown = reply.text.replace(decision["decision_id"], "").replace(decision["id"], "")
            shown = shown.replace(prefix, "") if prefix else shown
            assert not [secret for secret in secrets if secret in shown], prefix + path
            holds_no_data = access.anyone or access.page
            if prefix == "/products/cards":
                assert "/decisions/" not in path or not reply.is_success, path
                assert "/proposals/" not in path or not reply.is_success, path
            elif not (holds_no_data or (access.across_products and not prefix)):
                assert reply.status_code == 403, prefix + path
            elif path == "/openapi.json":
                assert "utilisation" not in reply.text

    assert server.get(proposals).json() == proposed
    after = server.get(f"{PREFIXES[other]}/monitoring").json()
    assert after | {"traffic": None} == before | {"traffic": None}
    assert (
        "review" not in server.get(f"{PREFIXES[other]}/decisions/{decision['decision_id']}").json()
    )


def test_a_key_is_told_only_of_its_own_products(lender):
    get, headers = lender.server.get, bearer(lender.cards_key)
    assert [product["name"] for product in get("/products", headers=headers).json()] == ["cards"]
    assert {"default", "cards", "cars"} <= {product["name"] for product in get("/products").json()}
    assert get("/products/none/schema", headers=headers).status_code == 403
    assert get("/products/none/schema").status_code == 404
    assert get("/products/cards").headers["location"] == "/products/cards/"


def test_metrics_carry_the_product(lender):
    text = lender.server.get("/metrics", headers={"Accept": "text/plain"}).text
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples]
    frame = pd.DataFrame([{"name": one.name, "value": one.value, **one.labels} for one in samples])
    assert frame["product"].notna().all()
    decisions = frame[frame.name == "loanscore_decisions_total"].groupby("product").value.sum()
    assert decisions.to_dict().items() >= COUNTS.items()
    batches = frame.query("name == 'loanscore_requests_total' and route == '/predict/batch'")
    assert batches[batches.status == "200"].set_index("product").value["cars"] == 1


def test_the_commands_keep_to_one_product_and_backups_cover_all(lender, tmp_path):
    server = lender.server
    assert "Replayed 20 decisions, of which 0" in server.run("log", "replay").stdout
    assert "Replayed 40 decisions" in server.run("log", "replay", "--product", "cars").stdout
    assert "Backed up 90 decisions" in server.run("backup", tmp_path / "all").stdout
    one = server.run("backup", tmp_path / "one", "--product", "cards")
    assert "Backed up 30 decisions" in one.stdout
    assert not (tmp_path / "one/products/cars").exists()

    models = tmp_path / "restored"
    assert (
        "40 decisions"
        in run("restore", tmp_path / "all", "--product", "cars", models=models).stdout
    )
    assert not (models / "products/cards").exists()
    assert "50 decisions" in run("restore", tmp_path / "all", models=models).stdout
    assert Keys(Registry(models)).stored()[0].products == ("cards",)
    listed = json.loads(run("products", "--json", models=models).stdout)
    assert {product["name"]: product["cutoff"] for product in listed} == CUTOFFS

    assert "Erased 1 " in run("log", "erase", "all", "--product", "cars", models=models).stdout
    assert "Erased 2 " in run("log", "erase", "all", models=models).stdout
    purge = ["log", "purge", "--older-than", "0", "--yes"]
    assert "Purged 29 " in run(*purge, "--product", "cards", models=models).stdout
    assert "Purged 58 " in run(*purge, models=models).stdout


def test_a_new_product_is_served_at_once_and_a_damaged_one_stops_no_other(small_registry, tmp_path):
    models = tmp_path / "models"
    (application,) = small_applications(1)
    broken = add_product(models, "broken", small_registry)
    (broken.folder(broken.live().version) / "version.json").write_text("{}")
    with Server(models) as server:
        assert server.get("/health/ready").status_code == 503

        small_book(400).to_csv(tmp_path / "book.csv", index=False)
        train = ["train", tmp_path / "book.csv", "--target", "defaulted", "--only", "boosted"]
        trained = server.run(*train, "--search", "none", "--product", "HELOC")
        assert "heloc is a new product" in trained.stderr
        eventually(lambda: server.post("/products/heloc/predict", json=application).is_success)
        with loanscore.Client(server.url, ADMIN_KEY, product="heloc") as client:
            offline = loanscore.load(models, product="heloc").predict(application)
            assert client.predict(application)["probability"] == offline["probability"]

        assert server.get("/health/ready").status_code == 200
        assert server.post("/products/broken/predict", json=application).status_code == 503
        assert server.get("/products/broken/health/ready").status_code == 503
        errors = {product["name"]: product["error"] for product in server.get("/products").json()}
        assert errors.keys() == {"broken", "heloc"}
        assert "damaged" in errors["broken"]


def test_a_training_that_fails_makes_no_product(small_registry, tmp_path):
    models = shutil.copytree(small_registry, tmp_path / "models")
    small_book(400).to_csv(tmp_path / "book.csv", index=False)
    train = ["train", tmp_path / "book.csv", "--target", "absent", "--product", "oops"]
    assert "absent" in run(*train, models=models, code=2).stderr
    assert [one.product for one in all_products(Registry(models))] == [""]


def test_only_a_product_that_has_been_live_can_be_down(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models", "lost", "waiting")
    place_for_product(Registry(models), "empty").create()
    existing_product(Registry(models), "lost").promotions_file.unlink()
    waiting = existing_product(Registry(models), "waiting").promotions_file
    waiting.write_text(json.dumps(json.loads(waiting.read_text()) | {"promoted": []}))
    with Server(models) as server:
        text = server.get("/metrics", headers={"Accept": "text/plain"}).text
    families = {family.name: family for family in text_string_to_metric_families(text)}
    ready = {one.labels["product"]: one.value for one in families["loanscore_ready"].samples}
    assert ready == {"default": 1, "lost": 0}


def test_a_folder_that_is_merely_called_products_holds_registries_of_their_own(
    small_registry, tmp_path
):
    own = Registry(shutil.copytree(small_registry, tmp_path / "products/cards"))
    assert (own.product, own.home) == ("", own)


@pytest.mark.parametrize("name", ["../cards", "car loans", "", "a" * 41])
def test_a_name_that_is_no_plain_word_is_refused(name, tmp_path):
    refused = run("train", "book.csv", "--product", name, models=tmp_path / "models", code=2)
    assert "cannot be a product's name" in refused.stderr
    assert list(tmp_path.iterdir()) == []


def test_versions_that_are_no_longer_live_do_not_stay_in_memory(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models", *(f"p{n}" for n in range(7)))
    served = [ServedModels(registry, None) for registry in all_products(Registry(models))]
    deciders = []
    for cutoff in (0.4, 0.5, 0.6, 0.7):
        for one in served:
            promote(one.registry, None, cutoff=cutoff)
            one.refresh()
            deciders.append(weakref.ref(one.live))
    gc.collect()
    is_alive = [decider() is not None for decider in deciders]
    assert is_alive == [False] * 24 + [True] * 8


def test_a_lender_with_only_named_products_is_told_to_name_one(small_registry, tmp_path):
    add_product(models := tmp_path / "models", "cards", small_registry)
    with Server(models) as server:
        assert server.get("/health/ready").is_success
        assert server.get("/products/cards/v2/models/loanscore/ready").is_success
        assert server.get("/v2/models/loanscore/ready").status_code == 503
        assert "/products/NAME" in server.get("/schema").json()["detail"]
        assert "--product NAME" in server.run("promote", "--cutoff", 0.3, code=2).stderr


def test_a_backup_reports_damage_to_a_version_that_it_holds_already(small_registry, tmp_path):
    models = with_products(small_registry, tmp_path / "models", "cards")
    run("backup", tmp_path / "backup", models=models)
    array = next((models / "products/cards").glob("*/*.npy"))
    array.write_bytes(array.read_bytes() + b"x")
    assert array.name in run("backup", tmp_path / "backup", models=models, code=1).stderr
    run("restore", tmp_path / "backup", models=models)
    run("backup", tmp_path / "backup", models=models)
