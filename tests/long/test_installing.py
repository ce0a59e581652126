import os
import subprocess
import sys
from zipfile import ZipFile

import pytest

from loanscore_training.data.simulation import TARGET
from tests.books import ROOT
from tests.running import Server, environment

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    """The `bin` folder of a new environment in which loanscore is installed."""
    folder, package = tmp_path_factory.mktemp("installed"), f"git+file://{ROOT}"
    if request.param == "wheel":
        build = [sys.executable, "-m", "build", ROOT, "--outdir", folder]
        subprocess.run(build, check=True, capture_output=True, cwd=folder)
        package = next(folder.glob("*.whl"))
        assert all(name.startswith("loanscore") for name in ZipFile(package).namelist())
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = ["install", "-q", "-c", ROOT / "requirements.txt", package]
    subprocess.run([folder / "bin/pip", *install], check=True)
    return folder / "bin"


@pytest.mark.parametrize("marked", [True, False], ids=["packages", "bare folders"])
def test_it_trains_and_serves_in_a_project_with_its_own_app_and_training(
    programs, marked, book, application, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))
    for module in (tmp_path / "app/main.py", tmp_path / "training/pipeline.py"):
        module.parent.mkdir()
        module.write_text("OWNER = 'the user'")
        if marked:
            module.with_name("__init__.py").touch()
    book[:600].to_csv("book.csv", index=False)
    train = ["train", "book.csv", "--target", TARGET, "--search", "none"]
    subprocess.run([programs / "loanscore", *train], check=True, env=environment())
    command = [programs / "loanscore", "serve"]
    with Server(tmp_path / "models", command=command, workers=2) as server:
        assert server.post("/explain", json=application).json()["contributions"]
        assert all(server.get(path).is_success for path in ("/", "/docs", "/static/main.js"))
    script = (
        "import loanscore, app.main, training.pipeline; loanscore.load(); "
        "print(app.main.OWNER, training.pipeline.OWNER)"
    )
    assert subprocess.check_output([programs / "python", "-c", script]) == b"the user the user\n"
