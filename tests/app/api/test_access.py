import sys
import time

import httpx
import pytest

from loanscore.registry.registry import Registry
from loanscore_app.api.access import admit
from loanscore_app.errors import ForbiddenCaller
from loanscore_app.service.keys import Keys
from loanscore_training.data.simulation import ID
from tests.running import Server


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
def test_with_no_keys_another_name_site_or_proxy_is_refused(server, application, headers):
    assert server.post("/predict", json=application, headers=headers).status_code == 403


def test_with_no_keys_a_remote_caller_is_refused_whatever_it_claims(tmp_path):
    keys = Keys(Registry(tmp_path))
    assert admit(keys, "read", "GET", "::1", {b"host": b"localhost:8000"})
    with pytest.raises(ForbiddenCaller):
        admit(keys, "read", "GET", "192.0.2.7", {b"host": b"localhost:8000"})


def test_every_route_refuses_a_missing_wrong_revoked_or_too_narrow_key(
    models, application, trained
):
    with Server(
        models, command=[sys.executable, "-m", "uvicorn", "app.main:app", "--no-access-log"]
    ) as server:
        assert server.get("/metrics", headers={"Host": "lender.example"}).status_code == 403
        decision = server.post("/predict", json=application).json()["decision_id"]
        paths = server.get("/openapi.json").json()["paths"]
        keys = {
            s: server.run("keys", "create", s, "--scope", s).stdout.strip()
            for s in ("score", "read", "admin")
        }
        keys["revoked"] = server.run("keys", "create", "old", "--scope", "admin").stdout.strip()
        server.run("keys", "revoke", "old")
        assert not any(key in (models / "keys.json").read_text() for key in keys.values())
        assert len(paths) > 12
        for template, (method,) in paths.items():
            path = template.format(decision_id=decision, version=trained.version.name)

            def status(key, method=method, path=path):
                headers = {"Authorization": f"Bearer {key}"} if key else {}
                body = {"/predict": application, "/explain": application}.get(path, [])
                return server.client.request(
                    method, path + "?id=1" * (method == "get"), headers=headers, json=body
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
            scopes = (
                [200, 200] if path == "/schema" else [200, 403] if method == "post" else [403, 200]
            )
            assert got == ([200] * 6 if "health" in path else [401, 401, 401, *scopes, 200]), path
        for page in ("/", "/docs", "/openapi.json", "/static/main.js"):
            reply = server.get(page)
            assert reply.is_success
            assert "debt_to_income" not in reply.text
        (models / "keys.json").unlink()
        time.sleep(0.1)
        assert server.get("/metrics").status_code == 401


def test_no_applicants_value_reaches_the_process_log_or_a_metric(server, application):
    secret = "Zq-7731-secret"
    for change in ({ID: secret}, {"income": secret}, {"home": secret}):
        server.post("/explain", json=application | change)
    server.get("/decisions", params={"id": secret})
    httpx.get(f"{server.url}/{secret}", trust_env=False)
    assert (
        secret not in server.output + server.get("/metrics", headers={"Accept": "text/plain"}).text
    )
