import os
import subprocess
import sys

import pytest

from tests.books import ROOT
from tests.running import Server, environment
from training.simulation import TARGET

pytestmark = pytest.mark.long


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_trains_and_serves(
    source, book, application, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", ROOT, "--outdir", "dist"],
            check=True,
            capture_output=True,
        )
        package = next(tmp_path.glob("dist/*.whl"))
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(
        ["env/bin/pip", "install", "-q", "-c", ROOT / "requirements.txt", package], check=True
    )
    book[:600].to_csv("book.csv", index=False)
    (tmp_path / "app.py").write_text("raise SystemExit('a file of the user was imported')")
    command = os.fspath(tmp_path / "env/bin/loanscore")
    subprocess.run(
        [command, "train", "book.csv", "--target", TARGET, "--search", "none"],
        check=True,
        env=environment(),
    )
    with Server(tmp_path / "models", command=[command, "serve"], workers=2) as server:
        assert server.post("/explain", json=application).json()["contributions"]
        assert all(server.get(path).is_success for path in ("/", "/docs", "/static/main.js"))
