import json
import subprocess
import sys

import numpy as np
import pytest

import loanscore
from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.registry import promotion
from loanscore.registry.history import Author
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore_app.served_models import ServedModels
from tests.books import train_on


def test_a_version_is_private_to_its_owner(trained):
    assert all(path.stat().st_mode & 0o077 == 0 for path in [trained.path, *trained.path.iterdir()])


@pytest.mark.parametrize("pattern", ["version.json", "*.npy", "SHA256SUMS"])
@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:60])]
)
def test_a_damaged_version_is_refused_by_name(models, trained, pattern, damage):
    damage(next((models / trained.version.name).glob(pattern)))
    with pytest.raises(DamagedVersion, match=trained.version.name):
        loanscore.load(models)
    with pytest.raises(DamagedVersion):
        promotion.promote(Registry(models), trained.version.name)


def test_a_version_that_fails_halfway_leaves_nothing(trained, tmp_path):
    with pytest.raises(ZeroDivisionError):
        save_version(trained.version, Registry(tmp_path), lambda folder: 1 / 0)
    assert not list(tmp_path.iterdir())


def test_scoring_needs_no_fitting_library(trained, application, tmp_path):
    """So no release of scikit-learn or LightGBM can change a version's probabilities."""
    for name in (
        "loanscore_app",
        "loanscore_training",
        "sklearn",
        "lightgbm",
        "joblib",
        "imblearn",
    ):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported ' + __name__)")
    script = (
        f"import loanscore; v = loanscore.load({str(trained.path)!r}); "
        f"print([v.predict({application!r}, model=m)['probability'] for m in v.models])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    X = trained.version.schema.parse_one(application).X
    assert json.loads(printed) == [m.probability(X)[0] for m in trained.version.models.values()]


def test_a_later_version_waits_and_inherits_the_lenders_cutoff(models, book, trained, application):
    registry, first = Registry(models), trained.version.name
    promotion.promote(
        registry, first, model="forest", cutoff=0.33, author=Author(by="Risk committee", why="Q1")
    )
    second = train_on(book, models, seed=1, report=False)
    assert not second.live
    assert loanscore.load(models).predict(application)["model"] == "forest"
    promotion.promote(registry, second.version.name)
    answer = loanscore.load(models).predict(application)
    assert (answer["version"], answer["model"], answer["cutoff"]) == (
        second.version.name,
        "boosted",
        0.33,
    )
    assert promotion.rollback(registry).live.model == "forest"
    assert promotion.rollback(registry).live.strategy is None
    with pytest.raises(InvalidSetting):
        promotion.rollback(registry)
    history = registry.promotions().history
    assert [change["action"] for change in history] == ["promote"] * 3 + ["rollback"] * 2
    assert (history[1]["by"], history[1]["why"]) == ("Risk committee", "Q1")


def test_new_inputs_must_be_confirmed(models, book, trained):
    wider = train_on(book.assign(savings=np.arange(len(book)) % 17), models).version.name
    with pytest.raises(InvalidSetting, match="savings"):
        promotion.promote(Registry(models), wider)
    assert promotion.promote(Registry(models), wider, accept_new_inputs=True).live.version == wider
    promotion.promote(Registry(models), trained.version.name)
    assert "must now send savings" in promotion.rollback(Registry(models)).notes[0]


def test_a_versions_name_is_never_a_path(models, trained):
    with pytest.raises(NotFound):
        Registry(models).folder(f"../models/{trained.version.name}")


def test_a_promotion_that_is_run_twice_is_undone_by_one_rollback(models, book, trained):
    registry, second = Registry(models), train_on(book, models, seed=1, report=False).version.name
    for _ in range(2):
        promotion.promote(registry, second)
    assert promotion.rollback(registry).live.version == trained.version.name


@pytest.mark.long
def test_a_shadow_has_the_cutoff_that_its_promotion_would_give_it(models, book, trained):
    registry, second = Registry(models), train_on(book, models, seed=1, report=False).version.name
    (served := ServedModels(registry, None)).refresh()
    for shadow, model, cutoff in ((second, None, 0.33), (trained.version.name, "knn", 0.44)):
        promotion.set_shadow(registry, shadow, model=model)
        promotion.promote(registry, trained.version.name, cutoff=cutoff)
        served.refresh()
        assert (served.shadow.version.name, served.shadow.strategy.cutoff) == (shadow, cutoff)
