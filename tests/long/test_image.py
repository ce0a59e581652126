"""Build and run the real Dockerfile with buildah, on a Debian base that is made here."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from loanscore_training.data.simulation import TARGET
from tests.books import ROOT
from tests.conftest import needs
from tests.running import Server

pytestmark = pytest.mark.long
OWNER = 4321
GRANTED = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW"
GRANTED += " SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
"""By default. They are dropped one by one, since buildah lets no addition undo `ALL`."""


def compose_services():
    command = [needs("docker-compose"), "--profile", "*", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


class Image:
    def __init__(self, folder):
        self.buildah = ["env", "BUILDAH_ISOLATION=chroot", needs("buildah"), "--storage-driver=vfs"]
        self.buildah += [f"--root={folder}/store", f"--runroot={folder}/run"]
        base, certificates = folder / "base", "etc/ssl/certs/ca-certificates.crt"
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(
            [needs("debootstrap"), "--variant=minbase", packages, "bookworm", base],
            check=True,
            capture_output=True,
        )
        shutil.copy(f"/{certificates}", base / certificates)  # Trust what this machine trusts.
        scratch = self.call("from", "scratch")
        self.call("add", scratch, base, "/")
        self.call(
            "config",
            f"--env=PIP_CERT=/{certificates}",
            "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin",
            scratch,
        )
        self.call("commit", "--rm", scratch, "base")
        self.call(
            "bud",
            "--format=docker",
            "--pull-never",
            "--build-arg=BASE=localhost/base",
            "-t",
            "loanscore",
            ROOT,
        )
        self.container = self.call("from", "--pull-never", "localhost/loanscore")
        self.config = json.loads(self.call("inspect", "--type=image", "loanscore"))["Docker"][
            "config"
        ]
        self.root = Path(self.call("mount", self.container))

    def call(self, *arguments):
        done = subprocess.run(
            [*self.buildah, *map(str, arguments)], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout.strip()

    def running(self, *options):
        """The arguments that run a command in it, with the Python files read-only."""
        return ["run", f"-v={self.root}/opt:/opt:ro", *options, self.container, "--"]


@pytest.fixture(scope="module")
def image():
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Image(Path(folder))


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state").chmod(0o1777)
    return f"-v={tmp_path}/state:/var/lib/loanscore"


def written_since(root, stamp):
    found = subprocess.check_output(
        ["find", root, "-xdev", "-type", "f", "-newer", stamp], text=True
    )
    return [path for path in found.split() if "/etc/" not in path and "/run/" not in path]


def test_the_compose_file_is_valid_and_publishes_only_to_loopback():
    services = compose_services()
    assert (services["demo"]["profiles"], services["prometheus"]["profiles"]) == (
        ["demo"],
        ["monitoring"],
    )
    assert {
        port["host_ip"] for service in services.values() for port in service.get("ports", [])
    } == {"127.0.0.1"}


def test_as_compose_runs_it_it_serves_another_users_version_on_postgresql(
    image, models, postgres, state, application, tmp_path
):
    service = compose_services()["loanscore"]
    subprocess.run(["chown", "-R", f"{OWNER}:{OWNER}", models], check=True)
    (secrets := tmp_path / "secrets").mkdir()
    options = [
        f"--user={service['user']}",
        *(f"--cap-drop=CAP_{name}" for name in GRANTED.split() if name not in service["cap_add"]),
        *(f"--cap-add=CAP_{name}" for name in service["cap_add"]),
    ]
    image.call(*image.running(*options, f"-v={secrets}:/secrets"), "make-secrets")
    key = (secrets / "api-key").read_text().strip()
    image.call(*image.running(*options, f"-v={secrets}:/secrets"), "make-secrets")
    options += [
        state,
        f"-v={models}:/models",
        f"-v={secrets}:/secrets:ro",
        f"--env=LOANSCORE_DATABASE_URL={postgres.new_database()}",
    ]
    command = [
        *image.buildah,
        *image.running(*options),
        *image.config["Entrypoint"],
        *image.config["Cmd"],
        "--host=127.0.0.1",
    ]
    with Server(models, command=command, key=key) as server:
        processes = psutil.Process(server.process.pid).children(recursive=True)
        try:
            assert processes[-1].uids().effective == OWNER
            decision = server.post("/explain", json=application).json()["decision_id"]
            assert (
                server.post("/predict", json=application, headers={"Authorization": ""}).status_code
                == 401
            )
            image.call(
                *image.running(f"--env=LOANSCORE_PORT={server.port}"),
                *image.config["Healthcheck"]["Test"][1:],
            )
            assert '"agrees": true' in image.call(
                *image.running(*options), "loanscore", "log", "replay", decision
            )
        finally:
            processes[-1].kill()
    assert not written_since(image.root, secrets / "api-key")


def test_it_trains_as_its_own_user_who_is_not_root(image, book, state, tmp_path):
    assert image.call(*image.running(), "id", "-u") == image.config["User"] != "0"
    (data := tmp_path / "data").mkdir()
    data.chmod(0o777)
    book[:600].to_csv(data / "book.csv", index=False)
    train = [
        "loanscore",
        "train",
        "/models/book.csv",
        "--target",
        TARGET,
        "--search",
        "none",
        "--json",
    ]
    assert (
        len(json.loads(image.call(*image.running(state, f"-v={data}:/models"), *train))["models"])
        == 7
    )
    assert not written_since(image.root, data / "book.csv")
