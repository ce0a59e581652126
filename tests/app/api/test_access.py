import json
import sys
import time

import httpx
import pytest

from loanscore.errors import InvalidSetting
from loanscore.registry.registry import Registry
from loanscore_app.api.access import admit
from loanscore_app.api.call import Head
from loanscore_app.api.routes import SCORE
from loanscore_app.errors import ForbiddenCaller
from loanscore_app.service.keys import Keys
from loanscore_app.service.worker import Worker
from loanscore_app.settings import ServiceSettings
from loanscore_training.data.simulation import ID
from tests.running import ADMIN_KEY, Server, eventually, loanscore


@pytest.fixture(scope="module")
def keyless(copy_registry):
    with Server(copy_registry(), key=None, demo="true") as server:
        yield server


def bearer(key):
    return {"Authorization": f"Bearer {key.strip()}"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "lender.example"},
        {"Host": "localhost.lender.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
)
def test_with_no_keys_another_name_site_or_proxy_is_refused(keyless, application, headers):
    assert keyless.post("/predict", json=application, headers=headers).status_code == 403


def head_from(address):
    scope = {"method": "GET", "path": "/predict", "query_string": b"", "client": (address, 50000)}
    return Head(scope | {"headers": [(b"host", b"localhost:8000")]})


def test_with_no_keys_a_remote_caller_is_refused_whatever_it_claims(tmp_path):
    keys = Keys(Registry(tmp_path))
    assert admit(keys, SCORE, head_from("::1"))
    with pytest.raises(ForbiddenCaller):
        admit(keys, SCORE, head_from("192.0.2.7"))


def test_every_route_refuses_a_missing_wrong_revoked_or_too_narrow_key(
    models, application, trained
):
    with Server(
        models,
        key=None,
        command=[sys.executable, "-m", "uvicorn", "app.main:app", "--no-access-log"],
    ) as server:
        assert server.get("/metrics", headers={"Host": "lender.example"}).status_code == 403
        risky = application | {
            "application_id": "RISKY-1",
            "bureau_score": 480,
            "debt_to_income": 50,
        }
        decision = server.post("/predict", json=risky).json()["decision_id"]
        paths = server.get("/openapi.json").json()["paths"]
        keys = {
            s: server.run("keys", "create", s, "--scope", s).stdout.strip()
            for s in ("score", "read", "admin")
        }
        keys["revoked"] = server.run("keys", "create", "old", "--scope", "admin").stdout.strip()
        server.run("keys", "revoke", "old")
        assert not any(key in (models / "keys.json").read_text() for key in keys.values())
        assert len(paths) > 12
        proposer = server.run("keys", "create", "ann", "--scope", "propose").stdout
        change = {"cutoff": 0.125}
        proposal = server.post("/proposals", json=change, headers=bearer(proposer)).json()["id"]
        named = {"decision_id": decision, "version": trained.version.name, "proposal_id": proposal}
        for template, method in [(path, method) for path in paths for method in paths[path]]:
            path = template.format(**named)
            proposes = method == "post" and path.startswith(("/proposals", "/strategy"))

            def status(key, method=method, path=path):
                headers = {"Authorization": f"Bearer {key}"} if key else {}
                body = {"/predict": application, "/explain": application}.get(path, [])
                body = {"decision": "decline", "why": "It stands"} if "review" in path else body
                body = {"reasons": ["It stands"]} if "preview" in path else body
                body = {"strategy": "cutoff = 0.1"} if path == "/strategy/check" else body
                query = "?id=1" * (path == "/decisions")
                if path.endswith(("/rescore", "/withdraw")):
                    body, query = {}, "?trial=true"
                if path.startswith("/proposals") and method == "post":
                    body, query = change if path == "/proposals" else {}, "?trial=true"
                return server.client.request(
                    method, path + query, headers=headers, json=body
                ).status_code

            got = [
                status(key)
                for key in (
                    None,
                    "wrong",
                    keys["revoked"],
                    keys["score"],
                    keys["read"],
                    keys["admin"],
                )
            ]
            scopes = [200, 403] if method == "post" else [403, 200]
            scopes = [200, 200] if path in ("/schema", "/products") else scopes
            is_for_a_reviewer = "review" in path or path.endswith(("/rescore", "/withdraw"))
            scopes = [403, 403] if is_for_a_reviewer or proposes else scopes
            if path == "/records":
                # This version has no list, so only the gate can be tried.
                got = [200 if status == 422 else status for status in got]
            assert got == ([200] * 6 if "health" in path else [401, 401, 401, *scopes, 200]), path
        for page in ("/", "/docs", "/openapi.json", "/static/main.js"):
            reply = server.get(page)
            assert reply.is_success
            assert "debt_to_income" not in reply.text
        (models / "keys.json").unlink()
        time.sleep(0.1)
        assert server.get("/metrics").status_code == 401
    with Server(models, key=None) as server:
        assert server.post("/predict", json=application).status_code == 401
        assert "keys.json is gone" in server.get("/health/ready").json()["detail"]
        server.run("keys", "create", "anew")
        assert server.get("/health/ready").is_success
        (models / "keys.json").write_text("{")
        eventually(lambda: "keys.json cannot be read" in server.get("/health/ready").text)
        assert "keys.json cannot be read" in server.output


def test_with_no_keys_a_caller_scores_but_sees_nothing_stored(keyless, application):
    """Its registry is not the demo's, so the demo's setting opens nothing."""
    path = f"/decisions/{keyless.post('/predict', json=application).json()['decision_id']}"
    assert keyless.get("/metrics").is_success
    paths = [path, f"{path}/explanation", f"{path}/replay", "/decisions?id=1", "/monitoring"]
    replies = [
        *map(keyless.get, [*paths, "/versions", "/proposals", "/forecast"]),
        keyless.post("/outcomes", json=[]),
    ]
    assert {reply.status_code for reply in replies} == {401}
    assert all("loanscore keys create" in reply.text for reply in replies)


def test_keys_expire_rotate_and_keep_to_their_rate_and_scope(models, application):
    with Server(models) as server:

        def status(key, path="/schema"):
            return server.get(path, headers=bearer(key)).status_code

        def made(*arguments):
            return server.run("keys", *arguments).stdout

        assert status(made("create", "spent", "--expires-in", 0)) == 401
        scraper = made("create", "scraper", "--scope", "metrics")
        assert [status(scraper, p) for p in ("/metrics", "/monitoring", "/versions")] == [
            200,
            403,
            403,
        ]
        slow = made("create", "slow", "--rate", 0.01)
        assert [status(slow), status(slow), status(scraper)] == [200, 429, 200]

        def decided(key):
            headers = bearer(key) | {"Idempotency-Key": "once"}
            return server.post("/predict", json=application, headers=headers).json()["decision_id"]

        first = made("create", "lender")
        second = made("rotate", "lender")
        assert decided(first) == decided(second)
        third = made("rotate", "lender", "--grace", 0)
        assert [status(key) for key in (first, second, third)] == [401, 401, 200]
        assert "already" in made("revoke", "lender") + made("revoke", "lender")


def test_a_retry_under_a_replaced_key_of_the_settings_gets_its_first_answer(models, application):
    answers = []
    for key in ("k" * 24, "another-key-that-is-long-enough"):
        with Server(models, api_keys=key, key=key) as server:
            reply = server.post("/predict", json=application, headers={"Idempotency-Key": "k"})
            answers.append(reply.json())
    assert answers[0] == answers[1]


@pytest.mark.parametrize("setting", ["api_keys", "read_keys", "metrics_keys"])
def test_a_short_key_in_the_settings_is_refused_by_the_settings_name(tmp_path, setting):
    short = "q" * 23
    settings = ServiceSettings(models=tmp_path, **{setting: f"{ADMIN_KEY}, {short} "})
    with pytest.raises(InvalidSetting, match=f"LOANSCORE_{setting.upper()} .* 24") as refusal:
        Worker(settings)
    assert short not in str(refusal.value)


def test_serve_does_not_start_with_a_short_key(tmp_path):
    refused = loanscore("serve", code=2, models=tmp_path, api_keys="short")
    assert "LOANSCORE_API_KEYS" in refused.stderr


def test_a_request_id_is_echoed_and_stored_and_every_read_is_recorded(server, application):
    given = {"X-Request-ID": "trace-17"}
    reply = server.post("/predict", json=application | {ID: "watched"}, headers=given)
    decision = reply.json()["decision_id"]
    batch = server.post("/predict/batch", json=[application])
    assert reply.headers["x-request-id"] == "trace-17"
    stored = [
        server.get(f"/decisions/{d}").json() for d in (decision, batch.json()[0]["decision_id"])
    ]
    assert [one["request_id"] for one in stored] == ["trace-17", batch.headers["x-request-id"]]
    server.get("/decisions", params={"id": "watched"})
    server.run("log", "erase", "watched")
    listed = server.run("log", "accesses", "--json").stdout
    actions = [one["action"] for one in json.loads(listed) if one["what"] == decision]
    assert actions == ["read", "search", "erase"]
    assert "watched" not in listed


def test_no_applicants_value_reaches_the_process_log_or_a_metric(server, application):
    secret = "Zq-7731-secret"
    for change in ({ID: secret}, {"income": secret}, {"home": secret}):
        server.post("/explain", json=application | change)
    server.get("/decisions", params={"id": secret})
    httpx.get(f"{server.url}/{secret}", trust_env=False)
    assert (
        secret not in server.output + server.get("/metrics", headers={"Accept": "text/plain"}).text
    )


def test_only_the_holder_who_asked_for_a_decision_may_read_its_explanation(models, application):
    with Server(models) as server:

        def new_key(*arguments):
            return bearer(server.run("keys", *arguments).stdout)

        first = new_key("create", "lender")
        answer = server.post("/predict", json=application, headers=first).json()
        path = f"/decisions/{answer['decision_id']}/explanation"
        rotated = new_key("rotate", "lender", "--grace", 0)
        assert server.get(path, headers=rotated).status_code == 200
        for scope in ("metrics", "score"):
            server.run("keys", "revoke", "lender")
            successor = new_key("create", "lender", "--scope", scope)
            assert server.get(path, headers=successor).status_code == 403
        own = server.post("/predict", json=application, headers=successor).json()["decision_id"]
        assert server.get(f"/decisions/{own}/explanation", headers=successor).status_code == 200
