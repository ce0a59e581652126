"""Behind nginx, under Kubernetes' settings, as another user, and while it is being stopped."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
import yaml

from tests.books import ROOT, records
from tests.conftest import needs
from tests.running import (
    COMMAND,
    InstalledServer,
    background,
    eventually,
    free_port,
    listening,
    loanscore,
)

pytestmark = pytest.mark.long


@contextmanager
def nginx(folder, port, site):
    temporary = "".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors.log;\n"
        f"events {{}} http {{ access_log off; {temporary}\n{site} }}"
    )
    with background(needs("nginx"), "-c", config):
        eventually(lambda: listening(port))
        yield


def test_behind_a_bare_proxy_with_no_keys_nobody_reads_what_is_stored(
    models, application, tmp_path
):
    port, command = free_port(), [*COMMAND, "serve", "--root-path", "/credit"]
    with InstalledServer(models, key=None, command=command) as server:
        location = f"location /credit/ {{ proxy_pass {server.url}/; }}"
        site = f"server {{ listen 127.0.0.1:{port}; {location} }}"
        with (
            nginx(tmp_path, port, site),
            httpx.Client(base_url=f"http://127.0.0.1:{port}/credit", trust_env=False) as client,
        ):
            decision = client.post("/predict", json=application).json()["decision_id"]
            assert client.get(f"/decisions/{decision}").status_code == 401
            assert client.get("/openapi.json").json()["servers"] == [{"url": "/credit"}]
            assert client.get("/static/main.js").is_success


def test_the_proxys_configuration_serves_tls_and_logs_no_id(models, fresh, tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([needs("openssl"), *request.split(), *names], cwd=tmp_path, check=True)
    trusted, port = ssl.create_default_context(cafile=tmp_path / "certificate.pem"), free_port()
    with InstalledServer(models) as server:
        site = (ROOT / "deploy/nginx.conf").read_text().replace(":8000", f":{server.port}")
        site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
        site = site.replace("/etc/loanscore", str(tmp_path)).replace(
            "/var/log/nginx", str(tmp_path)
        )
        options = {"verify": trusted, "headers": server.headers, "trust_env": False, "timeout": 60}
        with (
            nginx(tmp_path, port, site),
            httpx.Client(base_url=f"https://127.0.0.1:{port}", **options) as client,
        ):
            reply = client.post("/predict/batch", json=records(fresh) * 40)
            name = reply.json()[0]["id"]
            found = client.get("/decisions", params={"id": name}).json()
            assert (len(found), found[0]["request_id"]) == (40, reply.headers["x-request-id"])
            assert client.get("/monitoring", headers={"Authorization": ""}).status_code == 401
    logged = (tmp_path / "loanscore.log").read_text()
    assert (reply.headers["x-request-id"] in logged, name in logged) == (True, False)


def test_the_kustomize_base_renders_and_its_commands_and_probes_work(models, postgres):
    rendered = subprocess.check_output([needs("kubectl"), "kustomize", ROOT / "deploy/kubernetes"])
    found = {document["kind"]: document["spec"] for document in yaml.safe_load_all(rendered)}
    pods = [found[kind]["template"] for kind in ("Deployment", "Job")]
    selected = [
        found["Service"]["selector"].items() <= p["metadata"]["labels"].items() for p in pods
    ]
    assert selected == [True, False]
    service, migration = containers = [pod["spec"]["containers"][0] for pod in pods]
    assert all(c["securityContext"]["readOnlyRootFilesystem"] for c in containers)
    settings = {
        variable["name"].removeprefix("LOANSCORE_").lower(): variable.get("value")
        for variable in service["env"]
    } | {"database_url": postgres.new_database()}
    with InstalledServer(models, command=[*COMMAND, *service["args"]], **settings) as server:

        def passing():
            probes = ("startupProbe", "livenessProbe", "readinessProbe")
            return [server.get(service[probe]["httpGet"]["path"]).is_success for probe in probes]

        assert passing() == [True, True, False]
        server.run(*migration["args"])
        assert passing() == [True, True, True]


def test_a_migration_that_cannot_start_ends_and_makes_way_for_the_next():
    """A pod that cannot pull its image never fails, so only the Job's own deadline ends it."""
    job = yaml.safe_load((ROOT / "deploy/kubernetes/migration.yaml").read_text())["spec"]
    assert 0 < job["activeDeadlineSeconds"] + job["ttlSecondsAfterFinished"] <= 1800


@pytest.mark.parametrize("workers", [1, 2])
def test_a_caller_is_refused_at_once_while_the_workers_drain(models, workers):
    with (
        InstalledServer(models, workers=workers, transfer_timeout=8) as server,
        socket.create_connection(("127.0.0.1", server.port)) as stalled,
    ):
        key = server.headers["Authorization"]
        head = f"POST /predict HTTP/1.1\r\nAuthorization: {key}\r\nContent-Length: 9\r\n\r\n{{"
        stalled.sendall(head.encode())
        server.get("/health/ready")
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: not listening(server.port), 4)
        assert server.process.poll() is None
        assert b" 408 " in stalled.recv(100)
        server.process.wait(15)


def test_workers_give_up_the_port_when_their_parent_is_killed(models):
    with InstalledServer(models, workers=2) as server:
        server.process.kill()
        eventually(lambda: not listening(server.port), 10)


def test_what_root_writes_stays_with_the_registrys_owner(models, tmp_path):
    if os.geteuid():
        pytest.skip("it needs root")
    subprocess.run(["chown", "-R", "4321:4321", models], check=True)
    for command in (("keys", "create", "a"), ("log", "migrate"), ("shadow", "--off")):
        loanscore(*command, models=models)
    assert {path.stat().st_uid for path in models.rglob("*")} == {4321}


def test_kernels_follow_their_sources_and_need_no_writable_folder(tmp_path):
    """A kernel that calls one in another file, which an upgrade then changes."""
    package = shutil.copytree(
        ROOT / "loanscore", tmp_path / "loanscore", ignore=shutil.ignore_patterns("__pycache__")
    )
    start = "from loanscore.arrays import kernel\n"
    (package / "scoring/outer.py").write_text(
        f"{start}from loanscore.scoring.inner import inner\n@kernel\ndef outer(): return inner()"
    )
    (package / "scoring/__pycache__").touch()  # No folder can be made there, even by root.

    def answer(value, **variables):
        (package / "scoring/inner.py").write_text(f"{start}@kernel\ndef inner(): return {value}")
        script = "from loanscore.scoring.outer import outer; print(outer())"
        return int(
            subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables)
        )

    kept = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [answer(1, **kept), answer(2, **kept), answer(3, HOME="/dev/null")] == [1, 2, 3]
    assert list((tmp_path / "cache").rglob("*.nbi"))


def test_a_clone_with_windows_line_endings_keeps_its_scripts_runnable(tmp_path):
    subprocess.run(["git", "clone", "-q", "-c", "core.autocrlf=true", ROOT, tmp_path], check=True)
    scripts = [*tmp_path.glob("deploy/*.sh"), tmp_path / ".ci/run", tmp_path / "Makefile"]
    assert not [script for script in scripts if b"\r" in script.read_bytes()]
