"""Two replicas serve three products under load, while what is live in them changes."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from itertools import count

import httpx
import pytest

from tests.books import records, small_book
from tests.lenders import bearer, with_products
from tests.long.load import Load, calling, logged_ids, more_answers
from tests.running import Server, eventually

pytestmark = pytest.mark.long
PRODUCTS = ("default", "cards", "cars")


@contextmanager
def load_on_every_product(replicas):
    """Each product has a caller on each replica. Every id is sent to both, now and then in bulk."""
    load, done = Load(), threading.Event()
    applications = records(small_book(500, seed=9))

    def call(server, product):
        with httpx.Client(base_url=server.url, headers=server.headers, trust_env=False) as client:
            for number in count():
                if done.is_set():
                    return
                sent = applications[number % 500] | {"id": f"A-{number}"}
                is_batch = number % 10 == 0
                path = f"/products/{product}/predict" + "/batch" * is_batch
                try:
                    reply = client.post(path, json=[sent] * 5 if is_batch else sent, timeout=60)
                except httpx.TransportError:
                    load.failures["no reply"] += 1
                    continue
                if not reply.is_success:
                    load.failures[reply.status_code] += 1
                    continue
                answers = reply.json() if is_batch else [reply.json()]
                load.answers += [answer | {"product": product} for answer in answers]

    callers = [(server, product) for server in replicas for product in PRODUCTS]
    with calling(call, callers, done):
        yield load


def test_no_request_fails_while_a_proposal_is_approved_and_a_test_starts_and_ends(
    small_registry, postgres, tmp_path
):
    models = with_products(small_registry, tmp_path / "models", "cards", "cars")
    url = postgres.new_database()
    with (
        Server(models, state=tmp_path / "a", database_url=url) as a,
        Server(models, state=tmp_path / "b", database_url=url) as b,
    ):
        ana, ben = (
            a.run("keys", "create", name, "--scope", scope).stdout.strip()
            for name, scope in (("ana", "propose"), ("ben", "approve"))
        )
        a.run("approvals", "require")

        def latest(product):
            return [answer for answer in load.answers[-600:] if answer["product"] == product]

        with load_on_every_product([a, b]) as load:
            more_answers(load, 300)
            change = {"cutoff": 0.4, "why": "Arrears are rising"}
            proposed = a.post("/products/cards/proposals", json=change, headers=bearer(ana)).json()
            more_answers(load, 300)
            assert {answer["cutoff"] for answer in load.answers} == {0.5}
            approving = f"/products/cards/proposals/{proposed['proposal']}/approve"
            assert b.post(approving, headers=bearer(ben)).is_success
            eventually(lambda: {answer["cutoff"] for answer in latest("cards")} == {0.4})

            testing = ["--product", "cars", "--cutoff", "0.3", "--share", "0.5", "--why", "Try it"]
            proposed = json.loads(a.run("promote", *testing, "--key", ana, "--json").stdout)
            b.run("approvals", "approve", proposed["proposal"], "--product", "cars", "--key", ben)
            eventually(lambda: all("arm" in answer for answer in latest("cars")))
            more_answers(load, 1500)
            a.run("rollback", "--product", "cars")
            eventually(lambda: not any("arm" in answer for answer in latest("cars")))

        assert not load.failures
        assert sorted(logged_ids(url)) == sorted(answer["decision_id"] for answer in load.answers)
        seen = {(one["product"], one.get("arm"), one["cutoff"]) for one in load.answers}
        assert seen == {
            ("default", None, 0.5),
            *(("cards", None, cutoff) for cutoff in (0.5, 0.4)),
            *(("cars", *arm) for arm in ((None, 0.5), ("live", 0.5), ("test", 0.3))),
        }
        arms = {(answer["id"], answer["arm"]) for answer in load.answers if "arm" in answer}
        assert len(arms) == len(dict(arms))
        for product, decisions in Counter(answer["product"] for answer in load.answers).items():
            replayed = b.run("log", "replay", "--product", product).stdout
            assert f"Replayed {decisions:,} decisions, of which 0 differ" in replayed
            assert a.get(f"/products/{product}/monitoring").json()["decisions"] == decisions
