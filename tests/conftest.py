import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore_training.data.simulation import simulate
from tests.books import records, small_book, train_on
from tests.running import Postgres, Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # The libraries have made a million lasting objects, and every full collection would walk them.
    gc.freeze()
    gc.set_threshold(10_000)


def needs(program, found=None):
    """Skip where a program is absent, except in CI, which installs them all."""
    if not (found := found or shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def seeds(count, *, quick):
    """The seeds of a sweep. `make test` tries the first few, and `make test-long` the rest."""
    rest = [pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, count)]
    return [*range(quick), *rest]


@pytest.fixture(scope="session")
def book():
    return simulate(2500).table


@pytest.fixture(scope="session")
def fresh():
    """Applications that no version was trained on."""
    return simulate(300, seed=1).table


@pytest.fixture
def application(fresh):
    return records(fresh.dropna().head(1))[0]


@pytest.fixture(scope="session")
def trained(book, tmp_path_factory):
    """A version with every model. Tests must not change its registry."""
    return train_on(book, tmp_path_factory.mktemp("trained") / "models", only=[])


@pytest.fixture(scope="session")
def copy_registry(trained, tmp_path_factory):
    def copy():
        target = tmp_path_factory.mktemp("copy") / "models"
        return shutil.copytree(
            trained.path.parent, target, ignore=shutil.ignore_patterns("*.joblib")
        )

    return copy


@pytest.fixture
def models(copy_registry):
    return copy_registry()


@pytest.fixture(scope="session")
def small_registry(tmp_path_factory):
    """One small model, under a strategy that refers many. Tests must not change it."""
    models = tmp_path_factory.mktemp("small") / "models"
    train_on(small_book(600), models, id=None)
    (file := models / "strategy.toml").write_text("cutoff = 0.5\nreview_from = 0.15")
    promote(Registry(models), None, strategy_file=file)
    return models


@pytest.fixture(scope="session")
def server(copy_registry):
    with Server(copy_registry()) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    cluster = Postgres(Path(needs("initdb", found)).parent)
    cluster.start()
    yield cluster
    cluster.crash()
    shutil.rmtree(cluster.folder)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_log(request, tmp_path_factory):
    """Makes the URL of an empty log."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('log')}/decisions.sqlite"
